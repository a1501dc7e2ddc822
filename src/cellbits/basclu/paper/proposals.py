"""Metropolis–Hastings proposals for many small, independent blocks of parameters at once."""

import math
from typing import NamedTuple

import numpy as np

from cellbits.jit import kernel

_T_DEGREES = 4.0
#: The share of proposals that jump. While a chain is still climbing, they mostly land behind it.
_FEW_JUMPS, _MANY_JUMPS = 0.15, 0.65
_PRIOR_DRAWS = 6  # the weight of the old covariance, in draws, when a new one is estimated


class Proposal(NamedTuple):
    """A guess at each block's posterior. Values are dimensions × blocks."""

    centre: np.ndarray
    root: np.ndarray  #: blocks × dimensions × dimensions: the covariance's Cholesky factor
    jump_share: float = _FEW_JUMPS

    @classmethod
    def around(cls, values: np.ndarray, steps: np.ndarray | float) -> "Proposal":
        """A first guess, with these standard deviations and no correlations."""
        spreads = np.broadcast_to(steps, values.shape).T
        return cls(values.copy(), np.ascontiguousarray(spreads[:, None] * np.eye(len(values))))

    def adapted(self, draws: np.ndarray, jumping: bool) -> "Proposal":
        """The guess refitted to draws × dimensions × blocks."""
        centre = draws.mean(axis=0, dtype=np.float64)
        deviations = (draws - centre).T
        old = self.root @ self.root.mT
        covariance = (deviations @ deviations.mT + _PRIOR_DRAWS * old) / (len(draws) + _PRIOR_DRAWS)
        share = _MANY_JUMPS if jumping else _FEW_JUMPS
        return Proposal(centre, np.linalg.cholesky(covariance), share)

    def draws(self, n: int, rng: np.random.Generator) -> np.ndarray:
        """Fresh draws from the Student's t that jumps land in, n × dimensions × blocks."""
        n_dimensions, n_blocks = self.centre.shape
        lengths = np.sqrt(_T_DEGREES / rng.chisquare(_T_DEGREES, (n_blocks, 1, n)))
        steps = rng.standard_normal((n_blocks, n_dimensions, n)) * lengths
        return self.centre + (self.root @ steps).T

    def log_density(self, values: np.ndarray) -> np.ndarray:
        """Of that t, up to a constant, for each block of n × dimensions × blocks."""
        whitened = np.linalg.inv(self.root) @ np.ascontiguousarray((values - self.centre).T)
        distance_sq = (whitened**2).sum(axis=1).T
        return -(_T_DEGREES + len(self.centre)) / 2 * np.log(_T_DEGREES + distance_sq)


class Proposals(NamedTuple):
    """A proposal for each of the `Parameters` that is not drawn from its conditional."""

    genes: Proposal
    dropout: Proposal
    s: Proposal


def propose(
    values: np.ndarray, proposal: Proposal, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """New values, and for each block the gain in log posterior above which they are accepted.

    A block either jumps to a fresh draw from a Student's t around the centre, which forgets
    the past in one step, or walks by a step of random length, which also works where that
    guess is poor.
    """
    steps, uniforms = rng.standard_normal(values.shape), rng.random((4, values.shape[1]))
    proposed, whitened, needed = np.empty_like(steps), np.empty(len(values)), np.log(uniforms[3])
    _propose(values, *proposal, steps, uniforms, whitened, proposed, needed)
    return proposed, needed


@kernel(_nrt=False, nogil=False)
def _propose(
    values: np.ndarray,
    centre: np.ndarray,
    root: np.ndarray,
    jump_share: float,
    steps: np.ndarray,
    uniforms: np.ndarray,
    whitened: np.ndarray,
    proposed: np.ndarray,
    needed: np.ndarray,
) -> None:
    n_dimensions, n_blocks = values.shape
    for block in range(n_blocks):
        jumps = uniforms[0, block] < jump_share
        if jumps:
            length = math.sqrt(-2 / math.log(uniforms[1, block] * uniforms[2, block]))  # √(4 / χ²₄)
        else:
            length = 4 * uniforms[1, block] / math.sqrt(n_dimensions)
        before = after = _T_DEGREES
        for d in range(n_dimensions):
            steps[d, block] *= length
            moved = centre[d, block] if jumps else values[d, block]
            residual = values[d, block] - centre[d, block]
            for e in range(d):
                moved += root[block, d, e] * steps[e, block]
                residual -= root[block, d, e] * whitened[e]
            proposed[d, block] = moved + root[block, d, d] * steps[d, block]
            whitened[d] = residual / root[block, d, d]
            before += whitened[d] * whitened[d]
            after += steps[d, block] * steps[d, block]
        if jumps:
            needed[block] += (_T_DEGREES + n_dimensions) / 2 * math.log(before / after)
