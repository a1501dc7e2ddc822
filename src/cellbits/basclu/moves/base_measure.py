"""The moves on the paper's Beta(1, β_π) prior: the shifts of the levels, and β_π itself."""

import math

import numpy as np

from cellbits.basclu.clusters import Clusters, tabulate
from cellbits.basclu.levels import place_levels
from cellbits.basclu.model import Model
from cellbits.basclu.state import State
from cellbits.jit import kernel


def update_shifts(model: Model, state: State, rng: np.random.Generator) -> None:
    """Move each shift U around its circle, with the level m and the bits summed out."""
    clusters, beta = state.clusters, state.parameters["beta_pi"]
    count = clusters.count[0]
    old_shifts = clusters.shifts[:count].copy()
    place_levels(clusters, 0, count, beta)
    old = tabulate(clusters, state.likelihood.contrast)
    _walk(clusters, rng)
    place_levels(clusters, 0, count, beta)
    new = tabulate(clusters, state.likelihood.contrast)
    state.evidence = _accept(clusters.shifts, old_shifts, old, new, rng)
    place_levels(clusters, 0, count, beta)


@kernel(_nrt=False)
def _walk(clusters: Clusters, rng: np.random.Generator) -> None:
    n_levels, width = clusters.weights.shape
    for k in range(clusters.count[0]):
        step = min(1.0, 2 * n_levels / math.sqrt(clusters.sizes[k]))  # n cells fix π to 1 / √n
        for j in range(width):
            moved = clusters.shifts[k, j] + step * (rng.random() - 0.5)
            clusters.shifts[k, j] = moved - np.floor(moved)


@kernel
def _accept(
    shifts: np.ndarray,
    old_shifts: np.ndarray,
    old: np.ndarray,
    new: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Put back the shifts that are refused. Returns each gene's log evidence."""
    evidence = np.zeros(old.shape[1])
    for k in range(len(old)):
        for j in range(len(evidence)):
            accepted = new[k, j] - old[k, j] > -rng.standard_exponential()
            shifts[k, j] = shifts[k, j] if accepted else old_shifts[k, j]
            evidence[j] += new[k, j] if accepted else old[k, j]
    return evidence


def update_beta(model: Model, state: State, rng: np.random.Generator) -> None:
    """Draw β_π given π, from Gamma(a_p + KG, b_p − Σ log(1 − π)), and shift the levels to match."""
    count, n_genes, n_levels = len(state.level), model.n_genes, len(model.weights)
    shifts = state.clusters.shifts[:count, :n_genes]
    log_off = np.log((state.level[:, :n_genes] + shifts) / n_levels) / state.parameters["beta_pi"]
    beta = rng.gamma(model.priors.a_p + log_off.size) / (model.priors.b_p - log_off.sum())
    places = n_levels * np.exp(beta * log_off)
    shifts[:] = places - np.floor(places)
    state.parameters["beta_pi"] = beta
