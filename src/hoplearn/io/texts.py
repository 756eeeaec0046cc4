"""Documents and their classes: from a table, a folder a class, or a file with a document a line."""

from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from hoplearn.core.errors import InputError, examples
from hoplearn.graph import names
from hoplearn.io.codes import near_twins
from hoplearn.io.grid import count
from hoplearn.io.labels import class_meanings, is_split, split_parts
from hoplearn.io.options import ReadOptions
from hoplearn.io.sources import Source, open_source, tell
from hoplearn.io.tables import Column, Table, TableSource, read_table

_TEXT = (
    *("text", "texts", "content", "body", "document", "review", "review text", "message", "sentence"),
    *("comment", "tweet", "abstract", "description", "文本", "内容", "正文", "评论"),
)
_LABEL = (*names.LABEL[:8], "sentiment", "topic", "intent", "标签", "类别", "分类", *names.LABEL[8:])
_ID = ("id", "doc id", "document id", "text id", "file", "filename", "path")
_EXPECTED = (*_TEXT, *_LABEL, *_ID, *names.SPLIT)
_TABLES = (".csv", ".tsv", ".tab", ".xlsx", ".xls", ".ods", ".parquet")
_NOT_TEXT = (".pdf", ".doc", ".docx", ".xlsx", ".png", ".jpg", ".jpeg", ".gif", ".db", ".hop", ".parquet")
_PART_FOLDERS = {"train": "train", "test": "test", "val": "validation", "validation": "validation"}


def read_texts(
    source: TableSource,
    *,
    text: Column | Sequence[Column] | None = None,
    label: Column | None = None,
    split: Column | None = None,
    labels: TableSource | None = None,
    labelled: bool = True,
    **options: Unpack[ReadOptions],
) -> pd.DataFrame:
    """Read documents as the columns ``id``, ``text``, ``label`` and ``split``.

    Parameters
    ----------
    source
        A table; a folder with a subfolder for each class, perhaps under ``train`` and ``test``; or, with
        ``labels`` or without ``labelled``, a text file with one document a line.
    text, label, split
        Columns, by name or by number from 1. Several text columns are joined.
    labels
        A second table, whose rows give the classes of the documents in their order.
    labelled
        Whether classes are needed. Documents without one are then left out, and counted.

    Examples
    --------
    >>> read_texts(pd.DataFrame({"Review": ["So dull."], "Sentiment": ["bad"]}))["label"].tolist()
    ['bad']
    """
    if not isinstance(source, pd.DataFrame | Source) and Path(source).is_dir():
        return _from_folder(Path(source), labelled, options.get("encoding"))
    source = source if isinstance(source, pd.DataFrame) else open_source(source)
    columns = [text] if isinstance(text, str | int) else list(text or [])
    own_labels = labelled and labels is None
    if isinstance(source, Source) and not own_labels and not columns and _is_plain(source, options):
        lines = source.text(options.get("encoding")).rstrip("\r\n").split("\n")
        documents = pd.DataFrame({"id": range(1, len(lines) + 1), "text": [line.strip() for line in lines]})
    else:
        given = [name for name in (*columns, label, split) if isinstance(name, str) and not name.isdecimal()]
        table = read_table(source, [*_EXPECTED, *given], **options)
        taken = [table.column(name) for name in (label, split) if name is not None and own_labels]
        text_at = [table.column(name) for name in columns] or [_text_column(table, taken)]
        texts = [table.text(column) for column in text_at]
        id_at = table.find(*_ID)
        ids = table.lines if id_at is None or id_at in text_at else table.text(id_at)
        documents = pd.DataFrame({"id": ids, "text": list(map(" ".join, zip(*texts, strict=True)))})
        if own_labels:
            return _with_labels(documents, table, text_at, label, split)
    if labels is None:
        return documents
    table = read_table(labels, _EXPECTED, encoding=options.get("encoding"), assume_header=False)
    if len(table) != len(documents):
        raise table.error(f"there are {count(len(table), 'label')} for {count(len(documents), 'document')}.")
    return _with_labels(documents, table, [], label, split)


def _is_plain(source: Source, options: ReadOptions) -> bool:
    """Tell a document a line from a table, whose ending, header or tabs give it away."""
    if source.ending in _TABLES or options.get("separator") or options.get("header"):
        return False
    lines = source.text(options.get("encoding"))[:100_000].split("\n")[:20]
    cells = [names.key(cell) for cell in lines[0].replace("\t", ",").replace(";", ",").split(",")]
    headed = len(lines[0]) < 200 and any(names.key(name) in cells for name in _TEXT)
    return not headed and not all("\t" in line.strip() for line in lines if line.strip())


