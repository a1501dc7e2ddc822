"""Everything that scBoolSeq measures on one gene, from its sorted non-zero values."""

import numpy as np

from cellbits.jit import VECTOR_MATH, kernel
from cellbits.scboolseq.histogram import density_peak, gather
from cellbits.scboolseq.mixture import bimodality_index, fit_mixture

MIXTURE = [
    "Gaussian_Mean_1",
    "Gaussian_Mean_2",
    "Gaussian_Variance_1",
    "Gaussian_Variance_2",
    "Gaussian_Proportion_2",
]
# The columns that `describe_genes` fills, once with each gene's zeros and once without.
STATISTICS = [
    *["Mean", "Variance", "Skewness", "Kurtosis", "Median", "Amplitude"],
    *["LowerQuantile", "UpperQuantile", "IQR", "DenPeak", "Dip", "BI"],
    *MIXTURE,
]
N_KNOTS = 256

DIP_LEVEL = 0.05
KURTOSIS_LIMIT = 1.0
INDEX_LIMIT = 1.5


@kernel
def describe_genes(
    values: np.ndarray,
    starts: np.ndarray,
    n_cells: int,
    dips: tuple[np.ndarray, np.ndarray],
    margin: float,
    tied: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """For each gene: `STATISTICS` with zeros and without, three more columns, and its knots.

    The three are the share of zeros and the non-zero values' geometric and harmonic means. The
    knots are those values' quantiles at (k + ½) / `N_KNOTS`.
    """
    n_genes = len(starts) - 1
    whole, positive = np.zeros((n_genes, 17)), np.zeros((n_genes, 17))
    whole[:, 12:] = positive[:, 12:] = np.nan
    whole[:, 10], positive[:, 10] = dips
    others, knots = np.zeros((n_genes, 3)), np.zeros((n_genes, N_KNOTS), np.float32)
    for gene in range(n_genes):
        non_zero = values[starts[gene] : starts[gene + 1]]
        n_zeros = n_cells - len(non_zero)
        others[gene, 0] = n_zeros / n_cells
        if len(non_zero):
            bins = gather(non_zero, n_zeros)
            _describe(non_zero, 0, bins[1:], margin, tied, positive[gene])
            if n_zeros:
                _describe(non_zero, n_zeros, bins, margin, tied, whole[gene])
            else:
                whole[gene] = positive[gene]
            others[gene, 1], others[gene, 2] = _other_means(non_zero)
            for knot in range(N_KNOTS):
                rank = (knot + 0.5) / N_KNOTS * len(non_zero) - 0.5
                knots[gene, knot] = _at_rank(non_zero, 0, max(rank, 0.0))
    return whole, positive, others, knots


@kernel
def _describe(
    non_zero: np.ndarray, n_zeros: int, bins: np.ndarray, margin: float, tied: bool, row: np.ndarray
) -> None:
    n_cells = len(non_zero) + n_zeros
    last = n_cells - 1
    mean, variance, third, fourth = _central_moments(non_zero, n_zeros)
    amplitude = non_zero[-1] - (0.0 if n_zeros else non_zero[0])
    row[0], row[4], row[5] = mean, _at_rank(non_zero, n_zeros, last / 2), amplitude
    row[6] = _at_rank(non_zero, n_zeros, last * margin)
    row[7] = _at_rank(non_zero, n_zeros, last * (1 - margin))
    row[8] = iqr = _at_rank(non_zero, n_zeros, last * 0.75) - _at_rank(non_zero, n_zeros, last / 4)
    row[9] = mean
    if amplitude == 0:
        return
    kurtosis = fourth / variance**2 - 3
    row[1], row[2], row[3] = variance, third / variance**1.5, kurtosis
    deviation = np.sqrt(variance * n_cells / last)
    spread = min(deviation, iqr / 1.349) if iqr > 0 else deviation
    row[9] = density_peak(bins, 1.0592 * spread * n_cells**-0.2)  # the normal reference rule
    if row[10] < DIP_LEVEL and kurtosis < KURTOSIS_LIMIT:
        row[11] = bimodality_index(bins, non_zero)
        if row[11] > INDEX_LIMIT:
            row[12], row[13], row[14], row[15], row[16] = fit_mixture(bins, tied)


@kernel(inline="always")
def _at_rank(non_zero: np.ndarray, n_zeros: int, rank: float) -> float:
    """The value at a fractional rank, the zeros coming first."""
    below = int(rank) - n_zeros
    low = non_zero[below] if below >= 0 else 0.0
    high = non_zero[min(below + 1, len(non_zero) - 1)] if below >= -1 else 0.0
    return low + (rank - int(rank)) * (high - low)


@kernel(fastmath=VECTOR_MATH)
def _central_moments(non_zero: np.ndarray, n_zeros: int) -> tuple[float, float, float, float]:
    n_cells = len(non_zero) + n_zeros
    total = 0.0
    for entry in range(len(non_zero)):
        total += non_zero[entry]
    mean = total / n_cells
    second, third, fourth = n_zeros * mean**2, -n_zeros * mean**3, n_zeros * mean**4
    for entry in range(len(non_zero)):
        gap = non_zero[entry] - mean
        second += gap**2
        third += gap**3
        fourth += gap**4
    return mean, second / n_cells, third / n_cells, fourth / n_cells


@kernel(fastmath=VECTOR_MATH)
def _other_means(non_zero: np.ndarray) -> tuple[float, float]:
    logs = reciprocals = 0.0
    for start in range(0, len(non_zero), 16):  # one logarithm for every 16 values
        product = 1.0
        for value in non_zero[start : start + 16]:
            product *= value
        logs += np.log(product)
    for entry in range(len(non_zero)):
        reciprocals += 1 / non_zero[entry]
    return np.exp(logs / len(non_zero)), len(non_zero) / reciprocals
