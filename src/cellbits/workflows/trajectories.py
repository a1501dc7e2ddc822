"""Clusters, a tree of cell types and pseudotime, by scanpy's Leiden, PAGA and DPT."""

import warnings
from typing import TYPE_CHECKING

import networkx as nx
import numpy as np
import pandas as pd
from scipy import sparse

from cellbits.errors import InputError, import_extra

if TYPE_CHECKING:
    from anndata import AnnData

N_COMPONENTS, N_NEIGHBOURS = 25, 15


def cluster_cells(cells: "AnnData", *, resolution: float = 1.0, seed: int = 0) -> None:
    """Add principal components, a neighbour graph and ``obs["cluster"]`` to ``cells``."""
    import scanpy as sc

    import_extra("igraph", "networks")
    sc.pp.pca(cells, min(N_COMPONENTS, min(cells.shape) - 1), random_state=seed)
    # Gaussian weights suit diffusion pseudotime, and spare us the compilation of UMAP's.
    sc.pp.neighbors(cells, N_NEIGHBOURS, use_rep="X_pca", method="gauss", transformer="sklearn")
    sc.tl.leiden(
        cells,
        resolution=resolution,
        flavor="igraph",
        n_iterations=2,
        directed=False,
        random_state=seed,
        key_added="cluster",
    )


def order_cells(cells: "AnnData", types: pd.Series, root: str) -> tuple[pd.Series, pd.DataFrame]:
    """Each cell's pseudotime from the middle of the ``root`` type, and PAGA's connectivities.

    ``cells`` has been through :func:`cluster_cells`. A cell of no type, or cut off from the
    root, has no pseudotime.
    """
    import scanpy as sc

    typed = types.notna().to_numpy()
    graph = sc.AnnData(
        obs=pd.DataFrame({"type": pd.Categorical(types[typed])}, cells.obs_names[typed]),
        obsp={name: sparse.csr_matrix(v)[typed][:, typed] for name, v in cells.obsp.items()},
        uns={"neighbors": cells.uns["neighbors"]},
    )
    in_root = np.flatnonzero(graph.obs["type"] == root)
    points = cells.obsm["X_pca"][typed][in_root]
    graph.uns["iroot"] = in_root[np.square(points - np.median(points, axis=0)).sum(axis=1).argmin()]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", sparse.SparseEfficiencyWarning)
        sc.tl.diffmap(graph)
        sc.tl.dpt(graph)
        sc.tl.paga(graph, groups="type")
    names = graph.obs["type"].cat.categories
    connectivities = pd.DataFrame(graph.uns["paga"]["connectivities"].toarray(), names, names)
    pseudotime = graph.obs["dpt_pseudotime"].replace(np.inf, np.nan)
    return pseudotime.reindex(cells.obs_names), connectivities


def paths_from_root(connectivities: pd.DataFrame, root: str) -> list[list[str]]:
    """The path from ``root`` to each leaf of the best connected tree of types."""
    tree = nx.bfs_tree(nx.maximum_spanning_tree(nx.from_pandas_adjacency(connectivities)), root)
    if len(tree) == 1:
        raise InputError(f"no other type is connected to {root}, so there is no trajectory")
    return [nx.shortest_path(tree, root, end) for end in sorted(tree) if not tree.out_degree(end)]


def representative_cells(
    types: pd.Series, pseudotime: pd.Series, paths: list[list[str]]
) -> pd.Series:
    """The type that each cell stands for, or NaN.

    A root is its earliest half, a final type its latest half, and any other its middle half.
    A type that is cut off from the root has no order, so all its cells stand for it.
    """
    rank = pseudotime.groupby(types).rank(pct=True)
    lowest = {kind: 0.25 for path in paths for kind in path}
    lowest |= dict.fromkeys((path[0] for path in paths), 0.0)
    lowest |= dict.fromkeys(final_types(paths), 0.5)
    start = types.map(lowest).astype(float)
    unordered = start.notna() & (rank.groupby(types).transform("count") < 2)
    return types.where(((rank > start) & (rank <= start + 0.5)) | unordered)


def final_types(paths: list[list[str]]) -> list[str]:
    """The types that end a path and lead nowhere."""
    passed = {kind for path in paths for kind in path[:-1]}
    return list(dict.fromkeys(path[-1] for path in paths if path[-1] not in passed))
