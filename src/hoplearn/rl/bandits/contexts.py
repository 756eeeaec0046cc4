"""Turning a bandit's contexts, with numbers and categories, into vectors."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from hoplearn.core.errors import InputError
from hoplearn.core.memory import require_memory
from hoplearn.core.wording import examples
from hoplearn.graph.names import key
from hoplearn.rl.bandits.kernels import LARGEST

MOST_FEATURES = 2000
MOST_LEVELS = 100
_FEWEST_ROWS = 5


@dataclass
class ContextCoder:
    """Where each number, and each value of a category, goes in the vector.

    A coder that is built online takes numbers as they are, and grows with each new name or value.
    One that is built `from_log` is fixed: it standardises numbers, reads a gap as the mean, and
    ignores values that were rare or unseen.
    """

    #: For each number's name: its position, its mean and its scale.
    numbers: dict[str, tuple[int, float, float]] = field(default_factory=dict)
    #: For each category's name: the position of each value.
    levels: dict[str, dict[str, int]] = field(default_factory=dict)
    #: Whether position 0 is a constant 1.
    intercept: bool = False
    fixed: bool = False
    size: int = 0

    @classmethod
    def from_log(cls, contexts: pd.DataFrame) -> "ContextCoder":
        """Build a fixed coder, with an intercept, from a table of contexts."""
        coder = cls(intercept=True, fixed=True, size=1)
        for name, column in contexts.items():
            if _is_numeric(column):
                values = _floats(column, gaps=True)
                values = values[~np.isnan(values)]
                spread = float(values.std()) if len(values) and np.ptp(values) else 0.0
                # A flag that is seldom set must not become a huge number.
                scale = 1.0 if not spread or np.isin(values, (0, 1)).all() else spread
                coder.numbers[str(name)] = coder._take(), float(values.mean()) if len(values) else 0.0, scale
            else:
                codes, words = _words(column)
                counts = (
                    pd.Series(np.bincount(codes + 1, minlength=len(words) + 1)[1:], words)
                    .groupby(level=0)
                    .sum()
                )
                common = counts[counts >= min(_FEWEST_ROWS, len(column) // 10)].nlargest(MOST_LEVELS).index
                coder.levels[str(name)] = {word: coder._take() for word in sorted(common) if word}
        return coder

    @property
    def names(self) -> list[str]:
        """What each position of the vector stands for."""
        names = {0: "intercept"} if self.intercept else {}
        names |= {position: name for name, (position, _, _) in self.numbers.items()}
        names |= {at: f"{name}={word}" for name, words in self.levels.items() for word, at in words.items()}
        return [names[position] for position in range(self.size)]

    @property
    def plain(self) -> bool:
        """Whether a vector of numbers is its own encoding."""
        in_order = all(name == str(position) for name, (position, _, _) in self.numbers.items())
        return in_order and 0 < len(self.numbers) == self.size and not self.levels

    def encode_one(self, context: Any) -> np.ndarray:
        """Return the vector of one context: a dict, a Series, a sequence, or None."""
        if isinstance(context, pd.Series) and self._lacks_names(context.index):
            context = context.to_numpy()
        if not isinstance(context, Mapping | pd.Series):
            values = np.atleast_1d(np.asarray([] if context is None else context, object))
            context = dict(zip(self._positional_names(len(values)), values, strict=True))
        given = {str(name): value for name, value in context.items()}
        self._start(len(given))
        entries = [(0, 1.0)] if self.intercept else []
        for name, found in self._match(list(given)).items():
            value = given[found]
            absent = pd.isna(value) is True
            if name not in self.numbers and name not in self.levels and value is not None:
                self._add(name, isinstance(value, Real | np.bool_))
            if name in self.numbers and not (absent and self.fixed):
                position, mean, scale = self.numbers[name]
                entries.append((position, (_float(name, value) - mean) / scale))
            elif name in self.levels and not absent and (at := self._level(name, _word(value))) >= 0:
                entries.append((at, 1.0))
        vector = np.zeros(self.size)
        for position, value in entries:
            vector[position] = value
        return vector

    def encode(self, contexts: Any) -> np.ndarray:
        """Return one row for each context: of a DataFrame, a 2-D array, or a list of contexts."""
        frame = self.as_frame(contexts)
        if (
            not self.fixed
            and isinstance(contexts, list)
            and any(isinstance(one, Mapping) and len(one) < frame.shape[1] for one in contexts)
        ):
            vectors = [self.encode_one(one) for one in contexts]  # Online, an absent name counts as 0.
            return np.array([np.pad(vector, (0, self.size - len(vector))) for vector in vectors])
        self._start(frame.shape[1])
        columns = {name: frame[found] for name, found in self._match(list(frame)).items()}
        places = {}
        for name, column in columns.items():
            if name not in self.numbers and name not in self.levels:
                self._add(name, _is_numeric(column))
            if name in self.levels:
                codes, words = _words(column)
                places[name] = np.array([*(self._level(name, word) for word in words), -1])[codes]
        require_memory(8 * len(frame) * self.size, "Encoding the contexts", "Use fewer rows or columns.")
        matrix = np.zeros((len(frame), self.size))
        matrix[:, : int(self.intercept)] = 1
        for name, column in columns.items():
            if name in self.numbers:
                position, mean, scale = self.numbers[name]
                matrix[:, position] = np.nan_to_num((_floats(column, self.fixed) - mean) / scale)
            else:
                rows = np.flatnonzero(places[name] >= 0)
                matrix[rows, places[name][rows]] = 1
        return matrix

    def as_frame(self, contexts: Any) -> pd.DataFrame:
        """Return contexts as a table whose columns have names."""
        try:
            frame = pd.DataFrame(contexts).infer_objects()
        except (ValueError, TypeError) as error:
            raise InputError(
                f"Give contexts as a DataFrame, a 2-D array or a list of dicts ({error})."
            ) from None
        unnamed = isinstance(frame.columns, pd.RangeIndex) or self._lacks_names(frame.columns)
        names = self._positional_names(frame.shape[1]) if unnamed else list(map(str, frame.columns))
        if len(set(names)) < len(names):
            raise InputError(f"Two columns of context have the same name, among {examples(names, 12)}.")
        return frame.set_axis(names, axis=1)

    def _lacks_names(self, given: pd.Index) -> bool:
        """Tell whether the coder knows only positions, so that these names can only go by their order."""
        known = self.numbers.keys() | self.levels.keys()
        return "0" in known and all(map(str.isdecimal, known)) and "0" not in map(str, given)

    def _positional_names(self, count: int) -> list[str]:
        known = self.numbers.keys() | self.levels.keys()
        names = list(map(str, range(count)))
        if (known or self.fixed) and known != set(names):
            if all(name.isdecimal() for name in known):
                raise InputError(f"A context has {count} values here, but had {len(known)} before.")
            raise InputError(
                f"Give each context as a dict or a row with the names {examples(sorted(known), 8)}."
            )
        return names

    def _start(self, given: int) -> None:
        if not self.size and not given:  # With no context at all, an arm has only its mean.
            self.intercept, self.size = True, 1

    def _match(self, given: list[str]) -> dict[str, str]:
        """Return, for each name to use, its spelling among those given."""
        if not self.fixed:
            return {name: name for name in given}
        spelled = {key(name): name for name in given} | {name: name for name in given}
        found = {name: spelled.get(name, spelled.get(key(name))) for name in (*self.numbers, *self.levels)}
        if missing := [name for name, spelling in found.items() if spelling is None]:
            raise InputError(
                f"The context lacks {examples(missing)}. It has {examples(given, 8) or 'nothing'}."
            )
        return found  # type: ignore[return-value]

    def _add(self, name: str, numeric: bool) -> None:
        if numeric:
            self.numbers[name] = self._take(), 0.0, 1.0
        else:
            self.levels[name] = {}

    def _level(self, name: str, word: str) -> int:
        if word and word not in self.levels[name] and not self.fixed:
            self.levels[name][word] = self._take()
        return self.levels[name].get(word, -1)

    def _take(self) -> int:
        if self.size >= MOST_FEATURES:
            raise InputError(
                f"The contexts hold over {MOST_FEATURES:,} numbers and values of categories. "
                "Leave out ids, and group rare values."
            )
        self.size += 1
        return self.size - 1


def _is_numeric(column: pd.Series) -> bool:
    return column.dtype.kind in "biuf"


def _word(value: Any) -> str:
    """Spell a category's value, so that 7, 7.0 and "7" are one, and so are "Mobile" and "mobile "."""
    if isinstance(value, np.ndarray | list | dict):
        raise InputError("A context's values must be numbers or text. For many contexts, use choose_many.")
    whole = isinstance(value, float) and value.is_integer()
    return str(int(value) if whole else value).strip().casefold()


def _words(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    try:
        codes, values = pd.factorize(column)
    except TypeError:
        raise InputError(f"The context {column.name!r} must hold numbers or text.") from None
    return codes, [_word(value) for value in values]


def _float(name: object, value: Any) -> float:
    try:
        if abs(number := float(value)) < LARGEST:
            return number
    except (TypeError, ValueError, OverflowError):
        pass
    raise InputError(f"The context {name!r} must be a finite number, not {value!r}.")


def _floats(column: pd.Series, gaps: bool) -> np.ndarray:
    values = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
    wrong = ~(np.abs(values) < LARGEST)
    if wrong.any() and (wrong := wrong & ~(gaps & column.isna().to_numpy())).any():
        row = int(wrong.argmax())
        raise InputError(
            f"The context {column.name!r} must be a finite number, not {column.iloc[row]} (row {row + 1})."
        )
    return values
