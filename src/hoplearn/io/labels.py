"""The classes and the features of nodes, by id."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
import pandas as pd

from hoplearn.core.errors import examples
from hoplearn.core.memory import require_memory
from hoplearn.graph import names
from hoplearn.graph.ids import locate
from hoplearn.io import datasets, matrices
from hoplearn.io.codes import near_twins
from hoplearn.io.grid import count, shown
from hoplearn.io.options import ReadOptions
from hoplearn.io.sources import open_source, tell
from hoplearn.io.tables import Column, Table, TableSource, read_table
from hoplearn.io.values import MISSING, looks_numeric

_SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "validation"),
    **dict.fromkeys(("test", "testing", "holdout"), "test"),
    **dict.fromkeys(("", "none", "na", "nan", "unused", "unlabelled", "unlabeled"), "none"),
}
_IDS = (*names.NODE, "file", "filename", "graph")
_EXPECTED = (*_IDS, *names.LABEL, *names.SPLIT)
_PLURALS = ("labels", "classes", "categories", "tags")
_WHOLE = r"-?\d{1,15}\.0|-?\d(?:\.0*)?[eE]\+0\d"
_MOST_CATEGORIES = 1000


@dataclass
class Labels:
    """What a table of labels says.

    Attributes
    ----------
    classes
        Each labelled id's class, as text; a tuple of classes if `multilabel`.
    split
        Each id's part ("train", "validation", "test" or "none"), if the table has such a column.
    multilabel
        Whether some id has several classes.
    columns
        The names of the columns that held classes.
    """

    classes: pd.Series
    split: pd.Series | None
    multilabel: bool
    columns: tuple[str, ...] = ()


def read_labels(
    source: TableSource,
    nodes: pd.Index | None = None,
    *,
    node: Column | None = None,
    label: Column | None = None,
    split: Column | None = None,
    **options: Unpack[ReadOptions],
) -> Labels:
    """Read a table of ids and classes.

    An id has several classes if it has several rows, a cell such as ``a|b``, or ones in several
    columns of zeros and ones. An empty cell means that the class is unknown.

    Parameters
    ----------
    source
        A path, ``"-"``, a DataFrame, or ``"cora"``.
    nodes
        The graph's ids. They only help to tell the header and the column of ids.
    node, label, split
        Columns, by name or by number from 1.

    Examples
    --------
    >>> read_labels(pd.DataFrame({"id": ["a", "b"], "class": ["x", ""]})).classes.to_dict()
    {'a': 'x'}
    """
    given = [name for name in (node, label, split) if isinstance(name, str) and not name.isdecimal()]
    table = read_table(_file(source), [*_EXPECTED, *given], ids=nodes, ragged="headerless", **options)
    if table.width < 2:
        raise table.error("labels need a column of ids and a column of classes, and only one was found.")
    at = table.locate(
        {}, {"label": _label_names(table), "split": names.SPLIT}, {"label": label, "split": split}
    )
    if split is None and table.find("split") is None:  # Under any other name, only its words prove it.
        named = [at.pop("split")] if "split" in at else []
        columns = named if table.has_header or not 2 < table.width < 6 else list(range(1, table.width))
        for column in columns:
            if column not in at.values() and is_split(table, column):
                at["split"] = column
    at["node"] = _id_column(table, nodes, node, list(at.values()))
    ids = table.ids(at["node"])
    free = [column for column in range(table.width) if column not in at.values()]
    columns, rows, classes = _pairs(table, [at["label"]] if "label" in at else free)
    pairs = pd.DataFrame({"id": ids[rows], "class": classes}).drop_duplicates()
    if pairs.empty:
        raise table.error(f"the column {table.names[columns[0]]!r} holds no classes.")
    multilabel = not pairs["id"].is_unique
    found = pairs.set_index("id")["class"]
    if multilabel:
        found = _grouped(pairs)
    tell(table.name, near_twins(pd.Index(pairs["class"].unique())))
    parts = split_parts(table, at["split"], ids) if "split" in at else None
    used = tuple(table.names[column] for column in columns)
    return Labels(found.rename_axis(None).rename("label"), parts, multilabel, used)


def read_features(
    source: TableSource,
    nodes: pd.Index | None = None,
    *,
    node: Column | None = None,
    exclude: Sequence[str] | None = None,
    **options: Unpack[ReadOptions],
) -> Any:
    """Read the features of nodes.

    Parameters
    ----------
    source
        A table with a column of ids, a ``.content`` file, ``"cora"``, or a matrix (mtx, npz, npy).
    nodes
        The graph's ids. They only help to tell the header and the column of ids.
    node
        The column of ids, by name or by number from 1.
    exclude
        Columns that are not features. By default, the one that `read_labels` would take.

    Returns
    -------
    DataFrame, CSR array or ndarray
        A table gives float32 columns by id: text becomes columns of zeros and ones, ``name=value``,
        and a gap becomes its column's mean. A file without ids gives the bare matrix.
    """
    source = _file(source)
    if not isinstance(source, pd.DataFrame):
        source = open_source(source)
        if matrices.is_numpy(source) or matrices.is_market(source):
            matrix = matrices.read_matrix(source)
            if not np.isfinite(matrix if isinstance(matrix, np.ndarray) else matrix.data).all():
                raise source.error("some features are NaN or infinite. Replace them with numbers.")
            return matrix
    table = read_table(source, _EXPECTED, ids=nodes, numeric_header=True, **options)
    kinds = [table.kind(column) for column in range(table.width)]
    left_out = _not_features(table, kinds, exclude)
    if node is None and _lacks_ids(table, kinds):
        return table.matrix([at for at in range(table.width) if at not in left_out], dtype=np.float32)
    key = _id_column(table, nodes, node, left_out)
    ids = table.ids(key)
    if not ids.is_unique:
        row = int(ids.duplicated().argmax())
        raise table.error(f"the id {shown(ids[row])} has a second row of features. Keep one.", row)
    columns = [at for at in range(table.width) if at != key and at not in left_out and table.names[at]]
    blocks = [_measurements(table, [at for at in columns if kinds[at] == "number"])]
    for at in (at for at in columns if kinds[at] != "number"):
        block = _categories(table, at) if kinds[at] == "text" else None
        blocks += [] if block is None else [block]
        left_out += [at] if block is None else []
    if left_out:
        tell(table.name, [f"not used as features: {examples([table.names[at] for at in left_out], 8)}."])
    features = pd.concat(blocks, axis=1) if len(blocks) > 1 else blocks[0]
    if not features.shape[1]:
        raise table.error("there are no features beside the ids.")
    return features.set_axis(ids)


def _file(source: TableSource) -> TableSource:
    return datasets.fetch("cora")[-1] if datasets.dataset_name(source) == "cora" else source


def _label_names(table: Table) -> list[str]:
    return [name for name in names.LABEL if name != "y" or table.find("x") is None]


def _id_column(table: Table, nodes: pd.Index | None, given: Column | None, taken: list[int]) -> int:
    """Return the column named, else the likeliest one that holds the graph's ids."""
    if given is not None:
        return table.column(given)
    named = [table.find(name) for name in _IDS] if table.width < 100 else [table.find(*_IDS[:3])]
    first = [at for at in dict.fromkeys([*named, *range(min(table.width, 8))]) if at is not None]
    choices = [at for at in first if at not in taken]
    if not choices:
        raise table.error(f"no column of ids was found among {examples(table.names, 8)}.")
    if len(choices) > 2 and not table.names[choices[0]] and table.width < 5 and nodes is None:
        choices = choices[1:] if table.kind(0) == "number" and table.kind(1) == "text" else choices
    if nodes is None:
        return choices[0]
    sample = table.take(slice(0, 1000))
    known = pd.Index(nodes)

    def found(column: int) -> int:
        return int((locate(known, sample.ids(column, missing=True).unique()) >= 0).sum())

    return choices[0] if found(choices[0]) else max(choices, key=found)


