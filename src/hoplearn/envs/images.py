"""Telling an image from other observations."""

import numpy as np
from gymnasium import spaces

_MIN_SIDE = 7
# A smaller table of fractions is more likely a window of readings than a picture.
_MIN_FLOAT_SIDE = 28


def image_axes(space: spaces.Space) -> tuple[int, int] | None:
    """Return the axes of an image's height and width, or None if the observations are not images.

    An image is a Box of whole numbers from 0 to at most 255, or of floats from 0 to 1 or to 255. Its
    channels come first or last, if it has any, and a stack of images has one more axis in front.

    Examples
    --------
    >>> [image_axes(spaces.Box(0, 255, shape, "uint8")) for shape in ((96, 96, 3), (4, 84, 84), (128,))]
    [(0, 1), (1, 2), None]
    """
    if not isinstance(space, spaces.Box | spaces.MultiBinary) or len(shape := space.shape) not in (2, 3, 4):
        return None
    least = _MIN_SIDE
    if isinstance(space, spaces.Box):
        is_float, high = space.low.dtype.kind == "f", space.high.max()
        if space.low.any() or not (high in (1, 255) if is_float else 0 < high <= 255):
            return None
        least = _MIN_FLOAT_SIDE if is_float and len(shape) == 2 else _MIN_SIDE
    height = len(shape) - 2
    if len(shape) > 2:
        first, middle, last = shape[-3:]
        height -= first == middle or (middle != last and last < first)
    return (height, height + 1) if min(shape[height : height + 2]) >= least else None


def feature_type(space: spaces.Space) -> np.dtype:
    """Return the type in which observations are kept: bytes for images of whole numbers, else float32."""
    is_bytes = image_axes(space) is not None and np.dtype(space.dtype).kind != "f"
    return np.dtype(np.uint8 if is_bytes else np.float32)
