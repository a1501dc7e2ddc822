"""Write a fit into an AnnData, where scanpy's plots look for such things."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cellbits.basclu.reference import MOST_KEPT_CELLS
from cellbits.basclu.result import Result
from cellbits.errors import InputError, some
from cellbits.matrix.genes import namings
from cellbits.states import GeneStates

if TYPE_CHECKING:
    from anndata import AnnData


def annotate(
    adata: "AnnData",
    result: Result,
    key: str,
    labels: np.ndarray,
    confidence: np.ndarray,
    genes: GeneStates,
    quality: pd.DataFrame,
    states: Callable[[], pd.DataFrame],
    settings: dict[str, Any],
) -> None:
    """See `cellbits.BasClu.annotate`."""
    rows, names = _rows(result.cells, adata.obs_names), _own_names(result, adata.var_names)
    selected = names[result.selected]

    def spread(values: np.ndarray) -> np.ndarray:
        return pd.api.extensions.take(values, rows, allow_fill=True)

    levels = {"": labels, "_subtype": result.partition.subtypes}
    for suffix, level in (levels | {"_component": result.partition.components}).items():
        named = pd.Categorical(level).rename_categories(str)
        adata.obs[key + suffix] = named.take(rows, allow_fill=True)
    adata.obs[f"{key}_confidence"] = spread(confidence)
    adata.obs[f"{key}_doublet_score"] = spread(quality["doublet_score"].to_numpy())
    adata.obs[f"{key}_flag"] = pd.Categorical(quality["flag"]).take(rows, allow_fill=True)
    adata.obsm[f"X_{key}"] = spread(result.embedding)
    adata.obsm.pop(f"{key}_states", None)
    if max(len(rows), len(result.cells)) <= MOST_KEPT_CELLS:
        adata.obsm[f"{key}_states"] = spread(states().to_numpy())
    adata.var[f"{key}_selected"] = adata.var_names.isin(selected)
    for earlier in (f"{key}_colors", f"{key}_subtype_colors", f"dendrogram_{key}"):
        adata.uns.pop(earlier, None)
    adata.uns[key] = {
        "params": settings,
        "genes": selected.astype(str).to_numpy(object),
        "tree": result.partition.tree,
        "converged": result.model.convergence.converged,
        "convergence": result.model.convergence.summary,
        "notes": " ".join(result.notes),
    }
    own = dict(zip(result.genes.astype(str), names.astype(str), strict=True))
    others = adata.var_names.difference(genes.genes.astype(str).map(own), sort=False)
    ranked = adata.uns[f"{key}_markers"] = genes.rank_genes_groups(key, others=others)
    if names is not result.genes:
        for group in ranked["names"].dtype.names:
            ranked["names"][group] = [own.get(gene, gene) for gene in ranked["names"][group]]
    # scanpy's plots look the genes up in X, unless they are told to look in raw.
    ranked["params"]["use_raw"] = adata.raw is not None and not names.isin(adata.var_names).all()


def _own_names(result: Result, own: pd.Index) -> pd.Index:
    """The fitted genes by their names or their synonyms, whichever the AnnData uses."""
    return max(namings(result.genes, result.synonyms), key=lambda names: names.isin(own).sum())


def _rows(fitted: pd.Index, given: pd.Index) -> np.ndarray:
    """The fitted cell for each given one, or −1: by name, or by position if the fit had none."""
    if fitted.equals(given) or (isinstance(fitted, pd.RangeIndex) and len(fitted) == len(given)):
        return np.arange(len(given))
    if not (fitted.is_unique and given.is_unique):
        raise InputError("the cells' names repeat, so the cells must be the fitted ones, in order")
    # Numbers are not names: a part of the cells, numbered afresh, would match the wrong ones.
    rows = (fitted if isinstance(fitted, pd.RangeIndex) else fitted.astype(str)).get_indexer(given)
    if (rows < 0).all():
        raise InputError(f"these cells were not fitted (see predict): {some(given)}")
    return rows
