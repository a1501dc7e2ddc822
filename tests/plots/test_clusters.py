import io

import matplotlib as mpl
import numpy as np
import pandas as pd
from PIL import Image

from cellbits.plots import clusters, style

AWKWARD = r"$\notmaths{$"


def test_the_heat_map_groups_cells_and_their_genes():
    states = pd.DataFrame([[0.9, 0.1], [0.2, 0.8], [0.7, 0.0]], columns=["g", AWKWARD])
    fig = clusters.plot_states(states, ["b", AWKWARD, "b"])
    ax = fig.axes[0]
    assert ax.images[0].get_array().tolist() == [[0.8, 0.2], [0.1, 0.9], [0.0, 0.7]]
    assert [label.get_text() for label in ax.get_yticklabels()] == [AWKWARD, "b"]
    assert [label.get_text() for label in ax.get_xticklabels()] == [AWKWARD, "g"]
    fig.draw_without_rendering()


def test_a_large_heat_map_is_thinned_in_proportion():
    groups = np.arange(40_000) % 4 == 0
    image = clusters.plot_states(pd.DataFrame(groups * 1.0), groups).axes[0].images[0].get_array()
    assert image.shape == (clusters.MAX_ROWS, 1)
    assert image.mean() == 0.25


def test_each_point_keeps_its_own_colour():
    x = np.arange(10.0)
    fig = clusters.plot_embedding(x[:, None], {"group": np.where(x < 3, AWKWARD, "b"), "p": x / 10})
    groups, shades = (ax.collections[0] for ax in fig.axes[:2])
    expected = np.where(groups.get_offsets()[:, 0] < 3, *style.colours(2))
    assert [mpl.colors.to_hex(colour) for colour in groups.get_facecolors()] == list(expected)
    assert np.allclose(shades.get_array(), shades.get_offsets()[:, 0] / 10)
    fig.draw_without_rendering()


def test_bars_and_cells_show_the_numbers_given():
    bars = clusters.plot_cluster_count(pd.Series({3: 0.25, 5: 0.75}), truth=9).axes[0].patches
    assert [(round(bar.get_center()[0]), bar.get_height()) for bar in bars] == [
        (3, 0.25),
        (5, 0.75),
    ]
    ax = clusters.plot_confusion(pd.DataFrame([[3, 1], [0, 2]])).axes[0]
    assert [text.get_text() for text in ax.texts] == ["3", "1", "2"]
    assert ax.images[0].get_array().tolist() == [[0.75, 0.25], [0, 1]]


def test_a_notebook_figure_keeps_its_colours_and_the_callers_settings():
    before = mpl.rcParams["axes.spines.top"]
    fig, ax = style.figure()
    ax.bar(range(30), 1, color=style.colours(30))
    png, _ = fig._repr_png_()
    shown = np.array([c for _, c in Image.open(io.BytesIO(png)).convert("RGB").getcolors()])
    wanted = 255 * mpl.colors.to_rgba_array(style.colours(30))[:, None, :3]
    assert np.abs(wanted - shown).max(axis=2).min(axis=1).max() < 12
    assert len(set(style.colours(30))) == 30
    assert mpl.rcParams["axes.spines.top"] == before
