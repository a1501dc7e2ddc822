"""A reimplementation of SIMLR (Wang and others 2017), with its R package's defaults.

It learns a similarity of cells with about K blocks from a weighted mix of 55 Gaussian kernels,
embeds that by t-SNE in K dimensions, and runs k-means there.
"""

import numpy as np
from scipy import linalg
from scipy.optimize import brentq
from scipy.special import entr, softmax
from sklearn.metrics.pairwise import euclidean_distances

from cellbits.baselines.shared import Cells, Partitions, kmeans_labels

N_NEIGHBOURS = 10
KERNEL_NEIGHBOURS = range(10, 31, 2)
KERNEL_WIDTHS = (1.0, 1.25, 1.5, 1.75, 2.0)
KERNEL_PERPLEXITY = 20
STEP = 0.8
DIFFUSION = 0.8
MIN_ROUNDS, MAX_ROUNDS = 10, 30
TSNE_STEPS = 1000


def simlr(cells: Cells, n_clusters: int, seed: int = 0) -> Partitions:
    """Learn the similarity, embed it and cluster the embedding."""
    similarity = learn_similarity(cells.log_expression, n_clusters)
    _, start = _laplacian_spectrum(similarity, n_clusters)
    return {"SIMLR": kmeans_labels(_tsne(similarity, start), n_clusters, seed)}


def learn_similarity(values: np.ndarray, n_clusters: int) -> np.ndarray:
    """Update in turn the similarity, its spectral embedding and the kernels' weights."""
    kernels = _kernel_distances(values)
    weights = np.full(len(kernels), 1 / len(kernels))
    distances = kernels.mean(axis=0)
    # This scale leaves about N_NEIGHBOURS entries of a row after projection on the simplex.
    nearest = np.sort(distances, axis=1)[:, 1 : N_NEIGHBOURS + 2]
    scale = rank_penalty = (nearest[:, -1:] - nearest).sum(axis=1).mean() / 2
    similarity = _diffuse(distances.max() - distances)
    similarity /= similarity.sum(axis=1, keepdims=True)
    _, embedding = _laplacian_spectrum(similarity, n_clusters + 1)
    gap = np.inf
    for round_number in range(1, MAX_ROUNDS + 1):
        cost = distances + rank_penalty * euclidean_distances(embedding[:, :-1], squared=True)
        np.fill_diagonal(cost, np.inf)
        links = project_on_simplex(-cost / (2 * scale))
        proposal = _diffuse((1 - STEP) * similarity + STEP * (links + links.T) / 2)
        eigenvalues, embedding = _laplacian_spectrum(proposal, n_clusters + 1)
        if round_number < MIN_ROUNDS:
            rank_penalty, scale = 1.5 * rank_penalty, scale / 1.01
        elif eigenvalues[-1] > gap:
            break
        similarity, gap = proposal, eigenvalues[-1]
        weights += STEP * (_kernel_weights(np.tensordot(kernels, similarity)) - weights)
        distances = np.tensordot(weights, kernels, 1)
    return similarity


def project_on_simplex(rows: np.ndarray) -> np.ndarray:
    """For each row, the nearest vector of non-negative entries that sum to one."""
    falling = -np.sort(-rows, axis=1)
    levels = (falling.cumsum(axis=1) - 1) / np.arange(1, rows.shape[1] + 1)
    return np.maximum(rows - levels.max(axis=1, keepdims=True), 0)


def _kernel_distances(values: np.ndarray) -> np.ndarray:
    """The distance that each kernel induces: kernels × cells × cells."""
    # The authors' code squares the squared distance, and their results rest on that.
    far = euclidean_distances(values, squared=True) ** 2
    nearest = np.sort(far, axis=1)[:, 1:]
    distances = []
    for n_neighbours in KERNEL_NEIGHBOURS:
        local = nearest[:, :n_neighbours].mean(axis=1) + np.finfo(float).eps
        for width in KERNEL_WIDTHS:
            sd = width * (local[:, None] + local) / 2
            kernel = np.exp(-((far / sd) ** 2) / 2) / (sd * np.sqrt(2 * np.pi))
            damping = 1 / np.sqrt(kernel.diagonal() + 1)
            kernel *= np.outer(damping, damping)
            distances.append((kernel.diagonal()[:, None] + kernel.diagonal()) / 2 - kernel)
    return np.array(distances)


def _kernel_weights(costs: np.ndarray) -> np.ndarray:
    """A softmin of the costs, at the temperature that keeps about 20 kernels in play."""
    costs = (costs - costs.min()) / np.ptp(costs)

    def excess_entropy(sharpness: float) -> float:
        return entr(softmax(-sharpness * costs)).sum() - np.log(KERNEL_PERPLEXITY)

    return softmax(-brentq(excess_entropy, 0, 1e9) * costs)


def _diffuse(similarity: np.ndarray) -> np.ndarray:
    """Strengthen links that many short paths among nearest neighbours support."""
    links = similarity - np.diag(similarity.diagonal())
    links *= links >= np.partition(links, -N_NEIGHBOURS, axis=1)[:, [-N_NEIGHBOURS]]
    links = (links + links.T) / 2
    degrees = links.sum(axis=1)
    walk = (links + np.diag(degrees + 1)) / (2 * degrees + 1)[:, None]
    walk /= np.sqrt(walk.sum(axis=0))
    walk = walk @ walk.T
    paths = (1 - DIFFUSION) * np.linalg.solve(np.eye(len(walk)) - DIFFUSION * walk @ walk, walk)
    paths *= (degrees / np.maximum(1 - paths.diagonal(), np.finfo(float).eps))[:, None]
    np.fill_diagonal(paths, 0)
    return np.maximum(paths + paths.T, 0) / 2


def _laplacian_spectrum(similarity: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """The smallest eigenvalues of the graph Laplacian, and their vectors."""
    symmetric = (similarity + similarity.T) / 2
    return linalg.eigh(np.diag(symmetric.sum(axis=0)) - symmetric, subset_by_index=(0, size - 1))


def _tsne(similarity: np.ndarray, start: np.ndarray) -> np.ndarray:
    """t-SNE with the similarity itself as the target, which scikit-learn's does not accept."""
    target = np.maximum(similarity / similarity.sum(), 1e-16).astype(np.float32)
    points = start.astype(np.float32)
    velocity, gains = np.zeros_like(points), np.ones_like(points)
    ones = np.ones((len(points), 1), np.float32)
    for _ in range(TSNE_STEPS):
        norms = (points**2).sum(axis=1, keepdims=True)
        closeness = np.hstack([-2 * points, norms + 1, ones]) @ np.hstack([points, ones, norms]).T
        np.reciprocal(closeness, out=closeness)
        np.fill_diagonal(closeness, 0)
        pull = closeness * (-1 / closeness.sum())
        pull += target
        pull *= closeness
        gradient = 4 * (pull @ ones * points - pull @ points)
        gains = np.where(gradient * velocity > 0, np.maximum(0.8 * gains, 0.01), gains + 0.2)
        velocity = 0.8 * velocity - 500 * gains * gradient
        points += velocity
        points = np.clip(points - points.mean(axis=0), -100, 100)
    return points
