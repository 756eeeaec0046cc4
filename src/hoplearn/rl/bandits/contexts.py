"""Turning a bandit's contexts, with numbers and categories, into vectors."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from hoplearn.core.errors import InputError
from hoplearn.core.memory import require_memory
from hoplearn.core.notes import note
from hoplearn.core.packing import record
from hoplearn.core.wording import examples
from hoplearn.evaluation.scaling import Standardizer
from hoplearn.graph.names import key
from hoplearn.rl.bandits.kernels import LARGEST

MAX_FEATURES = 2000
MAX_VALUES_PER_CATEGORY = 100
_MIN_ROWS_PER_VALUE = 5
_ROWS_AT_ONCE = 4096


@record("context encoder")
@dataclass
class ContextEncoder:
    """Where each number, and each value of a category, goes in the vector.

    Built online, it takes numbers as they are, and grows with each new name or value. Built by `fit`, it
    is fixed: it standardises numbers, reads a gap as the mean, and ignores rare and unseen values. The
    shared `FeatureEncoder` cannot grow, and takes a millisecond per call: too long for one `choose`.

    Attributes
    ----------
    numbers, categories
        The position of each number, and of each value of each category.
    intercept
        Whether position 0 is a constant 1.
    standardizer
        For the numbers in their order, if the encoder is fixed.
    """

    numbers: dict[str, int] = field(default_factory=dict)
    categories: dict[str, dict[str, int]] = field(default_factory=dict)
    intercept: bool = False
    standardizer: Standardizer | None = None

    def __post_init__(self) -> None:
        self.size = self.intercept + len(self.numbers) + sum(map(len, self.categories.values()))

    @classmethod
    def fit(cls, contexts: Any) -> "ContextEncoder":
        """Build a fixed encoder, with an intercept, from many contexts."""
        encoder = cls(intercept=True)
        frame = encoder._named(contexts)
        for name, column in frame.items():
            encoder._add(str(name), _is_numeric(column))
            if not _is_numeric(column):
                encoder.categories[str(name)] = {word: encoder._take() for word in _common_words(column)}
        numbers = _numbers(frame[list(encoder.numbers)], gaps=True)
        fitted = Standardizer.fit(numbers)
        # A flag that is seldom set must not become a huge number, and a constant may vary later.
        unscaled = ((numbers == 0) | (numbers == 1) | np.isnan(numbers)).all(axis=0) | (fitted.scales == 0)
        encoder.standardizer = Standardizer(fitted.centers, np.where(unscaled, 1, fitted.scales))
        return encoder

    @property
    def fixed(self) -> bool:
        return self.standardizer is not None

    @property
    def by_position(self) -> bool:
        """Whether the contexts were sequences, so that their names are "0", "1" and so on."""
        known = [*self.numbers, *self.categories]
        return "0" in known and all(map(str.isdecimal, known))

    @property
    def plain(self) -> bool:
        """Whether a vector of numbers is its own encoding."""
        only_numbers = 0 < len(self.numbers) == self.size and not self.categories
        return only_numbers and all(name == str(position) for name, position in self.numbers.items())

    def unused(self, contexts: pd.DataFrame) -> list[str]:
        """Return the columns that `encode` passes over."""
        given = list(self._named(contexts))
        return sorted({*given} - {*self._match(given).values()})

    def encode_one(self, context: Any) -> np.ndarray:
        """Return the vector of one context: a dict, a Series, a sequence, or None."""
        if isinstance(context, pd.Series) and self._lacks_names(context.index):
            context = context.to_numpy()
        if not isinstance(context, Mapping | pd.Series):
            values = np.atleast_1d(np.asarray([] if context is None else context, object))
            if values.ndim > 1:
                raise InputError("This is a table of contexts. Use choose_many or update_many.")
            context = dict(zip(self._positional_names(len(values)), values, strict=True))
        given = {str(name): value for name, value in context.items()}
        matched = self._match(list(given))
        entries = {0: 1.0} if self.intercept else {}
        for order, (name, spelling) in enumerate(matched.items()):  # If fixed, the numbers come first.
            value = given[spelling]
            absent = pd.isna(value) is True
            if value is not None and name not in self.numbers and name not in self.categories:
                self._add(name, isinstance(value, Real | np.bool_))
            if name not in self.numbers:
                if not absent and (position := self._position(name, _word(value))) >= 0:
                    entries[position] = 1.0
            elif self.standardizer is None:
                entries[self.numbers[name]] = _float(name, value)
            elif not absent:
                center, scale = self.standardizer.centers[order], self.standardizer.scales[order]
                entries[self.numbers[name]] = (_float(name, value) - center) * scale
        vector = np.zeros(self.size)
        for position, value in entries.items():
            vector[position] = value
        return vector

    def encode(self, contexts: Any) -> np.ndarray:
        """Return one row for each context: of a DataFrame, a 2-D array, or a list of contexts."""
        frame = self._named(contexts)
        listed = contexts if isinstance(contexts, list) and not self.fixed else []
        if any(isinstance(context, Mapping) and len(context) < frame.shape[1] for context in listed):
            vectors = [self.encode_one(context) for context in listed]  # Online, an absent name counts as 0.
            return np.array([np.pad(vector, (0, self.size - len(vector))) for vector in vectors])
        numeric, flags = {}, []
        for name, spelling in self._match(list(frame)).items():
            if name not in self.numbers and name not in self.categories:
                self._add(name, _is_numeric(frame[spelling]))
            if name in self.numbers:
                numeric[self.numbers[name]] = spelling
            else:
                codes, words = _words(frame[spelling])
                known = {word: self._position(name, word) for word in words}
                if any(word and position < 0 for word, position in known.items()):
                    note(f"The context {name!r} has rare or unseen values, which count as gaps.")
                flags.append(np.array([*map(known.get, words), -1])[codes])
        require_memory(8 * len(frame) * self.size, "Encoding the contexts", "Use fewer rows or columns.")
        matrix = np.zeros((len(frame), self.size))
        matrix[:, : int(self.intercept)] = 1
        numbers = _numbers(frame[list(numeric.values())], gaps=self.fixed)
        for start in range(0, len(frame), _ROWS_AT_ONCE):
            block = numbers[start : start + _ROWS_AT_ONCE]
            if self.standardizer is not None:
                block = self.standardizer.transform(block)
                block[np.isnan(block)] = 0
            matrix[start : start + _ROWS_AT_ONCE, list(numeric)] = block
        for positions in flags:
            rows = np.flatnonzero(positions >= 0)
            matrix[rows, positions[rows]] = 1
        return matrix

    def _named(self, contexts: Any) -> pd.DataFrame:
        """Return contexts as a table whose columns have names."""
        frame = as_frame(contexts).infer_objects()
        unnamed = isinstance(frame.columns, pd.RangeIndex) or self._lacks_names(frame.columns)
        names = self._positional_names(frame.shape[1]) if unnamed else list(map(str, frame.columns))
        if len(set(names)) < len(names):
            raise InputError(f"Two columns of context have the same name, among {examples(names, 12)}.")
        return frame.set_axis(names, axis=1)

    def _lacks_names(self, given: pd.Index) -> bool:
        """Tell whether the encoder knows only positions, so that these names can only go by their order."""
        return self.by_position and "0" not in map(str, given)

    def _positional_names(self, count: int) -> list[str]:
        known, names = {*self.numbers, *self.categories}, list(map(str, range(count)))
        if known == set(names) or not (known or self.fixed):
            return names
        if self.by_position or not known:
            raise InputError(f"A context has {count} values here, but had {len(known)} before.")
        raise InputError(f"Give each context as a dict or a row with the names {examples(sorted(known), 8)}.")

    def _match(self, given: list[str]) -> dict[str, str]:
        """Return, for each name to use, its spelling among those given."""
        if not self.size and not given:  # With no context at all, an arm has only its mean.
            self.intercept, self.size = True, 1
        if not self.fixed:
            return {name: name for name in given}
        spellings = {key(name): name for name in given} | {name: name for name in given}
        wanted = {
            name: name if name in spellings else key(name) for name in (*self.numbers, *self.categories)
        }
        if missing := [name for name, form in wanted.items() if form not in spellings]:
            raise InputError(
                f"The context lacks {examples(missing)}. It has {examples(given, 8) or 'nothing'}."
            )
        return {name: spellings[form] for name, form in wanted.items()}

    def _add(self, name: str, numeric: bool) -> None:
        if numeric:
            self.numbers[name] = self._take()
        else:
            self.categories[name] = {}

    def _position(self, name: str, word: str) -> int:
        if word and word not in self.categories[name] and not self.fixed:
            self.categories[name][word] = self._take()
        return self.categories[name].get(word, -1)

    def _take(self) -> int:
        if self.size >= MAX_FEATURES:
            raise InputError(
                f"The contexts hold over {MAX_FEATURES:,} numbers and values of categories. "
                "Leave out ids, and group rare values."
            )
        self.size += 1
        return self.size - 1


def as_frame(contexts: Any) -> pd.DataFrame:
    """Return many contexts as a table."""
    try:
        return pd.DataFrame(contexts, copy=False)
    except (ValueError, TypeError) as error:
        raise InputError(f"Give contexts as a DataFrame, a matrix or a list of dicts ({error}).") from None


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


def _common_words(column: pd.Series) -> list[str]:
    codes, words = _words(column)
    counts = pd.Series(np.bincount(codes[codes >= 0], minlength=len(words)), words).groupby(level=0).sum()
    common = counts[counts >= min(_MIN_ROWS_PER_VALUE, len(column) // 10)].nlargest(MAX_VALUES_PER_CATEGORY)
    return sorted(word for word in common.index if word)


def _float(name: object, value: Any) -> float:
    try:
        if abs(number := float(value)) < LARGEST:
            return number
    except (TypeError, ValueError, OverflowError):
        pass
    raise InputError(f"The context {name!r} must be a finite number, not {value!r}.")


def _numbers(frame: pd.DataFrame, gaps: bool) -> np.ndarray:
    """Return a table as a matrix of finite numbers, with NaN for its `gaps` if those are allowed."""
    parsed = (
        frame
        if all(dtype.kind in "biuf" for dtype in frame.dtypes)
        else frame.apply(pd.to_numeric, errors="coerce")
    )
    values = parsed.to_numpy(float, na_value=np.nan)
    wrong = ~((values < LARGEST) & (values > -LARGEST))
    if wrong.any() and (wrong := wrong & ~(gaps & frame.isna().to_numpy())).any():
        row, column = np.argwhere(wrong)[0]
        raise InputError(
            f"The context {frame.columns[column]!r} must be a finite number, "
            f"not {frame.iloc[row, column]} (row {row + 1})."
        )
    return values
