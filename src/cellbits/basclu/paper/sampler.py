"""Warm the chains up, then run them until they converge or the budget ends.

The warm-up goes in stages, with the proposals tuned in between: short ones while the chains climb,
then ever longer ones. The first of those in which the chains roughly agree is the last stage, and
only its draws are kept. If there is none, the last stage starts at half of the budget. It grows by
a quarter after each failed check, where the proposals are tuned again, by less each time.
A fit that proves slow also lists, at each check, the leaps that its chains need.
"""

import time
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

from cellbits.basclu.paper.chains import Chain, advance, start_chain, tuned, with_leaps
from cellbits.basclu.paper.model import Model
from cellbits.basclu.paper.variables import judge, shared_variables
from cellbits.io.archive import load_archive, save_archive
from cellbits.io.atomic import check_writable
from cellbits.parallel import run_tasks

#: Stages double from 5 sweeps, but are no longer than 20 during the first 160, the climb.
_FIRST_STAGE, _LONGEST_OF_CLIMB, _CLIMB = 5, 20, 160
#: After the climb, the warm-up ends once no shared quantity has a larger R-hat.
_RHAT_WHEN_WARM = 1.1
#: A fit that has not converged in this many sweeps starts to make leaps, which are costly.
_SLOW = 2560
#: Chains come back to the calling thread this often, so that Ctrl-C is heard.
_ROUND_SECONDS = 0.7
_ROUND_SECONDS_ON_DASK = 30.0
CHECKPOINT_SECONDS = 5.0
_CHECKPOINT_KIND = "BasClu checkpoint"


@dataclass(frozen=True)
class Execution:
    """Where and how the chains run. None of it changes the result.

    The checkpoint outlives the sampling: the caller removes it once its outputs are in place.
    """

    n_jobs: int | None = None
    scheduler: str | None = None
    checkpoint: str | Path | None = None
    progress: bool = False


class _Run(NamedTuple):
    """The chains and their schedule, in sweeps since the start."""

    chains: list[Chain]
    done: int
    stage_start: int
    next_check: int
    warm: bool


def sample(
    model: Model,
    generators: list[np.random.Generator],
    max_sweeps: int,
    execution: Execution,
    fingerprint: str = "",
) -> tuple[list[Chain], int]:
    """One chain for each generator. Returns the chains, and the sweeps that each has made.

    A checkpoint is resumed if it bears this ``fingerprint`` of the data and the settings.
    """
    each = partial(run_tasks, n_jobs=execution.n_jobs, scheduler=execution.scheduler, threads=True)
    checkpoint = _Checkpoint(execution.checkpoint, fingerprint)
    round_seconds = _ROUND_SECONDS_ON_DASK if execution.scheduler else _ROUND_SECONDS
    with _progress_bar(execution.progress) as bar:
        task, pace = bar.add_task("Sampling", total=max_sweeps), 1.0
        run = checkpoint.load() or _Run(
            list(each(partial(start_chain, model), generators)),
            done=0,
            stage_start=0,
            next_check=min(_FIRST_STAGE, max_sweeps // 2),
            warm=False,
        )
        while run.done < run.next_check:
            done, started = min(run.done + max(int(pace), 1), run.next_check), time.monotonic()
            sweeps = range(run.done - run.stage_start, done - run.stage_start)
            chains = list(each(partial(advance, model, sweeps), run.chains))
            run = run._replace(chains=chains, done=done)
            pace = len(sweeps) * round_seconds / (time.monotonic() - started + 1e-3)
            if done == run.next_check < max_sweeps:
                run = _rescheduled(run, max_sweeps)
            bar.update(task, completed=done)
            checkpoint.save_when_due(run)
    checkpoint.save(run)
    return run.chains, run.done


def _rescheduled(run: _Run, max_sweeps: int) -> _Run:
    """Look at the chains, and set the next check unless they have converged."""
    chains, done, length = run.chains, run.done, run.done - run.stage_start
    half = max_sweeps // 2
    if run.warm or done > _CLIMB:
        verdict = judge(chains, shared_variables(chains))
        if run.warm and verdict.converged:
            return run
        if done >= _SLOW:
            chains = with_leaps(chains)
        if run.warm or verdict.max_rhat <= _RHAT_WHEN_WARM:
            end = min(done + max(length // 4, _CLIMB), max_sweeps)
            return _Run(tuned(chains, jumping=True), done, run.stage_start, end, warm=True)
    warm = done == half
    end = done + (done if done >= _CLIMB else min(done, _LONGEST_OF_CLIMB))
    if warm:
        end = min(done + max(done // 4, _CLIMB), max_sweeps)
    elif end + (end - done) // 2 > half:  # leave no stub of a stage to tune on
        end = half
    fresh = [chain.emptied() for chain in tuned(chains, jumping=warm or done >= _CLIMB)]
    return _Run(fresh, done, done, end, warm)


def _progress_bar(shown: bool) -> Progress:
    console = Console(stderr=True)
    columns = (BarColumn(), MofNCompleteColumn(), "sweeps at most", TimeElapsedColumn())
    disable = not (
        shown and (find_spec("ipywidgets") if console.is_jupyter else console.is_terminal)
    )
    return Progress(
        "{task.description}", *columns, console=console, transient=True, disable=disable
    )


class _Checkpoint:
    def __init__(self, path: str | Path | None, fingerprint: str) -> None:
        self.path, self.fingerprint = path and Path(path), fingerprint
        self.due = time.monotonic() + CHECKPOINT_SECONDS
        if self.path:
            check_writable(self.path)

    def load(self) -> _Run | None:
        if not (self.path and self.path.exists()):
            return None
        saved: dict[str, Any] = load_archive(self.path, _CHECKPOINT_KIND)
        if saved["fingerprint"] != self.fingerprint:
            return None
        return _Run([*map(Chain.from_contents, saved["chains"])], *saved["schedule"])

    def save(self, run: _Run) -> None:
        if self.path:
            started, saved = time.monotonic(), [chain.contents() for chain in run.chains]
            contents = {"fingerprint": self.fingerprint, "chains": saved, "schedule": run[1:]}
            save_archive(self.path, _CHECKPOINT_KIND, contents)
            spent = time.monotonic() - started
            self.due = time.monotonic() + max(CHECKPOINT_SECONDS, 20 * spent)

    def save_when_due(self, run: _Run) -> None:
        if time.monotonic() >= self.due:
            self.save(run)
