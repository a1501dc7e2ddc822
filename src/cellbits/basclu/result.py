"""What a fit keeps, and how it follows from the draws."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.cluster import hierarchy
from scipy.cluster.vq import vq

from cellbits.basclu.cell_types import component_tree
from cellbits.basclu.count_model import CountModel
from cellbits.basclu.diagnostics import Convergence
from cellbits.basclu.draws import Draws
from cellbits.basclu.fitting import Posterior
from cellbits.basclu.partitions import (
    by_falling_size,
    consensus,
    contingency,
    group_means,
    most_representative,
)
from cellbits.basclu.presets import Problem
from cellbits.basclu.profiles import k_means, principal_components
from cellbits.basclu.trees import cut_tree, ward

#: Ward's method on single cells needs cells² memory. Beyond this it joins small groups of them.
_MOST_CELLS_FOR_WARD = 3000
_SMALL_GROUPS = 500


@dataclass(frozen=True)
class Result:
    """A fit, with the cells in the user's order. These fields are the saved format."""

    labels: np.ndarray
    components: np.ndarray
    tree: np.ndarray
    states: pd.DataFrame
    embedding: np.ndarray
    draws: Draws
    variables: dict[str, tuple[tuple[str, ...], np.ndarray]]
    convergence: Convergence
    #: The canonical order of the cells.
    order: np.ndarray
    #: What `cellbits.basclu.prediction` needs; empty after a fit to log counts.
    reference: dict[str, Any]

    def contents(self) -> dict[str, Any]:
        """The fields, as an archive holds them."""
        return vars(self) | {"draws": vars(self.draws), "convergence": vars(self.convergence)}

    @classmethod
    def from_contents(cls, contents: dict[str, Any]) -> "Result":
        """The reverse of `contents`."""
        parts = {"draws": Draws, "convergence": Convergence}
        return cls(**contents | {name: part(**contents[name]) for name, part in parts.items()})

    def cut(self, n_clusters: int) -> np.ndarray:
        """The draws' trees cut alike or, if they are missing or too small, Ward on the states."""
        if self.draws.merges is not None and n_clusters == self.labels.max() + 1:
            return self.labels.copy()
        labels = self.draws.reordered(self.order).cut(n_clusters)
        if labels is None:
            labels = _ward_on_cells(self.states.to_numpy()[self.order], n_clusters)
        return by_falling_size(labels)[np.argsort(self.order)]


def summarise(problem: Problem, posterior: Posterior, cells: pd.Index, genes: pd.Index) -> Result:
    """Point estimates from the draws."""
    model, draws, back = problem.model, posterior.draws, np.argsort(problem.order)
    components = most_representative(draws.components).astype(np.int64)
    if isinstance(model, CountModel):
        labels, profiles, embedding = consensus(draws.clusters()), model.profiles, model.embedding
        components = _nested(components, labels, embedding)
    else:
        labels, profiles = components, posterior.states
        embedding = principal_components(profiles)
    labels, components = by_falling_size(labels), by_falling_size(components)
    types = contingency(components, labels).argmax(axis=1)
    variables = {
        name: (dims, values[..., back] if dims == ("cell",) else values)
        for name, (dims, values) in posterior.variables.items()
    }
    return Result(
        labels[back],
        components[back],
        component_tree(group_means(profiles, components), np.bincount(components), types),
        pd.DataFrame(posterior.states[back], cells, genes, copy=False),
        embedding[back],
        draws.reordered(back),
        variables,
        posterior.convergence,
        problem.order,
        {},
    )


def _nested(components: np.ndarray, labels: np.ndarray, embedding: np.ndarray) -> np.ndarray:
    """Components that lie each in one type: a cell that straddles joins the nearest in its own."""
    owner = contingency(components, labels).argmax(axis=1)
    centres, nested = group_means(embedding, components), components.copy()
    for label in range(labels.max() + 1):
        own, strays = (
            np.flatnonzero(owner == label),
            (labels == label) & (owner[components] != label),
        )
        if strays.any():
            nested[strays] = own[vq(embedding[strays], centres[own])[0]] if len(own) else -1 - label
    return nested


def _ward_on_cells(states: np.ndarray, n_clusters: int) -> np.ndarray:
    if len(states) <= _MOST_CELLS_FOR_WARD:
        return cut_tree(hierarchy.ward(states), n_clusters)
    rng = np.random.default_rng(0)
    groups = k_means(principal_components(states), max(_SMALL_GROUPS, 2 * n_clusters), rng)
    return cut_tree(ward(group_means(states, groups), np.bincount(groups)), n_clusters)[groups]
