"""``cellbits infer``: Boolean rules from partial states and a prior network."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cellbits.cli.options import Aliases, Prior, comma_separated, read_aliases, read_prior
from cellbits.errors import InputError, some

if TYPE_CHECKING:
    from cellbits.networks.ensemble import Ensemble


def infer(
    states: Annotated[
        Path, typer.Argument(help="A row a state, a column a gene: 1, 0, or empty if undetermined.")
    ],
    prior: Prior,
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder to write.")],
    path: Annotated[
        list[str] | None,
        typer.Option(metavar="A,B,C", help="States that each reach the next. May be repeated."),
    ] = None,
    stable: Annotated[
        list[str] | None,
        typer.Option(metavar="STATE", help="A state that is a fixed point. May be repeated."),
    ] = None,
    keep: Annotated[
        list[str] | None, typer.Option(metavar="GENES", help="Genes that may not be left out.")
    ] = None,
    keep_all: Annotated[bool, typer.Option("--keep-all", help="Leave out no gene.")] = False,
    merge_states: Annotated[
        bool, typer.Option("--merge-states", help="Let states that differ become one, if need be.")
    ] = False,
    alias: Aliases = None,
    ensemble: Annotated[int, typer.Option(min=1, help="How many optimal networks to find.")] = 1,
    max_clauses: Annotated[int, typer.Option(min=1, help="The most ANDs that a rule joins.")] = 8,
    time_limit: Annotated[
        float, typer.Option(help="Seconds for the whole search; then the best so far is kept.")
    ] = 600,
    seed: Annotated[int, typer.Option(min=0, help="Seeds the ensemble.")] = 0,
    genes_in_rows: Annotated[
        bool, typer.Option("--genes-in-rows", help="The table has a row for each gene.")
    ] = False,
) -> None:
    """Infer a Boolean network from states and a prior (needs the networks extra).

    Writes network.bnet, the rules; genes.txt, the kept genes that are not strong constants; and
    the ensemble, with how often each gene and edge appears in it. Ctrl-C keeps the best so far.
    The commands perturb and synthesize take the folder, if the paths form a tree.
    """
    from cellbits import io, networks
    from cellbits.networks.databases import match_names
    from cellbits.networks.dynamics.endpoints import MOST_OTHERS
    from cellbits.workflows.network_folder import INFER_FILES, write_infer_folder

    io.check_writable(output, folder=True, files=INFER_FILES, inputs=[states, prior], owner="infer")
    table = io.read_states(states, nodes_in_rows=genes_in_rows)
    print(f"Read {len(table):,} states × {table.shape[1]:,} genes from {states.name}")
    edges = read_prior(prior)
    genes = networks.genes_of(edges)
    print(f"Read {len(edges):,} edges among {len(genes):,} genes from {Path(prior).name}")
    if prior in networks.PRIORS:
        print(networks.PRIORS[prior])
    aliases = read_aliases(alias)
    known = set(match_names(genes, table, aliases).values())
    if unmatched := [gene for gene in table if gene not in known]:
        print(f"Not in the prior, so ignored (see --alias): {some(unmatched)}")

    best = None

    def report(news: str, result: "Ensemble | None") -> None:
        nonlocal best
        best = result
        print(news, flush=True)

    def write(result: "Ensemble") -> None:
        write_infer_folder(result, output)
        if result.dropped:
            print(f"Left out, so that the rest can fit: {some(result.dropped)}")
        print(f"Wrote {output / 'network.bnet'}: {result!r}")

    try:
        result = networks.infer(
            table,
            edges,
            paths=[comma_separated([steps], table.index) for steps in path or ()],
            stable=comma_separated(stable, table.index),
            keep=genes if keep_all else comma_separated(keep, genes),
            aliases=aliases,
            tell_apart=not merge_states,
            max_clauses=max_clauses,
            n_networks=ensemble,
            time_limit=time_limit,
            random_state=seed,
            on_progress=report,
        )
    except KeyboardInterrupt:
        if best:
            write(best)
        raise
    write(result)
    checks = networks.verify(result)
    if failed := list(checks.loc[~checks["holds"], "requirement"]):
        raise InputError(f"do not use these rules; our check does not confirm that {some(failed)}")
    print(f"Verified: all {len(checks):,} requirements hold")
    if roots := result.specification.roots:
        others = replace(result, models=result.models[:1]).verify().at[1, "other_fixed_points"]
        amount = f"{others} or more" if others >= MOST_OTHERS else others or "none"
        print(f"Other fixed points that {some(roots)} can reach: {amount}")
