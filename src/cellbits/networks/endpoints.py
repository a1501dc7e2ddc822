"""Where a network ends up: its fixed points and its attractors."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cellbits.errors import InputError
from cellbits.networks.dynamics import trap_space
from cellbits.networks.kernels import BOTH
from cellbits.networks.logic import solve_fixed_points
from cellbits.networks.network import BooleanNetwork, State
from cellbits.networks.peers import asynchronous_attractors, permissive_attractors
from cellbits.networks.worker import SearchStoppedWarning, deadline_after, stream


class Found(NamedTuple):
    """The outcome of a search: a row for each find, and whether there can be no others."""

    states: pd.DataFrame
    complete: bool


def fixed_points(
    network: BooleanNetwork,
    *,
    start: State | None = None,
    limit: int = 1000,
    time_limit: float = 60,
) -> Found:
    """The states that every rule leaves as they are; they are the same in every update mode.

    With ``start``, only those that a most permissive trajectory reaches from there: exactly
    the ones inside its smallest trap space. A search that meets ``limit`` or ``time_limit``
    (in seconds) returns what it has, and warns.
    """
    deadline = _check_limits(limit, time_limit)
    if start is None:
        cube = np.full(len(network), BOTH, dtype=np.int8)
    else:
        cube = trap_space(network.diagram, network.vector(start))
    points, in_time = solve_fixed_points(network.diagram, cube, limit + 1, deadline)
    return _found(network, points, np.int8, "fixed points", limit, None if in_time else time_limit)


def attractors(
    network: BooleanNetwork,
    *,
    mode: str = "most-permissive",
    start: State | None = None,
    limit: int = 1000,
    time_limit: float = 60,
) -> Found:
    """The sets of states that a trajectory never leaves, with NaN for a node that oscillates.

    mpbn finds the ``"most-permissive"`` ones, which are the minimal trap spaces, and AEON the
    ``"asynchronous"`` ones, which is far slower on large networks. ``start`` keeps those
    reachable from there. The limits are those of :func:`fixed_points`. Needs the ``networks``
    extra.
    """
    searches = {"most-permissive": permissive_attractors, "asynchronous": asynchronous_attractors}
    if mode not in searches:
        raise InputError(f"mode must be one of {', '.join(searches)}, not {mode!r}")
    deadline = _check_limits(limit, time_limit)
    bits = None if start is None else network.vector(start)
    rows, in_time = [], True
    try:
        for row in stream(searches[mode], network, bits, limit + 1, deadline=deadline):
            rows.append(row)
    except TimeoutError:
        in_time = False
    return _found(network, rows, float, "attractors", limit, None if in_time else time_limit)


def _check_limits(limit: int, time_limit: float) -> float:
    if limit < 1:
        raise InputError(f"the limit must be at least 1, not {limit}")
    return deadline_after(time_limit)


def _found(
    network: BooleanNetwork, rows: list, dtype: Any, what: str, limit: int, expired: float | None
) -> Found:
    values = np.array(rows[:limit], dtype=dtype).reshape(-1, len(network))
    complete = expired is None and len(rows) <= limit
    if not complete:
        message = (
            f"there are more than {limit:,} {what}; the search stopped at that limit"
            if len(rows) > limit
            else f"the search for {what} stopped at its time limit of {expired:g} s with "
            f"{len(rows):,} found; there may be more"
        )
        warnings.warn(message, SearchStoppedWarning, stacklevel=3)
    ordered = values[np.lexsort(values.T[::-1])[::-1]]
    return Found(pd.DataFrame(ordered, columns=network.nodes), complete)
