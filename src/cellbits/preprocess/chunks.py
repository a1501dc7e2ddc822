"""Cells taken a chunk at a time, so that one code serves memory and files of any size."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import pandas as pd

from cellbits.preprocess.matrix import Matrix, Values, as_matrix


class Chunked(NamedTuple):
    """Cells × genes values that ``read()`` yields in runs of rows, as often as it is called."""

    read: Callable[[], Iterator[Values]]
    cells: pd.Index
    genes: pd.Index

    def pieces(self) -> Iterator[tuple[slice, Matrix]]:
        """Each chunk, with the rows that it covers."""
        start = 0
        for values in self.read():
            rows = slice(start, start + values.shape[0])
            yield rows, Matrix(values, self.cells[rows], self.genes)
            start = rows.stop


def as_chunked(data: Any, layer: str | None = None) -> Chunked:
    """View anything that `as_matrix` takes as a single chunk."""
    if isinstance(data, Chunked):
        return data
    matrix = as_matrix(data, layer)
    return Chunked(lambda: iter([matrix.values]), matrix.cells, matrix.genes)
