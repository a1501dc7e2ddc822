"""Ward's tree over groups of cells, which costs groups² and not cells²."""

import numpy as np


def ward(centres: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """A SciPy linkage matrix for points that each stand for ``sizes`` cells."""
    n = len(centres)
    sizes, nodes, leaves = sizes.astype(float), np.arange(n), np.ones(n)
    centres = centres - centres.mean(axis=0, dtype=float)
    norms = (centres**2).sum(axis=1)
    squared = np.maximum(norms[:, None] + norms - 2 * centres @ centres.T, 0)
    cost = 2 * squared / (1 / sizes[:, None] + 1 / sizes)
    np.fill_diagonal(cost, np.inf)
    linkage = np.empty((n - 1, 4))
    for step in range(n - 1):
        a, b = divmod(int(cost.argmin()), n)
        linkage[step] = nodes[a], nodes[b], np.sqrt(cost[a, b]), leaves[a] + leaves[b]
        joined = (sizes[a] + sizes) * cost[a] + (sizes[b] + sizes) * cost[b] - sizes * cost[a, b]
        cost[a] = cost[:, a] = joined / (sizes[a] + sizes[b] + sizes)
        cost[b] = cost[:, b] = np.inf
        sizes[a], leaves[a], nodes[a] = sizes[a] + sizes[b], leaves[a] + leaves[b], n + step
    return linkage


def cut_tree(linkage: np.ndarray, n_groups: int) -> np.ndarray:
    """Each leaf's group once all but the last ``n_groups - 1`` merges are made."""
    n = len(linkage) + 1
    top = np.arange(2 * n - 1)
    for step in reversed(range(n - n_groups)):
        top[linkage[step, :2].astype(int)] = top[n + step]
    return np.unique(top[:n], return_inverse=True)[1]
