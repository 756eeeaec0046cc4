"""The roles that several tasks share."""

import numpy as np
import pandas as pd

from hoplearn.core.wording import shown
from hoplearn.graph import names
from hoplearn.io.kinds import split_part
from hoplearn.io.schema import Columns, Role, first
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
