"""Reassign each cell in turn, with the bits and the on-probabilities summed out.

Cell i joins cluster k with probability ∝ nₖ ∏ⱼ (1 + E[ρₖⱼ | the other cells] uᵢⱼ), and an
empty cluster, which is kept at hand, with the concentration α in place of nₖ.
"""

import numpy as np

from cellbits.basclu.clusters import (
    MAX_CLUSTERS,
    Clusters,
    fill,
    log_predictive,
    log_predictive_of_member,
    swap,
    transfer,
)
from cellbits.basclu.levels import renew_levels
from cellbits.jit import kernel

_NEGLIGIBLE = -45.0  # a log weight this far below the best cannot be drawn in double precision


@kernel
def reassign_cells(
    clusters: Clusters, contrast: np.ndarray, alpha: float, beta: float, rng: np.random.Generator
) -> None:
    """One Gibbs scan over the cells."""
    labels, sizes = clusters.labels, clusters.sizes
    scores, cumulative = np.empty(len(sizes)), np.empty(len(sizes))
    nobody, by_gene = np.empty(0, np.int64), np.empty(contrast.shape[1])
    count = clusters.count[0]
    renew_levels(clusters, count, beta, rng)
    fill(clusters, count, contrast, nobody, by_gene)
    for cell in range(len(labels)):
        old = np.int64(labels[cell])
        alone = sizes[old] == 1  # then its own cluster is the empty one
        options = count if alone or count == MAX_CLUSTERS else count + 1
        best = -np.inf
        for k in range(options):
            if k == old:
                scores[k] = log_predictive_of_member(clusters, k, contrast, cell)
            else:
                scores[k] = log_predictive(clusters.mean, k, contrast, cell)
            best = max(best, scores[k])
        mass = 0.0
        for k in range(options):
            others = sizes[k] - (k == old)
            if scores[k] - best > _NEGLIGIBLE:
                mass += (others if others else alpha) * np.exp(scores[k] - best)
            cumulative[k] = mass
        new, target = np.int64(0), mass * rng.random()
        while new < options - 1 and cumulative[new] <= target:
            new += 1
        if new == old:
            continue
        labels[cell] = new
        transfer(clusters, new, contrast, cell, np.int64(1), scores[new])
        if alone:
            count -= 1
            swap(clusters, old, count)
            fill(clusters, count, contrast, nobody, by_gene)
        else:
            transfer(clusters, old, contrast, cell, np.int64(-1), scores[old])
            if new == count:
                count += 1
                renew_levels(clusters, count, beta, rng)
                fill(clusters, count, contrast, nobody, by_gene)
    clusters.count[0] = count
