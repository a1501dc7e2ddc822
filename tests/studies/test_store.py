import os
import subprocess
import sys
import time
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from cellbits.cli import main
from cellbits.errors import InputError
from cellbits.studies import store
from cellbits.studies.store import StaleStudyError, Study


class Experiment:
    """A task that logs its calls, and whose result can be made to drift."""

    def __init__(self):
        self.calls, self.drift = [], 0.0

    def __call__(self, method, size, scale):
        self.calls.append((method, size))
        return pd.DataFrame({"gene": ["NA", "b"], "score": [size * scale + self.drift, np.nan]})


@pytest.fixture
def study(clone):
    grid = {"method": ["a", "b"], "size": range(1, 3)}
    check = {"method": ["a"], "size": [2]}
    tolerances = {"score": 0.1, "gene": 0}
    study = Study(
        "toy", Experiment(), grid=grid, settings={"scale": 0.5}, check=check, tolerances=tolerances
    )
    study.rerun(n_jobs=1)
    study.run.calls.clear()
    return study


def stored_files(clone):
    return {path.name: path.read_bytes() for path in (clone / "data" / "results").iterdir()}


def test_a_default_table_is_read_and_only_its_slice_is_recomputed(study):
    expected = {
        "method": list("aaaabbbb"),
        "size": [1, 1, 2, 2] * 2,
        "gene": ["NA", "b"] * 4,
        "score": [0.5, np.nan, 1.0, np.nan] * 2,
    }
    pd.testing.assert_frame_equal(study.table(size=(1, 2), scale=0.5), pd.DataFrame(expected))
    assert study.run.calls == [("a", 2)]


@pytest.mark.filterwarnings("default")
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_a_tasks_warning_is_stored_with_its_table_or_else_shown_once(study, n_jobs):
    def doubting(method, size, scale):
        if method == "b":
            warnings.warn("a doubt", stacklevel=1)
        return {"gene": "a", "score": size}

    study = replace(study, run=doubting)
    with pytest.warns(UserWarning, match="a doubt") as said:
        study.table(full=True, n_jobs=n_jobs)
    assert len(said) == 1 and study.stored_warnings() == []
    for only in (None, {"method": ["a"]}):
        study.rerun(only, n_jobs=n_jobs)
        assert study.stored_warnings() == ["a doubt"]


def test_a_slice_may_drift_only_within_its_tolerance(study):
    study.run.drift = 0.09
    assert study.table()["score"].max() == 1.0
    study.run.drift = 0.11
    with pytest.raises(StaleStudyError, match=r"score = 1.0 .* 1.11 .*run: cellbits study toy$"):
        study.table()


@pytest.mark.parametrize(
    "rows",
    [
        {"gene": ["NA"], "score": [1.0]},
        {"gene": ["NA", "c"], "score": [1.0, np.nan]},
        {"gene": ["NA", "b"], "score": [np.nan, np.nan]},
        {"gene": ["NA", "b"], "renamed": [1.0, np.nan]},
    ],
)
def test_a_slice_with_other_rows_or_columns_is_stale(study, rows):
    with pytest.raises(StaleStudyError):
        replace(study, run=lambda **_: pd.DataFrame(rows)).table()


def test_a_check_that_cannot_fail_is_refused(study):
    with pytest.raises(ValueError, match="needs a slice"):
        replace(study, check={})
    with pytest.raises(ValueError, match="gives no scroe to compare"):
        replace(study, tolerances={"score": 0.1, "scroe": 0.1}).table()


@pytest.mark.parametrize(
    ("options", "n_tasks", "top"),
    [({"full": True}, 4, 11.0), ({"scale": 2}, 4, 14.0), ({"size": 6}, 2, 13.0)],
)
def test_full_or_a_changed_parameter_recomputes_and_stores_nothing(
    study, clone, options, n_tasks, top
):
    before, study.run.drift = stored_files(clone), 10.0
    assert study.table(n_jobs=1, **options)["score"].max() == top
    assert len(study.run.calls) == n_tasks
    assert stored_files(clone) == before


def test_a_table_of_other_parameters_or_none_is_stale(study):
    with pytest.raises(StaleStudyError, match="other parameters"):
        replace(study, settings={"scale": 0.51}).table()
    with pytest.raises(StaleStudyError, match="no stored table"):
        replace(study, name="new").table()
    with pytest.raises(InputError, match="no 'sacle'; choose from: method, size, scale"):
        study.table(sacle=1)


def test_some_tasks_can_be_rerun_or_added(study):
    study.run.drift = 1.0
    wider = replace(study, grid={**study.grid, "method": ["c", "a", "b"]})
    wider.rerun({"method": ["b"]}, n_jobs=1)
    with pytest.raises(StaleStudyError, match="rows of other tasks"):
        wider.stored()
    wider.rerun({"method": ["c"]}, n_jobs=1)
    best = wider.stored().groupby("method", sort=False)["score"].max()
    assert list(best.items()) == [("c", 2.0), ("a", 1.0), ("b", 2.0)]
    with pytest.raises(InputError, match="rerun all"):
        replace(wider, settings={"scale": 1}).rerun({"method": ["c"]})


