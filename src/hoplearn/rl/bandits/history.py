"""Keys that tell whether a bandit has learned from a round.

A round is known in three ways: by its context, arm and reward; by those and its time; and by the rounds
around it. With few arms, categories and rare clicks, a new round may well equal an old one. So a bandit
remembers only the kinds of key that do not recur by chance in its log. Where none is left, it remembers
the checksum of the whole log.

Model files hold these keys, so the functions here are part of the file format.
"""

import zlib

import numpy as np
import pandas as pd

from hoplearn.core.compiled import kernel
from hoplearn.evaluation.keys import Keys, combine, id_keys, text_keys, window_keys
from hoplearn.rl.bandits.contexts import distinct_words
from hoplearn.rl.bandits.log import Log

_CHANGES_PER_WINDOW = 32
# Fewer keys than this may well be distinct by chance.
_MIN_DISTINCT_KEYS = 32
# About the chance that a new round is taken for an old one.
_MAX_RECURRING_SHARE = 0.001
_MIN_COPIED_ROUNDS = 16


def round_keys(log: Log) -> Keys:
    """Return rounds x keys, with every key by which a bandit may know a round."""
    own = _own_keys(log)
    return np.column_stack([own, *_timed_keys(own, log), window_keys(own, _CHANGES_PER_WINDOW)])


def keys_to_remember(log: Log) -> Keys:
    """Return those of the `round_keys` that tell these rounds from new ones. There may be none."""
    own = _own_keys(log)
    if _identify(own):
        return own
    starting, ending = window_keys(own, _CHANGES_PER_WINDOW).T
    windows = [starting, ending] if _identify(starting[starting != ending]) else []
    return pd.unique(np.concatenate([own[:0], *windows, *_timed_keys(own, log)]))


def checksum(log: Log) -> int:
    """Hash a whole log's arms and rewards, however the arms are named."""
    arms, rewards = log.arms.factorize()[0].astype("<i4"), log.rewards.astype("<f8")
    return zlib.crc32(arms.tobytes(), zlib.crc32(rewards.tobytes()))


def repeated_start(log: Log, whole_logs: list[list[int]]) -> Keys:
    """Return a checksum for each round at a log's start that repeats one of these lengths and checksums."""
    keys: list[int] = []
    for length, known in whole_logs:
        if checksum(log[len(keys) : len(keys) + length]) == known:
            keys += [known] * length
    return np.array(keys, np.uint64)


def _identify(keys: Keys) -> bool:
    """Tell whether keys recur only where the log was copied: there, the keys after them recur too."""
    earlier, later = keys[:-_MIN_COPIED_ROUNDS], keys[_MIN_COPIED_ROUNDS:]
    n_keys, n_pairs = (np.count_nonzero(np.diff(np.sort(one))) for one in (earlier, earlier + 2 * later))
    return bool(n_keys >= max(_MIN_DISTINCT_KEYS, (1 - _MAX_RECURRING_SHARE) * n_pairs))


def _timed_keys(own: Keys, log: Log) -> list[Keys]:
    """Also hash the time, if there is one. Equal rounds at one time are numbered, so each has its own key."""
    if log.times is None:
        return []
    timed = combine(log.times.as_unit("us").asi8, own)
    return [combine(timed, pd.Series(timed).groupby(timed, sort=False).cumcount())]


def _own_keys(log: Log) -> Keys:
    frame = log.contexts.rename(columns=str)
    for name, dtype in frame.dtypes.items():
        if dtype.kind not in "biuf":
            frame[name] = _as_numbers(frame[name])
    contexts = _hash_rows(frame.to_numpy(float), text_keys(frame.columns))
    codes, arms = log.arms.factorize(use_na_sentinel=False)
    return combine(contexts + id_keys(arms)[codes] + _hash_rows(log.rewards[:, None], combine(0)))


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
