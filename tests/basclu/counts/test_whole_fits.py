"""The default model on cells whose types are known."""

import numpy as np
import pytest
from scipy import sparse
from scipy.cluster.hierarchy import is_monotonic, is_valid_linkage

from cellbits.basclu import BasClu, simulate_counts
from cellbits.basclu.counts import preset
from cellbits.basclu.counts.neighbours import nearest_neighbours
from cellbits.studies.clustering import designs
from cellbits.studies.clustering.scores import (
    batch_mixing,
    macro_f1,
    misplaced,
    reliability,
    resequencing,
    thinned,
)
from cellbits.studies.metrics import ari


@pytest.mark.parametrize(
    ("n_cells", "n_types"), [(60, 1), (2000, 1), (60, 2), (2000, 2), (2000, 20), (2000, 40)]
)
def test_the_number_of_clear_types_is_found(fit, n_cells, n_types):
    cells = simulate_counts(n_cells, n_types, seed=0)
    model = fit(cells)
    assert model.n_clusters_ == model.subtypes_.max() + 1 == n_types
    assert bool(model.notes_) == (n_types == 1)
    assert ari(model.labels_, cells.obs["label"]) > 0.99


def test_two_types_of_fewer_cells_than_a_cell_has_neighbours_are_found(fit):
    means = np.tile(np.kron(np.eye(2), np.ones(10)), (8, 1)) * 40 + 1
    assert ari(fit(np.random.default_rng(0).poisson(means)).labels_, [0, 1] * 8) == 1


@pytest.mark.parametrize("n_common", [1, 5])
def test_eight_cells_among_two_thousand_are_found(fit, n_common):
    cells = simulate_counts(
        2000, n_common + 1, proportions=[1992 / n_common] * n_common + [8], seed=0
    )
    assert macro_f1(cells.obs["label"].cat.codes, fit(cells).labels_) > 0.99


def test_a_rare_type_lends_no_evidence_to_a_cut_through_noise(fit):
    cells = simulate_counts(2000, 2, proportions=[1992, 8], seed=302)
    assert np.bincount(fit(cells, random_state=2).labels_).tolist() == [1992, 8]


def test_faint_groups_that_overlap_are_one_type_whose_tree_still_holds_them(fit):
    cells = simulate_counts(800, 4, fold_change=1.8, seed=0)
    model = fit(cells)
    assert model.n_clusters_ == 1
    assert ari(model.cut(4), cells.obs["label"]) > 0.35  # Leiden has 0.3


@pytest.mark.parametrize(("n_types", "fold"), [(20, 3), (4, 2.5)])
def test_faint_groups_with_gaps_between_them_are_types(fit, n_types, fold):
    cells = simulate_counts(2000, n_types, fold_change=fold, seed=10)
    model = fit(cells)
    assert model.n_clusters_ == n_types and ari(model.labels_, cells.obs["label"]) > 0.95


def test_a_faint_gradient_through_many_cells_is_one_type(fit):
    assert fit(designs.simulated("1 gradient", 10)).n_clusters_ == 1


@pytest.mark.parametrize(("n_types", "fold"), [(80, 6), (40, 4)])
def test_types_that_hide_each_other_are_taken_off_their_heap(fit, n_types, fold):
    cells = simulate_counts(60 * n_types, n_types, n_genes=3000, fold_change=fold, seed=10)
    old, new = cells[: 50 * n_types], cells[50 * n_types :]
    model = fit(old)
    assert ari(model.labels_, old.obs["label"]) > 0.95
    assert ari(model.predict(new), new.obs["label"]) > 0.9


def test_a_closer_look_keeps_the_selected_genes_and_places_cells_as_it_fitted_them(fit):
    n_read = []
    for seed in range(5):  # about half of such data sets need a closer look
        cells = simulate_counts(2000, 40, n_genes=3000, fold_change=4, seed=seed)
        model = fit(cells)
        loadings = model._result.model.classifier.looks[0].projection.loadings
        n_read.append(loadings.any(axis=1).sum())
        assert len(loadings) == 1000 and ari(model.labels_, cells.obs["label"]) > 0.9
        assert (model.predict(cells) == model.labels_).mean() > 0.99
    assert min(n_read) < 300


def test_more_types_than_one_look_can_hold_are_found_placed_and_saved(fit, tmp_path):
    cells = simulate_counts(5600, 80, n_genes=3000, n_markers=15, fold_change=30, seed=0)
    old, new = cells[:4000], cells[4000:]
    model = fit(old)
    assert len(model._result.model.classifier.looks) > 1
    assert model.n_clusters_ == 80 and ari(model.labels_, old.obs["label"]) > 0.99
    assert is_valid_linkage(model.tree_) and is_monotonic(model.tree_)
    assert len(set(zip(model.cut(10), model.labels_, strict=True))) == 80
    assert np.median(model.confidence_) > 0.99
    nearest = nearest_neighbours(model.embedding_)[:, 0]
    assert (model.labels_[nearest] == model.labels_).mean() > 0.99
    model.save(tmp_path / "model.zip")
    placed = BasClu.load(tmp_path / "model.zip").assign(new)["cluster"]
    assert ari(np.r_[model.labels_, placed], cells.obs["label"]) > 0.95


def test_types_inside_classes_are_found(fit):
    own = {"n_genes": 3000, "n_markers": 15, "fold_change": 30}
    cells = simulate_counts(3000, 100, n_classes=5, **own, seed=0)
    model, types = fit(cells), cells.obs["label"].cat.codes
    assert ari(model.labels_, types) > 0.95 and ari(model.cut(5), types % 5) == 1


