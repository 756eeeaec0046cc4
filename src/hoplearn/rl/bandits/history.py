"""Keys that tell whether a bandit has learned from a round.

A round is known in three ways: by its context, arm and reward; by its time; and by the rounds around it.
The last two survive an export that rounds the numbers. With few arms, categories and rare clicks, a new
round may well equal an old one. So a bandit remembers only the kinds of key that do not recur by chance
in its log. Where none is left, it remembers the checksum of the whole log.

Model files hold these keys, so the functions here are part of the file format.
"""

import zlib
from array import array
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from hoplearn.core.compiled import kernel
from hoplearn.core.packing import record
from hoplearn.evaluation.keys import Keys, combine, id_keys, number_keys, text_keys, window_keys
from hoplearn.rl.bandits.contexts import distinct_words
from hoplearn.rl.bandits.log import Log

#: Beyond this, a bandit forgets which rounds it has seen, so that it can learn for ever.
MAX_KEYS = 30_000_000
_MAX_WHOLE_LOGS = 1000
_CHANGES_PER_WINDOW = 32
# Fewer keys than this may well be distinct by chance.
_MIN_DISTINCT_KEYS = 32
# About the chance that a new round is taken for an old one.
_MAX_RECURRING_SHARE = 0.001
_MIN_COPIED_ROUNDS = 16
# An export is taken to keep this many decimals.
_KEPT_DECIMALS = 2


