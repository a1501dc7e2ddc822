"""A partition of the cells, with the bits and the on-probabilities summed out.

The data enter only through the *contrast* of the two states' likelihoods,
u = (L₁ − L₀) / (L₁ + L₀). With ρ = 2π − 1, an entry's likelihood is then

    π L₁ + (1 − π) L₀ = ½ (L₀ + L₁) (1 + ρ u),

and the first factor is the same in every cluster. Each π takes one of M *levels* (see
`cellbits.basclu.paper.grid`), so a cluster keeps, for every gene, a table of M posterior
probabilities. Adding or removing a cell multiplies or divides that table by 1 + ρ u, and the
mean of ρ under it is all that is needed to weigh a newcomer.

In a large cluster most probabilities are far too small for float32, yet cells that leave can
bring them back. So a table's entries stop at 2⁻⁵³, and the rest is kept as a power of two.
"""

from typing import NamedTuple

import numpy as np

from cellbits.basclu.numerics.fastmath import LN2, log
from cellbits.basclu.numerics.lanes import (
    WIDTH,
    Lanes,
    add_to,
    aligned,
    binary_exponent,
    inlined,
    load,
    mantissa,
    maximum,
    product_of,
    spread,
    store,
    subroutine,
    times_power_of_two,
    total,
    where,
)
from cellbits.basclu.paper.grid import N_LEVELS, grid_weight
from cellbits.jit import kernel

#: The Dirichlet process is cut off here.
MAX_CLUSTERS = 256
#: |ρ| stays below this, so that float32 holds a product of `FACTORS` values of 1 + ρ u.
LARGEST_LEVEL = 1 - 2e-5
FACTORS = 7
_SPARE_SLOTS = 4  # moves build clusters in two, and `four_predictives` reads past the last
_LOWEST_EXPONENT = -53
_FROM_CONTRAST = ("table", "debt", "mean", "evidence", "gene_evidence")


class Clusters(NamedTuple):
    """Clusters 0 to ``count[0] - 1`` hold cells; the slots after them are scratch space."""

    labels: np.ndarray  #: cells
    count: np.ndarray  # type: ignore[assignment]  # one number
    sizes: np.ndarray  #: slots
    shifts: np.ndarray  #: slots × genes: where the levels lie
    levels: np.ndarray  #: ρ, indexed by `at`
    table: np.ndarray  #: the posterior probability of each level, indexed by `at`
    debt: np.ndarray  #: likewise: the probability is table × 2^debt
    mean: np.ndarray  #: slots × genes: the posterior mean of ρ
    evidence: np.ndarray  #: slots: log E ∏ (1 + ρ u) over the cluster's cells and all genes
    gene_evidence: np.ndarray  #: slots × genes: its terms, as `fill` left them

    def with_own_tables(self) -> "Clusters":
        """The same partition and levels, with room for the tables of another contrast."""
        own = {name: getattr(self, name) for name in _FROM_CONTRAST}
        return self._replace(**{name: aligned(a.shape, a.dtype.type) for name, a in own.items()})


def new_clusters(labels: np.ndarray, shifts: np.ndarray) -> Clusters:
    """Clusters for labels 0, 1, ... and their shifts, with neither levels nor tables yet."""
    slots, (count, width) = min(len(labels), MAX_CLUSTERS) + _SPARE_SLOTS, shifts.shape
    shape = (slots, width * N_LEVELS)
    clusters = Clusters(
        labels.astype(np.int32),
        np.array([count], np.int64),
        np.bincount(labels, minlength=slots),
        aligned((slots, width)),
        aligned(shape),
        aligned(shape),
        aligned(shape),
        aligned((slots, width)),
        np.zeros(slots),
        aligned((slots, width)),
    )
    clusters.shifts[:count] = shifts
    return clusters


@inlined
def at(k: int, m: int, j: int) -> tuple[int, int]:
    """The index of slot k, level m and the genes from j. A block's levels lie side by side."""
    return k, j * N_LEVELS + m * WIDTH


