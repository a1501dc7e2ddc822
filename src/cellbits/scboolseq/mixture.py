"""Two-component Gaussian mixtures of binned values, by expectation-maximisation.

The start (2-means), the variance floor and the stopping rule are scikit-learn's, because the
published categories rest on them. In one dimension the best 2-means split can be found exactly,
so no random start is needed.
"""

import numpy as np

from cellbits.jit import VECTOR_MATH, kernel

_VARIANCE_FLOOR = 1e-6
_TOLERANCE = 1e-3
_MAX_STEPS = 100

# The two means, the two variances and the upper component's weight.
Mixture = tuple[float, float, float, float, float]


@kernel(fastmath=VECTOR_MATH)
def fit_mixture(bins: np.ndarray, tied: bool) -> Mixture:
    """Fit rows of (count, mean, variance). The component with the lower mean comes first."""
    upper = np.zeros(len(bins))
    upper[_two_means_split(bins) :] = 1
    mixture = _maximise(bins, upper, tied)
    previous = -np.inf
    for _ in range(_MAX_STEPS):
        likelihood = _expect(bins, mixture, upper)
        mixture = _maximise(bins, upper, tied)
        if abs(likelihood - previous) < _TOLERANCE:
            break
        previous = likelihood
    mean1, mean2, variance1, variance2, weight = mixture
    return mixture if mean1 <= mean2 else (mean2, mean1, variance2, variance1, 1 - weight)


@kernel
def bimodality_index(bins: np.ndarray, non_zero: np.ndarray) -> float:
    """√(p(1 − p)) · (μ₂ − μ₁) / σ under a common variance, p being the upper cells' share."""
    mean1, mean2, variance, _, weight = fit_mixture(bins, True)
    boundary = (mean1 + mean2) / 2 - variance * np.log(weight / (1 - weight)) / (mean2 - mean1)
    share = (len(non_zero) - np.searchsorted(non_zero, boundary)) / bins[:, 0].sum()
    return np.sqrt(share * (1 - share) / variance) * (mean2 - mean1)


@kernel
def _two_means_split(bins: np.ndarray) -> int:
    count, total = bins[:, 0].sum(), (bins[:, 0] * bins[:, 1]).sum()
    best, best_score, count_below, total_below = 1, -1.0, 0.0, 0.0
    for split in range(1, len(bins)):
        count_below += bins[split - 1, 0]
        total_below += bins[split - 1, 0] * bins[split - 1, 1]
        score = total_below**2 / count_below + (total - total_below) ** 2 / (count - count_below)
        if score > best_score:
            best, best_score = split, score
    return best


@kernel(fastmath=VECTOR_MATH)
def _expect(bins: np.ndarray, mixture: Mixture, upper: np.ndarray) -> float:
    """Write each bin's probability of the upper component; return the mean log likelihood."""
    mean1, mean2, variance1, variance2, weight = mixture
    offset1 = np.log(1 - weight) - 0.5 * np.log(variance1)
    offset2 = np.log(weight) - 0.5 * np.log(variance2)
    likelihood = n_cells = 0.0
    for row in range(len(bins)):
        count, mean, spread = bins[row, 0], bins[row, 1], bins[row, 2]
        log1 = offset1 - 0.5 * ((mean - mean1) ** 2 + spread) / variance1
        log2 = offset2 - 0.5 * ((mean - mean2) ** 2 + spread) / variance2
        likelihood += count * max(log1, log2)
        n_cells += count
        upper[row] = log2 > log1
        if abs(log2 - log1) < 25:
            odds = np.exp(-abs(log2 - log1))
            likelihood += count * np.log(1 + odds)
            upper[row] = (1 if log2 > log1 else odds) / (1 + odds)
    return likelihood / n_cells


@kernel(fastmath=VECTOR_MATH)
def _maximise(bins: np.ndarray, upper: np.ndarray, tied: bool) -> Mixture:
    count1 = count2 = 1e-12
    total1 = total2 = squares1 = squares2 = 0.0
    for row in range(len(bins)):
        mean, square = bins[row, 1], bins[row, 1] ** 2 + bins[row, 2]
        in2 = bins[row, 0] * upper[row]
        in1 = bins[row, 0] - in2
        count1, total1, squares1 = count1 + in1, total1 + in1 * mean, squares1 + in1 * square
        count2, total2, squares2 = count2 + in2, total2 + in2 * mean, squares2 + in2 * square
    mean1, mean2, weight = total1 / count1, total2 / count2, count2 / (count1 + count2)
    variance1 = max(squares1 / count1 - mean1**2, 0.0) + _VARIANCE_FLOOR
    variance2 = max(squares2 / count2 - mean2**2, 0.0) + _VARIANCE_FLOOR
    if tied:
        variance1 = variance2 = (1 - weight) * variance1 + weight * variance2
    return mean1, mean2, variance1, variance2, weight
