"""Prior networks: the signed edges that an inferred rule may use."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from cellbits.errors import InputError

COLUMNS = ["source", "target", "sign"]
DOROTHEA_TERMS = "DoRothEA (Garcia-Alonso et al. 2019) is for academic use only."
_HEADERS = {
    "source": ("source", "tf", "regulator", "from"),
    "target": ("target", "to"),
    "sign": ("sign", "mor", "weight", "effect"),
}
_SIGNS = {"+": 1, "activation": 1, "activates": 1, "positive": 1, "?": 0, "unknown": 0}
_SIGNS |= {"-": -1, "inhibition": -1, "inhibits": -1, "negative": -1, "repression": -1}


def as_edges(prior: Any) -> pd.DataFrame:
    """A table or a NetworkX graph as sorted ``source``, ``target``, ``sign``, each edge once.

    A sign is a number, ``+`` or ``-``, or a word such as ``activation``. 0 or ``?`` stands for
    an unknown sign, and gives both edges.
    """
    if not isinstance(prior, pd.DataFrame):
        edges = prior.edges(data="sign") if hasattr(prior, "edges") else prior
        prior = pd.DataFrame(list(edges), columns=COLUMNS)
    headers = {str(column).strip().lower(): column for column in prior}
    table = pd.DataFrame(index=prior.index)
    for name, spellings in _HEADERS.items():
        found = [headers[spelling] for spelling in spellings if spelling in headers]
        if not found:
            raise InputError(
                f"the prior needs the columns source, target and sign; it has no {name} "
                f"among: {', '.join(map(str, prior.columns[:8]))}"
            )
        table[name] = prior[found[0]].astype("string").fillna("").str.strip().astype(object)
        if (blank := table[name] == "").any():
            raise InputError(f"row {blank.idxmax()} of the prior has no {name}")
    if table.empty:
        raise InputError("the prior has no edges")
    words = table["sign"].str.lower().str.replace("−", "-").str.replace(",", ".")
    signs = np.sign(pd.to_numeric(words, errors="coerce")).fillna(words.map(_SIGNS))
    if (unread := signs.isna()).any():
        raise InputError(
            f"row {unread.idxmax()} of the prior has the sign {words[unread].iloc[0]!r}; "
            "write 1, -1, or 0 if it is unknown"
        )
    both = [table[signs >= 0].assign(sign=1), table[signs <= 0].assign(sign=-1)]
    return pd.concat(both).drop_duplicates().sort_values(COLUMNS, ignore_index=True)


def dorothea(organism: str = "mouse", levels: str = "ABC") -> pd.DataFrame:
    """DoRothEA's regulons for ``"mouse"`` or ``"human"``, at confidence ``levels`` A to E.

    DoRothEA is for academic use only; loading it prints a reminder.
    """
    from cellbits.datasets import read_rda_table

    if organism not in ("mouse", "human"):
        raise InputError(f"DoRothEA covers mouse and human, not {organism!r}")
    if not levels or set(levels) - set("ABCDE"):
        raise InputError(f"levels are letters from A to E, such as 'ABC', not {levels!r}")
    table = read_rda_table(f"dorothea/dorothea_{'mm' if organism == 'mouse' else 'hs'}.rda")
    print(DOROTHEA_TERMS)
    return as_edges(table[table["confidence"].isin(list(levels))])


def core_prior(prior: Any, genes: Iterable[str]) -> pd.DataFrame:
    """Cut a database down to a data set, as the scBoolSeq paper does.

    Keep ``genes`` and the factors of the largest strongly connected component, measured or
    not; of the edges among them, keep the largest weakly connected component.
    """
    import networkx as nx

    edges = as_edges(prior)
    graph = nx.DiGraph(zip(edges["source"], edges["target"], strict=True))
    factors = max(nx.strongly_connected_components(graph), key=lambda part: (len(part), min(part)))
    parts = nx.weakly_connected_components(graph.subgraph(factors | set(genes)))
    return edges_among(edges, max(parts, key=lambda part: (len(part), min(part))))


def edges_among(edges: pd.DataFrame, genes: Iterable[str]) -> pd.DataFrame:
    """The edges with both ends among ``genes``."""
    return edges[edges[["source", "target"]].isin(set(genes)).all(axis=1)].reset_index(drop=True)


def genes_of(edges: pd.DataFrame) -> list[str]:
    """Every gene at either end of an edge, sorted."""
    return sorted({*edges["source"], *edges["target"]})
