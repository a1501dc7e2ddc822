"""Reading the values of options that several commands have."""

import csv
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from cellbits.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

Counts = Annotated[
    Path,
    Argument(metavar="COUNTS", help="Raw counts: .h5ad, .zarr, CSV, TSV, a 10x folder or .h5."),
]
Folder = Annotated[Path, Option("--output", "-o", metavar="DIR", help="Folder for results.")]
GenesInRows = Annotated[bool, Option("--genes-in-rows", help="The table has a row for each gene.")]
Layer = Annotated[
    str | None,
    Option(metavar="NAME", help="Where the counts are: a layer, raw or X.  [default: found]"),
]
Prior = Annotated[
    str,
    Option(
        metavar="NAME|FILE",
        help="collectri-mouse, collectri-human, dorothea-mouse, dorothea-human, "
        "or a table of source,target,sign.",
    ),
]
GeneSymbols = Annotated[
    str | None,
    Option(
        metavar="COLUMN",
        help="The genes' column of symbols; index keeps their own names.  [default: found]",
    ),
]
Threads = Annotated[
    int | None, Option(min=1, metavar="N", help="Threads to use; all cores if not given.")
]
Aliases = Annotated[
    list[str] | None,
    Option(metavar="OURS=PRIOR", help="The prior's name for a gene: Sfpi1=Spi1."),
]


def comma_separated(values: Iterable[str] | None, known: Iterable[Any] = ()) -> list[str]:
    """The names given to an option that may be repeated and may hold several, as ``A,B``.

    A name that holds a comma stays whole if it is among the ``known`` ones, or in double quotes.
    """
    whole = {tuple(map(str.strip, str(name).split(","))): str(name) for name in known}
    names = []
    for fields in csv.reader(
        (value.replace("\n", ",") for value in values or ()), skipinitialspace=True
    ):
        pieces = tuple(map(str.strip, fields))
        while pieces:
            taken = next((n for n in range(len(pieces), 1, -1) if pieces[:n] in whole), 1)
            names.append(whole.get(pieces[:taken], pieces[0]))
            pieces = pieces[taken:]
    return [name for name in names if name]


def read_prior(prior: str) -> "pd.DataFrame":
    """The edges of a public prior, or of a file."""
    from cellbits import io, networks

    if prior in networks.PRIORS:
        return networks.load_prior(prior)
    if not Path(prior).exists():
        raise InputError(f"--prior is a file or one of {', '.join(networks.PRIORS)}, not {prior!r}")
    return io.read_edges(prior)


def read_aliases(values: Iterable[str] | None) -> dict[str, str]:
    """From the data's name of each gene to the prior's."""
    aliases = {}
    for pair in comma_separated(values):
        ours, _, theirs = map(str.strip, pair.partition("="))
        if not (ours and theirs):
            raise InputError(f"an alias is written OURS=PRIOR, such as Sfpi1=Spi1, not {pair!r}")
        aliases[ours] = theirs
    return aliases
