"""Give the clusters of a clustering the user's names, or the suggested ones."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from cellbits.errors import InputError, some
from cellbits.io.tables import read_pairs, read_table
from cellbits.workflows.cluster_folder import Clustering
from cellbits.workflows.states_report import suggestions


class Names(NamedTuple):
    """New names, by the number or present name of a cluster, and by the number of a subtype."""

    clusters: dict[str, str]
    subtypes: dict[str, str]


def read_new_names(paths: Iterable[Path]) -> Names:
    """From tables that have the column ``name``, and ``cluster`` or ``subtype``."""
    names = Names({}, {})
    for path in paths:
        if "subtype" in read_table(path).columns.str.lower():
            names.subtypes.update(read_pairs(path, "subtype", "name"))
        else:
            names.clusters.update(read_pairs(path, "cluster", "name"))
    if "-1" in [*names.clusters.values(), *names.subtypes.values()]:
        raise InputError("no cluster can be named -1, which marks the cells that are in none")
    return names


def with_names(clustering: Clustering, names: Names) -> Clustering:
    """Rename clusters, and then subtypes. Cells that get one name become one cluster."""
    if not any(names):
        return clustering
    model, n_clusters = clustering.model, clustering.settings.get("clusters")
    present, numbers, subtypes = (
        pd.Series(labels).astype(str).where(model.labels_ >= 0)
        for labels in (
            clustering.labels,
            model.cut(n_clusters) if n_clusters else model.labels_,
            model.subtypes_,
        )
    )
    for level, known in {"clusters": {*present, *numbers}, "subtypes": {*subtypes}}.items():
        if unknown := getattr(names, level).keys() - known:
            raise InputError(f"the names are of {level} that do not exist: {some(sorted(unknown))}")
    in_use = set(present)
    by_number = {key: name for key, name in names.clusters.items() if key not in in_use}
    labels = present.astype(object)
    for keys, new in [(numbers, by_number), (present, names.clusters), (subtypes, names.subtypes)]:
        labels = labels.mask(keys.isin(new), keys.map(new))
    return clustering.named(labels.fillna("-1").to_numpy())


def with_suggested_names(clustering: Clustering) -> Clustering:
    """Name the clusters that still go by a number. Those that would share a name stay apart."""
    if clustering.markers is None:
        raise InputError("there are no suggestions to use without a table of markers")
    genes = clustering.model.gene_states(clustering.labels)
    present = genes.groups.astype(str)
    found = {
        number: suggestion.name
        for number, suggestion in zip(present, suggestions(genes, clustering.markers), strict=True)
        if number.isdecimal() and suggestion and suggestion.name
    }
    taken = [*found.values(), *present]
    unique = {k: name if taken.count(name) == 1 else f"{name} ({k})" for k, name in found.items()}
    return with_names(clustering, Names(unique, {}))