def test_a_table_records_the_commit_that_made_it(study, clone):
    def git(*words):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
        return subprocess.check_output(["git", *identity, *words], text=True).strip()

    assert study.stored().attrs["commit"] is None
    git("init")
    git("add", "_toc.yml")
    git("commit", "-m", "Start")
    study.rerun(n_jobs=1)
    assert study.stored().attrs["commit"] == git("rev-parse", "--short", "HEAD")
    (clone / "_toc.yml").write_text("edited")
    study.rerun(n_jobs=1)
    assert study.stored().attrs["commit"].endswith("-dirty")


def test_a_full_build_can_store_what_it_computes_once(study, monkeypatch):
    monkeypatch.setenv(store.KEEP_PROGRESS, "book")
    monkeypatch.setenv(store.STORE_TABLES, "1")
    monkeypatch.setattr("cellbits.parallel.worker_count", lambda _: 1)
    study.run.drift = 1.0
    assert study.stored()["score"].max() == study.table(full=True)["score"].max() == 2.0
    assert len(study.run.calls) == 4 and study.staleness() is None
    study.table(full=True, scale=2)
    assert study.staleness() is None


def test_the_duration_adds_up_the_tasks(clone):
    def nap(copy):
        time.sleep(0.1)
        return {"slept": True}

    study = Study("speed_toy", nap, grid={"copy": range(3)})
    study.rerun()
    assert study.duration().seconds >= 0.3 > study.duration().cpu_seconds


def test_keep_leaves_out_combinations(study):
    replace(study, keep=lambda method, size: method == "a" or size == 1).rerun(n_jobs=1)
    assert study.run.calls == [("a", 1), ("a", 2), ("b", 1)]


KILLED = """
import os
from cellbits.studies import store
store.source_digest = lambda: "this code"
def run(size):
    return {"third": size / 3} if size < 3 else os.kill(os.getpid(), 9)
store.Study("speed_toy", run, grid={"size": range(5)}).rerun()
"""


def test_a_killed_study_resumes_to_the_same_table_unless_the_code_changed(clone, monkeypatch):
    def sizes_run_by(digest):
        sizes = []
        monkeypatch.setattr(store, "source_digest", lambda: digest)
        grid = {"size": range(5)}
        Study(
            "speed_toy", lambda size: sizes.append(size) or {"third": size / 3}, grid=grid
        ).rerun()
        return sizes

    assert subprocess.run([sys.executable, "-c", KILLED]).returncode == -9
    assert not (clone / "data").exists()
    assert sizes_run_by("other code") == [0, 1, 2, 3, 4]
    uninterrupted = stored_files(clone)["speed_toy.csv"]
    assert sizes_run_by("this code") == [3, 4]
    assert stored_files(clone)["speed_toy.csv"] == uninterrupted
    assert sizes_run_by("this code") == [0, 1, 2, 3, 4]


def test_a_full_build_keeps_finished_tasks_until_the_readers_file_changes(clone, monkeypatch):
    def read(copy, data):
        calls.append(copy)
        return {"text": (clone / data).read_text()}

    monkeypatch.setenv(store.KEEP_PROGRESS, "book")
    calls, study = [], Study("speed_toy", read, grid={"copy": [0]}, settings={"data": ""})
    (clone / "cells.csv").write_text("old")
    assert [study.table(data="cells.csv").loc[0, "text"] for _ in range(2)] == ["old", "old"]
    assert len(calls) == 1
    (clone / "cells.csv").write_text("new")
    os.utime(clone / "cells.csv", (0, 0))
    assert study.table(data="cells.csv").loc[0, "text"] == "new"


def test_a_timing_study_runs_here_and_records_the_hardware(study):
    timing = replace(study, name="speed_toy", check={})
    timing.rerun(n_jobs=2)
    assert len(study.run.calls) == 4
    assert "cores, Python 3." in timing.table().attrs["hardware"]
    assert "hardware" not in study.stored().attrs


def test_the_command_lists_reruns_and_refuses(study, monkeypatch, capsys):
    monkeypatch.setattr(store, "all_studies", lambda: {"toy": study})
    assert main(["study"]) == 0
    assert "2 method × 2 size" in capsys.readouterr().out
    assert main(["study", "t*", "--only", "size=2", "--jobs", "1"]) == 0
    assert study.run.calls == [("a", 2), ("b", 2)]
    for wrong in (["tyo"], ["toy", "--only", "size"], ["toy", "--only", "size=9"]):
        assert main(["study", *wrong]) == 1
    assert len(capsys.readouterr().err.splitlines()) == 3


def test_the_stored_tables_are_those_of_the_studies_with_their_parameters():
    studies = store.all_studies()
    results = store.project_root() / "data" / "results"
    assert {path.stem for path in results.glob("*.csv")} == set(studies)
    stale = [f"{name} {why}" for name, study in studies.items() if (why := study.staleness())]
    assert not stale, "rerun each with: cellbits study NAME"


@pytest.mark.parametrize("name", [n for n, s in store.all_studies().items() if not s.is_timing])
def test_a_slice_could_tell_its_rows_from_other_results(name):
    """A score of 0 or 1 hides a small fault, and so does a tolerance as wide as the results."""
    study = store.all_studies()[name]
    table = study._read_table()
    rows = table
    for axis, values in study.check.items():
        rows = rows[rows[axis].isin(values)]
    assert any(
        not rows[column].dropna().isin([0, 1]).all()
        and (tolerance == 0 or tolerance < (table[column].max() - table[column].min()) / 2)
        for column, tolerance in study.tolerances.items()
    )
