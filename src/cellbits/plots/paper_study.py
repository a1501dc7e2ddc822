"""Figures of the BasClu paper's simulation and real-data studies."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, NullFormatter
from matplotlib.transforms import Bbox

from cellbits.plots.style import (
    BLUE,
    GREY,
    INK,
    LIGHT,
    MEASURED,
    ORANGE,
    PUBLISHED,
    STATES,
    figure,
    styled,
)


@styled
def plot_matrices(matrices: Mapping[str, np.ndarray], scale: str) -> Figure:
    """Cells × genes matrices side by side on one colour scale. The cells come sorted."""
    fig, axes = figure(1, len(matrices), height=3.0, sharey=True, squeeze=False)
    top = max(np.quantile(matrix, 0.99) for matrix in matrices.values())
    for ax, (title, matrix) in zip(axes.flat, matrices.items(), strict=True):
        image = ax.imshow(matrix, cmap=STATES, vmin=0, vmax=top, aspect="auto")
        ax.set(title=title, xlabel="gene")
    axes[0, 0].set(ylabel="cells, by true cluster", yticks=[])
    fig.colorbar(image, ax=axes, label=scale, shrink=0.8)
    return fig


@styled
def plot_against_published(scores: pd.DataFrame) -> Figure:
    """Our NMI against the paper's, a panel for each ``scaling`` and a colour for each method."""
    panels = scores.groupby("scaling", sort=False)
    fig, axes = figure(1, len(panels), height=2.9, sharey=True, squeeze=False)
    for ax, (scaling, panel) in zip(axes.flat, panels, strict=True):
        ax.axline((0, 0), slope=1, color=LIGHT, zorder=0)
        sns.scatterplot(
            panel, x="paper", y="nmi", hue="method", style="method", ax=ax, legend=ax is axes[0, 0]
        )
        ax.set(title=f"Scaling: {scaling}", xlabel="", xlim=(0, 1.04), ylim=(0, 1.04), aspect=1)
    axes[0, 0].set_ylabel("NMI we measured")
    axes[0, 0].legend(loc="lower right", handletextpad=0, borderaxespad=0)
    fig.supxlabel("NMI the paper reports")
    return fig


@styled
def plot_scenario_scores(scores: pd.DataFrame) -> Figure:
    """A panel a method: our mean ``nmi`` and ``sd`` beside ``paper`` and ``paper_sd``."""
    fig, axes = figure(2, 2, height=4.4, sharex=True, sharey=True)
    for ax, (method, rows) in zip(axes.flat, scores.groupby("method"), strict=False):
        for shift, mean, sd, colour, label in (
            (-0.17, "paper", "paper_sd", PUBLISHED, "the paper reports"),
            (0.17, "nmi", "sd", MEASURED, "we measured"),
        ):
            place = rows["scenario"] + shift
            ax.errorbar(place, rows[mean], rows[sd], fmt="o", ms=3.5, lw=1, c=colour, label=label)
        ax.set(title=method, ylim=(0, 1.05), xticks=rows["scenario"])
        ax.grid(axis="y")
    axes[0, 0].legend(loc="lower right")
    fig.supxlabel("scenario")
    fig.supylabel("NMI")
    return fig


@styled
def plot_accuracy_against_time(methods: pd.DataFrame) -> Figure:
    """Each method's ``nmi`` against its ``cpu_seconds``. The index holds the names.

    Settings from one run share a time: a line joins them, and the best is named.
    """
    fig, ax = figure(height=5.0)
    ax.set(xscale="log", xlabel="CPU seconds for one data set", ylabel="mean NMI")
    ax.xaxis.set_major_formatter(FormatStrFormatter("%g"))
    ax.margins(x=0.12, y=0.06)
    named = {}
    for seconds, run in methods.groupby("cpu_seconds"):
        name, best = run["nmi"].idxmax(), run["nmi"].max()
        colour = BLUE if name.startswith("BasClu") else INK
        ax.plot(run["cpu_seconds"], run["nmi"], ".-", color=LIGHT, lw=1)
        ax.plot(seconds, best, "o", color=colour)
        named[name] = seconds, best
    _name_points(ax, named)
    return fig


