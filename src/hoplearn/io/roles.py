"""The roles that several tasks share."""

import numpy as np
import pandas as pd

from hoplearn.core.errors import InputError
from hoplearn.core.notes import note
from hoplearn.core.wording import shown
from hoplearn.graph import names
from hoplearn.io.kinds import split_part
from hoplearn.io.schema import Columns, Role, first, note_unused
from hoplearn.io.tables import Table


def _with_training_rows(table: Table, candidates: list[int]) -> int | None:
    """Choose the first column that says "train". Words such as "test" and "none" alone may be classes."""
    return next((at for at in candidates if "train" in map(split_part, table.codes([at])[1])), None)


NODE = Role("node", names.NODE, "id", choose=first)
LABEL = Role("label", names.LABEL, "category")
SPLIT = Role("split", names.SPLIT, "split", required=False, choose=_with_training_rows)
TIME = Role("time", names.TIME, "time", required=False, choose=first)
USER = Role("user", names.USER, "id", choose=first)
ITEM = Role("item", names.ITEM, "id", choose=first)
SOURCE = Role("source", names.SOURCE, "id", choose=first)
TARGET = Role("target", names.TARGET, "id", choose=first)
WEIGHT = Role("weight", names.WEIGHT, "number", required=False, choose=None)
LATITUDE = Role("latitude", names.LATITUDE, "number", required=False, choose=None)
LONGITUDE = Role("longitude", names.LONGITUDE, "number", required=False, choose=None)


def read_marks(columns: Columns) -> np.ndarray | None:
    """Return each row's part of the user's split, if the table has one."""
    if "split" not in columns:
        return None
    table = columns.table
    codes, words = table.codes([columns["split"]])
    parts = np.array([*map(split_part, words), "none"], object)[codes[0]]
    if (wrong := pd.isna(parts)).any():
        row = int(wrong.argmax())
        raise table.error(
            f"the split {shown(words[codes[0, row]])} is not train, validation, test or none.", row
        )
    return parts


def read_marks_in_time(columns: Columns) -> np.ndarray | None:
    """Like `read_marks`, but pass over a column without such words: it may hold a stock's splits."""
    if "split" not in columns:
        return None
    _, words = columns.table.codes([columns["split"]])
    if {"train", "test"}.isdisjoint(map(split_part, words)):
        note_unused(columns.table, [columns["split"]])
        return None
    return read_marks(columns)


def find_cut(marks: np.ndarray | None, times: pd.Index) -> int | None:
    """Return the row at which a series' test part starts, if it has one. Any split but a cut is refused."""
    if marks is None or not (is_test := marks == "test").any():
        return None
    first_test = int(np.flatnonzero(is_test)[times[is_test].argmin()])
    if n_later := np.count_nonzero(times[~is_test] >= times[first_test]):
        raise InputError(
            f"The test rows must be the latest, but {n_later:,} other rows are as late as the first test "
            "row, or later. Mark only the latest rows as test, or leave out the split."
        )
    if len(set(marks[~is_test])) > 1:
        note("All rows before the test rows count as training rows. The model picks its own validation data.")
    return first_test