def _text_column(table: Table, taken: list[int]) -> int:
    """Return the column with a usual name, else the one with the most text."""
    if (named := table.find(*_TEXT)) is not None and named not in taken:
        return named
    others = [*taken, table.find(*_ID[:4]), table.find(*_LABEL[:4]), table.find("split")]
    free = [column for column in range(table.width) if column not in others]
    if not free or (table.grid.separator == " " and table.width > 2):
        raise table.error(
            "no column of texts was found. Name it with --text, and separate columns with commas or tabs."
        )
    return max(free, key=lambda column: pc.sum(pc.binary_length(table.cells(column))).as_py() or 0)


def _with_labels(
    documents: pd.DataFrame, table: Table, taken: list[int], label: Column | None, split: Column | None
) -> pd.DataFrame:
    split_at, parts = split_column(table, split, taken if label is None else [*taken, table.column(label)])
    at = _label_column(table, [*taken, split_at]) if label is None else table.column(label)
    if at in taken:
        raise table.error("one column is named for both the texts and the labels. Give each its own.")
    written = pd.Series(table.text(at))
    meanings = class_meanings([cell for cell in written.unique() if cell], plural=False)
    # A document has one class, so a cell that lists several names a class of its own.
    classes = written.map({cell: found[0] if len(found) == 1 else cell for cell, found in meanings.items()})
    if classes.isna().all():
        raise table.error(f"the column {table.names[at]!r} holds no classes.")
    left_out = [f"left out {count(int(classes.isna().sum()), 'row')} without a label."]
    tell(table.name, left_out * bool(classes.isna().any()) + near_twins(pd.Index(classes.dropna().unique())))
    return documents.assign(label=classes, split=parts).dropna(subset="label").reset_index(drop=True)


def split_column(table: Table, given: Column | None, taken: list[int]) -> tuple[int | None, np.ndarray]:
    """Return the column that says train, validation or test, if there is one, and each row's part."""
    at = None if given is None else table.column(given)
    if at is None:
        named = [table.find(*names.SPLIT)] if table.has_header else range(table.width)
        free = (column for column in named if column is not None and column not in taken)
        at = next(
            (one for one in free if is_split(table, one) or names.key(table.names[one]) == "split"), None
        )
    if at is None:
        return None, np.full(len(table), "train", object)
    return at, split_parts(table, at, pd.RangeIndex(len(table))).to_numpy(object)


def _label_column(table: Table, taken: list[int | None]) -> int:
    """Return the column with a usual name, else the only one whose values repeat."""
    if (named := table.find(*_LABEL)) is not None and named not in taken:
        return named
    free = [column for column in range(table.width) if column not in (*taken, table.find(*_ID))]
    choices = [column for column in free if 1 < len(table.codes([column])[1]) <= len(table) / 2] or free
    if not choices:
        raise table.error("there is no column of labels. Add one, or give a second file with --labels.")
    if len(choices) > 1:
        found = examples([table.names[column] for column in choices], 8)
        raise table.error(f"the labels may be in any of the columns {found}. Name one with --label.")
    return choices[0]


def _from_folder(folder: Path, labelled: bool, encoding: str | None) -> pd.DataFrame:
    paths = [path.relative_to(folder) for path in sorted(folder.rglob("*")) if path.is_file()]
    paths = [path for path in paths if not any(part.startswith((".", "__MACOSX")) for part in path.parts)]
    readable = [path for path in paths if path.suffix.lower() not in _NOT_TEXT]
    notes = [f"left out {count(len(paths) - len(readable), 'file')} of other kinds than text."]
    notes *= len(readable) < len(paths)
    tops = {path.parts[0].lower() for path in readable if len(path.parts) > 2}
    parted = bool(tops) and tops <= _PART_FOLDERS.keys()
    if labelled:
        loose = [path for path in readable if len(path.parts) < 2 + parted]
        readable = [path for path in readable if len(path.parts) >= 2 + parted]
        notes += [f"left out what is in no class's folder: {examples(loose)}."] * bool(loose)
    if not readable:
        remedy = (
            "Put each class's text files in a subfolder named after it." if labelled else "Check the folder."
        )
        raise InputError(f"there are no documents here. {remedy}", file=folder)
    tell(str(folder), notes)
    texts = [open_source(folder / path).text(encoding) for path in readable]
    documents = pd.DataFrame({"id": [path.as_posix() for path in readable], "text": texts})
    if not labelled:
        return documents
    parts = [_PART_FOLDERS[path.parts[0].lower()] if parted else "train" for path in readable]
    return documents.assign(label=[path.parts[parted] for path in readable], split=parts)
