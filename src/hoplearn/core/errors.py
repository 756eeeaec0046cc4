"""The one error that bad input raises, and the checks of settings that raise it."""

import difflib
import math
from collections.abc import Iterable
from numbers import Integral, Real

from hoplearn.core.wording import examples


class InputError(ValueError):
    """The data or a setting cannot be used. The message gives the cause and the remedy.

    Parameters
    ----------
    message
        The cause, then the remedy.
    file, line
        Where the fault is, if it is in a file. They open the message.
    """

    def __init__(self, message: str, *, file: object = None, line: int | None = None) -> None:
        place = [str(file)] if file is not None else []
        if line is not None:
            place.append(f"line {line}")
        super().__init__(f"{', '.join(place)}: {message}" if place else message)
        self.file = file
        self.line = line


def check_count(name: str, value: object, at_least: int = 1, at_most: int | None = None) -> None:
    """Refuse a setting that is not a whole number in the range."""
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise InputError(f"{name} must be a whole number, not {value!r}.")
    check_number(name, value, at_least=at_least, at_most=at_most)


def check_number(
    name: str,
    value: object,
    *,
    at_least: float | None = None,
    above: float | None = None,
    at_most: float | None = None,
    below: float | None = None,
) -> None:
    """Refuse a setting that is not a finite number within the given bounds."""
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise InputError(f"{name} must be a finite number, not {value!r}.")
    number = float(value)
    for words, bound, holds in (
        ("at least", at_least, number.__ge__),
        ("above", above, number.__gt__),
        ("at most", at_most, number.__le__),
        ("below", below, number.__lt__),
    ):
        if bound is not None and not holds(float(bound)):
            raise InputError(f"{name} must be {words} {bound:,}, not {value}.")


def check_choice(name: str, value: object, choices: Iterable[object]) -> None:
    """Refuse a setting that is none of the choices, suggesting the nearest."""
    choices = list(choices)
    if value not in choices:
        nearest = difflib.get_close_matches(str(value), [str(choice) for choice in choices], n=1)
        hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
        raise InputError(f"{name} must be one of {examples(choices, 30)}, not {value!r}.{hint}")
