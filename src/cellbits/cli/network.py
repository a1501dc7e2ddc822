"""``cellbits network``: from a file of counts to a tree, networks, knock-outs and a report."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from cellbits.cli import options
from cellbits.cli.options import comma_separated, read_aliases
from cellbits.errors import InputError


def network(
    counts: options.Counts,
    root: Annotated[
        str,
        Option(
            metavar="GROUP", help="The group that the others come from, or a gene that marks it."
        ),
    ],
    prior: options.Prior,
    output: options.Folder,
    groups: Annotated[
        str | None,
        Option(
            metavar="COLUMN|FILE",
            help="Each cell's group: a column, or a table as FILE[:COLUMN].  [default: clusters]",
        ),
    ] = None,
    path: Annotated[
        list[str] | None,
        Option(metavar="A,B,C", help="A lineage, in place of the tree found. May be repeated."),
    ] = None,
    states: Annotated[
        Literal["counts", "scboolseq"],
        Option(help="From each group's counts, or the paper's bits pooled by group."),
    ] = "counts",
    alias: options.Aliases = None,
    prior_only: Annotated[
        bool, Option("--prior-only", help="Add no edge for a regulator; break its bits instead.")
    ] = False,
    ensemble: Annotated[int, Option(min=1, max=1000, help="How many networks to draw.")] = 100,
    seed: Annotated[int, Option(min=0, metavar="S", help="Seed of the random numbers.")] = 0,
    genes_in_rows: options.GenesInRows = False,
    layer: options.Layer = None,
    gene_symbols: options.GeneSymbols = None,
    threads: options.Threads = None,
) -> None:
    """Infer Boolean networks that take the root of a differentiation to its fates.

    Finds the tree of groups and their gene states, draws networks from the prior's edges, and
    ranks the factors that each fate needs. Open DIR/report.html first. The commands perturb and
    synthesize take DIR.
    """
    from cellbits import io, networks
    from cellbits.io.opening import open_file
    from cellbits.networks.findings import Findings, describe_ranking
    from cellbits.reports.network import network_page
    from cellbits.workflows.network_fit import infer_network
    from cellbits.workflows.network_folder import NETWORK_FILES, write_network_folder

    io.check_writable(
        output, folder=True, files=NETWORK_FILES, inputs=[counts, prior, groups], owner="network"
    )
    aliases = read_aliases(alias)
    edges = options.read_prior(prior)
    data = open_file(counts, genes_in_rows=genes_in_rows, layer=layer, gene_symbols=gene_symbols)
    labels = None if groups is None else data.per_cell(groups)
    names = [] if labels is None else labels.dropna().unique()
    source = data.description.splitlines()
    source.append(f"Read {len(edges):,} edges from {Path(prior).name}")
    source += [networks.PRIORS[prior]] if prior in networks.PRIORS else []
    print(*source, sep="\n", flush=True)

    fit = infer_network(
        data.matrix,
        labels,
        root=root,
        prior=edges,
        paths=path and [comma_separated([steps], names) for steps in path],
        states=states,
        aliases=aliases,
        add_edges=not prior_only,
        n_networks=ensemble,
        n_jobs=threads,
        random_state=seed,
    )
    settings = {
        "groups": Path(groups).name if groups else "BasClu's clusters",
        "root": root,
        "tree": "given" if path else "found from the cells",
        "states": states,
        "prior": Path(prior).name + ", and no other edge" * prior_only,
        "networks": ensemble,
        "seed": seed,
    }
    found = Findings.of(fit.ensemble, fit.groups, fit.branches)
    report = network_page(found, fit.points, fit.point_groups, source, settings)
    write_network_folder(found, report, output)
    print(*(" → ".join(steps) for steps in fit.ensemble.tree.paths), sep="\n")
    print(*found.tree_doubts(), f"Drew {fit.ensemble!r}", *found.misfits(), sep="\n")
    print(*found.verdict(), "The leading factors of each fate:", sep="\n")
    print(*(f"  {line}" for line in describe_ranking(found.knock_outs, 5)), sep="\n")
    if not found.verified:
        raise InputError("the networks failed their check; please report this, with the data")
    print(f"Wrote report.html, network.bnet and the tables to {output}")
