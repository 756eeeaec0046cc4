"""Documents and their classes: from a table, a folder a class, or a file with a document a line."""

import json
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Unpack

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from hoplearn.core.errors import InputError
from hoplearn.core.notes import note
from hoplearn.core.wording import count, examples
from hoplearn.graph import names
from hoplearn.graph.ids import locate
from hoplearn.io.codes import near_twins
from hoplearn.io.labels import class_meanings
from hoplearn.io.options import ReadOptions
from hoplearn.io.roles import LABEL, SPLIT, read_marks
from hoplearn.io.schema import Columns, Given, Names, Role, only, read_columns
from hoplearn.io.sources import Source, open_source, tell
from hoplearn.io.tables import Column, Table, TableSource


def _longest(table: Table, candidates: list[int]) -> int | None:
    if table.grid.separator == " " and table.width > 2:  # Each word has a column of its own.
        return None
    return max(candidates, key=lambda column: pc.sum(pc.binary_length(table.cells(column))).as_py() or 0)


def _named_as_id(table: Table, candidates: list[int]) -> int | None:
    return next((at for at in candidates if names.key(table.names[at]).endswith("id")), None)


def _repeating(table: Table, candidates: list[int]) -> int | None:
    return only(
        table, [at for at in candidates if 1 < len(table.codes([at])[1]) <= len(table) / 2] or candidates
    )


_TEXT_NAMES = (
    *("texts", "content", "body", "document", "review", "review text", "message", "sentence"),
    *("comment", "tweet", "abstract", "description", "文本", "内容", "正文", "评论"),
)
_ID_NAMES = ("doc id", "document id", "text id", "file", "filename", "path")
ID = Role("id", _ID_NAMES, "key", required=False, choose=_named_as_id)
TEXT = Role("text", _TEXT_NAMES, "id", choose=_longest)
CLASS = replace(
    LABEL, aliases=(*LABEL.aliases[:8], "sentiment", "topic", "intent", *LABEL.aliases[8:]), choose=_repeating
)

_DELIMITED = (".csv", ".tsv", ".tab")
_SHEETS = (".xlsx", ".xls", ".ods", ".parquet")
_JSON = (".json", ".jsonl", ".ndjson")
_NOT_TEXT = (".pdf", ".doc", ".docx", ".xlsx", ".png", ".jpg", ".jpeg", ".gif", ".db", ".hop", ".parquet")
_PART_FOLDERS = {"train": "train", "test": "test", "val": "validation", "validation": "validation"}


def read_texts(
    source: TableSource,
    *,
    id: Column | None = None,
    text: Column | Sequence[Column] | None = None,
    label: Column | None = None,
    split: Column | None = None,
    labels: TableSource | None = None,
    labelled: bool = True,
    columns: Names | None = None,
    **options: Unpack[ReadOptions],
) -> pd.DataFrame:
    """Read documents as the columns ``id``, ``text``, ``label`` and ``split``.

    Parameters
    ----------
    source
        A table or JSON records; a folder with a subfolder for each class, perhaps under ``train`` and
        ``test``; or, with ``labels`` or without ``labelled``, any folder or a file with one document a line.
    id, text, label, split
        Columns, by name or by number from 1. Several text columns are joined.
    labels
        A second table of classes, joined by id or file name; failing those, in the documents' order.
    labelled
        Whether classes are needed. Documents without one are then left out, and counted.
    columns
        Names to look for first: ``attrs["columns"]`` of an earlier result.

    Examples
    --------
    >>> read_texts(pd.DataFrame({"Review": ["So dull."], "Sentiment": ["bad"]}))["label"].tolist()
    ['bad']
    """
    encoding, own_labels = options.get("encoding"), labelled and labels is None
    given: Given = {"label": label, "split": split}
    opened, may_be_plain = _open(source, encoding), not own_labels and not text
    if isinstance(opened, Path):
        documents = _from_folder(opened, own_labels, encoding)
    elif isinstance(opened, Source) and may_be_plain and _is_plain(opened, columns or {}, options):
        lines = opened.text(encoding).rstrip("\r\n").split("\n")
        documents = pd.DataFrame({"id": range(1, len(lines) + 1), "text": [line.strip() for line in lines]})
    else:
        schema = [ID, SPLIT, TEXT, CLASS] if own_labels else [ID, TEXT]
        given_here = {"id": id, "text": text, **(given if own_labels else {})}
        found = read_columns(opened, schema, given_here, columns, **options)
        texts = zip(*map(found.table.text, found.positions["text"]), strict=True)
        ids = found.table.text(found["id"]) if "id" in found else found.table.lines
        documents = pd.DataFrame({"id": ids, "text": list(map(" ".join, texts))})
        documents.attrs["columns"] = found.names()
        if own_labels:
            return _with_labels(documents, found)
    if labels is None:
        return documents
    spellings = _spellings(documents["id"])
    schema = [replace(ID, choose=partial(_holding, spellings)), SPLIT, CLASS]
    found = read_columns(labels, schema, given, columns, encoding=encoding, assume_header=False)
    return _with_labels(*_join(documents, spellings, found))


