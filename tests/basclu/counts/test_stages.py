"""Each stage of the count model, against exact answers, SciPy, or known parameters."""

from itertools import pairwise

import numpy as np
import pytest
from scipy import sparse, stats
from scipy.cluster.hierarchy import is_monotonic, is_valid_linkage
from scipy.spatial import KDTree

from cellbits.basclu import simulate_counts
from cellbits.basclu.counts import axes, cell_types, profiles
from cellbits.basclu.counts.confidence import Landings
from cellbits.basclu.counts.confounding import different_types
from cellbits.basclu.counts.looks import Looker
from cellbits.basclu.counts.neighbours import nearest_neighbours
from cellbits.basclu.counts.rare_cells import surprise_of
from cellbits.basclu.observed import Observed, on_genes
from cellbits.states import GroupSums
from cellbits.states.switches import Levels


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def observed(counts, sizes, batches=None):
    batches = np.zeros(len(sizes), int) if batches is None else batches
    return Observed(sparse.csr_matrix(counts, dtype=np.float32), sizes, batches)


def draw(rng, means, r):
    return rng.negative_binomial(r, r / (r + means))


def test_neighbours_are_scipys(rng):
    points = rng.normal(size=(1503, 12)).astype(np.float32)
    expected = KDTree(points).query(points, 11)[1][:, 1:]
    assert (nearest_neighbours(points, 2) == expected).mean() > 0.999  # all but float32 ties


def test_the_sparse_axes_are_those_of_a_dense_svd(rng):
    counts = rng.poisson(np.exp(rng.normal(size=(1200, 4)) @ rng.normal(0, 0.5, (4, 300)) - 1))
    cells = observed(counts, np.full(1200, 500.0))
    logs = np.log1p(counts)
    logs = (logs - logs.mean(axis=0)) / np.cbrt(logs.var(axis=0))
    scores = axes.principal_axes(axes.log_expression(cells, 500), cells.sizes, rng, 2).scores
    left, values, _ = np.linalg.svd(logs, full_matrices=False)
    np.testing.assert_allclose(abs(scores[:, :4]), abs(left * values)[:, :4], atol=0.01)
    projection, fitted = profiles.fit_projection(cells, None, rng)
    errors = abs(projection.profiles(cells, np.ones(300, bool)) - fitted).max(axis=1)
    assert (errors > 1e-3).sum() <= 50  # the odd cells are left out of the rare axis


def test_columns_are_taken_in_order_with_gaps(rng):
    counts = rng.poisson(0.5, (40, 9))
    taken = on_genes(sparse.csr_matrix(counts, dtype=np.float32), np.array([7, -1, 0, 3]))
    np.testing.assert_array_equal(taken.toarray(), counts[:, [7, 0, 0, 3]] * [1, 0, 1, 1])


def test_a_border_is_its_formula_and_joining_keeps_it(rng):
    labels = np.repeat([0, 1, 2], [300, 100, 200])
    points = rng.normal(size=(600, 2)) + np.array([[0, 0], [2, 0], [0, 5]])[labels]
    a, b, neighbours = labels < 2, labels == 2, nearest_neighbours(points)
    folds = np.repeat([40, 8, 1 / 8, 1], [6, 3, 7, 50])
    counts = rng.poisson(np.where(a[:, None], folds, 1) * 2.0)
    groups = cell_types.Groups.of(points, neighbours, labels)
    groups.join(0, 1)
    levels = Levels.of(GroupSums.of(counts, np.ones(600), 2 * b, 3))
    border = cell_types.Borders.of(groups, levels, 600, np.array([[0], [2]]))

    line = points[a].mean(axis=0) - points[b].mean(axis=0)
    along = points @ line / np.linalg.norm(line)
    means = np.array([points[labels == k].mean(axis=0) for k in labels])
    distance = line @ line / means.var(axis=0).sum()
    sharpness = np.linalg.norm(line) / np.sqrt((400 * along[a].var() + 200 * along[b].var()) / 598)
    joining = (np.sqrt(b[neighbours[a]].sum() + 0.5) + np.sqrt(a[neighbours[b]].sum() + 0.5)) ** 2
    weight, crossing = 400 * 200 / 600**2, joining / 2 / (2000 + b[neighbours].sum())
    np.testing.assert_allclose(
        np.ravel(border), [distance, sharpness, weight, crossing, 7, 6], 0.01
    )
    expected = distance * sharpness * np.sqrt(weight * 8 / 4) / crossing
    assert border.apart() == pytest.approx(expected, rel=0.01)
    for crossing in (0.012, 0.013):  # either side of √6 / 200
        assert border._replace(crossing=np.array([crossing])).distinct() == (crossing < 0.0125)


