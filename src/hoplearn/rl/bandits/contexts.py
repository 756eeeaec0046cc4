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
from hoplearn.core.wording import examples, shown
from hoplearn.evaluation.ranges import TrainingRanges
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
    is fixed: it standardises numbers, reads a gap as the mean, and ignores rare and unseen values. A number
    far outside its range in training counts as the nearer end of that range. The shared `FeatureEncoder`
    cannot grow, and takes a millisecond per call: too long for one `choose`.

    Attributes
    ----------
    numbers, categories
        The position of each number, and of each value of each category.
    intercept
        Whether position 0 is a constant 1.
    standardizer, ranges
        For the numbers in their order, if the encoder is fixed. Format 1 has no ranges.
    """

    numbers: dict[str, int] = field(default_factory=dict)
    categories: dict[str, dict[str, int]] = field(default_factory=dict)
    intercept: bool = False
    standardizer: Standardizer | None = None
    ranges: TrainingRanges | None = None

    def __post_init__(self) -> None:
        self.size = self.intercept + len(self.numbers) + sum(map(len, self.categories.values()))

    @classmethod
    def fit(cls, contexts: pd.DataFrame) -> "ContextEncoder":
        """Build a fixed encoder, with an intercept, from many contexts."""
        encoder = cls(intercept=True)
        frame = encoder.select(contexts)
        for name, column in frame.items():
            if not encoder._is_number(str(name), column):
                encoder.categories[str(name)] = {word: encoder._take() for word in _common_words(column)}
        numbers = np.asfortranarray(_numbers(frame[list(encoder.numbers)], gaps=True))
        encoder.ranges = TrainingRanges.fit(zip(encoder.numbers, numbers.T, strict=True))
        numbers = encoder.ranges.bring_near(numbers)
        fitted = Standardizer.fit(numbers)
        # A flag that is seldom set must not become a huge number, and a constant may vary later.
        unscaled = ((numbers == 0) | (numbers == 1) | np.isnan(numbers)).all(axis=0) | (fitted.scales == 0)
        encoder.standardizer = Standardizer(fitted.centers, np.where(unscaled, 1, fitted.scales))
        return encoder

    @property
    def names(self) -> list[str]:
        """The names of the numbers, and then of the categories."""
        return [*self.numbers, *self.categories]

    @property
    def by_position(self) -> bool:
        """Whether the contexts were sequences, so that their names are "0", "1" and so on."""
        return "0" in self.names and all(map(str.isdecimal, self.names))

    @property
    def plain(self) -> bool:
        """Whether a vector of numbers is its own encoding, apart from the intercept."""
        in_order = {str(at): place for at, place in enumerate(range(self.intercept, self.size))}
        return "0" in self.numbers and self.standardizer is None and self.numbers == in_order

    def feature_names(self) -> list[str]:
        """Return the name of each position, such as "age" or "device=phone"."""
        named = {position: name for name, position in self.numbers.items()}
        for name, positions in self.categories.items():
            named |= {position: f"{name}={word}" for word, position in positions.items()}
        return [named.get(position, "intercept") for position in range(self.size)]

    def select(self, contexts: pd.DataFrame) -> pd.DataFrame:
        """Return the columns that the encoder uses, under the names that it has for them."""
        places = self._match(contexts.columns)
        return contexts.take(list(places.values()), axis=1).set_axis(list(places), axis=1)

    def encode_one(self, context: Any) -> np.ndarray:
        """Return the vector of one context: a dict, a Series, a sequence, or None."""
        values: Any
        if isinstance(context, Mapping):
            places, values = self._match(list(context)), list(context.values())
        else:
            values = np.atleast_1d(np.asarray([] if context is None else context, object))
            if values.ndim > 1:
                raise InputError("This is a table of contexts. Use choose_many or update_many.")
            places = self._match(context.index if isinstance(context, pd.Series) else range(len(values)))
        entries = {0: 1.0} if self.intercept else {}
        for order, (name, place) in enumerate(places.items()):  # If fixed, the numbers come first.
            value = values[place]
            if isinstance(value, np.ndarray | list | dict):
                raise InputError(f"The context {name!r} must be one number or one text.")
            if value is None and name not in self.numbers:
                continue
            if not self._is_number(name, value):
                if not pd.isna(value) and (position := self._position(name, _word(value))) >= 0:
                    entries[position] = 1.0
            elif self.standardizer is None:
                entries[self.numbers[name]] = _float(name, value)
            elif not pd.isna(value):
                center, scale = self.standardizer.centers.item(order), self.standardizer.scales.item(order)
                entries[self.numbers[name]] = (self._near(order, name, _float(name, value)) - center) * scale
        vector = np.zeros(self.size)
        for position, value in entries.items():
            vector[position] = value
        return vector

    def encode(self, contexts: Any, for_kernels: bool = False) -> np.ndarray:
        """Return one row for each context: of a DataFrame, a matrix, or a list of contexts.

        The kernels need no column for the intercept, so a plain matrix can go to them without a copy.
        """
        frame, flags = self.select(as_frame(contexts)), []
        if isinstance(contexts, list) and self.standardizer is None and frame.isna().any(axis=None):
            vectors = [self.encode_one(context) for context in contexts]  # An absent name counts as 0.
            return np.array([np.pad(vector, (0, self.size - len(vector))) for vector in vectors])
        for name, column in frame.items():
            if not self._is_number(str(name), column):
                codes, words = distinct_words(column)
                known = {word: self._position(str(name), word) for word in words}
                if any(word and position < 0 for word, position in known.items()):
                    note(f"The context {name!r} has rare or unseen values, which count as missing.")
                flags.append(np.array([*map(known.get, words), -1])[codes])
        numeric = {name: position for name, position in self.numbers.items() if name in frame}
        numbers = _numbers(frame[list(numeric)], gaps=self.standardizer is not None)
        if self.plain and list(numeric) == list(self.numbers) and (for_kernels or not self.intercept):
            return np.ascontiguousarray(numbers)
        if self.ranges is not None:
            numbers = np.asfortranarray(numbers)
            self.ranges.check(zip(numeric, numbers.T, strict=True), frame.index)
            numbers = self.ranges.bring_near(numbers)
        require_memory(8 * len(frame) * self.size, "Encoding the contexts", "Use fewer rows or columns.")
        matrix = np.zeros((len(frame), self.size))
        matrix[:, : int(self.intercept)] = 1
        for start in range(0, len(frame), _ROWS_AT_ONCE):
            block = numbers[start : start + _ROWS_AT_ONCE]
            if self.standardizer is not None:
                block = self.standardizer.transform(block)
                block[np.isnan(block)] = 0
            matrix[start : start + _ROWS_AT_ONCE, list(numeric.values())] = block
        for positions in flags:
            rows = np.flatnonzero(positions >= 0)
            matrix[rows, positions[rows]] = 1
        return matrix

    def _near(self, order: int, name: str, value: float) -> float:
        """Do for one number what `TrainingRanges.bring_near` does for a table."""
        if (ranges := self.ranges) is None:
            return value
        if not (value < ranges.far_limits.item(order, 0) or value > ranges.far_limits.item(order, 1)):
            return value
        ranges.check([(name, np.array([value]))])
        return float(np.clip(value, *ranges.limits[order]))

    def _match(self, labels: pd.Index | range | list[Any]) -> dict[str, int]:
        """Return each name to use, with its place among the labels of a row, a sequence or a dict."""
        given, known = list(map(str, labels)), self.names
        if not isinstance(labels, list) and self.by_position:
            if len(given) != len(known):
                raise InputError(f"A context has {len(given)} values here, but had {len(known)} before.")
            given = given if "0" in given else list(map(str, range(len(given))))
        elif isinstance(labels, range | pd.RangeIndex) and known:
            raise InputError(f"Give each context as a dict or a row with the names {examples(known, 8)}.")
        if not self.size and not given:  # With no context at all, an arm has only its mean.
            self.intercept, self.size = True, 1
        places = {name: place for place, name in enumerate(given)}
        if self.standardizer is None:
            return places
        for name in known:
            if name not in places:
                if key(name) not in (forms := list(map(key, given))):
                    raise InputError(f"The context lacks {name!r}. It has {examples(given, 8) or 'nothing'}.")
                places[name] = forms.index(key(name))
        return {name: places[name] for name in known}

    def _is_number(self, name: str, values: Any) -> bool:
        """Tell a number from a category. A new name is added as whichever its first values are."""
        if name not in self.numbers and name not in self.categories:
            if isinstance(values, Real) or (hasattr(values, "dtype") and values.dtype.kind in "biuf"):
                self.numbers[name] = self._take()
            else:
                self.categories[name] = {}
        return name in self.numbers

    def _position(self, name: str, word: str) -> int:
        """Return the position of a category's value, or -1. A new one is added, unless this is fixed."""
        if word and word not in self.categories[name] and self.standardizer is None:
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
        frame = pd.DataFrame(contexts, copy=False).infer_objects()
    except (ValueError, TypeError) as error:
        raise InputError(f"Give contexts as a DataFrame, a matrix or a list of dicts ({error}).") from None
    if len(set(map(str, frame))) < frame.shape[1]:
        raise InputError(f"Two columns of context have the same name, among {examples(frame, 12)}.")
    return frame


