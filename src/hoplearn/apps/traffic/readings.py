"""Readings on an even grid of time, and the road graph in the order of their sensors."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from hoplearn.core.errors import InputError
from hoplearn.core.memory import require_memory
from hoplearn.core.wording import examples
from hoplearn.graph.graph import as_graph
from hoplearn.graph.ids import locate
from hoplearn.io.series import TIME, read_series

MOST_NEIGHBOURS = 32
_LARGEST_READING = 1e15
_LONGEST_STEP = pd.Timedelta(days=7)
_MOST_STEPS_A_ROW = 20
_FEWEST_SHARED = 4
_MOST_STARTS = 200
_MONDAY = pd.Timestamp("1970-01-05")


@dataclass(frozen=True)
class Readings:
    """Time x sensor, with NaN in the gaps.

    Attributes
    ----------
    start
        The first row's time, or its number where there are no timestamps.
    step
        The time between rows, or the difference between their numbers.
    named
        Whether the sensors have ids of their own, rather than positions.
    """

    values: np.ndarray
    sensors: pd.Index
    start: Any
    step: Any
    named: bool

    def __len__(self) -> int:
        return len(self.values)

    @property
    def dated(self) -> bool:
        """Whether the rows have timestamps."""
        return isinstance(self.start, pd.Timestamp)

    @property
    def tick(self) -> int:
        """The first row's place on a clock that counts steps: from a Monday midnight, if it is dated."""
        return round((self.start.tz_localize(None) - _MONDAY if self.dated else self.start) / self.step)

    def times(self, rows: np.ndarray) -> pd.Index:
        """Return the times of some rows, which may lie past the end."""
        if not self.dated:
            return pd.Index(self.start + self.step * rows, name="time")
        wall = pd.DatetimeIndex(self.start.tz_localize(None) + pd.Index(rows) * self.step, name="time")
        return wall.tz_localize(
            self.start.tz, ambiguous=np.zeros(len(rows), bool), nonexistent="shift_forward"
        )

    def to_frame(self) -> pd.DataFrame:
        """Return time x sensor."""
        return pd.DataFrame(self.values, self.times(np.arange(len(self))), self.sensors)

    def without(self, missing: float | None) -> "Readings":
        """Return the readings with gaps in place of this value."""
        if missing is None:
            return self
        return replace(self, values=np.where(self.values == np.float32(missing), np.nan, self.values))

    def fingerprints(self) -> np.ndarray:
        """Return a hash of each row, by which a later file without timestamps can be placed."""
        bits = np.nan_to_num(self.values, nan=np.inf).view(np.uint32)
        factors = np.full(bits.shape[1], 0x9E3779B1, np.uint32).cumprod(dtype=np.uint32)
        return np.einsum("ij,j->i", bits ^ (bits >> 15), factors)

    def head(self, rows: int) -> "Readings":
        """Return the first rows."""
        return replace(self, values=self.values[:rows])


def as_readings(history: Any, step: Any = None) -> Readings:
    """Return readings for an array or a DataFrame, wide or long. ``step`` is a fitted model's."""
    if isinstance(history, Readings):
        return history
    if isinstance(history, pd.Series):
        history = history.to_frame()
    if isinstance(history, pd.DataFrame) and _needs_reading(history):
        history = read_series(history if isinstance(history.index, pd.RangeIndex) else history.reset_index())
    try:
        table = history if isinstance(history, pd.DataFrame) else pd.DataFrame(np.asarray(history, float))
        values = table.to_numpy(np.float64, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"Expected a table of numbers, time x sensor ({error}).") from None
    if not values.size:
        raise InputError("Too few rows: there are no readings.")
    if (huge := np.abs(values) > _LARGEST_READING).any():
        row, column = np.argwhere(huge)[0]
        raise InputError(f"Sensor {table.columns[column]} reads {values[row, column]} in row {row + 1:,}.")
    if not table.columns.is_unique:
        raise InputError(
            f"Sensors must differ: {examples(table.columns[table.columns.duplicated()])} repeat."
        )
    start, step, rows = _grid(table.index, step)
    named = not isinstance(table.columns, pd.RangeIndex)
    return Readings(_place(values, rows), table.columns.to_flat_index(), start, step, named)


