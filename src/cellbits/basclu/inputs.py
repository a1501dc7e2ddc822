"""From what the user gives to what a model reads."""

from typing import Any

import numpy as np
import pandas as pd

from cellbits.errors import InputError
from cellbits.preprocess.counts import check_counts, library_sizes
from cellbits.preprocess.matrix import Matrix, is_anndata, some

#: Cells × selected genes. Each costs some 16 bytes while a fit runs.
MOST_ENTRIES = 1_000_000_000


def checked_library_sizes(matrix: Matrix, data: Any, given: Any) -> np.ndarray:
    """Check the counts, and return the given library sizes or else each cell's total."""
    check_counts(matrix, allow_empty_cells=given is not None)
    if given is None:
        return library_sizes(matrix.values)
    sizes = finite_numbers(per_cell(given, data, matrix.cells, "library sizes"), "library sizes")
    if sizes.min() <= 0:
        raise InputError(f"library sizes must be positive, unlike {some(matrix.cells[sizes <= 0])}")
    return sizes


def per_cell(values: Any, data: Any, cells: pd.Index, what: str) -> np.ndarray:
    """A value for each cell, from a column of ``obs``, a Series by cell name, or a sequence."""
    if isinstance(values, str):
        if not (is_anndata(data) and values in data.obs):
            raise InputError(f"the {what} cannot be read: there is no obs column {values!r}")
        return data.obs[values].to_numpy()
    named = isinstance(values, pd.Series) and not values.index.equals(cells)
    if named and not any(isinstance(index, pd.RangeIndex) for index in (values.index, cells)):
        if not (values.index.is_unique and cells.isin(values.index).all()):
            raise InputError(f"the {what} must name each cell once")
        values = values[cells]
    values = np.asarray(values).ravel()
    if len(values) != len(cells):
        raise InputError(f"there are {len(cells):,} cells but {len(values):,} {what}")
    return values


def finite_numbers(values: np.ndarray, what: str) -> np.ndarray:
    """The values as floats."""
    numbers = np.asarray(pd.to_numeric(values, errors="coerce"), float)
    if not np.isfinite(numbers).all():
        raise InputError(
            f"the {what} must be numbers, unlike {some(values[~np.isfinite(numbers)])}"
        )
    return numbers


def check_shape(n_cells: int, n_genes: int) -> None:
    """Refuse what is too small to cluster, or too large."""
    if n_cells < 2:
        raise InputError("clustering needs at least two cells, and there is a single cell")
    if n_cells * n_genes > MOST_ENTRIES:
        raise InputError(
            f"{n_cells:,} cells × {n_genes:,} selected genes is over the limit of "
            f"{MOST_ENTRIES:,} entries; select fewer genes"
        )


def log_counts(counts: np.ndarray) -> np.ndarray:
    """The paper's x: natural logarithms, with NaN where the count is zero."""
    return np.log(counts, out=np.full(counts.shape, np.nan, np.float32), where=counts > 0)


def shuffled_order(values: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """A random-looking order that depends on what the cells hold, and not on their given order."""
    weights = np.sqrt(np.arange(2, values.shape[1] + 2, dtype=np.float32))
    content = np.einsum("ij,j->i", values, weights) + np.float64(sizes)
    return np.argsort(pd.util.hash_array(content), kind="stable")
