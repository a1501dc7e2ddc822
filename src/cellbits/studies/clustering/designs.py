"""Cells whose right answer is known: simulated types, pure populations and sorted batches."""

from typing import TYPE_CHECKING, Any

import numpy as np

from cellbits import datasets
from cellbits.basclu import simulate_counts
from cellbits.studies.clustering.scores import thinned

if TYPE_CHECKING:
    from anndata import AnnData

_STRONG = {"n_genes": 3000, "n_markers": 15, "fold_change": 30}
SIMULATIONS: dict[str, dict[str, Any]] = {
    "1 type": {"n_cells": 2000, "n_types": 1},
    "2 types": {"n_cells": 2000, "n_types": 2},
    "20 types": {"n_cells": 2000, "n_types": 20},
    "8 cells in 2,000": {"n_cells": 2000, "n_types": 2, "proportions": [1992, 8]},
    "1 type, 2 depths": {"n_cells": 2000, "n_types": 1, "depth": 8000},
    "1 gradient": {"n_cells": 10_000, "n_types": 2, "fold_change": 4},
    "4 types, 2 depths": {"n_cells": 2000, "n_types": 4, "depth": 8000},
    "4 faint types": {"n_cells": 800, "n_types": 4, "fold_change": 1.8},
    "20 threefold types": {"n_cells": 2000, "n_types": 20, "fold_change": 3},
    "80 weak types": {"n_cells": 4000, "n_types": 80, "n_genes": 3000},
    **{f"{n} equal types": {"n_cells": 50 * n, "n_types": n} | _STRONG for n in (40, 80, 150)},
    "300 nested types": {"n_cells": 12_000, "n_types": 300, "n_classes": 15}
    | _STRONG
    | {"n_genes": 8000},
}
#: The sets whose labels were known before sequencing: cell lines, mixtures of RNA, sorted cells.
PURE_SETS = ["mixology_lines", "mixology_rna", "pbmc_sorted"]
#: A data set and the column of its batches, or the labels of the first of two batches.
BATCHES: dict[str, tuple[str, str | list[str]]] = {
    "kang2018": ("kang2018", "condition"),
    "mixology_protocols": ("mixology_protocols", "protocol"),
    "packer2019": ("packer2019", "batch"),
    "a batch for each population": ("pbmc_sorted", "label"),
    "NK cells in a batch alone": ("pbmc_sorted", ["CD56+ NK"]),
    "two batches that share no type": ("pbmc_sorted", ["CD56+ NK", "CD14+ Monocyte", "CD34+"]),
}


def simulated(design: str, seed: int) -> "AnnData":
    """One of the `SIMULATIONS`."""
    # Seeds below 300 were used in designing the model.
    cells = simulate_counts(**SIMULATIONS[design], seed=300 + seed)
    if design == "1 gradient":
        return as_gradient(cells, seed)
    return at_two_depths(cells, seed) if design.endswith("2 depths") else cells


def at_two_depths(cells: "AnnData", seed: int) -> "AnnData":
    """A copy in which every other cell keeps a tenth of its molecules."""
    cells = cells.copy()
    shallow = np.repeat(np.arange(cells.n_obs) % 2 == 0, np.diff(cells.X.indptr))
    cells.X.data[shallow] = thinned(cells.X, 0.1, np.random.default_rng(seed)).data[shallow]
    cells.X.eliminate_zeros()
    return cells


def as_gradient(cells: "AnnData", seed: int) -> "AnnData":
    """Two equally large types as the ends of one: each new cell blends a cell of each."""
    rng, first = np.random.default_rng(seed), (cells.obs["label"] == 0).to_numpy()
    one, other = cells[first].copy(), cells.X[~first]
    share = rng.random(one.n_obs)
    for counts, kept in ((one.X, share), (other, 1 - share)):
        chances = np.repeat(kept, np.diff(counts.indptr))
        counts.data[:] = rng.binomial(counts.data.astype(int), chances)
    one.X = one.X + other
    return one


def pure_populations(data: str, seed: int) -> dict[str, "AnnData"]:
    """The cells of each label. B cells come a second time, at two depths."""
    cells = datasets.load(data)
    labels = cells.obs["label"]
    found = {label: cells[labels == label].copy() for label in labels.cat.categories}
    if "CD19+ B" in found:
        found["CD19+ B, 2 depths"] = at_two_depths(found["CD19+ B"], seed)
    return found


def in_batches(design: str) -> tuple["AnnData", np.ndarray]:
    """One of the `BATCHES`: the cells, and each one's batch."""
    data, source = BATCHES[design]
    cells = datasets.load(data)
    if isinstance(source, str):
        return cells, cells.obs[source].cat.codes.to_numpy()
    return cells, cells.obs["label"].isin(source).to_numpy(int)
