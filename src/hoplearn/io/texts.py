"""Documents and their classes: from a table, a folder a class, or a file with a document a line."""

import json
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Unpack

import pandas as pd
import pyarrow.compute as pc

from hoplearn.core.errors import InputError, examples
from hoplearn.graph import names
from hoplearn.graph.ids import locate
from hoplearn.io.codes import near_twins
from hoplearn.io.grid import count
from hoplearn.io.labels import class_meanings
from hoplearn.io.options import ReadOptions
from hoplearn.io.roles import Roles, read_split, role_names, spoken_names
from hoplearn.io.sources import Source, open_source, tell
from hoplearn.io.tables import Column, Table, TableSource, read_table

_TEXT = (
    *("text", "texts", "content", "body", "document", "review", "review text", "message", "sentence"),
    *("comment", "tweet", "abstract", "description", "文本", "内容", "正文", "评论"),
)
_LABEL = (*names.LABEL[:8], "sentiment", "topic", "intent", "标签", "类别", "分类", *names.LABEL[8:])
_ID = ("id", "doc id", "document id", "text id", "file", "filename", "path")
_EXPECTED = (*_TEXT, *_LABEL, *_ID, *names.SPLIT)
_DELIMITED = (".csv", ".tsv", ".tab")
_SHEETS = (".xlsx", ".xls", ".ods", ".parquet")
_JSON = (".json", ".jsonl", ".ndjson")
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
    columns: Roles | None = None,
    **options: Unpack[ReadOptions],
) -> pd.DataFrame:
    """Read documents as the columns ``id``, ``text``, ``label`` and ``split``.

    Parameters
    ----------
    source
        A table or JSON records; a folder with a subfolder for each class, perhaps under ``train`` and
        ``test``; or, with ``labels`` or without ``labelled``, any folder or a file with one document a line.
    text, label, split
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
    earlier, encoding, own_labels = columns or {}, options.get("encoding"), labelled and labels is None
    wanted = [] if text is None else [text] if isinstance(text, str | int) else list(text)
    expected = [*_EXPECTED, *spoken_names(earlier, *wanted, label, split)]
    opened, may_be_plain = _open(source, encoding), not own_labels and not wanted
    if isinstance(opened, Path):
        documents = _from_folder(opened, own_labels, encoding)
    elif isinstance(opened, Source) and may_be_plain and _is_plain(opened, earlier, options):
        lines = opened.text(encoding).rstrip("\r\n").split("\n")
        documents = pd.DataFrame({"id": range(1, len(lines) + 1), "text": [line.strip() for line in lines]})
    else:
        table = read_table(opened, expected, **options)
        taken = [table.column(one) for one in (label, split) if one is not None and own_labels]
        id_at = _id_column(table)
        text_at = [*map(table.column, wanted)] or _text_columns(table, [*taken, id_at], earlier)
        ids = table.lines if id_at is None or id_at in text_at else table.text(id_at)
        texts = zip(*map(table.text, text_at), strict=True)
        documents = pd.DataFrame({"id": ids, "text": list(map(" ".join, texts))})
        documents.attrs["columns"] = role_names(table, text=text_at)
        if own_labels:
            return _with_labels(documents, table, text_at, label, split, earlier)
    if labels is None:
        return documents
    table = read_table(labels, expected, encoding=encoding, assume_header=False)
    return _with_labels(*_join(documents, table), label, split, earlier)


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


def _is_plain(source: Source, earlier: Roles, options: ReadOptions) -> bool:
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
    return not fits or names.find_name(first, [*_TEXT, *earlier.get("text", ())]) is None


def _id_column(table: Table) -> int | None:
    """Return the column with a usual name, else one such as ticket_id whose cells all differ."""
    if (named := table.find(*_ID)) is not None:
        return named
    ending = (
        at for at, name in enumerate(table.names) if table.has_header and names.key(name).endswith("id")
    )
    return next((at for at in ending if len(table.codes([at])[1]) == len(table)), None)


def _text_columns(table: Table, taken: list[int | None], earlier: Roles) -> list[int]:
    """Return the columns that held the texts before, else the likeliest one."""
    before = {name: table.find(name) for name in earlier.get("text", ())}
    found = [at for at in before.values() if at is not None] or [_text_column(table, taken)]
    if len(before) > 1 and (absent := [name for name, at in before.items() if at is None]):
        tell(table.name, [f"the model also read {examples(absent)}, which this table lacks."])
    return found


def _text_column(table: Table, taken: list[int | None]) -> int:
    """Return the column with a usual name, else the one with the most text."""
    if (named := table.find(*_TEXT)) is not None and named not in taken:
        return named
    others = [*taken, table.find(*_LABEL[:4]), table.find("split")]
    free = [column for column in range(table.width) if column not in others]
    if not free or (table.grid.separator == " " and table.width > 2):
        raise table.error(
            "no column of texts was found. Name it with --text, and separate columns with commas or tabs."
        )
    return max(free, key=lambda column: pc.sum(pc.binary_length(table.cells(column))).as_py() or 0)


def _join(documents: pd.DataFrame, table: Table) -> tuple[pd.DataFrame, Table, list[int]]:
    """Return the documents that a table of labels lists, its rows in their order, and its column of ids."""
    named = table.find(*_ID)
    if documents["id"].dtype.kind not in "iu" and table.width > 1:  # Line numbers are no ids.
        paths = [PurePosixPath(one) for one in documents["id"]]
        spellings = [documents["id"], [path.name for path in paths], [path.stem for path in paths]]
        for at in range(table.width) if named is None else [named]:
            if not (ids := pd.Index(table.text(at), dtype=object)).is_unique:
                continue
            rows = max((locate(ids, spelling) for spelling in spellings), key=lambda rows: (rows >= 0).sum())
            if (found := rows >= 0).any():
                if not found.all():
                    tell(table.name, [f"left out {count(int((~found).sum()), 'document')} not listed here."])
                return documents[found], table.take(rows[found]), [at]
        if named is not None:
            raise table.error(
                f"the ids here ({examples(table.text(named)[:3])}) must differ from each other, and be those "
                f"of the documents ({examples(documents['id'][:3])})."
            )
    if len(table) != len(documents):
        raise table.error(f"there are {count(len(table), 'label')} for {count(len(documents), 'document')}.")
    return documents, table, []


def _with_labels(
    documents: pd.DataFrame,
    table: Table,
    taken: list[int],
    label: Column | None,
    split: Column | None,
    earlier: Roles,
) -> pd.DataFrame:
    at = table.find(*earlier.get("label", ())) if label is None else table.column(label)
    split_at, parts = read_split(table, split, taken if at is None else [*taken, at])
    at = _label_column(table, [*taken, split_at]) if at is None else at
    if at in taken:
        raise table.error("one column is named for both the texts and the labels. Give each its own.")
    written = pd.Series(table.text(at))
    meanings = class_meanings([cell for cell in written.unique() if cell], plural=False)
    # A document has one class, so a cell that lists several names a class of its own.
    classes = written.map({cell: found[0] if len(found) == 1 else cell for cell, found in meanings.items()})
    if classes.isna().all():
        raise table.error(f"the column {table.names[at]!r} holds no classes.")
    notes = near_twins(pd.Index(classes.dropna().unique()))
    if (blank := classes.isna()).any():
        marks = examples(written[blank].unique())
        notes.insert(0, f"left out {count(int(blank.sum()), 'row')} without a label ({marks}).")
    tell(table.name, notes)
    rows = documents.assign(label=classes.to_numpy(), split=parts).dropna(subset="label")
    rows.attrs["columns"] = documents.attrs.get("columns", {}) | role_names(table, label=[at])
    return rows.reset_index(drop=True)


def _label_column(table: Table, taken: list[int | None]) -> int:
    """Return the column with a usual name, else the only one whose values repeat."""
    if (named := table.find(*_LABEL)) is not None and named not in taken:
        return named
    free = [column for column in range(table.width) if column not in (*taken, _id_column(table))]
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
