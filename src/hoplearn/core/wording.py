"""Counts and quoted values, as messages write them."""

from collections.abc import Iterable


def count(number: int, noun: str, plural: str | None = None) -> str:
    """Return words such as ``1 row`` or ``1,200 rows``."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def shown(value: object) -> str:
    """Quote a value on one line, cut short if it is long."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def examples(values: Iterable[object], most: int = 3) -> str:
    """Quote the first few values: ``'a', 'b', 'c' and 4 more``."""
    values = list(values)
    first = ", ".join(map(shown, values[:most]))
    return first if len(values) <= most else f"{first} and {len(values) - most:,} more"
