"""A database's tables: building them under a schema, and adding further rows."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hoplearn.core.errors import InputError
from hoplearn.core.notes import note
from hoplearn.core.wording import count, examples, shown
from hoplearn.graph import names
from hoplearn.graph.ids import locate, spelled
from hoplearn.io.database.columns import Form, RawColumn, RawTables, hash_ids

_FORMS: dict[str, Form] = {"i": "number", "f": "number", "M": "date", "m": "clock", "O": "text"}


class Roles(NamedTuple):
    """The columns of one table that do more than describe its rows."""

    key: str | None
    links: list[str]
    time: str | None
    clock: str | None


def build_frame(
    columns: dict[str, RawColumn], roles: Roles, like: pd.DataFrame | None = None
) -> pd.DataFrame:
    """Return a table with its key as ids, its links as categoricals, and the rest as values."""
    values: dict[str, object] = {}
    for name, column in columns.items():
        if name in roles.links:
            values[name] = column.coded
        elif name == roles.key:
            values[name] = column.ids
        elif name == roles.clock:
            values[name] = column.read("clock")
        elif like is not None and name in like and like[name].notna().any():
            values[name] = column.read(_FORMS[like[name].dtype.kind], 0 if name == roles.time else 0.5)
        elif name == roles.time and (column.form in ("text", "empty") or column.values.hasnans):
            values[name] = column.read("number" if column.values.dtype.kind in "if" else "date")
        else:
            values[name] = column.values
    frame = pd.DataFrame(values, copy=False)
    return frame if roles.key is None else _with_unique_key(frame, columns[roles.key])


def _with_unique_key(frame: pd.DataFrame, key: RawColumn) -> pd.DataFrame:
    """Drop rows that repeat others in full, and refuse any other gap or repeat in the key."""
    if key.is_unique:
        return frame
    remedy = f'name another key for {key.owner}, or "none"'
    if key.gaps.any():
        raise key.table.error(
            f"the key {key.name!r} is empty here. Fill it in, or {remedy}.", int(key.gaps.argmax())
        )
    copies = pd.Index(hash_rows(frame)).duplicated()
    if (repeated := pd.Index(key.coded.codes).duplicated() & ~copies).any():
        row = int(repeated.argmax())
        cause = f"the key {key.name!r} repeats {shown(key.ids[row])} with other values"
        raise key.table.error(f"{cause}. Keep one row, or {remedy}.", row)
    key.table.note(f"left out {count(int(copies.sum()), 'copy', 'copies')} of other rows.")
    return frame[~copies].reset_index(drop=True)


def renamed_like(tables: RawTables, known: dict[str, pd.DataFrame]) -> RawTables:
    """Return new tables under the names of known ones and of their columns. Letter case does not count."""
    renamed: RawTables = {}
    for given, columns in tables.items():
        table = known_name(given, known)
        if table not in known:
            continue
        if table in renamed:
            raise InputError(f"Two of the tables {examples(tables, 12)} hold rows of {table}. Combine them.")
        titles = list(known[table].columns)
        columns = {known_name(name, titles): column for name, column in columns.items()}
        if missing := [name for name in titles if name not in columns]:
            raise InputError(
                f"The new rows of {table} lack {examples(missing, 12)}. They need every column that the "
                "earlier rows have, even if it is blank."
            )
        renamed[table] = {name: columns[name] for name in titles} | columns
    if not renamed:
        raise InputError(f"None of {examples(tables)} is one of the earlier tables, {examples(known, 12)}.")
    if others := [given for given in tables if known_name(given, known) not in known]:
        note(f"Left out {examples(others, 12)}: the earlier tables are only {examples(known, 12)}.")
    return renamed


def known_name(name: str, known: Collection[str]) -> str:
    """Return the known name that differs from this one only in case and punctuation, or else this one."""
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
            own = hash_ids(column)
        hashes = pd.util.hash_array(hashes + own)
    return hashes


def find_rows(rows: pd.DataFrame, table: pd.DataFrame) -> np.ndarray:
    """Return the position of each row in a table that holds them all. Repeats take the last of their like."""

    def numbered(frame: pd.DataFrame) -> pd.MultiIndex:
        hashes = pd.Series(hash_rows(frame))
        return pd.MultiIndex.from_arrays([hashes, hashes.groupby(hashes).cumcount(ascending=False)])

    return np.asarray(numbered(table).get_indexer(numbered(rows)))


def merged(old: pd.DataFrame, new: pd.DataFrame, roles: Roles) -> pd.DataFrame:
    """Return a table's old rows and its new ones, with none counted twice."""
    key, links, time, _ = roles
    if key is not None:
        keys = (spelled(pd.Index(rows[key].array)) for rows in (old, new))
        old_ids, new_ids = (pa.array(ids, pa.large_string()) for ids in keys)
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
    known, given = old.categories, new.categories
    places = locate(known, given) if len(known) else np.full(len(given), -1)
    ids = _stacked_ids(known, given[places < 0])
    places[places < 0] = np.arange(len(known), len(ids))
    codes = np.concatenate([old.codes, np.append(places, -1)[new.codes]], dtype=np.int32)
    used = np.bincount(codes + 1, minlength=len(ids) + 1)[1:] > 0
    renumbered = np.append(np.cumsum(used, dtype=np.int32) - 1, np.int32(-1))
    return pd.Categorical.from_codes(renumbered[codes], ids[used])


def _stacked_ids(old: pd.Index, new: pd.Index) -> pd.Index:
    """Append ids, in the type of the old ones where that keeps them as they are."""
    if old.dtype == "str":
        new = spelled(new)
    elif old.dtype.kind == "i" and new.dtype == "str":
        are_whole = new.str.fullmatch(r"0|-?[1-9]\d{0,17}").all()
        old, new = (old, new.astype(np.int64)) if are_whole else (spelled(old), new)
    return old.append(new) if len(new) else old
