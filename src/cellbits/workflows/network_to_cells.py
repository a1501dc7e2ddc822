"""From a Boolean model to synthetic cells that carry their own truth."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cellbits.networks.dynamics import is_fixed_point
from cellbits.networks.lineage import Lineage, NoFixedPointError, random_walks, trace_lineage
from cellbits.networks.network import BooleanNetwork
from cellbits.preprocess.matrix import some
from cellbits.scboolseq import scBoolSeq
from cellbits.workflows.synthetic_cells import synthesize_cells

if TYPE_CHECKING:
    from anndata import AnnData


def follow_model(
    network: BooleanNetwork,
    start: Iterable[str] | None = None,
    *,
    off: Iterable[str] = (),
    on: Iterable[str] = (),
    n_walks: int = 0,
    mode: str = "asynchronous",
    max_steps: int = 1000,
    max_fates: int = 16,
    time_limit: float = 60,
    seed: int = 0,
    report: Callable[[str], None] = print,
) -> Lineage:
    """The states that a model, or its mutant, goes through; ``report`` hears what was done.

    These are the paths to each fixed point, or random walks if ``n_walks`` asks for them or no
    fixed point is within reach. ``start`` names the nodes that are on. By default they are the
    inputs; or a random half, where that would leave the wild type nothing to do. Nodes ``off``
    and ``on`` are held so from the start.
    """
    off, on = list(off), list(on)
    mutant = network.mutate(off=off, on=on)
    if start is None:
        start = network.inputs
        if is_fixed_point(network, start):
            start = network.nodes[np.random.default_rng(seed).random(len(network)) < 0.5]
            report("The default start is a fixed point, so a random one was drawn")
    state = pd.Series(network.vector(start), network.nodes)
    state[off], state[on] = 0, 1
    report(f"On at the start: {some(state.index[state == 1], 8) or 'nothing'}")
    if not n_walks:
        try:
            lineage = trace_lineage(
                mutant, state, max_fates=max_fates, time_limit=time_limit, random_state=seed
            )
            ends = len(lineage.named("fixed point"))
            report(
                f"Followed {len(lineage.states):,} states to {ends} fixed point{'s' * (ends > 1)}"
            )
            return lineage
        except NoFixedPointError:
            report("No fixed point can be reached from there, so the model is walked at random")
    lineage = random_walks(
        mutant, state, n_walks=n_walks or 1, mode=mode, max_steps=max_steps, random_state=seed
    )
    report(f"Walked through {len(lineage.states):,} states, in the {mode} mode")
    return lineage


def synthesize_lineage(
    reference: scBoolSeq, lineage: Lineage, cells_per_state: Any = 100, **options: Any
) -> "AnnData":
    """Cells for each state of a lineage, as :func:`synthesize_cells` makes them.

    ``obs`` also holds each cell's ``branch``, ``step`` and ``kind``, and ``uns["lineage"]`` the
    tree.
    """
    cells = synthesize_cells(reference, lineage.states, cells_per_state, **options)
    steps = lineage.steps.loc[cells.obs["state"]]
    cells.obs["branch"] = pd.Categorical(steps["branch"], steps["branch"].unique())
    cells.obs["step"] = steps["step"].to_numpy()
    cells.obs["kind"] = pd.Categorical(steps["kind"])
    cells.uns["lineage"] = lineage.steps.copy()
    return cells
