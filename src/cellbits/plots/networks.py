"""Boolean networks: influence graphs, states, and what inference made of them."""

from collections.abc import Mapping
from textwrap import shorten
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import FancyArrowPatch, Patch
from matplotlib.ticker import MaxNLocator

from cellbits.plots.style import (
    BLUE,
    GREY,
    INK,
    LIGHT,
    OFF,
    ON,
    RED,
    UNDETERMINED,
    colours,
    figure,
    styled,
)

_BITS = ListedColormap([OFF, ON]).with_extremes(bad=UNDETERMINED)
_MAX_NAMES = 45


@styled
def plot_influence_graph(edges: pd.DataFrame, *, height: float = 4.5) -> Figure:
    """Arrows activate and bars inhibit. A large graph names only its main regulators."""
    fig, ax = figure(height=height)
    _draw_graph(ax, edges)
    signs = [
        Line2D([], [], color=BLUE, label="activates"),
        Line2D([], [], color=RED, label="inhibits"),
    ]
    fig.legend(handles=signs, loc="outside lower center", ncols=2)
    return fig


@styled
def plot_bits(tables: Mapping[str, pd.DataFrame], *, height: float = 3.6) -> Figure:
    """Titled tables of states × nodes side by side, each with its nodes running down."""
    widths = [len(table) + 2 for table in tables.values()]
    fig, axes = figure(1, len(tables), height=height, squeeze=False, width_ratios=widths)
    for ax, (title, table) in zip(axes[0], tables.items(), strict=True):
        _draw_bits(ax, table)
        ax.set_title(title, parse_math=False)
        if ax is not axes[0, 0]:
            ax.set_yticks([])
    key = {"on": ON, "off": OFF}
    if any(table.isna().any(axis=None) for table in tables.values()):
        key["undetermined"] = UNDETERMINED
    handles = [Patch(color=colour, label=name) for name, colour in key.items()]
    fig.legend(handles=handles, loc="outside lower center", ncols=3)
    return fig


@styled
def plot_model(
    edges: pd.DataFrame, states: pd.DataFrame, steps: pd.DataFrame, cells: pd.DataFrame, points: Any
) -> Figure:
    """A network, its lineage, and its cells' embedding by ``step`` and by ``branch``."""
    fig, ((graph, trace), (by_step, by_branch)) = figure(
        2, 2, height=7, height_ratios=[4, 3], width_ratios=[5, 4]
    )
    _draw_graph(graph, edges)
    graph.set_title("influence graph")
    _draw_bits(trace, states.reset_index(drop=True))
    branches = steps.reset_index(drop=True).groupby("branch", sort=False).indices
    for rows in branches.values():
        trace.axvline(rows[0] - 0.5, color="white", linewidth=2.5)
    trace.set_xticks([rows.mean() for rows in branches.values()], list(branches))
    trace.tick_params(axis="x", rotation=90 * (len(branches) > 3))
    trace.set_title("states (blue is on)")

    drawn = by_step.scatter(*points.T, c=cells["step"], s=7, linewidths=0)
    scale = by_step.inset_axes((0.15, -0.07, 0.7, 0.035))
    fig.colorbar(drawn, scale, orientation="horizontal", ticks=MaxNLocator(6, integer=True))
    for name, colour in zip(branches, colours(len(branches)), strict=True):
        members = (cells["branch"] == name).to_numpy()
        by_branch.scatter(*points[members].T, color=colour, s=7, linewidths=0, label=name)
    by_branch.legend(markerscale=2, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=3)
    by_step.set(title="cells by step", xticks=[], yticks=[])
    by_branch.set(title="cells by branch", xticks=[], yticks=[])
    return fig


@styled
def plot_cell_types(
    points: Any, labellings: Mapping[str, pd.Series], pseudotime: pd.Series
) -> Figure:
    """Cells under each titled labelling, in shared colours with NaN in grey, then by pseudotime."""
    fig, axes = figure(1, len(labellings) + 1, height=3.3)
    # The last labelling's names come first, and so have the colours that `plot_tree` gives them.
    in_order = [labels.dropna().astype(str).sort_values() for labels in labellings.values()]
    names = pd.concat(in_order[::-1]).unique()
    key = dict(zip(names, colours(len(names)), strict=True))
    x, y = np.asarray(points)[:, :2].T
    for ax, (title, labels) in zip(axes, labellings.items(), strict=False):
        order = np.argsort(labels.notna().to_numpy(), kind="stable")
        shades = [key.get(label, LIGHT) for label in labels.iloc[order]]
        ax.scatter(x[order], y[order], c=shades, s=4, linewidths=0)
        ax.set(title=title, xticks=[], yticks=[])
    drawn = axes[-1].scatter(x, y, c=pseudotime, s=4, linewidths=0)
    axes[-1].set(title="pseudotime", xticks=[], yticks=[])
    fig.colorbar(drawn, shrink=0.8)
    handles = [Patch(color=colour, label=name) for name, colour in key.items()]
    fig.legend(
        handles=handles, loc="outside lower center", ncols=6, columnspacing=1, handlelength=1
    )
    return fig