@pytest.mark.parametrize(
    ("crossing", "sharpness", "switched", "faint", "expected"),
    [
        (0.11, 3, (7, 9), (20, 20), True),  # 7 / 0.11 is over 60
        (0.12, 3, (7, 9), (20, 20), False),
        (0.019, 6, (0, 16), (0, 16), True),  # one way: √16 / 0.019 is over 200
        (0.019, 6, (0, 0), (16, 30), True),  # faint, both ways
        (0.021, 6, (0, 16), (16, 30), False),
        (0.001, 4, (0, 16), (16, 30), False),  # a cut through very many cells
        (0.001, 6, (0, 4), (4, 99), False),  # too few genes
    ],
)
def test_evidence_is_switches_both_ways_or_a_clear_gap(
    crossing, sharpness, switched, faint, expected
):
    assert cell_types.is_evident(crossing, sharpness, switched, faint) == expected


def test_each_distinct_group_needs_evidence_of_its_own():
    """Components 0 to 2 are one distinct group, and 3 to 5 another."""
    pairs, heights = np.array([[0, 1], [3, 4], [3, 5], [0, 2]]), np.array([0.5, 8, 9, 50])
    joins = cell_types.Joins(6, pairs, heights, np.array([1, 0, 1, 0], bool), np.full(4, 50))
    at = cell_types.TYPES_APART
    assert joins.groups(at).tolist() == [0, 0, 1, 2, 3, 4]
    assert joins.where_evident().groups(at).tolist() == [0, 0, 0, 1, 2, 3]
    assert joins.within_distinct().groups(at).tolist() == [0, 0, 0, 1, 1, 1]
    for differing, types in (([50, 0, 50, 50], [1, 1, 2]), ([50, 50, 0, 50], [1, 2, 3])):
        alike = joins._replace(differing=np.array(differing))
        assert alike.where_evident().groups(at).tolist() == [0, 0, 0, *types]


@pytest.mark.parametrize(("count", "n_types"), [(2, 1), (6, 2)])
def test_a_second_look_trusts_only_plentiful_genes(rng, count, n_types):
    counts = rng.poisson(1.0, (600, 300))
    counts[:, :30] = 0
    counts[:40, :30] = rng.poisson(count, (40, 30))
    cells, looker = observed(counts, np.full(600, 300.0)), Looker(None, rng, 1)
    assert looker.look(cells).joins.groups(np.inf).max() == 1
    assert looker.again(cells).types().max() + 1 == n_types


def test_a_type_is_known_in_another_batch_by_its_markers():
    cells = simulate_counts(1200, 3, n_batches=2, batch_effect=1, seed=0)
    types, batches = (cells.obs[key].cat.codes.to_numpy() for key in ("label", "batch"))
    sums = GroupSums.of(cells.X, cells.X.sum(axis=1).A1, 3 * batches + types, 6)
    different = different_types(sums, np.kron(np.eye(2), np.ones(3)))
    np.testing.assert_array_equal(different, np.tile(1 - np.eye(3), (2, 2)))


def test_surprise_sums_the_squares_of_scipys_deviances(rng):
    rates, sizes, types = rng.lognormal(-2, 2, (2, 37)), rng.lognormal(0, 1, 50), np.arange(50) % 2
    counts = draw(rng, sizes[:, None] * rates[0], 2.5)
    found = surprise_of(observed(counts, sizes).counts, sizes, types, rates.astype("f4"), 2.5)
    for way, (ambient, ordinary) in enumerate([(0, 0), (0.3, 6)]):
        means = sizes[:, None] * rates[types] + ambient
        best, own = (stats.nbinom.logpmf(counts, 2.5, 2.5 / (2.5 + m)) for m in (counts, means))
        beyond = (np.minimum(2 * (best - own), 30) - ordinary).clip(0) * (counts > means)
        np.testing.assert_allclose(found[:, way], (beyond**2).sum(axis=1), rtol=1e-3, atol=1e-3)


def test_the_tree_is_a_linkage_with_nested_levels(fit, dataset):
    model = fit(dataset("pancreas"))
    assert is_valid_linkage(model.tree_) and is_monotonic(model.tree_)
    levels = [model.cut(2), model.labels_, model.subtypes_, model.components_]
    for coarse, fine in pairwise(levels):
        assert len(set(coarse)) < len(set(fine)) == len(set(zip(coarse, fine, strict=True)))


def test_a_groups_confidence_is_the_sum_of_its_chances_whatever_the_other_groups():
    landings = Landings.of(np.array([[0.6, 0.3, 0.1], [0.2, 0.7, 0.1], [0.05, 0.15, 0.8]]))
    components = np.arange(3)
    np.testing.assert_allclose(landings.in_own_group(components, components), [0.6, 0.7, 0.8], 1e-6)
    merged = landings.in_own_group(components, np.array([1, 1, 0]))
    np.testing.assert_allclose(merged, [0.9, 0.9, 0.8], 1e-6)
