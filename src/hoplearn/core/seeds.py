"""Turning ``random_state`` into a seed."""

import secrets

import numpy as np

from hoplearn.core.errors import check_count

RandomState = int | np.random.Generator | np.random.RandomState | None


def resolve_seed(random_state: RandomState) -> int:
    """Return a seed below 2**32: the number given, a draw from the generator given, or a fresh one."""
    if random_state is None:
        return secrets.randbits(31)
    if isinstance(random_state, np.random.Generator | np.random.RandomState):
        return int.from_bytes(random_state.bytes(4), "little") >> 1
    check_count("random_state (--seed)", random_state, at_least=0, at_most=2**32 - 1)
    return int(random_state)
