"""A reimplementation of ZIFA (Pierson and Yau 2015): factor analysis with dropouts.

A value x drops out with probability exp(−λx²). As a function of x that is a Gaussian
likelihood, so a dropout is an observation of 0 with the extra variance 1 / 2λ. The E step is
then that of plain factor analysis, exact and linear in the number of genes.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from sklearn.utils.extmath import randomized_svd

from cellbits.baselines.shared import Cells, Partitions, kmeans_labels

MAX_STEPS = 100
TOLERANCE = 0.01
MAX_DROPOUT_RATE = 0.95
_ZERO = 1e-6


class Factors(NamedTuple):
    """x = loadings · z + means + noise, z standard normal; ``decay`` is λ."""

    loadings: np.ndarray
    means: np.ndarray
    noise_sd: np.ndarray
    decay: float


def zifa(cells: Cells, n_clusters: int, seed: int = 0, *, n_factors: int) -> Partitions:
    """k-means on the cells' expected factors."""
    values = cells.log_expression
    values = values[:, (values < _ZERO).mean(axis=0) <= MAX_DROPOUT_RATE]
    scores, _ = factor_posterior(values, fit_factors(values, n_factors, seed))
    return {f"ZIFA ({n_factors})": kmeans_labels(scores, n_clusters, seed)}


def fit_factors(values: np.ndarray, n_factors: int, seed: int = 0) -> Factors:
    """EM from principal components, until no group of parameters moves by 1%."""
    centred = values - values.mean(axis=0)
    scores, strengths, axes = randomized_svd(centred, n_factors, random_state=seed)
    residual_sd = (centred - scores * strengths @ axes).std(axis=0)
    model = Factors(
        axes.T * strengths / np.sqrt(len(values)),
        values.mean(axis=0),
        np.maximum(residual_sd, _ZERO),
        0.05,
    )
    for _ in range(MAX_STEPS):
        previous, model = model, em_step(values, model)
        if all(
            np.mean(np.abs(new - old)) <= TOLERANCE * np.mean(np.abs(new))
            for old, new in zip(map(np.asarray, previous), map(np.asarray, model), strict=True)
        ):
            break
    return model


def factor_posterior(values: np.ndarray, model: Factors) -> tuple[np.ndarray, np.ndarray]:
    """The mean (cells × factors) and covariance (cells × factors × factors) of z."""
    weights = 1 / (model.noise_sd**2 + (values < _ZERO) / (2 * model.decay))
    precision = np.tensordot(weights, _outer(model.loadings), 1) + np.eye(model.loadings.shape[1])
    covariance = np.linalg.inv(precision)
    evidence = weights * (values - model.means) @ model.loadings
    return np.einsum("ikl,il->ik", covariance, evidence), covariance


def em_step(values: np.ndarray, model: Factors) -> Factors:
    """Regress each gene's expected values on the factors and a constant; then refit λ."""
    dropped = values < _ZERO
    scores, covariance = factor_posterior(values, model)
    design = np.c_[scores, np.ones(len(values))]
    moments = _outer(design)
    moments[:, :-1, :-1] += covariance

    # Given z, a dropped value is normal, with its mean and variance shrunk by one factor.
    shrink = 1 / (1 + 2 * model.decay * model.noise_sd**2)
    shrunk = np.c_[model.loadings, model.means] * shrink[:, None]
    dropped_cross = np.einsum("jkl,jl->jk", np.tensordot(dropped.T, moments, 1), shrunk)
    dropped_squares = (dropped_cross * shrunk).sum(axis=1)
    dropped_squares += dropped.sum(axis=0) * shrink * model.noise_sd**2

    cross = values.T @ design + dropped_cross
    slopes = np.linalg.solve(moments.sum(axis=0), cross.T).T
    residual = (values**2).sum(axis=0) + dropped_squares - (slopes * cross).sum(axis=1)
    return Factors(
        slopes[:, :-1],
        slopes[:, -1],
        np.sqrt(np.maximum(residual / len(values), _ZERO**2)),
        _best_decay(values[~dropped] ** 2, dropped_squares.sum()) if dropped.any() else model.decay,
    )


def _best_decay(seen_squares: np.ndarray, dropped_total: float) -> float:
    """The λ that maximises Σ log(1 − exp(−λx²)) over seen values, less λ Σ x² over dropped ones."""

    def slope(log_decay: float) -> float:
        exponent = np.minimum(np.exp(log_decay) * seen_squares, 50)
        return np.log((seen_squares / np.expm1(exponent)).sum() / dropped_total)

    ceiling = np.log(seen_squares.size / dropped_total)  # since exp(t) − 1 > t
    floor = np.log(np.log1p(seen_squares.sum() / dropped_total) / seen_squares.max())
    return np.exp(brentq(slope, floor - 1, ceiling + 1, xtol=1e-4))


def _outer(rows: np.ndarray) -> np.ndarray:
    return rows[:, :, None] * rows[:, None, :]
