"""Reading TSPLIB and CVRPLIB files."""

import re

import numpy as np
import pandas as pd

from hoplearn.apps.delivery.stops import METRICS, Stops, UnservableError, check_size
from hoplearn.io.sources import Source

_SECTION = re.compile(rb"^\s*(NODE_COORD|EDGE_WEIGHT)_SECTION", re.MULTILINE)
_UNSUPPORTED = {
    "time_window": "time windows",
    "distance": "a limit on a route's length",
    "backhaul": "backhauls",
}


def is_tsplib(source: Source) -> bool:
    """Recognise either format by its sections."""
    return _SECTION.search(source.data) is not None


def read_tsplib(source: Source, capacity: float | None, depot: object, encoding: str | None) -> Stops:
    """Return a file's stops, numbered from 1. A `capacity` or a `depot` takes the place of the file's."""
    from vrplib.parse import parse_vrplib

    try:
        instance = parse_vrplib(source.text(encoding), compute_edge_weights=False)
        count, kind = int(instance["dimension"]), str(instance["edge_weight_type"])
        arrays = {
            name: np.array(instance[name], dtype=float)
            for name in ("node_coord", "display_data", "edge_weight", "demand")
            if name in instance
        }
        own_capacity = float(instance.get("capacity", np.inf))
    except (ValueError, RuntimeError, KeyError, TypeError, IndexError) as error:
        cause = f"it has no {str(error).upper()}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise source.error(
            f"this TSPLIB or CVRPLIB file cannot be read: {cause}. Check that it is complete. "
            "A matrix must be a LOWER_ROW, or a FULL_MATRIX with a line for each row."
        ) from error
    check_size(count, source.name)
    depots = np.ravel(instance.get("depot", 0))
    unsupported = {words: key in instance for key, words in _UNSUPPORTED.items()}
    unsupported["several depots"] = len(depots) > 1
    unsupported[f"{kind} distances"] = kind not in (*METRICS, "EXPLICIT")
    for words, present in unsupported.items():
        if present:
            raise source.error(f"it has {words}, which cannot be planned for.")

    def checked(section: str, array: np.ndarray | None, *shape: int) -> np.ndarray:
        if array is None or array.shape != shape or not np.isfinite(array).all():
            raise source.error(f"its {section}_SECTION lacks numbers for {count} stops. Is it cut short?")
        return array

    points, times = arrays.get("node_coord", arrays.get("display_data")), arrays.get("edge_weight")
    if kind == "EXPLICIT":
        times = checked("EDGE_WEIGHT", times, count, count)
        points = _map_of(times) if points is None else points
    elif times is not None:
        raise source.error(f"it has both {kind} distances and an EDGE_WEIGHT_SECTION. Keep one of them.")
    points = checked("NODE_COORD", points, count, 2)
    no_demands = np.zeros(count) if own_capacity == np.inf else None
    demands = checked("DEMAND", arrays.get("demand", no_demands), count)
    ids, metric = pd.Index(map(str, range(1, count + 1))), "plane" if kind == "EXPLICIT" else kind
    try:
        stops = Stops(ids, points[:, ::-1] if kind == "GEO" else points, demands, np.inf, metric, times)
        own_depot = str(depots[0] + 1) if len(depots) else "1"
        return stops.with_depot(depot or own_depot, own_capacity if capacity is None else capacity)
    except UnservableError as error:
        raise source.error(str(error)) from None


def _map_of(times: np.ndarray) -> np.ndarray:
    """Make up coordinates for drawing, by classical multidimensional scaling of the travel times."""
    from sklearn.manifold import ClassicalMDS

    distances = (times + times.T) / 2 * (1 - np.eye(len(times)))
    with np.errstate(invalid="ignore"):  # Stops on one line leave the second axis a negative variance.
        return np.nan_to_num(ClassicalMDS(metric="precomputed").fit_transform(distances))
