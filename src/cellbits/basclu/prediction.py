"""Place new cells in fitted clusters, and notice those that belong in none."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from cellbits.basclu.clusters import LARGEST_LEVEL, log_predictive
from cellbits.basclu.gaussian import evaluate
from cellbits.basclu.inputs import Cells, log_counts
from cellbits.basclu.lanes import pad
from cellbits.basclu.negative_binomial import CountEmission
from cellbits.basclu.partitions import contingency
from cellbits.basclu.presets import Problem
from cellbits.basclu.result import Result
from cellbits.basclu.state import Likelihood
from cellbits.errors import InputError
from cellbits.jit import kernel
from cellbits.preprocess.counts import gene_totals
from cellbits.preprocess.matrix import some

_DRAWS_USED = 12
_CELLS_AT_ONCE = 8192


def make_reference(
    cells: Cells, columns: np.ndarray, problem: Problem, result: Result
) -> dict[str, Any]:
    """What `predict` must know of the fitted cells."""
    shares = gene_totals(cells.matrix.values) / cells.sizes.sum()
    return {
        "emission": problem.emission,
        "shares": pd.Series(shares, cells.matrix.genes),
        "columns": columns,
        "batches": cells.batch_names,
    }


def predict(result: Result, cells: Cells) -> np.ndarray:
    """Cells × clusters, and a last column for a component that the fit has not seen."""
    if not result.reference:
        raise InputError("predict needs a model that was fitted to counts, not with fit_log")
    positions = _match_genes(result.reference["shares"].index, cells.matrix.genes)
    columns = positions[result.reference["columns"]]
    if (columns < 0).mean() > 0.5:
        missing = result.states.columns[columns < 0]
        raise InputError(f"most of the model's genes are missing from the data: {some(missing)}")
    sizes = cells.sizes
    if not cells.sizes_given:  # the library that the cell would have on the fitted genes
        shared = np.isin(np.arange(len(cells.matrix.genes)), positions)
        covered = result.reference["shares"].to_numpy()[positions >= 0].sum()
        sizes = np.maximum(cells.matrix.values @ shared.astype(float), 1) / covered
    batches = pd.Index(result.reference["batches"]).get_indexer(cells.batch_names)[cells.batches]
    counts, blocks = cells.counts(np.maximum(columns, 0)), []
    for start in range(0, len(counts), _CELLS_AT_ONCE):
        rows = slice(start, start + _CELLS_AT_ONCE)
        contrast = _contrast(result, counts[rows], sizes[rows], batches[rows])
        contrast[:, np.flatnonzero(columns < 0)] = 0  # a missing gene says nothing
        blocks.append(_probabilities(result, contrast))
    return np.vstack(blocks)


def _match_genes(fitted: pd.Index, given: pd.Index) -> np.ndarray:
    """Each fitted gene's position in the new data, or −1."""
    unnamed = isinstance(fitted, pd.RangeIndex) or isinstance(given, pd.RangeIndex)
    if unnamed and len(fitted) != len(given):
        raise InputError(
            f"without gene names the data needs {len(fitted):,} genes, not {len(given):,}"
        )
    if unnamed or fitted.equals(given):
        return np.arange(len(fitted))
    single = np.flatnonzero(~given.duplicated(keep=False))  # a repeated name matches nothing
    found = given[single].get_indexer(fitted)
    return np.where((found < 0) | fitted.duplicated(keep=False), -1, np.append(single, -1)[found])


def _contrast(
    result: Result, counts: np.ndarray, sizes: np.ndarray, batches: np.ndarray
) -> np.ndarray:
    if emission := result.reference["emission"]:
        return CountEmission(**emission).contrast(counts, sizes, batches)
    mean = {
        name: draws.mean(axis=(0, 1), dtype=float) for name, (_, draws) in result.variables.items()
    }
    variances = [
        np.median(result.variables[name][1], axis=(0, 1)) for name in ("sigma0_sq", "sigma1_sq")
    ]
    genes = np.vstack([mean["g"], mean["delta"], np.log(variances)])
    x = pad(log_counts(counts), np.nan)
    likelihood = Likelihood.empty(*x.shape)
    evaluate(x, np.log([sizes]), genes, np.array([[mean["gamma1"]], [mean["gamma2"]]]), likelihood)
    return likelihood.contrast


def _probabilities(result: Result, contrast: np.ndarray) -> np.ndarray:
    """The sampler's label step for a cell from outside, averaged over draws."""
    n_clusters, alpha = result.labels.max() + 1, result.variables["concentration"][1].mean()
    probabilities, used = (
        np.zeros((len(contrast), n_clusters + 1)),
        result.draws.thinned(_DRAWS_USED),
    )
    for components, rho in used:
        sizes = np.bincount(components)
        means = pad(np.vstack([rho, sizes @ rho / sizes.sum()]).clip(-LARGEST_LEVEL, LARGEST_LEVEL))
        scores = _log_predictives(means, contrast) + np.log([*sizes, alpha])
        cluster = [*contingency(components, result.labels).argmax(axis=1), n_clusters]
        probabilities += softmax(scores, axis=1) @ np.eye(n_clusters + 1)[cluster]
    return probabilities / len(used)


@kernel
def _log_predictives(means: np.ndarray, contrast: np.ndarray) -> np.ndarray:
    scores = np.empty((len(contrast), len(means)))
    for cell in range(len(contrast)):
        for k in range(len(means)):
            scores[cell, k] = log_predictive(means, k, contrast, cell)
    return scores
