"""Cells taken a chunk at a time, so that one code serves memory and files of any size."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cellbits.preprocess.expression import Normalisation
from cellbits.preprocess.matrix import Matrix, Values, as_matrix


class Chunked(NamedTuple):
    """Cells × genes values that ``read()`` yields in runs of rows, as often as it is called.

    Log expression may come with the way that it was made and each cell's library size.
    """

    read: Callable[[], Iterator[Values]]
    cells: pd.Index
    genes: pd.Index
    normalisation: Normalisation | None = None
    library_sizes: np.ndarray | None = None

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
    whole = Chunked(lambda: iter([matrix.values]), matrix.cells, matrix.genes)
    return with_notes(whole, data)


def with_notes(values: Chunked, adata: Any) -> Chunked:
    """Add what `prepare` noted in an AnnData, if it did."""
    normalisation = Normalisation.of(adata)
    sizes = adata.obs.get("library_size") if normalisation else None
    return values._replace(
        normalisation=normalisation, library_sizes=None if sizes is None else sizes.to_numpy()
    )
