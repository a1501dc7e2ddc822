"""Geweke's joint-distribution test.

Sweeps alternate with fresh data drawn from the parameters. If every move is right, the parameters
then follow their prior, which is simulated here directly and with no code of the sampler's.
"""

from itertools import combinations

import numpy as np
import pytest

from cellbits.basclu import Priors
from cellbits.basclu.numerics.lanes import pad
from cellbits.basclu.paper.changes import ALONE, Changes
from cellbits.basclu.paper.grid import N_LEVELS
from cellbits.basclu.paper.model import Model
from cellbits.basclu.paper.moves import dropout, genes, leap, replay
from cellbits.basclu.paper.peaks import Leap
from cellbits.basclu.paper.proposals import Proposal, Proposals, propose
from cellbits.basclu.paper.simulation import draw_log_counts
from cellbits.basclu.paper.state import Parameters, Position, State
from cellbits.basclu.paper.sweep import MOVES, sweep

N, G = 5, 2
S = np.linspace(-0.5, 0.5, N)
# Tight enough to have the moments that are compared, and no two constants alike.
P = Priors(
    a_l=3, b_l=2, a_p=5, b_p=4, m_g=0.3, d_g_sq=0.4, a_g=6, b_g=3, alpha_delta=3, alpha_0=5,
    alpha_1=4, a_d=8, b_d=2.5, nu_1=-0.6, tau_1_sq=0.2, nu_2=0.2, tau_2_sq=0.3, a_s=7, b_s=2,
)  # fmt: skip
LARGEST_Z = 4.0
CHANGES = Changes.of([((0, 1), (ALONE, 2)), ((0, 1), (2, 3)), ((1, 4), (0, 2)), ((2,), (0, 4))])
# A cell that leaves, a pair that changes places, and a cluster that falls apart in two ways.
LEAPS = (
    Leap(np.array([1]), np.array([[0], [1]]), beta_step=0.5),
    Leap(np.array([0, 1]), np.array([[2, 2], [3, 3]]), beta_step=-0.3),
    Leap(np.array([2, 3, 4]), np.array([[0, 0, 0], [2, 2, 4]]), beta_step=0.4),
    Leap(np.array([0, 4]), np.array([[0, 0], [1, 4]]), beta_step=-0.6),
)


@pytest.fixture(autouse=True)
def frequent_replays_and_leaps(monkeypatch):
    monkeypatch.setattr(replay, "_CHANCE", 0.7)
    monkeypatch.setattr(leap, "_CHANCE", 0.7)
    monkeypatch.setattr(leap, "_N_CANDIDATES", 3)


def chinese_restaurant(alpha, rng):
    labels = [0]
    for n in range(1, N):
        opens = rng.random() < alpha / (alpha + n)
        labels.append(max(labels) + 1 if opens else labels[rng.integers(n)])
    return np.array(labels)


def partition_statistics(labels, alpha):
    return {
        "concentration": alpha,
        "clusters": labels.max() + 1,
        "clusters × concentration": (labels.max() + 1) * alpha,
        "first two together": labels[0] == labels[1],
    }


def largest_z(independent, chained):
    scores = {}
    for name in independent[0]:
        a, b = (np.array([row[name] for row in rows], float) for rows in (independent, chained))
        batches = b.reshape(40, -1).mean(axis=1)
        error = np.sqrt(a.var() / len(a) + batches.var(ddof=1) / len(batches))
        scores[name] = abs(a.mean() - b.mean()) / error
    return max((score, name) for name, score in scores.items())


def paper_prior(rng, random_sizes):
    p = {
        "concentration": rng.gamma(P.a_l) / P.b_l,
        "beta_pi": rng.gamma(P.a_p) / P.b_p,
        "nu_g": rng.normal(P.m_g, np.sqrt(P.d_g_sq)),
        "tau_g_sq": P.b_g / rng.gamma(P.a_g),
        **{name: rng.gamma(P.a_d) / P.b_d for name in ("beta_delta", "beta_0", "beta_1")},
        "dropout": rng.normal([[P.nu_1], [P.nu_2]], np.sqrt([[P.tau_1_sq], [P.tau_2_sq]])),
    }
    p["genes"] = np.array(
        [
            rng.normal(p["nu_g"], np.sqrt(p["tau_g_sq"]), G),
            rng.gamma(P.alpha_delta, size=G) / p["beta_delta"],
            np.log(p["beta_0"] / rng.gamma(P.alpha_0, size=G)),
            np.log(p["beta_1"] / rng.gamma(P.alpha_1, size=G)),
        ]
    )
    if random_sizes:
        p["tau_s_sq"] = P.b_s / rng.gamma(P.a_s)
        p["s"] = rng.normal(S.mean(), np.sqrt(p["tau_s_sq"]), (1, N))
    labels = chinese_restaurant(p["concentration"], rng)
    return p, labels, rng.beta(1, p["beta_pi"], (labels.max() + 1, G))