@pytest.mark.parametrize("name", ["CD19+ B", "CD19+ B, 2 depths", "CD56+ NK"])
def test_a_sorted_population_is_one_type(fit, dataset, name):
    dataset("pbmc_sorted")  # skips if the data is out of reach
    model = fit(designs.pure_populations("pbmc_sorted", 0)[name])
    assert model.n_clusters_ == 1


def test_real_genes_shuffled_among_the_cells_are_one_type(fit, dataset):
    counts = dataset("pbmc_sorted").X[:1500].toarray()
    assert fit(np.random.default_rng(0).permuted(counts, axis=0)).n_clusters_ == 1


@pytest.mark.parametrize("n_types", [1, 4])
def test_a_tenfold_difference_in_depth_makes_no_type(fit, n_types):
    cells = simulate_counts(1200, n_types, depth=8000, seed=0)
    counts = sparse.vstack([cells.X[:600], thinned(cells.X[600:], 0.1, np.random.default_rng(0))])
    model = fit(counts)
    assert model.n_clusters_ == n_types
    assert model.labels_.min() == 0 and ari(model.labels_, cells.obs["label"]) > 0.95


def test_droplets_are_set_aside_and_change_nothing(fit, cells):
    rng, ambient = np.random.default_rng(0), cells.X.sum(axis=0).A1 / cells.X.sum()
    totals = np.r_[rng.poisson(1, 20_000), rng.lognormal(4, 0.4, 3000)].astype(int)
    model = fit(sparse.vstack([cells.X, sparse.csr_matrix(rng.multinomial(totals, ambient))]))
    np.testing.assert_array_equal(model.labels_[:150], fit(cells.X).labels_)
    for level in (model.labels_, model.subtypes_, model.cut(2), model.cut(100)):
        assert (level[150:] == -1).all()
    assert not model.confidence_[150:].any()
    assert len(model.gene_states_.on) == 3 and np.isfinite(model.states_).all(axis=None)


def test_batches_are_mixed_and_a_type_of_one_batch_stays_apart(fit):
    cells = simulate_counts(2000, 5, n_batches=2, seed=0)
    cells = cells[(cells.obs["label"] != 0) | (cells.obs["batch"] == 0)]
    assert fit(cells).n_clusters_ > 5
    model = fit(cells[::2], batch="batch")
    assert ari(model.labels_, cells.obs["label"][::2]) > 0.99
    assert batch_mixing(model.embedding_, cells.obs["batch"].cat.codes[::2]) > 0.7
    assert ari(model.assign(cells[1::2], batch="batch")["cluster"], cells.obs["label"][1::2]) > 0.99


def test_a_batch_for_each_type_is_left_uncorrected_and_the_fit_says_so(fit, dataset):
    cells = dataset("pbmc_sorted")[::2]
    model = fit(cells, batch="label")
    np.testing.assert_array_equal(model.labels_, fit(cells).labels_)
    assert "confounded" in model.notes_[0]


def test_a_type_in_a_batch_of_its_own_stays_apart_while_the_others_are_mixed(fit, dataset):
    cells = dataset("kang2018")
    cells = cells[~cells.obs["label"].str.startswith("B") | (cells.obs["condition"] == "CTRL")]
    b_cells = cells.obs["label"].str.startswith("B").to_numpy()
    batches = np.where(b_cells, 2, cells.obs["condition"].cat.codes)
    model = fit(cells, batch=batches)
    assert misplaced(b_cells, model.labels_)[b_cells].mean() < 0.1
    assert "kept these types apart" in model.notes_[0]
    assert batch_mixing(model.embedding_[~b_cells], batches[~b_cells]) > 0.85


def test_a_sample_keeps_a_rare_type_and_any_order_or_threads(fit, monkeypatch):
    monkeypatch.setattr(preset, "SAMPLED_CELLS", 600)
    monkeypatch.setattr(preset, "SURPRISING_CELLS", 100)
    cells = simulate_counts(10_000, 4, proportions=[3330] * 3 + [10], n_genes=1000, seed=0)
    cells.X.data[: cells.X.indptr[60]] *= 1 + (np.arange(cells.X.indptr[60]) % 9 == 0)  # damaged
    model, order = fit(cells, n_jobs=1), np.random.default_rng(0).permutation(10_000)
    assert macro_f1(cells.obs["label"].cat.codes, model.labels_) == 1
    np.testing.assert_array_equal(model.gene_states_.sums.cells, np.bincount(model.labels_))
    shuffled = fit(cells[order], n_jobs=2)
    np.testing.assert_array_equal(shuffled.components_, model.components_[order])
    np.testing.assert_allclose(shuffled.states_, model.states_.iloc[order], atol=1e-3)
    assert (model.assign(cells[:2000])["cluster"] == model.labels_[:2000]).all()


def test_confidence_is_the_chance_of_the_same_type_from_the_other_molecules(dataset):
    confidence, same = resequencing(dataset("paul15").X, 0)
    bins = reliability(confidence, same)
    assert np.average(abs(bins["confidence"] - bins["outcome"]), weights=bins["cells"]) < 0.05
    assert same[confidence < 0.9].mean() < 0.8 < 0.93 < same[confidence >= 0.9].mean()


@pytest.mark.parametrize(
    ("name", "least_ari", "least_f1"), [("pollen", 0.6, 0.7), ("zeisel", 0.75, 0.82)]
)
def test_real_types_are_found(fit, dataset, name, least_ari, least_f1):
    cells = dataset(name)
    truth, labels = cells.obs["label"].cat.codes.to_numpy(), fit(cells).labels_
    assert ari(truth[truth >= 0], labels[truth >= 0]) > least_ari
    assert macro_f1(truth, labels) > least_f1
