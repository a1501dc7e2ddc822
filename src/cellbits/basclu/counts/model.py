"""The fitted count model: from a cell's counts to its profile and its component."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cellbits.basclu.counts.confidence import Landings, chances
from cellbits.basclu.counts.profiles import Projection
from cellbits.basclu.numerics.grouping import closeness, ward_on_cells
from cellbits.basclu.numerics.partitions import by_falling_size, check_similarity
from cellbits.basclu.numerics.trees import cut_tree
from cellbits.basclu.observed import Observed, on_genes
from cellbits.basclu.result import Partition, Result


class Settling(NamedTuple):
    """Whether a fit came to rest, and the same in words."""

    converged: bool = True
    summary: str = (
        "The default model takes a fixed number of steps, so it has no chain to converge."
    )


class Look(NamedTuple):
    """What is kept of a look at some cells."""

    genes: np.ndarray  #: positions among the selected genes
    projection: Projection
    centres: np.ndarray
    variance: float  #: that of a profile about its nearest centre, on one axis
    leads: np.ndarray  #: each centre's component, or −k if its cells go on to look k


class Placement(NamedTuple):
    """Where some cells belong."""

    components: np.ndarray
    chances: np.ndarray  #: cells × components: of landing there if sequenced again
    embedding: np.ndarray


class Classifier(NamedTuple):
    """All that is needed to place a cell. It is small, and travels to workers."""

    looks: tuple[Look, ...]

    def place(self, cells: Observed, present: np.ndarray) -> Placement:
        """Place cells by those of the selected genes that are ``present``."""

        def profiles(number: int, rows: np.ndarray) -> np.ndarray:
            look = self.looks[number]
            own = Observed(*(part[rows] for part in cells)) if number else cells
            if len(self.looks) > 1:
                own = own._replace(counts=on_genes(own.counts, look.genes))
            return look.projection.profiles(own, present[look.genes])

        return self.route(len(cells.sizes), profiles, float(present.mean()))

    def route(
        self, n_cells: int, profiles: Callable[[int, np.ndarray], np.ndarray], trust: float = 1.0
    ) -> Placement:
        """Send each cell from look to look, given the ``profiles`` of some rows in a look.

        A later look's profiles are drawn around the place of their type in the look before.
        """
        n_components = max(look.leads.max() for look in self.looks) + 1
        width = self.looks[0].centres.shape[1]
        found = Placement(
            np.zeros(n_cells, int),
            np.zeros((n_cells, n_components), np.float32),
            np.zeros((n_cells, width), np.float32),
        )
        arrived = {0: (np.arange(n_cells), np.ones((n_cells, 1), np.float32))}
        for number, look in enumerate(self.looks):
            rows, reached = arrived.pop(number)
            points = profiles(number, rows)
            near = closeness(points, look.centres)
            leads, own = look.leads[near.argmax(axis=1)], chances(near, look.variance / trust)
            own *= reached
            for lead in np.unique(look.leads[look.leads < 0]):
                going, centres = leads == lead, look.leads == lead
                block = np.ix_(going, centres)
                arrived[-lead] = rows[going], own[block].sum(axis=1, keepdims=True)
                own[block], points = (
                    0,
                    np.where(going[:, None], look.centres[centres].mean(0), points),
                )
            found.components[rows] = leads
            found.chances[rows] += own @ self._destinations(look, n_components)
            found.embedding[rows, : points.shape[1]] += points[:, :width]
        return found

    def _destinations(self, look: Look, n_components: int) -> np.ndarray:
        """Centres × components. A later look that a cell did not reach shares its chance evenly."""
        table, is_last = np.zeros((len(look.leads), n_components), np.float32), look.leads >= 0
        table[is_last, look.leads[is_last]] = 1
        for lead in np.unique(look.leads[~is_last]):
            table[look.leads == lead] = self._destinations(self.looks[-lead], n_components).mean(0)
        return table


class CountModel(NamedTuple):
    """The classifier, and what it says of the fitted cells."""

    classifier: Classifier
    landings: Landings
    convergence: Settling

    @property
    def preset(self) -> str:
        return "counts"

    def membership(self, partition: Partition, codes: np.ndarray) -> np.ndarray:
        """The chance that each cell would get the same group if it were sequenced again."""
        return self.landings.in_own_group(partition.components, codes)

    def similarity(self, partition: Partition) -> np.ndarray:
        """The chance that two cells would share a type if they were sequenced again."""
        check_similarity(len(partition.labels))
        by_type = self.landings.by_group(partition.component_types())
        together = by_type @ by_type.T
        np.fill_diagonal(together, 1)
        return together.clip(max=1)

    def cut(self, result: Result, n_clusters: int) -> np.ndarray:
        """The tree's branches or, if it has too few components, Ward's groups of the profiles."""
        labels, subtypes, components, tree = result.partition
        for own in (labels, subtypes):
            if n_clusters == own.max() + 1:
                return own.copy()
        cut, cells = labels.copy(), labels >= 0
        if n_clusters <= len(tree) + 1:
            cut[cells] = by_falling_size(cut_tree(tree, n_clusters)[components[cells]])
        else:
            cut[cells] = ward_on_cells(result.embedding[cells], n_clusters)
        return cut

    def place(self, cells: Observed, present: np.ndarray) -> np.ndarray:
        """The chance of each component, cells × components."""
        return self.classifier.place(cells, present).chances
