"""The default model: hidden bits behind counts, with components grouped into cell types."""

from typing import Any

import numpy as np

from cellbits.basclu.cell_types import Rule, group_components
from cellbits.basclu.clusters import new_clusters, tabulate
from cellbits.basclu.lanes import pad
from cellbits.basclu.model import Model, position
from cellbits.basclu.moves.partition import (
    draw_on_probabilities,
    update_concentration,
    update_partition,
)
from cellbits.basclu.moves.relevance import update_relevance
from cellbits.basclu.priors import Priors
from cellbits.basclu.profiles import Profiles, k_means
from cellbits.basclu.state import Likelihood, State

#: The levels to which π can depart, evenly spaced in arcsin √π, on which a share has a constant
#: error. Equal weights on them stand for Jeffreys's prior, Beta(½, ½).
GRID = np.sin((np.arange(15) + 0.5) * np.pi / 30) ** 2
#: For each class of genes, the chance ω that a component departs from the gene's usual π.
RELEVANCE = np.array([0.002, 0.03, 0.25, 0.9])
_STARTING_COMPONENTS = 60
_ANY_STRUCTURE = Rule(above_noise=0.8, fewest_cells=1, distinct=0.0)


class CountModel(Model):
    """The states' ``contrast`` for ``n_genes`` genes, and the profiles that order the tree."""

    moves = (update_partition, update_relevance, update_concentration, draw_on_probabilities)
    split_merge_proposals = 8
    rule = Rule()
    # Chains settle on different fine components of real cell types and seldom trade them.
    optional = ("concentration", "n_components", "log_likelihood", "relevance")

    def __init__(self, contrast: np.ndarray, profiles: Profiles, priors: Priors) -> None:
        self.n_cells, self.n_genes = profiles.values.shape
        self.priors, self.embedding = priors, profiles.embedding
        self.profiles = pad(profiles.values)
        self._likelihood = Likelihood(contrast, np.zeros(contrast.shape[1]), np.empty(0))
        usual = _usual_rho(contrast, profiles.groups)
        self.levels = np.vstack(
            [usual, np.tile(2 * GRID[:, None] - 1, len(usual))], dtype=np.float32
        )
        by_class = np.column_stack(
            [1 - RELEVANCE, np.tile(RELEVANCE[:, None] / len(GRID), len(GRID))]
        )
        #: Classes × levels × genes.
        self.class_weights = np.repeat(by_class[..., None], len(usual), axis=2).astype(np.float32)
        self.weights = self.class_weights[-1]

    def start(self, rng: np.random.Generator) -> dict[str, Any]:
        """Components from k-means, joined where only noise parts them, and classes to suit."""
        labels = k_means(self.embedding, min(_STARTING_COMPONENTS, self.n_cells // 4), rng)
        labels = group_components(self.profiles, labels.astype(np.int32), _ANY_STRUCTURE)[0][labels]
        parameters = {
            "concentration": rng.uniform(0.5, 4),
            "classes": rng.integers(len(RELEVANCE), size=self.n_genes),
            "class_shares": np.full(len(RELEVANCE), 1 / len(RELEVANCE)),
        }
        state = self.restore(
            {"labels": labels, "shifts": 0, "parameters": parameters, "proposals": {}}
        )
        tabulate(state.clusters, state.likelihood.contrast)
        for _ in range(3):
            update_relevance(self, state, rng)
        return position(state)

    def likelihood(self, parameters: dict[str, Any]) -> Likelihood:
        return self._likelihood

    def set_prior(self, state: State) -> None:
        genes = np.arange(self.n_genes)
        state.clusters.weights[:, genes] = self.class_weights[
            state.parameters["classes"], :, genes
        ].T

    def describe(self, state: State) -> dict[str, np.ndarray]:
        types, tree = group_components(self.profiles, state.clusters.labels, self.rule)
        return {"types": types, "tree": tree}

    def named(self, draws: dict[str, np.ndarray]) -> dict[str, tuple[tuple[str, ...], np.ndarray]]:
        named = {name: ((), draw) for name, draw in draws.items() if draw.ndim == 2}
        return named | {"relevance": (("gene",), RELEVANCE[draws["classes"].astype(int)])}


def _usual_rho(contrast: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Each gene's ρ in the provisional group of the median cell."""
    weights = np.full((len(GRID), contrast.shape[1]), 1 / len(GRID), np.float32)
    clusters = new_clusters(groups, weights, 2 * GRID[:, None] - 1)
    tabulate(clusters, contrast)
    sizes = np.bincount(groups)
    return np.quantile(
        clusters.mean[: len(sizes)], 0.5, axis=0, weights=sizes, method="inverted_cdf"
    )
