"""Update every gene's emission at once, with its bits and on-probabilities summed out."""

from typing import TYPE_CHECKING

import numpy as np

from cellbits.basclu.clusters import tabulate
from cellbits.basclu.proposals import propose
from cellbits.basclu.state import State, copy_genes

if TYPE_CHECKING:
    from cellbits.basclu.paper_model import PaperModel


def update_genes(model: "PaperModel", state: State, rng: np.random.Generator) -> None:
    """Genes are independent given the labels, so each accepts its own proposal."""
    parameters, old, new, n = state.parameters, state.likelihood, state.proposed, model.n_genes
    genes, needed = propose(parameters["genes"], *state.proposals["genes"], rng)
    model.evaluate(parameters | {"genes": genes}, new)
    evidence = tabulate(state.clusters, new.contrast).sum(axis=0)
    gain = (new.by_gene + evidence - old.by_gene - state.evidence)[:n]
    gain += model.log_prior_of_genes(genes, parameters)
    gain -= model.log_prior_of_genes(parameters["genes"], parameters)
    accepted = np.zeros(len(evidence), bool)
    accepted[:n] = gain > needed
    np.copyto(parameters["genes"], genes, where=accepted[:n])
    np.copyto(old.by_gene, new.by_gene, where=accepted)
    np.copyto(state.evidence, evidence, where=accepted)
    copy_genes(new.contrast, old.contrast, accepted.astype(np.float32))
