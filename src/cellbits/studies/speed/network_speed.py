"""How fast the retina's network is inferred, beside BoNesis."""

import tempfile
from pathlib import Path

from cellbits.errors import import_extra
from cellbits.io import write_matrix, write_table
from cellbits.studies.networks import retina
from cellbits.studies.store import Study
from cellbits.studies.timing import COMMAND, best_time, in_new_process, run_measured


def time_inference(pooling: str) -> dict[str, float]:
    """One run of our whole command, checks included, and of BoNesis's core-guided search alone."""
    states, prior = retina.authors_states(pooling), retina.authors_prior()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_matrix(states, folder / "states.csv")
        write_table(prior, folder / "prior.csv")
        options = [f"--path={','.join(path)}" for path in retina.PATHS]
        options += [f"--stable={fate}" for fate in retina.FATES]
        options += [f"--prior={folder / 'prior.csv'}", f"--output={folder / 'out'}"]
        ours = run_measured(COMMAND, "infer", folder / "states.csv", *options)["seconds"]
    # In a notebook's own process, importing BoNesis would set up menus, and say so on the page.
    return {"cellbits": ours, "BoNesis": in_new_process(bonesis_seconds, pooling)}


def bonesis_seconds(pooling: str) -> float:
    """The seconds of BoNesis's search, without its import or set-up."""
    states, prior = retina.authors_states(pooling), retina.authors_prior()
    bonesis = import_extra("bonesis", "networks")
    edges = [(source, target, {"sign": sign}) for source, target, sign in prior.to_numpy()]
    graph = bonesis.InfluenceGraph(edges, maxclause=8, canonic=False, allow_skipping_nodes=True)
    model = bonesis.BoNesis(graph, {name: dict(row.dropna()) for name, row in states.iterrows()})
    at = {name: ~model.obs(name) for name in states.index}
    model.reach(at["RPC"], at["NB1"])
    model.reach(at["NB1"], at["NB2"])
    for fate in retina.FATES:
        model.reach(at["NB2"], model.fixed(at[fate]))
    model.maximize_nodes()
    model.maximize_strong_constants()
    view = bonesis.NonStrongConstantNodesView(model, limit=1, clingo_opt_strategy="usc", quiet=True)
    return best_time(lambda: list(view), 1)


INFERENCE = Study("speed_inference", time_inference, grid={"pooling": ["sum"]})
