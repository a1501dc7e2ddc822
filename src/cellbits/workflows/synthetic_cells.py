"""From Boolean states to an AnnData of synthetic cells that carries its own truth."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cellbits.errors import InputError
from cellbits.scboolseq import scBoolSeq
from cellbits.scboolseq.estimator import check_synthetic_size

if TYPE_CHECKING:
    from anndata import AnnData


def synthesize_cells(
    reference: scBoolSeq,
    states: pd.DataFrame,
    cells_per_state: Any = 100,
    *,
    matching: Any = None,
    **options: Any,
) -> "AnnData":
    """Cells for each state in turn; ``cells_per_state`` is one number, or one for each state.

    ``obs["state"]`` names each cell's state, ``layers["states"]`` holds its bits and ``var`` the
    matching. ``options`` go to `scBoolSeq.sample_counts`.
    """
    from anndata import AnnData

    repeats = np.broadcast_to(cells_per_state, len(states))
    if repeats.min() < 1:
        raise InputError("each state needs at least one cell")
    check_synthetic_size(int(repeats.sum(dtype=float)) * states.shape[1])
    matching = reference.match_genes(states, matching)
    bits = states.astype(np.float32).iloc[np.repeat(np.arange(len(states)), repeats)]
    values = reference.sample_counts(bits, matching=matching, **options)
    names = bits.index.astype(str)
    obs = pd.DataFrame(
        {"state": pd.Categorical(names, names.unique())},
        index=[f"{name}_{number}" for number, name in enumerate(names, 1)],
    )
    adata = AnnData(
        np.ascontiguousarray(values),
        obs,
        matching.astype({"gene": str}).rename(index=str),
        layers={"states": np.ascontiguousarray(bits)},
    )
    if reference.normalisation_ and not options.get("integer_counts"):
        adata.uns["normalisation"] = reference.normalisation_._asdict()
    return adata
