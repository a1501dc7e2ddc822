"""Fit the published model to arrays: sample its posterior, and reduce the chains."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cellbits.basclu.numerics.lanes import WIDTH, add_to, aligned, load
from cellbits.basclu.numerics.partitions import by_falling_size
from cellbits.basclu.paper.chains import Chain
from cellbits.basclu.paper.model import Model
from cellbits.basclu.paper.partitions import most_representative
from cellbits.basclu.paper.posterior import Posterior
from cellbits.basclu.paper.priors import Priors
from cellbits.basclu.paper.sampler import Execution, sample
from cellbits.basclu.paper.state import Position
from cellbits.basclu.paper.variables import all_variables, judge
from cellbits.jit import kernel
from cellbits.spacing import evenly_spaced

#: A chain's budget in sweeps × entries, and the entries that cost as much as an empty sweep.
_BUDGET, _OVERHEAD = 3e9, 40_000
_FEWEST_SWEEPS = 160
_ENTRIES_FOR_STATES = 5e8  # draws × cells × genes
_FEWEST_FOR_STATES = 24


class PaperFit(NamedTuple):
    """A fit, with the cells in the caller's order."""

    labels: np.ndarray  #: BasCluS, numbered by falling size
    states: np.ndarray  #: P(z = 1), cells × genes
    posterior: Posterior
    #: The cells in the order in which they were sampled, which depends on their values alone.
    order: np.ndarray


def fit_paper(
    x: np.ndarray,
    s: np.ndarray,
    priors: Priors,
    *,
    random_sizes: bool = False,
    n_chains: int = 4,
    max_sweeps: int | None = None,
    random_state: Any = None,
    execution: Execution | None = None,
) -> PaperFit:
    """Run chains until they converge or have made ``max_sweeps`` sweeps each.

    Parameters
    ----------
    x
        Checked log counts, cells × genes, with NaN for a dropout.
    s
        Each cell's log library size.
    priors
        The constants of the priors.
    random_sizes
        Infer the library sizes too.
    n_chains
        Chains, each from its own start.
    max_sweeps
        By default as many as take the same time at any size, about a minute and a half of one
        core, but at least 160. Leaps can make that two or three times as long.
    random_state
        A seed or a generator.
    execution
        Where the chains run, and their checkpoint, which the caller removes.
    """
    x, execution = np.ascontiguousarray(x, np.float32), execution or Execution()
    order = _canonical_order(x, s)
    model, back = Model(x[order], s[order], priors, random_sizes), np.argsort(order)
    max_sweeps = max_sweeps or max(int(_BUDGET / (x.size + _OVERHEAD)), _FEWEST_SWEEPS)
    fingerprint = ""
    if execution.checkpoint:
        import joblib

        fingerprint = joblib.hash((model, random_state, n_chains, max_sweeps, Position._fields))
    generators = _generators(random_state, n_chains)
    chains, sweeps = sample(model, generators, max_sweeps, execution, fingerprint)

    variables = all_variables(chains, back)
    kept = [partition for chain in chains for partition in chain.partitions]
    partitions = np.array([partition.labels for partition in kept])
    posterior = Posterior(
        np.ascontiguousarray(partitions[:, back]),
        np.vstack([partition.rho[:, : model.n_genes] for partition in kept], dtype=np.float16),
        variables["n_components"].values,
        variables,
        judge(chains, variables, sweeps),
    )
    labels = by_falling_size(most_representative(partitions))
    return PaperFit(labels[back], _states(model, chains)[back], posterior, order)


def _canonical_order(x: np.ndarray, s: np.ndarray) -> np.ndarray:
    """A random-looking order that depends on what the cells hold, and not on their given order."""
    weights = np.sqrt(np.arange(2, x.shape[1] + 2, dtype=np.float32))
    content = np.einsum("ij,j->i", np.nan_to_num(x), weights) + np.float64(s)
    return np.argsort(pd.util.hash_array(content), kind="stable")


def _generators(random_state: Any, n_chains: int) -> list[np.random.Generator]:
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31, size=4)
    seed = np.random.default_rng(random_state).integers(2**63)
    return np.random.default_rng(seed).spawn(n_chains)


def _states(model: Model, chains: list[Chain]) -> np.ndarray:
    """P(z = 1), averaged over draws. The bits themselves are never drawn."""
    sums, room = aligned(model.x.shape), model.room()
    kept = [p for chain in chains for p in chain.partitions]
    used = evenly_spaced(len(kept), max(_ENTRIES_FOR_STATES / sums.size, _FEWEST_FOR_STATES))
    for labels, rho, [draw] in map(kept.__getitem__, used):
        s = draw["s"].astype(float) if model.random_sizes else model.s
        model.likelihood(draw["genes"].astype(float), draw["dropout"].astype(float), s, room)
        _add_bit_probabilities(labels, rho, room.contrast, sums)
    return np.divide(sums, len(used), out=sums)[:, : model.n_genes]


@kernel(_nrt=False)
def _add_bit_probabilities(
    labels: np.ndarray, rho: np.ndarray, contrast: np.ndarray, sums: np.ndarray
) -> None:
    """Add P(z = 1 | π, data) = (1 + ρ)(1 + u) / 2(1 + ρ u) to ``sums``, cells × genes."""
    for i in range(len(labels)):
        for j in range(0, contrast.shape[1], WIDTH):
            level, u = load(rho, (labels[i], j)), load(contrast, (i, j))
            on = (1 + level) * (1 + u)
            add_to(sums, (i, j), on / (on + (1 - level) * (1 - u)))