def tabulate(clusters: Clusters, contrast: np.ndarray) -> np.ndarray:
    """Fill every cluster's table from its cells. Returns each gene's log evidence."""
    by_gene = np.zeros(contrast.shape[1])
    _tabulate(clusters, contrast, np.empty(len(contrast), np.int64), by_gene)
    return by_gene


@kernel(_nrt=False)
def _tabulate(
    clusters: Clusters, contrast: np.ndarray, cells: np.ndarray, by_gene: np.ndarray
) -> None:
    for k in range(clusters.count[0]):
        fill_from_label(clusters, k, k, contrast, cells)
        for j in range(0, len(by_gene), WIDTH):
            add_to(by_gene, j, load(clusters.gene_evidence, (k, j)))


@kernel(_nrt=False)
def adopt_genes(clusters: Clusters, other: Clusters, chosen: np.ndarray) -> None:
    """Take the tables of ``other`` for the genes where ``chosen`` is positive. Both are fresh."""
    for k in range(clusters.count[0]):
        clusters.evidence[k] = 0.0
        for j in range(0, len(chosen), WIDTH):
            mask = load(chosen, j) > 0
            for m in range(N_LEVELS):
                copy_where(mask, other.table, clusters.table, at(k, m, j))
                copy_where(mask, other.debt, clusters.debt, at(k, m, j))
            copy_where(mask, other.mean, clusters.mean, (k, j))
            copy_where(mask, other.gene_evidence, clusters.gene_evidence, (k, j))
            clusters.evidence[k] += total(load(clusters.gene_evidence, (k, j)))


@inlined
def copy_where(mask: Lanes, source: np.ndarray, target: np.ndarray, index: tuple[int, int]) -> None:
    """Copy some of the lanes at ``index``."""
    store(target, index, where(mask, load(source, index), load(target, index)))


@subroutine
def fill_from_label(
    clusters: Clusters, k: int, label: int, contrast: np.ndarray, room: np.ndarray
) -> None:
    """`fill` slot ``k`` with the cells that bear ``label``. It lists them in ``room``."""
    n = np.uint64(0)
    for cell in range(len(contrast)):
        room[n] = cell
        n += np.uint64(clusters.labels[cell] == label)
    fill(clusters, k, contrast, room[:n])


@inlined
def relabel(labels: np.ndarray, cells: np.ndarray, label: int) -> None:
    """Give these cells one label."""
    for position in range(len(cells)):
        labels[cells[position]] = label


@subroutine
def fill(clusters: Clusters, k: int, contrast: np.ndarray, cells: np.ndarray) -> None:
    """Make slot ``k`` the cluster of ``cells``."""
    table, debt, width = clusters.table, clusters.debt, contrast.shape[1]
    for j in range(0, width, WIDTH):
        for m in range(N_LEVELS):
            store(table, at(k, m, j), grid_weight(m, load(clusters.shifts, (k, j))))
            store(debt, at(k, m, j), spread(0))
    for first in range(0, len(cells), FACTORS - 1):  # a level's weight is one more factor
        some = cells[first : first + FACTORS - 1]
        for j in range(0, width, WIDTH):
            for m in range(0, N_LEVELS, 3):
                _weigh_three_levels(clusters, k, m, j, contrast, some)
    clusters.sizes[k], clusters.evidence[k] = len(cells), 0.0
    for j in range(0, width, WIDTH):
        top = spread(-np.inf)
        for m in range(N_LEVELS):
            top = maximum(top, load(debt, at(k, m, j)))
        for m in range(N_LEVELS):
            weight, owed = load(table, at(k, m, j)), load(debt, at(k, m, j)) - top
            _store_weight(clusters, k, m, j, weight, owed)
        evidence = top * LN2 + log(_normalise(clusters, k, j))
        store(clusters.gene_evidence, (k, j), evidence)
        clusters.evidence[k] += total(evidence)