def is_split(table: Table, column: int) -> bool:
    """Tell whether a column holds only words such as train and test."""
    parts = {_SPLITS.get(names.key(word)) for word in table.codes([column])[1][:50]}
    return None not in parts and bool(parts - {"none"})


def split_parts(table: Table, column: int, ids: pd.Index) -> pd.Series:
    """Return each id's part: "train", "validation", "test" or "none"."""
    words = pd.Series(table.text(column))
    parts = words.map({word: _SPLITS.get(names.key(word)) for word in words.unique()})
    if parts.isna().any():
        row = int(parts.isna().argmax())
        raise table.error(f"the split {shown(words[row])} is not train, validation, test or none.", row)
    distinct = pd.DataFrame({"id": ids, "split": parts}).drop_duplicates()
    if not distinct["id"].is_unique:
        row = int(distinct["id"].duplicated().idxmax())
        raise table.error(f"the id {shown(ids[row])} is in two parts of the split. Choose one.", row)
    return distinct.set_index("id")["split"].rename_axis(None)


def _pairs(table: Table, free: list[int]) -> tuple[list[int], np.ndarray, np.ndarray]:
    """Return the columns that hold classes, and a row and a class for each class given."""
    free = [column for column in free if table.names[column]] or free
    if not free:
        raise table.error(f"no column of classes was found among {examples(table.names, 8)}.")
    if len(free) > 1 and table.has_header and all(table.kind(column) == "number" for column in free):
        marks = table.matrix(free, missing=True)
        if np.isin(np.nan_to_num(marks), (0, 1)).all():
            rows, columns = np.nonzero(marks == 1)
            return free, rows, np.array(table.names, object)[free][columns]
    if len(free) > 1 and table.has_header:
        choices = examples([table.names[column] for column in free], 8)
        raise table.error(f"the classes may be in any of {choices}. Call that column 'label', or name it.")
    if len(free) > 1 and not table.blank(free[-1]).any():  # Features, then the class; else lists of classes.
        free = (
            free[-1:]
            if len(free) > 3 or table.kind(free[0]) == "number" != table.kind(free[-1])
            else free[:1]
        )
    cells = pd.Series(np.concatenate([table.text(column) for column in free]), dtype=object)
    cells.index = np.tile(np.arange(len(table)), len(free))
    written = [cell for cell in cells.unique() if cell not in ("", "#N/A")]
    if errors := [cell for cell in written if re.fullmatch(r"#(?:DIV/0!|REF!|VALUE!|NUM!|NAME\?)", cell)]:
        message = f"{errors[0]} is a spreadsheet's error, not a class. Correct it, or empty the cell."
        raise table.error(message, int(cells.index[cells == errors[0]][0]))
    meanings = class_meanings(written, plural=names.key(table.names[free[0]]) in _PLURALS)
    classes = cells.map(meanings).dropna()
    classes = classes.explode().dropna().sort_index(kind="stable")
    return free, classes.index.to_numpy(), classes.to_numpy()


