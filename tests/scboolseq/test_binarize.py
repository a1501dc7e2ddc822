import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

from cellbits import InputError, scBoolSeq
from cellbits.preprocess import prepare


@pytest.mark.parametrize("confidence", [0.6, 0.95, 0.999])
def test_a_bimodal_threshold_is_where_the_posterior_reaches_theta(expression, confidence):
    model = scBoolSeq(confidence=confidence).fit(expression)
    mean1, mean2, var1, var2, weight = model.criteria_.loc["two1"].filter(like="Gaussian")
    x = model.thresholds_.loc["two1", ["OffBelow", "OnAbove"]].to_numpy(float)
    low = (1 - weight) * stats.norm.pdf(x, mean1, var1**0.5)
    high = weight * stats.norm.pdf(x, mean2, var2**0.5)
    assert high / (low + high) == pytest.approx([1 - confidence, confidence])


def test_certainty_gives_no_bimodal_bit(expression):
    assert scBoolSeq(confidence=1).fit_transform(expression)["two0"].isna().all()


@pytest.mark.parametrize(("q", "alpha"), [(0.05, 0), (0.25, 0.5)])
def test_unimodal_genes_follow_the_fences(expression, q, alpha):
    x = expression["one1"]
    bits = scBoolSeq(margin_quantile=q, alpha=alpha).fit_transform(expression)["one1"]
    assert (bits == 1).equals(x > x.quantile(1 - q) + alpha * stats.iqr(x))
    assert (bits == 0).equals(x < x.quantile(q) - alpha * stats.iqr(x))


def test_zero_inflated_genes_follow_each_rule(expression):
    def bits(**parameters):
        return scBoolSeq(**parameters).fit_transform(expression)["rare3"]

    x = expression["rare3"]
    np.testing.assert_array_equal(bits(), np.where(x > 0, 1, np.nan))
    np.testing.assert_array_equal(bits(zeroes_are=0), x > 0)
    expected = np.where(x > x.quantile(0.95), 1, np.nan)
    np.testing.assert_array_equal(bits(zeroinf_binarizer="quantile"), expected)


def test_new_cells_and_any_genes_keep_their_names_and_order(model, expression):
    part = expression.iloc[::-7][["rare1", "two3", "silent", "one0"]]
    expected = model.binarize(expression).loc[part.index, part.columns]
    pd.testing.assert_frame_equal(model.transform(part), expected)


def test_a_layer_is_read_and_the_input_is_untouched(model, expression):
    adata = anndata.AnnData(expression * 0)
    adata.layers["log"] = sparse.csr_matrix(expression.to_numpy())
    adata.layers["log"].data[0] = 0  # a stored zero, which fitting must not tidy away
    before = adata.layers["log"].copy()
    bits = scBoolSeq(layer="log").fit_transform(adata)
    assert bits.iloc[2:].equals(model.binarize(expression).iloc[2:])
    np.testing.assert_array_equal(adata.layers["log"].data, before.data)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda x: (2**x - 1).round(), "raw counts"),
        (lambda x: (x / 2).round(), "raw counts"),
        (lambda x: 2**x - 1, "not logged"),
        (lambda x: x - 1, "negative"),
        (lambda x: x.where(x < 9), "NaN"),
    ],
)
def test_what_is_not_log_expression_is_named(model, expression, spoil, message):
    for call in (scBoolSeq().fit, model.binarize):
        with pytest.raises(InputError, match=message):
            call(spoil(expression))


def test_unknown_genes_are_named(model, expression):
    with pytest.raises(InputError, match="not in the reference: Nanog"):
        model.binarize(expression.rename(columns={"one0": "Nanog"}))
    with pytest.raises(InputError, match="name the columns"):
        model.binarize(expression.to_numpy()[:, :3])


def test_another_normalisation_is_refused():
    counts = np.random.default_rng(0).poisson(2, (50, 30))
    with pytest.raises(InputError, match="counts per 10,000"):
        scBoolSeq().fit(prepare(counts)).binarize(prepare(counts, target_sum=1e4))


@pytest.mark.parametrize(
    "parameter", [{"confidence": 0.5}, {"alpha": -1}, {"zeroes_are": 2}, {"sampler": "best"}]
)
def test_a_bad_parameter_is_named(expression, parameter):
    with pytest.raises(InputError, match=next(iter(parameter))):
        scBoolSeq(**parameter).fit(expression)
