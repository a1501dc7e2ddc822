"""A differentiation: its tree over the cells, its regulators' states, and their knock-outs."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

from cellbits.plots.style import INK, LIGHT, STATES, colours, figure, styled


@styled
def plot_tree(points: pd.DataFrame, groups: np.ndarray, parents: Mapping[str, str]) -> Figure:
    """Cells on their first two coordinates, and beside them the tree of their groups."""
    names = list(dict.fromkeys([*parents.values(), *parents]))
    leaves = [name for name in parents if name not in parents.values()]
    fig, (cells, tree) = figure(1, 2, height=max(3.2, 0.35 * len(leaves)), width_ratios=[2, 3])
    key = dict(zip(sorted(names, key=str), colours(len(names)), strict=True))
    x, y = points.to_numpy()[:, [0, -1 if points.shape[1] == 1 else 1]].T
    cells.scatter(x, y, c=[key.get(group, LIGHT) for group in groups], s=4, linewidths=0)
    cells.set(xlabel="PC 1", ylabel="PC 2", xticks=[], yticks=[])

    places = {}

    def place(name: str, depth: int) -> float:
        below = [place(child, depth + 1) for child in parents if parents[child] == name]
        places[name] = (depth, float(np.mean(below or [leaves.index(name)])))
        return places[name][1]

    place(names[0], 0)
    for child, parent in parents.items():
        tree.plot(*zip(places[parent], places[child], strict=True), color=LIGHT, zorder=1)
    for name, spot in places.items():
        tree.scatter(*spot, color=key[name], s=110)
        # Neighbours on a trunk take turns above and below it.
        offset = (10, 0) if name in leaves else (0, 14 if spot[0] % 2 else -14)
        align = "left" if name in leaves else "center"
        style = {"textcoords": "offset points", "size": 9, "parse_math": False}
        tree.annotate(name, spot, offset, ha=align, va="center", **style)
    tree.margins(0.12)
    tree.invert_yaxis()
    tree.axis("off")
    return fig


@styled
def plot_probabilities(on: pd.DataFrame) -> Figure:
    """P(on), with groups down and genes across."""
    fig, ax = figure(height=1.2 + 0.22 * len(on))
    fig.colorbar(_draw_shares(ax, on, rotation=90), label="P(on)", aspect=12, pad=0.01)
    return fig


@styled
def plot_losses(table: pd.DataFrame) -> Figure:
    """Knock-outs × fates, with the share of genes that each loses."""
    fig, ax = figure(height=0.9 + 0.28 * len(table), width=4.5)
    _draw_shares(ax, table, rotation=30)
    for (row, column), lost in np.ndenumerate(table.to_numpy()):
        text, colour = "–" if np.isnan(lost) else f"{lost:.2f}", "white" if lost > 0.5 else INK
        ax.text(column, row, text, ha="center", va="center", size=9, color=colour)
    return fig


def _draw_shares(ax: Axes, table: pd.DataFrame, rotation: int) -> AxesImage:
    image = ax.imshow(table, cmap=STATES, vmin=0, vmax=1, aspect="auto")
    align = "center" if rotation == 90 else "right"
    style: dict[str, Any] = {"fontsize": 8, "parse_math": False}
    ax.set_xticks(range(table.shape[1]), table.columns, rotation=rotation, ha=align, **style)
    ax.set_yticks(range(len(table)), table.index, **style)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    return image
