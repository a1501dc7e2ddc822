"""Long studies: run once, store a tidy table, and recompute a slice of it in every build.

A study is a function that runs one task, and a grid of tasks::

    def score(scenario: int, replicate: int, n_chains: int) -> pd.DataFrame: ...

    RECOVERY = Study(
        "recovery",
        score,
        grid={"scenario": range(1, 17), "replicate": range(5)},
        settings={"n_chains": 4},
        check={"scenario": [1], "replicate": [0]},
        tolerances={"nmi": 0.03},
    )

``cellbits study recovery`` writes ``data/results/recovery.csv`` with a record of the parameters and
the commit that made it, and a chapter calls ``RECOVERY.table(full=full, scheduler=scheduler)``.
"""

import io
import itertools
import json
import os
import pkgutil
import time
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cellbits.errors import InputError
from cellbits.hashing import digest
from cellbits.io import atomic_file
from cellbits.parallel import run_tasks
from cellbits.project import KEEP_PROGRESS, STORE_TABLES, progress_folder, project_root
from cellbits.studies.provenance import commit, hardware, source_digest

Task = dict[str, Any]
Selection = Mapping[str, Sequence[Any]]
Progress = Callable[[int, int], None]


class StaleStudyError(InputError):
    """A stored table is missing, has other parameters, or no longer agrees with its slice."""


class Duration(NamedTuple):
    """The time of a study's tasks, added up: on the clock, and in their own processes."""

    seconds: float
    cpu_seconds: float


