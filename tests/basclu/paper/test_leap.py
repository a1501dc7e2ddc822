"""The leaps: their evidence, their list, and the move alone against a posterior by quadrature."""

from collections import Counter
from math import factorial

import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp

from cellbits.basclu.numerics.lanes import pad
from cellbits.basclu.paper import chains, sampler
from cellbits.basclu.paper.fine_grid import fine_log_evidence
from cellbits.basclu.paper.fitting import fit_paper
from cellbits.basclu.paper.model import Model
from cellbits.basclu.paper.moves import leap
from cellbits.basclu.paper.peaks import Leap, slowest_leaps
from cellbits.basclu.paper.priors import Priors
from cellbits.basclu.paper.proposals import Proposal
from cellbits.basclu.paper.sampler import Execution
from cellbits.basclu.paper.simulation import simulate_scenario
from cellbits.basclu.paper.start import random_start
from cellbits.basclu.paper.state import State

TRIANGLE = stats.triang(0.5)


def log_evidence(u, offsets, beta, n_levels):
    """Of one cluster's cells × genes, on a bent grid of any size."""
    v = (np.arange(n_levels)[:, None] + offsets) / n_levels
    rho = np.clip(1 - 2 * TRIANGLE.cdf(v) ** (1 / beta), -1 + 2e-5, 1 - 2e-5)
    fits = np.log1p(rho * u[:, None]).sum(axis=0)
    return logsumexp(fits, b=TRIANGLE.pdf(v) / n_levels, axis=0)


def together(labels):
    return labels[:, None] == labels


@pytest.mark.parametrize("n_cells", [7, 3000])
def test_the_fine_evidence_is_that_of_twelve_levels(n_cells):
    rng = np.random.default_rng(0)
    contrasts = np.tanh(rng.normal(0, 4, (2, n_cells, 20)) + np.linspace(-8, 8, 20))
    labels, shifts = rng.permutation(n_cells) % 3, rng.random((3, 20))
    padded = np.array([pad(u) for u in contrasts])
    logs = fine_log_evidence(padded, labels, pad(shifts, 0.5), 0.7)
    for u, ours in zip(contrasts, logs, strict=True):
        exact = sum(log_evidence(u[labels == k], 2 * shifts[k] % 1, 0.7, 12) for k in range(3))
        np.testing.assert_allclose(ours[:20], exact, rtol=1e-3, atol=1e-3)


def test_candidates_come_from_the_t_whose_density_weighs_them():
    root, rng = np.array([[1.0, 0.0], [-0.8, 0.5]]), np.random.default_rng(0)
    proposal = Proposal(np.array([[1.0], [-2.0]]), root[None])
    exact = stats.multivariate_t([1.0, -2.0], root @ root.T, df=4)
    draws = proposal.draws(5000, rng)
    logs = exact.logpdf(draws[..., 0])
    assert np.ptp(proposal.log_density(draws)[:, 0] - logs) < 1e-9
    assert stats.ks_2samp(logs, exact.logpdf(exact.rvs(5000, rng))).pvalue > 0.001


def test_a_leap_is_listed_for_the_lasting_difference_and_not_for_a_restless_cell():
    first = np.array([0, 0, 0, 0, 0, 0, 1, 1, 1, 2, 2, 2, 3, 3, 3])
    second = np.array([1, 1, 1, 0, 0, 2, 2, 2, 2, 3, 3, 3, 4, 4, 4])
    draws = np.repeat([[first], [second]], 40, axis=1)
    draws[:, ::2, -1] = draws[:, ::2, -4]
    betas = np.repeat([[1.0], [2.0]], 40, axis=1)
    [found] = slowest_leaps((), draws, betas)
    assert found.cells.tolist() == [3, 4, 5] and found.beta_step == pytest.approx(np.log(2))
    np.testing.assert_array_equal(together(found.placed(first, 1)), together(second))

    # It is remembered after the chains have all crossed.
    [kept] = slowest_leaps([found], draws[[1, 1]], betas)
    assert kept.beta_step == found.beta_step and kept.slowness == found.slowness


def test_every_listed_leap_is_its_own_reverse():
    rng, n_crossed = np.random.default_rng(0), 0
    others = np.array([np.unique(row, return_inverse=True)[1] for row in rng.choice(4, (500, 6))])
    for pair in others[:40].reshape(20, 2, 1, 6):
        for found in slowest_leaps((), np.repeat(pair, 4, axis=1), np.ones((2, 4))):
            for labels, direction in zip(others, found.directions(others), strict=True):
                if direction:
                    there = found.placed(labels, int(direction > 0))
                    assert found.directions(there[None]) == [-direction]
                    back = found.placed(there, int(direction < 0))
                    np.testing.assert_array_equal(together(back), together(labels))
                    n_crossed += 1
    assert n_crossed > 500