def _name_points(ax: Axes, points: Mapping[str, tuple[float, float]]) -> None:
    """Write each name on the side of its point where it covers least."""
    ax.figure.draw_without_rendering()  # type: ignore[union-attr]
    taken = [Bbox([xy, xy]).padded(4) for xy in ax.transData.transform(list(points.values()))]
    sides = [
        ((6, 0), "left", "center"),
        ((-6, 0), "right", "center"),
        ((0, 6), "center", "bottom"),
        ((0, -6), "center", "top"),
        ((2, -6), "left", "top"),
        ((-2, 6), "right", "bottom"),
    ]
    for name, point in points.items():
        texts = [
            ax.annotate(name, point, offset, textcoords="offset points", ha=ha, va=va, fontsize=9)
            for offset, ha, va in sides
        ]
        best, *rest = sorted(texts, key=lambda text: text.get_window_extent().count_overlaps(taken))
        taken.append(best.get_window_extent())
        for text in rest:
            text.remove()


@styled
def plot_gene_estimates(estimates: pd.DataFrame) -> Figure:
    """Posterior means against the truth, a panel a parameter; missed intervals in orange."""
    panels = estimates.groupby("symbol", sort=False)
    fig, axes = figure(1, len(panels), height=2.5)
    for ax, (symbol, genes) in zip(axes, panels, strict=True):
        ax.plot(*[np.sort(genes["truth"])] * 2, color=GREY, lw=1)
        for covered, colour, label in ((True, BLUE, "holds"), (False, ORANGE, "misses")):
            rows = genes[genes["covered"] == covered]
            ax.plot(rows["truth"], rows["mean"], ".", ms=3, c=colour, label=f"{label} the truth")
        ax.set(title=symbol, xlabel="true value")
        if genes["mean"].min() > 0 and genes["mean"].max() > 3 * genes["truth"].max():
            ax.set_yscale("log")
            ax.yaxis.set(major_formatter=FormatStrFormatter("%g"), minor_formatter=NullFormatter())
    axes[0].set_ylabel("posterior mean")
    handles, names = axes[0].get_legend_handles_labels()
    names = [f"the 90% interval {name}" for name in names]
    fig.legend(handles, names, loc="outside lower center", ncols=2, markerscale=3)
    return fig


@styled
def plot_state_errors(errors: pd.DataFrame) -> Figure:
    """The error in the bits: a row a scenario, and a line for each column."""
    fig, ax = figure(height=2.9)
    sns.lineplot(errors, markers=True, dashes=False, lw=1, ax=ax)
    ax.set(xlabel="scenario", ylabel="mean of |P(on) − z|", xticks=errors.index, ylim=(0, None))
    ax.grid(axis="y")
    ax.legend(loc="upper right")
    return fig


@styled
def plot_real_scores(scores: pd.DataFrame) -> Figure:
    """The ``nmi`` of each run of each ``entry``, a panel a ``dataset``, beside the ``paper``'s."""
    panels = scores.groupby("dataset", sort=False)
    entries = list(scores["entry"].unique())
    height = 0.24 * len(entries) + 1.1
    fig, axes = figure(1, len(panels), height=height, sharey=True, squeeze=False)
    for ax, (dataset, rows) in zip(axes.flat, panels, strict=True):
        place = rows["entry"].map(entries.index)
        ax.plot(rows["nmi"], place, "o", c=MEASURED, alpha=0.6, mew=0, label="we measured")
        ax.plot(rows["paper"], place, "|", c=INK, ms=10, mew=1.5, label="the paper reports")
        ax.set(title=str(dataset), xlim=(0, 1), xlabel="NMI")
        ax.grid(axis="y")
    axes[0, 0].set_yticks(range(len(entries)), entries)
    axes[0, 0].invert_yaxis()
    fig.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return fig


@styled
def plot_gene_trend(genes: pd.DataFrame, named: Sequence[str]) -> Figure:
    """Each gene's ``cv_sq`` against its ``mean``, with the ``trend``, by whether ``chosen``."""
    fig, ax = figure(height=3.3)
    for chosen, colour, label in ((False, LIGHT, "passed over"), (True, BLUE, "chosen")):
        rows = genes[genes["chosen"] == chosen]
        ax.plot(rows["mean"], rows["cv_sq"], ".", ms=3, c=colour, label=label)
    ax.plot(genes.sort_values("mean").set_index("mean")["trend"], c=INK, lw=1, label="trend")
    for name, (x, y) in genes.loc[list(named), ["mean", "cv_sq"]].iterrows():
        ax.plot(x, y, "o", c=ORANGE)
        ax.annotate(str(name), (x, y), (5, 0), textcoords="offset points", va="center")
    ax.set(xscale="log", yscale="log", xlabel="mean counts per million", ylabel="CV²")
    ax.legend(loc="upper right", markerscale=3)
    return fig
