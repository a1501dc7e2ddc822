"""Place new cells in the fitted components, from the genes that both data sets have."""

from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from cellbits.basclu.counts.preset import fit_counts
from cellbits.basclu.groups import Grouping
from cellbits.basclu.inputs import Survey
from cellbits.basclu.novelty import Judgement, judge
from cellbits.basclu.observed import Observed, on_genes
from cellbits.basclu.result import Model, Result
from cellbits.errors import InputError, some
from cellbits.matrix.genes import are_identifiers, namings, pair_genes
from cellbits.matrix.view import Matrix
from cellbits.preprocess.droplets import near_empty
from cellbits.states import GroupSums

#: New cells must have this many of the selected genes, or half of them if that is fewer.
FEWEST_GENES = 20
#: So many of a group's gained genes are named, and so many of its lost ones.
NAMED_GENES = 10
#: A fitted type is a speck if it holds less than this share of the cells of its name.
SPECK = 0.1


class NewCells(NamedTuple):
    """Cells to place, matched to a fit."""

    counts: Matrix
    positions: np.ndarray  #: of each fitted gene among theirs, or −1
    sizes: np.ndarray  #: the library that each would have on all the fitted genes
    batches: np.ndarray  #: the fit's number of each one's batch, or −1


def assign(result: Result, grouping: Grouping, survey: Survey) -> pd.DataFrame:
    """See `cellbits.BasClu.assign`. A component goes by the name of most of its cells."""
    cells, names = match_cells(result, survey), grouping.by_component(result).argmax(axis=1)
    groups, factors = _own_groups(survey), np.ones(len(result.genes))
    components, _ = _place(result, cells, names, factors)
    genes, found = _judge_groups(result, cells, names, groups, components)
    # The model corrects a batch that it has seen, and would then correct it twice.
    if len(result.batch_names) == 1 or (cells.batches < 0).all():
        factors[genes] = found.factors
    components, probability = _place(result, cells, names, factors)

    symbols = _symbols(result, survey.counts, cells.positions)[genes]
    of_groups = {
        "fits": [*~found.foreign, False],  # the last row is group −1's
        "novelty": [*found.novelty, np.nan],
        "gained": pd.Categorical([*(_first(symbols, row) for row in found.switched), ""]),
        "lost": pd.Categorical([*(_first(symbols, -row) for row in found.switched), ""]),
    }
    placed = {"cluster": grouping.labels(names[components]), "probability": probability}
    table = pd.DataFrame(placed | {"group": groups}, survey.counts.cells)
    return pd.concat([table, pd.DataFrame(of_groups).take(groups).set_axis(table.index)], axis=1)


def match_cells(result: Result, survey: Survey) -> NewCells:
    """Match genes and batches by name."""
    if np.isnan(result.reference.shares).any():
        raise InputError("this model was saved without what new cells need; fit it again")
    positions = _match_genes(result, survey.counts)
    present = positions[result.selected] >= 0
    if present.sum() < min(FEWEST_GENES, len(present) / 2):
        raise InputError(
            f"all but {present.sum()} of the model's {len(present):,} genes are missing from the "
            f"data: it has names like {some(result.genes[result.selected], 3)}, and the data "
            f"{some(survey.counts.genes, 3)}"
        )
    sizes = survey.sizes
    if not survey.sizes_given:
        shared = np.isin(np.arange(len(survey.counts.genes)), positions)
        if not shared.all():
            sizes = np.concatenate(list(survey.counts.map(_total_of, genes=shared)))
        sizes = sizes / result.reference.shares[positions >= 0].sum()
    batches = pd.Index(result.batch_names).get_indexer(survey.batch_names)[survey.batches]
    return NewCells(survey.counts, positions, np.maximum(sizes, 1), batches)


def _own_groups(survey: Survey) -> np.ndarray:
    """The types that the default model finds among the new cells alone."""
    empty = near_empty(survey.sizes)
    if np.count_nonzero(~empty) < 2:
        return np.where(empty, -1, 0)
    return fit_counts(survey, None, np.random.default_rng(0)).partition.labels


