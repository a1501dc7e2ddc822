"""Find genes by symbol or by identifier. Every command and function matches names here."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from cellbits.errors import InputError, some

# These are matched against headings in lower case, without punctuation.
SYMBOL_HEADING = re.compile(r".*symbols?|(external)?(gene|feature)?(short)?names?")
ID_HEADING = re.compile(r"(ensembl)?(gene|feature)?ids?|ensembl|accession")
_ID = r"(ENS[A-Z]*[GT]|FBGN|WBGENE|AT.G)?\d+(\.\d+)?(_PAR_Y)?"
_VERSION = re.compile(r"^(ENS[A-Z]*[GT]\d+)\.\d+$")
# Symbols, also after a genome's name or with R's dot. Then Ensembl's identifiers: those of the
# human proteins, and of the mouse's whole mitochondrial chromosome.
_MITOCHONDRIAL = re.compile(
    r"(?i)((GRC\w+|hg\d+|mm\d+)_)?MT[-:.][a-z]"
    r"|ENSG00000(198(695|712|727|763|786|804|840|886|888|899|938)|212907|228253)"
    r"|ENSMUSG000000643(3[6-9]|[4-6]\d|7[0-2])"
)


def namings(genes: pd.Index, synonyms: pd.Index | None) -> list[pd.Index]:
    """Each way in which these genes are named."""
    return [genes] if synonyms is None else [genes, synonyms]


def match_genes(
    names: Iterable[Any], genes: pd.Index, synonyms: pd.Index | None = None
) -> np.ndarray:
    """The position among ``genes`` of each name, or −1.

    A name is sought among the genes and then their ``synonyms``: first as it is, then in any case
    and without an identifier's version. One that would stand for two genes matches neither.
    """
    wanted = pd.Index(list(names))
    positions = np.full(len(wanted), -1)
    for spelling in (pd.Index, _loosely):
        for known in namings(genes, synonyms):
            if (lost := positions < 0).any():
                positions[lost] = _positions(spelling(wanted[lost]), spelling(known))
    return positions


def find_genes(
    names: Iterable[Any], genes: pd.Index, synonyms: pd.Index | None = None, place: str = "the data"
) -> np.ndarray:
    """As `match_genes`, but every name must be found."""
    wanted = pd.Index([names] if isinstance(names, str) else list(names))
    positions = match_genes(wanted, genes, synonyms)
    unknown = wanted[positions < 0]
    if len(repeated := unknown[unknown.isin(genes)].unique()):
        raise InputError(f"these gene names occur more than once: {some(repeated)}")
    if len(unknown):
        raise InputError(
            f"these genes are not in {place}: {some(unknown)}; it has names like {some(genes[:2])}"
        )
    return positions


def pair_genes(
    genes: pd.Index, synonyms: pd.Index | None, others: pd.Index, other_synonyms: pd.Index | None
) -> np.ndarray:
    """Each gene's position among those of another data set, or −1. None of those is used twice."""
    positions = np.full(len(genes), -1)
    # Symbols change, and identifiers do not.
    for names in sorted(namings(genes, synonyms), key=are_identifiers, reverse=True):
        found = match_genes(names, others, other_synonyms)
        exact = np.asarray(others[found] == names)
        for chosen in (exact, ~exact):
            free = chosen & (positions < 0) & (found >= 0) & ~np.isin(found, positions)
            free[free] = ~pd.Index(found[free]).duplicated(keep=False)
            positions[free] = found[free]
    return positions


def are_identifiers(names: pd.Index) -> bool:
    """Whether most names are a database's identifiers, or mere numbers."""
    return bool(
        names[:: 1 + len(names) // 200].astype(str).str.upper().str.fullmatch(_ID).mean() > 0.5
    )


def is_mitochondrial(genes: pd.Index, synonyms: pd.Index | None = None) -> np.ndarray:
    """Which genes lie on the mitochondrial chromosome, by their symbols or identifiers."""
    texts = (map(str, names.tolist()) for names in namings(genes, synonyms))
    return np.any([np.fromiter(map(_MITOCHONDRIAL.match, own), bool) for own in texts], axis=0)


def synonyms_in(var: pd.DataFrame, column: str | None = None) -> pd.Index | None:
    """Each gene's other name in a table of genes: its symbol, or its identifier.

    A gene whose other name is blank, or is an earlier gene's, keeps its own.
    """
    if column is None:
        heading = SYMBOL_HEADING if are_identifiers(var.index) else ID_HEADING
        plain = {name: re.sub(r"[\W_]", "", str(name).lower()) for name in var}
        column = next((name for name, text in plain.items() if heading.fullmatch(text)), None)
        if column is None:
            return None
    elif column not in var:
        raise InputError(
            f"its genes have no column {column!r}; they have: {some(var, 10) or 'none'}"
        )
    names = var[column].astype("string").fillna("").str.strip()
    unusable = names.isin(["", "nan", "NA", "None"]) | names.duplicated()
    return pd.Index(np.where(unusable, var.index.astype(str), names), dtype=object)


def _loosely(names: pd.Index) -> pd.Index:
    return pd.Index([_VERSION.sub(r"\1", str(name).upper()) for name in names.tolist()])


def _positions(wanted: pd.Index, names: pd.Index) -> np.ndarray:
    single = np.flatnonzero(~names.duplicated(keep=False))
    return np.append(single, -1)[names[single].get_indexer(wanted)]
