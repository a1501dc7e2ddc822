"""Leap between two peaks of the partition, with each gene free to follow.

The genes' parameters settle where they suit the present partition. Each objects only a little to
another one, but hundreds together refuse it. So each gene gets some *candidates*: its present
parameters, and fresh draws from its proposal. A leap is judged with the candidates summed out,
and then each gene picks one. The shifts, which settle likewise, have their twins for candidates.
"""

import math
from typing import NamedTuple

import numpy as np

from cellbits.basclu.numerics.lanes import aligned
from cellbits.basclu.paper.clusters import MAX_CLUSTERS, tabulate
from cellbits.basclu.paper.fine_grid import fine_log_evidence, twins
from cellbits.basclu.paper.levels import place_levels
from cellbits.basclu.paper.model import Model
from cellbits.basclu.paper.moves.genes import log_priors
from cellbits.basclu.paper.peaks import Leap
from cellbits.basclu.paper.state import State

_N_CANDIDATES = 16
#: The share of sweeps that make this move, which costs as much as several.
_CHANCE = 1 / 16
#: Cells × genes. Beyond it, the candidates' contrasts would take over 128 MB a chain.
_MOST_ENTRIES = 2_000_000


class _Candidates(NamedTuple):
    genes: np.ndarray  #: candidates × 4 × genes
    contrasts: np.ndarray  #: candidates × cells × genes
    log_weights: np.ndarray  #: candidates × genes: log p(θ) ∏ ½ (L₀ + L₁) / proposal(θ)


class _Peak(NamedTuple):
    """What a leap changes."""

    labels: np.ndarray
    shifts: np.ndarray
    beta: float


def leap_between_peaks(model: Model, state: State, rng: np.random.Generator) -> None:
    """Now and then, try each leap that has the partition on one side. The tables go stale."""
    if not state.leaps or model.x.size > _MOST_ENTRIES or rng.random() >= _CHANCE:
        return
    candidates, alpha = _candidates(model, state, rng), state.parameters.concentration
    clusters, beta = state.clusters, state.parameters.beta_pi
    here = _Peak(clusters.labels, clusters.shifts[: state.n_clusters], beta)
    weights = _log_weights(candidates, here)
    height = _log_height(model, here, weights, alpha)
    for leap in state.leaps:
        there = _across(leap, here, rng)
        if there is None:
            continue
        new_weights = _log_weights(candidates, there)
        new_height = _log_height(model, there, new_weights, alpha)
        if math.log(1 - rng.random()) < new_height - height:
            here, weights, height = there, new_weights, new_height
    _pick_genes(model, state, candidates, weights, rng)
    _settle(state, here, rng)


def _candidates(model: Model, state: State, rng: np.random.Generator) -> _Candidates:
    parameters, proposal = state.parameters, state.proposals.genes
    genes = np.concatenate([[parameters.genes], proposal.draws(_N_CANDIDATES - 1, rng)])
    log_weights = log_priors(genes, model.priors, parameters) - proposal.log_density(genes)
    # One that the prior rules out keeps its weight of zero, but must not reach the likelihood.
    genes = np.where(np.isinf(log_weights)[:, None], parameters.genes, genes)
    contrasts = aligned((_N_CANDIDATES, *model.x.shape))
    for n, candidate in enumerate(genes):
        room = state.proposed._replace(contrast=contrasts[n])
        model.likelihood(candidate, parameters.dropout, parameters.s, room)
        log_weights[n] += room.by_gene[: model.n_genes]
    return _Candidates(genes, contrasts, log_weights)


def _across(leap: Leap, peak: _Peak, rng: np.random.Generator) -> _Peak | None:
    """The leap's other side, if the partition is on one. New clusters draw their shifts."""
    [direction] = leap.directions(peak.labels[None])
    if direction == 0:
        return None
    slots, labels = np.unique(leap.placed(peak.labels, int(direction > 0)), return_inverse=True)
    if len(slots) > MAX_CLUSTERS:
        return None
    kept = peak.shifts[slots[slots < len(peak.shifts)]]
    fresh = rng.random((len(slots) - len(kept), kept.shape[1]), np.float32)
    return _Peak(labels, np.vstack([kept, fresh]), peak.beta * math.exp(direction * leap.beta_step))


def _log_weights(candidates: _Candidates, peak: _Peak) -> np.ndarray:
    """Each candidate's weight on this peak, candidates × genes."""
    evidence = fine_log_evidence(candidates.contrasts, *peak)
    return candidates.log_weights + evidence[:, : candidates.log_weights.shape[1]]


def _log_height(model: Model, peak: _Peak, log_weights: np.ndarray, alpha: float) -> float:
    """The log posterior of the partition and of log β_π, with the candidates summed out."""
    best = log_weights.max(axis=0)
    genes = best + np.log(np.exp(log_weights - best).sum(axis=0))
    partition = sum(math.log(alpha) + math.lgamma(size) for size in np.bincount(peak.labels))
    beta = model.priors.a_p * math.log(peak.beta) - model.priors.b_p * peak.beta
    return genes.sum() + partition + beta


def _pick_genes(
    model: Model,
    state: State,
    candidates: _Candidates,
    log_weights: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """Each gene picks a candidate, in proportion to its weight."""
    parameters = state.parameters
    picked = np.argmax(log_weights + rng.gumbel(size=log_weights.shape), axis=0)
    parameters.genes[:] = candidates.genes[picked, :, np.arange(model.n_genes)].T
    model.likelihood(parameters.genes, parameters.dropout, parameters.s, state.likelihood)


def _settle(state: State, peak: _Peak, rng: np.random.Generator) -> None:
    """Put the chain on this peak. Each shift or its twin is picked, by their evidence."""
    clusters, count = state.clusters, len(peak.shifts)
    clusters.labels[:], clusters.count[0] = peak.labels, count
    state.parameters.beta_pi = peak.beta
    options, evidence = (peak.shifts.copy(), twins(peak.shifts)), []
    for shifts in options:
        clusters.shifts[:count] = shifts
        place_levels(clusters, peak.beta)
        tabulate(clusters, state.likelihood.contrast)
        evidence.append(clusters.gene_evidence[:count].copy())
    first = rng.logistic(size=peak.shifts.shape) < evidence[0] - evidence[1]
    clusters.shifts[:count] = np.where(first, *options)
