"""Join components into subtypes and types, by how far apart they are and what switches."""

from typing import NamedTuple, Self

import numpy as np

from cellbits.basclu.numerics.partitions import group_means
from cellbits.basclu.numerics.trees import connected
from cellbits.jit import VECTOR_MATH, kernel
from cellbits.states import GroupSums
from cellbits.states.switches import FEWEST_SWITCHES, FOLD, STRONG_FOLD, Levels, count_switches

#: Groups that are this far apart are different types, and different subtypes.
TYPES_APART, SUBTYPES_APART = 7.0, 1.0
#: Cells hold types only if some border among them has this many reciprocal switches per crossing.
EVIDENCE = 60.0
#: Genes isolate a group if there are this many, and the root of their number is `ISOLATION` times
#: the crossing.
STRONG_SWITCHES, ISOLATION = 5, 200.0
#: The least sharpness of a gap. The halves of an even cloud have √12, however few links cross.
CLEAR_GAP = 5.0
#: Any cut through many cells leaves a few genes that differ beyond chance, but by less than this.
FAINT_FOLD = 1.5


class Groups(NamedTuple):
    """What the profiles say of each group of cells."""

    sizes: np.ndarray
    centres: np.ndarray
    #: Groups × axes × axes: the sum of squares about the centre.
    scatter: np.ndarray
    #: Groups × groups: neighbour links, from a cell of one to a cell of the other.
    links: np.ndarray
    #: The links that start or end in each group.
    ends: np.ndarray
    #: The variance between the components' centres, and the covariance within components.
    between: float
    within: np.ndarray

    @classmethod
    def of(cls, profiles: np.ndarray, neighbours: np.ndarray, labels: np.ndarray) -> Self:
        """From the cells' profiles and neighbours, for components 0, 1, ... that all occur."""
        sizes, centres = np.bincount(labels), group_means(profiles.astype(float), labels)
        offsets = (profiles - centres[labels])[np.argsort(labels, kind="stable")]
        scatter = np.array([own.T @ own for own in np.split(offsets, sizes.cumsum()[:-1])])
        pairs = (labels[:, None] * len(sizes) + labels[neighbours]).ravel()
        links = np.bincount(pairs, minlength=len(sizes) ** 2).reshape(len(sizes), -1)
        ends = links.sum(axis=0) + links.sum(axis=1)
        between = centres[labels].var(axis=0).sum() + 1e-12
        within = scatter.sum(axis=0) / max(len(labels) - len(sizes), 1)
        return cls(sizes, centres, scatter, links, ends, between, within)

    def join(self, a: int, b: int) -> None:
        """Add group ``b`` to ``a``, and leave it with a size of 0."""
        sizes, centres, scatter, links, ends = self[:5]
        line, share = centres[b] - centres[a], sizes[b] / (sizes[a] + sizes[b])
        scatter[a] += scatter[b] + np.outer(line, line * sizes[a] * share)
        centres[a] += share * line
        for part in (sizes, ends, links, links.T):
            part[a] += part[b]
        sizes[b] = 0


class Borders(NamedTuple):
    """What lies between the two groups of some pairs."""

    #: The squared distance between the centres, over the variance between components.
    distance: np.ndarray
    #: That distance in standard deviations along the line between the centres.
    sharpness: np.ndarray
    #: ab / (a + b) of their sizes, as a share of all cells.
    weight: np.ndarray
    #: The share of the smaller group's neighbour links that join the two.
    crossing: np.ndarray
    #: The switches in the rarer direction, and the strong switches in the commoner one.
    reciprocal: np.ndarray
    strong: np.ndarray

    @classmethod
    def of(cls, groups: Groups, levels: Levels, n_cells: int, pairs: np.ndarray) -> Self:
        """For the groups in the columns of ``pairs``, among ``n_cells`` cells."""
        return cls(*_measure(groups, levels, n_cells, pairs))

    def apart(self) -> np.ndarray:
        """How far apart each two groups are."""
        switching = np.sqrt(self.reciprocal + 1) / 2
        return self.distance * self.sharpness * np.sqrt(self.weight) * switching / self.crossing

    def distinct(self) -> np.ndarray:
        """Whether each two groups are different types, whatever their sizes and the other cells."""
        return _isolated(self.strong, self.crossing)


class Joins(NamedTuple):
    """The joins of components in the order that they were made, as far as the distinct groups."""

    n_components: int
    pairs: np.ndarray  #: joins × 2: the first component of each side
    heights: np.ndarray  #: how far apart the sides were
    evident: np.ndarray  #: whether the border was one between types, whatever the other cells
    differing: np.ndarray  #: the genes that passed the test of switches at `FAINT_FOLD`

    def groups(self, height: float) -> np.ndarray:
        """Each component's group once the joins below ``height`` are made."""
        return connected(self.n_components, self.pairs[self.heights < height])

    def with_pairs(self, pairs: np.ndarray) -> "Joins":
        """With these distinct groups joined too, last and as far apart as can be."""
        infinite = np.full(len(pairs), np.inf)
        return self._replace(
            pairs=np.vstack([self.pairs, pairs]),
            heights=np.append(self.heights, infinite),
            evident=np.append(self.evident, np.ones(len(pairs), bool)),
            differing=np.append(self.differing, infinite),
        )

    def within_distinct(self) -> "Joins":
        """With only the distinct groups left as types."""
        return self._lowered(may_be_types=False)

    def where_evident(self) -> "Joins":
        """With a distinct group left whole, unless one of its borders has the evidence for types.

        Being apart is relative, so some pieces of any cells are far apart.
        """
        group = self.groups(np.inf)[self.pairs[:, 0]]
        is_high = self._lowered(may_be_types=True).heights >= TYPES_APART
        return self._lowered(np.isin(group, group[is_high & self.evident]))

    def _lowered(self, may_be_types: np.ndarray | bool) -> "Joins":
        """Each join is put under the level that it has not earned, but not under one inside it.

        Even subtypes must differ in some genes, which cells that are merely shallower do not.
        """
        limits = np.where(may_be_types, np.inf, TYPES_APART)
        limits = np.where(self.differing < FEWEST_SWITCHES, SUBTYPES_APART, limits)
        heights = np.minimum(self.heights, np.nextafter(limits, 0))
        highest = np.zeros(self.n_components)
        for join, (a, b) in enumerate(self.pairs):
            heights[join] = highest[a] = max(heights[join], highest[a], highest[b])
        return self._replace(heights=heights)


