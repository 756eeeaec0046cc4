"""Documents and their classes: from a table, a folder per class, or a file with a document per line."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Unpack

import pandas as pd
import pyarrow.compute as pc

from hoplearn.core.errors import InputError
from hoplearn.core.files import expanded
from hoplearn.core.notes import note
from hoplearn.core.wording import count, examples
from hoplearn.graph import names
from hoplearn.io.classes import read_classes
from hoplearn.io.folders import folder_marks
from hoplearn.io.joining import join_labels
from hoplearn.io.options import ReadOptions
from hoplearn.io.roles import LABEL, SPLIT, read_marks
from hoplearn.io.schema import Columns, Names, Role, only, read_columns
from hoplearn.io.sources import Source, open_source
from hoplearn.io.tables import Column, Table, TableSource


def _longest(table: Table, candidates: list[int]) -> int | None:
    if table.separator == " " and table.width > 2:  # Each word has a column of its own.
        return None
    return max(candidates, key=lambda column: pc.sum(pc.binary_length(table.cells(column))).as_py() or 0)


def _named_as_id(table: Table, candidates: list[int]) -> int | None:
    return next((at for at in candidates if names.key(table.names[at]).endswith("id")), None)


def _repeating(table: Table, candidates: list[int]) -> int | None:
    repeating = [at for at in candidates if 1 < len(table.codes([at])[1]) <= len(table) / 2]
    return only(table, repeating or candidates)


_TEXT_NAMES = (
    *("texts", "content", "body", "document", "review", "review text", "message", "sentence"),
    *("comment", "tweet", "abstract", "description"),
)
_ID_NAMES = ("doc id", "document id", "text id", "file", "filename", "path")
ID = Role("id", _ID_NAMES, "key", required=False, choose=_named_as_id)
TEXT = Role("text", _TEXT_NAMES, "id", choose=_longest)
CLASS = replace(
    LABEL, aliases=(*LABEL.aliases[:8], "sentiment", "topic", "intent", *LABEL.aliases[8:]), choose=_repeating
)

_FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__([^\s,;]+)(?!\S)")
_DELIMITED = (".csv", ".tsv", ".tab")
_SHEETS = (".xlsx", ".xls", ".ods", ".parquet")
_JSON = (".json", ".jsonl", ".ndjson")
_NOT_TEXT = (".pdf", ".doc", ".docx", ".xlsx", ".png", ".jpg", ".jpeg", ".gif", ".db", ".hop", ".parquet")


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
        A table, JSON records, or fastText's lines of ``__label__class text``; a folder with a subfolder
        for each class, perhaps under ``train`` and ``test``; or, with ``labels`` or without ``labelled``,
        any folder or a file with one document per line.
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
    opened = _open(source, encoding)
    if isinstance(opened, Path):
        documents = _from_folder(opened, own_labels, encoding)
    elif isinstance(opened, Source) and not text and _is_lines(opened, own_labels, columns or {}, options):
        documents = _from_lines(opened, own_labels, encoding)
    else:
        schema = [ID, SPLIT, TEXT, CLASS] if own_labels else [ID, TEXT]
        given = {"id": id, "text": text} | ({"label": label, "split": split} if own_labels else {})
        documents = _from_table(read_columns(opened, schema, given, columns, **options))
    if labels is not None:
        ids = [[one] if isinstance(one, str) else [] for one in documents["id"]]  # Line numbers are no ids.
        named = {"label": label, "split": split}
        joined = join_labels(
            labels,
            ids,
            "document",
            ordered=True,
            label_role=CLASS,
            given=named,
            remembered=columns,
            **options,
        )
        documents["label"], documents["split"] = joined.classes, joined.split
        documents.attrs["columns"] = joined.columns | documents.attrs.get("columns", {})
    return _labelled_only(documents) if "label" in documents else documents


def _labelled_only(documents: pd.DataFrame) -> pd.DataFrame:
    """Leave out the documents without a class. Unless some are marked for training, the unmarked ones are."""
    marks = documents["split"].fillna("none")
    documents["split"] = marks if (marks == "train").any() else marks.replace("none", "train")
    if blank := int(documents["label"].isna().sum()):
        note(f"Left out {count(blank, 'row')} without a label.")
    if several := sum("|" in str(label) for label in documents["label"]):
        note(f"Each combination of labels, such as 'a|b', is one class. Texts with several: {several:,}.")
    return documents.dropna(subset="label").reset_index(drop=True)


def _open(source: TableSource, encoding: str | None) -> Path | Source | pd.DataFrame:
    """Return a folder's path, a file's content, or records as a DataFrame."""
    if isinstance(source, pd.DataFrame):
        return source
    if not isinstance(source, Source) and (folder := expanded(source)).is_dir():
        return folder
    file = open_source(source)
    return _records(file, encoding) if file.ending in _JSON else file


def _records(source: Source, encoding: str | None) -> pd.DataFrame:
    """Read a JSON list of records, or one record per line."""
    content = source.text(encoding).strip()
    lines = filter(str.strip, content.split("\n"))
    try:
        records = json.loads(content) if content.startswith("[") else [json.loads(line) for line in lines]
    except (ValueError, RecursionError):
        records = []
    if not records or not all(isinstance(record, dict) for record in records):
        raise source.error('expected a JSON list of records such as {"text": "..."}, or one record per line.')
    return pd.DataFrame(records, dtype=object)


def _is_lines(source: Source, labelled: bool, earlier: Names, options: ReadOptions) -> bool:
    """Tell a document per line from a table, whose ending, header or separators give it away."""
    if source.ending in _SHEETS or options.get("separator") or options.get("header"):
        return False
    if _FASTTEXT_LABEL.match(source.data[:1000].decode("utf-8-sig", "ignore").lstrip()):
        return True
    if labelled:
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


def _from_lines(source: Source, labelled: bool, encoding: str | None) -> pd.DataFrame:
    """Read a document per line. The labels of fastText's format are no part of a text."""
    content = source.text(encoding).rstrip("\r\n")
    lines = content.split("\n" if "\n" in content else "\r")
    texts = [(_FASTTEXT_LABEL.sub("", line) if "__label__" in line else line).strip() for line in lines]
    documents = pd.DataFrame({"id": range(1, len(lines) + 1), "text": texts})
    if not labelled:
        return documents
    classes = [sorted(set(_FASTTEXT_LABEL.findall(line))) for line in lines]
    return documents.assign(label=["|".join(own) or None for own in classes], split="train")


