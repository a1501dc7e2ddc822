"""The methods that the papers compare against."""

from cellbits.baselines.yardsticks import LeidenGraph, leiden

__all__ = ["LeidenGraph", "leiden"]
