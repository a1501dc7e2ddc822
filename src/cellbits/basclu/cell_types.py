"""Group the Dirichlet process's components into cell types.

A Dirichlet process answers every departure from its model with another component, so real cell
types come out in pieces. The pieces are joined by Ward's method on their mean log expression,
and a branch of that tree is a type of its own only if it differs from its sibling

1. by more than the best split of pure noise would, and
2. on the scale that the other types set: either by a fair part of what an average type
   explains, or, whatever its size, by about the distance between two types.
"""

import numpy as np
from scipy.special import gammaln

from cellbits.basclu.lanes import WIDTH, add_to, load
from cellbits.basclu.trees import ward
from cellbits.jit import kernel

#: A split must exceed the bound for independent Gaussian genes by this factor.
ABOVE_NOISE = 1.6
#: A substantial split explains this part of an average type's share of the variance.
SUBSTANTIAL = 0.15
#: A distinct branch lies at this squared distance, in units of the variance between components.
#: Two of many equally distant types lie at 2.
DISTINCT = 1.3


def group_components(profiles: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each component's type, and a linkage over the components whose top joins the types."""
    sizes = np.bincount(labels)
    n = len(sizes)
    if n == 1:
        return np.zeros(1, int), np.empty((0, 4))
    moments = np.zeros((2 * n - 1, 2, profiles.shape[1]))
    _add_moments(profiles, labels, moments)
    centres = moments[:n, 0] / sizes[:, None]
    children = ward(centres, sizes)[:, :2].astype(int)
    cells = np.concatenate([sizes, np.zeros(n - 1)])
    for node, (a, b) in enumerate(children.tolist(), n):
        moments[node], cells[node] = moments[a] + moments[b], cells[a] + cells[b]
    real, share, distance = _judge_splits(moments, cells, children)

    types, n_types, explained = np.zeros(2 * n - 1, int), 1, 0.0
    whole_type = np.arange(2 * n - 1) == 2 * n - 2
    for split in reversed(range(n - 1)):
        small, large = sorted(children[split], key=cells.__getitem__)
        types[small] = types[large] = types[n + split]
        substantial = whole_type[n + split] and share[split] * n_types >= SUBSTANTIAL * explained
        if real[split] and (substantial or distance[split] >= DISTINCT):
            types[small], n_types = n_types, n_types + 1
            explained += share[split]
            whole_type[small], whole_type[large] = True, whole_type[n + split]
        elif not real[split]:  # a few stray cells must not hide the types beneath them
            whole_type[large] = whole_type[n + split]
    return types[:n], ward(centres, sizes, types[:n])


def _judge_splits(
    moments: np.ndarray, cells: np.ndarray, children: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each split: whether it beats noise, its share of the variance, and its distance."""
    n = len(children) + 1
    means = moments[:, 0] / cells[:, None]
    scatter = np.maximum(moments[n:, 1] - moments[n:, 0] * means[n:], 0)
    n_a, n_b, n_both = *cells[children.T], cells[n:]
    weight = n_a * n_b / n_both
    explained = weight[:, None] * (means[children[:, 0]] - means[children[:, 1]]) ** 2

    varies = scatter > 1e-4
    statistic = (n_both - 1) * (explained / np.where(varies, scatter, np.inf)).sum(axis=1)
    log_splits = gammaln(n_both + 1) - gammaln(n_a + 1) - gammaln(n_b + 1)
    bound = (np.sqrt(varies.sum(axis=1)) + np.sqrt(np.minimum(n_both - 1, 2 * log_splits))) ** 2

    # Any split explains one cell's worth of noise, which is taken off.
    between = explained.sum(axis=1)
    noise = (scatter[-1].sum() - between.sum()) / max(cells[-1] - n, 1)
    excess = np.maximum(between - noise, 0)
    share = excess / max(excess.sum(), 1e-12)
    return statistic > ABOVE_NOISE * bound, share, share * cells[-1] / weight


@kernel(_nrt=False)
def _add_moments(profiles: np.ndarray, labels: np.ndarray, moments: np.ndarray) -> None:
    for i in range(len(labels)):
        for j in range(0, profiles.shape[1], WIDTH):
            value = load(profiles, (i, j))
            add_to(moments, (labels[i], 0, j), value)
            add_to(moments, (labels[i], 1, j), value * value)
