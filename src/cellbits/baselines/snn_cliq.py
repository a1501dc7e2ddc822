"""A reimplementation of SNN-Cliq (Xu and Su 2015), with its authors' defaults.

Cells that share a near neighbour are linked. Each cell's neighbourhood is pruned to a
quasi-clique of density r, and quasi-cliques that overlap are merged.
"""

import numpy as np
from sklearn.metrics.pairwise import euclidean_distances

from cellbits.baselines.shared import Cells, Partitions

N_NEIGHBOURS = 3
DENSITIES = (0.3, 0.4, 0.5)
MERGE_OVERLAP = 0.5
MIN_SIZE = 3


def snn_cliq(cells: Cells, n_clusters: int, seed: int = 0) -> Partitions:
    """Partitions at the densities that the BasClu paper shows. It cannot use ``n_clusters``."""
    graph = shared_neighbour_graph(cells.log_expression)
    return {f"SNN-Cliq ({density})": partition_graph(graph, density) for density in DENSITIES}


def shared_neighbour_graph(values: np.ndarray, n_neighbours: int = N_NEIGHBOURS) -> np.ndarray:
    """k less the mean rank of two cells' best shared neighbour; each cell is its own first."""
    ranks = euclidean_distances(values).argsort(axis=1, kind="stable").argsort(axis=1) + 1
    graph = np.zeros(ranks.shape)
    for rank in ranks.T:
        near = np.flatnonzero(rank <= n_neighbours)
        pairs = np.ix_(near, near)
        graph[pairs] = np.maximum(graph[pairs], n_neighbours - (rank[near, None] + rank[near]) / 2)
    np.fill_diagonal(graph, 0)
    return graph


def partition_graph(graph: np.ndarray, density: float) -> np.ndarray:
    """Cluster labels. The cells left in no cluster share the label −1, as in the original."""
    linked = graph > 0
    cliques = np.unique(
        [_quasi_clique(linked, cell, density) for cell in range(len(graph))], axis=0
    )
    sizes = cliques.sum(axis=1)
    maximal = (cliques.astype(float) @ cliques.T == sizes).sum(axis=0) == 1
    members = _merge(cliques[maximal & (sizes >= MIN_SIZE)])
    if not len(members):
        return np.full(len(graph), -1)
    mean_link = members @ graph / np.maximum(members @ linked, 1)
    labels = np.where(members > 0, mean_link, -1).argmax(axis=0)
    placed = members.any(axis=0)
    return np.where(placed & (np.bincount(labels, placed)[labels] >= MIN_SIZE), labels, -1)


def _quasi_clique(linked: np.ndarray, cell: int, density: float) -> np.ndarray:
    """Drop the cell's least connected neighbour until each reaches a share of the others."""
    members = linked[cell].copy()
    while (neighbours := np.flatnonzero(members)).size:
        degrees = linked[np.ix_(neighbours, neighbours)].sum(axis=1) + 1
        if degrees.min() > density * neighbours.size:
            break
        members[neighbours[degrees.argmin()]] = False
    members[cell] = True
    return members


def _merge(cliques: np.ndarray) -> np.ndarray:
    """Join groups (rows) while an overlap covers half of one, the largest pair first."""
    members = cliques.astype(float)
    overlap = members @ members.T
    while True:
        sizes = overlap.diagonal()
        joinable = np.triu(overlap >= MERGE_OVERLAP * np.minimum.outer(sizes, sizes), 1)
        if not joinable.any():
            return members
        kept, gone = divmod((joinable * np.add.outer(sizes, sizes)).argmax(), len(sizes))
        members[kept] = np.maximum(members[kept], members[gone])
        overlap[kept] = overlap[:, kept] = members @ members[kept]
        members = np.delete(members, gone, axis=0)
        overlap = np.delete(np.delete(overlap, gone, axis=0), gone, axis=1)
