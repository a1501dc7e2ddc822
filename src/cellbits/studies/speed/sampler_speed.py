"""How long the paper's sampler takes to sweep, to converge and to compile."""

from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from llvmlite.binding import get_host_cpu_features

from cellbits.basclu import BasClu, Priors, simulate_scenario
from cellbits.basclu.paper.model import Model
from cellbits.basclu.paper.start import random_start
from cellbits.basclu.paper.state import State
from cellbits.basclu.paper.sweep import sweep
from cellbits.studies.store import Study
from cellbits.studies.timing import best_time, in_new_process, run_measured

_FIRST_FIT = """
import sys
from cellbits.basclu import BasClu, simulate_scenario
data = simulate_scenario(int(sys.argv[1]), 0)
BasClu("paper", random_state=0, progress=False).fit_log(data.x, data.s)
"""


def instruction_sets() -> dict[str, dict[str, str]]:
    """The vector instructions that this processor has, and the environment that selects each."""
    features = get_host_cpu_features()
    if features.get("avx512f"):
        return {"AVX-512": {}, "AVX2": {"NUMBA_CPU_NAME": "x86-64-v3", "NUMBA_CPU_FEATURES": ""}}
    return {"AVX2" if features.get("avx2") else "native": {}}


def warm_seconds(scenario: int) -> dict[str, float]:
    """Seconds for a sweep and for a converged fit, in this process."""
    data, rng = simulate_scenario(scenario, 0), np.random.default_rng(0)
    model = Model(data.x, data.s, Priors())
    state = State(model, random_start(model, rng))

    def sweeps() -> None:
        for _ in range(200):
            sweep(model, state, rng)

    def converged_fit(seed: int) -> float:
        data = simulate_scenario(scenario, seed)
        fit = BasClu("paper", random_state=seed, progress=False)
        seconds = best_time(lambda: fit.fit_log(data.x, data.s), 1)
        return seconds if fit.convergence_.converged else np.inf

    converged_fit(3)
    return {
        "sweep": best_time(sweeps, 10) / 200,
        "converged fit": float(np.mean([converged_fit(seed) for seed in range(3)])),
    }


def time_sampler(scenario: int) -> pd.DataFrame:
    """Those, and the first compilation, for each instruction set in processes of its own."""
    rows = []
    for name, environment in instruction_sets().items():
        with TemporaryDirectory(prefix="cellbits-") as empty:
            settings = environment | {"NUMBA_CACHE_DIR": empty}
            first, second = (run_measured(_FIRST_FIT, scenario, **settings) for _ in range(2))
            seconds = in_new_process(warm_seconds, scenario, **settings)
        seconds["compilation"] = first["seconds"] - second["seconds"]
        rows += [(name, *step) for step in seconds.items()]
    return pd.DataFrame(rows, columns=["instructions", "step", "seconds"])


SAMPLER = Study("speed_sampler", time_sampler, grid={"scenario": [1]})
