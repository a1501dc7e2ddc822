"""BackSPIN (Zeisel and others 2015), run by its authors' package, backspinpy."""

import warnings

import numpy as np

from cellbits.baselines.shared import Cells, Partitions
from cellbits.errors import import_extra

DEPTHS = (2, 3, 4)
MAX_GENES = 1000


def backspin(cells: Cells, n_clusters: int, seed: int = 0) -> Partitions:
    """The partitions after 2, 3 and 4 split cycles. It cannot use ``n_clusters``.

    The package holds genes × genes matrices, so its own noise model picks 1,000 of more genes.
    """
    backspinpy = import_extra("backspinpy", "baselines")
    values = cells.log_expression.T
    # Small groups give it constant rows, whose correlation NumPy warns about.
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        if len(values) > MAX_GENES:
            values = values[backspinpy.feature_selection(np.exp2(values) - 1, MAX_GENES)]
        # Its command line centres each gene, too.
        tree = backspinpy.backSPIN(values - values.mean(axis=1, keepdims=True), max(DEPTHS))
    groups = tree.cells_gr_level[tree.cells_order.argsort()].astype(np.int64)
    return {f"BackSPIN ({depth})": groups[:, depth] for depth in DEPTHS}
