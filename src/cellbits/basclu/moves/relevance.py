"""Learn how often each gene's on-probability departs from the gene's usual one."""

from typing import TYPE_CHECKING

import numpy as np

from cellbits.basclu.clusters import Clusters, at, reweigh
from cellbits.basclu.fastmath import log
from cellbits.basclu.lanes import WIDTH, add_to, load, spread
from cellbits.basclu.state import State
from cellbits.jit import kernel

if TYPE_CHECKING:
    from cellbits.basclu.count_model import CountModel


def update_relevance(model: "CountModel", state: State, rng: np.random.Generator) -> None:
    """Draw each gene's class with its levels summed out, then the classes' shares among genes."""
    old_weights = state.clusters.weights.copy()
    ratios = model.class_weights / old_weights
    scores = _log_evidence_ratios(state.clusters, ratios)[:, : model.n_genes].T
    scores += np.log(state.parameters["class_shares"]) + rng.gumbel(size=scores.shape)
    classes = scores.argmax(axis=1)
    shares = rng.dirichlet(1 + np.bincount(classes, minlength=scores.shape[1]))
    state.parameters.update(classes=classes, class_shares=shares)
    model.set_prior(state)
    reweigh(state.clusters, state.clusters.weights / old_weights)


@kernel
def _log_evidence_ratios(clusters: Clusters, ratios: np.ndarray) -> np.ndarray:
    """The evidence under each class over that under the present one: the tables, reweighted."""
    n_classes, n_levels, width = ratios.shape
    logs = np.zeros((n_classes, width))
    for k in range(clusters.count[0]):
        for c in range(n_classes):
            for j in range(0, width, WIDTH):
                ratio = spread(0)
                for m in range(n_levels):
                    ratio += load(clusters.table, at(k, m, j)) * load(ratios, (c, m, j))
                add_to(logs, (c, j), log(ratio))
    return logs
