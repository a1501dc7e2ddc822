"""The methods that the BasClu paper compares against, and today's yardsticks.

Each entry of ``RIVALS`` is called as ``rival(cells, n_clusters, seed)`` and returns labels under
the name of each setting that the one run yields::

    RIVALS["CIDR"](Cells.from_counts(counts), 6, 0)  # {"CIDR": labels, "CIDR0": labels}

BackSPIN and the yardsticks run their authors' packages. CIDR, SIMLR, SNN-Cliq, ZIFA and MAST's
thresholds are our reimplementations. They hold cells × cells matrices, as the originals do.
"""

from collections.abc import Callable
from functools import partial

from cellbits.baselines import backspin, cidr, simlr, snn_cliq, thresholds, yardsticks, zifa
from cellbits.baselines.shared import Cells, Partitions
from cellbits.baselines.yardsticks import LeidenGraph, leiden

RIVALS: dict[str, Callable[[Cells, int, int], Partitions]] = {
    "BackSPIN": backspin.backspin,
    "CIDR": cidr.cidr,
    "SIMLR": simlr.simlr,
    "SNN-Cliq": snn_cliq.snn_cliq,
    **{f"ZIFA ({size})": partial(zifa.zifa, n_factors=size) for size in (5, 10, 20)},
    "rawZ": thresholds.raw_z,
    "MASTZ": thresholds.mast_z,
    "Leiden": yardsticks.leiden_partitions,
    "PCA + k-means": yardsticks.pca_kmeans,
}

__all__ = ["RIVALS", "Cells", "LeidenGraph", "Partitions", "leiden"]
