"""A quick map of cells in two dimensions: t-SNE of a few hundred, and the rest beside those."""

import numpy as np
from scipy.spatial import cKDTree

N_LANDMARKS = 500
_PERPLEXITY = 25
_STEPS, _EARLY_STEPS = 250, 70
_NEIGHBOURS = 6
_BLOCK = 4096


def map_cells(points: np.ndarray, groups: np.ndarray, seed: int = 0) -> np.ndarray:
    """Coordinates, cells × 2, that keep neighbours among ``points`` together.

    ``groups`` (integer codes) only ensures that rare groups have landmarks. It pulls nothing
    together, so the map can show that a clustering is wrong. Time is linear in the cells.
    """
    points = np.asarray(points, np.float32)
    chosen = fair_sample(groups, N_LANDMARKS, seed)
    landmarks = points[chosen]
    rng = np.random.default_rng(seed)
    places = _tsne(landmarks, rng)
    spacing = float(np.ptp(places, axis=0).max() / (3.5 * np.sqrt(len(places))))
    places = _spread(places + rng.normal(0, spacing / 20, places.shape).astype("f4"), spacing)
    layout = np.empty((len(points), 2), np.float32)
    if len(chosen) < len(points):
        for start in range(0, len(points), _BLOCK):
            block = slice(start, start + _BLOCK)
            layout[block] = _beside_neighbours(points[block], landmarks, places)
        # Without noise, cells line up between landmarks, in spokes that mean nothing.
        layout += rng.uniform(-spacing / 2, spacing / 2, (2, *layout.shape)).sum(axis=0)
    layout[chosen] = places
    return layout


def fair_sample(groups: np.ndarray, size: int, seed: int = 0) -> np.ndarray:
    """Positions of ``size`` random cells, among them the first few of every group."""
    order = np.random.default_rng(seed).permutation(len(groups))
    by_group = np.argsort(groups[order], kind="stable")
    rank = np.empty(len(groups), int)
    sorted_groups = groups[order][by_group]
    rank[by_group] = np.arange(len(groups)) - np.searchsorted(sorted_groups, sorted_groups)
    return order[np.sort(np.argsort(rank >= 2 * _NEIGHBOURS, kind="stable")[:size])]


def _squared_distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.maximum((a * a).sum(axis=1)[:, None] + (b * b).sum(axis=1) - 2 * a @ b.T, 0)


def _affinities(points: np.ndarray) -> np.ndarray:
    """t-SNE's joint probabilities, with each cell's bandwidth found by bisection."""
    n = len(points)
    perplexity = min(_PERPLEXITY, max(1.5, (n - 1) / 3))
    distances = _squared_distances(points, points)
    np.fill_diagonal(distances, np.inf)
    near = np.argsort(distances, axis=1)[:, : min(n - 1, 3 * _PERPLEXITY)]
    gaps = np.take_along_axis(distances, near, axis=1).astype(float)
    gaps = (gaps - gaps[:, :1]) / (gaps[:, -1:] + 1e-12)
    log_precision = np.full((n, 1), 2.0)
    for step in 6 * 0.5 ** np.arange(12):
        scaled = np.minimum(gaps * np.exp(log_precision), 50)
        weights = np.exp(-scaled)
        total = weights.sum(axis=1, keepdims=True)
        entropy = np.log(total) + (weights * scaled).sum(axis=1, keepdims=True) / total
        log_precision += step * np.sign(entropy - np.log(perplexity))
    joint = np.zeros((n, n), np.float32)
    np.put_along_axis(joint, near, weights / total, axis=1)
    return (joint + joint.T) / (2 * n)


def _tsne(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Exact t-SNE from the first two columns. At this size, matrix products beat Barnes-Hut."""
    n = len(points)
    joint = _affinities(points)
    places = rng.normal(0, 1e-4, (n, 2)).astype(np.float32)
    places[:, : points.shape[1]] += 1e-2 * points[:, :2] / (points[:, 0].std() + 1e-12)
    velocity, ones = np.zeros_like(places), np.ones((n, 1), np.float32)
    for step in range(_STEPS):
        exaggeration, momentum = (6, 0.5) if step < _EARLY_STEPS else (1, 0.85)
        squares = (places * places).sum(axis=1, keepdims=True)
        kernel = np.hstack([places, squares + 1, ones]) @ np.hstack([-2 * places, ones, squares]).T
        np.reciprocal(kernel, out=kernel)
        np.fill_diagonal(kernel, 0)
        forces = kernel * (-1 / (exaggeration * kernel.sum()))
        forces += joint
        forces *= kernel
        pull = forces @ np.hstack([places, ones])
        velocity = momentum * velocity + n * (pull[:, :2] - pull[:, 2:] * places)
        places += velocity
    return places


def _spread(places: np.ndarray, spacing: float) -> np.ndarray:
    """Nudge apart places closer than ``spacing``: t-SNE shrinks a small type to a dot."""
    for _ in range(20):
        here, there = cKDTree(places).query_pairs(spacing, output_type="ndarray").T
        apart = places[here] - places[there]
        push = 0.2 * apart * (spacing / (np.linalg.norm(apart, axis=1, keepdims=True) + 1e-9) - 1)
        np.add.at(places, here, push)
        np.add.at(places, there, -push)
    return places


def _beside_neighbours(points: np.ndarray, landmarks: np.ndarray, places: np.ndarray) -> np.ndarray:
    """A weighted mean of the nearest landmarks' places that does not fall between islands."""
    distances = _squared_distances(points, landmarks)
    near = np.argpartition(distances, _NEIGHBOURS, axis=1)[:, :_NEIGHBOURS]
    gaps = np.take_along_axis(distances, near, axis=1)
    weights = (gaps.min(axis=1, keepdims=True) + 1e-6) / (gaps + 1e-6)
    around = places[near]
    centre = places[distances.argmin(axis=1)]
    for _ in range(2):
        pull = weights**2 / (1 + ((around - centre[:, None]) ** 2).sum(axis=2) / 16) ** 2
        centre = np.einsum("ij,ijk->ik", pull, around) / pull.sum(axis=1, keepdims=True)
    return centre
