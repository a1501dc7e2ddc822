"""BasClu: cluster cells by the hidden on/off states of their genes."""

from cellbits.basclu.count_simulation import simulate_counts
from cellbits.basclu.estimator import BasClu
from cellbits.basclu.priors import Priors
from cellbits.basclu.simulation import SCENARIOS, simulate_scenario

__all__ = ["SCENARIOS", "BasClu", "Priors", "simulate_counts", "simulate_scenario"]
