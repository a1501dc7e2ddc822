"""One chain: advance it by some sweeps, and keep a bounded number of its draws.

A chain holds plain values, so it can be sent to a worker or saved. Its path depends on its seed
alone, not on how its sweeps are divided among calls.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from cellbits.basclu.paper.changes import Changes
from cellbits.basclu.paper.model import Model
from cellbits.basclu.paper.peaks import Leap, slowest_leaps
from cellbits.basclu.paper.proposals import Proposal, Proposals
from cellbits.basclu.paper.start import random_start
from cellbits.basclu.paper.state import Parameters, Position, State
from cellbits.basclu.paper.sweep import sweep
from cellbits.spacing import evenly_spaced

#: A stage keeps at most this many draws of the parameters from each chain ...
MOST_DRAWS = 640
#: ... and this many of the partition, which are larger.
MOST_PARTITIONS = 80
_COMPARED_PARTITIONS = 20  # of each chain, in search of changes
_SCALARS = ("concentration", "beta_pi", "nu_g", "tau_g_sq", "beta_delta", "beta_0", "beta_1")


class Partition(NamedTuple):
    """A kept draw of the clusters."""

    labels: np.ndarray
    rho: np.ndarray  #: clusters × genes: 2π − 1
    draw: np.ndarray  #: the one record of `draw_type` that goes with it


class Chain(NamedTuple):
    """Where a chain stands, and what it has kept of the present stage."""

    position: Position
    rng: Mapping[str, Any]  #: the state of its bit generator
    draws: np.ndarray  #: a record a draw, with the fields of `draw_type`
    partitions: list[Partition]

    def emptied(self) -> "Chain":
        """The chain without what it has kept."""
        return self._replace(draws=self.draws[:0], partitions=[])

    def contents(self) -> tuple[Any, ...]:
        """The chain as an archive holds it."""
        labels, shifts, parameters, *guesses = self.position
        return (labels, shifts, vars(parameters), *guesses), *self[1:]

    @classmethod
    def from_contents(cls, contents: tuple[Any, ...]) -> "Chain":
        """The reverse of `contents`."""
        (labels, shifts, parameters, guesses, changes, leaps), rng, draws, partitions = contents
        proposals = Proposals(*map(Proposal._make, guesses))
        learnt = proposals, Changes(*changes), tuple(map(Leap._make, leaps))
        position = Position(labels, shifts, Parameters(**parameters), *learnt)
        return cls(position, rng, draws, [*map(Partition._make, partitions)])


def draw_type(model: Model) -> np.dtype:
    """A draw's fields: two summaries of the state, then the parameters that are sampled."""
    parts: list[Any] = [("n_components", np.int64), ("log_likelihood", np.float64)]
    parts += [(name, np.float64) for name in _SCALARS]
    parts += [("dropout", np.float32, (2, 1)), ("genes", np.float32, (4, model.n_genes))]
    if model.random_sizes:
        parts += [("tau_s_sq", np.float64), ("s", np.float32, (1, model.n_cells))]
    return np.dtype(parts)


def fields(draws: np.ndarray) -> tuple[str, ...]:
    """The names in these records."""
    return draws.dtype.names or ()


def start_chain(model: Model, rng: np.random.Generator) -> Chain:
    """A chain at a random start of its own."""
    position = random_start(model, rng)
    return Chain(position, rng.bit_generator.state, np.empty(0, draw_type(model)), [])


def advance(model: Model, sweeps: range, chain: Chain) -> Chain:
    """The chain after these sweeps of a stage, counted from the stage's start."""
    rng = np.random.default_rng(0)
    rng.bit_generator.state = chain.rng
    state, sampled = State(model, chain.position), fields(chain.draws)[2:]
    earlier, draw_gap = _thinned(chain.draws, sweeps, MOST_DRAWS)
    partitions, partition_gap = _thinned(chain.partitions, sweeps, MOST_PARTITIONS)
    draws = np.empty(sweeps.stop // draw_gap, earlier.dtype)
    draws[: len(earlier)] = earlier
    for made in range(sweeps.start + 1, sweeps.stop + 1):
        sweep(model, state, rng)
        if made % draw_gap == 0:
            values = (getattr(state.parameters, name) for name in sampled)
            draws[made // draw_gap - 1] = state.n_clusters, state.log_likelihood, *values
        if made % partition_gap == 0:
            labels = state.clusters.labels.astype(np.uint8)
            partitions.append(Partition(labels, state.rho, draws[[made // draw_gap - 1]]))
    return Chain(state.position(), rng.bit_generator.state, draws, partitions)


def _thinned(kept: Any, sweeps: range, most: int) -> tuple[Any, int]:
    """Thin what was kept before these sweeps, so that ``most`` suffice. Also returns the new gap.

    Gaps are powers of two, so what remains is what would have been kept at the new gap all along.
    """
    old, new = (
        1 << (max(made - 1, 0) // most).bit_length() for made in (sweeps.start, sweeps.stop)
    )
    return kept[new // old - 1 :: new // old], new


def tuned(chains: list[Chain], jumping: bool) -> list[Chain]:
    """The chains, with their proposals refitted to the later draws of them all."""
    later = np.concatenate([chain.draws[len(chain.draws) // 3 :] for chain in chains])
    old = chains[0].position.proposals
    sampled = (name for name in old._fields if name in fields(later))
    new = old._replace(
        **{name: getattr(old, name).adapted(later[name], jumping) for name in sampled}
    )
    changes = chains[0].position.changes
    if jumping:
        latest_first = evenly_spaced(len(chains[0].partitions), _COMPARED_PARTITIONS)[::-1]
        draws = [chain.partitions[n].labels for n in latest_first for chain in chains]
        changes = changes.extended(draws)
    positions = (chain.position._replace(proposals=new, changes=changes) for chain in chains)
    return [chain._replace(position=p) for chain, p in zip(chains, positions, strict=True)]


def with_leaps(chains: list[Chain]) -> list[Chain]:
    """The chains, with leaps across the differences that they are slowest to cross."""
    draws = np.array([[kept.labels for kept in chain.partitions] for chain in chains])
    betas = np.array([[kept.draw["beta_pi"][0] for kept in chain.partitions] for chain in chains])
    leaps = slowest_leaps(chains[0].position.leaps, draws, betas)
    return [chain._replace(position=chain.position._replace(leaps=leaps)) for chain in chains]
