"""A database's tables: building them under a schema, and adding further rows."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hoplearn.core.errors import InputError
from hoplearn.core.notes import note
from hoplearn.core.wording import count, examples, shown
from hoplearn.graph import names
from hoplearn.graph.ids import locate, spelled
from hoplearn.io.clock import clock_times
from hoplearn.io.database_columns import Form, RawColumn, as_table, hash_values
from hoplearn.io.database_schema import Columns, Schema
from hoplearn.io.tables import Table

Tables = Mapping[str, pd.DataFrame | Table]
_FORMS: dict[str, Form] = {"i": "number", "f": "number", "M": "date", "O": "text"}


def raw_columns(tables: Tables) -> dict[str, Columns]:
    """Return each table's columns by name."""
    if not isinstance(tables, Mapping):
        raise InputError("Give the tables as a dictionary of DataFrames by name. read_database reads files.")
    columns: dict[str, Columns] = {}
    for name, given in tables.items():
        if not isinstance(name, str) or not name or not isinstance(given, pd.DataFrame | Table):
            raise InputError(
                f"A table is a DataFrame with a name in text, not {name!r}: {type(given).__name__}."
            )
        table, columns[name] = as_table(given, name) if isinstance(given, pd.DataFrame) else given, {}
        for position in range(table.width):
            column = RawColumn(table, position)
            if not column.name and column.form == "whole" and column.is_unique:
                note("left out the column without a name, which numbers the rows.", file=table.name)
                continue
            column.name = column.name or ("id" if position == 0 else f"column_{position + 1}")
            if columns[name].setdefault(column.name, column) is not column:
                raise table.error(f"two columns are named {column.name!r}. Rename one.")
    return columns


def build_frame(
    name: str, columns: Columns, schema: Schema, given: pd.DataFrame | Table, like: pd.DataFrame | None = None
) -> pd.DataFrame:
    """Return a table with its key as ids, its links as categoricals, and the rest as values."""
    values: dict[str, object] = {}
    for title, column in columns.items():
        is_time = title == schema.times.get(name)
        if f"{name}.{title}" in schema.links:
            values[title] = column.coded
        elif title == schema.keys.get(name):
            values[title] = column.ids
        elif title == schema.clocks.get(name):
            values[title] = _times_of_day(column)
        elif like is not None and title in like and like[title].notna().any():
            values[title] = column.read(_FORMS[like[title].dtype.kind], strict=is_time)
        elif is_time and (column.form in ("text", "empty") or column.values.hasnans):
            values[title] = column.read(
                "number" if column.form in ("whole", "number") else "date", strict=True
            )
        else:
            values[title] = column.values
    frame = pd.DataFrame(values, copy=False)
    if name in schema.keys:
        return _with_unique_key(frame, columns[schema.keys[name]], name)
    is_numbered = isinstance(given, pd.DataFrame) and given.index.dtype.kind in "iu" and given.index.is_unique
    return frame.set_axis(given.index) if is_numbered and given.index.name is None else frame


def _times_of_day(column: RawColumn) -> np.ndarray:
    times = np.full(len(column.gaps), None, "m8[us]")
    if not column.gaps.all():
        filled = column.table.take(~column.gaps)
        is_typed = pa.types.is_duration(filled.columns[0].type)
        times[~column.gaps] = np.asarray(filled.columns[0]) if is_typed else clock_times(filled, 0)
    return times


def _with_unique_key(frame: pd.DataFrame, key: RawColumn, table: str) -> pd.DataFrame:
    """Drop rows that repeat others in full, and refuse any other gap or repeat in the key."""
    if key.is_unique:
        return frame
    remedy = f'state another key for {table}, or "none"'
    if key.gaps.any():
        raise key.table.error(
            f"the key {key.name!r} is empty here. Fill it in, or {remedy}.", int(key.gaps.argmax())
        )
    copies = pd.Index(hash_rows(frame)).duplicated()
    if (repeated := pd.Index(key.coded.codes).duplicated() & ~copies).any():
        row = int(repeated.argmax())
        message = f"the key {key.name!r} repeats {shown(key.ids[row])} with other values. Keep one row, or {remedy}."
        raise key.table.error(message, row)
    key.table.note(f"left out {count(int(copies.sum()), 'copy', 'copies')} of other rows.")
    return frame[~copies].reset_index(drop=True)