@inlined
def clear(clusters: Clusters, k: int) -> None:
    """Make slot ``k`` an empty cluster, whose tables hold the prior."""
    for j in range(0, clusters.mean.shape[1], WIDTH):
        mean = spread(0)
        for m in range(N_LEVELS):
            weight = grid_weight(m, load(clusters.shifts, (k, j)))
            store(clusters.table, at(k, m, j), weight)
            store(clusters.debt, at(k, m, j), spread(0))
            mean += weight * load(clusters.levels, at(k, m, j))
        store(clusters.mean, (k, j), mean)
    clusters.sizes[k], clusters.evidence[k] = 0, 0.0


@subroutine
def transfer(
    clusters: Clusters, k: int, contrast: np.ndarray, cell: int, sign: int, log_weight: float
) -> None:
    """Add a cell to cluster ``k`` (sign 1) or remove it (−1), given its log predictive there."""
    for j in range(0, contrast.shape[1], WIDTH):
        u = load(contrast, (cell, j))
        for m in range(N_LEVELS):
            weight = load(clusters.table, at(k, m, j))
            factor = 1 + load(clusters.levels, at(k, m, j)) * u
            weight = weight * factor if sign > 0 else weight / factor
            _store_weight(clusters, k, m, j, weight, load(clusters.debt, at(k, m, j)))
        _normalise(clusters, k, j)
    clusters.sizes[k] += sign
    clusters.evidence[k] += sign * log_weight


@inlined
def _weigh_three_levels(
    clusters: Clusters, k: int, m: int, j: int, contrast: np.ndarray, cells: np.ndarray
) -> None:
    """Multiply levels m to m + 2 by 1 + ρ u of a few cells. Three is what the registers hold."""
    table, levels = clusters.table, clusters.levels
    here = at(k, m, j), at(k, m + 1, j), at(k, m + 2, j)
    rho_a, rho_b, rho_c = load(levels, here[0]), load(levels, here[1]), load(levels, here[2])
    a, b, c = load(table, here[0]), load(table, here[1]), load(table, here[2])
    for position in range(len(cells)):
        u = load(contrast, (cells[position], j))
        a, b, c = a * (1 + rho_a * u), b * (1 + rho_b * u), c * (1 + rho_c * u)
    for n, weight in enumerate((a, b, c)):
        store(table, here[n], mantissa(weight))
        add_to(clusters.debt, here[n], binary_exponent(weight))


@inlined
def _store_weight(clusters: Clusters, k: int, m: int, j: int, weight: Lanes, debt: Lanes) -> None:
    exponent = binary_exponent(weight) + debt
    held = maximum(exponent, _LOWEST_EXPONENT)
    store(clusters.table, at(k, m, j), times_power_of_two(mantissa(weight), held))
    store(clusters.debt, at(k, m, j), exponent - held)


@inlined
def _normalise(clusters: Clusters, k: int, j: int) -> Lanes:
    """Make a block of a table sum to one and store its mean. Returns what it summed to."""
    mass, moment = spread(0), spread(0)
    for m in range(N_LEVELS):
        weight = load(clusters.table, at(k, m, j))
        mass += weight
        moment += weight * load(clusters.levels, at(k, m, j))
    inverse = 1 / mass
    for m in range(N_LEVELS):
        store(clusters.table, at(k, m, j), load(clusters.table, at(k, m, j)) * inverse)
    store(clusters.mean, (k, j), moment * inverse)
    return mass


@inlined
def predictive(mean: np.ndarray, k: int, contrast: np.ndarray, cell: int) -> tuple[float, float]:
    """∏ⱼ (1 + E[ρₖⱼ] uᵢⱼ), how well ``k`` predicts a cell from outside it: as x and n of x 2ⁿ."""
    width, product, exponent = contrast.shape[1], spread(1), spread(0)
    for start in range(0, width, FACTORS * WIDTH):
        factor = spread(1)
        for j in range(start, min(start + FACTORS * WIDTH, width), WIDTH):
            factor *= 1 + load(mean, (k, j)) * load(contrast, (cell, j))
        product, exponent = rescaled(product * factor, exponent)
    return product_of(product), total(exponent)


