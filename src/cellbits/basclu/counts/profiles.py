"""Each cell's profile: a few coordinates in which cells of one type lie close together.

They are principal components of the log counts, with any batches brought together, weighted by how
much of each axis lies between groups of cells and not within them.
"""

from typing import NamedTuple

import numpy as np

from cellbits.basclu.counts.axes import N_AXES, log_expression, principal_axes, times
from cellbits.basclu.counts.batches import BatchShifts, Kinds, fit_batch_shifts
from cellbits.basclu.counts.components import small_clusters
from cellbits.basclu.numerics.partitions import group_means
from cellbits.basclu.observed import Observed
from cellbits.preprocess.selection import target_size

#: At first, this share of the last principal axis's variance is taken to be every axis's noise.
_NOISE_SHARE = 0.75
_GROUPS = 50
_TAMING = 0.4


class Projection(NamedTuple):
    """The map from counts to profiles."""

    target: float  #: the size to which each library is scaled before the logarithm
    loadings: np.ndarray  #: genes × axes
    gene_means: np.ndarray
    shifts: BatchShifts
    turn: np.ndarray  #: from the principal axes to the weighted ones

    def profiles(self, cells: Observed, present: np.ndarray) -> np.ndarray:
        """The cells' profiles. The genes that are ``present`` stand for those that are not."""
        scores = times(log_expression(cells, self.target), self.loadings)
        scores = scores - self.gene_means[present] @ self.loadings[present]
        scores /= max(present.sum(), 1) / len(present)
        return _tamed(self.shifts.apply(scores, cells.batches) @ self.turn)

    def among(self, is_read: np.ndarray) -> "Projection":
        """The same map for a longer list of genes, of which it reads those marked."""
        loadings = np.zeros((len(is_read), self.loadings.shape[1]), self.loadings.dtype)
        means = np.zeros(len(is_read), self.gene_means.dtype)
        loadings[is_read], means[is_read] = self.loadings, self.gene_means
        return self._replace(loadings=loadings, gene_means=means)


def fit_projection(
    cells: Observed, kinds: Kinds | None, rng: np.random.Generator, n_jobs: int | None = None
) -> tuple[Projection, np.ndarray]:
    """The map for these cells, and their profiles."""
    target = target_size(cells.sizes)
    means, loadings, scores = principal_axes(
        log_expression(cells, target), cells.sizes, rng, n_jobs
    )
    variances, weights = scores.var(axis=0)[:N_AXES] + 1e-9, np.ones(scores.shape[1], np.float32)
    weights[:N_AXES] = np.sqrt(1 - _NOISE_SHARE * variances.min() / variances)
    shifts, scores = fit_batch_shifts(scores, cells.batches, kinds, rng)
    turn = weighted_axes(scores, small_clusters(_tamed(scores * weights), _GROUPS, rng))
    return Projection(target, loadings, means, shifts, turn), _tamed(scores @ turn)


def weighted_axes(scores: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """The axes of the scatter within groups, each in units of that scatter, and weighted by the
    root of its share of variance that lies between groups.
    """
    scatter = (scores - group_means(scores, groups)[groups]).astype(float)
    within, axes = np.linalg.eigh(scatter.T @ scatter / len(scatter))
    between = np.maximum((scores @ axes).var(axis=0) - within, 1e-9)
    within = within + within.mean() / 4 + 1e-9  # no axis is blown up for being quiet
    weights = np.sqrt(between / (between + within) / within)
    return (axes * weights)[:, np.argsort(-between, kind="stable")].astype(np.float32)


def _tamed(scores: np.ndarray) -> np.ndarray:
    """Each cell over a power of its length: a deep or extreme cell keeps its direction."""
    return scores / (np.linalg.norm(scores, axis=1, keepdims=True) + 1e-9) ** _TAMING
