import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from cellbits.baselines import RIVALS, Cells, LeidenGraph, leiden
from cellbits.baselines.zifa import zifa
from cellbits.errors import InputError
from cellbits.studies.metrics import ari


@pytest.fixture(scope="module")
def four_types():
    """Shuffled cells of four distinct types at varied depths, and a gene that is never seen."""
    rng = np.random.default_rng(0)
    labels = rng.permutation(np.arange(120) % 4)
    rates = np.where(rng.random((4, 150)) < 0.5, rng.uniform(30, 300, 150), 0.05)
    counts = rng.poisson(rates[labels] * rng.uniform(0.5, 2, (120, 1)))
    counts[:, 0] = 0
    return counts, labels


@pytest.mark.parametrize("name", ["CIDR", "SIMLR", "rawZ", "MASTZ", "Leiden", "PCA + k-means"])
def test_a_rival_finds_distinct_types_and_repeats_itself(name, four_types):
    counts, labels = four_types
    cells = Cells.from_counts(counts)
    before = cells.counts.copy()
    first, second = (RIVALS[name](cells, 4, 0) for _ in range(2))
    assert ari(labels, next(iter(first.values()))) == 1
    np.testing.assert_equal(first, second)
    np.testing.assert_array_equal(cells.counts, before)


def test_zifa_finds_four_types_with_three_factors(four_types):
    # Further factors would hold noise, at the same unit variance as the signal.
    counts, labels = four_types
    assert ari(labels, zifa(Cells.from_counts(counts), 4, n_factors=3)["ZIFA (3)"]) == 1


def test_backspin_returns_nested_labels_in_the_cells_order(four_types):
    counts, labels = four_types
    found = RIVALS["BackSPIN"](Cells.from_counts(counts), 4, 0)
    assert ari(labels, found["BackSPIN (2)"]) > 0.65
    parents = pd.Series(found["BackSPIN (2)"]).groupby(found["BackSPIN (4)"]).nunique()
    assert (parents == 1).all()


def test_snn_cliq_never_mixes_distinct_types(four_types):
    counts, labels = four_types
    for found in RIVALS["SNN-Cliq"](Cells.from_counts(counts), 4, 0).values():
        placed = found >= 0
        assert placed.mean() > 0.9
        assert (pd.Series(labels[placed]).groupby(found[placed]).nunique() == 1).all()


def test_selected_genes_are_scaled_by_the_whole_library():
    cells = Cells.from_counts(np.array([[3, 0, 999_997], [0, 0, 10]]), np.array([0, 1]))
    np.testing.assert_allclose(cells.log_expression, [[2], [0]])


def test_a_cell_with_no_counts_is_refused_by_name():
    with pytest.raises(InputError, match="no counts: empty"):
        Cells.from_counts(pd.DataFrame([[1, 2], [0, 0]], ["full", "empty"]))


def test_leiden_takes_sparse_counts_and_aims_at_a_given_number(four_types):
    counts, labels = four_types
    assert ari(labels, leiden(sparse.csr_matrix(counts))) == 1
    graph = LeidenGraph.from_counts(counts)
    assert abs(len(set(graph.labels(9))) - 9) < abs(len(set(graph.labels())) - 9)


def test_leiden_agrees_with_scanpy_run_step_by_step(dataset):
    import scanpy as sc

    counts = dataset("usoskin")
    cells = counts.copy()
    sc.pp.filter_genes(cells, min_cells=3)
    sc.pp.normalize_total(cells)
    sc.pp.log1p(cells)
    sc.pp.highly_variable_genes(cells, n_top_genes=2000)
    sc.pp.pca(cells, 50)
    sc.pp.neighbors(cells, 15)
    sc.tl.leiden(cells, flavor="igraph", n_iterations=2, directed=False)
    assert ari(cells.obs["leiden"], leiden(counts)) == 1
