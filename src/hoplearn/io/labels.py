"""The classes of nodes, by id."""

import re
from dataclasses import dataclass
from typing import Literal, Unpack

import numpy as np
import pandas as pd

from hoplearn.core.errors import check_choice
from hoplearn.core.wording import count, examples, shown
from hoplearn.graph import names
from hoplearn.graph.ids import locate
from hoplearn.io import datasets
from hoplearn.io.codes import near_twins
from hoplearn.io.kinds import is_split, split_part
from hoplearn.io.options import ReadOptions
from hoplearn.io.sources import tell
from hoplearn.io.tables import Column, Table, TableSource, read_table
from hoplearn.io.values import MISSING, looks_numeric

IDS = (*names.NODE, "file", "filename", "graph")
EXPECTED = (*IDS, *names.LABEL, *names.SPLIT)
_PLURALS = ("labels", "classes", "categories", "tags")
_REMARKS = ("note", "notes", "remark", "remarks", "comment", "comments")
_WHOLE = r"-?\d{1,15}\.0|-?\d(?:\.0*)?[eE]\+0\d"
_UNKNOWN = {*MISSING, "unknown", "unlabelled", "unlabeled"} - {"none"}
_FEWEST_NAMES = 20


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
    minus_one: Literal["class", "unlabelled"] | None = None,
    **options: Unpack[ReadOptions],
) -> Labels:
    """Read a table of ids and classes.

    An id has several classes if it has several rows, a cell such as ``a|b``, or ones in several
    columns of zeros and ones. An empty cell, or a word such as NA, means that the class is unknown.

    Parameters
    ----------
    source
        A path, ``"-"``, a DataFrame, or ``"cora"``.
    nodes
        The graph's ids. They only help to tell the header and the column of ids.
    node, label, split
        Columns, by name or by number from 1.
    minus_one
        What -1 means. By default it is unlabelled beside classes such as 0, 1, 2, and a class beside 1
        alone. Beside just 0 and 1 it may be either, so that is refused.

    Examples
    --------
    >>> read_labels(pd.DataFrame({"id": ["a", "b"], "class": ["x", ""]})).classes.to_dict()
    {'a': 'x'}
    """
    given = [name for name in (node, label, split) if isinstance(name, str) and not name.isdecimal()]
    table = read_table(node_file(source), [*EXPECTED, *given], ids=nodes, ragged="headerless", **options)
    if table.width < 2:
        raise table.error("labels need a column of ids and a column of classes, and only one was found.")
    at = table.locate({}, {"label": label_names(table)}, {"label": label, "split": split})
    if label is None and "label" in at and table.width > 2 and _holds_names(table, at["label"]):
        del at["label"]  # In Gephi's tables, the label is the node's name.
    if split is None and (column := split_column(table, list(at.values()))) is not None:
        at["split"] = column
    at["node"] = id_column(table, nodes, node, list(at.values()))
    ids = table.ids(at["node"])
    free = [column for column in range(table.width) if column not in at.values()]
    columns, rows, classes = _pairs(table, [at["label"]] if "label" in at else free)
    pairs = pd.DataFrame({"id": ids[rows], "class": classes}).drop_duplicates()
    if minus_one is not None:
        check_choice("minus_one", minus_one, ("class", "unlabelled"))
    marked = (pairs["class"] == "-1") & (minus_one != "class")
    if marked.any() and (minus_one or _minus_one_is_gap(table, set(pairs["class"][~marked].unique()))):
        tell(table.name, [f"read -1 as no class, for {count(int(marked.sum()), 'id')}."])
        pairs = pairs[~marked]
    if pairs.empty:
        raise table.error(f"the column {table.names[columns[0]]!r} holds no classes.")
    multilabel = not pairs["id"].is_unique
    found = pairs.set_index("id")["class"]
    if multilabel:
        found = _grouped(pairs)
        several = pairs["id"][pairs["id"].duplicated()].unique()
        tell(table.name, [f"several classes are given for {count(len(several), 'id')}: {examples(several)}."])
    tell(table.name, near_twins(pd.Index(pairs["class"].unique())))
    parts = split_parts(table, at["split"], ids) if "split" in at else None
    used = tuple(table.names[column] for column in columns)
    return Labels(found.rename_axis(None).rename("label"), parts, multilabel, used)


