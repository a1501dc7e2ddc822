import numpy as np
import pytest

from cellbits.studies.metrics import agreement, ari, nmi


def test_nmi_divides_by_the_larger_entropy():
    # Four equal groups refine two: one bit is shared, and the larger entropy is two bits.
    assert nmi([0, 0, 1, 1], [0, 1, 2, 3]) == pytest.approx(0.5)


def test_ari_matches_the_pair_counting_formula():
    rng = np.random.default_rng(0)
    truth = rng.integers(3, size=40)
    labels = np.where(rng.random(40) < 0.6, truth, rng.integers(5, size=40))
    pairs = np.triu_indices(40, 1)
    first, second = (np.equal.outer(each, each)[pairs] for each in (truth, labels))
    chance = first.sum() * second.mean()
    expected = ((first & second).sum() - chance) / ((first.sum() + second.sum()) / 2 - chance)
    assert ari(truth, labels) == pytest.approx(expected)


def test_the_names_of_clusters_do_not_matter():
    assert agreement(list("aabc"), [7, 7, -1, 0]) == pytest.approx(
        {"nmi": 1, "ari": 1, "n_clusters": 3}
    )