def _open(source: TableSource, encoding: str | None) -> Path | Source | pd.DataFrame:
    """Return a folder's path, a file's content, or records as a DataFrame."""
    if isinstance(source, pd.DataFrame):
        return source
    if not isinstance(source, Source) and (folder := Path(source).expanduser()).is_dir():
        return folder
    file = open_source(source)
    return _records(file, encoding) if file.ending in _JSON else file


def _records(source: Source, encoding: str | None) -> pd.DataFrame:
    """Read a JSON list of records, or one record a line."""
    content = source.text(encoding).strip()
    lines = filter(str.strip, content.split("\n"))
    try:
        records = json.loads(content) if content.startswith("[") else [json.loads(line) for line in lines]
    except (ValueError, RecursionError):
        records = []
    if not records or not all(isinstance(record, dict) for record in records):
        raise source.error('expected a JSON list of records such as {"text": "..."}, or one record a line.')
    return pd.DataFrame(records, dtype=object)


def _is_plain(source: Source, earlier: Names, options: ReadOptions) -> bool:
    """Tell a document a line from a table, whose ending, header or separators give it away."""
    if source.ending in _SHEETS or options.get("separator") or options.get("header"):
        return False
    start = source.text(options.get("encoding"))[:100_000]
    lines = [line.strip() for line in start.split("\n") if line.strip()][:20]
    if not lines or all("\t" in line for line in lines):
        return False
    if source.ending in _DELIMITED and any(mark in start for mark in ',;|"\t'):
        return False
    first, *second = (line.replace("\t", ",").replace(";", ",").split(",") for line in lines[:2])
    fits = len(lines[0]) < 200 and all(len(cells) >= len(first) or '"' in cells[-1] for cells in second)
    return not fits or names.find_name(first, ["text", *_TEXT_NAMES, *earlier.get("text", ())]) is None


def _spellings(ids: pd.Series) -> list[list[str]]:
    """Return the ways in which a table of labels may name the documents. Line numbers are no ids."""
    if ids.dtype.kind in "iu":
        return []
    paths = [PurePosixPath(one) for one in ids]
    return [ids.tolist(), [path.name for path in paths], [path.stem for path in paths]]


def _listed_rows(spellings: list[list[str]], table: Table, column: int) -> np.ndarray:
    """Return each document's row in a table of labels, or -1."""
    ids = pd.Index(table.text(column), dtype=object)
    found = [locate(ids, spelling) for spelling in spellings if ids.is_unique]
    return max(found, key=lambda rows: (rows >= 0).sum(), default=np.array([-1]))


