"""Finding the column that says when each of a table's rows came to be."""

import re
from collections.abc import Collection

from hoplearn.core.errors import InputError
from hoplearn.core.notes import note
from hoplearn.core.wording import examples
from hoplearn.graph import names
from hoplearn.io.clock import is_clock
from hoplearn.io.database.columns import RawColumn
from hoplearn.io.database.names import nouns

_PLAIN = {"date", "time", "timestamp", "datetime", "ts", "at", "on", "event", "utc"}
# The starts of words that date a row's creation; its end; a change to it; and none of these.
_CREATION = r"creat|sign ?up|signed up|regist|join|open|insert|added|posted|placed|purchase"
_END = r"clos|end|delet|cancel|churn|ship|deliver|resol|return|finish|complet|paid|settl|termin"
_CHANGE = r"last|updat|modif|edit"
_NEVER = (
    r"birth|born|dob|geburt|出生|death|expir|exp\b|due|valid|until|deadline|matur|next|planned|estimat|renew"
)
_STEPS = ("timestamp", "timestep", "step", "time", "ts", "t", "tick", "year", "period", "day", "week", "date")


def find_times(
    tables: dict[str, list[RawColumn]], stated: dict[str, list[RawColumn]], referred: Collection[str]
) -> dict[str, list[RawColumn]]:
    """Return each table's time, and its time of day if that is apart: all in dates, or all in steps.

    `tables` holds the columns that are neither keys nor links. Links lead to the `referred` tables.
    """
    unstated = {table: columns for table, columns in tables.items() if table not in stated}
    times = {table: _date(columns, table in referred) for table, columns in unstated.items()} | stated
    units = {_unit(columns[0]) for columns in times.values() if columns}
    if {"date", "step"} <= units:
        chosen = examples((columns[0] for columns in times.values() if columns), 8)
        raise InputError(f"The times {chosen} mix dates and steps, which cannot be compared. Use one kind.")
    undated = (columns for table, columns in unstated.items() if not times[table])
    counters = list(filter(None, map(_counter, undated)))
    units |= set(map(_unit, counters))
    unit = next((unit for unit in ("date", "step", "year") if unit in units), None)
    for column in counters:
        # Among dates, the year of an event still keeps it from being seen too early.
        is_year_of_event = unit == "date" and _unit(column) == "year" and column.owner not in referred
        if _unit(column) == unit or is_year_of_event:
            times[column.owner] = [column]
        else:
            note(f"{column} is read as a number, not as a time: the other tables count time in {unit}s.")
    return {table: columns for table, columns in sorted(times.items()) if columns}


def _date(columns: list[RawColumn], is_referred: bool) -> list[RawColumn]:
    ranks = {one: _rank(one, is_referred) for one in columns if one.form == "date"}
    fitting = {column: rank for column, rank in ranks.items() if rank is not None}
    if not fitting:
        return []
    date = max(fitting, key=lambda column: (fitting[column], column.values.median(), column.name))
    if others := sorted(column.name for column in fitting if column is not date):
        is_tied = list(fitting.values()).count(fitting[date]) > 1
        reason = "it is later, so that no row is seen too early" if is_tied else "its name fits best"
        note(f"The time of {date.owner} is {date.name!r} and not {examples(others)}: {reason}.")
    days = date.values.dropna()
    for wanted in (*(word for word in nouns(date.name) if word != "date"), "time"), ("time",):
        for column in (column for column in columns if nouns(column.name) == wanted):
            if is_clock(column.table.take(~column.gaps), 0) and (days == days.dt.normalize()).all():
                return [date, column]
    return [date]


def dates_a_change(name: str) -> bool:
    """Tell whether a date is named like last_login or updated_at, and so is written again and again."""
    return _says(name, _CHANGE)


def _says(name: str, starts: str) -> bool:
    return bool(re.search(rf"\b({starts})", " ".join(names.words(name))))


def _rank(column: RawColumn, is_referred: bool) -> int | None:
    """Say how well a column of dates suits its table's time, from 0 up. None is not at all."""
    name, is_change = column.name, dates_a_change(column.name)
    if {*_PLAIN, *nouns(column.owner)}.issuperset(nouns(name)):
        return 2
    if _says(name, _NEVER) or (is_change and is_referred):
        return None
    if _says(name, _CREATION) and not is_change:
        return 2
    if column.values.notna().mean() < 0.9:
        return None
    return 0 if _says(name, _END) or is_change else 1


def _counter(columns: list[RawColumn]) -> RawColumn | None:
    numbers = sorted((column for column in columns if column.form in ("whole", "number")), key=str)
    position = names.find_name([column.name for column in numbers], _STEPS)
    return None if position is None else numbers[position]


def _unit(time: RawColumn) -> str | None:
    if time.form not in ("whole", "number"):
        return None if time.form == "empty" else "date"
    is_year = time.values.dropna().between(1000, 2200).all() and "step" not in time.name.lower()
    return "year" if is_year else "step"
