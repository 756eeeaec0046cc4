"""The classes that cells stand for: one, a list of several, or none where a cell marks a gap."""

import re

import numpy as np
import pandas as pd

from hoplearn.core.wording import count, examples
from hoplearn.graph import names
from hoplearn.io.codes import note_near_twins
from hoplearn.io.tables import Table
from hoplearn.io.values import MISSING, looks_numeric

_PLURALS = ("labels", "classes", "categories", "tags")
_WHOLE = r"-?\d{1,15}\.0|-?\d(?:\.0*)?[eE]\+0\d"
_SPREADSHEET_ERROR = r"#(?:DIV/0!|REF!|VALUE!|NUM!|NAME\?)"
_UNKNOWN = {*MISSING, "unknown", "unlabelled", "unlabeled"} - {"none"}


def read_classes(table: Table, column: int) -> np.ndarray:
    """Return each row's one class, or None where it is not known. A cell such as ``a|b`` is one class."""
    cells = pd.Series(table.text(column), dtype=object)
    meanings = _meanings(table, cells, plural=False)
    classes = {cell: listed[0] if len(listed) == 1 else cell for cell, listed in meanings.items()}
    if not classes:
        raise table.error(f"the column {table.names[column]!r} holds no classes.")
    note_near_twins(pd.Index(classes.values()).unique(), table.name)
    return np.array([classes.get(cell) for cell in cells], object)


def classes_by_id(table: Table, columns: list[int], ids: pd.Index, minus_one: str | None) -> pd.Series:
    """Return the class of each id that has one or, if any id has several, a tuple of classes for each."""
    (codes, distinct), (rows, classes) = ids.factorize(), _listed_classes(table, columns)
    pairs = _without_minus_one(table, pd.DataFrame({"id": codes[rows], "class": classes}), minus_one)
    if pairs.empty:
        raise table.error(f"the column {table.names[columns[0]]!r} holds no classes.")
    if len(several := distinct[pairs["id"][pairs["id"].duplicated()].unique()]):
        table.note(f"several classes are given for {count(len(several), 'id')}: {examples(several)}.")
    note_near_twins(pd.Index(pairs["class"].unique()), table.name)
    by_code = _grouped(pairs) if len(several) else pairs.set_index("id")["class"]
    return by_code.set_axis(distinct[by_code.index])


def _listed_classes(table: Table, columns: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """Return a row and a class for each class that the columns give."""
    if len(columns) > 1 and table.has_header:
        rows, marked = np.nonzero(table.matrix(columns, missing=True) == 1)
        return rows, np.array(table.names, object)[columns][marked]
    texts = np.concatenate([table.text(at) for at in columns])
    cells = pd.Series(texts, np.tile(np.arange(len(table)), len(columns)), dtype=object)
    meanings = _meanings(table, cells, plural=names.key(table.names[columns[0]]) in _PLURALS)
    classes = cells.map(meanings).dropna().explode().dropna().sort_index(kind="stable")
    return classes.index.to_numpy(), classes.to_numpy()


def _meanings(table: Table, cells: pd.Series, plural: bool) -> dict[str, list[str]]:
    """Return the `_class_meanings` of cells that are indexed by row, and note those that mark gaps."""
    written = [cell for cell in cells.unique() if cell not in ("", "#N/A")]
    if errors := [cell for cell in written if re.fullmatch(_SPREADSHEET_ERROR, cell)]:
        message = f"{errors[0]} is a spreadsheet's error, not a class. Correct it, or empty the cell."
        raise table.error(message, int(cells.index[cells == errors[0]][0]))
    meanings = _class_meanings(written, plural)
    if unknown := [cell for cell in written if cell not in meanings]:
        table.note(f"read {examples(unknown)} as unlabelled.")
    return meanings


def _class_meanings(written: list[str], plural: bool) -> dict[str, list[str]]:
    """Return the classes that each distinct cell stands for. One that marks a gap is left out."""
    written = _without_gaps(written)
    whole = set(written)
    known = [cell for cell in written if cell.lower() not in MISSING]
    if known and all(looks_numeric(cell) and "," not in cell and " " not in cell for cell in known):
        # pandas writes the class 3 as 3.0 beside a gap, and R writes the gap as NA.
        return {cell: [f"{float(cell):.0f}" if re.fullmatch(_WHOLE, cell) else cell] for cell in known}
    for mark in "|;,":
        lists = {cell: [part.strip(" []'\"") for part in cell.split(mark)] for cell in written}
        parts = {part for listed in lists.values() if len(listed) > 1 for part in listed}
        bracketed = all(cell.startswith("[") and cell.endswith("]") for cell in written)
        if parts and (plural or bracketed or mark == "|" or parts & whole):
            return {cell: [part for part in listed if part] for cell, listed in lists.items()}
    return {cell: [cell] for cell in written}


def _without_gaps(written: list[str]) -> list[str]:
    """Leave out words such as NA and unknown, unless the other classes show that they are classes too."""
    meant = {cell for cell in written if cell.lower() not in _UNKNOWN}
    if len(meant) < 2:
        return written
    if any(len(cell) > 1 and cell.isalpha() and cell.isupper() for cell in meant):
        meant.add("NA")  # Beside EU and APAC.
    if "+" in meant:
        meant.add("-")
    return [cell for cell in written if cell in meant]


def _without_minus_one(table: Table, pairs: pd.DataFrame, meaning: str | None) -> pd.DataFrame:
    """Return the distinct pairs of id and class, less those where -1 is scikit-learn's mark for a gap."""
    pairs = pairs.drop_duplicates()
    marked = pairs["class"] == "-1"
    if meaning == "class" or not marked.any():
        return pairs
    others = set(pairs["class"][~marked].unique())
    if meaning is None and others == {"0", "1"}:
        raise table.error(
            "with the labels 0 and 1, -1 may be a third class or mean unlabelled. "
            "Pass --minus-one class or --minus-one unlabelled."
        )
    if meaning is None and not (len(others) > 1 and all(map(str.isdecimal, others))):
        return pairs
    table.note(f"read -1 as unlabelled, for {count(int(marked.sum()), 'id')}.")
    return pairs[~marked]


def _grouped(pairs: pd.DataFrame) -> pd.Series:
    codes, ids = pd.factorize(pairs["id"])
    classes = pairs["class"].to_numpy(object)[np.argsort(codes, kind="stable")].tolist()
    stops = np.cumsum(np.bincount(codes)).tolist()
    return pd.Series([tuple(sorted(classes[a:b])) for a, b in zip([0, *stops], stops, strict=False)], ids)
