import numpy as np
import pandas as pd
import pytest
from scipy import stats

from cellbits import InputError
from cellbits.scboolseq import label_cells, label_clusters, marker_table, pool_cells

NAN = np.nan


def tallied(*genes):
    """A column for each (off, on, undetermined)."""
    return pd.DataFrame(np.column_stack([np.repeat([0, 1, NAN], tally) for tally in genes]))


@pytest.mark.parametrize(
    ("rule", "expected"), [("mode", [0, 1, NAN, NAN, 0]), ("sum", [NAN, 1, NAN, 1, 0])]
)
def test_ties_and_thresholds(rule, expected):
    bits = tallied((5, 5, 0), (0, 5, 5), (0, 3, 7), (0, 4, 6), (7, 3, 0))
    np.testing.assert_array_equal(pool_cells(bits, ["a"] * 10, rule=rule).loc["a"], expected)


def test_the_bootstrap_agrees_with_resampling_cells():
    bits = tallied((10, 30, 20), (24, 28, 8), (9, 0, 51), (0, 1, 59), (0, 60, 0), (0, 0, 60))
    scores = (2 * bits - 1).fillna(0).to_numpy()
    low, high = stats.bootstrap(
        [scores], np.mean, method="basic", random_state=0
    ).confidence_interval
    pooled = pool_cells(bits, np.zeros(60), rule="bootstrap", random_state=0)
    np.testing.assert_array_equal(pooled.iloc[0], np.select([low > 0, high < 0], [1, 0], NAN))


def test_groups_are_aligned_by_name_and_unlabelled_cells_left_out():
    bits = pd.DataFrame({"g": [0, 1, 0, 0]}, index=list("wxyz"))
    groups = pd.Series({"x": "late", "w": "early", "y": None})
    assert pool_cells(bits, groups)["g"].to_dict() == {"early": 0, "late": 1}
    with pytest.raises(InputError, match="none of the cells"):
        pool_cells(bits, pd.Series(1, list("abcd")))
    with pytest.raises(InputError, match="2 labels for 4 cells"):
        pool_cells(bits, [1, 2])


def test_markers_label_cells_and_then_clusters():
    rows = [[1, 1, 0], [1, 1, NAN], [1, NAN, 1], [1, 1, 1], [NAN, 1, 0]]
    bits = pd.DataFrame(rows, index=list("vwxyz"), columns=["Sox2", "Fos", "Crx"])
    markers = {"RPC": ["Sox2", "Fos"], "cone": "Crx"}
    labels = label_cells(bits, markers)
    assert list(labels.fillna("")) == ["RPC", "RPC", "cone", "", ""]
    table = marker_table(bits, markers)
    assert table[["matching", "only_this_type"]].to_numpy().tolist() == [[3, 2], [2, 1]]
    clusters = label_clusters(labels, [7, 7, 7, 7, 8]).fillna("")
    assert clusters.to_numpy().tolist() == [["RPC", 2, 3, 4], ["", 0, 0, 1]]
    with pytest.raises(InputError, match="Otx2"):
        label_cells(bits, {"cone": ["Otx2"]})
