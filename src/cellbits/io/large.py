"""Matrices too large for memory: an .h5ad read in runs of cells, and results written likewise."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from cellbits.io.atomic import PathLike, atomic_file
from cellbits.io.limits import check_size
from cellbits.io.reading import _SOURCE, _make_unique
from cellbits.io.text import naming
from cellbits.io.writing import _lines, _separator, _text_output, write_matrix
from cellbits.preprocess.matrix import Matrix, Values, as_matrix

if TYPE_CHECKING:
    from anndata import AnnData

CHUNK_VALUES = 1 << 23
Reader = Callable[[], Iterator[Values]]


def is_large_h5ad(path: PathLike, layer: str | None = None) -> bool:
    """Whether this is a sound .h5ad whose matrix fills more than a few chunks."""
    import h5py

    try:
        with h5py.File(path) as file:
            return "obs" in file and _n_stored(file[_place(file, layer)]) > 2 * CHUNK_VALUES
    except (OSError, KeyError):  # the ordinary reader says what is wrong
        return False


@contextmanager
def open_large_h5ad(path: PathLike, layer: str | None = None) -> Iterator[tuple["AnnData", Reader]]:
    """An AnnData of the annotations alone, and a function that yields runs of the matrix's rows."""
    import anndata
    import h5py

    with h5py.File(path) as file, TemporaryDirectory(prefix="cellbits-") as folder:
        place = _place(file, layer)
        node = file[place]
        matrix = anndata.io.sparse_dataset(node) if isinstance(node, h5py.Group) else node
        with naming(Path(path)):
            check_size(matrix.shape[0], matrix.shape[1], 0)
        obs = anndata.io.read_elem(file["obs"])
        var = anndata.io.read_elem(file["raw/var" if place == "raw/X" else "var"])
        notes = _make_unique(obs, "cell") + _make_unique(var, "gene")
        uns = {_SOURCE: "\n".join([f"{Path(path).name}, in chunks", *notes])}
        if "uns/normalisation" in file:
            uns["normalisation"] = anndata.io.read_elem(file["uns/normalisation"])
        n_chunks = -(-_n_stored(node) // CHUNK_VALUES)
        runs = _runs(len(obs), n_chunks)
        if getattr(matrix, "format", None) == "csc":
            load = _turned(matrix, runs, Path(folder))
        else:
            load = matrix.__getitem__
        yield (
            anndata.AnnData(obs=obs, var=var, uns=uns),
            lambda: (as_matrix(load(run)).values for run in runs),
        )


def write_in_chunks(
    annotations: "AnnData", chunks: Iterable[np.ndarray], path: PathLike, *, genes_in_rows: bool
) -> None:
    """Write dense runs of rows, in single precision, as :func:`write_matrix` would the whole."""
    import h5py

    cells, genes = annotations.obs_names, annotations.var_names
    if Path(path).suffix.lower() == ".h5ad":
        with atomic_file(path) as staged:
            write_matrix(annotations, staged)
            with staged.open("r+b") as stream, h5py.File(stream, "r+") as file:
                file.pop("X", None)
                tile = (min(len(cells), max(1, (1 << 16) // len(genes))), len(genes))
                X = file.create_dataset(
                    "X", annotations.shape, np.float32, chunks=tile, compression="lzf"
                )
                X.attrs.update({"encoding-type": "array", "encoding-version": "0.2.0"})
                for rows, values in _placed(chunks):
                    X[rows] = values
    elif genes_in_rows:  # a line then holds every cell
        whole = Matrix(np.concatenate(list(chunks)), cells, genes)
        write_matrix(whole, path, genes_in_rows=True)
    else:
        with _text_output(path) as text:
            for rows, values in _placed(chunks):
                lines = _lines(Matrix(values, cells[rows], genes), "cell", _separator(path))
                text.writelines(islice(lines, 1 if rows.start else 0, None))


def _place(file: Any, layer: str | None) -> str:
    if layer is not None and f"layers/{layer}" in file:
        return f"layers/{layer}"
    return {None: "X", "raw": "raw/X"}[layer]


def _n_stored(node: Any) -> int:
    return node.size if hasattr(node, "size") else node["data"].size


def _runs(length: int, n_runs: int) -> list[slice]:
    step = -(-length // n_runs)
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]


def _placed(chunks: Iterable[np.ndarray]) -> Iterator[tuple[slice, np.ndarray]]:
    start = 0
    for values in chunks:
        yield slice(start, start + len(values)), values
        start += len(values)


def _turned(by_gene: Any, runs: list[slice], folder: Path) -> Callable[[slice], Values]:
    """Cut a matrix that is stored by gene into tiles on disk, so that cells can be read."""
    bands = _runs(by_gene.shape[1], len(runs))

    def tile(rows: slice, band: slice) -> Path:
        return folder / f"{rows.start}-{band.start}.npz"

    for band in bands:
        values = by_gene[:, band].tocsr()
        for rows in runs:
            sparse.save_npz(tile(rows, band), values[rows], compressed=False)
    return lambda rows: sparse.hstack(list(map(sparse.load_npz, map(partial(tile, rows), bands))))
