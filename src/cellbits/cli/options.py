"""Reading the values of options that several commands have."""

from collections.abc import Iterable


def comma_separated(values: Iterable[str] | None) -> list[str]:
    """The names given to an option that may be repeated and may hold several, as ``A,B``."""
    names = (name.strip() for value in values or () for name in value.split(","))
    return [name for name in names if name]