def _holding(spellings: list[list[str]], table: Table, candidates: list[int]) -> int | None:
    listing = (at for at in candidates if (_listed_rows(spellings, table, at) >= 0).any())
    return next(listing, None) if table.width > 1 else None


def _join(
    documents: pd.DataFrame, spellings: list[list[str]], found: Columns
) -> tuple[pd.DataFrame, Columns]:
    """Return the documents that a table of labels lists, and its rows in their order."""
    table = found.table
    if not spellings or "id" not in found:
        if len(table) != len(documents):
            raise table.error(
                f"there are {count(len(table), 'label')} for {count(len(documents), 'document')}."
            )
        return documents, found
    rows = _listed_rows(spellings, table, found["id"])
    if not (listed := rows >= 0).any():
        raise table.error(
            f"the ids here ({examples(table.text(found['id'])[:3])}) must differ from each other, and be "
            f"those of the documents ({examples(documents['id'][:3])})."
        )
    if not listed.all():
        note(f"left out {count(int((~listed).sum()), 'document')} not listed here.", file=table.name)
    if unused := len(table) - len(np.unique(rows[listed])):
        note(f"left out {count(unused, 'label')} without a document.", file=table.name)
    return documents[listed], replace(found, table=table.take(rows[listed]))


def _with_labels(documents: pd.DataFrame, found: Columns) -> pd.DataFrame:
    table, at, marks = found.table, found["label"], read_marks(found)
    if marks is None or "train" not in marks:
        marks = np.full(len(table), "train") if marks is None else np.where(marks == "none", "train", marks)
    written = pd.Series(table.text(at))
    meanings = class_meanings([cell for cell in written.unique() if cell], plural=False)
    # A document has one class, so a cell that lists several names a class of its own.
    classes = written.map({cell: found[0] if len(found) == 1 else cell for cell, found in meanings.items()})
    if classes.isna().all():
        raise table.error(f"the column {table.names[at]!r} holds no classes.")
    notes = near_twins(pd.Index(classes.dropna().unique()))
    if (blank := classes.isna()).any():
        gaps = examples(written[blank].unique())
        notes.insert(0, f"left out {count(int(blank.sum()), 'row')} without a label ({gaps}).")
    tell(table.name, notes)
    rows = documents.assign(label=classes.to_numpy(), split=marks).dropna(subset="label")
    rows.attrs["columns"] = found.names() | documents.attrs.get("columns", {})
    return rows.reset_index(drop=True)


def _from_folder(folder: Path, labelled: bool, encoding: str | None) -> pd.DataFrame:
    paths = [path.relative_to(folder) for path in sorted(folder.rglob("*")) if path.is_file()]
    paths = [path for path in paths if not any(part.startswith((".", "__MACOSX")) for part in path.parts)]
    readable = [path for path in paths if path.suffix.lower() not in _NOT_TEXT]
    if len(readable) < len(paths):
        note(f"left out {count(len(paths) - len(readable), 'file')} of other kinds than text.", file=folder)
    tops = {path.parts[0].lower() for path in readable if len(path.parts) > 2}
    parted = bool(tops) and tops <= _PART_FOLDERS.keys()
    if labelled:
        loose = [path for path in readable if len(path.parts) < 2 + parted]
        readable = [path for path in readable if len(path.parts) >= 2 + parted]
        if loose:
            note(f"left out what is in no class's folder: {examples(loose)}.", file=folder)
    if not readable:
        remedy = (
            "Put each class's text files in a subfolder named after it." if labelled else "Check the folder."
        )
        raise InputError(f"there are no documents here. {remedy}", file=folder)
    texts = [open_source(folder / path).text(encoding) for path in readable]
    documents = pd.DataFrame({"id": [path.as_posix() for path in readable], "text": texts})
    if not labelled:
        return documents
    parts = [_PART_FOLDERS[path.parts[0].lower()] if parted else "train" for path in readable]
    return documents.assign(label=[path.parts[parted] for path in readable], split=parts)