@dataclass(frozen=True)
class Study:
    """An experiment that is too long to repeat in every build of the book.

    Parameters
    ----------
    name
        Names the stored files. A study whose name starts with ``speed_`` measures time: it runs
        one task at a time, records the hardware and needs no ``check``.
    run
        A top-level function that runs one task. It gets one value of each grid axis and all the
        settings as keywords, and returns a frame, or a dict for a single row. The axes are added
        as columns.
    grid
        The values of each axis (text, numbers or booleans). Each combination is a task.
    settings
        JSON values that every task gets.
    check
        The cheap slice that every build recomputes: the values to keep of some axes.
    tolerances
        The absolute difference allowed in each column that the check compares. Chains differ
        between processors, so allow for Monte Carlo error.
    keep
        Says whether a combination is a task, when not all are. It gets the axes as keywords.
    """

    name: str
    run: Callable[..., pd.DataFrame | Mapping[str, Any]]
    _: KW_ONLY
    grid: Selection
    settings: Mapping[str, Any] = field(default_factory=dict)
    check: Selection = field(default_factory=dict)
    tolerances: Mapping[str, float] = field(default_factory=dict)
    keep: Callable[..., bool] | None = None

    def __post_init__(self) -> None:
        if not (self.is_timing or (self.check and self.tolerances)):
            raise ValueError(f"the study {self.name} needs a slice to check, and its tolerances")

    @property
    def is_timing(self) -> bool:
        """Whether the study measures time."""
        return self.name.startswith("speed_")

    def table(
        self,
        *,
        full: bool = False,
        n_jobs: int | None = None,
        scheduler: str | None = None,
        **parameters: Any,
    ) -> pd.DataFrame:
        """The stored table, once its slice has been recomputed and found to agree.

        A timing study's ``attrs["hardware"]`` describes the machine.

        Parameters
        ----------
        full
            Recompute every task, and leave the stored table as it is.
        n_jobs, scheduler
            The local processes that run the tasks, or the address of a Dask scheduler.
        **parameters
            Values of axes or settings. If they differ from the study's own, all is recomputed.
        """
        study = self._with(parameters)
        changed = study._parameters() != self._parameters()
        if changed or (full and STORE_TABLES not in os.environ):
            text, duration = study._compute(study._tasks(), n_jobs, scheduler)
            study._forget_progress()
            table = _parse(text)
            table.attrs = study._record(duration)
            return table
        if full:
            self.rerun(n_jobs=n_jobs, scheduler=scheduler)
        elif reason := self.staleness() or (self._drift() if self.check else None):
            raise self._stale(reason)
        return self._read_table()

    def stored(self) -> pd.DataFrame:
        """The stored table, without the slice check: for a second chapter that quotes it."""
        if KEEP_PROGRESS in os.environ:  # a full build, whose chapters share the tasks' results
            return self.table(full=True)
        if reason := self.staleness():
            raise self._stale(reason)
        return self._read_table()

    def staleness(self) -> str | None:
        """Why the stored table is not this study's, or None if it is. Nothing is recomputed."""
        if not (record := self._stored_record()):
            return "has no stored table"
        if any(record[part] != value for part, value in self._parameters().items()):
            return "was stored with other parameters"
        if set(map(_key, self._tasks())) != set(self._positions(_read_text(self._path(".csv")))):
            return "holds the rows of other tasks"
        return None

    def duration(self) -> Duration | None:
        """How long the tasks took when the table was stored."""
        record = self._stored_record()
        return Duration(**record["duration"]) if "duration" in record else None

    def stored_warnings(self) -> list[str]:
        """What the run that made the stored table warned of."""
        return self._stored_record().get("warnings", [])

    def rerun(
        self,
        only: Selection | None = None,
        *,
        n_jobs: int | None = None,
        scheduler: str | None = None,
        progress: Progress | None = None,
    ) -> Path:
        """Recompute the study, store it and return the table's path.

        A run that was interrupted resumes, unless the code has changed since. What the run warns
        of is stored with the table, and `stored_warnings` gives it.

        Parameters
        ----------
        only
            Values of some axes. Just those tasks run, and the others keep their stored rows.
        n_jobs, scheduler
            The local processes that run the tasks, or the address of a Dask scheduler.
        progress
            Gets the number of tasks done, and their total.
        """
        chosen, before = self._tasks(only), self._stored_record()
        keeps_rows = before and len(chosen) < len(self._tasks())
        if keeps_rows and before["settings"] != self._parameters()["settings"]:
            raise InputError(f"the settings of {self.name} have changed, so rerun all its tasks")
        with warnings.catch_warnings(record=True) as said:
            text, duration = self._compute(chosen, n_jobs, scheduler, progress)
        record, messages = self._record(duration), {str(warning.message) for warning in said}
        if keeps_rows:
            messages.update(self.stored_warnings())
            old = _read_text(self._path(".csv"))
            stored = self._positions(old)
            text = pd.concat([old.drop([i for task in chosen for i in stored[_key(task)]]), text])
            record["duration"] = before.get("duration", record["duration"])
        if messages:
            record["warnings"] = sorted(messages)
        positions = self._positions(text)
        text = text.iloc[[i for task in self._tasks() for i in positions[_key(task)]]]
        _write(text.to_csv(index=False, lineterminator="\n"), self._path(".csv"))
        _write(json.dumps(record, indent=1) + "\n", self._path(".json"))
        self._forget_progress(chosen)
        return self._path(".csv")

    def _with(self, parameters: Mapping[str, Any]) -> "Study":
        self._require_known(parameters, [*self.grid, *self.settings])
        grid = {name: parameters.get(name, values) for name, values in self.grid.items()}
        return replace(
            self,
            grid={name: [v] if np.isscalar(v) else list(v) for name, v in grid.items()},
            settings={name: parameters.get(name, value) for name, value in self.settings.items()},
        )

    def _require_known(self, names: Iterable[str], known: Sequence[str]) -> None:
        for name in names:
            if name not in known:
                raise InputError(f"{self.name} has no {name!r}; choose from: {', '.join(known)}")

    def _tasks(self, only: Selection | None = None) -> list[Task]:
        axes = {name: list(dict.fromkeys(values)) for name, values in self.grid.items()}
        self._require_known(only or {}, list(axes))
        for name, values in (only or {}).items():
            by_text = {str(value): value for value in axes[name]}
            self._require_known(map(str, values), list(by_text))
            axes[name] = [by_text[text] for text in dict.fromkeys(map(str, values))]
        tasks = (dict(zip(axes, row, strict=True)) for row in itertools.product(*axes.values()))
        kept = [task for task in tasks if self.keep is None or self.keep(**task)]
        if not kept:
            raise InputError(f"these parameters leave {self.name} with no task")
        return kept

    def _compute(
        self,
        tasks: list[Task],
        n_jobs: int | None,
        scheduler: str | None,
        progress: Progress | None = None,
    ) -> tuple[pd.DataFrame, Duration]:
        """The tasks' rows as text, each saved as it arrives so that a killed run can resume."""
        if self.is_timing:
            n_jobs, scheduler = 1, None
        pending = [task for task in tasks if not self._progress_path(task).exists()]
        report = progress or (lambda done, total: None)
        done = len(tasks) - len(pending)
        report(done, len(tasks))
        work = partial(_time_task, self.run, self.settings)
        results = run_tasks(work, pending, n_jobs=n_jobs, scheduler=scheduler)
        for task, text in zip(pending, results, strict=True):
            _write(text, self._progress_path(task))
            done += 1
            report(done, len(tasks))
        saved = [json.loads(self._progress_path(task).read_bytes()) for task in tasks]
        for message in sorted({message for task in saved for message in task["warnings"]}):
            warnings.warn(message, stacklevel=1)
        rows = pd.concat([_read_text(io.StringIO(task["rows"])) for task in saved])
        return rows, Duration(*np.sum([task["duration"] for task in saved], axis=0).round(1))

    def _drift(self) -> str | None:
        """How the recomputed slice differs from the stored one, if it does."""
        stored = _read_text(self._path(".csv"))
        positions, compared = self._positions(stored), set()
        for task in self._tasks(self.check):
            old = _parse(stored.iloc[positions[_key(task)]])
            new = _parse(_read_text(io.StringIO(_run_task(self.run, self.settings, task))))
            where = ", ".join(f"{name}={value}" for name, value in task.items())
            if len(old) != len(new):
                return f"holds {len(old)} rows for {where}, but now gives {len(new)}"
            # A column that only other tasks fill is empty here.
            old, new = (rows.reindex(columns=list(self.tolerances)) for rows in (old, new))
            for column, tolerance in self.tolerances.items():
                for was, now in zip(old[column], new[column], strict=True):
                    if not _agree(was, now, tolerance):
                        return (
                            f"holds {column} = {was} for {where}, but now gives {now} "
                            f"(tolerance {tolerance})"
                        )
            compared |= set(new.dropna(axis=1, how="all"))
        if missing := [column for column in self.tolerances if column not in compared]:
            raise ValueError(f"the slice of {self.name} gives no {', '.join(missing)} to compare")
        return None

    def _positions(self, text: pd.DataFrame) -> dict[tuple[str, ...], list[int]]:
        """Where the rows of each task lie, by the task's key."""
        positions = defaultdict(list)
        for position, key in enumerate(text.reindex(columns=list(self.grid)).to_numpy().tolist()):
            positions[tuple(key)].append(position)
        return positions

    def _parameters(self) -> dict[str, Any]:
        grid = {name: list(values) for name, values in self.grid.items()}
        return json.loads(_to_json({"grid": grid, "settings": dict(self.settings)}))

    def _record(self, duration: Duration) -> dict[str, Any]:
        machine = {"hardware": hardware()} if self.is_timing else {}
        made = {"commit": commit(), "duration": duration._asdict()}
        return self._parameters() | made | machine

    def _read_table(self) -> pd.DataFrame:
        table = _parse(_read_text(self._path(".csv")))
        table.attrs = {**self._stored_record()}
        return table

    def _stored_record(self) -> dict[str, Any]:
        if not (self._path(".json").exists() and self._path(".csv").exists()):
            return {}
        return json.loads(self._path(".json").read_text(encoding="utf-8"))

    def _path(self, suffix: str) -> Path:
        return project_root() / "data" / "results" / f"{self.name}{suffix}"

    def _progress_path(self, task: Task) -> Path:
        values = {**task, **self.settings}
        # A parameter may name the reader's file, which they may have changed since.
        files = [v for v in values.values() if isinstance(v, str) and Path(v).is_file()]
        key = _to_json([values, [Path(file).stat().st_mtime_ns for file in files]])
        return progress_folder() / self.name / f"{digest([key, source_digest()])}.json"

    def _forget_progress(self, tasks: list[Task] | None = None) -> None:
        if KEEP_PROGRESS not in os.environ:
            for task in tasks or self._tasks():
                self._progress_path(task).unlink(missing_ok=True)

    def _stale(self, reason: str) -> StaleStudyError:
        return StaleStudyError(f"the study {self.name} {reason}; run: cellbits study {self.name}")


