"""What a chain holds between moves."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from cellbits.basclu.clusters import Clusters
from cellbits.basclu.lanes import WIDTH, add_to, load, store, where
from cellbits.basclu.proposals import Proposal
from cellbits.jit import kernel


class Likelihood(NamedTuple):
    """The data as the moves see them, under one value of the emission's parameters."""

    contrast: np.ndarray  #: cells × genes: (L₁ − L₀) / (L₁ + L₀)
    by_gene: np.ndarray  #: log ½ (L₀ + L₁), summed over cells
    by_cell: np.ndarray  #: the same, summed over genes; empty if no move reads it

    @classmethod
    def empty(cls, n_cells: int, width: int, by_cell: bool) -> "Likelihood":
        """Room for a likelihood."""
        return cls(
            np.empty((n_cells, width), np.float32), np.empty(width), np.empty(n_cells * by_cell)
        )


@dataclass
class State:
    """The labels, the shifts and the parameters, with what follows from them."""

    clusters: Clusters
    parameters: dict[str, Any]
    proposals: dict[str, Proposal]
    likelihood: Likelihood
    #: Room for the likelihood of a proposal.
    proposed: Likelihood = field(init=False)
    #: Each gene's log evidence, summed over clusters.
    evidence: np.ndarray = field(init=False)
    #: The latest draw from the tables, clusters × genes: the level m, and ρ = 2π − 1.
    level: np.ndarray = field(init=False)
    rho: np.ndarray = field(init=False)

    def __post_init__(self) -> None:
        self.proposed = Likelihood(*map(np.empty_like, self.likelihood))


@kernel(_nrt=False)
def copy_genes(source: np.ndarray, target: np.ndarray, chosen: np.ndarray) -> None:
    """Copy the columns where ``chosen`` is positive."""
    for i in range(len(source)):
        for j in range(0, len(chosen), WIDTH):
            kept = where(load(chosen, j) > 0, load(source, (i, j)), load(target, (i, j)))
            store(target, (i, j), kept)


@kernel(_nrt=False)
def add_bit_probabilities(
    labels: np.ndarray, rho: np.ndarray, contrast: np.ndarray, sums: np.ndarray
) -> None:
    """Add P(z = 1 | π, data) = (1 + ρ)(1 + u) / 2(1 + ρ u) to ``sums``, cells × genes."""
    for i in range(len(labels)):
        for j in range(0, contrast.shape[1], WIDTH):
            level, u = load(rho, (labels[i], j)), load(contrast, (i, j))
            on = (1 + level) * (1 + u)
            add_to(sums, (i, j), on / (on + (1 - level) * (1 - u)))
