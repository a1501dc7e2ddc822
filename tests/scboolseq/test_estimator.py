import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from cellbits import InputError, scBoolSeq
from cellbits.preprocess import prepare


def test_it_is_a_scikit_learn_estimator(model, expression):
    expected = model.binarize(expression)
    pipeline = make_pipeline(FunctionTransformer(np.log2), clone(model))
    assert pipeline.fit_transform(2**expression).equals(expected)
    assert pickle.loads(pickle.dumps(model)).binarize(expression).equals(expected)
    assert list(model.get_feature_names_out()) == list(expression)
    with pytest.raises(NotFittedError):
        clone(model).binarize(expression)


def test_pandas_output_keeps_reordered_genes_under_their_own_names(model, expression):
    pipeline = make_pipeline(clone(model)).set_output(transform="pandas").fit(expression)
    turned = expression.iloc[:, ::-1]
    assert pipeline.transform(turned).equals(model.binarize(turned))


def test_a_second_fit_forgets_the_first(model, expression):
    assert (
        scBoolSeq().fit(expression.iloc[:50] / 2).fit(expression).criteria_.equals(model.criteria_)
    )


def test_a_saved_reference_gives_the_same_bits_and_cells(tmp_path):
    cells = prepare(np.random.default_rng(0).poisson(1, (80, 20)))
    model = scBoolSeq(confidence=0.8).fit(cells)
    model.save(tmp_path / "reference.zip")
    loaded = scBoolSeq.load(tmp_path / "reference.zip")
    assert (loaded.confidence, loaded.normalisation_) == (0.8, (1e6, 2))
    assert loaded.binarize(cells).equals(model.binarize(cells))
    options = {"random_state": 0, "integer_counts": True}
    assert loaded.sample(9, **options).equals(model.sample(9, **options))
    (tmp_path / "reference.zip").write_bytes(pickle.dumps(model))
    with pytest.raises(InputError, match="not a scBoolSeq"):
        scBoolSeq.load(tmp_path / "reference.zip")


def test_a_file_of_format_version_1_still_loads():
    model = scBoolSeq.load(Path(__file__).with_name("reference_v1.zip"))
    cells = pd.DataFrame({"two0": [3.0, 9.0], "one0": [6.0, 9.0], "rare0": [0.0, 0.5]})
    np.testing.assert_array_equal(model.binarize(cells), [[0, np.nan, np.nan], [1, 1, 1]])
    drawn = model.sample_counts(pd.DataFrame({"two0": [1]}), 500, random_state=0)
    assert drawn["two0"].mean() == pytest.approx(9, abs=0.3)
