import numpy as np
import pandas as pd
import pytest

from cellbits import scBoolSeq


@pytest.fixture(scope="session")
def expression():
    """Four genes of each textbook shape, three odd ones, and a cell of all zeros."""
    rng, n = np.random.default_rng(0), 600
    genes = {}
    for j in range(4):
        upper = rng.random(n) < 0.3 + 0.1 * j
        genes[f"two{j}"] = np.where(upper, rng.normal(9, 1.0, n), rng.normal(3, 0.5, n))
        genes[f"one{j}"] = rng.normal(6 + j, 1, n)
        genes[f"rare{j}"] = rng.normal(6, 1, n) * (rng.random(n) < 0.05 + 0.03 * j)
        genes[f"gappy{j}"] = rng.normal(7, 1, n) * (rng.random(n) < 0.4 + 0.1 * j)
    genes |= {"silent": np.zeros(n), "once": np.arange(n) == 5, "flat": rng.random(n) / 100}
    frame = pd.DataFrame(genes, index=[f"cell{i}" for i in range(n)], dtype=float)
    frame.iloc[0] = 0
    return frame


@pytest.fixture(scope="session")
def model(expression):
    return scBoolSeq().fit(expression)


@pytest.fixture(scope="session", params=["ranked", "paper"])
def either(request, expression):
    """The fitted reference, with each sampler."""
    return scBoolSeq(sampler=request.param).fit(expression)
