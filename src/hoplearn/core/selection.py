"""Choosing the largest few of many values, inside a kernel.

With ``np.argpartition`` in place of this heap, linking the items of MovieLens takes 10% longer, and
compiling the kernel that does so takes 4.3 s instead of 1.0 s.
"""

import numpy as np

from hoplearn.core.compiled import inner_kernel, kernel


@kernel
def largest(values: np.ndarray, count: int) -> np.ndarray:
    """Return the positions of the ``count`` largest values, in no order."""
    size = min(count, len(values))
    heap = np.empty(size, np.int64)  # The smallest value kept is on top.
    for position in range(size):
        heap[position] = position
    for start in range(size // 2 - 1, -1, -1):
        _sink(values, heap, start)
    for position in range(size, len(values)):
        if size and values[position] > values[heap[0]]:
            heap[0] = position
            _sink(values, heap, np.int64(0))
    return heap


@inner_kernel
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
