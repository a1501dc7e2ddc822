"""Questions about a network's rules, put to the answer-set solver clingo."""

import time
from collections.abc import Callable, Iterable

import clingo
import numpy as np
import pandas as pd

from cellbits.networks.dynamics.worker import deadline_after
from cellbits.networks.model.diagram import Diagram, compile_rules
from cellbits.networks.model.network import BooleanNetwork
from cellbits.networks.model.rules import literals

_FIXED_POINTS = """
{ on(N) } :- free(N).
yes(1).
yes(T) :- test(T, R, _, High), on(R), yes(High).
yes(T) :- test(T, R, Low, _), not on(R), yes(Low).
:- root(N, T), on(N), not yes(T).
:- root(N, T), not on(N), yes(T).
#show N : on(N), free(N).
#show.
"""
# A subcube that holds every value that a rule can take on it. The solver keeps the minimal ones.
_TRAP_SPACES = """
1 { can(N, V) : allowed(N, V) } :- root(N, _).
gives(0, 0). gives(1, 1).
gives(T, V) :- test(T, R, Low, _), can(R, 0), gives(Low, V).
gives(T, V) :- test(T, R, _, High), can(R, 1), gives(High, V).
can(N, V) :- root(N, T), gives(T, V).
#show 2 * N + V : can(N, V).
#show.
"""
_MINIMAL = ["--enum-mode=domRec", "--heuristic=Domain", "--dom-mod=5,16"]
# One rule, in a state of the solver's choosing, with one regulator probed at both values.
_INFLUENCES = """
1 { probe(R) : test(_, R, _, _) } 1.
{ on(R) } :- test(_, R, _, _).
seen(R, 1) :- probe(R).
seen(R, 0..1) :- on(R), not probe(R).
yes(1, 0..1).
yes(T, V) :- test(T, R, _, High), seen(R, V), yes(High, V).
yes(T, V) :- test(T, R, Low, _), not seen(R, V), yes(Low, V).
#show (R, 2 * V - 1) : probe(R), root(_, T), yes(T, V), not yes(T, 1 - V).
#show.
"""


def influence_graph(network: BooleanNetwork, *, time_limit: float = 60) -> pd.DataFrame:
    """The signed edges of a network: ``source``, ``target``, ``sign``.

    An edge is there only if, in some state, switching the source changes the target's rule. A
    regulator that activates in one state and inhibits in another has both edges.

    Parameters
    ----------
    time_limit
        Seconds, after which ``TimeoutError`` is raised.
    """
    deadline, edges = deadline_after(time_limit), []
    diagram = compile_rules(network.rules, subcubes=False)
    for index, (node, rule) in enumerate(network.rules.items()):
        used = list(literals(rule))
        if len({name for name, _ in used}) == len(used):  # read once, so the text tells all
            edges += [(name, node, 1 if value else -1) for name, value in used]
            continue
        found: set[str] = set()
        program = _INFLUENCES + _facts(diagram, [index])
        if not _solve(program, ["0", "--enum-mode=brave"], found.update, deadline):
            raise TimeoutError(f"the influence graph was not finished in {time_limit:g} s")
        for source, sign in (map(int, pair.strip("()").split(",")) for pair in found):
            edges.append((network.nodes[source], node, sign))
    frame = pd.DataFrame(edges, columns=["source", "target", "sign"]).astype({"sign": int})
    return frame.sort_values(["target", "source", "sign"], ignore_index=True)


def solve_fixed_points(
    diagram: Diagram, cube: np.ndarray, limit: int, deadline: float
) -> tuple[list[np.ndarray], bool]:
    """Up to ``limit`` fixed points inside a subcube, and whether the search ended in time."""
    given = [f"{'on' if cube[node] == 2 else 'free'}({node})." for node in np.flatnonzero(cube > 1)]
    base, points = (cube == 2).astype(np.int8), []

    def collect(shown: list[str]) -> None:
        points.append(base.copy())
        points[-1][np.array(shown, dtype=np.int64)] = 1

    program = _FIXED_POINTS + _facts(diagram, range(len(cube))) + "".join(given)
    return points, _solve(program, [str(limit)], collect, deadline)


def solve_trap_spaces(
    diagram: Diagram, cube: np.ndarray, limit: int, deadline: float
) -> tuple[list[np.ndarray], bool]:
    """Like :func:`solve_fixed_points`, for the minimal trap spaces; a free node is NaN."""
    allowed = [f"allowed({n},{v})." for v in (0, 1) for n in np.flatnonzero(cube >> v & 1)]
    spaces = []

    def collect(shown: list[str]) -> None:
        can = np.bincount(np.array(shown, dtype=np.int64), minlength=2 * len(cube)).reshape(-1, 2)
        spaces.append(np.where(can.all(axis=1), np.nan, can[:, 1]))

    program = _TRAP_SPACES + _facts(diagram, range(len(cube))) + "".join(allowed)
    # A single state leaves the solver nothing to minimise, and it would say so on stderr.
    options = _MINIMAL if len(allowed) > len(cube) else []
    return spaces, _solve(program, [str(limit), *options], collect, deadline)


def _facts(diagram: Diagram, nodes: Iterable[int]) -> str:
    tested, low, high, root, first = (column.tolist() for column in diagram[:5])
    return "".join(
        f"root({node},{root[node]})."
        + "".join(
            f"test({test},{tested[test]},{low[test]},{high[test]})."
            for test in range(first[node], first[node + 1])
        )
        for node in nodes
    )


def _solve(
    program: str, options: list[str], collect: Callable[[list[str]], None], deadline: float
) -> bool:
    """Solve in the background, awake to Ctrl-C. False if the deadline came first."""
    control = clingo.Control(["--warn=none", *options])
    control.add(program)
    control.ground()
    # One string is far quicker to read than a symbol for each atom.
    with control.solve(on_model=lambda model: collect(str(model).split()), async_=True) as handle:
        while not handle.wait(0.02):
            if time.monotonic() > deadline:
                return False
        return not handle.get().interrupted
