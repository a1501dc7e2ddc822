"""A Sphinx extension that lets the manual quote the code, so that the two cannot drift apart.

``{command-help} cluster`` prints a command's help, and ``{constant}`module:NAME``` a number.
"""

import inspect
import os
import pkgutil
import re
import subprocess
import sys
from typing import Any

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.ext.napoleon import NumpyDocstring
from sphinx.search.en import SearchEnglish
from sphinx.util.docutils import SphinxDirective, SphinxRole

from cellbits.errors import InputError

_ATTRIBUTE = ".. attribute:: "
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
        try:
            return [nodes.Text(constant(self.text))], []
        except InputError as error:
            return [], [self.inliner.reporter.error(str(error), line=self.lineno)]


class SearchLanguage(SearchEnglish):
    """English in which "knockout" also finds "knock-out"."""

    def split(self, input: str) -> list[str]:
        joined = [word.replace("-", "") for word in re.findall(r"\w+(?:-\w+)+", input)]
        return super().split(input) + joined


def constant(reference: str) -> str:
    """The number that ``module:NAME`` or ``module:NAME[key]`` stands for, as prose writes it."""
    name, _, key = reference.removesuffix("]").partition("[")
    try:
        value = pkgutil.resolve_name(name)
    except (ImportError, AttributeError) as error:
        raise InputError(f"the book quotes {name}, which does not exist: {error}") from error
    return f"{value[key] if key else value:,}".removesuffix(".0")


def _drop_stock_text(app: Sphinx, what: str, name: str, _: Any, __: Any, lines: list[str]) -> None:
    """Python describes a named tuple's field by its position, which tells a reader nothing."""
    if lines and lines[0].startswith("Alias for field number"):
        lines.clear()


def _keep_colons(app: Sphinx, what: str, name: str, _: Any, __: Any, lines: list[str]) -> None:
    """Napoleon takes what precedes a colon in an attribute's first line for its type."""
    if what in ("attribute", "data", "property") and lines:
        lines.insert(0, "\\ ")


def _tidy_attributes(app: Sphinx, what: str, name: str, _: Any, __: Any, lines: list[str]) -> None:
    """Give each attribute of a shared entry its own link, and leave types out as elsewhere."""
    kept = (line for line in lines if not line.startswith("   :type: "))
    split = (line.replace(", ", "\n   ") if line.startswith(_ATTRIBUTE) else line for line in kept)
    lines[:] = [part for line in split for part in line.split("\n")]


def _skip_member(app: Sphinx, what: str, name: str, *_: Any) -> bool | None:
    """Skip what a class's docstring explains already, and scikit-learn's ``set_fit_request``."""
    place = app.env.temp_data
    if not (what == "class" and place.get("autodoc:class")):
        return None
    owner = pkgutil.resolve_name(f"{place['autodoc:module']}:{place['autodoc:class']}")
    described = NumpyDocstring(inspect.getdoc(owner) or "", app.config, what="class").lines()
    entries = " ".join(line for line in described if line.startswith(_ATTRIBUTE))
    is_routing = name.startswith("set_") and name.endswith("_request")
    return name in re.findall(r"(?:::|,) (\w+)", entries) or is_routing or None


def setup(app: Sphinx) -> dict[str, Any]:
    """Register the directive, the role, the search and the mends to the API page."""
    app.add_directive("command-help", CommandHelp)
    app.add_role("constant", Constant())
    app.add_search_language(SearchLanguage)
    app.setup_extension("sphinx.ext.autodoc")
    app.connect("autodoc-process-docstring", _drop_stock_text, priority=50)
    app.connect("autodoc-process-docstring", _keep_colons, priority=100)
    app.connect("autodoc-process-docstring", _tidy_attributes, priority=900)
    app.connect("autodoc-skip-member", _skip_member)
    return {"parallel_read_safe": True}