def class_meanings(written: list[str], plural: bool) -> dict[str, list[str]]:
    """Return the classes that each distinct cell stands for."""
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


def _grouped(pairs: pd.DataFrame) -> pd.Series:
    codes, ids = pd.factorize(pairs["id"])
    classes = pairs["class"].to_numpy(object)[np.argsort(codes, kind="stable")].tolist()
    stops = np.cumsum(np.bincount(codes)).tolist()
    return pd.Series([tuple(sorted(classes[a:b])) for a, b in zip([0, *stops], stops, strict=False)], ids)


def _not_features(table: Table, kinds: list[str], exclude: Sequence[str] | None) -> list[int]:
    """Return the columns that would give the answer away."""
    if not table.has_header:
        is_content = table.name.lower().removesuffix(".gz").endswith(".content")
        last = table.width > 2 and (is_content or (kinds[-1] == "text" and set(kinds[1:-1]) == {"number"}))
        return [table.width - 1] if last else []
    found = (
        [table.find(*_label_names(table))]
        if exclude is None
        else [table.find(name) for name in (*exclude, "label")]
    )
    return [at for at in dict.fromkeys([*found, table.find("split")]) if at is not None]


def _lacks_ids(table: Table, kinds: list[str]) -> bool:
    """Recognise a bare matrix: its first column holds fractions, or mostly repeats itself."""
    if table.find(*_IDS) is not None or kinds[0] != "number":
        return False
    first = table.ids(0, missing=True).astype(str)
    return bool(first.str.contains(r"[.,]\d*[1-9]").any()) or first.nunique() <= len(first) / 2


def _measurements(table: Table, columns: list[int]) -> pd.DataFrame:
    with np.errstate(over="ignore"):
        values = table.matrix(columns, missing=True, dtype=np.float32)
    if not np.isfinite(values).all():
        if np.isinf(values).any():
            raise table.error(
                "a feature is too large. Rescale it.", int(np.isinf(values).any(axis=1).argmax())
            )
        gaps = np.isnan(values)
        values = np.where(gaps, np.nanmean(values, axis=0), values)
        tell(table.name, [f"{count(int(gaps.sum()), 'missing feature')} replaced by the column's mean."])
    return pd.DataFrame(values, columns=[table.names[at] for at in columns], copy=False)


def _categories(table: Table, column: int) -> pd.DataFrame | None:
    """Return a column of zeros and ones for each value, or None for names and free text."""
    codes, values = pd.Series(table.text(column)).mask(table.blank(column)).factorize(sort=True)
    if len(values) > min(_MOST_CATEGORIES, max(len(table) / 2, min(10, len(table) - 1))):
        return None
    require_memory(4 * len(table) * len(values), f"The column {table.names[column]!r}", "Leave it out.")
    tell(table.name, near_twins(pd.Index(values)))
    marks = (codes[:, None] == np.arange(len(values))).astype(np.float32)
    return pd.DataFrame(marks, columns=[f"{table.names[column]}={value}" for value in values])
