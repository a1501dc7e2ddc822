"""scBoolSeq: from expression to bits, and from bits to expression."""

from cellbits.scboolseq.estimator import scBoolSeq
from cellbits.scboolseq.markers import label_cells, label_clusters, marker_table, match_markers
from cellbits.scboolseq.pooling import pool_cells

__all__ = [
    "label_cells",
    "label_clusters",
    "marker_table",
    "match_markers",
    "pool_cells",
    "scBoolSeq",
]
