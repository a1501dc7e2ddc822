"""Build the book: choose the chapters, run them, render the pages."""

import hashlib
import os
import shutil
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from nbformat import NotebookNode

from cellbits.book import chapter
from cellbits.book.render import render
from cellbits.errors import InputError
from cellbits.io import atomic_file, check_writable
from cellbits.parallel import run_tasks
from cellbits.project import KEEP_PROGRESS, progress_folder, project_root

NO_DATA_NOTE = (
    "This chapter's data could not be downloaded, so it was not run in this build. "
    "The page shows the results of an earlier run, which are kept in the repository."
)
CHANGED_NOTE = (
    "This chapter ran with your parameters, which the cell that starts with `# Parameters` lists. "
    "Its figures, tables and quoted numbers are yours; its captions and discussion were written "
    "for the defaults."
)


class Build(NamedTuple):
    """The page to open, and the chapters that kept their committed outputs for lack of data."""

    page: Path
    without_data: list[str]


def build_book(
    names: Sequence[str] = (),
    parameters: Mapping[str, str] | None = None,
    *,
    full: bool = False,
    update: bool = False,
    n_jobs: int = 2,
    report: Callable[[str], None] = print,
) -> Build:
    """Run chapters and render the book. Chapters that do not run show their committed outputs.

    Args:
        names: The chapters to run. By default all, or all that take one of ``parameters``.
        parameters: Values as typed on the command line. Such a build goes to ``_build/custom``.
        full: Recompute the long studies, where a default build checks a slice of them.
        update: Save the new outputs in the committed chapters.
        n_jobs: Chapters to run at a time.
        report: Gets a line as each chapter ends.
    """
    root = project_root()
    paths = {path.stem: path for path in sorted((root / "notebooks").glob("*.ipynb"))}
    if update and (parameters or full):
        raise InputError("the committed chapters hold the defaults: --update takes no -p or --full")
    plan = plan_runs(paths, names, parameters or {}, full)
    output = root / "_build" / ("custom" if parameters else "")
    check_writable(output, folder=True)
    needs_data = bool(full or parameters or os.environ.get("CELLBITS_DATA"))
    # Studies use every core themselves, and their timings need a quiet machine.
    n_jobs = 1 if full else min(n_jobs, len(plan))
    progress = f"book-{hashlib.sha256(repr(plan).encode()).hexdigest()[:10]}"
    environment = {KEEP_PROGRESS: progress} if full else {}
    if n_jobs > 1:
        environment |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}

    def run(name: str) -> NotebookNode | chapter.ChapterError:
        start = time.monotonic()
        try:
            notebook = chapter.run(paths[name], executed / f"{name}.ipynb", plan[name], environment)
        except chapter.ChapterError as error:
            return error
        report(f"{name}: ran in {time.monotonic() - start:.0f} s")
        return notebook

    ran, errors, executed = {}, [], output / "notebooks"
    for name, result in zip(plan, run_tasks(run, plan, n_jobs=n_jobs, threads=True), strict=True):
        if isinstance(result, NotebookNode):
            ran[name] = result
        elif result.kind == "DataUnavailableError" and not needs_data:
            report(f"{name}: its data is out of reach")
        else:
            report(f"{name}: failed; the traceback is in {executed / name}.ipynb")
            errors.append(str(result))
    if errors:
        raise InputError("; ".join(errors))
    if update:
        save_outputs(ran, root)
    pages = {name: ran.get(name) or chapter.read(path) for name, path in paths.items()}
    without_data = [name for name in plan if name not in ran]
    for name in without_data:
        chapter.with_note(pages[name], NO_DATA_NOTE)
    for name in plan:
        if set(plan[name]) - {"full", "scheduler"}:
            chapter.with_note(pages[name], CHANGED_NOTE)
    report("Rendering the pages")
    render(root, pages, output / "html")
    shutil.rmtree(progress_folder() / progress, ignore_errors=True)
    first = f"notebooks/{next(iter(plan))}.html" if len(plan) < len(paths) else "index.html"
    return Build(output / "html" / first, without_data)


def plan_runs(
    paths: Mapping[str, Path], names: Sequence[str], parameters: Mapping[str, str], full: bool
) -> dict[str, dict[str, Any]]:
    """The chapters to run, each with the values of the parameters that it declares."""
    chosen = [Path(name).stem for name in names] or list(paths)
    for name in chosen:
        if name not in paths:
            raise InputError(f"there is no chapter {name!r}; the chapters are: {', '.join(paths)}")
    declared = {name: chapter.parameters(paths[name]) for name in chosen}
    known = sorted({key for defaults in declared.values() for key in defaults})
    for key in parameters:
        if key not in known:
            where = f"in {', '.join(chosen)}" if names else "in any chapter"
            raise InputError(f"there is no parameter {key!r} {where}; try: {', '.join(known)}")
    typed = {**parameters, "full": "True"} if full else parameters
    plan = {
        name: {k: chapter.parse_value(k, typed[k], defaults[k]) for k in typed if k in defaults}
        for name, defaults in declared.items()
    }
    if parameters and not names and not full:
        return {name: values for name, values in plan.items() if values}
    return plan


def save_outputs(notebooks: Mapping[str, NotebookNode], root: Path) -> None:
    """Replace the committed chapters with these runs, unless one of them is unfit to commit."""
    for name, notebook in notebooks.items():
        if found := chapter.faults(notebook, root):
            raise InputError(f"the chapter {name} cannot be saved: {'; '.join(found)}")
    for name, notebook in notebooks.items():
        with atomic_file(root / "notebooks" / f"{name}.ipynb") as temporary:
            temporary.write_bytes(chapter.to_bytes(notebook))