def _minus_one_is_gap(table: Table, others: set[str]) -> bool:
    """Tell from the other classes whether -1 is scikit-learn's mark for a node without a label."""
    if others == {"0", "1"}:
        raise table.error(
            "beside 0 and 1, -1 may be a third class or mean unlabelled. "
            "Pass --minus-one class or --minus-one unlabelled."
        )
    return len(others) > 1 and all(map(str.isdecimal, others))


def node_file(source: TableSource) -> TableSource:
    """Return the file of a named dataset's labels and features, or else the source as it is."""
    return datasets.fetch("cora")[-1] if datasets.dataset_name(source) == "cora" else source


def label_names(table: Table) -> list[str]:
    """Return the usual names of a column of classes. Beside x, y is a coordinate."""
    return [name for name in names.LABEL if name != "y" or table.find("x") is None]


def id_column(table: Table, nodes: pd.Index | None, given: Column | None, taken: list[int]) -> int:
    """Return the column named, else the likeliest one that holds the graph's ids.

    Ages and numbered classes can equal ids by chance, so the column with most distinct ids counts.
    Row numbers give way to a column of ids beside them.
    """
    if given is not None:
        return table.column(given)
    named = [table.find(name) for name in (IDS if table.width < 100 else IDS[:3])]
    first = [at for at in dict.fromkeys([*named, *range(min(table.width, 8))]) if at is not None]
    choices = [at for at in first if at not in taken]
    if not choices:
        raise table.error(f"no column of ids was found among {examples(table.names, 8)}.")
    sample = table.take(slice(0, 1000))
    distinct = {at: sample.ids(at, missing=True).unique() for at in choices}
    if nodes is not None:
        known = pd.Index(nodes)
        found = {at: int((locate(known, distinct[at]) >= 0).sum()) for at in choices}
    elif _numbers_rows(table, choices[0]) and table.width < 5 and table.kind(1) == "text":
        found = {at: len(distinct[at]) for at in choices[:2]}
    else:
        return choices[0]
    if choices[0] in named and found[choices[0]]:
        return choices[0]
    if _numbers_rows(table, choices[0]) and len(choices) + len(taken) > 2:
        for at in list(found)[1:]:
            placed = (at == 1 and not table.names[1].isdecimal()) or names.key(table.names[at]).endswith("id")
            if placed and len(distinct[at]) == len(sample) and found[at] > len(sample) / 2:
                return at
    return next(at for at in found if found[at] >= 0.9 * max(found.values()))


def is_row_name(name: str) -> bool:
    """Tell whether a column is called as pandas, R or a spreadsheet's user calls the rows' numbers."""
    return names.key(name) in ("", "unnamed0", "index", "row", "no", "nr")


def _numbers_rows(table: Table, column: int) -> bool:
    return column == 0 and table.has_header and is_row_name(table.names[0]) and table.kind(0) == "number"


def split_column(table: Table, taken: list[int]) -> int | None:
    """Return the column called split, else one whose words prove that it is the split."""
    free = [column for column in range(table.width) if column not in taken]
    if (named := table.find("split")) in free:
        return named
    if (named := table.find(*names.SPLIT)) in free and is_split(table, named):
        return named
    outer = free[:8] + free[8:][-8:] if table.width > 2 else []
    texts = [column for column in outer if table.kind(column) == "text"]
    splits = (column for column in texts if is_split(table, column))
    return next((at for at in splits if "train" in map(split_part, table.codes([at])[1])), None)


def split_parts(table: Table, column: int, ids: pd.Index) -> pd.Series:
    """Return each id's part: "train", "validation", "test" or "none"."""
    words = pd.Series(table.text(column))
    parts = words.map({word: split_part(word) for word in words.unique()})
    if parts.isna().any():
        row = int(parts.isna().argmax())
        raise table.error(f"the split {shown(words[row])} is not train, validation, test or none.", row)
    distinct = pd.DataFrame({"id": ids, "split": parts}).drop_duplicates()
    if not distinct["id"].is_unique:
        row = int(distinct["id"].duplicated().idxmax())
        raise table.error(f"the id {shown(ids[row])} is in two parts of the split. Choose one.", row)
    return distinct.set_index("id")["split"].rename_axis(None)


