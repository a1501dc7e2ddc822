"""The one-file HTML report of a clustering. It holds no script, and loads nothing.

Its pictures are SVG and PNG made directly: importing Matplotlib would slow every run.
"""

import base64
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import resources
from typing import Any

import jinja2
import numpy as np
import pandas as pd
from PIL import Image, ImageColor

import cellbits
from cellbits.plots.palette import BLUE, ORANGE, RED, SKY, STATE_SCALE, colours

MAX_DOTS = 15_000
MAX_ROWS, MAX_COLUMNS = 600, 1_200
MAX_CLUSTERS = 200
N_MARKERS = N_DOUBTFUL = 10
SIDE = 1000  # of a map, in SVG units
_CONFIDENCE_BANDS = [(0.95, BLUE), (0.8, SKY), (0.5, ORANGE), (0.0, RED)]


@dataclass(frozen=True)
class Clustering:
    """What the report shows."""

    source: Sequence[str]  # what was read, then notes on it
    settings: Mapping[str, Any]
    cells: pd.DataFrame  # by name: cluster (0, 1, ...), confidence
    layout: np.ndarray  # cells × 2
    shown: np.ndarray  # positions of the cells to draw
    states: pd.DataFrame
    cluster_count_posterior: pd.Series
    markers: pd.DataFrame
    convergence: Any


def render_report(result: Clustering) -> str:
    """The report as HTML. Every name in it is escaped."""
    source = resources.files(__package__).joinpath("report.html.j2").read_text(encoding="utf-8")
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    clusters = _clusters(result)
    return environment.from_string(source).render(
        result=result,
        version=cellbits.__version__,
        n_clusters=len(clusters),
        clusters=clusters[:MAX_CLUSTERS],
        maps=_maps(result, clusters),
        side=SIDE,
        heat_map=_heat_map(result, clusters),
        scale=STATE_SCALE,
        counts=result.cluster_count_posterior.nlargest(15).sort_index(),
        doubtful=result.cells.nsmallest(N_DOUBTFUL, "confidence").query("confidence < 0.95"),
    )


def _clusters(result: Clustering) -> list[dict[str, Any]]:
    summary = result.cells.groupby("cluster")["confidence"].agg(["size", "mean"])
    markers = dict(iter(result.markers.groupby("cluster")))
    palette = colours(summary.index.max() + 1)
    return [
        {
            "name": name,
            "colour": palette[name],
            "size": size,
            "confidence": confidence,
            "n_markers": len(markers.get(name, ())),
            "markers": markers.get(name, result.markers[:0])[:N_MARKERS].to_dict("records"),
        }
        for name, size, confidence in summary.itertuples()
    ]


def _maps(result: Clustering, clusters: list[dict[str, Any]]) -> dict[str, Any]:
    """Each colour's dots as one SVG path of strokes with no length."""
    places, cells = result.layout[result.shown], result.cells.iloc[result.shown]
    centred = places - (places.min(axis=0) + places.max(axis=0)) / 2
    pixels = (SIDE / 2 + 0.46 * SIDE * centred / (np.abs(centred).max() or 1)).round().astype(int)
    labels, confidence = cells["cluster"].to_numpy(), cells["confidence"].to_numpy()

    def dots(chosen: np.ndarray) -> str:
        return "".join(f"M{x} {y}h0" for x, y in pixels[chosen].tolist())

    def name_place(chosen: np.ndarray) -> tuple[int, int]:
        """On the cluster's central dot; beside it, if the name would hide the cluster."""
        own = pixels[chosen]
        gaps = np.abs(own - np.median(own, axis=0)).sum(axis=1)
        x, y = own[gaps.argmin()]
        return x, y if np.median(gaps) > 25 else abs(y - 65) + 20

    drawn = [(c, labels == c["name"]) for c in clusters if c["name"] in labels]
    band = np.sum([confidence < floor for floor, _ in _CONFIDENCE_BANDS[:-1]], axis=0)
    return {
        "dot": round(float(np.clip(330 / len(pixels) ** 0.45, 5, 22))),
        "by_cluster": [(cluster["colour"], dots(own)) for cluster, own in drawn],
        "names": [(cluster["name"], *name_place(own)) for cluster, own in drawn[:30]],
        "by_confidence": [
            (floor, colour, dots(band == number))
            for number, (floor, colour) in enumerate(_CONFIDENCE_BANDS)
        ],
    }


def _heat_map(result: Clustering, clusters: list[dict[str, Any]]) -> dict[str, Any]:
    """Cells by cluster, and each gene beside the cluster in which it is most often on."""
    labels = result.cells["cluster"].to_numpy()
    cells = result.shown[np.argsort(labels[result.shown], kind="stable")]
    cells = cells[np.linspace(0, len(cells) - 1, min(len(cells), MAX_ROWS)).round().astype(int)]
    states = result.states.iloc[cells]
    means = states.groupby(labels[cells]).mean().to_numpy()
    genes = np.lexsort((means.mean(axis=0), means.argmax(axis=0)))
    genes = genes[:: -(-len(genes) // MAX_COLUMNS)]

    levels = 32
    image = Image.fromarray((states.to_numpy()[:, genes] * (levels - 1)).round().astype(np.uint8))
    stops = np.array([ImageColor.getrgb(colour) for colour in STATE_SCALE]).T
    grid, known = np.linspace(0, 1, levels), np.linspace(0, 1, len(STATE_SCALE))
    image.putpalette(np.array([np.interp(grid, known, part) for part in stops], "u1").T.tobytes())
    png = io.BytesIO()
    image.save(png, "png")
    rows = np.bincount(labels[cells], minlength=labels.max() + 1)
    return {
        "png": base64.b64encode(png.getvalue()).decode(),
        "n_cells": len(cells),
        "n_genes": len(genes),
        "genes": states.columns[genes] if len(genes) <= 60 else [],
        "bands": [(c, rows[c["name"]] / len(cells)) for c in clusters if rows[c["name"]]],
    }
