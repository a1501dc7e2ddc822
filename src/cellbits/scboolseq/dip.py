"""Hartigan's dip test for many genes: diptest's statistic, and its table read in one go."""

import numpy as np
from diptest import dipstat
from diptest.consts import Consts

from cellbits.scboolseq.columns import Columns

_SIZES = np.asarray(Consts._SAMPLE_SIZE, dtype=np.float64)
_LEVELS = np.asarray(Consts._ALPHA)
# Critical values of √n · dip, which settle as n grows: a row a sample size, a column a level.
_CRITICAL = np.sqrt(_SIZES)[:, None] * Consts._CRIT_VALS


def dip_p_values(columns: Columns, n_cells: int) -> tuple[np.ndarray, np.ndarray]:
    """Each gene's p-value for a single mode, with its zeros and without them."""
    # Thinning sorted values to every k-th moves their distribution, and so the dip, by at most
    # k / n. A thinned dip that clears the table by this much has p = 0 without the full pass.
    step = int(np.sqrt(n_cells) / 4)
    beyond_table = _CRITICAL.max() / np.sqrt(n_cells) + step / n_cells
    with_zeros, without_zeros = [], []
    whole = np.zeros(n_cells)
    for values in columns.genes():
        dip = dipstat(values, sort_x=False) if len(values) > 3 else 0.0
        without_zeros.append(dip)
        if n_zeros := n_cells - len(values):
            whole[n_zeros:] = values
            dip = dipstat(whole[step // 2 :: step], sort_x=False) if step > 3 else 0.0
            if dip <= beyond_table and n_cells > 3:
                dip = dipstat(whole, sort_x=False)
            whole[n_zeros:] = 0
        with_zeros.append(dip)
    n_non_zero = np.diff(columns.starts)
    return (
        _p_values(np.array(with_zeros), np.full(len(n_non_zero), n_cells)),
        _p_values(np.array(without_zeros), n_non_zero),
    )


def _p_values(dips: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    row, between = np.divmod(np.interp(sizes, _SIZES, np.arange(len(_SIZES))), 1)
    below = _CRITICAL[row.astype(int)]
    above = _CRITICAL[np.minimum(row.astype(int) + 1, len(_SIZES) - 1)]
    critical = below + between[:, None] * (above - below)
    scaled = np.sqrt(sizes) * dips
    return 1 - np.array([np.interp(d, c, _LEVELS) for d, c in zip(scaled, critical, strict=True)])
