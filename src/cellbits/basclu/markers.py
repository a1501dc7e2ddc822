"""Marker genes, with posterior probabilities and a Bayesian false discovery rate."""

import numpy as np
import pandas as pd

from cellbits.basclu.partitions import contingency


def marker_table(
    draws: np.ndarray, rho: list[np.ndarray], labels: np.ndarray, genes: pd.Index, min_gap: float
) -> pd.DataFrame:
    """Every cluster and gene, with P(on inside − on outside > ``min_gap``).

    In a draw, the on-probability inside a cluster is the mean π of the components that its cells
    sit in. Cells of one component share one π however they are labelled, so a cut through a
    uniform population finds no markers, although the cut was made from the same data.
    """
    sizes = np.bincount(labels)[:, None]
    exceeds, inside, outside = np.zeros((3, len(sizes), len(genes)))
    for draw, levels in zip(draws, rho, strict=True):
        on = contingency(labels, draw) @ ((1 + levels[:, : len(genes)]) / 2)
        here = on / sizes
        elsewhere = (on.sum(axis=0) - on) / (len(labels) - sizes) if len(sizes) > 1 else here
        exceeds += here - elsewhere > min_gap
        inside += here
        outside += elsewhere
    columns = {"probability": exceeds, "on_inside": inside, "on_outside": outside}
    return pd.DataFrame(
        {
            "cluster": np.repeat(np.arange(len(sizes)), len(genes)),
            "gene": np.tile(genes, len(sizes)),
        }
        | {name: sums.ravel() / len(draws) for name, sums in columns.items()}
    )


def discoveries(table: pd.DataFrame, fdr: float) -> pd.DataFrame:
    """The longest list of the most probable rows whose expected share of errors is ``fdr``."""
    gap = table["on_inside"] - table["on_outside"]
    ranked = table.iloc[np.lexsort((-gap, -table["probability"]))]
    ranked = ranked.assign(fdr=(1 - ranked["probability"]).expanding().mean())
    # The rate alone would let many certain markers carry improbable ones into the list.
    kept = ranked[(ranked["fdr"] <= fdr) & (ranked["probability"] >= min(0.5, 1 - fdr))]
    return kept.sort_values("cluster", kind="stable", ignore_index=True)