def _from_table(found: Columns) -> pd.DataFrame:
    texts = zip(*map(found.table.text, found.positions["text"]), strict=True)
    ids = found.table.text(found["id"]) if "id" in found else found.table.lines
    documents = pd.DataFrame({"id": ids, "text": list(map(" ".join, texts))})
    documents.attrs["columns"] = found.names()
    if "label" not in found:
        return documents
    return documents.assign(label=read_classes(found.table, found["label"]), split=read_marks(found))


def _from_folder(folder: Path, labelled: bool, encoding: str | None) -> pd.DataFrame:
    paths = [path.relative_to(folder) for path in sorted(folder.rglob("*")) if path.is_file()]
    paths = [path for path in paths if not any(part.startswith((".", "__MACOSX")) for part in path.parts)]
    readable = [path for path in paths if path.suffix.lower() not in _NOT_TEXT]
    if len(readable) < len(paths):
        note(f"left out {count(len(paths) - len(readable), 'non-text file')}.", file=folder)
    parted = folder_marks(readable) is not None
    if labelled:
        loose = [path for path in readable if len(path.parts) < 2 + parted]
        readable = [path for path in readable if len(path.parts) >= 2 + parted]
        if loose:
            note(f"left out the files outside the classes' folders: {examples(loose)}.", file=folder)
    if not readable:
        remedy = "Put each class's files in a subfolder named after it." if labelled else "Check the folder."
        raise InputError(f"there are no documents here. {remedy}", file=folder)
    texts = [open_source(folder / path).text(encoding) for path in readable]
    documents = pd.DataFrame({"id": [path.as_posix() for path in readable], "text": texts})
    if not labelled:
        return documents
    parts = folder_marks(readable) if parted else "train"
    return documents.assign(label=[path.parts[parted] for path in readable], split=parts)
