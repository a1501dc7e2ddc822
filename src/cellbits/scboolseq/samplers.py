"""The two ways from Boolean states to log expression. Arrays here are genes × cells."""

import numpy as np
import pandas as pd

from cellbits.jit import VECTOR_MATH, kernel
from cellbits.parallel import run_tasks
from cellbits.scboolseq.bits import OFF, ON, UNDETERMINED
from cellbits.scboolseq.criteria import Criteria
from cellbits.scboolseq.dropout import dropout_probabilities
from cellbits.scboolseq.statistics import MIXTURE

SAMPLERS = ("ranked", "paper")
_BLOCK_ENTRIES = 1 << 17


def sample_expression(
    reference: Criteria,
    genes: np.ndarray,
    states: np.ndarray,
    n_copies: int,
    *,
    sampler: str,
    dropout: tuple[np.ndarray, np.ndarray],
    rng: np.random.Generator,
    n_jobs: int | None,
) -> np.ndarray:
    """Draw ``n_copies`` cells for each column of ``states``, row j from reference gene genes[j].

    Each block of genes has a generator of its own, so the threads cannot change the result.
    """
    learned, uniform = dropout
    n_cells = states.shape[1] * n_copies
    expression = np.empty((len(genes), n_cells), np.float32)
    active = reference.binarisation["ActiveShare"].to_numpy()[genes]
    gaussians = _gaussians(reference.simulation)[genes] if sampler == "paper" else None

    size = max(1, _BLOCK_ENTRIES // n_cells)
    entropy = int(rng.integers(2**63))

    def fill(first: int) -> None:
        rows = slice(first, first + size)
        source = np.random.SFC64([entropy, first])
        generator, block = np.random.Generator(source), expression[rows]
        bits = np.tile(states[rows], (1, n_copies)) if n_copies > 1 else states[rows]
        if gaussians is None:
            draws = source.random_raw((block.size + 1) // 2).view(np.int32)
            _ranked(block, bits, draws, reference.knots, genes[rows], active[rows], learned[rows])
        else:
            generator.standard_normal(out=block, dtype=np.float32)
            _paper(block, bits, gaussians[rows], learned[rows], generator)
        if uniform.any():
            block *= generator.random(block.shape, dtype=np.float32) >= uniform[rows, None]

    list(run_tasks(fill, range(0, len(genes), size), n_jobs=n_jobs, threads=True))
    return expression


def _gaussians(simulation: pd.DataFrame) -> np.ndarray:
    """Rows of: two means, two variances, the upper weight, λ, and whether there are two modes."""
    bimodal = (simulation["Category"] == "Bimodal").to_numpy()
    single = simulation[["MeanNZ", "MeanNZ", "VarianceNZ", "VarianceNZ"]].assign(weight=0.5)
    mixture = np.where(bimodal[:, None], simulation[MIXTURE], single)
    return np.column_stack([mixture, simulation["DecayRate"], bimodal])


@kernel(fastmath=VECTOR_MATH)
def _ranked(
    expression: np.ndarray,
    bits: np.ndarray,
    draws: np.ndarray,
    knots: np.ndarray,
    genes: np.ndarray,
    active: np.ndarray,
    zeros: np.ndarray,
) -> None:
    """Turn random integers into quantiles: off cells of the lower part, on cells of the upper."""
    single, n_cells, n_knots = np.float32, expression.shape[1], knots.shape[1]
    # Slot 0 holds the zeros. The end knots are repeated, to cover the outer half-steps.
    levels, slots = np.zeros(n_knots + 4, single), np.empty(n_cells, np.uint32)
    for gene in range(len(expression)):
        gene_knots = knots[genes[gene]]
        for knot in range(n_knots):
            levels[knot + 2] = gene_knots[knot]
        levels[1], levels[-2], levels[-1] = gene_knots[0], gene_knots[-1], gene_knots[-1]
        share, tau = single(active[gene]), single(zeros[gene])
        scale = single(n_knots / (1 - tau) if tau < 1 else 0)
        row, row_bits, row_draws = expression[gene], bits[gene], draws[gene * n_cells :]
        for cell in range(n_cells):  # arithmetic apart from look-ups, so that it vectorises
            bit = row_bits[cell]
            start = single(1) - share if bit == ON else single(0)
            stop = single(1) - share if bit == OFF else single(1)
            uniform = single(row_draws[cell]) * single(2.0**-32) + single(0.5)
            above_zeros = start + (stop - start) * uniform - tau
            position = min(above_zeros * scale, single(n_knots)) + single(1.5)
            position = position if above_zeros >= 0 and scale > 0 else single(0)
            slots[cell] = np.int32(position)
            row[cell] = position - single(np.int32(position))
        for cell in range(n_cells):
            low = levels[slots[cell]]
            row[cell] = low + row[cell] * (levels[slots[cell] + np.uint32(1)] - low)


@kernel
def _paper(
    draws: np.ndarray,
    bits: np.ndarray,
    gaussians: np.ndarray,
    zeros: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """Turn normal draws into a mode or a half of the gene's Gaussians, then drop some out."""
    for gene in range(len(draws)):
        means, deviations = gaussians[gene, :2], np.sqrt(gaussians[gene, 2:4])
        weight, decay, bimodal = gaussians[gene, 4:]
        row = draws[gene]
        for cell in range(len(row)):
            bit = bits[gene, cell]
            on = int(rng.random() < weight if bit == UNDETERMINED else bit == ON)
            normal = row[cell] if bimodal else abs(row[cell]) * (2 * on - 1)
            row[cell] = max(means[on] + deviations[on] * normal, 0.0)
        if zeros[gene] > 0:
            chances = dropout_probabilities(row, decay, zeros[gene])
            for cell in range(len(row)):
                row[cell] *= rng.random() >= chances[cell]
