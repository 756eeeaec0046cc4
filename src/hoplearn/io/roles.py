"""The roles that several tasks share."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from hoplearn.core.wording import count, shown
from hoplearn.graph import names
from hoplearn.io.kinds import split_part
from hoplearn.io.schema import Columns, Role, find_columns, first
from hoplearn.io.sources import tell
from hoplearn.io.tables import Column, Table


def _with_training_rows(table: Table, candidates: list[int]) -> int | None:
    """Choose the first column that says "train". Words such as "test" and "none" alone may be classes."""
    return next((at for at in candidates if "train" in map(split_part, table.codes([at])[1])), None)


ID = Role("id", names.NODE, "key", required=False, choose=None)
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


# TRANSITIONAL: everything below goes once ratings reads through the schema.
Roles = Mapping[str, Sequence[str]]


def spoken_names(earlier: Roles | None, *given: Column | None) -> list[str]:
    """Return the column names that an earlier file had or the user gave, by which a header can be told."""
    names = [*(name for role in (earlier or {}).values() for name in role), *given]
    return [name for name in names if isinstance(name, str) and not name.isdecimal()]


def role_names(table: Table, **columns: Sequence[int | None]) -> dict[str, list[str]]:
    """Return the names of each role's columns; none if the table has no header."""
    names = {role: [table.names[at] for at in found if at is not None] for role, found in columns.items()}
    return {role: found for role, found in names.items() if table.has_header and found and all(found)}


def read_split(table: Table, given: Column | None, taken: list[int]) -> tuple[int | None, np.ndarray]:
    """Return the column that says train, validation or test, if there is one, and each row's part.

    Where no row is marked for training, the unmarked ones are.
    """
    settled = {str(at): at for at in taken}
    found = find_columns(table, [SPLIT], {"split": given}, uses_rest=True, settled=settled)
    if (parts := read_marks(found)) is None:
        return None, np.full(len(table), "train", object)
    at = found["split"]
    if not (parts == "train").any():
        return at, np.where(parts == "none", "train", parts)
    if unmarked := int((parts == "none").sum()):
        tell(table.name, [f"{count(unmarked, 'row')} in no part of the split will not be trained on."])
    return at, parts