def select_sensors(readings: Readings, sensors: pd.Index, named: bool) -> tuple[Readings, list[str]]:
    """Return the readings with a fitted model's sensors as columns, and notes on those that did not match."""
    columns = locate(readings.sensors, sensors)
    by_id = readings.named and ((columns >= 0).any() if named else (columns >= 0).all())
    if not by_id and len(sensors) == len(readings.sensors) and not (named and readings.named):
        return readings, []
    if not by_id:
        raise InputError(
            f"These {len(readings.sensors):,} sensors ({examples(readings.sensors[:3])}) are not the model's "
            f"{len(sensors):,} ({examples(sensors[:3])}). Name the columns as they were in training."
        )
    if np.array_equal(columns, np.arange(len(readings.sensors))):
        return readings, []
    values = np.where(columns < 0, np.nan, readings.values[:, columns])
    absent, unknown = sensors[columns < 0], readings.sensors.delete(columns[columns >= 0])
    notes = [f"Sensors without readings, forecast from their usual values: {examples(absent)}."] * bool(
        len(absent)
    )
    notes += [f"Sensors unknown to the model, left out: {examples(unknown)}."] * bool(len(unknown))
    return replace(readings, values=values, sensors=sensors), notes


def shared_offset(known: np.ndarray, given: np.ndarray) -> int | None:
    """Return the row of `known` at which `given` starts (negative if earlier), if they overlap.

    Both hold fingerprints. The longest overlap counts, unless another is just as long.
    """
    overlaps = []
    for sign, outer, inner in ((1, known, given), (-1, given, known)):
        starts = np.arange(sign < 0, len(outer) - _FEWEST_SHARED + 1)
        for row, fingerprint in enumerate(inner[:_FEWEST_SHARED]):
            starts = starts[outer[starts + row] == fingerprint]
        for start in starts[:_MOST_STARTS].tolist():
            rows = min(len(inner), len(outer) - start)
            # A few readings may have been corrected since.
            if rows >= _FEWEST_SHARED and (outer[start : start + rows] == inner[:rows]).mean() > 0.9:
                overlaps.append((rows, sign * start))
    longest = [offset for rows, offset in overlaps if rows == max(overlaps)[0]]
    return longest[0] if len(longest) == 1 else None


def join_roads(graph: Any, readings: Readings, distances: bool) -> tuple[sp.csr_array, list[str]]:
    """Return each sensor's closest neighbours, upstream and downstream, in rows that add up to 1."""
    size = len(readings.sensors)
    if graph is None:
        return sp.csr_array((size, size), dtype=np.float32), []
    bare = sp.issparse(graph) or isinstance(graph, np.ndarray)
    graph = as_graph(graph, costs=distances)
    nodes = locate(graph.nodes, readings.sensors)
    if (
        not readings.named
        and (nodes < 0).any()
        and (from_one := locate(graph.nodes, range(1, size + 1))).min() >= 0
    ):
        nodes = from_one  # The columns have no names, and the graph counts them from 1.
    counted = graph.n_nodes == size and (locate(graph.nodes, range(size)) == np.arange(size)).all()
    if bare or graph.positional or (counted and (nodes < 0).all()):
        if graph.n_nodes != size:
            raise InputError(
                f"The adjacency matrix has {graph.n_nodes:,} rows and no names, so it must match the "
                f"{size:,} sensors by position. Give it one row and one column for each.",
                file=graph.source,
            )
        nodes = np.arange(size)
    elif (nodes < 0).all():
        raise InputError(
            f"No sensor is in the graph. The sensors look like {examples(readings.sensors[:3])}, and the "
            f"graph's ids like {examples(graph.nodes[:3])}.",
            file=graph.source,
        )
    found = np.flatnonzero(nodes >= 0)
    edges = graph.adjacency[nodes[found]][:, nodes[found]].tocoo()
    between = edges.row != edges.col
    weights = edges.data[between]
    if distances and len(weights):
        weights = 1 / (1 + (weights / np.quantile(weights, 0.25)) ** 2)
    ends = found[edges.row[between]], found[edges.col[between]]
    roads = sp.csr_array((weights, ends), shape=(size, size))
    notes = [f"Sensors not in the graph: {examples(readings.sensors[nodes < 0])}."] * (len(found) < size)
    spare = graph.n_nodes - len(found)
    notes += [f"Nodes of the graph that are not sensors, left out: {spare:,}."] * (spare > 0)
    return _strongest(roads.maximum(roads.T).tocoo()), notes


