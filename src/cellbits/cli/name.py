"""``cellbits name``: name the clusters of a finished folder, without fitting again."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from cellbits.cli.groups import (
    Markers,
    NameTables,
    UseSuggestions,
    markers_name,
    print_groups,
    print_lacking,
)
from cellbits.cli.startup import skip_unused_imports
from cellbits.errors import InputError


def name(
    folder: Annotated[Path, Argument(metavar="DIR", help="The folder that cluster wrote.")],
    names: NameTables = None,
    markers: Markers = None,
    use_suggestions: UseSuggestions = False,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="DIR", help="Write here, and leave the folder as it is."),
    ] = None,
) -> None:
    """Name the clusters or subtypes in a folder from cluster, or suggest names for them.

    The labels, the tables, the report, result.h5ad and the model all take the names. Nothing is
    fitted again, and the numbers go on working, so you can correct a table and repeat the command.
    """
    skip_unused_imports()

    from dataclasses import replace

    from cellbits import io
    from cellbits.states.marker_tables import read_markers
    from cellbits.workflows.cluster_folder import Clustering, cluster_files
    from cellbits.workflows.naming import read_new_names, with_names, with_suggested_names
    from cellbits.workflows.report_tables import REPORT

    if not (names or markers or use_suggestions):
        raise InputError("give --names with your own, or --markers to have some suggested")
    given = read_new_names(names or [])
    clustering, output = Clustering.open(folder), output or folder
    if markers:
        settings = clustering.settings | {"markers": markers_name(markers)}
        clustering = replace(clustering, markers=read_markers(markers), settings=settings)
    # Earlier suggestions go by the clusters' numbers, and may by now be the user's table of names.
    files = cluster_files(suggested=bool(markers), conditions="condition" in clustering.per_cell)
    inputs = [*(names or []), markers]
    io.check_writable(output, folder=True, files=[*files, REPORT], inputs=inputs, owner="cluster")
    clustering = with_names(clustering, given)
    if use_suggestions:
        clustering = with_suggested_names(clustering)
    report = clustering.write(output, files, update=output.resolve() == folder.resolve())
    print_groups(report)
    print_lacking(report, clustering.markers)
    print(f"Wrote {', '.join([REPORT, *files])} to {output}")
