"""A Sphinx extension that lets the manual quote the code, so that the two cannot drift apart.

``{command-help} cluster`` prints a command's help, and ``{constant}`module:NAME``` a number.
"""

import os
import pkgutil
import subprocess
import sys
from typing import Any

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.util.docutils import SphinxDirective, SphinxRole

_TERMINAL = {"COLUMNS": "80", "PYTHONUTF8": "1"}


class CommandHelp(SphinxDirective):
    """The output of ``cellbits COMMAND --help``."""

    required_arguments = 1

    def run(self) -> list[nodes.Node]:
        command = [sys.executable, "-m", "cellbits", self.arguments[0], "--help"]
        text = subprocess.check_output(command, encoding="utf-8", env=os.environ | _TERMINAL)
        return [nodes.literal_block(text, text, language="text")]


class Constant(SphinxRole):
    """The value of ``module:NAME``, or of ``module:NAME[key]``."""

    def run(self) -> tuple[list[nodes.Node], list[Any]]:
        name, _, key = self.text.removesuffix("]").partition("[")
        value = pkgutil.resolve_name(name)
        return [nodes.Text(f"{value[key] if key else value:,}")], []


def _keep_colons(app: Sphinx, what: str, name: str, _: Any, __: Any, lines: list[str]) -> None:
    """Napoleon takes what precedes a colon in an attribute's first line for its type."""
    if what in ("attribute", "data", "property") and lines:
        lines.insert(0, "\\ ")


def _skip_routing(app: Sphinx, what: str, name: str, *_: Any) -> bool | None:
    """scikit-learn adds ``set_fit_request`` and its like to every estimator."""
    return (name.startswith("set_") and name.endswith("_request")) or None


def setup(app: Sphinx) -> dict[str, Any]:
    """Register the directive and the role."""
    app.add_directive("command-help", CommandHelp)
    app.add_role("constant", Constant())
    app.setup_extension("sphinx.ext.autodoc")
    app.connect("autodoc-process-docstring", _keep_colons, priority=100)
    app.connect("autodoc-skip-member", _skip_routing)
    return {"parallel_read_safe": True}
