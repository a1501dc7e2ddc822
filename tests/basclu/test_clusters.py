import numpy as np
import pytest
from scipy.special import logsumexp

from cellbits.basclu.clusters import MAX_CLUSTERS, new_clusters, tabulate, transfer
from cellbits.basclu.levels import draw_levels
from cellbits.basclu.moves.labels import reassign_cells
from cellbits.basclu.moves.split_merge import split_or_merge

LEVELS = np.linspace(-0.99, 0.99, 8)[:, None]
WEIGHTS = np.full((8, 128), 1 / 8, np.float32)


def log_table(contrast):
    return np.log1p(LEVELS[..., None] * contrast.T.astype(float)).sum(axis=2) - np.log(8)


def exact_mean(contrast):
    table = log_table(contrast)
    return (np.exp(table - logsumexp(table, axis=0)) * LEVELS).sum(axis=0)


def test_evidence_is_exact_for_thousands_of_cells_in_the_worst_order():
    contrast = np.repeat(np.float32([[0.98], [-0.98]]), [1500, 2503], axis=0) * np.float32(
        np.linspace(0, 1, 128)
    )
    clusters = new_clusters(np.zeros(len(contrast), int), WEIGHTS, LEVELS)
    evidence = tabulate(clusters, contrast)[0]
    np.testing.assert_allclose(evidence, logsumexp(log_table(contrast), axis=0), atol=0.01)


def test_levels_that_underflow_come_back_when_cells_leave():
    contrast = np.random.default_rng(0).uniform(-1, 1, (600, 128)).astype(np.float32)
    contrast[5:] = np.abs(contrast[5:])
    clusters = new_clusters(np.zeros(600, int), WEIGHTS, LEVELS)
    tabulate(clusters, contrast)
    for cell in range(5, 600):
        transfer(clusters, 0, contrast, cell, -1, 0.0)
    np.testing.assert_allclose(clusters.mean[0], exact_mean(contrast[:5]), atol=1e-3)


def test_the_moves_keep_sizes_tables_and_evidence_up_to_date():
    rng = np.random.default_rng(0)
    contrast = rng.uniform(-0.3, 0.3, (40, 128)).astype(np.float32)
    clusters = new_clusters(np.arange(40) % 7, WEIGHTS, LEVELS)
    tabulate(clusters, contrast)
    accepted = 0
    for _ in range(100):
        reassign_cells(clusters, contrast, 3.0, 0.0, rng)
        accepted += split_or_merge(clusters, contrast, 3.0, 0.0, rng)
    assert accepted > 10
    assert np.bincount(clusters.labels).tolist() == clusters.sizes[: clusters.count[0]].tolist()
    for k in range(clusters.count[0]):
        members = contrast[clusters.labels == k]
        np.testing.assert_allclose(clusters.mean[k], exact_mean(members), atol=1e-4)
        assert clusters.evidence[k] == pytest.approx(
            logsumexp(log_table(members), axis=0).sum(), abs=0.02
        )


def test_levels_are_drawn_from_the_table():
    rng = np.random.default_rng(0)
    contrast = np.repeat(np.float32([[0.9], [0.5], [-0.7]]), 128, axis=1)
    clusters = new_clusters(np.zeros(3, int), WEIGHTS, LEVELS)
    tabulate(clusters, contrast)
    chosen, rho = np.hstack([draw_levels(clusters, rng) for _ in range(400)])
    table = np.exp(log_table(contrast)[:, 0])
    np.testing.assert_allclose(
        np.bincount(chosen.astype(int).ravel()) / chosen.size, table / table.sum(), atol=0.006
    )
    np.testing.assert_allclose(rho, LEVELS[chosen.astype(int), 0], atol=1e-6)


def test_the_number_of_clusters_stops_at_the_limit():
    rng = np.random.default_rng(0)
    contrast = np.zeros((400, 128), np.float32)
    clusters = new_clusters(np.zeros(400, int), WEIGHTS, LEVELS)
    tabulate(clusters, contrast)
    for _ in range(5):
        reassign_cells(clusters, contrast, 1e9, 0.0, rng)
        split_or_merge(clusters, contrast, 1e9, 0.0, rng)
    assert clusters.count[0] == MAX_CLUSTERS == clusters.labels.max() + 1
