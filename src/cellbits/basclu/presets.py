"""Set up either model from raw counts or log counts, with the cells in a canonical order."""

from typing import Any, NamedTuple

import numpy as np

from cellbits.basclu.count_model import CountModel
from cellbits.basclu.inputs import Cells, check_shape, named_genes, shuffled_order
from cellbits.basclu.model import Model
from cellbits.basclu.negative_binomial import fit_emission
from cellbits.basclu.paper_model import PaperModel
from cellbits.basclu.priors import Priors
from cellbits.basclu.profiles import adjusted_profiles
from cellbits.errors import InputError
from cellbits.preprocess.selection import excess_variance_genes, most_variable_genes, target_size


class Problem(NamedTuple):
    """A model whose row ``i`` is the user's cell ``order[i]``."""

    model: Model
    order: np.ndarray
    #: The sweeps that a chain may make by default: fewer as the data grow.
    budget: int
    #: The constants that turn new counts into contrasts, where they are known beforehand.
    emission: dict[str, Any]


def select_genes(cells: Cells, preset: str, n_genes: int | None, genes: Any) -> np.ndarray:
    """The positions of the listed genes, or of those that the preset's rule picks."""
    matrix, n_cells = cells.matrix, len(cells.sizes)
    if genes is not None:
        columns = named_genes(matrix, genes)
        check_shape(n_cells, len(columns))
        if not cells.counts(columns).any():
            raise InputError("none of the listed genes is detected in any cell")
        return columns
    # With few cells, more genes both help and cost little.
    n_genes = n_genes or (500 if preset == "paper" else int(np.clip(2e6 / n_cells, 500, 1000)))
    check_shape(n_cells, min(n_genes, len(matrix.genes)))
    if preset == "paper":
        return most_variable_genes(matrix, n_genes, cells.sizes)
    return excess_variance_genes(matrix, n_genes, cells.sizes, cells.batches)


def paper_problem(x: np.ndarray, s: np.ndarray, priors: Priors, random_sizes: bool) -> Problem:
    """The published model for log counts and log library sizes."""
    x = np.ascontiguousarray(x, np.float32)
    order = shuffled_order(np.nan_to_num(x), s)
    budget = int(np.clip(2e9 / x.size, 160, 5120))
    return Problem(PaperModel(x[order], s[order], priors, random_sizes), order, budget, {})


def count_problem(cells: Cells, columns: np.ndarray, priors: Priors) -> Problem:
    """The count model for these genes."""
    counts = cells.counts(columns)
    order = shuffled_order(counts, cells.sizes)
    counts, sizes, batches = counts[order], cells.sizes[order], cells.batches[order]
    logs = counts * (target_size(sizes) / sizes).astype(np.float32)[:, None]
    profiles = adjusted_profiles(np.log1p(logs, out=logs), cells.quality[order], batches)
    emission = fit_emission(counts, sizes, batches, profiles)
    model = CountModel(emission.contrast(counts, sizes, batches), profiles, priors)
    return Problem(model, order, int(np.clip(1e8 / counts.size, 50, 320)), emission._asdict())
