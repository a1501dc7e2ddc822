"""Figures of time and memory."""

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, StrMethodFormatter

from cellbits.plots.style import BLUE, GREY, ORANGE, figure, styled

_COLOURS = {"cellbits": BLUE, "Leiden": ORANGE}


@styled
def plot_three_ways(seconds: pd.DataFrame) -> Figure:
    """A panel of bars for each way of timing (columns), with a bar for each method (rows)."""
    fig, axes = figure(1, seconds.shape[1], height=1.7, sharey=True)
    for ax, (way, times) in zip(axes, seconds.items(), strict=True):
        bars = ax.barh(times.index, times, color=times.index.map(_COLOURS))
        ax.bar_label(bars, fmt="{:#.3g}", padding=3)
        ax.set(title=way, xlabel="seconds", xlim=(0, 1.25 * times.max()))
    ax.invert_yaxis()
    return fig


@styled
def plot_growth(runs: pd.DataFrame) -> Figure:
    """Each ``method``'s ``seconds`` and ``peak_gb`` against ``n_cells``."""
    fig, axes = figure(1, 2, height=2.8, sharex=True)
    measures = {"seconds": "seconds", "peak_gb": "peak memory, GB"}
    for ax, (measure, label) in zip(axes, measures.items(), strict=True):
        for method, own in runs.groupby("method", sort=False):
            ax.loglog(own["n_cells"], own[measure], "o-", color=_COLOURS[method], label=method)
        ax.set(xlabel="cells", ylabel=label)
        ax.minorticks_off()
        ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
        ax.yaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axes[0].yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    files = runs.drop_duplicates("n_cells")
    ax.plot(files["n_cells"], files["file_gb"], ":", color=GREY, label="size of the file")
    ax.legend()
    return fig
