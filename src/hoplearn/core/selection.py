"""Choosing the largest few of many values, inside a kernel."""

import numpy as np

from hoplearn.core.compiled import kernel


@kernel
def largest(values: np.ndarray, most: int) -> np.ndarray:
    """Return the positions of the ``most`` largest values, in no order."""
    size = min(most, len(values))
    heap = np.arange(size)  # The smallest value kept is on top.
    for start in range(size // 2 - 1, -1, -1):
        _sink(values, heap, start)
    for position in range(size, len(values)):
        if size and values[position] > values[heap[0]]:
            heap[0] = position
            _sink(values, heap, np.int64(0))
    return heap


@kernel
def _sink(values: np.ndarray, heap: np.ndarray, place: int) -> None:
    moving = heap[place]
    while 2 * place + 1 < len(heap):
        child = 2 * place + 1
        if child + 1 < len(heap) and values[heap[child + 1]] < values[heap[child]]:
            child += 1
        if values[heap[child]] >= values[moving]:
            break
        heap[place], place = heap[child], child
    heap[place] = moving
