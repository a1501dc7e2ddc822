"""Compile kernels with Numba, behind a disk cache that is never stale.

Numba checks only the file that defines a cached function, so an edit to something that it
calls in another module goes unnoticed. Here a kernel's cache entry is named after a digest of
its module and of every cellbits module that this imports, directly or not.
"""

import ast
import hashlib
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba

# Reordering and fusing let loops vectorise; NaN and infinity keep their meaning.
VECTOR_MATH = {"reassoc", "contract", "arcp", "nsz"}


def kernel(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """``numba.njit`` that releases the GIL and caches on disk. Options go to ``njit``."""
    if function is None:
        return partial(kernel, **options)
    function.__qualname__ += "_" + _digest(Path(function.__code__.co_filename), function.__module__)
    defaults = {"cache": True, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    return numba.njit(function, **(defaults | options))  # type: ignore[call-overload]


@cache
def _digest(path: Path, module: str) -> str:
    root = path.parents[module.count(".")]
    pending, seen = [path], set()
    while pending:
        source = pending.pop()
        if source not in seen:
            seen.add(source)
            pending += _imported_files(source, root)
    return hashlib.sha256(b"".join(source.read_bytes() for source in sorted(seen))).hexdigest()[:10]


@cache
def _imported_files(source: Path, root: Path) -> list[Path]:
    """The modules under ``root`` that ``source`` imports at its top level."""
    names = []
    for node in ast.parse(source.read_bytes()).body:
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module:
            names += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
    files = (root.joinpath(*name.split(".")).with_suffix(".py") for name in names)
    return [file for file in files if file.is_file()]
