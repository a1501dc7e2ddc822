import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

from cellbits.basclu import partitions
from cellbits.basclu.diagnostics import diagnose
from cellbits.basclu.markers import discoveries


@pytest.fixture
def draws():
    rng = np.random.default_rng(0)
    truth = np.repeat(range(4), 10)
    return np.where(rng.random((30, 40)) < 0.2, rng.integers(5, size=(30, 40)), truth).astype(
        np.uint8
    )


def test_basclus_maximises_equation_1_as_the_paper_writes_it(draws):
    pairs = np.triu_indices(40, 1)
    together = np.array([(draw[:, None] == draw)[pairs] for draw in draws])
    similarity = together.mean(axis=0)
    chance = together.sum(axis=1) * similarity.sum() / len(similarity)
    objective = (together @ similarity - chance) / (
        (together.sum(axis=1) + similarity.sum()) / 2 - chance
    )
    np.testing.assert_array_equal(partitions.most_representative(draws), draws[objective.argmax()])
    np.testing.assert_allclose(partitions.similarity_matrix(draws)[pairs], similarity, rtol=1e-6)


def test_adjusted_rand_matrix_matches_scikit_learn(draws):
    expected = [[adjusted_rand_score(a, b) for b in draws[:5]] for a in draws[:5]]
    np.testing.assert_allclose(partitions.adjusted_rand_matrix(draws[:5]), expected)


def test_membership_ignores_label_switching():
    draws = np.uint8(
        [[0, 0, 0, 1, 1, 1], [1, 1, 1, 0, 0, 0], [2, 2, 0, 0, 0, 1], [0, 0, 0, 1, 1, 1]]
    )
    membership = partitions.membership(draws, np.repeat([0, 1], 3))
    assert membership[:, 0].tolist() == [1, 1, 0.75, 0, 0, 0]


def test_the_list_of_markers_is_the_longest_within_the_rate():
    table = pd.DataFrame({"probability": [0.6, 1, 0.9, 0.98, 0.1]}).assign(
        cluster=0, on_inside=1, on_outside=0
    )
    assert discoveries(table, 0.05)["fdr"].tolist() == pytest.approx([0, 0.01, 0.04])
    assert len(discoveries(table, 0.4)) == 4
    assert len(discoveries(table, 1)) == 5


def test_each_kind_of_failure_is_named():
    rng = np.random.default_rng(0)
    good, same = rng.normal(size=(4, 200)), np.tile(np.uint8([0, 0, 1, 1]), (4, 10, 1))
    assert diagnose({"x": good, "constant": 0 * good}, same).converged
    assert diagnose({"x": good[:1]}, same[:1]).converged
    assert "R-hat of x" in diagnose({"x": good + np.c_[0:4]}, same).summary
    assert "R-hat of x is inf" in diagnose({"x": 0 * good + np.c_[0:4]}, same).summary
    assert "effective sample size of x" in diagnose({"x": good[:, :10]}, same).summary
    assert (
        "not on x" in diagnose({"x": good + np.c_[0:4], "y": good}, same, optional=("x",)).summary
    )
    same[0] = [0, 1, 0, 1]
    assert "different clusters" in diagnose({"x": good}, same).summary
