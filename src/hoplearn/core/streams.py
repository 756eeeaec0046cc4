"""Random numbers for kernels.

A stream is an array of one ``uint64`` (SplitMix64; Steele, Lea and Flood, 2014), so it can be passed
in, copied and saved. Giving each piece of work a stream of its own makes results independent of threads.
"""

import numpy as np

from hoplearn.core.compiled import kernel

STEP = np.uint64(0x9E3779B97F4A7C15)


@kernel
def scramble(value: np.uint64) -> np.uint64:
    """Hash 64 bits to 64 bits."""
    value = np.uint64(value)
    value = (value ^ (value >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return value ^ (value >> np.uint64(31))


@kernel
def seed_stream(stream: np.ndarray, seed: int, key: int) -> None:
    """Restart a stream. Different keys under one seed give unrelated streams."""
    stream[0] = scramble(scramble(np.uint64(seed) + STEP) + np.uint64(key) * STEP)


@kernel
def new_stream(seed: int, key: int) -> np.ndarray:
    """Return the stream of a seed and a key."""
    stream = np.empty(1, np.uint64)
    seed_stream(stream, seed, key)
    return stream


@kernel(inline="always")
def random_bits(stream: np.ndarray) -> np.uint64:
    """Draw 64 bits."""
    stream[0] += STEP
    return scramble(stream[0])


@kernel(inline="always")
def random_uniform(stream: np.ndarray) -> float:
    """Draw from [0, 1)."""
    return np.int64(random_bits(stream) >> np.uint64(11)) * 2.0**-53


@kernel(inline="always")
def random_below(stream: np.ndarray, count: int) -> int:
    """Draw a whole number from 0 to ``count - 1``."""
    return int(random_uniform(stream) * count)


@kernel(inline="always")
def random_legal(mask: np.ndarray, stream: np.ndarray) -> int:
    """Return one of the legal actions, each as likely as the others."""
    count = 0
    for action in range(len(mask)):
        count += mask[action]
    rank, chosen = random_below(stream, count), 0
    for action in range(len(mask)):  # Without a branch, which could not be predicted.
        rank -= mask[action]
        chosen += rank >= 0
    return chosen
