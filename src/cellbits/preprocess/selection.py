"""The rules that choose genes for clustering. Each returns column positions, best first."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import nnls

from cellbits.preprocess.counts import library_sizes, log_moments
from cellbits.preprocess.matrix import as_matrix


def overdispersed_genes(counts: Any, *, min_detected: float = 0.5, z: float = 2.0) -> np.ndarray:
    """The BasClu paper's rule: genes whose CV² lies ``z`` standard deviations above its trend.

    CV² of counts per million is regressed on 1 / mean, and the residuals are the ratios to that
    curve. Of the genes that pass, those detected in a share ``min_detected`` of cells are kept.
    """
    values = sparse.csr_matrix(as_matrix(counts).values)
    cpm = sparse.diags(1e6 / library_sizes(values)) @ values
    mean = np.asarray(cpm.mean(axis=0)).ravel()
    variance = np.asarray(cpm.power(2).mean(axis=0)).ravel() - mean**2
    detected = np.asarray((values > 0).mean(axis=0)).ravel()
    genes = np.flatnonzero((detected >= min_detected) & (variance > 0))
    cv_sq = variance[genes] / mean[genes] ** 2
    design = np.column_stack([np.ones(len(genes)), 1 / mean[genes]])
    trend = np.full(len(genes), cv_sq.mean())
    for _ in range(25):  # a gamma regression with the identity link, by reweighted least squares
        coefficients = nnls(design / trend[:, None], cv_sq / trend)[0]
        trend = design @ coefficients
    residual = cv_sq / trend
    excess = (residual - residual.mean()) / residual.std()
    order = np.argsort(-excess, kind="stable")
    return genes[order[excess[order] >= z]]


def most_variable_genes(counts: Any, n_genes: int, sizes: np.ndarray | None = None) -> np.ndarray:
    """The genes whose log-normalised expression varies most."""
    values = as_matrix(counts).values
    sizes = library_sizes(values) if sizes is None else sizes
    _, variance, detected = log_moments(values, np.median(sizes) / sizes)
    genes = np.flatnonzero(detected)
    return genes[np.argsort(-variance[genes], kind="stable")[:n_genes]]


def excess_variance_genes(
    counts: Any, n_genes: int, sizes: np.ndarray | None = None, batches: np.ndarray | None = None
) -> np.ndarray:
    """The genes whose log-normalised expression varies most beyond that of similar genes.

    Genes are ranked by (variance − trend) / √trend, where the trend joins the medians of up to
    40 bins of mean expression. With ``batches``, the variance is that within batches.
    """
    values = sparse.csr_matrix(as_matrix(counts).values)
    sizes = library_sizes(values) if sizes is None else sizes
    mean, variance, detected = log_moments(values, target_size(sizes) / sizes, batches)
    genes = np.flatnonzero(detected >= min(2, detected.max()))
    mean, variance = mean[genes], variance[genes]
    bins = np.array_split(np.lexsort((variance, mean)), np.clip(len(genes) // 25, 1, 40))
    middles = np.array([(np.median(mean[b]), np.median(variance[b])) for b in bins])
    trend = np.maximum(np.interp(mean, *middles.T), 1e-12)
    return genes[np.argsort((trend - variance) / np.sqrt(trend), kind="stable")[:n_genes]]


def target_size(sizes: np.ndarray) -> float:
    """The size to which libraries are scaled before the logarithm: the median, or a million."""
    return min(float(np.median(sizes)), 1e6)
