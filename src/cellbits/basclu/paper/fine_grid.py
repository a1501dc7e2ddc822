"""A partition's evidence on twice the usual levels, for several contrasts at once.

On six levels, the evidence of a few dozen cells depends much on their cluster's shifts, which
have settled where they suit those cells. On twelve it hardly does. The twelve are the usual ones
of a shift U and those of its *twin* U ± ½, which is uniform too.
"""

import numpy as np

from cellbits.basclu.numerics.fastmath import LN2, log
from cellbits.basclu.numerics.lanes import (
    WIDTH,
    Lanes,
    add_to,
    aligned,
    inlined,
    load,
    maximum,
    spread,
    store,
    times_power_of_two,
)
from cellbits.basclu.paper.clusters import FACTORS, rescaled
from cellbits.basclu.paper.grid import N_LEVELS, grid_place, grid_weight
from cellbits.basclu.paper.levels import level_at, log_of_place
from cellbits.jit import kernel

_RHO, _WEIGHT = range(2)
_NEGLIGIBLE = -60  # as a power of two, beside 1

#: x and n of x 2ⁿ.
Scaled = tuple[Lanes, Lanes]


def twins(shifts: np.ndarray) -> np.ndarray:
    """The shifts whose levels lie halfway between those of ``shifts``."""
    return np.where(shifts < 0.5, shifts + 0.5, shifts - 0.5)


def fine_log_evidence(
    contrasts: np.ndarray, labels: np.ndarray, shifts: np.ndarray, beta: float
) -> np.ndarray:
    """Σₖ log ½ (E(U) + E(twin of U)) for each of the ``contrasts`` and each gene."""
    cells, starts = np.argsort(labels), np.append(0, np.bincount(labels).cumsum())
    both = np.array([shifts, twins(shifts)], np.float32)
    grid, logs = aligned((2, 2 * N_LEVELS, WIDTH)), np.zeros((len(contrasts), shifts.shape[1]))
    _add_evidence(contrasts, cells, starts, both, beta, grid, logs)
    return logs


@kernel(_nrt=False)
def _add_evidence(
    contrasts: np.ndarray,
    cells: np.ndarray,
    starts: np.ndarray,
    shifts: np.ndarray,
    beta: float,
    grid: np.ndarray,
    logs: np.ndarray,
) -> None:
    for k in range(len(starts) - 1):
        members = cells[starts[k] : starts[k + 1]]
        for j in range(0, logs.shape[1], WIDTH):
            for level in range(2 * N_LEVELS):
                m, shift = level // 2, load(shifts, (level % 2, k, j))
                store(grid, (_RHO, level, 0), level_at(log_of_place(grid_place(m, shift)), beta))
                store(grid, (_WEIGHT, level, 0), 0.5 * grid_weight(m, shift))
            for n in range(len(contrasts)):
                evidence = spread(0), spread(-np.inf)
                for level in range(0, 2 * N_LEVELS, 3):
                    a, b, c = _three_fits(grid, level, contrasts[n], members, j)
                    evidence = _plus(evidence, _plus(a, _plus(b, c)))
                add_to(logs, (n, j), log(evidence[0]) + LN2 * evidence[1])


@inlined
def _three_fits(
    grid: np.ndarray, level: int, contrast: np.ndarray, cells: np.ndarray, j: int
) -> tuple[Scaled, Scaled, Scaled]:
    """W ∏ (1 + ρ u) at three levels, which run faster side by side."""
    rho_a, a = load(grid, (_RHO, level, 0)), _weight(grid, level)
    rho_b, b = load(grid, (_RHO, level + 1, 0)), _weight(grid, level + 1)
    rho_c, c = load(grid, (_RHO, level + 2, 0)), _weight(grid, level + 2)
    for first in range(0, len(cells), FACTORS - 1):  # a level's weight is one more factor
        for position in range(first, min(first + FACTORS - 1, len(cells))):
            u = load(contrast, (cells[np.uint64(position)], j))
            a = a[0] * (1 + rho_a * u), a[1]
            b = b[0] * (1 + rho_b * u), b[1]
            c = c[0] * (1 + rho_c * u), c[1]
        a, b, c = rescaled(*a), rescaled(*b), rescaled(*c)
    return a, b, c


@inlined
def _weight(grid: np.ndarray, level: int) -> Scaled:
    return load(grid, (_WEIGHT, level, 0)), spread(0)


@inlined
def _plus(a: Scaled, b: Scaled) -> Scaled:
    top = maximum(a[1], b[1])
    first = a[0] * times_power_of_two(spread(1), maximum(a[1] - top, _NEGLIGIBLE))
    second = b[0] * times_power_of_two(spread(1), maximum(b[1] - top, _NEGLIGIBLE))
    return first + second, top