def as_vector(context: Any) -> np.ndarray | None:
    """Return a sequence of numbers as the kernels take it, and any other context as None.

    Passing by the encoder makes a round ten times as fast. The kernels check the length and the values.
    """
    if type(context) is not np.ndarray and not isinstance(context, list | tuple):
        return None
    try:
        vector = np.ascontiguousarray(context, float)
    except (TypeError, ValueError, OverflowError):
        return None
    return vector if vector.ndim == 1 else None


def distinct_words(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Return a category's codes, which are -1 for a gap, and the word for each code."""
    try:
        codes, values = pd.factorize(column)
    except TypeError:
        raise InputError(f"The context {column.name!r} must hold numbers or text.") from None
    return codes, [_word(value) for value in values]


def _word(value: object) -> str:
    """Spell a category's value, so that 7, 7.0 and "7" are one, and so are "Mobile" and "mobile "."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip().casefold()


def _common_words(column: pd.Series) -> list[str]:
    codes, words = distinct_words(column)
    spellings, merged = np.unique(np.array(words, object), return_inverse=True)
    counts = np.bincount(merged[codes[codes >= 0]], minlength=len(spellings))
    common = np.argsort(-counts, kind="stable")[:MAX_VALUES_PER_CATEGORY]
    common = common[counts[common] >= min(_MIN_ROWS_PER_VALUE, len(column) // 10)]
    return sorted(word for word in spellings[common].tolist() if word)


def _float(name: str, value: Any) -> float:
    try:
        if abs(number := float(value)) < LARGEST:
            return number
    except (TypeError, ValueError, OverflowError):
        pass
    raise InputError(f"The context {name!r} must be a finite number, not {shown(value)}.")


def _numbers(frame: pd.DataFrame, gaps: bool) -> np.ndarray:
    """Return a table as a matrix of finite numbers, with NaN for its `gaps` if those are allowed."""
    numeric = all(dtype.kind in "biuf" for dtype in frame.dtypes)
    parsed = frame if numeric else frame.apply(pd.to_numeric, errors="coerce")
    values = parsed.to_numpy(float)
    if np.vdot(values.ravel("K"), values.ravel("K")) < LARGEST:  # One pass settles the usual case.
        return values
    if (wrong := ~(np.abs(values) < LARGEST) & ~(gaps & frame.isna().to_numpy())).any():
        row, column = np.argwhere(wrong)[0]
        name, value = frame.columns[column], shown(frame.iloc[row, column])
        raise InputError(f"The context {name!r} must be a finite number, not {value} (row {row + 1:,}).")
    return values
