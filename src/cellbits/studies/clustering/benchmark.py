"""The default model beside Leiden: on labelled sets, across batches, and on known types."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from cellbits import datasets
from cellbits.basclu import BasClu
from cellbits.basclu.counts.cell_types import TYPES_APART
from cellbits.baselines.leiden_settings import USUAL_RESOLUTIONS, at_resolution, harmony_graph
from cellbits.baselines.yardsticks import LeidenGraph
from cellbits.studies.clustering import designs, scores, stages
from cellbits.studies.clustering.anatomy import one_look
from cellbits.studies.metrics import ari
from cellbits.studies.speed.atlases import RARE, atlas_file
from cellbits.studies.store import Study

if TYPE_CHECKING:
    from anndata import AnnData

METHODS = ["cellbits", "Leiden"]
ON_PROFILES = "Leiden on our profiles"
THRESHOLDS = TYPES_APART * 2 ** np.arange(-2, 2.1, 0.5)


def agreement(cells: "AnnData", labels: np.ndarray) -> dict[str, float]:
    """The number of clusters, and ARI and macro-F1 over the cells that have a label."""
    truth = cells.obs["label"].cat.codes.to_numpy()
    return {
        "n_clusters": labels.max() + 1,
        "ari": ari(truth[truth >= 0], labels[truth >= 0]),
        "f1": scores.macro_f1(truth, labels),
    }


def score_real(data: str, method: str, seed: int) -> pd.DataFrame:
    """A row for each way to choose the number of clusters."""
    cells = datasets.load(data)
    n_types = cells.obs["label"].nunique()
    if method == "Leiden":
        graph = LeidenGraph.from_counts(cells, seed)
        found = _leiden_settings(graph) | {"K given": graph.labels(n_types)}
    elif method == ON_PROFILES:
        found = _leiden_settings(LeidenGraph(_fit(cells, seed).embedding_, seed))
    else:
        model = _fit(cells, seed)
        found = {"types": model.labels_, "subtypes": model.subtypes_, "K given": model.cut(n_types)}
    return _table(cells, found).assign(cells=cells.n_obs, n_types=n_types)


def score_stage(data: str, without: str, n_seeds: int) -> pd.DataFrame:
    """One look that lacks a stage, cut into types at each threshold; means over seeds."""
    cells, tables = datasets.load(data), []
    for seed in range(n_seeds):
        with stages.without(without):
            sight = one_look(cells, seed)
        cuts = {}
        for threshold in THRESHOLDS:
            joins = sight.joins._replace(heights=sight.joins.heights * TYPES_APART / threshold)
            cuts[threshold] = joins.where_evident().groups(TYPES_APART)[sight.components]
        tables.append(_table(cells, cuts))
    return pd.concat(tables).groupby("setting").mean().rename_axis("threshold").reset_index()


def left_out_thresholds(table: pd.DataFrame) -> pd.DataFrame:
    """For each data set, the threshold with the best ARI + F1 on all the others, and its scores."""
    means = table.groupby(["data", "threshold"])[["ari", "f1"]].mean()
    both = means.sum(axis=1).unstack()
    chosen = (both.sum() - both).idxmax(axis=1)
    return means.loc[list(chosen.items())].reset_index("threshold")


def score_batches(design: str, method: str, seed: int) -> pd.DataFrame:
    """Accuracy and mixing when each cell's batch is given. Leiden runs after Harmony."""
    cells, batches = designs.in_batches(design)
    if method == "Leiden":
        graph = harmony_graph(cells, batches, seed)
        found, embedding = _leiden_settings(graph), graph.cells.obsm["X_pca"]
    else:
        model = _fit(cells, seed, method, batches)
        found, embedding = {"types": model.labels_}, model.embedding_
    return _table(cells, found).assign(mixing=scores.batch_mixing(embedding, batches))


def score_confidence(data: str, seed: int) -> pd.DataFrame:
    """Confidence against a split of the molecules, by bin; and its AUROC for misplaced cells."""
    cells = datasets.load(data)
    model, known = _fit(cells, seed), cells.obs["label"].notna().to_numpy()
    wrong = scores.misplaced(cells.obs["label"][known], model.labels_[known])
    auroc = roc_auc_score(wrong, -model.confidence_[known]) if wrong.any() else np.nan
    return scores.reliability(*scores.resequencing(cells.X, seed)).assign(auroc=auroc)


def score_simulated(design: str, method: str, seed: int) -> pd.DataFrame:
    """Accuracy on counts with known types."""
    cells = designs.simulated(design, seed)
    return _table(cells, _clusters(cells, method, seed)).assign(
        n_types=cells.obs["label"].nunique()
    )


def count_pure(data: str, method: str, seed: int) -> pd.DataFrame:
    """The number of clusters in each population, taken alone."""
    return pd.DataFrame(
        {"population": name, "cells": cells.n_obs, "setting": key, "n_clusters": labels.max() + 1}
        for name, cells in designs.pure_populations(data, seed).items()
        for key, labels in _clusters(cells, method, seed).items()
    )


