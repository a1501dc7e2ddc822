"""The moves on the partition, which every model shares."""

import math

import numpy as np

from cellbits.basclu.clusters import tabulate
from cellbits.basclu.levels import draw_levels
from cellbits.basclu.model import Model
from cellbits.basclu.moves.labels import reassign_cells
from cellbits.basclu.moves.split_merge import split_or_merge
from cellbits.basclu.state import State


def update_partition(model: Model, state: State, rng: np.random.Generator) -> None:
    """Reassign every cell, then propose splits and merges."""
    clusters, contrast = state.clusters, state.likelihood.contrast
    alpha, beta = state.parameters["concentration"], state.parameters.get("beta_pi", 0.0)
    tabulate(clusters, contrast)
    reassign_cells(clusters, contrast, alpha, beta, rng)
    for _ in range(model.split_merge_proposals):
        split_or_merge(clusters, contrast, alpha, beta, rng)


def update_concentration(model: Model, state: State, rng: np.random.Generator) -> None:
    """Draw α given the number of clusters, by the auxiliary variable of Escobar and West."""
    eta = rng.beta(state.parameters["concentration"] + 1, model.n_cells)
    shape, rate = model.priors.a_l + int(state.clusters.count[0]), model.priors.b_l - math.log(eta)
    odds = (shape - 1) / (model.n_cells * rate)
    shape -= rng.random() * (1 + odds) >= odds
    state.parameters["concentration"] = rng.gamma(shape) / rate


def draw_on_probabilities(model: Model, state: State, rng: np.random.Generator) -> None:
    """Draw π from the tables, for the moves that condition on it and for the record."""
    state.level, state.rho = draw_levels(state.clusters, rng)