def _holds_names(table: Table, column: int) -> bool:
    """Tell a column in which nearly every row has a text of its own from one of classes."""
    sample = table.take(slice(0, 1000))
    if len(sample) < _FEWEST_NAMES or table.kind(column) != "text":
        return False
    texts = sample.text(column)
    return len(set(texts)) > 0.9 * len(texts) and not any(re.search(r"[|;,]", text) for text in texts[:5])


def _pairs(table: Table, free: list[int]) -> tuple[list[int], np.ndarray, np.ndarray]:
    """Return the columns that hold classes, and a row and a class for each class given."""
    free = [column for column in free if not _numbers_rows(table, column) and table.names[column]] or free
    if len(free) < 8:
        remarks = [column for column in free if names.key(table.names[column]) in _REMARKS]
        free = [at for at in free if at not in remarks and not _holds_names(table, at)] or free
    if not free:
        raise table.error(f"no column of classes was found among {examples(table.names, 8)}.")
    if len(free) > 1 and table.has_header and all(table.kind(column) == "number" for column in free):
        marks = table.matrix(free, missing=True)
        if np.isin(np.nan_to_num(marks), (0, 1)).all():
            rows, columns = np.nonzero(marks == 1)
            return free, rows, np.array(table.names, object)[free][columns]
    if len(free) > 1 and table.has_header:
        choices = examples([table.names[column] for column in free], 8)
        raise table.error(f"the classes may be in any of {choices}. Name one with --label.")
    if len(free) > 1 and not table.blank(free[-1]).any():  # Features, then the class; else lists of classes.
        last = len(free) > 3 or table.kind(free[0]) == "number" != table.kind(free[-1])
        free = free[-1:] if last else free[:1]
    cells = pd.Series(np.concatenate([table.text(column) for column in free]), dtype=object)
    cells.index = np.tile(np.arange(len(table)), len(free))
    written = [cell for cell in cells.unique() if cell not in ("", "#N/A")]
    if errors := [cell for cell in written if re.fullmatch(r"#(?:DIV/0!|REF!|VALUE!|NUM!|NAME\?)", cell)]:
        message = f"{errors[0]} is a spreadsheet's error, not a class. Correct it, or empty the cell."
        raise table.error(message, int(cells.index[cells == errors[0]][0]))
    meanings = class_meanings(written, plural=names.key(table.names[free[0]]) in _PLURALS)
    if unknown := [cell for cell in written if cell not in meanings]:
        tell(table.name, [f"read {examples(unknown)} as no class."])
    classes = cells.map(meanings).dropna()
    classes = classes.explode().dropna().sort_index(kind="stable")
    return free, classes.index.to_numpy(), classes.to_numpy()


def read_classes(table: Table, column: int) -> np.ndarray:
    """Return each row's one class, or None where it is not known. A cell such as ``a|b`` is one class."""
    written = pd.Series(table.text(column), dtype=object)
    meanings = class_meanings([cell for cell in written.unique() if cell], plural=False)
    classes = {cell: listed[0] if len(listed) == 1 else cell for cell, listed in meanings.items()}
    if not classes:
        raise table.error(f"the column {table.names[column]!r} holds no classes.")
    if unknown := [cell for cell in written.unique() if cell and cell not in classes]:
        tell(table.name, [f"read {examples(unknown)} as no class."])
    tell(table.name, near_twins(pd.Index(classes.values()).unique()))
    return np.array([classes.get(cell) for cell in written], object)


def class_meanings(written: list[str], plural: bool) -> dict[str, list[str]]:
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
    others = [cell for cell in written if cell.lower() not in _UNKNOWN]
    if len(others) < 2:
        return written
    codes = any(len(cell) > 1 and cell.isalpha() and cell.isupper() for cell in others)  # EU, APAC, NA.
    meant = {*others, *["NA"] * codes, *["-"] * ("+" in others)}
    return [cell for cell in written if cell in meant]


def _grouped(pairs: pd.DataFrame) -> pd.Series:
    codes, ids = pd.factorize(pairs["id"])
    classes = pairs["class"].to_numpy(object)[np.argsort(codes, kind="stable")].tolist()
    stops = np.cumsum(np.bincount(codes)).tolist()
    return pd.Series([tuple(sorted(classes[a:b])) for a, b in zip([0, *stops], stops, strict=False)], ids)
