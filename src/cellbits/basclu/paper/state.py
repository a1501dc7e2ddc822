"""What a chain holds between moves."""

from copy import deepcopy
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cellbits.basclu.paper.changes import Changes
from cellbits.basclu.paper.clusters import new_clusters
from cellbits.basclu.paper.emission import log_detection
from cellbits.basclu.paper.model import Model
from cellbits.basclu.paper.peaks import Leap
from cellbits.basclu.paper.proposals import Proposals
from cellbits.jit import kernel


@dataclass
class Parameters:
    """Everything that is sampled, but for the clusters. The names are the paper's."""

    genes: np.ndarray  #: 4 × genes: g, δ, log σ₀² and log σ₁²
    dropout: np.ndarray  #: 2 × 1: γ₁ and γ₂
    s: np.ndarray  #: 1 × cells; the given log library sizes, unless they are random
    tau_s_sq: float
    concentration: float
    beta_pi: float
    nu_g: float
    tau_g_sq: float
    beta_delta: float
    beta_0: float
    beta_1: float


class Position(NamedTuple):
    """The least that fixes a state, small enough to be sent or saved."""

    labels: np.ndarray
    shifts: np.ndarray  #: clusters × genes
    parameters: Parameters
    proposals: Proposals
    changes: Changes = Changes.of([])
    leaps: tuple[Leap, ...] = ()


class State:
    """A position, with all that follows from it. Moves update it in place."""

    #: Each gene's log evidence, summed over clusters, at the start of the sweep.
    evidence: np.ndarray
    #: Of the data with the bits and the levels summed out, when they last were.
    log_likelihood: float
    #: The latest draw of π, clusters × genes: as log t = β_π log(1 − π), and as ρ = 2π − 1.
    log_place: np.ndarray
    rho: np.ndarray

    def __init__(self, model: Model, position: Position) -> None:
        self.parameters = p = deepcopy(position.parameters)
        self.proposals, self.changes = position.proposals, position.changes
        self.leaps = position.leaps
        self.clusters = new_clusters(position.labels, position.shifts)
        self.likelihood = model.likelihood(p.genes, p.dropout, p.s)
        self.log_detection = log_detection(model.seen, p.dropout)
        #: Room for the likelihood of a proposal, and for its tables.
        self.proposed = model.room()
        self.proposed_clusters = self.clusters.with_own_tables()

    @property
    def n_clusters(self) -> int:
        """How many clusters hold cells."""
        return int(self.clusters.count[0])

    def note_log_likelihood(self) -> None:
        """Set `log_likelihood`, from tables that are up to date."""
        evidence = self.clusters.evidence[: self.n_clusters]
        self.log_likelihood = (
            self.log_detection + sum_of(self.likelihood.by_gene) + sum_of(evidence)
        )

    def position(self) -> Position:
        """Where the chain stands."""
        shifts = self.clusters.shifts[: self.n_clusters].copy()
        learnt = self.proposals, self.changes, self.leaps
        return Position(self.clusters.labels, shifts, self.parameters, *learnt)


@kernel(_nrt=False, nogil=False, fastmath={"reassoc"})
def sum_of(values: np.ndarray) -> float:
    """In double precision, and without the 5 µs that NumPy takes to begin."""
    result = 0.0
    for value in values.flat:
        result += value
    return result
