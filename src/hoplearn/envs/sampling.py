"""Drawing from a discrete distribution inside an environment's kernels."""

import numpy as np

from hoplearn.core.compiled import lean_kernel
from hoplearn.core.streams import random_uniform


@lean_kernel
def draw_discrete(data: np.ndarray, first: int, count: int, rng: np.ndarray) -> int:
    """Draw from the cumulative probabilities at ``data[first:][:count]``, by inverse transform sampling.

    It always takes one random number, so policies that act differently still meet the same draws.
    """
    uniform, drawn = random_uniform(rng), 0
    while count > 1:
        half = count // 2
        drawn += half * (data[first + drawn + half - 1] <= uniform)
        count -= half
    return drawn
