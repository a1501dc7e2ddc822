"""The scikit-learn estimator."""

import warnings
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.cluster import hierarchy
from sklearn.base import BaseEstimator, ClusterMixin
from threadpoolctl import threadpool_limits

from cellbits.basclu import inputs, partitions, trees
from cellbits.basclu.chains import Chain, stacked_draws
from cellbits.basclu.diagnostics import Convergence, diagnose
from cellbits.basclu.markers import discoveries, marker_table
from cellbits.basclu.paper_model import PaperModel
from cellbits.basclu.priors import Priors
from cellbits.basclu.sampler import Execution, sample
from cellbits.basclu.state import add_bit_probabilities
from cellbits.errors import ConvergenceWarning, InputError
from cellbits.io.archive import load_archive, save_archive
from cellbits.preprocess.matrix import as_matrix, dense
from cellbits.preprocess.selection import most_variable_genes


class BasClu(ClusterMixin, BaseEstimator):
    """Cluster cells by the hidden on/off states of their genes."""

    def __init__(
        self,
        preset: str = "counts",
        *,
        n_genes: int | None = None,
        genes: Sequence[Any] | None = None,
        layer: str | None = None,
        priors: Priors | None = None,
        random_library_sizes: bool = False,
        n_chains: int = 4,
        max_sweeps: int | None = None,
        n_jobs: int | None = None,
        scheduler: str | None = None,
        checkpoint: str | Path | None = None,
        progress: bool = True,
        random_state: Any = None,
    ) -> None:
        self.preset = preset
        self.n_genes = n_genes
        self.genes = genes
        self.layer = layer
        self.priors = priors
        self.random_library_sizes = random_library_sizes
        self.n_chains = n_chains
        self.max_sweeps = max_sweeps
        self.n_jobs = n_jobs
        self.scheduler = scheduler
        self.checkpoint = checkpoint
        self.progress = progress
        self.random_state = random_state

    def fit(self, X: Any, y: None = None, *, library_sizes: Any = None, batch: Any = None) -> Self:
        """Fit raw counts."""
        matrix = as_matrix(X, self.layer)
        sizes = inputs.checked_library_sizes(matrix, X, library_sizes)
        if self.genes is None:
            columns = most_variable_genes(matrix, self.n_genes or 500, sizes)
        else:
            columns = matrix.columns(self.genes)
        x = inputs.log_counts(dense(matrix.values[:, columns]))
        return self.fit_log(pd.DataFrame(x, matrix.cells, matrix.genes[columns]), np.log(sizes))

    def fit_log(self, x: Any, s: Any) -> Self:
        """Fit log counts."""
        import joblib

        matrix = as_matrix(x)
        inputs.check_shape(*matrix.values.shape)
        s = inputs.finite_numbers(inputs.per_cell(s, x, matrix.cells, "s"), "s")
        order = inputs.shuffled_order(np.nan_to_num(matrix.values), s)
        model = PaperModel(
            matrix.values[order], s[order], self.priors or Priors(), self.random_library_sizes
        )
        back = np.argsort(order)

        def judge(chains: list[Chain], scalars: bool = False) -> Convergence:
            named = {
                n: v
                for n, (dims, v) in model.named(stacked_draws(chains)).items()
                if not (scalars and dims)
            }
            return diagnose(
                named, np.array([[p["labels"] for p in c["partitions"]] for c in chains])
            )

        verdict = []

        def has_converged(chains: list[Chain]) -> bool:
            if len(chains[0]["draws"]) < 100 or not judge(chains, True).converged:
                return False
            verdict[:] = [judge(chains)]
            return verdict[0].converged

        budget = self.max_sweeps or int(np.clip(2e9 / matrix.values.size, 160, 5120))
        generators = np.random.default_rng(self.random_state).spawn(self.n_chains)
        execution = Execution(self.n_jobs, self.scheduler, self.checkpoint, self.progress)
        fingerprint = joblib.hash(
            (
                model.x,
                model.s,
                model.priors,
                self.random_library_sizes,
                budget,
                self.n_chains,
                self.random_state,
            )
        )
        with threadpool_limits(1):
            chains, sweeps = sample(
                model, generators, budget, has_converged, execution, fingerprint
            )
            self.convergence_ = replace(
                verdict[0] if sweeps < budget else judge(chains), sweeps=sweeps
            )
            kept = [p for c in chains for p in c["partitions"]]
            sums = np.zeros(model.x.shape, np.float32)
            for p in kept:
                parameters = {k: np.float64(v) for k, v in p.items() if k not in ("labels", "rho")}
                add_bit_probabilities(
                    p["labels"], p["rho"], model.likelihood(parameters).contrast, sums
                )
            states = sums[back, : model.n_genes] / len(kept)
            centred = states - states.mean(axis=0)
            self.embedding_ = centred @ np.linalg.eigh(centred.T @ centred)[1][:, ::-1][:, :30]
        self.states_ = pd.DataFrame(states, matrix.cells, matrix.genes)
        draws = np.array([p["labels"] for p in kept])
        self._draws, self._rho = draws[:, back], [p["rho"] for p in kept]
        self.labels_ = partitions.by_falling_size(partitions.most_representative(draws))[back]
        self.confidence_ = self.confidence(self.labels_)
        self.n_clusters_ = int(self.labels_.max()) + 1
        self._posterior = {
            n: (d, v[..., back] if d == ("cell",) else v)
            for n, (d, v) in model.named(stacked_draws(chains)).items()
        }
        counts = pd.Series(self._posterior["n_components"][1].ravel(), name="n_clusters")
        self.cluster_count_posterior_ = (
            counts.value_counts(normalize=True).sort_index().rename("probability")
        )
        if not self.convergence_.converged:
            warnings.warn(self.convergence_.summary, ConvergenceWarning, stacklevel=2)
        return self

    @property
    def posterior_(self) -> Any:
        """The draws."""
        import xarray as xr

        variables = {n: (("chain", "draw", *d), v) for n, (d, v) in self._posterior.items()}
        coords = {"gene": self.states_.columns.to_numpy()}
        return xr.DataTree.from_dict({"posterior": xr.Dataset(variables, coords)})

    def confidence(self, labels: Any) -> np.ndarray:
        """P(cell belongs to its cluster)."""
        codes = np.unique(labels, return_inverse=True)[1]
        return partitions.membership(self._draws, codes)[np.arange(len(codes)), codes].astype(float)

    def cut(self, n_clusters: int) -> np.ndarray:
        """Labels for a given number."""
        if not 1 <= n_clusters <= len(self.labels_):
            raise InputError(f"cannot cut {len(self.labels_)} cells into {n_clusters} clusters")
        tree = hierarchy.ward(self.states_.to_numpy())
        return partitions.by_falling_size(trees.cut_tree(tree, n_clusters))

    def similarity(self) -> np.ndarray:
        """The similarity matrix."""
        return partitions.similarity_matrix(self._draws)

    def markers(
        self, fdr: float = 0.05, *, labels: Any = None, min_gap: float = 0.2
    ) -> pd.DataFrame:
        """Markers."""
        labels = self.labels_ if labels is None else labels
        return discoveries(
            marker_table(self._draws, self._rho, labels, self.states_.columns, min_gap), fdr
        )

    def annotate(self, adata: Any, key: str = "basclu", labels: Any = None) -> None:
        """Write the results into an AnnData."""
        labels = self.labels_ if labels is None else labels
        adata.obs[key] = pd.Categorical(labels).rename_categories(str)
        adata.obs[f"{key}_confidence"] = self.confidence(labels)
        adata.obsm[f"X_{key}"] = self.embedding_

    def save(self, path: str | Path) -> None:
        """Save."""
        save_archive(
            path,
            "BasClu",
            vars(self)
            | {"convergence_": asdict(self.convergence_), "priors": None, "checkpoint": None},
        )

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Load."""
        model = cls()
        vars(model).update(load_archive(path, "BasClu"))
        model.convergence_ = Convergence(**vars(model)["convergence_"])
        return model
