"""Finding the columns that hold a row's state at the export, and so tell an earlier time what came later."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from hoplearn.core.notes import note
from hoplearn.core.wording import examples
from hoplearn.evaluation.copies import find_copies
from hoplearn.evaluation.targets import encode_labels
from hoplearn.gcn.nodes.leaks import KEEP_COPIES, is_trace
from hoplearn.io.database import Database, Link
from hoplearn.io.database.times import dates_a_change

_MAX_ROWS = 100_000
_MIN_NODES, _MIN_EQUAL_SHARE = 20, 0.9
_DAY = 86400


def snapshot_columns(database: Database, start: float) -> dict[str, set[str]]:
    """Return, by table, the columns that rows or events after a time have written."""
    found = {}
    for name in database.tables:
        table = database.columns(name).drop(columns=database.times.get(name, []))
        dates = list(table.select_dtypes("datetime")) if database.has_dates else []
        table = table.assign(**{date: database.as_times(table[date]) for date in dates})
        links = [link for link in database.edges if link.kind == name]
        found[name] = {date for date in dates if links and dates_a_change(date)}
        found[name] |= {column for link in links for column in _totals(database, link, table, dates)}
        rows, times = database.order(name)[:_MAX_ROWS], database.row_times(name)
        first, born = table.iloc[rows], start if times is None else np.fmax(times[rows], start)
        for date in (date for date in dates if (first[date] - born).median() > 0):
            found[name] |= {*_set_with(first.drop(columns=dates), first[date].notna().to_numpy())}
    if named := sorted(f"{table}.{column}" for table, columns in found.items() for column in columns):
        note(f"Features not used, as they record events after a label's time: {examples(named, 8)}.")
        note(KEEP_COPIES)
    return found


def _totals(database: Database, link: Link, table: pd.DataFrame, dates: list[str]) -> Iterator[str]:
    """Yield the columns that equal the count, a sum, a mean or the latest time of all the referring rows."""
    numbers = table.select_dtypes("number")
    if numbers.empty or (times := database.link_times(link)) is None:
        return
    ends = database.references(link)
    rows = np.flatnonzero((ends >= 0) & (ends < _MAX_ROWS))
    amounts = database.columns(link.table).select_dtypes("number").iloc[rows].groupby(ends[rows])
    counts, latest = amounts.size(), pd.Series(times[rows]).groupby(ends[rows]).max()
    nodes = counts.index[counts > 1]
    totals = pd.concat([counts, amounts.sum(), amounts.mean()], axis=1).loc[nodes].to_numpy(float)
    for name, column in numbers.iloc[nodes].items():
        values = column.to_numpy(float)[:, None]
        if name in dates:
            equal = abs(values - latest[nodes].to_numpy()[:, None]) < _DAY
        else:
            equal = np.isclose(values, totals, rtol=0.005) & (values != column.median())
        telling = column.notna() if name in dates else column.notna() & (column != column.median())
        if telling.sum() >= _MIN_NODES and equal.sum(axis=0).max() >= _MIN_EQUAL_SHARE * telling.sum():
            yield str(name)


def _set_with(table: pd.DataFrame, happened: np.ndarray) -> list[str]:
    """Return the columns that show whether an event has happened, as a status does for a closing date."""
    if happened.all() or table.empty:
        return []
    copies = table.columns[find_copies(table, encode_labels(happened, len(happened)))]
    traces = [name for name in table if is_trace(table[name].notna().to_numpy(), happened, max_share=0.9)]
    return [*copies, *traces]
