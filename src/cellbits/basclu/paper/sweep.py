"""One sweep: each move once, in an order that keeps the posterior."""

import numpy as np

from cellbits.basclu.paper.model import Model
from cellbits.basclu.paper.moves.base_measure import update_beta
from cellbits.basclu.paper.moves.concentration import update_concentration
from cellbits.basclu.paper.moves.dropout import update_dropout
from cellbits.basclu.paper.moves.genes import update_genes
from cellbits.basclu.paper.moves.hyperparameters import update_hyperparameters
from cellbits.basclu.paper.moves.labels import update_labels
from cellbits.basclu.paper.moves.leap import leap_between_peaks
from cellbits.basclu.paper.moves.library_sizes import update_library_sizes
from cellbits.basclu.paper.moves.on_probabilities import draw_on_probabilities
from cellbits.basclu.paper.moves.replay import replay_changes
from cellbits.basclu.paper.moves.split_merge import update_by_split_or_merge
from cellbits.basclu.paper.moves.tables import fill_tables
from cellbits.basclu.paper.state import State

#: The moves that sum π out come before its draw, and those that condition on it after. A leap
#: makes tables of its own, and comes before the usual ones are filled.
MOVES = (
    leap_between_peaks,
    fill_tables,
    update_genes,
    update_hyperparameters,
    update_labels,
    update_by_split_or_merge,
    replay_changes,
    update_concentration,
    draw_on_probabilities,
    update_dropout,
    update_library_sizes,
    update_beta,
)


def sweep(model: Model, state: State, rng: np.random.Generator) -> None:
    """Make each move once."""
    for move in MOVES:
        move(model, state, rng)
