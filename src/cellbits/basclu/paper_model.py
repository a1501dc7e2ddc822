"""The published BasClu model: its data, its start and the moves of its sweep."""

import math
from typing import Any

import numpy as np
from scipy.special import ndtri

from cellbits.basclu import gaussian
from cellbits.basclu.lanes import pad, padded_width
from cellbits.basclu.levels import place_levels
from cellbits.basclu.model import Model
from cellbits.basclu.moves.base_measure import update_beta, update_shifts
from cellbits.basclu.moves.dropout import update_dropout
from cellbits.basclu.moves.genes import update_genes
from cellbits.basclu.moves.hyperparameters import update_hyperparameters
from cellbits.basclu.moves.library_sizes import update_library_sizes
from cellbits.basclu.moves.partition import (
    draw_on_probabilities,
    update_concentration,
    update_partition,
)
from cellbits.basclu.priors import Priors
from cellbits.basclu.proposals import Proposal
from cellbits.basclu.state import Likelihood, State
from cellbits.jit import kernel

N_LEVELS = 6
_LARGEST_LOG_VARIANCE = 25.0  # beyond it, in either direction, float32 gives out
_MOST_STARTING_CLUSTERS = 40


class PaperModel(Model):
    """Log counts ``x`` (cells × genes, NaN for a dropout) with log library sizes ``s``."""

    def __init__(
        self, x: np.ndarray, s: np.ndarray, priors: Priors, random_library_sizes: bool = False
    ) -> None:
        self.n_cells, self.n_genes = x.shape
        self.priors, self.random_library_sizes = priors, random_library_sizes
        self.x, self.s = pad(x, np.nan), np.array([s], np.float64)
        self.seen = pad(x[~np.isnan(x)], np.nan)
        self.weights = np.full((N_LEVELS, padded_width(self.n_genes)), 1 / N_LEVELS, np.float32)
        self.moves = (
            update_shifts,
            update_genes,
            update_dropout,
            update_hyperparameters,
            update_partition,
            update_concentration,
            draw_on_probabilities,
            *([update_library_sizes] if random_library_sizes else []),
            update_beta,
        )

    def start(self, rng: np.random.Generator) -> dict[str, Any]:
        """Genes scattered around their moments, and cells dealt at random to 1 to 40 clusters."""
        expression = np.ma.masked_invalid(self.x[:, : self.n_genes] - self.s.T)
        mean = expression.mean(axis=0).filled(expression.min() if expression.count() else 0.0)
        spread = np.maximum(expression.std(axis=0).filled(1.0), 0.3)
        delta = spread * rng.uniform(1, 2, self.n_genes)
        log_variances = np.log(spread**2 * rng.uniform(0.3, 0.8, (2, self.n_genes)))
        genes = np.vstack([mean - delta / 2, delta, log_variances])
        dropout = self._start_of_dropout(mean, rng)
        parameters = {
            "genes": genes,
            "dropout": dropout,
            "log_detection": gaussian.log_detection(self.seen, dropout),
            "concentration": rng.uniform(0.5, 4),
            "beta_pi": rng.uniform(0.7, 1.4),
            "nu_g": genes[0].mean(),
            "tau_g_sq": genes[0].var() + 1,
            "beta_delta": self.priors.alpha_delta / delta.mean(),
            "beta_0": np.exp(log_variances[0].mean()),
            "beta_1": np.exp(log_variances[1].mean()),
        }
        scales = np.vstack([spread, spread, np.ones((2, self.n_genes))])
        error = 2 / np.sqrt(expression.count(axis=0) + 4)
        proposals = {
            "genes": Proposal.around(genes, error * scales),
            "dropout": Proposal.around(dropout, 4 / math.sqrt(self.n_cells * self.n_genes)),
        }
        if self.random_library_sizes:
            parameters |= {"s": self.s, "tau_s_sq": self.s.var() + 0.1}
            proposals["s"] = Proposal.around(self.s, spread.mean() / math.sqrt(self.n_genes))
        count = rng.integers(min(self.n_cells, _MOST_STARTING_CLUSTERS)) + 1
        return {
            "labels": rng.permutation(self.n_cells) % count,
            "shifts": rng.random((count, self.weights.shape[1])),
            "parameters": parameters,
            "proposals": {name: proposal._asdict() for name, proposal in proposals.items()},
        }

    def _start_of_dropout(self, gene_means: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A probit line through each entry's dropping out against its expected log count."""
        x = self.x[:, : self.n_genes]
        expected = (gene_means + self.s.T).ravel()
        order = np.argsort(expected)
        halves = np.array_split(order, 2)
        rates = [(np.isnan(x.ravel()[half]).sum() + 0.5) / (len(half) + 1) for half in halves]
        places = [expected[half].mean() for half in halves]
        slope = np.diff(ndtri(rates))[0] / max(places[1] - places[0], 0.5) * rng.uniform(1, 1.5)
        return np.array([[slope], [np.mean(ndtri(rates)) - slope * np.mean(places)]])

    def evaluate(self, parameters: dict[str, Any], out: Likelihood) -> None:
        """Write both states' likelihoods under these parameters."""
        s = parameters.get("s", self.s)
        gaussian.evaluate(self.x, s, parameters["genes"], parameters["dropout"], out)

    def likelihood(self, parameters: dict[str, Any]) -> Likelihood:
        out = Likelihood.empty(self.n_cells, self.x.shape[1], self.random_library_sizes)
        self.evaluate(parameters, out)
        return out

    def set_prior(self, state: State) -> None:
        place_levels(state.clusters, 0, state.clusters.count[0], state.parameters["beta_pi"])

    def log_prior_of_genes(self, genes: np.ndarray, parameters: dict[str, Any]) -> np.ndarray:
        """Each gene's log prior density of (g, δ, log σ₀², log σ₁²), up to a constant."""
        priors = self.priors
        shapes = (float(priors.alpha_delta), float(priors.alpha_0), float(priors.alpha_1))
        rates = (parameters["beta_delta"], parameters["beta_0"], parameters["beta_1"])
        return _log_prior(genes, parameters["nu_g"], parameters["tau_g_sq"], *shapes, *rates)

    def named(self, draws: dict[str, np.ndarray]) -> dict[str, tuple[tuple[str, ...], np.ndarray]]:
        g, delta, log_variance_0, log_variance_1 = np.moveaxis(draws["genes"], -2, 0)
        named = {name: ((), draw) for name, draw in draws.items() if draw.ndim == 2} | {
            "gamma1": ((), draws["dropout"][..., 0, 0]),
            "gamma2": ((), draws["dropout"][..., 1, 0]),
            "g": (("gene",), g),
            "delta": (("gene",), delta),
            "sigma0_sq": (("gene",), np.exp(log_variance_0)),
            "sigma1_sq": (("gene",), np.exp(log_variance_1)),
        }
        del named["n_clusters"]  # every component is a cluster
        named["log_likelihood"] = (), draws["log_likelihood"] + named.pop("log_detection")[1]
        if self.random_library_sizes:
            named["s"] = ("cell",), draws["s"][..., 0, :]
        return named


@kernel
def _log_prior(
    genes: np.ndarray,
    nu_g: float,
    tau_g_sq: float,
    alpha_delta: float,
    alpha_0: float,
    alpha_1: float,
    beta_delta: float,
    beta_0: float,
    beta_1: float,
) -> np.ndarray:
    logs = np.empty(genes.shape[1])
    for j in range(len(logs)):
        g, delta, log_0, log_1 = genes[0, j], genes[1, j], genes[2, j], genes[3, j]
        logs[j] = -0.5 * (g - nu_g) ** 2 / tau_g_sq
        logs[j] += (alpha_delta - 1) * np.log(delta) - beta_delta * delta
        logs[j] -= alpha_0 * log_0 + beta_0 * math.exp(-log_0)
        logs[j] -= alpha_1 * log_1 + beta_1 * math.exp(-log_1)
        if delta <= 0 or max(abs(log_0), abs(log_1)) > _LARGEST_LOG_VARIANCE:
            logs[j] = -np.inf
    return logs