@styled
def plot_frequencies(frequencies: Mapping[str, pd.Series], n_networks: int) -> Figure:
    """How many genes, or edges, appear in one network of an ensemble, in two, and so on."""
    fig, axes = figure(1, len(frequencies), height=2.6, squeeze=False)
    for ax, (what, shares) in zip(axes[0], frequencies.items(), strict=True):
        ax.hist(shares * n_networks, np.arange(n_networks + 1) + 0.5, color=BLUE, rwidth=0.8)
        ax.set(xlabel=f"networks that have it, of {n_networks}", ylabel=what)
    return fig


@styled
def plot_enrichment(terms: pd.DataFrame, fdr: float = 0.05) -> Figure:
    """A bar for each term's p-value, blue where its ``q`` is within the false discovery rate."""
    fig, ax = figure(height=0.9 + 0.26 * len(terms))
    names = [shorten(term.partition("_")[2].replace("_", " ").lower(), 55) for term in terms.index]
    shades = np.where(terms["q"] <= fdr, BLUE, LIGHT)
    bars = ax.barh(range(len(terms)), -np.log10(terms["p"]), color=shades, tick_label=names)
    ax.bar_label(bars, [f"q = {q:.2g}" for q in terms["q"]], padding=3, fontsize=8)
    ax.set(xlabel="−log₁₀ p")
    ax.margins(x=0.2, y=0.02)
    ax.invert_yaxis()
    return fig


def _draw_bits(ax: Axes, table: pd.DataFrame) -> None:
    ax.imshow(table.T.astype(float), cmap=_BITS, vmin=0, vmax=1, aspect="auto")
    named = table.shape[1] <= _MAX_NAMES
    names = list(table.columns) if named else []
    ax.set_yticks(range(len(names)), names, fontsize=8, parse_math=False)
    if table.index.dtype.kind in "iu":
        ax.set_xlabel(table.index.name or "")
        ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
    else:
        ax.set_xticks(
            range(len(table)), list(table.index), rotation=45, ha="right", parse_math=False
        )
    ax.vlines(np.arange(1, len(table)) - 0.5, *ax.get_ylim(), color="white", linewidth=0.4)
    ax.set_ylim(table.shape[1] - 0.5, -0.5)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)


def _draw_graph(ax: Axes, edges: pd.DataFrame) -> None:
    graph = nx.Graph(zip(edges["source"], edges["target"], strict=True))
    small = len(graph) <= _MAX_NAMES
    distances = dict(nx.all_pairs_shortest_path_length(graph))
    apart = max((max(row.values()) for row in distances.values()), default=0) / 2 + 1
    lengths = {a: {b: distances[a].get(b, apart) for b in graph} for a in graph}
    places = nx.kamada_kawai_layout(graph, dist=lengths) if len(graph) else {}
    named = list(graph) if small else []
    for node in [] if small else edges["source"].value_counts().index[:20]:
        if all((abs(places[node] - places[other]) > (0.15, 0.07)).any() for other in named):
            named.append(node)
    marks = {}
    for node, (x, y) in places.items():
        if node in named:
            box = {"boxstyle": "round,pad=0.25", "facecolor": "white", "edgecolor": GREY}
            text = ax.text(x, y, node, ha="center", va="center", size=8, bbox=box, parse_math=False)
            marks[node] = text
        else:
            ax.plot(x, y, "o", color=INK, markersize=2.5)
    ax.update_datalim(list(places.values()))
    ax.margins(0.1)
    ax.autoscale_view()
    ax.axis("off")
    for source, target, sign in edges[["source", "target", "sign"]].itertuples(index=False):
        style: dict[str, Any] = {
            "color": BLUE if sign > 0 else RED,
            "linewidth": 1.1 if small else 0.6,
        }
        if source == target:
            ax.annotate(
                "↻",
                places[source],
                (0, 7),
                textcoords="offset points",
                ha="center",
                color=style["color"],
                size=12,
            )
            continue
        arrow = FancyArrowPatch(
            places[source],
            places[target],
            arrowstyle="-|>" if sign > 0 else "|-|,widthA=0,widthB=0.4",
            connectionstyle=f"arc3,rad={0.1 if sign > 0 else 0.22}",
            patchA=marks[source].get_bbox_patch() if source in marks else None,
            patchB=marks[target].get_bbox_patch() if target in marks else None,
            shrinkB=4 if small else 2,
            mutation_scale=10 if small else 6,
            zorder=4 if small else 1,
            **style,
        )
        ax.add_artist(arrow)
