"""From a database to a typed graph: each table's columns as numbers and flags, and each link both ways."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
import scipy.sparse as sp

from hoplearn.evaluation.columns import MAX_CATEGORIES, TableEncoder, Variable, plain_table
from hoplearn.evaluation.features import MAX_FLOAT32
from hoplearn.gcn.relational.typed import Kind, TypedGraph
from hoplearn.gcn.relational.walks import Relation
from hoplearn.io.database import Database, Link

# A row whose time is blank is seen only from the present.
_UNKNOWN_TIME = np.finfo(float).max
_DAY = 86400
_ROWS_TO_MEASURE = 100_000


def describing_columns(database: Database, kind: str, subject: str, rows: np.ndarray) -> pd.DataFrame:
    """Return the columns of some rows. A link to one of a few nodes, such as a status, is a category too."""
    table = database.columns(kind).iloc[rows]
    for link in database.edges:
        if link.table == kind and link.kind != subject:
            codes = database.references(link)[rows]
            table[link.column] = pd.Categorical.from_codes(codes, database.ids(link.kind))
    return plain_table(table)


def sample_before(database: Database, kind: str, subject: str, limit: float) -> pd.DataFrame:
    """Return enough of the rows before a time to tell what their columns hold."""
    order, times = database.order(kind), database.row_times(kind)
    if times is not None and np.isfinite(limit):
        order = order[times[order] < limit]
    rows = order[np.linspace(0, len(order) - 1, min(len(order), _ROWS_TO_MEASURE)).astype(np.intp)]
    table = describing_columns(database, kind, subject, rows)
    linked = [link.column for link in database.edges if link.table == kind and link.column in table]
    many = [name for name in linked if not 1 < table[name].nunique() <= min(MAX_CATEGORIES, len(table) / 5)]
    return table.drop(columns=many)


def named_columns(kind: str, encoder: TableEncoder, table: pd.DataFrame) -> Iterator[tuple[str, np.ndarray]]:
    """Yield the columns that new rows should resemble. They are expected to have new dates."""
    for name, values in zip(encoder.numbers, encoder.numbers_of(table).T, strict=True):
        if name not in encoder.dates:
            yield f"{kind}.{name}", values
    for name, values in encoder.known_categories(encoder.flags_of(table)):
        yield f"{kind}.{name}", values


def typed_graph(
    database: Database,
    encoders: Mapping[str, TableEncoder],
    subject: str,
    rows: np.ndarray,
    epoch: float,
    whole_days: bool,
) -> TypedGraph:
    """Return each table's rows in order of time. `rows` are the model's nodes among the subject's ids.

    With `whole_days`, the rows of a table that has only dates are seen once their day is over.
    """
    kinds = {name: _kind(database, name, subject, encoders[name], epoch) for name in database.kinds}
    places = {name: _inverse(database.order(name)) for name in {subject, *database.links.values()}}
    relations: dict[str, Relation] = {}
    for link in database.edges:
        ends = database.references(link)[database.order(link.table)]
        parents = np.append(places[link.kind], np.int32(-1))[ends]
        relations |= _relations(database, link, parents, kinds, whole_days and database.has_dates)
    now = present(database, np.inf, epoch)
    return TypedGraph(kinds, relations, subject, places[subject][rows], epoch, now, database.has_dates)


def present(database: Database, limit: float, default: float = 0.0) -> float:
    """Return the time of the latest row before a limit, apart from a few slips that lie far beyond."""
    latest = []
    for table in database.times:
        times = np.asarray(database.row_times(table))
        if len(times := times[times < limit]):
            middle, late = np.quantile(times, [0.5, 0.999], method="lower")
            latest.append(times[times <= late + (late - middle)].max())
    return float(max(latest, default=default))


def _inverse(order: np.ndarray) -> np.ndarray:
    places = np.empty(len(order), np.int32)
    places[order] = np.arange(len(order))
    return places


def _kind(database: Database, name: str, subject: str, encoder: TableEncoder, epoch: float) -> Kind:
    order, times, time = database.order(name), database.row_times(name), database.times.get(name)
    table = describing_columns(database, name, subject, order)
    numbers = encoder.numbers_of(table).astype(float)
    dates = list(encoder.dates) if database.has_dates else []
    if times is not None and time in encoder.numbers:
        numbers[:, encoder.numbers.index(time)], dates = times[order], [*dates, time]
    numbers[:, np.isin(encoder.numbers, dates)] -= epoch
    return Kind(
        database.ids(name)[order] if name == subject or name in database.links.values() else None,
        np.ascontiguousarray(numbers.clip(-MAX_FLOAT32, MAX_FLOAT32, out=numbers), np.float32),
        encoder.flags_of(table),
        [*map(Variable, encoder.numbers), *encoder.flags],
        dates,
        time,
        None if times is None else np.nan_to_num(times[order], nan=_UNKNOWN_TIME),
    )


def _relations(
    database: Database, link: Link, parents: np.ndarray, kinds: Mapping[str, Kind], whole_days: bool
) -> dict[str, Relation]:
    """Return a link in both directions: from a row to what it refers to, and back to all such rows."""
    filled, parent = parents >= 0, kinds[link.kind]
    starts = np.append(0, filled.cumsum()).astype(np.int32)
    shape = len(parents), len(parent.numbers)
    up = sp.csr_array((np.ones(starts[-1], np.float32), parents[filled], starts), shape)
    name, back = f"{link.table}.{link.column}", f"{link.table}.{link.column} reversed"
    has_twin = sum((other.table, other.kind) == (link.table, link.kind) for other in database.edges) > 1
    words = f"{link.table} (as {link.column})" if has_twin or link.table == link.kind else link.table
    # That a row is referred to shows that it exists, even if its time is blank.
    born = None if parent.times is None else np.where(parent.times < _UNKNOWN_TIME, parent.times, -np.inf)
    times = kinds[link.table].times
    if whole_days and times is not None and not (times[times < _UNKNOWN_TIME] % _DAY).any():
        times = times + (_DAY - 1)
    down = Relation(link.kind, link.table, words, up.T.tocsr(), times, opposite=name)
    return {
        name: Relation(link.table, link.kind, link.column, up, born, to_many=False, opposite=back),
        back: down,
    }
