"""Update every gene's emission at once, with its bits and on-probabilities summed out."""

import math

import numpy as np

from cellbits.basclu.numerics.lanes import WIDTH, inlined, load
from cellbits.basclu.paper.clusters import adopt_genes, copy_where, tabulate
from cellbits.basclu.paper.model import Model
from cellbits.basclu.paper.priors import Priors
from cellbits.basclu.paper.proposals import propose
from cellbits.basclu.paper.state import Parameters, State
from cellbits.jit import kernel

_LARGEST_LOG_VARIANCE = 25.0  # beyond it, in either direction, float32 gives out


def update_genes(model: Model, state: State, rng: np.random.Generator) -> None:
    """Genes are independent given the labels, so each accepts its own proposal.

    The tables stay up to date.
    """
    parameters, old, new = state.parameters, state.likelihood, state.proposed
    genes, needed = propose(parameters.genes, state.proposals.genes, rng)
    model.likelihood(genes, parameters.dropout, parameters.s, new)
    evidence = tabulate(state.proposed_clusters, new.contrast)
    accepted, constants = np.zeros(model.width, np.float32), _constants(model.priors, parameters)
    fits = old.by_gene, state.evidence, new.by_gene, evidence
    _decide(genes, parameters.genes, constants, *fits, needed, accepted)
    _copy_genes(new.contrast, old.contrast, accepted)
    adopt_genes(state.clusters, state.proposed_clusters, accepted)


def log_priors(candidates: np.ndarray, priors: Priors, parameters: Parameters) -> np.ndarray:
    """The log prior of each column of candidates × 4 × genes, up to a constant."""
    return _log_priors(candidates, _constants(priors, parameters))


@kernel
def _log_priors(candidates: np.ndarray, constants: tuple[float, ...]) -> np.ndarray:
    logs = np.empty((len(candidates), candidates.shape[2]))
    for n, j in np.ndindex(logs.shape):
        logs[n, j] = _log_prior(candidates[n], j, constants)
    return logs


def _constants(priors: Priors, parameters: Parameters) -> tuple[float, ...]:
    shapes = (float(priors.alpha_delta), float(priors.alpha_0), float(priors.alpha_1))
    rates = (parameters.beta_delta, parameters.beta_0, parameters.beta_1)
    return parameters.nu_g, parameters.tau_g_sq, *shapes, *rates


@kernel(_nrt=False, nogil=False)
def _decide(
    new: np.ndarray,
    old: np.ndarray,
    constants: tuple[float, ...],
    shared: np.ndarray,
    evidence: np.ndarray,
    new_shared: np.ndarray,
    new_evidence: np.ndarray,
    needed: np.ndarray,
    accepted: np.ndarray,
) -> None:
    """Mark the genes that gain enough, and keep their new values and log likelihoods."""
    for j in range(len(needed)):
        gain = new_shared[j] + new_evidence[j] + _log_prior(new, j, constants)
        gain -= shared[j] + evidence[j] + _log_prior(old, j, constants)
        if gain > needed[j]:
            accepted[j], shared[j] = 1, new_shared[j]
            for row in range(len(old)):
                old[row, j] = new[row, j]


@inlined
def _log_prior(genes: np.ndarray, j: int, constants: tuple[float, ...]) -> float:
    """The log density of (g, δ, log σ₀², log σ₁²), up to a constant."""
    nu_g, tau_g_sq, alpha_delta, alpha_0, alpha_1, beta_delta, beta_0, beta_1 = constants
    g, delta, log_0, log_1 = genes[0, j], genes[1, j], genes[2, j], genes[3, j]
    if delta <= 0 or abs(log_0) > _LARGEST_LOG_VARIANCE or abs(log_1) > _LARGEST_LOG_VARIANCE:
        return -np.inf
    return (
        -0.5 * (g - nu_g) * (g - nu_g) / tau_g_sq
        + ((alpha_delta - 1) * math.log(delta) - beta_delta * delta)
        - (alpha_0 * log_0 + beta_0 * math.exp(-log_0))
        - (alpha_1 * log_1 + beta_1 * math.exp(-log_1))
    )


@kernel(_nrt=False)
def _copy_genes(source: np.ndarray, target: np.ndarray, chosen: np.ndarray) -> None:
    """Copy the columns where ``chosen`` is positive."""
    for i in range(len(source)):
        for j in range(0, len(chosen), WIDTH):
            copy_where(load(chosen, j) > 0, source, target, (i, j))
