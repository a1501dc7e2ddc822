"""Stopwatches for calls and for whole processes."""

import json
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

#: The code that the ``cellbits`` command runs.
COMMAND = "from cellbits.cli import main; exit(main())"

# The job runs under a small process of its own, because a child's peak memory starts at its
# parent's.
_WATCHER = """
import resource, subprocess, sys
subprocess.run([sys.executable, "-c", *sys.argv[1:]], check=True, stdout=subprocess.DEVNULL)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(peak if sys.platform == "darwin" else peak * 1024)
"""
_CALL = """
import json, pathlib, pkgutil, sys
result = pkgutil.resolve_name(sys.argv[1])(json.loads(sys.argv[2]))
pathlib.Path(sys.argv[3]).write_text(json.dumps(result))
"""


def best_time(call: Callable[[], Any], repeats: int) -> float:
    """The shortest wall time of some calls."""
    times = []
    for _ in range(repeats):
        start = perf_counter()
        call()
        times.append(perf_counter() - start)
    return min(times)


def run_measured(code: str, *arguments: Any, **environment: str) -> dict[str, float]:
    """The wall ``seconds`` and ``peak_gb`` of a new Python process, start-up included."""
    start, command = perf_counter(), [sys.executable, "-c", _WATCHER, code, *map(str, arguments)]
    environment["PYTHONDONTWRITEBYTECODE"] = ""  # an installed package has its bytecode
    peak = subprocess.check_output(command, env=os.environ | environment)
    return {"seconds": perf_counter() - start, "peak_gb": int(peak) / 1e9}


def in_new_process(function: Callable[[Any], Any], argument: Any, **environment: str) -> Any:
    """What a top-level function returns in a new Python. Its argument and result are JSON."""
    with TemporaryDirectory(prefix="cellbits-") as folder:
        name, result = f"{function.__module__}:{function.__name__}", Path(folder, "result.json")
        run_measured(_CALL, name, json.dumps(argument), result, **environment)
        return json.loads(result.read_text())
