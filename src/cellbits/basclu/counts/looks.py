"""One look at some cells: their genes, profiles and components, and how those join."""

from typing import NamedTuple

import numpy as np

from cellbits.basclu.counts.batches import Kinds
from cellbits.basclu.counts.cell_types import (
    FAINT_FOLD,
    STRONG_SWITCHES,
    TYPES_APART,
    Groups,
    Joins,
    join_components,
)
from cellbits.basclu.counts.components import component_centres
from cellbits.basclu.counts.neighbours import N_NEIGHBOURS, nearest_neighbours
from cellbits.basclu.counts.profiles import Projection, fit_projection
from cellbits.basclu.numerics.grouping import closeness
from cellbits.basclu.numerics.partitions import renumbered
from cellbits.basclu.observed import Observed, on_genes
from cellbits.preprocess.selection import excess_variance_genes
from cellbits.states import GroupSums
from cellbits.states.switches import STRONG_FOLD, switches

N_GENES, N_COMPONENTS = 1000, 100
#: A second look trusts a switch only if the gene has this many counts a cell where it is on. Any
#: few cells that resemble each other by chance share some stray molecules.
PLENTIFUL = 3.0


class Sight(NamedTuple):
    """What one look has found."""

    genes: np.ndarray
    projection: Projection
    profiles: np.ndarray
    centres: np.ndarray
    components: np.ndarray  #: each cell's nearest centre
    sums: GroupSums  #: by component, on the genes that the profiles read
    joins: Joins
    #: The type that only holds the cells for which the look had no axes left, or −1.
    heap: int = -1

    def types(self) -> np.ndarray:
        """Each component's type."""
        return self.joins.groups(TYPES_APART)

    def where_evident(self) -> "Sight":
        """With only the types that have the evidence, and with its heap marked."""
        evident = self._replace(joins=self.joins.where_evident())
        return evident._replace(heap=_heap(evident.sums.merged(evident.types())))


class Looker(NamedTuple):
    """What all the looks of a fit share."""

    #: The positions of the genes to use, or how many each look is to select.
    genes: np.ndarray | int | None
    rng: np.random.Generator
    n_jobs: int | None
    looks_again: bool = True

    def first(self, cells: Observed, kinds: Kinds | None = None) -> Sight:
        """Look at all the cells, on all their genes."""
        sight = self.look(cells, kinds)
        evident = sight.where_evident()
        if evident.types().any() or (telling := _telling_genes(sight)).sum() < STRONG_SWITCHES:
            return evident
        # Some groups stand out from a heap, and the other genes' noise may have blurred the gaps.
        closer = self._replace(genes=sight.genes[telling]).look(cells, kinds).where_evident()
        if not closer.types().any():
            return evident
        return closer._replace(genes=sight.genes, projection=closer.projection.among(telling))

    def again(self, cells: Observed) -> Sight:
        """Look inside a type. No other types set a scale there, so only distinct parts count."""
        # A part of fewer cells than a cell has neighbours cannot be isolated.
        sight = self.look(cells, None, min(len(cells.sizes) // N_NEIGHBOURS, N_COMPONENTS))
        joins = sight.joins.with_pairs(_doubtful_parts(sight))
        return sight._replace(joins=joins.within_distinct())

    def look(self, cells: Observed, kinds: Kinds | None = None, most: int = N_COMPONENTS) -> Sight:
        """Select genes, find profiles and up to ``most`` components, and join those."""
        genes, rng, n_jobs, _ = self
        if not isinstance(genes, np.ndarray):
            known = cells.sizes, renumbered(cells.batches)
            genes = excess_variance_genes(cells.counts, genes or N_GENES, *known)
        cells = cells._replace(counts=on_genes(cells.counts, genes))
        projection, profiles = fit_projection(cells, kinds, rng, n_jobs)
        neighbours = nearest_neighbours(profiles, n_jobs)
        centres = component_centres(profiles, neighbours, most, rng)
        components = closeness(profiles, centres).argmax(axis=1)
        sums = GroupSums.of(cells.counts, cells.sizes, components, len(centres))
        joins = join_components(Groups.of(profiles, neighbours, components), sums)
        return Sight(genes, projection, profiles, centres, components, sums, joins)


def _heap(sums: GroupSums) -> int:
    """The largest type if, beside most of the others, it has no gene of its own. Otherwise −1."""
    largest = int(sums.cells.argmax())
    n_own = np.delete((switches(sums.take([largest]), sums) > 0).sum(axis=1), largest)
    return largest if len(n_own) and not np.median(n_own) else -1


def _telling_genes(sight: Sight) -> np.ndarray:
    """For each gene of the look, whether some type differs in it from a heap, however faintly."""
    sums = sight.sums.merged(sight.types())
    if (heap := _heap(sums)) < 0:
        return np.zeros(len(sight.genes), bool)
    return np.count_nonzero(switches(sums, sums.take([heap]), FAINT_FOLD), axis=0) > 0


def _doubtful_parts(sight: Sight) -> np.ndarray:
    """Pairs of components that join the largest distinct part to those with too few sure genes."""
    parts = sight.joins.groups(np.inf)
    sums, firsts = sight.sums.merged(parts), np.unique(parts, return_index=True)[1]
    largest, plentiful = int(sums.cells.argmax()), sums.totals >= PLENTIFUL * sums.cells[:, None]
    signs = switches(sums, sums.take([largest]), STRONG_FOLD)
    n_sure = (((signs > 0) & plentiful) | ((signs < 0) & plentiful[largest])).sum(axis=1)
    doubtful = firsts[(n_sure < STRONG_SWITCHES) & (firsts != firsts[largest])]
    return np.column_stack([np.full(len(doubtful), firsts[largest]), doubtful])
