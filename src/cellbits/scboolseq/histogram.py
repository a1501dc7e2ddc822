"""A gene's values gathered into narrow bins, which keep their count, mean and variance.

The density estimate and the mixtures then cost the same for a million cells as for a hundred.
"""

import numpy as np

from cellbits.jit import VECTOR_MATH, kernel

_BINS = 96
# With so few values each can tip a mixture, and each can afford a bin of its own.
_UNBINNED = 256
_STEPS_PER_BANDWIDTH = 4
_LARGEST_GRID = 2048
_GAUSSIAN = np.exp(-0.5 * (np.arange(-16, 17) / _STEPS_PER_BANDWIDTH) ** 2)


@kernel(fastmath=VECTOR_MATH)
def gather(non_zero: np.ndarray, n_zeros: int) -> np.ndarray:
    """Rows of (count, mean, variance) for sorted values. The zeros alone make the first row."""
    bins = np.zeros((_UNBINNED + 1, 3))
    bins[0, 0] = n_zeros
    width = (non_zero[-1] - non_zero[0]) / _BINS if len(non_zero) > _UNBINNED else 0.0
    used, start = 1, 0
    while start < len(non_zero):
        origin = non_zero[start]
        stop, total, squares = start, 0.0, 0.0
        while stop < len(non_zero) and non_zero[stop] - origin <= width:
            total += non_zero[stop] - origin
            squares += (non_zero[stop] - origin) ** 2
            stop += 1
        count = stop - start
        bins[used, 0] = count
        bins[used, 1] = origin + total / count
        bins[used, 2] = max(squares / count - (total / count) ** 2, 0.0)
        used, start = used + 1, stop
    return bins[:used]


@kernel(fastmath=VECTOR_MATH)
def density_peak(bins: np.ndarray, bandwidth: float) -> float:
    """Where a Gaussian kernel density estimate is highest."""
    low, high = bins[0, 1], bins[-1, 1]
    step = max(bandwidth / _STEPS_PER_BANDWIDTH, (high - low) / _LARGEST_GRID)
    if high == low:
        return low
    reach = len(_GAUSSIAN) // 2
    density = np.zeros(int((high - low) / step) + 2 * reach + 3)
    for row in range(len(bins)):
        position = (bins[row, 1] - low) / step
        left = int(position)
        on_right = bins[row, 0] * (position - left)
        on_left = bins[row, 0] - on_right
        window = density[left:]
        for tap in range(len(_GAUSSIAN)):
            window[tap] += on_left * _GAUSSIAN[tap]
        for tap in range(len(_GAUSSIAN)):
            window[tap + 1] += on_right * _GAUSSIAN[tap]
    top = np.argmax(density)
    before, peak, after = density[top - 1], density[top], density[top + 1]
    vertex = 0.5 * (before - after) / (before - 2 * peak + after)
    return low + (top + vertex - reach) * step