def all_studies() -> dict[str, Study]:
    """Every study that a module of ``cellbits.studies`` defines, by name."""
    package = import_module("cellbits.studies")
    modules = pkgutil.walk_packages(package.__path__, "cellbits.studies.")
    values = (value for module in modules for value in vars(import_module(module.name)).values())
    return dict(sorted({v.name: v for v in values if isinstance(v, Study)}.items()))


def _time_task(run: Callable[..., Any], settings: Mapping[str, Any], task: Task) -> str:
    """One task's rows, duration and warnings, as JSON. A worker may have no one to warn."""
    start, cpu_start = time.perf_counter(), time.process_time()
    with warnings.catch_warnings(record=True) as said:
        rows = _run_task(run, settings, task)
    messages = sorted({str(warning.message) for warning in said})
    duration = Duration(time.perf_counter() - start, time.process_time() - cpu_start)
    return json.dumps({"rows": rows, "duration": duration, "warnings": messages})


def _run_task(run: Callable[..., Any], settings: Mapping[str, Any], task: Task) -> str:
    """One task's rows as CSV, so that fresh, resumed and stored results are rounded alike."""
    result = run(**task, **settings)
    rows = result if isinstance(result, pd.DataFrame) else pd.DataFrame([result])
    if rows.empty:
        raise ValueError(f"the task {task} returned no rows")
    rows = rows.assign(**{name: str(value) for name, value in task.items()})
    columns = [*task, *(column for column in rows if column not in task)]
    return rows[columns].to_csv(index=False, float_format="%.6g", lineterminator="\n")


def _key(task: Task) -> tuple[str, ...]:
    return tuple(map(str, task.values()))


def _agree(was: Any, now: Any, tolerance: float) -> bool:
    if isinstance(was, str) or isinstance(now, str):
        return bool(was == now)
    return bool(np.isclose(float(was), float(now), rtol=1e-9, atol=tolerance, equal_nan=True))


def _read_text(source: Path | io.StringIO) -> pd.DataFrame:
    return pd.read_csv(source, dtype=str, keep_default_na=False)


def _parse(text: pd.DataFrame) -> pd.DataFrame:
    return pd.read_csv(io.StringIO(text.to_csv(index=False)), keep_default_na=False, na_values=[""])


def _write(text: str, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_file(path) as temporary:
        temporary.write_bytes(text.encode())


def _to_json(value: Any) -> str:
    return json.dumps(value, sort_keys=True, default=lambda other: np.asarray(other).tolist())
