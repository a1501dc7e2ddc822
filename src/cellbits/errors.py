"""The errors and warnings that cellbits addresses to its users."""

from importlib import import_module
from types import ModuleType


class InputError(ValueError):
    """The input cannot be used. The message is one line and names the cause."""


class MissingExtraError(ImportError):
    """An optional dependency is not installed. The message names the install command."""


class ConvergenceWarning(UserWarning):
    """A fit ended before its chains agreed."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"this needs {module}; in a clone of cellbits, run: pip install '.[{extra}]'"
        ) from error
