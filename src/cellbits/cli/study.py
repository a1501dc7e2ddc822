"""``cellbits study``: rerun a long study and store its table."""

from typing import Annotated

import typer

from cellbits.errors import InputError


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
        int | None, typer.Option(min=1, help="Processes to use.  [default: all cores]")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run the tasks on this Dask scheduler.")
    ] = None,
) -> None:
    """Rerun the book's long studies, or list them.

    The tables go to data/results. A run that was interrupted resumes where it stopped.
    """
    import fnmatch

    from cellbits.studies.store import all_studies

    studies = all_studies()
    if not names:
        for name, found in studies.items():
            axes = " × ".join(f"{len(values)} {axis}" for axis, values in found.grid.items())
            print(f"{name:<28}{axes}")
        return
    chosen = []
    for pattern in names:
        if not (matches := fnmatch.filter(studies, pattern)):
            raise InputError(
                f"there is no study {pattern!r}; the studies are: {', '.join(studies)}"
            )
        chosen += matches
    selection: dict[str, list[str]] = {}
    for text in only or []:
        axis, equals, values = text.partition("=")
        if not equals:
            raise InputError(f"--only takes AXIS=VALUE, such as scenario=1,2; got {text!r}")
        selection.setdefault(axis, []).extend(values.split(","))
    for name in dict.fromkeys(chosen):
        print(name)
        path = studies[name].rerun(selection, n_jobs=jobs, scheduler=scheduler, progress=_report)
        print(f"Wrote {path}")


def _report(done: int, total: int) -> None:
    print(f"  {done} of {total} tasks done", flush=True)
