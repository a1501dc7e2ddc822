"""Find the types of cells that are in memory: look at them all, and then again inside each type."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from cellbits.basclu.counts.cell_types import SUBTYPES_APART, TYPES_APART
from cellbits.basclu.counts.confounding import Confounding
from cellbits.basclu.counts.looks import Looker, Sight
from cellbits.basclu.counts.model import Classifier, Look, Placement
from cellbits.basclu.counts.neighbours import N_NEIGHBOURS
from cellbits.basclu.numerics.partitions import by_falling_size, group_means, renumbered
from cellbits.basclu.numerics.trees import connected, leaf_pairs, linkage_of, ward
from cellbits.basclu.observed import Observed

#: Fewer cells seldom hold more types than one look can find. Among them, the other types get a
#: second look only if the most varied type's has found something.
MANY_CELLS = 5000
_ONE_TYPE = (
    "The cells are of one type: no border among them has a clear gap, or enough genes that switch "
    "on in both directions. The subtypes are pieces of that type."
)


class SampleFit(NamedTuple):
    """A fit, with its components numbered by falling size."""

    selected: np.ndarray  #: the positions of the genes that any look reads
    classifier: Classifier
    placement: Placement
    tree: np.ndarray
    notes: tuple[str, ...]


def fit_sample(cells: Observed, looker: Looker) -> SampleFit:
    """Fit cells that come with all their genes."""
    unbatched = cells._replace(batches=np.zeros_like(cells.batches))
    first = looker.first(unbatched)
    notes: list[str] = []
    if cells.batches.any():
        confounding = Confounding.of(first, cells.batches)
        notes += confounding.notes()
        if confounding.correctable:
            first = looker.first(cells, confounding.kinds)
        else:
            cells = unbatched
    if not first.types().any():
        notes.append(_ONE_TYPE)

    sights, leads = look_inside_types(cells, first, looker)
    pairs, heights = _number_components(sights, leads)
    selected = pd.Index(np.concatenate([sight.genes for sight in sights])).unique()
    classifier = Classifier(
        tuple(
            Look(selected.get_indexer(s.genes), s.projection, s.centres, _variance(s), own)
            for s, own in zip(sights, leads, strict=True)
        )
    )
    placement = classifier.route(len(cells.sizes), lambda look, _: sights[look].profiles)
    tree = _whole_tree(pairs, heights, first.profiles, placement.components)
    return SampleFit(selected.to_numpy(), classifier, placement, tree, tuple(notes))


def look_inside_types(
    cells: Observed, first: Sight, looker: Looker
) -> tuple[list[Sight], list[np.ndarray]]:
    """The looks that found types. Also, for each of their centres, −k if look k splits its type."""
    sights, seen, leads = [first], [np.arange(len(cells.sizes))], []
    for sight, rows in zip(sights, seen, strict=True):  # both grow as types are split
        types, n_sights = sight.types(), len(sights)
        leads.append(np.zeros(len(types), int))
        for kind in _worth_a_look(sight) if looker.looks_again else []:
            own = rows[types[sight.components] == kind]
            look = looker.first if kind == sight.heap else looker.again
            inner = look(Observed(*(part[own] for part in cells)))
            if inner.types().any():
                leads[-1][types == kind] = -len(sights)
                sights.append(inner)
                seen.append(own)
            if len(rows) < MANY_CELLS and len(sights) == n_sights:
                break
    return sights, leads


def _worth_a_look(sight: Sight) -> np.ndarray:
    """The types that could hold two groups of neighbours, those whose counts vary most first."""
    sums = sight.sums.merged(sight.types())
    order = np.argsort(-sums.cells * np.log(sums.own_dispersions()).sum(axis=1), kind="stable")
    worth = (sums.cells > 2 * N_NEIGHBOURS) & sums.totals.any(axis=1) & (len(order) > 1)
    return order[worth[order]]


def _number_components(
    sights: list[Sight], leads: list[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Fill in the open leads. Returns the pairs of components joined inside types, and how high.

    A later look's components are its subtypes, since each component costs sums over all genes.
    """
    n_components, of_cells, pairs, heights = 0, [], [], []
    for sight, own in zip(sights, leads, strict=True):
        joins, is_open = sight.joins, own == 0
        finest = 0 if sight is sights[0] else SUBTYPES_APART
        groups = joins.groups(finest)[is_open]
        own[is_open] = n_components + (renumbered(groups) if len(groups) else 0)
        n_components += len(np.unique(groups))
        inner = (joins.heights >= finest) & (joins.heights < TYPES_APART)
        inner &= is_open[joins.pairs[:, 0]]
        pairs.append(own[joins.pairs[inner]])
        heights.append(joins.heights[inner])
        of_cells.append(own[sight.components[is_open[sight.components]]])
    found, numbers = np.concatenate(of_cells), np.empty(n_components, int)
    numbers[found] = by_falling_size(found)
    for own in leads:
        own[own >= 0] = numbers[own[own >= 0]]
    return numbers[np.concatenate(pairs)], np.concatenate(heights)


def _whole_tree(
    pairs: np.ndarray, heights: np.ndarray, profiles: np.ndarray, components: np.ndarray
) -> np.ndarray:
    """The joins inside types, and then Ward's joins of the types, which few links connect."""
    types = connected(components.max() + 1, pairs)
    top = ward(group_means(profiles, types[components]), np.bincount(types[components]))
    one_of_each = np.unique(types, return_index=True)[1]
    pairs = np.vstack([pairs, one_of_each[leaf_pairs(top)]])
    return linkage_of(pairs, np.r_[heights, TYPES_APART + top[:, 2]])


def _variance(sight: Sight) -> float:
    return float(((sight.profiles - sight.centres[sight.components]) ** 2).mean()) + 1e-9
