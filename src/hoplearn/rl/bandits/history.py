"""Telling whether a bandit has learned from a round.

A bandit keeps one key per round, in order: a hash of the encoded context, the arm and the reward. Where
those keys do not repeat, they identify the rounds. Where they do, as with few arms, categories and rare
clicks, a new round may well equal an old one. A round is then known by its time, or by the rounds around it.
"""

import zlib

import numpy as np
import pandas as pd

from hoplearn.evaluation.keys import Keys, combine, window_keys
from hoplearn.rl.bandits.log import Log

# The share of keys that repeat is about the chance that a new round is taken for an old one.
_MAX_REPEATED_SHARE = 0.001
# In fewer rounds than this, keys may well not repeat by chance.
_MIN_ROUNDS_TO_REPEAT = 50
_MIN_CHANGES_PER_WINDOW = 32


def identify_rounds(keys: Keys) -> bool:
    """Tell whether these keys, each on its own, tell their rounds from all others."""
    return len(keys) >= _MIN_ROUNDS_TO_REPEAT and not _repeat(keys)


def window_size(keys: Keys) -> int | None:
    """Return how many changes a window must hold to tell these rounds from others: 0 if none is needed.

    None means that no window does, so that only the whole sequence can be recognised.
    """
    if identify_rounds(keys):
        return 0
    changes, size = np.flatnonzero(keys[1:] != keys[:-1]), _MIN_CHANGES_PER_WINDOW
    while size <= len(changes):
        if not _repeat(in_windows(keys, size)[: changes[-size] + 1, 0]):  # Later rows start no window.
            return size
        size *= 4
    return None


def in_windows(keys: Keys, size: int | None) -> Keys:
    """Return the keys by which each round is recognised, for a `window_size`."""
    if size == 0 or not len(keys):
        return keys[:, None]
    return window_keys(combine(keys), size or len(keys))


def with_times(keys: Keys, times: pd.DatetimeIndex) -> Keys:
    """Return keys that also hash the time. Equal rounds at one time are numbered, so each has its own."""
    timed = combine(times.as_unit("us").asi8, keys)
    return combine(timed, pd.Series(timed).groupby(timed, sort=False).cumcount())


def checksum_keys(log: Log, checksums: list[list[int]]) -> Keys:
    """Give the rounds at a log's start the checksum of the remembered log that they repeat, and others 0.

    `checksums` holds the length and the checksum of each log that is remembered only as a whole.
    """
    keys, start = np.zeros(len(log), np.uint64), 0
    for length, checksum in checksums:
        rows = slice(start, start + length)
        arms, rewards = log.arms[rows].factorize()[0].astype("<i4"), log.rewards[rows].astype("<f8")
        if zlib.crc32(arms.tobytes(), zlib.crc32(rewards.tobytes())) == checksum:
            keys[rows], start = checksum, start + length
    return keys


def _repeat(keys: Keys) -> bool:
    return bool(np.count_nonzero(np.diff(np.sort(keys)) == 0) > _MAX_REPEATED_SHARE * len(keys))
