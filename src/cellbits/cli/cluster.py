"""``cellbits cluster``: from a file of counts to labels, markers and a report."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from cellbits.cli.groups import (
    Markers,
    NameTables,
    UseSuggestions,
    markers_name,
    print_checks,
    print_groups,
    print_lacking,
)
from cellbits.cli.options import Counts, Folder, GenesInRows, GeneSymbols, Layer, Threads
from cellbits.cli.startup import skip_unused_imports
from cellbits.errors import InputError

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

    from cellbits.basclu import Priors
    from cellbits.io.opening import OpenFile

CHECKPOINT = "checkpoint.zip"
_LISTED_SIZES = 20


class Preset(StrEnum):
    counts = "counts"
    paper = "paper"


def _count(metavar: str, text: str, least: int = 1, most: int | None = None) -> Any:
    return Option(min=least, max=most, metavar=metavar, help=text)


def _per_cell(text: str) -> Any:
    return Option(
        metavar="COLUMN|FILE",
        help=f"{text}: a column, or a table as FILE[:COLUMN].",
    )


def cluster(
    counts: Counts,
    output: Folder,
    clusters: Annotated[
        int | None, _count("K", "Number of clusters; inferred if not given.", most=1000)
    ] = None,
    seed: Annotated[int, Option(min=0, metavar="S", help="Seed of the random numbers.")] = 0,
    preset: Annotated[
        Preset,
        Option(
            help="counts: our own method, fast; paper: the Bayesian model of Liu, Warren and Zhao "
            "(2019), with its exact sampler."
        ),
    ] = Preset.counts,
    genes_in_rows: GenesInRows = False,
    layer: Layer = None,
    gene_symbols: GeneSymbols = None,
    genes: Annotated[
        str | None,
        Option(metavar="A,B,...|FILE", help="Genes to use: a list, or a file with one a line."),
    ] = None,
    n_genes: Annotated[int | None, _count("N", "Number of variable genes to select.")] = None,
    library_sizes: Annotated[str | None, _per_cell("Totals, for data cut to some genes")] = None,
    batch: Annotated[str | None, _per_cell("Each cell's batch")] = None,
    sample: Annotated[
        str | None, _per_cell("For the report, each cell's sample, if not its batch")
    ] = None,
    condition: Annotated[
        str | None, _per_cell("To test whether the clusters' shares change, each cell's condition")
    ] = None,
    labels: Annotated[str | None, _per_cell("For the report, your own labels to compare")] = None,
    markers: Markers = None,
    names: NameTables = None,
    use_suggestions: UseSuggestions = False,
    show: Annotated[
        str | None, Option(metavar="A,B,...|FILE", help="Genes to plot in the report.")
    ] = None,
    threads: Threads = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Work on this Dask scheduler's workers.")
    ] = None,
    random_library_sizes: Annotated[
        bool, Option("--random-library-sizes", help="Paper preset: infer library sizes too.")
    ] = False,
    prior: Annotated[
        list[str] | None,
        Option(
            metavar="NAME=VALUE", help="Paper preset: a constant of cellbits.Priors; repeatable."
        ),
    ] = None,
    chains: Annotated[int | None, _count("N", "Paper preset: chains.  [default: 4]")] = None,
    max_sweeps: Annotated[
        int | None, _count("N", "Paper preset: sweeps after which a chain gives up.", least=16)
    ] = None,
    checkpoint: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help=f"Paper preset: where progress is kept.  [default: DIR/{CHECKPOINT}]",
        ),
    ] = None,
) -> None:
    """Find cell types: similar cells that differ by genes that are on in one and off in another.

    Writes report.html into DIR, and beside it labels.csv, markers.csv, switches.csv, result.h5ad
    and model.zip. A large .h5ad or a Zarr store is read in chunks, and need not fit in memory. If a
    run of the paper preset is stopped, the same command resumes it and gives the same result.
    """
    skip_unused_imports()

    from cellbits import io
    from cellbits.io.opening import open_file
    from cellbits.io.tables import read_genes
    from cellbits.states.marker_tables import read_markers
    from cellbits.workflows.cluster_folder import Clustering, cluster_files
    from cellbits.workflows.naming import read_new_names, with_names, with_suggested_names
    from cellbits.workflows.report_tables import REPORT

    sampler_options = {
        "--random-library-sizes": random_library_sizes,
        "--prior": prior,
        "--chains": chains,
        "--max-sweeps": max_sweeps,
    }
    inputs = [counts, genes, library_sizes, batch, sample, condition, labels, show, markers]
    inputs += names or []
    files = cluster_files(suggested=bool(markers), conditions=bool(condition))
    io.check_writable(output, folder=True, files=[*files, REPORT], inputs=inputs, owner="cluster")
    sampler: dict[str, Any] = {}
    if preset is Preset.paper:
        checkpoint = checkpoint or output / CHECKPOINT
        io.check_writable(checkpoint, folder=False, inputs=inputs)
        sampler = {
            "priors": _priors(prior) if prior else None,
            "random_library_sizes": random_library_sizes,
            "max_sweeps": max_sweeps,
            "checkpoint": checkpoint,
        } | ({"n_chains": chains} if chains else {})
    elif given := [flag for flag, value in sampler_options.items() if value]:
        raise InputError(
            f"only the paper's sampler takes {' and '.join(given)}; the default model runs no "
            f"chains, so leave {'them' if given[1:] else 'it'} out, or add --preset paper"
        )
    if genes is not None and n_genes is not None:
        raise InputError("give --genes or --n-genes, not both")
    if use_suggestions and not markers:
        raise InputError("--use-suggestions needs --markers")

    given_names = read_new_names(names or [])
    marker_table = read_markers(markers) if markers else None
    data = open_file(counts, genes_in_rows=genes_in_rows, layer=layer, gene_symbols=gene_symbols)
    fitted = _columns(data, library_sizes=library_sizes, batch=batch)
    reported = _columns(data, sample=sample or batch, condition=condition, reference=labels)
    shown = data.matrix.columns(read_genes(show, data.matrix.genes) if show else [])
    print(data.description, flush=True)
    if clusters and clusters > data.adata.n_obs > 1:
        raise InputError(f"--clusters {clusters} is more than the {data.adata.n_obs:,} cells")

    from cellbits.basclu import BasClu

    model = BasClu(
        preset=preset.value,
        n_genes=n_genes,
        genes=None if genes is None else read_genes(genes, data.matrix.genes),
        layer=data.layer,
        n_jobs=threads,
        scheduler=scheduler,
        random_state=seed,
        **sampler,
    )
    model.fit(data.matrix, **fitted)
    settings = {
        "preset": preset.value,
        "clusters": clusters,
        "seed": seed,
        "layer": data.layer,
        "genes": f"{len(model.selected_genes_):,}, {'given' if genes else 'selected'}",
        "library sizes": Path(library_sizes).name if library_sizes else "each cell's total",
        "random library sizes": random_library_sizes or None,
        "batch": batch and Path(batch).name,
        "sample": sample and Path(sample).name,
        "condition": condition and Path(condition).name,
        "markers": markers_name(markers),
        "priors": prior and ", ".join(prior),
        "chains": chains,
        "most sweeps": max_sweeps,
    }
    numbers = model.cut(clusters) if clusters else model.labels_
    source, show_genes = data.description.splitlines(), data.matrix.genes[shown].tolist()
    clustering = Clustering(
        model, data, numbers, source, settings, show_genes, marker_table, reported
    )
    clustering = with_names(clustering, given_names)
    if use_suggestions:
        clustering = with_suggested_names(clustering)
    report = clustering.write(output, files, inputs=names or [])
    print(_summary(numbers))
    if markers:
        print_groups(report)
        print_lacking(report, marker_table)
    print_checks(report)
    for note in model.notes_:
        print(note)
    if sampler and model.convergence_.converged:  # otherwise the fit has warned
        print(model.convergence_.summary)
    print(f"Wrote {', '.join([REPORT, *files])} to {output}")
    if checkpoint and sampler:
        checkpoint.unlink(missing_ok=True)


def _columns(data: "OpenFile", **sources: str | None) -> dict[str, "pd.Series"]:
    """The values for each cell that were asked for, by their role."""
    return {
        role: data.per_cell(source, "groups" if role == "reference" else role)
        for role, source in sources.items()
        if source is not None
    }


def _priors(assignments: list[str]) -> "Priors":
    from dataclasses import fields

    from cellbits.basclu import Priors

    known, values = [field.name for field in fields(Priors)], {}
    for assignment in assignments:
        name, _, value = (part.strip() for part in assignment.partition("="))
        if name not in known:
            raise InputError(f"there is no prior {name!r}; choose from {', '.join(known)}")
        try:
            values[name] = float(value)
        except ValueError:
            raise InputError(f"--prior takes NAME=NUMBER, not {assignment!r}") from None
    return Priors(**values)


def _summary(labels: "np.ndarray") -> str:
    import numpy as np

    sizes = sorted(np.unique(labels[labels >= 0], return_counts=True)[1].tolist(), reverse=True)
    listed = ", ".join(map(str, sizes[:_LISTED_SIZES])) + ", ..." * (len(sizes) > _LISTED_SIZES)
    lines = [f"{len(sizes)} cluster{'s' * (len(sizes) > 1)} of {listed} cells"]
    if droplets := len(labels) - sum(sizes):
        lines.append(f"Near-empty droplets, set aside and labelled -1: {droplets:,}")
    return "\n".join(lines)
