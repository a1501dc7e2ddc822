import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from cellbits import InputError
from cellbits.preprocess import prepare


@pytest.fixture
def counts():
    """Poisson genes, of which g0 to g4 differ between two types; an empty cell; two odd genes."""
    rng = np.random.default_rng(0)
    rates = np.tile(rng.lognormal(1, 0.7, 200), (300, 1))
    rates[:, :5] = np.where(np.arange(300) % 2, 0.2, 25)[:, None]
    frame = pd.DataFrame(rng.poisson(rates)).add_prefix("g").add_prefix("c", axis=0)
    frame = frame.assign(**{"mt-Co1": frame["g0"], "lonely": np.arange(300) == 9}).astype(int)
    frame.iloc[0] = 0
    return frame


def test_it_filters_scales_and_says_so(counts):
    adata = anndata.AnnData(counts.astype(np.float32))
    adata.obs["type"] = np.arange(300) % 2
    prepared = prepare(adata, n_genes=5, markers=["g77", "lonely", "g1"])
    genes = ["g0", "g1", "g2", "g3", "g4", "g77", "lonely"]
    expected = np.log2(1 + 1e6 * counts.div(counts.sum(axis=1), axis=0)).iloc[1:][genes]
    pd.testing.assert_frame_equal(prepared.to_df(), expected, check_dtype=False)
    assert prepared.to_df("counts").astype(int).equals(counts.iloc[1:][genes])
    assert list(prepared.obs) == ["type", "library_size"]
    said = " ".join(prepared.uns["preparation"])
    assert all(part in said for part in ["299 of 300 cells", "200 of 202 genes", "g77, lonely"])
    assert list(adata.obs) == ["type"]


def test_sparse_and_dense_agree(counts):
    first, second = (prepare(x, n_genes=50) for x in (counts.to_numpy(), sparse.csc_array(counts)))
    assert first.to_df().equals(second.to_df())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"markers": ["Gata1"]}, "Gata1"),
        ({"min_genes": 500}, "no cell detects 500"),
        ({"min_cells": 500}, "no gene"),
        ({"n_genes": 0}, "at least 1"),
        ({"base": 1}, "base"),
    ],
)
def test_a_bad_request_is_named(counts, options, message):
    with pytest.raises(InputError, match=message):
        prepare(counts, **options)


def test_logs_are_not_logged_again(counts):
    with pytest.raises(InputError, match="already logged"):
        prepare(np.log1p(counts))
