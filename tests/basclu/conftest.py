import warnings

import pytest

from cellbits import BasClu
from cellbits.basclu import simulate_counts
from cellbits.errors import ConvergenceWarning


@pytest.fixture(scope="session")
def fit():
    """``fit(data, **parameters)`` is a short, seeded fit that may end unconverged."""

    def run(data, *, library_sizes=None, batch=None, **parameters):
        model = BasClu(**{"random_state": 0, "max_sweeps": 20, "n_chains": 2} | parameters)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return model.fit(data, library_sizes=library_sizes, batch=batch)

    return run


@pytest.fixture
def cells():
    return simulate_counts(150, 3, n_genes=300, seed=0)
