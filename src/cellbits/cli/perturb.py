"""``cellbits perturb``: what becomes of each fate in a mutant, of inferred networks or a model."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from cellbits.cli.options import comma_separated
from cellbits.cli.reference_options import check_outputs
from cellbits.errors import InputError

_SHOWN = 10


def perturb(
    networks: Annotated[
        Path,
        Argument(
            metavar="DIR|MODEL",
            help="A folder that network or infer wrote, or a model: .bnet, SBML-qual or BoolODE.",
        ),
    ],
    output: Annotated[
        Path,
        Option("--output", "-o", metavar="OUT.csv", help="The table: perturbation,fate,lost,..."),
    ],
    knock_out: Annotated[
        list[str] | None, Option(metavar="GENES", help="Genes to hold off, as A,B.")
    ] = None,
    force_on: Annotated[list[str] | None, Option(metavar="GENES", help="Genes to hold on.")] = None,
    start: Annotated[
        list[str] | None,
        Option(metavar="NODES", help="Model: the nodes on at the start. [default: its inputs]"),
    ] = None,
    seed: Annotated[int, Option(min=0, help="Model: seeds a start that has to be drawn.")] = 0,
    max_fates: Annotated[int, Option(min=1, help="Model: the most fixed points to follow.")] = 16,
    time_limit: Annotated[float, Option(help="Model: seconds for each search.")] = 60,
) -> None:
    """Predict which fates a mutant loses, or rank the factors that each fate needs.

    The genes that you name make one mutant. "lost" is the share of the fate's own genes, off in
    the root and on in the fate, that no longer come on; for a folder from network, each counts
    by how far it rises. With no gene, each is knocked out in turn, and every factor of a folder
    gets a "score" that joins its expression, its targets' activity and its loss. A model's fates
    have the names that synthesize gives them.
    """
    from cellbits import io
    from cellbits.networks.dynamics.fates import perturb_model
    from cellbits.networks.dynamics.lineage import choose_start
    from cellbits.networks.findings import describe_mutant, describe_ranking, describe_trust
    from cellbits.networks.model.files import read_network
    from cellbits.workflows.network_folder import files_in, read_ensemble

    check_outputs([output], [networks, *files_in(networks)], output)
    off, on = comma_separated(knock_out), comma_separated(force_on)
    if networks.is_dir():
        if start:
            raise InputError("a folder's networks start from its root; --start needs a model")
        ensemble = read_ensemble(networks)
        print(f"Read {networks.resolve().name}: {ensemble!r}")
        table = ensemble.perturb(off, on)
        print(*describe_trust(ensemble.trust(), ensemble.tree.fates), sep="\n")
    else:
        model = read_network(networks)
        print(f"Read a model of {len(model):,} nodes from {networks.name}")
        first = choose_start(model, start and comma_separated(start), seed, print)
        table = perturb_model(model, first, off, on, max_fates=max_fates, time_limit=time_limit)
    io.write_table(table.round(4), output)
    print(*(describe_mutant(table) if off or on else describe_ranking(table, _SHOWN)), sep="\n")
    n_mutants = table["perturbation"].nunique()
    print(f"Wrote {n_mutants:,} mutant{'s' * (n_mutants > 1)} to {output}")
