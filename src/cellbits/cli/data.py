"""``cellbits data``: list the public data, or download some of it."""

from typing import Annotated

import typer

from cellbits.errors import InputError


def data(
    names: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[NAME]...",
            help="Data sets, folders or files to download; 'all' is everything the book uses.",
        ),
    ] = None,
) -> None:
    """List the public data, or download and verify some of it.

    Files go to the user's cache folder, or to CELLBITS_CACHE. Those already in the folder that
    CELLBITS_DATA names are used where they are.
    """
    from cellbits.datasets import FILES, fetch

    if not names:
        _print_listing()
        return
    for file in dict.fromkeys(file for name in names for file in _files_of(name)):
        source = FILES[file]
        if source.untried:
            print(f"{file} is untried: this project has never downloaded or opened it")
        print(f"{fetch(file)}\n  {source.study}\n  licence: {source.licence}")


def _files_of(name: str) -> list[str]:
    from cellbits.datasets import DATASETS, FILES

    if name in DATASETS:
        if not DATASETS[name].files:
            print(f"{name} is installed with scanpy and needs no download")
        return list(DATASETS[name].files)
    if name in FILES:
        return [name]
    prefix = "" if name == "all" else name.rstrip("/") + "/"
    if files := [file for file in FILES if file.startswith(prefix) and not FILES[file].untried]:
        return files
    raise InputError(f"there is no data set, folder or file {name!r}; `cellbits data` lists them")


def _print_listing() -> None:
    from cellbits.datasets import DATASETS, FILES
    from cellbits.datasets.download import cache_folder, find

    def status(files: tuple[str, ...]) -> str:
        if all(map(find, files)):
            return "here"
        return "untried" if any(FILES[file].untried for file in files) else "to download"

    width = max(map(len, DATASETS)) + 2
    print("Data sets, for cellbits.datasets.load:")
    for name, dataset in DATASETS.items():
        print(f"  {status(dataset.files):<13}{name:<{width}}{dataset.description}")
    print("Other files, for cellbits.datasets.fetch:")
    in_datasets = {file for dataset in DATASETS.values() for file in dataset.files}
    for file in sorted(FILES.keys() - in_datasets):
        print(f"  {status((file,)):<13}{file}")
    print(f"Downloads are kept in {cache_folder()}")
