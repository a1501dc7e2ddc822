"""Update the dropout curve, with the bits and the on-probabilities summed out."""

from typing import TYPE_CHECKING

import numpy as np

from cellbits.basclu.clusters import tabulate
from cellbits.basclu.gaussian import log_detection
from cellbits.basclu.priors import Priors
from cellbits.basclu.proposals import propose
from cellbits.basclu.state import State

if TYPE_CHECKING:
    from cellbits.basclu.paper_model import PaperModel


def update_dropout(model: "PaperModel", state: State, rng: np.random.Generator) -> None:
    """One Metropolis–Hastings step on (γ₁, γ₂)."""
    parameters, old, new = state.parameters, state.likelihood, state.proposed
    dropout, needed = propose(parameters["dropout"], *state.proposals["dropout"], rng)
    model.evaluate(parameters | {"dropout": dropout}, new)
    evidence = tabulate(state.clusters, new.contrast).sum(axis=0)
    detection = log_detection(model.seen, dropout)
    gain = (new.by_gene + evidence - old.by_gene - state.evidence).sum()
    gain += detection + _log_prior(dropout, model.priors)
    gain -= parameters["log_detection"] + _log_prior(parameters["dropout"], model.priors)
    if gain > needed[0]:
        parameters.update(dropout=dropout, log_detection=detection)
        state.likelihood, state.proposed, state.evidence = new, old, evidence


def _log_prior(dropout: np.ndarray, priors: Priors) -> float:
    gamma1, gamma2 = dropout.ravel().tolist()
    return -0.5 * (
        (gamma1 - priors.nu_1) ** 2 / priors.tau_1_sq
        + (gamma2 - priors.nu_2) ** 2 / priors.tau_2_sq
    )