@pytest.fixture
def constant_leaps(monkeypatch):
    monkeypatch.setattr(leap, "_CHANCE", 1.0)
    monkeypatch.setattr(leap, "_N_CANDIDATES", 2)


def pinned(n_cells):
    """Cells in one cluster, with genes whose other candidates the prior all rules out."""
    data = simulate_scenario(15, 0, n_cells=n_cells, n_genes=3, n_clusters=1)
    model = Model(data.x, data.s, Priors())
    start = random_start(model, np.random.default_rng(0))
    start.parameters.beta_pi, start.parameters.concentration = 1.0, 20.0
    hopeless = Proposal.around(np.full((4, 3), -1e4), 1.0)
    position = start._replace(
        labels=np.zeros(n_cells, int),
        shifts=pad(np.full((1, 3), 0.2), 0.5),
        proposals=start.proposals._replace(genes=hopeless),
    )
    return model, position


def test_leaps_visit_two_peaks_as_the_posterior_says(constant_leaps):
    model, position = pinned(40)
    alone = Leap(np.array([0]), np.array([[1], [0]]), beta_step=np.log(2))
    state, rng = State(model, position._replace(leaps=(alone,))), np.random.default_rng(0)
    u, seen = state.likelihood.contrast[:, :3].astype(float), Counter()
    for _ in range(4000):
        leap.leap_between_peaks(model, state, rng)
        seen[state.n_clusters, round(state.parameters.beta_pi, 6)] += 1

    def height(clusters, beta):
        fits = sum(log_evidence(cells, 0.5, beta, 2000).sum() for cells in clusters)
        prior = np.prod([20.0 * factorial(len(cells) - 1) for cells in clusters])
        return np.exp(fits) * prior * stats.gamma(2).pdf(beta) * beta  # the density of log β

    odds = height([u[:1], u[1:]], 2.0) / height([u], 1.0)
    assert set(seen) == {(1, 1.0), (2, 2.0)}
    assert seen[2, 2.0] / seen[1, 1.0] == pytest.approx(odds, rel=0.15)


def test_a_shift_and_its_twin_are_picked_by_their_evidence(constant_leaps):
    model, position = pinned(300)
    idle = Leap(np.array([0]), np.array([[1], [2]]))
    state, rng = State(model, position._replace(leaps=(idle,))), np.random.default_rng(0)
    u, kept = state.likelihood.contrast[:, :3].astype(float), []
    for _ in range(2000):
        leap.leap_between_peaks(model, state, rng)
        kept.append(state.clusters.shifts[0, :3] < 0.5)
    own, twin = (np.exp(log_evidence(u, shift, 1.0, 6)) for shift in (0.2, 0.7))
    assert np.abs(own / (own + twin) - 0.5).max() > 0.1
    np.testing.assert_allclose(np.mean(kept, axis=0), own / (own + twin), atol=0.04)


def test_only_a_slow_fit_leaps_and_its_checkpoint_resumes(tmp_path, monkeypatch):
    data = simulate_scenario(12, 0, n_cells=30, n_genes=20, n_clusters=3)
    alone = Leap(np.array([0]), np.array([[1], [0]]), beta_step=0.1, slowness=3.0)
    monkeypatch.setattr(chains, "slowest_leaps", lambda *_: (alone,))

    def states(**execution):
        settings = {"n_chains": 2, "max_sweeps": 640, "random_state": 0}
        where = Execution(n_jobs=1, **execution)
        return fit_paper(data.x, data.s, Priors(), **settings, execution=where).states

    without = states()
    monkeypatch.setattr(sampler, "_SLOW", 320)
    expected, advance = states(), sampler.advance
    assert not np.array_equal(expected, without)

    def stopping(model, sweeps, chain):
        if chain.position.leaps:
            raise KeyboardInterrupt
        return advance(model, sweeps, chain)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(sampler._Checkpoint, "save_when_due", sampler._Checkpoint.save)
        patch.setattr(sampler, "advance", stopping)
        states(checkpoint=tmp_path / "checkpoint.zip")
    np.testing.assert_array_equal(states(checkpoint=tmp_path / "checkpoint.zip"), expected)