def conformed(tables: Tables, known: dict[str, pd.DataFrame], schema: Schema) -> dict[str, pd.DataFrame]:
    """Return tables under the names and types of known ones. Letter case does not count."""
    frames, found = {name: frame.iloc[:0] for name, frame in known.items()}, {}
    for given, columns in raw_columns(tables).items():
        name = _known_name(given, list(known))
        if name not in known:
            note(f"Left out the table {given}: the earlier data has only {examples(known, 12)}.")
            continue
        if found.setdefault(name, given) != given:
            raise InputError(f"Both {found[name]!r} and {given!r} hold rows of {name}. Join them.")
        like = known[name]
        columns = {_known_name(title, list(like)): column for title, column in columns.items()}
        if missing := [title for title in like if title not in columns]:
            raise InputError(
                f"The new rows of {name} lack {examples(missing, 12)}. Add what the earlier rows had, even if blank."
            )
        columns = {title: columns[title] for title in like} | columns
        frames[name] = build_frame(name, columns, schema, tables[given], like)
    if tables and not found:
        raise InputError(
            f"None of the tables {examples(tables)} is among the earlier ones: {examples(known, 12)}."
        )
    return frames


def _known_name(name: str, known: list[str]) -> str:
    return name if name in known else next((one for one in known if names.key(one) == names.key(name)), name)


def hash_rows(frame: pd.DataFrame) -> np.ndarray:
    """Return a uint64 for each row's contents, whatever the order of the columns."""
    hashes = np.zeros(len(frame), np.uint64)
    for name in sorted(frame.columns):
        column = frame[name]
        if column.dtype.kind in "ifmM":
            numbers = column.to_numpy(np.int64 if column.dtype.kind in "mM" else float) + 0
            own = np.where(column.isna(), np.uint64(0), pd.util.hash_array(numbers))
        else:
            own = hash_values(column)
        hashes = pd.util.hash_array(hashes + own)
    return hashes


def merged(
    old: pd.DataFrame, new: pd.DataFrame, key: str | None, links: list[str], time: str | None
) -> pd.DataFrame:
    """Return a table's old rows and its new ones, with none counted twice."""
    if key is not None:
        old_ids, new_ids = (
            pa.array(spelled(pd.Index(one[key].array)), pa.large_string()) for one in (old, new)
        )
        return _stacked(old[~np.asarray(pc.is_in(old_ids, new_ids), bool)], new, key).reset_index(drop=True)
    old_rows, new_rows = hash_rows(old), hash_rows(new)
    is_known = _is_among(new_rows, old_rows)
    holds_most = 2 * is_known.sum() > len(old)
    events = [*links, time] if time else links or list(old.columns)
    if holds_most and _is_among(hash_rows(old[events]), hash_rows(new[events])).all():
        return _stacked(old.iloc[:0], new, None)  # A whole export, in which some values may have changed.
    # Where rows have no time and already repeat, as purchases do, one more like them is a further event.
    if holds_most or time or pd.Index(old_rows).is_unique:
        new = new[~is_known]
    if len(old) and new.index.isin(old.index).any():
        new = new.set_axis(pd.RangeIndex(len(new)) + old.index.max() + 1)
    return _stacked(old, new, None)


def _is_among(hashes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Mark as many of each value as the others hold."""
    others = np.sort(others)
    held = np.searchsorted(others, hashes, "right") - np.searchsorted(others, hashes)
    return np.asarray(pd.Series(hashes).groupby(hashes, sort=False).cumcount() < held)


def _stacked(old: pd.DataFrame, new: pd.DataFrame, key: str | None) -> pd.DataFrame:
    columns = {}
    for name, upper in old.items():
        lower = new[name]
        if upper.dtype == "category":
            columns[name] = _stacked_links(upper.array, lower.array)
        elif name == key:
            columns[name] = _stacked_ids(pd.Index(upper), pd.Index(lower)).array
        else:
            if upper.dtype != lower.dtype and upper.isna().all():  # A blank column had no type yet.
                upper = lower.iloc[:0].reindex(upper.index)
            columns[name] = pd.concat([upper, lower]).array
    return pd.DataFrame(columns, old.index.append(new.index), copy=False)


def _stacked_links(old: pd.Categorical, new: pd.Categorical) -> pd.Categorical:
    places = (
        locate(old.categories, new.categories) if len(old.categories) else np.full(len(new.categories), -1)
    )
    ids = _stacked_ids(old.categories, new.categories[places < 0])
    places[places < 0] = np.arange(len(old.categories), len(ids))
    codes = np.concatenate([old.codes, np.append(places, -1)[new.codes]], dtype=np.int32)
    used = np.bincount(codes + 1, minlength=len(ids) + 1)[1:] > 0
    return pd.Categorical.from_codes(
        np.append(np.cumsum(used, dtype=np.int32) - 1, np.int32(-1))[codes], ids[used]
    )


def _stacked_ids(old: pd.Index, new: pd.Index) -> pd.Index:
    """Append ids, in the type of the old ones where that keeps them as they are."""
    if old.dtype == "str":
        new = spelled(new)
    elif old.dtype.kind == "i" and new.dtype == "str":
        are_whole = new.str.fullmatch(r"0|-?[1-9]\d{0,17}").all()
        old, new = (old, new.astype(np.int64)) if are_whole else (spelled(old), new)
    return old.append(new) if len(new) else old
