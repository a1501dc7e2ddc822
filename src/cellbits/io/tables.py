"""Small tables of text: edges, matchings, lists of genes."""

import csv
import io
from pathlib import Path
from typing import IO

import pandas as pd

from cellbits.errors import InputError
from cellbits.io.atomic import PathLike
from cellbits.io.limits import LIMITS, check_limit
from cellbits.io.names import as_written
from cellbits.io.text import is_filler, naming, open_text, read_head

_SIZE = "characters in a table of names or edges"


def read_table(path: PathLike) -> pd.DataFrame:
    """A table with a header, every field as text: ``NA`` and ``007`` stay as they are.

    A blank field is ``""``. The index holds each row's line number, for messages.
    """
    with naming(Path(path)), open_text(Path(path)) as file:
        head = read_head(file)
        reader = csv.reader(
            io.StringIO("".join(head.lines) + _rest(file)),
            delimiter=head.separator,
            skipinitialspace=True,
        )
        width, rows = len(head.names), {}
        for fields in reader:
            line = head.line + reader.line_num
            row = [as_written(field) for field in fields]
            if any(row[width:]):
                raise InputError(f"line {line} has {len(row)} fields, but the header has {width}")
            if not is_filler("".join(row)):
                rows[line] = (row + [""] * width)[:width]
        if not rows:
            raise InputError("it has a header but no rows")
        table = pd.DataFrame(list(rows.values()), pd.Index(rows, name="line"), head.names)
        table = table.loc[:, (table.columns != "") | (table != "").any().to_numpy()]
        if table.columns.has_duplicates:
            raise InputError(
                f"two columns are named {table.columns[table.columns.duplicated()][0]!r}"
            )
        return table


def read_names(path: PathLike) -> list[str]:
    """The names in a file that has one a line and no header."""
    with naming(Path(path)), open_text(Path(path)) as file:
        lines = [line for line in _rest(file).splitlines() if not is_filler(line)]
        if not lines:
            raise InputError("it is empty")
        return [as_written(line.strip(' \t,;"')) for line in lines]


def _rest(file: IO[str]) -> str:
    text = file.read(LIMITS[_SIZE] + 1)
    check_limit(_SIZE, len(text))
    return text