@record("round history")
@dataclass
class History:
    """What a bandit can recognise: `n_rounds` by their keys, and `whole_logs` by length and checksum."""

    n_rounds: int = 0
    whole_logs: list[list[int]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.keys = array("Q")  # It grows without copying. A file holds it as the bandit's ``row_keys_``.

    def add(self, log: Log) -> None:
        """Remember a log's rounds."""
        if len(self.keys) > MAX_KEYS:
            self.n_rounds, self.whole_logs, self.keys = 0, [], array("Q")
        if len(keys := _keys_to_remember(log)):
            self.keys.frombytes(keys.view(np.uint8).data)
            self.n_rounds += len(log)
        elif len(log):
            self.keys.append(_checksum(log))
            self.whole_logs = [*self.whole_logs[1 - _MAX_WHOLE_LOGS :], [len(log), self.keys[-1]]]

    def repeated_start(self, log: Log) -> Keys:
        """Return a checksum for each round at a log's start that repeats the whole logs."""
        keys: list[int] = []
        for length, known in self.whole_logs:
            if _checksum(log[len(keys) : len(keys) + length]) == known:
                keys += [known] * length
        return np.array(keys, np.uint64)


def round_keys(log: Log) -> Keys:
    """Return rounds x keys, with every key by which a bandit may know a round."""
    own, outcomes = _own_and_outcome_keys(log)
    timed = [] if log.times is None else _timed_keys(outcomes, log)
    windows = [window_keys(keys, _CHANGES_PER_WINDOW) for keys in (outcomes, own)]
    return np.column_stack([own, *timed, *windows])


def _keys_to_remember(log: Log) -> Keys:
    """Return those of the `round_keys` that tell these rounds from new ones. There may be none."""
    own, outcomes = _own_and_outcome_keys(log)
    tolerance = _MAX_RECURRING_SHARE if log.times is None else 0  # With times, no round need be mistaken.
    kept = [own if _identify(own, tolerance) else _telling_windows(own), _telling_windows(outcomes)]
    if log.times is not None:
        alone, among_others = _timed_keys(outcomes, log)
        kept.append(np.where(log.times.duplicated(keep=False), among_others, alone))
    return np.concatenate(kept)


def random_order(log: Log, times: pd.Index) -> np.ndarray:
    """Sort rounds by time, and those of one time by a hash that neither their order nor reward predicts."""
    ranks = times.factorize(sort=True)[0]
    chances = 0 if log.propensities is None else number_keys(log.propensities)
    return np.lexsort((_numbered(combine(ranks, _own_and_outcome_keys(log)[0], chances), log), ranks))


def _checksum(log: Log) -> int:
    """Hash a whole log's arms and rewards, however the arms are named."""
    arms, rewards = log.arms.factorize()[0].astype("<i4"), log.rewards.astype("<f8")
    return zlib.crc32(arms.tobytes(), zlib.crc32(rewards.tobytes()))


def _identify(keys: Keys, tolerance: float = _MAX_RECURRING_SHARE) -> bool:
    """Tell whether keys recur only where the log was copied: there, the keys after them recur too."""
    earlier, later = keys[:-_MIN_COPIED_ROUNDS], keys[_MIN_COPIED_ROUNDS:]
    n_keys, share = _n_distinct(earlier), 1 - tolerance
    return n_keys >= _MIN_DISTINCT_KEYS and (
        n_keys >= share * len(earlier) or n_keys >= share * _n_distinct(earlier + 2 * later)
    )


def _n_distinct(keys: Keys) -> int:
    ordered = np.sort(keys)  # Faster than hashing them.
    return int(np.count_nonzero(ordered[1:] != ordered[:-1]))


def _telling_windows(keys: Keys) -> Keys:
    """Return the keys of the windows over some rounds, or none if they recur by chance."""
    starting, ending = window_keys(keys, _CHANGES_PER_WINDOW).T
    if not _identify(starting[starting != ending]):
        return keys[:0]
    # A window that ends at a change is also the one that starts at an earlier round.
    return np.append(starting, ending[1:][keys[1:] == keys[:-1]])


def _timed_keys(outcomes: Keys, log: Log) -> list[Keys]:
    """Return a key for a round that has its time to itself, and a key for one that shares it.

    A date, arm and reward would also fit the new rounds of that day, so the second has the rounded context.
    """
    alone = combine(log.times.as_unit("us").asi8, outcomes)
    return [alone, _numbered(combine(alone, _context_keys(log, _KEPT_DECIMALS)), log)]


def _numbered(keys: Keys, log: Log) -> Keys:
    """Make equal keys differ by counting them. Rounds that are trained on are counted first."""
    rounds = pd.Series(keys)
    if log.split is not None:
        rounds = rounds.iloc[np.lexsort((log.split != "train", log.split == "test"))]
    return combine(keys, rounds.groupby(rounds, sort=False).cumcount().sort_index())


def _own_and_outcome_keys(log: Log) -> tuple[Keys, Keys]:
    """Return the keys of each round's context, arm and reward, and those of its arm and rounded reward."""
    codes, distinct = log.arms.factorize(use_na_sentinel=False)
    arms = id_keys(distinct)[codes]
    own = combine(_context_keys(log) + arms + _hash_rows(log.rewards[:, None], combine(0)))
    return own, combine(arms, number_keys(log.rewards.round(_KEPT_DECIMALS)))


def _context_keys(log: Log, decimals: int | None = None) -> Keys:
    frame = log.contexts.rename(columns=str)
    for name, dtype in frame.dtypes.items():
        if dtype.kind not in "biuf":
            frame[name] = _as_numbers(frame[name])
    values = frame.to_numpy(float)
    return _hash_rows(values if decimals is None else values.round(decimals), text_keys(frame.columns))


def _as_numbers(category: pd.Series) -> np.ndarray:
    """Replace words by short hashes. Codes such as "7" become numbers, as another reader may take them."""
    codes, words = distinct_words(category)
    numbers = pd.to_numeric([word or "0" for word in words], errors="coerce")  # A gap hashes as 0 does.
    return np.append(np.where(np.isnan(numbers), text_keys(words) % 2**24, numbers), np.nan)[codes]


@kernel
def _hash_rows(values: np.ndarray, column_keys: Keys) -> Keys:
    """Hash rows at single precision, in any order of columns: 3 ms for 10 million, where NumPy takes 13."""
    keys = np.zeros(len(values), np.uint64)
    for row in range(len(values)):
        for column in range(len(column_keys)):
            value = values[row, column]
            if abs(value) > 0:  # Neither 0 nor a gap.
                keys[row] += column_keys[column] * np.float32(value).view(np.uint32)
    return keys
