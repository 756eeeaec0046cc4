"""Choosing the largest few of many values, inside a kernel.

Numba's ``np.argpartition`` takes seconds to compile. It also branches on each comparison, as a heap does,
and the processor cannot foresee those branches.
"""

import numpy as np

from hoplearn.core.compiled import inner_kernel, kernel


@kernel
def largest(values: np.ndarray, count: int) -> np.ndarray:
    """Return the positions of the ``count`` largest values, in no order, by quickselect (Hoare, 1961)."""
    places, low, high = np.arange(len(values)), np.int64(0), len(values)
    while low < count < high:
        first, middle, last = values[places[low]], values[places[(low + high) // 2]], values[places[high - 1]]
        # Where few are wanted, a high pivot leaves less for the next pass.
        pivot = max(first, middle, last) if 8 * (count - low) < high - low else middle
        above = _bring_forward(values, places, low, high, pivot, False)
        if count <= above:
            high = above
        else:
            low = _bring_forward(values, places, above, high, pivot, True)
    return places[:count]


@inner_kernel
def _bring_forward(
    values: np.ndarray, places: np.ndarray, low: int, high: int, pivot: float, ties: bool
) -> int:
    """Move the places whose values exceed the pivot, and perhaps its ties, to `low`. Return their end."""
    for at in range(np.uint64(low), np.uint64(high)):
        place = np.uint64(places[at])
        places[at], places[np.uint64(low)] = places[np.uint64(low)], place
        low += not values[place] < pivot if ties else values[place] > pivot
    return low