def _judge_groups(
    result: Result, cells: NewCells, names: np.ndarray, groups: np.ndarray, components: np.ndarray
) -> tuple[np.ndarray, Judgement]:
    """The positions of the genes that both sides have sums of, and what they say of the groups."""
    reference, n_groups = result.reference, groups.max() + 1
    types, shared = _known_types(result, names), cells.positions[reference.summed] >= 0
    known = GroupSums(reference.sums.by_gene[:, shared], reference.sums.by_cell).merged(types)

    genes = reference.summed[shared]
    zeros = partial(GroupSums.zeros, n_groups, len(genes))
    _, sums = cells.counts.accumulate(_add, zeros, cells.sizes, groups, at=cells.positions[genes])
    placed = np.zeros((n_groups + 1, len(known.cells)))  # the last row is group −1's
    np.add.at(placed, (groups, types[components]), cells.sizes)
    return genes, judge(sums, known, placed[:-1] / sums.sizes[:, None], reference.counted)


def _known_types(result: Result, names: np.ndarray) -> np.ndarray:
    """Each component's fitted type, divided by name. A speck joins the largest part of its name.

    A few misnamed cells would otherwise vouch for any number of new cells like them.
    """
    parts = result.partition.component_types() * (names.max() + 1) + names
    n_cells = result.reference.sums.cells
    sizes = pd.Series(np.bincount(parts, n_cells)[parts])
    specks = sizes < SPECK * np.bincount(names, n_cells)[names]
    largest = parts[sizes.groupby(names).transform("idxmax")]
    return np.unique(np.where(specks, largest, parts), return_inverse=True)[1]


def _add(
    sums: GroupSums, block: sparse.csr_matrix, sizes: np.ndarray, groups: np.ndarray, at: np.ndarray
) -> None:
    sums.add(on_genes(block, at), sizes, groups)


def _place(
    result: Result, cells: NewCells, names: np.ndarray, factors: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's component and its name's probability, with each gene divided by its factor."""
    blocks = cells.counts.map(
        _place_block,
        cells.sizes,
        cells.batches,
        model=result.model,
        positions=cells.positions[result.selected],
        factors=factors[result.selected],
        names=names,
    )
    components, probability = map(np.concatenate, zip(*blocks, strict=True))
    return components, probability


def _place_block(
    block: sparse.csr_matrix,
    sizes: np.ndarray,
    batches: np.ndarray,
    model: Model,
    positions: np.ndarray,
    factors: np.ndarray,
    names: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    counts = on_genes(block, positions)
    counts.data /= factors[counts.indices]
    chances = model.place(Observed(counts, sizes, batches), positions >= 0)
    component = chances.argmax(axis=1)
    probability = (chances * (names == names[component, None])).sum(axis=1).clip(max=1)
    return component, probability.astype(float)


def _symbols(result: Result, counts: Matrix, positions: np.ndarray) -> pd.Index:
    """The fitted genes' symbols, from whichever side has any."""
    theirs = [names[positions] for names in namings(counts.genes, counts.synonyms)]
    both = theirs + namings(result.genes, result.synonyms)
    return min(both, key=lambda names: are_identifiers(names[positions >= 0])).astype(str)


def _first(symbols: pd.Index, scores: np.ndarray) -> str:
    """The genes with the highest scores above 0."""
    best = np.argsort(-scores, kind="stable")[:NAMED_GENES]
    return " ".join(symbols[best[scores[best] > 0]])


def _total_of(block: sparse.csr_matrix, genes: np.ndarray) -> np.ndarray:
    return block @ genes.astype(float)


def _match_genes(result: Result, counts: Matrix) -> np.ndarray:
    """Each fitted gene's position in the new data, or −1."""
    fitted, given = result.genes, counts.genes
    unnamed = isinstance(fitted, pd.RangeIndex) or isinstance(given, pd.RangeIndex)
    if unnamed and len(fitted) != len(given):
        raise InputError(
            f"X has {len(given)} features, but BasClu is expecting {len(fitted)} features as "
            "input; without names, the genes must be the fitted ones"
        )
    if unnamed or fitted.equals(given):
        return np.arange(len(fitted))
    return pair_genes(fitted, result.synonyms, given, counts.synonyms)
