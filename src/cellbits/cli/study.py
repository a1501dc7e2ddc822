"""``cellbits study``: rerun a long study and store its table."""

import fnmatch
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from cellbits.errors import InputError

if TYPE_CHECKING:
    from cellbits.studies.store import Study


def study(
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="[NAME]...", help="Studies to rerun; 'speed_*' is a pattern."),
    ] = None,
    only: Annotated[
        list[str] | None,
        typer.Option(
            metavar="AXIS=A,B", help="Rerun these tasks only, and keep the other stored rows."
        ),
    ] = None,
    jobs: Annotated[
        int | None,
        typer.Option("--threads", "--jobs", min=1, help="Processes to use.  [default: all cores]"),
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run the tasks on this Dask scheduler.")
    ] = None,
) -> None:
    """Rerun the book's long studies, or list them.

    The tables go to data/results. A run that was interrupted resumes where it stopped.
    """
    from cellbits.studies.store import all_studies

    studies = all_studies()
    if not names:
        _list(studies)
        return
    chosen = _matching(names, studies)
    selection: dict[str, list[str]] = {}
    for text in only or []:
        axis, equals, values = text.partition("=")
        if not equals:
            raise InputError(f"--only takes AXIS=VALUE, such as scenario=1,2; got {text!r}")
        selection.setdefault(axis, []).extend(values.split(","))
    # Timings come last, when nothing else of this run is at work.
    for name in sorted(chosen, key=lambda name: studies[name].is_timing):
        print(name)
        path = studies[name].rerun(selection, n_jobs=jobs, scheduler=scheduler, progress=_report)
        print(f"Wrote {path}")
        _print_warnings(studies[name])


def _matching(patterns: Sequence[str], studies: Mapping[str, "Study"]) -> list[str]:
    chosen = []
    for pattern in patterns:
        if not (matches := fnmatch.filter(studies, pattern)):
            raise InputError(
                f"there is no study {pattern!r}; the studies are: {', '.join(studies)}"
            )
        chosen += matches
    return list(dict.fromkeys(chosen))


def _list(studies: Mapping[str, "Study"]) -> None:
    print(f"{'study':<24}{'seconds':>8}{'CPU':>7}  tasks")
    for name, found in studies.items():
        took = found.duration()
        times = f"{took.seconds:>8,.0f}{took.cpu_seconds:>7,.0f}" if took else " " * 15
        axes = " × ".join(f"{len(values)} {axis}" for axis, values in found.grid.items())
        print(f"{name:<24}{times}  {axes}")
        _print_warnings(found)


def _print_warnings(study: "Study") -> None:
    for message in study.stored_warnings():
        print(f"  warned: {message}")


def _report(done: int, total: int) -> None:
    print(f"  {done} of {total} tasks done", flush=True)
