"""Row keys: 64-bit hashes that tell whether a row was trained on, wherever it turns up again.

A key depends on the row alone, never on its position, its file or the process. Model files hold keys, so
the functions here are part of the file format.
"""

from collections.abc import Iterable
from hashlib import blake2b

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from hoplearn.graph.ids import spelled

Keys = NDArray[np.uint64]

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def combine(*parts: ArrayLike) -> Keys:
    """Hash arrays of keys or whole numbers into one key per row. The order of the parts counts.

    Each part is mixed in by the finaliser of SplitMix64 (Steele, Lea and Flood, 2014).
    """
    keys = np.zeros(1, np.uint64)
    for part in parts:
        keys = keys + _GOLDEN + np.asarray(part).astype(np.uint64, copy=False)
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
            keys ^= keys >> np.uint64(shift)
            keys *= np.uint64(factor)
        keys ^= keys >> np.uint64(31)
    return keys


def text_keys(texts: Iterable[str]) -> Keys:
    """Return a key for each text, exactly as it is written."""
    digests = (blake2b(text.encode(errors="replace"), digest_size=8).digest() for text in texts)
    return np.frombuffer(b"".join(digests), "<u8")


def id_keys(ids: pd.Index) -> Keys:
    """Return a key for each id. Ids that join, such as 7 and "7", have the same key."""
    return text_keys(spelled(ids).tolist())


def number_keys(values: ArrayLike) -> Keys:
    """Return a key for each number, or each row of a matrix, at single precision."""
    numbers = np.asarray(values, np.float32) + np.float32(0)  # Adding 0 turns -0 into 0.
    bits = np.where(np.isnan(numbers), np.float32(np.nan), numbers).view(np.uint32)
    if bits.ndim == 1:
        return combine(bits)
    return combine(np.arange(bits.shape[1]), bits).sum(axis=1, dtype=np.uint64)


def window_keys(keys: Keys, changes: int) -> Keys:
    """Return two keys for each row of a series whose rows, on their own, may recur by chance.

    They hash the window that starts at the row and the one that ends there. A window reaches until the
    value has changed `changes` times, so a long run of zeros is no match for another. Where the series
    ends too soon for a window, the other key takes its place; where both fail, the whole series does.
    Any slice with twice that many changes is recognised in full.

    Examples
    --------
    >>> series = number_keys(np.random.default_rng(0).poisson(3, 400))
    >>> known, later = window_keys(series[:300], 16), window_keys(series[250:], 16)
    >>> int(is_known(later, known).sum())
    50
    """
    firsts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1])[: len(keys)])  # Of each run of equal keys.
    lengths = np.diff(firsts, append=len(keys))
    # A polynomial hash: the sum over a window of key x base^position, divided by the power at its start.
    powers, inverses = (
        np.cumprod(np.full(len(keys), base, np.uint64)) for base in (_GOLDEN, pow(int(_GOLDEN), -1, 2**64))
    )
    sums = np.append(np.uint64(0), np.cumsum(keys * powers))
    # The rows of a run share the far ends of their windows. Only the first and last runs lack one.
    stops = np.repeat(firsts[changes:] + 1, lengths[:-changes])
    starts = np.repeat(firsts[1 : max(1, len(firsts) + 1 - changes)] - 1, lengths[changes:])
    n_forward, n_without_backward = len(stops), len(keys) - len(starts)
    windows = np.empty((2, len(keys)), np.uint64)
    forward, backward = windows
    forward[:n_forward] = (sums[stops] - sums[:n_forward]) * inverses[:n_forward]
    backward[n_without_backward:] = (sums[n_without_backward + 1 :] - sums[starts]) * inverses[starts]
    forward[n_forward:] = backward[n_forward:]
    forward[n_forward:n_without_backward] = combine(sums[-1], np.arange(n_forward, n_without_backward))
    backward[:n_without_backward] = forward[:n_without_backward]
    return windows.T


def is_known(keys: Keys, known: Keys) -> NDArray[np.bool_]:
    """Mark the rows that have any of their keys among the known ones."""
    known = known.ravel()
    if len(known) > keys.size:  # Only the smaller side goes into a hash table.
        known = known[pd.Index(known).isin(keys.ravel())]
    found = pd.Index(keys.ravel()).isin(known).reshape(keys.shape)
    return found if found.ndim == 1 else found.any(axis=1)
