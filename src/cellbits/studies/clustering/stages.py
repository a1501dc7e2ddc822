"""Take one stage out of the default model, to see what it is worth."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any
from unittest.mock import patch

import numpy as np

from cellbits.basclu.counts import (
    axes,
    cell_types,
    components,
    confounding,
    fitting,
    looks,
    profiles,
)
from cellbits.preprocess.selection import most_variable_genes

NOTHING = "nothing"


def _plain_genes(counts: Any, n_genes: int, sizes: np.ndarray, batches: np.ndarray) -> np.ndarray:
    return most_variable_genes(counts, n_genes, sizes)


def _constant(factor: str, usual: float) -> Any:
    """Put one value, usual near the threshold, in place of a factor of `Borders.apart`."""
    apart = cell_types.Borders.apart
    return patch.object(
        cell_types.Borders, "apart", lambda self: apart(self._replace(**{factor: usual}))
    )


#: What shapes the tree, and so matters on any data.
OF_THE_TREE: dict[str, Callable[[], AbstractContextManager[Any]]] = {
    NOTHING: nullcontext,
    "the trend of genes' variance": partial(
        patch.object, looks, "excess_variance_genes", _plain_genes
    ),
    "the rare axis": partial(patch.object, axes, "_with_rare_axis", lambda found, *_: found),
    "the first weights": partial(patch.object, profiles, "_NOISE_SHARE", 0),
    "the axes' weights": partial(
        patch.object,
        profiles,
        "weighted_axes",
        lambda scores, _: np.eye(scores.shape[1], dtype="f4"),
    ),
    "shortening": partial(patch.object, profiles, "_TAMING", 0),
    "smoothing": partial(patch.object, components, "smoothed", lambda points, _: points),
    "distance": partial(_constant, "distance", 0.5),
    "sharpness": partial(_constant, "sharpness", 4.0),
    "weight": partial(_constant, "weight", 0.03),
    "crossing": partial(_constant, "crossing", 0.05),
    "switches in apart": partial(_constant, "reciprocal", 3.0),
}
#: Each of these serves one kind of data.
_GUARDS: dict[str, Callable[[], AbstractContextManager[Any]]] = {
    "the evidence": partial(patch.object, cell_types, "EVIDENCE", -1),
    "clear gaps": partial(patch.object, cell_types, "CLEAR_GAP", np.inf),
    "the least sharpness": partial(patch.object, cell_types, "CLEAR_GAP", 0),
    "the closer look": partial(patch.object, looks, "_telling_genes", lambda _: np.zeros(1, bool)),
    "second looks": partial(patch.object, fitting, "_worth_a_look", lambda _: []),
    "the check of batches": partial(
        patch.object, confounding, "different_types", lambda sums, _: np.diag(sums.cells) < 0
    ),
}


def without(stage: str) -> AbstractContextManager[Any]:
    """Inside this context, every fit in this process lacks the stage."""
    return (OF_THE_TREE | _GUARDS)[stage]()
