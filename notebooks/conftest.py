"""How nbval checks the chapters."""

import os
import re

import pytest

from cellbits.book.display import QUOTED

NO_DATA = pytest.StashKey[str]()


def pytest_collectstart(collector):
    if hasattr(collector, "skip_compare"):
        # Quoted numbers follow the chains, which differ between processors. HTML repeats the
        # plain text, and a first run writes notes about downloads and font caches to stderr.
        collector.skip_compare += (QUOTED, "text/html", "stderr")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """Skip the rest of a chapter once its data proves to be out of reach."""
    if NO_DATA not in item.parent.stash:
        try:
            return (yield)
        except Exception as error:
            traceback = re.sub(r"\x1b\[[\d;]*m", "", getattr(error, "inner_traceback", None) or "")
            missing = re.search(r"^DataUnavailableError: (.*)\Z", traceback, re.MULTILINE)
            if not missing or os.environ.get("CELLBITS_DATA"):
                raise
            item.parent.stash[NO_DATA] = f"its data is out of reach: {missing[1]}"
    pytest.skip(f"{item.path.stem}: {item.parent.stash[NO_DATA]}")