def find_rare_types(data: str, n_cells: int) -> pd.DataFrame:
    """For each rare type of an atlas, the F1 of the type and of the subtype that fits it best."""
    counts, truth = atlas_file(data, n_cells)
    model = BasClu(n_jobs=1, random_state=0).fit(counts)
    levels: dict[str, np.ndarray] = {"type_f1": model.labels_, "subtype_f1": model.subtypes_}
    found = pd.DataFrame({name: scores.best_f1(truth, labels) for name, labels in levels.items()})
    return found.loc[RARE[data]].rename_axis("rare_type").reset_index()


def _fit(cells: "AnnData", seed: int, method: str = "cellbits", batch: Any = None) -> BasClu:
    """``method`` is "cellbits", or "without" and a stage."""
    with stages.without(method.partition("without ")[2] or stages.NOTHING):
        return BasClu(n_jobs=1, random_state=seed).fit(cells, batch=batch)


def _clusters(cells: "AnnData", method: str, seed: int) -> dict[Any, np.ndarray]:
    if method == "Leiden":
        return _leiden_settings(LeidenGraph.from_counts(cells, seed))
    return {"types": _fit(cells, seed, method).labels_}


def _leiden_settings(graph: LeidenGraph) -> dict[Any, np.ndarray]:
    return {f"resolution {r:g}": at_resolution(graph, r) for r in USUAL_RESOLUTIONS}


def _table(cells: "AnnData", found: dict[Any, np.ndarray]) -> pd.DataFrame:
    return pd.DataFrame({"setting": k} | agreement(cells, labels) for k, labels in found.items())


def _is_simulated(design: str, method: str, seed: int) -> bool:
    """A stage is taken out only for the data that it serves."""
    return method in METHODS or _SERVED[method] == design


_SERVED = {
    "without clear gaps": "20 threefold types",
    "without the least sharpness": "1 gradient",
    "without the closer look": "80 weak types",
    "without second looks": "80 equal types",
    "without the rare axis": "8 cells in 2,000",
}
_SETS, _SEEDS = list(datasets.LABELLED), range(3)
_OURS: dict[str, list[Any]] = {"method": ["cellbits"], "seed": [0]}
REAL = Study(
    "benchmark_real",
    score_real,
    grid={"data": _SETS, "method": [*METHODS, ON_PROFILES], "seed": _SEEDS},
    check={"data": ["wang2020"]} | _OURS,
    tolerances={"ari": 0.05, "f1": 0.05},
)
HELD_OUT = Study(
    "benchmark_held_out",
    score_real,
    grid={"data": list(datasets.HELD_OUT), "method": METHODS, "seed": _SEEDS},
    check={"data": ["pbmc4k"]} | _OURS,
    tolerances={"ari": 0.05, "f1": 0.05},
)
STAGES = Study(
    "benchmark_stages",
    score_stage,
    grid={"data": _SETS, "without": list(stages.OF_THE_TREE)},
    settings={"n_seeds": 3},
    check={"data": ["goolam"], "without": [stages.NOTHING, "crossing"]},
    tolerances={"ari": 0.05, "f1": 0.05},
)
ACROSS_BATCHES = Study(
    "benchmark_batches",
    score_batches,
    grid={
        "design": list(designs.BATCHES),
        "method": [*METHODS, "without the check of batches"],
        "seed": _SEEDS,
    },
    check={"design": ["kang2018", "a batch for each population"]} | _OURS,
    tolerances={"mixing": 0.03},
)
CONFIDENCE = Study(
    "benchmark_confidence",
    score_confidence,
    grid={"data": _SETS, "seed": _SEEDS},
    check={"data": ["chen2019"], "seed": [0]},
    tolerances={"auroc": 0.04},
)
SIMULATED = Study(
    "benchmark_simulated",
    score_simulated,
    grid={
        "design": list(designs.SIMULATIONS),
        "method": [*METHODS, *_SERVED],
        "seed": _SEEDS,
    },
    check={
        "design": ["80 equal types"],
        "method": ["cellbits", "without second looks"],
        "seed": [0],
    },
    tolerances={"ari": 0.03},
    keep=_is_simulated,
)
PURE = Study(
    "benchmark_pure",
    count_pure,
    grid={"data": designs.PURE_SETS, "method": [*METHODS, "without the evidence"], "seed": _SEEDS},
    check={"data": ["mixology_lines"]} | _OURS,
    tolerances={"n_clusters": 0.5},
)
RARE_TYPES = Study(
    "benchmark_rare_types",
    find_rare_types,
    grid={"data": ["pbmc_sorted", "kang2018"], "n_cells": [30_000, 200_000]},
    check={"data": ["kang2018"], "n_cells": [30_000]},
    tolerances={"type_f1": 0.1},
)
