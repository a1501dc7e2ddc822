"""The differences between partitions that the chains are slow to cross: the leaps between peaks."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components

from cellbits.basclu.numerics.partitions import contingency
from cellbits.spacing import evenly_spaced

_MOST_LEAPS = 8
_COMPARED_PARTITIONS = 20  # of each chain
#: A chain that picks one of two sides afresh in each draw has a `Leap.slowness` of at most 1.
_LEAST_SLOWNESS = 1.0


class Leap(NamedTuple):
    """Two ways to place some cells, its *sides*. On each side, each cell sits with a guide.

    Cells whose guide is one of themselves form a cluster that holds no others.
    """

    cells: np.ndarray
    guides: np.ndarray  #: 2 sides × cells
    beta_step: float = 0.0  #: how much larger log β_π tends to be on side 1 than on side 0
    slowness: float = 0.0  #: the draws on the rarer side, for each time that a chain crossed

    def placed(self, labels: np.ndarray, side: int) -> np.ndarray:
        """The labels on a side. Those of the cells' own clusters are above all the old ones."""
        placed = labels.astype(np.int64)
        placed[self.cells] = placed.max() + 1 + np.arange(len(self.cells))
        placed[self.cells] = placed[self.guides[side]]
        return placed

    def directions(self, draws: np.ndarray) -> np.ndarray:
        """For each partition: 1 if it is on side 0, −1 if on side 1, and 0 on neither or both."""
        return self._holds(draws, 0).astype(int) - self._holds(draws, 1)

    def _holds(self, draws: np.ndarray, side: int) -> np.ndarray:
        guides = self.guides[side]
        holds = (draws[:, self.cells] == draws[:, guides]).all(axis=1)
        for leader in guides[guides == self.cells]:
            size = (draws == draws[:, [leader]]).sum(axis=1)
            holds &= size == (guides == leader).sum()
        return holds


def slowest_leaps(old: Iterable[Leap], draws: np.ndarray, betas: np.ndarray) -> tuple[Leap, ...]:
    """The slowest of the old leaps and of those between ``draws``, chains × draws × cells.

    ``betas`` holds each draw's β_π.
    """
    compared = draws[:, evenly_spaced(draws.shape[1], _COMPARED_PARTITIONS)]
    pairs = list(pairwise(np.concatenate(compared.swapaxes(0, 1))))
    wandering = np.mean([~_stays(*pair) for pair in pairs], axis=0)
    new = [leap for pair in pairs for leap in _differences(*pair, wandering)]

    distinct: dict[bytes, Leap] = {}
    for leap in (*old, *new):
        directions = leap.directions(draws.reshape(betas.size, -1)).reshape(betas.shape)
        measured = _measured(leap, directions, betas)
        # Leaps that sort the draws alike are one leap, whichever side they call the first.
        if measured.slowness > _LEAST_SLOWNESS and (-directions).tobytes() not in distinct:
            distinct.setdefault(directions.tobytes(), measured)
    return tuple(sorted(distinct.values(), key=lambda leap: -leap.slowness)[:_MOST_LEAPS])


def _measured(leap: Leap, directions: np.ndarray, betas: np.ndarray) -> Leap:
    first, second = np.log(betas[directions > 0]), np.log(betas[directions < 0])
    crossings = sum(np.count_nonzero(np.diff(chain[chain != 0])) for chain in directions)
    slowness = min(len(first), len(second)) / (1 + crossings)
    step = float(second.mean() - first.mean()) if slowness else leap.beta_step
    # A leap that works no longer looks slow, so it keeps the most that it has shown.
    return leap._replace(beta_step=step, slowness=float(max(slowness, leap.slowness)))


def _stays(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Whether each cell is in the greater part of both its old cluster and its new one."""
    table = contingency(before, after)
    return (table.argmax(axis=1)[before] == after) & (table.argmax(axis=0)[after] == before)


def _differences(before: np.ndarray, after: np.ndarray, wandering: np.ndarray) -> Iterator[Leap]:
    """A leap for each set of clusters that trade cells only among themselves."""
    stays = _stays(before, after)
    # A cluster's guide is a cell that stays, if it has one, and the least given to wandering.
    best_first = np.lexsort((wandering, ~stays))
    guides = np.array([_guides(labels, best_first) for labels in (before, after)])
    overlaps = contingency(before, after) > 0
    _, sets = connected_components(overlaps @ overlaps.T)
    for chosen in np.unique(sets[before[~stays]]):
        cells = np.flatnonzero(~stays & (sets[before] == chosen))
        yield Leap(cells, guides[:, cells])


def _guides(labels: np.ndarray, best_first: np.ndarray) -> np.ndarray:
    """For each cell, the best cell of its cluster."""
    _, firsts = np.unique(labels[best_first], return_index=True)
    return best_first[firsts][labels]
