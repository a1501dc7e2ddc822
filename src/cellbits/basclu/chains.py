"""One chain: advance it by some sweeps, and keep a bounded number of its draws.

A chain is a dict of plain values, so it can be sent to a worker or saved. Its path depends on
its seed alone, not on how its sweeps are divided among calls.
"""

import math
from typing import Any

import numpy as np

from cellbits.basclu.model import Model, position
from cellbits.basclu.proposals import Proposal
from cellbits.basclu.state import State

Chain = dict[str, Any]

#: A stage keeps at most this many draws of the parameters from each chain ...
MOST_DRAWS = 640
#: ... and this many of the partition, which are larger.
MOST_PARTITIONS = 64


def start_chain(model: Model, rng: np.random.Generator) -> Chain:
    """A chain at a random start of its own."""
    start = model.start(rng)
    return {"position": start, "rng": rng.bit_generator.state, "draws": [], "partitions": []}


def sweep(model: Model, state: State, rng: np.random.Generator) -> None:
    """Make each of the model's moves once."""
    for move in model.moves:
        move(model, state, rng)


def advance(model: Model, sweeps: range, stage_length: int, chain: Chain) -> Chain:
    """The chain after these sweeps of a stage, counted from the stage's start."""
    rng = np.random.default_rng(0)
    rng.bit_generator.state = chain["rng"]
    state = model.restore(chain["position"])
    draws, partitions = [*chain["draws"]], [*chain["partitions"]]
    draw_gap = math.ceil(stage_length / MOST_DRAWS)
    partition_gap = draw_gap * math.ceil(stage_length / draw_gap / MOST_PARTITIONS)
    for number in sweeps:
        sweep(model, state, rng)
        left = stage_length - 1 - number
        if left % draw_gap == 0:
            description = model.describe(state)
            parameters = _parameters(state)
            draws.append(parameters | _summaries(state, description["types"]))
            if left % partition_gap == 0:
                labels = state.clusters.labels.astype(np.uint8)
                partitions.append(
                    {"labels": labels, "rho": state.rho, "parameters": parameters, **description}
                )
    return {
        "position": position(state),
        "rng": rng.bit_generator.state,
        "draws": draws,
        "partitions": partitions,
    }


def _parameters(state: State) -> dict[str, Any]:
    return {
        name: value.astype(np.float32) if isinstance(value, np.ndarray) else float(value)
        for name, value in state.parameters.items()
    }


def _summaries(state: State, types: np.ndarray) -> dict[str, Any]:
    count = int(state.clusters.count[0])
    log_likelihood = state.likelihood.by_gene.sum() + state.clusters.evidence[:count].sum()
    return {
        "n_clusters": int(types.max()) + 1,
        "n_components": count,
        "log_likelihood": float(log_likelihood),
    }


def stacked_draws(chains: list[Chain]) -> dict[str, np.ndarray]:
    """Each parameter's draws, chains × draws × its own shape."""
    names = chains[0]["draws"][0]
    return {
        name: np.array([[d[name] for d in chain["draws"]] for chain in chains]) for name in names
    }


def begin_stage(chains: list[Chain]) -> list[Chain]:
    """Refit the proposals to the later draws of all chains, and discard the draws."""
    proposals = {}
    for name, parts in chains[0]["position"]["proposals"].items():
        later = [d[name] for chain in chains for d in chain["draws"][len(chain["draws"]) // 3 :]]
        proposals[name] = Proposal(**parts).adapted(np.array(later))._asdict()
    return [
        chain
        | {"position": chain["position"] | {"proposals": proposals}, "draws": [], "partitions": []}
        for chain in chains
    ]
