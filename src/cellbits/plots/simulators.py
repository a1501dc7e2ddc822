"""Figures of the studies on cells drawn from Boolean models."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from cellbits.plots.style import BLUE, GREY, INK, LIGHT, ORANGE, colours, figure, styled


@styled
def plot_switch(times: np.ndarray, mrna: np.ndarray, protein: np.ndarray) -> Figure:
    """Two rival genes, as times × genes × cells: the first cell's mRNA, and all cells' protein."""
    fig, (left, right) = figure(1, 2, width_ratios=[3, 2])
    left.plot(times, mrna[:, :, 0], linewidth=0.9, label=["A", "B"])
    left.set(title="one cell", xlabel="time", ylabel="mRNA")
    left.legend(loc="lower right", bbox_to_anchor=(1, 0.97), ncols=2)
    for path in protein.T:
        right.plot(*path, color=BLUE if path[0, -1] > path[1, -1] else ORANGE, linewidth=0.5)
    right.set(title=f"{protein.shape[2]} cells", xlabel="protein A", ylabel="protein B")
    return fig


@styled
def plot_time_courses(runs: Mapping[str, pd.DataFrame]) -> Figure:
    """Cells, indexed by the step at which they were measured: a row a run, a column a gene."""
    genes = next(iter(runs.values())).columns
    fig, axes = figure(len(runs), len(genes), height=3.6, sharex=True, sharey=True, squeeze=False)
    for row, (name, cells), colour in zip(axes, runs.items(), (GREY, ORANGE), strict=True):
        for ax, gene in zip(row, genes, strict=True):
            ax.scatter(cells.index, cells[gene], s=2, color=colour, linewidths=0)
            ax.set(title=gene if ax in axes[0] else "", ylabel=f"mRNA, {name}")
            ax.label_outer()
    fig.supxlabel("step")
    return fig


@styled
def plot_against_curves(
    real: pd.DataFrame, curves: pd.DataFrame, simulators: Mapping[str, Mapping[str, pd.DataFrame]]
) -> Figure:
    """A row for each simulator's setting: its genes' zeros and variance over the real genes'."""
    rows = [
        (f"{simulator}, {setting}", genes, colour)
        for (simulator, settings), colour in zip(simulators.items(), (ORANGE, BLUE), strict=True)
        for setting, genes in settings.items()
    ]
    fig, axes = figure(len(rows), 2, height=1.3 * len(rows), sharex=True, sharey="col")
    for pair, (title, genes, colour) in zip(axes, rows, strict=True):
        for ax, name in zip(pair, ("zeros", "variance"), strict=True):
            ax.scatter(real["mean"], real[name], s=4, color=LIGHT, linewidths=0)
            ax.plot(curves["mean"], curves[name], color=INK, linewidth=0.9)
            ax.scatter(genes["mean"], genes[name], s=14, color=colour, linewidths=0, zorder=3)
            ax.set_ylabel(name)
        pair[0].set_title(title)
    fig.supxlabel("mean log expression")
    return fig


@styled
def plot_against_dropout(scores: pd.DataFrame, measures: Mapping[str, str]) -> Figure:
    """Each ``method``'s mean and range against ``dropout``: a row a measure, a column a sampler."""
    samplers = scores.groupby("sampler", sort=False)
    fig, axes = figure(
        len(measures),
        len(samplers),
        height=0.9 + 2 * len(measures),
        sharex="col",
        sharey="row",
        squeeze=False,
    )
    for column, (sampler, table) in zip(axes.T, samplers, strict=True):
        methods = table.groupby("method", sort=False)
        for ax, (measure, label) in zip(column, measures.items(), strict=True):
            for (method, rows), colour, marker in zip(methods, colours(9), "os^Dv", strict=False):
                levels = rows.groupby("depth")
                dropout, values = levels["dropout"].mean(), levels[measure]
                ax.plot(dropout, values.mean(), marker=marker, color=colour, label=method)
                ax.fill_between(dropout, values.min(), values.max(), color=colour, alpha=0.15, lw=0)
            ax.set_ylabel(label)
            ax.label_outer()
        column[0].set_title(f"{sampler} sampler")
    fig.supxlabel("dropout: the share of on bits with no count")
    fig.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return fig


@styled
def plot_reliability(bins: pd.DataFrame) -> Figure:
    """``observed`` against ``predicted``, and each bin's ``share`` of the entries."""
    fig, (left, right) = figure(1, 2, height=2.9, sharex=True)
    left.plot([0, 1], [0, 1], color=GREY, linestyle="--", linewidth=1)
    left.plot(bins["predicted"], bins["observed"], "o-", color=BLUE)
    left.set(ylabel="share that is truly on")
    right.bar(bins["predicted"], bins["share"], width=0.06, color=BLUE)
    right.set(ylabel="share of all entries")
    fig.supxlabel("probability that the gene is on")
    return fig