@inlined
def four_predictives(
    mean: np.ndarray, k: int, contrast: np.ndarray, cell: int, out: np.ndarray
) -> None:
    """The same for slots k to k + 3, which run faster side by side. ``out`` holds x, then n."""
    width = contrast.shape[1]
    a = b = c = d = (spread(1), spread(0))
    for start in range(0, width, FACTORS * WIDTH):
        for j in range(start, min(start + FACTORS * WIDTH, width), WIDTH):
            u = load(contrast, (cell, j))
            a = a[0] * (1 + load(mean, (k, j)) * u), a[1]
            b = b[0] * (1 + load(mean, (k + 1, j)) * u), b[1]
            c = c[0] * (1 + load(mean, (k + 2, j)) * u), c[1]
            d = d[0] * (1 + load(mean, (k + 3, j)) * u), d[1]
        a, b, c, d = rescaled(*a), rescaled(*b), rescaled(*c), rescaled(*d)
    for n, (product, exponent) in enumerate((a, b, c, d)):
        out[0, k + n], out[1, k + n] = product_of(product), total(exponent)


@inlined
def rescaled(product: Lanes, exponent: Lanes) -> tuple[Lanes, Lanes]:
    """The same number x 2ⁿ, with x between 1 and 2."""
    return mantissa(product), exponent + binary_exponent(product)


@inlined
def log_predictive(mean: np.ndarray, k: int, contrast: np.ndarray, cell: int) -> float:
    """Its logarithm."""
    factor, exponent = predictive(mean, k, contrast, cell)
    return np.log(factor) + exponent * LN2


@inlined
def predictive_of_member(
    clusters: Clusters, k: int, contrast: np.ndarray, cell: int
) -> tuple[float, float]:
    """The same for a cell inside ``k``, as if it had left: 1 / ∏ⱼ E[1 / (1 + ρₖⱼ uᵢⱼ)]."""
    table, product, exponent = clusters.table, spread(1), spread(0)
    for j in range(0, contrast.shape[1], WIDTH):
        u, inverse = load(contrast, (cell, j)), spread(0)
        for m in range(0, N_LEVELS, 2):  # two levels share a division
            a, b = (
                1 + load(clusters.levels, at(k, m, j)) * u,
                1 + load(clusters.levels, at(k, m + 1, j)) * u,
            )
            inverse += (load(table, at(k, m, j)) * b + load(table, at(k, m + 1, j)) * a) / (a * b)
        product, exponent = rescaled(product * inverse, exponent)
    return 1 / product_of(product), -total(exponent)


@subroutine
def swap(clusters: Clusters, a: int, b: int) -> None:
    """Exchange two slots, and the labels that point at them."""
    clusters.sizes[a], clusters.sizes[b] = clusters.sizes[b], clusters.sizes[a]
    clusters.evidence[a], clusters.evidence[b] = clusters.evidence[b], clusters.evidence[a]
    for j in range(0, clusters.mean.shape[1], WIDTH):
        _swap_lanes(clusters.shifts, (a, j), (b, j))
        _swap_lanes(clusters.mean, (a, j), (b, j))
        for m in range(N_LEVELS):
            _swap_lanes(clusters.levels, at(a, m, j), at(b, m, j))
            _swap_lanes(clusters.table, at(a, m, j), at(b, m, j))
            _swap_lanes(clusters.debt, at(a, m, j), at(b, m, j))
    for cell in range(len(clusters.labels)):
        label = clusters.labels[cell]
        clusters.labels[cell] = b if label == a else a if label == b else label


@inlined
def _swap_lanes(array: np.ndarray, here: tuple[int, ...], there: tuple[int, ...]) -> None:
    held = load(array, here)
    store(array, here, load(array, there))
    store(array, there, held)
