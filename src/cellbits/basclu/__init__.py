"""BasClu: cluster cells by the hidden on/off states of their genes."""

from cellbits.basclu.simulation import SCENARIOS, simulate_scenario

__all__ = ["SCENARIOS", "simulate_scenario"]