def join_components(groups: Groups, sums: GroupSums) -> Joins:
    """Join the pair that is least apart and not distinct, while there is one. Alters ``groups``.

    Most pairs share no link, so they are not measured until the linked ones are all types apart.
    """
    n, n_cells = len(groups.sizes), int(groups.sizes.sum())
    sums, levels = sums.take(np.arange(n)), Levels.of(sums)
    apart, gaps, made = np.full((n, n), np.inf), np.zeros((n, n, 2)), []

    def measure(pairs: np.ndarray) -> None:
        borders, places = Borders.of(groups, levels, n_cells, pairs), tuple(np.sort(pairs, axis=0))
        apart[places] = np.where(borders.distinct(), np.inf, borders.apart())
        gaps[places] = np.column_stack([borders.crossing, borders.sharpness])

    for least_links, limit in ((1, TYPES_APART), (0, np.inf)):
        near = (groups.links + groups.links.T >= least_links) & np.outer(*[groups.sizes > 0] * 2)
        measure(np.argwhere(np.triu(near, 1)).T.copy())
        while apart.min() < limit:
            a, b = divmod(int(apart.argmin()), n)
            switched, faint = (count_switches(levels, a, b, fold) for fold in (FOLD, FAINT_FOLD))
            evident = is_evident(gaps[a, b, 0], gaps[a, b, 1], switched, faint)
            made.append((a, b, apart[a, b], evident, sum(faint)))
            groups.join(a, b)
            for part in sums:
                part[a] += part[b]
            for part, joined in zip(levels, Levels.of(sums.take([a])), strict=True):
                part[a] = joined[0]
            apart[b] = apart[:, b] = np.inf
            near = (groups.links[a] + groups.links[:, a] >= least_links) & (groups.sizes > 0)
            near[a] = False
            measure(np.array([np.full(near.sum(), a), np.flatnonzero(near)]))
    table = np.reshape(made, (-1, 5))
    return Joins(n, table[:, :2].astype(int), table[:, 2], table[:, 3] > 0, table[:, 4])


def is_evident(
    crossing: float, sharpness: float, switched: tuple[int, int], faint: tuple[int, int]
) -> bool:
    """Whether a border is one between types. No other cells set its scale.

    ``switched`` and ``faint`` count the genes in each direction, at `FOLD` and at `FAINT_FOLD`.
    Across a clear gap, the genes may switch one way only, or differ only faintly.
    """
    if min(switched) > EVIDENCE * crossing:
        return True
    return sharpness > CLEAR_GAP and bool(_isolated(max(*switched, min(faint)), crossing))


def _isolated(n_genes: np.ndarray | int, crossing: np.ndarray | float) -> np.ndarray:
    return (n_genes >= STRONG_SWITCHES) & (np.sqrt(n_genes) > ISOLATION * crossing)


@kernel(fastmath=VECTOR_MATH)
def _measure(groups: Groups, levels: Levels, n_cells: int, pairs: np.ndarray) -> np.ndarray:
    """The fields of `Borders` × pairs."""
    sizes, centres, scatter, links, ends, between, within = groups
    found = np.empty((6, pairs.shape[1]))
    for pair in range(pairs.shape[1]):
        a, b = pairs[0, pair], pairs[1, pair]
        line, squared, along = centres[a] - centres[b], 1e-12, 0.0
        for i in range(len(line)):
            squared += line[i] ** 2
            for j in range(len(line)):
                # Each centre has used up one cell's scatter, which the usual scatter replaces.
                spread = scatter[a, i, j] + scatter[b, i, j] + 2 * within[i, j]
                along += line[i] * spread * line[j]
        variance = along / squared / (sizes[a] + sizes[b])
        # A few cells must link to others for want of neighbours, so one-way links count for half.
        joining = (np.sqrt(links[a, b] + 0.5) + np.sqrt(links[b, a] + 0.5)) ** 2 / 2
        found[0, pair] = squared / between
        found[1, pair] = np.sqrt(squared / (max(variance, 0.0) + 1e-12))
        found[2, pair] = sizes[a] * sizes[b] / (sizes[a] + sizes[b]) / n_cells
        found[3, pair] = joining / (min(ends[a], ends[b]) + 1)
        switched = count_switches(levels, a, b, FOLD)
        found[4, pair] = min(switched)
        found[5, pair] = max(switched) and max(count_switches(levels, a, b, STRONG_FOLD))
    return found
