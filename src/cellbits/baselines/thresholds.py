"""Ward's clustering of bits that a threshold sets: rawZ, and a reimplementation of MASTZ.

MAST (Finak and others 2015) bins genes by their median non-zero value, and puts each bin's
threshold in the valley between the two main modes of its values.
"""

import numpy as np
from scipy.signal import find_peaks

from cellbits.baselines.shared import Cells, Partitions, density, ward_labels

N_BINS = 10
MIN_GENES_PER_BIN = 50
MIN_MODE_DISTANCE = 1.0


def raw_z(cells: Cells, n_clusters: int, seed: int = 0) -> Partitions:
    """A gene is on wherever it has a read."""
    return {"rawZ": ward_labels(cells.counts > 0, n_clusters)}


def mast_z(cells: Cells, n_clusters: int, seed: int = 0) -> Partitions:
    """A gene is on above MAST's adaptive threshold."""
    values = cells.log_expression
    return {"MASTZ": ward_labels(values > adaptive_thresholds(values), n_clusters)}


def adaptive_thresholds(values: np.ndarray) -> np.ndarray:
    """A threshold for each gene. Bins with one mode borrow theirs, and thresholds never fall."""
    bins = _bin_genes(np.nanmedian(np.where(values > 0, values, np.nan), axis=0))
    valleys = np.array([_valley(values[:, bins == number]) for number in range(bins.max() + 1)])
    found = np.flatnonzero(~np.isnan(valleys))
    if not found.size:
        return np.zeros(values.shape[1])
    anchor = np.nanargmin(np.abs(valleys - np.quantile(valleys[found], 0.75)))
    valleys = np.nan_to_num(valleys, nan=valleys[found[0]])
    valleys[anchor::-1] = np.minimum.accumulate(valleys[anchor::-1])
    valleys[anchor:] = np.maximum.accumulate(valleys[anchor:])
    return valleys[bins]


def _bin_genes(medians: np.ndarray) -> np.ndarray:
    """Bins of equal width in log(1 + median); a thin bin joins its thinner neighbour."""
    levels = np.log1p(medians)
    edges = np.linspace(levels.min(), levels.max(), N_BINS + 1)[1:-1]
    while edges.size:
        sizes = np.bincount(np.digitize(levels, edges), minlength=edges.size + 1)
        thinnest = sizes.argmin()
        if sizes[thinnest] >= MIN_GENES_PER_BIN:
            break
        left, _, right = np.r_[np.inf, sizes, np.inf][thinnest : thinnest + 3]
        edges = np.delete(edges, thinnest - (left < right))
    return np.digitize(levels, edges)


def _valley(values: np.ndarray) -> float:
    """The last dip between the two highest modes of the non-zero values, if they stand apart."""
    grid, height = density(values[values > 0])
    peaks, dips = find_peaks(height)[0], find_peaks(-height)[0]
    modes = np.sort(peaks[height[peaks].argsort()[-2:]])
    if modes.size < 2 or np.ptp(grid[modes]) < MIN_MODE_DISTANCE:
        return np.nan
    return grid[dips[dips < modes[1]].max()]