def _strongest(roads: sp.coo_array) -> sp.csr_array:
    order = np.lexsort((roads.col, -roads.data, roads.row))
    rows = roads.row[order]
    kept = order[np.arange(len(rows)) - np.searchsorted(rows, rows) < MOST_NEIGHBOURS]
    rows, weights = roads.row[kept], roads.data[kept]
    shares = (weights / np.bincount(rows, weights)[rows]).clip(1e-6).astype(np.float32)
    return sp.csr_array((shares, (rows, roads.col[kept])), shape=roads.shape)


def _needs_reading(table: pd.DataFrame) -> bool:
    """Tell a table with times or ids among its columns, or times as text, from a plain one."""
    timed = any(str(name).casefold() in TIME for name in table.columns)
    plain_index = table.index.dtype.kind in "iufM" or isinstance(table.index, pd.PeriodIndex)
    return timed or not plain_index or any(dtype.kind not in "iufb" for dtype in table.dtypes)


def _grid(index: pd.Index, step: Any) -> tuple[Any, Any, np.ndarray]:
    """Return the first time, the usual step, and the row of the grid nearest to each time."""
    index = index.to_timestamp() if isinstance(index, pd.PeriodIndex) else index
    if index.hasnans:
        raise InputError(f"Row {index.isna().argmax() + 1:,} has no time. Fill it in, or delete the row.")
    dated = isinstance(index, pd.DatetimeIndex)
    if not dated and not (index.is_unique and index.is_monotonic_increasing):
        index = pd.RangeIndex(len(index))  # What is left of an index after joining or sorting tables.
    wall = index.tz_localize(None) if dated else index  # People travel by the clock on the wall.
    distinct = wall.unique().sort_values()
    gaps = pd.Series(distinct[1:] - distinct[:-1])
    step = _choose_step(gaps, dated, step)
    first = distinct[0]
    if dated and (distinct - first).to_series().mod(step).any():  # Jitter: go by whole steps of the clock.
        first = first.round(step)
    rows = np.rint((wall - first) / step).to_numpy().astype(np.int64).clip(0)
    if rows.max() > _MOST_STEPS_A_ROW * len(distinct) + 1000:
        widest = int(gaps.argmax())
        raise InputError(
            f"The times are mostly {step} apart, but jump from {distinct[widest]} to {distinct[widest + 1]}. "
            "Correct or remove the stray times, and check the order of day and month."
        )
    if dated:
        first = first.tz_localize(index.tz, ambiguous=False, nonexistent="shift_forward")
    return first, step, rows


def _choose_step(gaps: pd.Series, dated: bool, trained: Any) -> Any:
    """Return the step of the model's training data, if these times fit it, else their own."""
    own = _usual_step(gaps, dated) if len(gaps) else pd.Timedelta(days=1) if dated else 1
    if trained is None or dated != isinstance(trained, pd.Timedelta):
        if dated and own > _LONGEST_STEP:
            raise InputError(
                f"The readings are {own} apart, and the limit is a week. Check the order of day and month, "
                "or leave out the times if the rows are evenly spaced."
            )
        return own
    if dated and len(gaps) > 2 and not 0.8 < own / trained < 1.25:
        raise InputError(f"These readings are {own} apart, and the model's were {trained}. Resample them.")
    return trained if dated else own


def _usual_step(gaps: pd.Series, dated: bool) -> Any:
    counts = gaps.value_counts()
    if counts.iloc[0] >= len(gaps) / 3 or not dated:
        return counts.index[counts == counts.iloc[0]].min()
    middle = gaps.median()
    return middle.round("min" if middle >= pd.Timedelta(seconds=50) else "s") or middle


def _place(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Put each reading in its row; several in one row give their mean."""
    if np.array_equal(rows, np.arange(len(rows))):
        return values.astype(np.float32)
    steps = int(rows.max()) + 1
    require_memory(24 * steps * values.shape[1], f"A grid of {steps:,} times", "Use a shorter span of time.")
    return pd.DataFrame(values).groupby(rows).mean().reindex(range(steps)).to_numpy(np.float32)
