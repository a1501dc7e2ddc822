"""R data files from the registry, as Python objects."""

import warnings
from types import SimpleNamespace
from typing import Any

from scipy import sparse

from cellbits.datasets.download import fetch


def read_rda(name: str) -> dict[str, Any]:
    """The objects in a registered R data file, by name. S4 objects become namespaces."""
    from rdata.conversion import SimpleConverter
    from rdata.parser import RObjectType, parse_file

    class DataOnly(SimpleConverter):
        """Bioconductor containers carry R code, which rdata cannot convert and we do not need."""

        def _convert_next(self, data: Any) -> Any:
            kind = data.info.type if hasattr(data, "info") else None
            if kind is RObjectType.PROM:
                return self._convert_next(data.value[0])
            return None if kind is RObjectType.CLO else super()._convert_next(data)

    path = fetch(name)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Missing constructor for R class")
        return DataOnly(default_encoding="utf-8").convert(parse_file(path))


def sparse_matrix(slots: SimpleNamespace) -> sparse.csc_matrix:
    """The matrix that the slots of an R ``dgCMatrix`` describe."""
    return sparse.csc_matrix((slots.x, slots.i, slots.p), shape=tuple(slots.Dim))
