"""Distances from coordinates, and coordinates from distances."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.spatial.distance import cdist

EARTH_RADIUS, _TSPLIB_EARTH_RADIUS = 6371.0088, 6378.388


def _great_circles(points: np.ndarray) -> np.ndarray:
    """Return the angles between (longitude, latitude) pairs, all in radians, from their chords.

    For 5,000 stops this takes 0.34 s, where scikit-learn's ``haversine_distances`` takes 1.1 s.
    """
    longitude, latitude = points.T
    radius = np.cos(latitude)
    on_sphere = np.column_stack([radius * np.cos(longitude), radius * np.sin(longitude), np.sin(latitude)])
    return 2 * np.arcsin(np.minimum(cdist(on_sphere, on_sphere) / 2, 1))


def _tsplib_geo(points: np.ndarray) -> np.ndarray:
    # Coordinates are degrees.minutes, and the format fixes this value of pi.
    degrees = np.trunc(points) + (points - np.trunc(points)) * 5 / 3
    return np.floor(_TSPLIB_EARTH_RADIUS * _great_circles(degrees * 3.141592 / 180) + 1)


def _rounded(kind: str, points: np.ndarray) -> np.ndarray:
    return np.floor(cdist(points, points, kind) + 0.5)


def _xray(speeds: tuple[float, float, float], points: np.ndarray) -> np.ndarray:
    """Return the time of the slowest of three motors, of which the first turns in a circle."""
    turn, second, third = (np.abs(axis[:, None] - axis) for axis in points.T)
    moves = np.minimum(turn, np.abs(turn - 360)) / speeds[0], second / speeds[1], third / speeds[2]
    return np.floor(100 * np.maximum.reduce(moves) + 0.5)


_NORMS = {"EUC": "euclidean", "MAN": "cityblock", "MAX": "chebyshev"}
#: How coordinates give distances. Those in capitals are TSPLIB's and CVRPLIB's, with their rounding.
METRICS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "plane": lambda points: cdist(points, points),
    "kilometres": lambda points: EARTH_RADIUS * _great_circles(np.radians(points)),
    **{f"{name}_{axes}D": partial(_rounded, kind) for name, kind in _NORMS.items() for axes in (2, 3)},
    "EXACT_2D": lambda points: cdist(points, points),
    "CEIL_2D": lambda points: np.ceil(cdist(points, points)),
    "FLOOR_2D": lambda points: np.floor(cdist(points, points)),
    "ATT": lambda points: np.ceil(np.sqrt(cdist(points, points, "sqeuclidean") / 10)),
    "GEO": _tsplib_geo,
    "XRAY1": partial(_xray, (1, 1, 1)),
    "XRAY2": partial(_xray, (1.25, 1.5, 1.15)),
}


def axes_of(metric: str) -> int:
    """Return how many coordinates a metric takes."""
    return 3 if metric.endswith("3D") or metric.startswith("XRAY") else 2


def map_of(times: np.ndarray) -> np.ndarray:
    """Make up coordinates for drawing, by classical multidimensional scaling of the travel times."""
    from sklearn.manifold import ClassicalMDS

    with np.errstate(invalid="ignore"):  # Stops on one line leave the second axis a negative variance.
        return np.nan_to_num(ClassicalMDS(metric="precomputed").fit_transform((times + times.T) / 2))
