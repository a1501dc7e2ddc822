"""The largest inputs that cellbits accepts."""

from cellbits.errors import InputError

LIMITS = {
    "cells": 10_000_000,
    "genes": 1_000_000,
    "stored values": 2_000_000_000,
    "bytes in a matrix written as text": 32_000_000_000,
    "characters in a line": 100_000_000,
    "characters in a table of names or edges": 200_000_000,
}


def check_limit(what: str, amount: int) -> None:
    """Refuse an ``amount`` of ``what``, a key of ``LIMITS``, that is over its limit."""
    if amount > LIMITS[what]:
        raise InputError(f"it has more than {LIMITS[what]:,} {what}, which is the limit")


def check_size(n_cells: int, n_genes: int, n_stored: int) -> None:
    """Refuse a matrix that is over a limit."""
    for what, amount in [("cells", n_cells), ("genes", n_genes), ("stored values", n_stored)]:
        check_limit(what, amount)
