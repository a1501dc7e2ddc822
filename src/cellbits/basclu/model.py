"""What the sampler asks of a model."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cellbits.basclu.clusters import new_clusters
from cellbits.basclu.priors import Priors
from cellbits.basclu.proposals import Proposal
from cellbits.basclu.state import Likelihood, State

#: ``move(model, state, rng)`` updates the state in place.
Move = Callable[[Any, State, np.random.Generator], None]


class Model(ABC):
    """Data, priors and the moves of one sweep."""

    n_cells: int
    n_genes: int
    priors: Priors
    #: Levels × genes: the prior probability of each level of π.
    weights: np.ndarray
    #: Levels × genes: ρ = 2π − 1 at each level, if the prior is discrete.
    levels: np.ndarray | None = None
    moves: Sequence[Move]
    split_merge_proposals: int = 1
    #: Quantities that may fail the convergence checks without failing the fit.
    optional: tuple[str, ...] = ()

    @abstractmethod
    def start(self, rng: np.random.Generator) -> dict[str, Any]:
        """A random position: what `position` returns."""

    @abstractmethod
    def likelihood(self, parameters: dict[str, Any]) -> Likelihood:
        """Both states' likelihoods under these parameters."""

    @abstractmethod
    def set_prior(self, state: State) -> None:
        """Bring the clusters' levels and weights in line with the parameters."""

    @abstractmethod
    def named(self, draws: dict[str, np.ndarray]) -> dict[str, tuple[tuple[str, ...], np.ndarray]]:
        """Draws of the parameters under their public names, each with its extra dimensions."""

    def describe(self, state: State) -> dict[str, np.ndarray]:
        """The ``types`` of the components, and whatever else a kept partition should carry."""
        return {"types": np.arange(state.clusters.count[0])}

    def restore(self, position: dict[str, Any]) -> State:
        """The state at a position."""
        clusters = new_clusters(position["labels"], self.weights.copy(), self.levels)
        clusters.shifts[: clusters.count[0]] = position["shifts"]
        parameters = {name: np.copy(value)[()] for name, value in position["parameters"].items()}
        proposals = {name: Proposal(**parts) for name, parts in position["proposals"].items()}
        state = State(clusters, parameters, proposals, self.likelihood(parameters))
        self.set_prior(state)
        return state


def position(state: State) -> dict[str, Any]:
    """The least that fixes a state, as plain arrays that can be sent or saved."""
    return {
        "labels": state.clusters.labels,
        "shifts": state.clusters.shifts[: state.clusters.count[0]].copy(),
        "parameters": {name: np.asarray(value) for name, value in state.parameters.items()},
        "proposals": {name: proposal._asdict() for name, proposal in state.proposals.items()},
    }
