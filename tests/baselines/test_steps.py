"""The reimplementations' fast steps, against slow definitions and known answers."""

import numpy as np
import pytest
from scipy import optimize, stats
from scipy.linalg import block_diag
from scipy.spatial.distance import pdist, squareform

from cellbits.baselines import cidr, simlr, snn_cliq, thresholds, zifa
from cellbits.baselines.shared import density


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_density_matches_scipy(rng):
    values = rng.uniform(size=500)
    grid, height = density(values)
    expected = stats.gaussian_kde(values, 0.9 * 500**-0.2)(grid)
    np.testing.assert_allclose(height, expected, atol=0.005)


def test_both_density_kernels_have_the_bandwidth_as_standard_deviation(rng):
    values = rng.uniform(size=20)
    variances = []
    for shape in ("gaussian", "epanechnikov"):
        grid, height = density(values, shape)
        variances.append(np.cov(grid, aweights=height) - values.var())
    assert variances[0] == pytest.approx(variances[1], rel=0.05)


def test_cidr_dissimilarity_matches_imputing_each_pair(rng):
    values = rng.uniform(0, 10, (12, 30))
    candidates = values < rng.uniform(2, 7, (12, 1))
    imputed = (candidates[:, None] | candidates) & (np.maximum(values[:, None], values) <= 5)
    expected = ((values[:, None] - values) ** 2 * ~imputed).sum(axis=2)
    np.testing.assert_allclose(cidr.dissimilarity(values, candidates, 5), expected, atol=1e-9)


def test_principal_coordinates_keep_euclidean_distances(rng):
    distances = pdist(rng.normal(size=(15, 3)))
    coordinates, variances = cidr.principal_coordinates(squareform(distances) ** 2)
    np.testing.assert_allclose(pdist(coordinates), distances)
    assert list(variances) == sorted(variances, reverse=True)[:3]


def draw_zifa(rng, n_cells, n_genes):
    truth = zifa.Factors(
        rng.normal(0, 0.5, (n_genes, 2)), rng.uniform(4, 6, n_genes), np.full(n_genes, 0.5), 0.04
    )
    full = rng.normal(rng.normal(size=(n_cells, 2)) @ truth.loadings.T + truth.means, 0.5)
    return np.where(rng.random(full.shape) < np.exp(-truth.decay * full**2), 0, full), truth


def test_zifa_posterior_matches_importance_sampling(rng):
    values, truth = draw_zifa(rng, 1, 6)
    values[0, :3] = 0
    seen = values[0] > 0
    factors = rng.normal(size=(400_000, 2))
    means = factors @ truth.loadings.T + truth.means
    weights = stats.norm.pdf(values[0, seen], means[:, seen], 0.5).prod(axis=1)
    weights *= np.exp(-truth.decay * rng.normal(means[:, ~seen], 0.5) ** 2).prod(axis=1)
    mean, covariance = zifa.factor_posterior(values, truth)
    np.testing.assert_allclose(mean[0], np.average(factors, axis=0, weights=weights), atol=0.01)
    np.testing.assert_allclose(covariance[0], np.cov(factors.T, aweights=weights), atol=0.01)


def test_zifa_em_recovers_the_parameters_behind_the_data(rng):
    values, truth = draw_zifa(rng, 1500, 20)
    model = zifa.fit_factors(values, 2)
    for _ in range(100):
        model = zifa.em_step(values, model)
    assert model.decay == pytest.approx(truth.decay, rel=0.03)
    np.testing.assert_allclose(model.means, truth.means, atol=0.12)
    np.testing.assert_allclose(model.noise_sd, truth.noise_sd, atol=0.06)
    fitted, true = (each.loadings @ each.loadings.T for each in (model, truth))
    np.testing.assert_allclose(fitted, true, atol=0.2)


def test_simplex_projection_matches_a_constrained_optimiser(rng):
    row = rng.normal(size=8) / 2
    expected = optimize.minimize(
        lambda point: ((point - row) ** 2).sum(),
        np.full(8, 1 / 8),
        bounds=[(0, 1)] * 8,
        constraints={"type": "eq", "fun": lambda point: point.sum() - 1},
        tol=1e-12,
    ).x
    np.testing.assert_allclose(simlr.project_on_simplex(row[None])[0], expected, atol=1e-4)


def test_simlr_learns_a_similarity_with_blocks(rng):
    labels = np.arange(60) % 3
    similarity = simlr.learn_similarity(rng.normal(1.5 * np.eye(3)[labels].repeat(10, axis=1)), 3)
    assert similarity[labels[:, None] != labels].sum() < 0.01 * similarity.sum()


def test_shared_neighbour_weights_on_a_line():
    # The neighbour lists are (0, 1, 2), (1, 0, 2), (2, 1, 0) and (3, 2, 1).
    graph = snn_cliq.shared_neighbour_graph(np.array([[0.0], [1.0], [3.0], [10.0]]))
    np.testing.assert_array_equal(squareform(graph), [1.5, 1, 0.5, 1.5, 1, 1.5])


def test_quasi_cliques_ignore_a_bridge_and_leave_a_lone_cell_out():
    graph = block_diag(1 - np.eye(5), 1 - np.eye(5), 0)
    graph[4, 5] = graph[5, 4] = 1
    labels = snn_cliq.partition_graph(graph, 0.7)
    assert list(labels) == [labels[0]] * 5 + [1 - labels[0]] * 5 + [-1]
    assert (snn_cliq.partition_graph(np.zeros((4, 4)), 0.7) == -1).all()


def test_mast_thresholds_fall_in_the_valley_of_each_bin(rng):
    high_modes = np.repeat([8, 14], 60)
    values = np.abs(rng.normal(np.where(rng.random((200, 120)) < 0.7, high_modes, 3)))
    found = thresholds.adaptive_thresholds(values)
    np.testing.assert_allclose(found, (high_modes + 3) / 2, atol=1.5)
    assert found[0] < found[-1]