def paper_data(p, labels, pi, rng):
    g, delta, log_0, log_1 = p["genes"]
    z, s = rng.random((N, G)) < pi[labels], p.get("s", S).ravel()
    return draw_log_counts(z, s, g, delta, np.exp(log_0), np.exp(log_1), *p["dropout"][:, 0], rng)[
        1
    ]


def paper_statistics(p, labels, pi, x):
    """The parameters, their squares, and products with the data, which a move must not loosen."""
    values = {name: value for name, value in p.items() if np.ndim(value) == 0}
    values |= dict(zip(["g", "delta", "log σ₀²", "log σ₁²"], p["genes"][:, 0], strict=True))
    values |= {"γ₁": p["dropout"][0, 0], "γ₂": p["dropout"][1, 0], "π": pi[labels[0], 0]}
    if "s" in p:
        values |= {"s": p["s"][0, 0], "mean s": p["s"].mean()}
    # The squares of these have tails too heavy for a standard error; their logarithms do not.
    positive = [name for name in values if name.startswith(("beta", "tau", "delta", "conc"))]
    values |= {name: np.log(values[name]) for name in positive}
    residual = np.nan_to_num(x - p.get("s", S).reshape(N, 1) - p["genes"][0])
    return (
        values
        | {f"{name} squared": value**2 for name, value in values.items()}
        | partition_statistics(labels, p["concentration"])
        | {
            "π × β": pi[labels].mean() * p["beta_pi"],
            "residual squared": np.mean(residual**2),
            "residual × π": np.mean(residual * pi[labels]),
            "dropouts × γ₂": np.isnan(x).mean() * p["dropout"][1, 0],
        }
    )


def paper_geweke(random_sizes, n, leaps=()):
    rng, independent, chained = np.random.default_rng(0), [], []
    for _ in range(n):
        drawn = paper_prior(rng, random_sizes)
        independent.append(paper_statistics(*drawn, paper_data(*drawn, rng)))
    p, labels, pi = drawn
    centres = {
        "genes": np.repeat([[0.0], [1.2], [0.0], [0.0]], G, axis=1),
        "dropout": np.zeros((2, 1)),
    }
    centres |= {"s": np.zeros((1, N))}
    proposals = Proposals(
        **{name: Proposal.around(at, 0.5)._replace(jump_share=0.5) for name, at in centres.items()}
    )
    for _ in range(n):
        x = paper_data(p, labels, pi, rng)
        model = Model(x, S, P, random_sizes)
        t = (1 - pi) ** p["beta_pi"]
        shifts = pad(
            N_LEVELS * np.where(t < 0.5, np.sqrt(t / 2), 1 - np.sqrt((1 - t) / 2)) % 1, 0.5
        )
        parameters = Parameters(**{"s": model.s, "tau_s_sq": 1.0} | p)
        state = State(model, Position(labels, shifts, parameters, proposals, CHANGES, leaps))
        sweep(model, state, rng)
        p = {name: getattr(state.parameters, name) for name in p}
        labels, pi = state.clusters.labels, (1 + state.rho[:, :G].astype(float)) / 2
        chained.append(paper_statistics(p, labels, pi, x))
    return largest_z(independent, chained)


@pytest.mark.parametrize(("random_sizes", "leaps"), [(False, ()), (True, ()), (False, LEAPS)])
def test_the_papers_sweep_keeps_the_joint_distribution(random_sizes, leaps):
    score, name = paper_geweke(random_sizes, 10_000, leaps)
    assert score < LARGEST_Z, name


@pytest.mark.parametrize("module", [genes, dropout], ids=["genes", "dropout"])
def test_a_move_that_forgets_its_proposal_density_is_noticed(module, monkeypatch):
    def uncorrected(values, proposal, rng):
        return propose(values, proposal, rng)[0], np.log(rng.random(values.shape[1]))

    monkeypatch.setattr(module, "propose", uncorrected)
    assert paper_geweke(False, 2000)[0] > LARGEST_Z


def test_candidates_that_forget_their_proposal_density_are_noticed(monkeypatch):
    monkeypatch.setattr(Proposal, "log_density", lambda self, values: 0.0)
    assert paper_geweke(False, 2000, LEAPS)[0] > LARGEST_Z


@pytest.fixture
def only_leaps(monkeypatch):
    """Leaps that reach every partition, with no other move on it to hide a mistake of theirs."""
    others = ("update_labels", "update_by_split_or_merge", "replay_changes")
    kept = [move for move in MOVES if move.__name__ not in others]
    monkeypatch.setattr("cellbits.basclu.paper.sweep.MOVES", kept)
    singles = (Leap(np.array([b]), np.array([[a], [b]]), 0.3) for a, b in combinations(range(N), 2))
    return (*LEAPS, *singles)


def test_leaps_alone_keep_the_joint_distribution(only_leaps):
    score, name = paper_geweke(True, 10_000, only_leaps)
    assert score < LARGEST_Z, name


def test_a_leap_that_forgets_the_concentration_is_noticed(only_leaps, monkeypatch):
    height = leap._log_height
    monkeypatch.setattr(leap, "_log_height", lambda *given: height(*given[:-1], alpha=1.0))
    assert paper_geweke(False, 2000, only_leaps)[0] > LARGEST_Z
