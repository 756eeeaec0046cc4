"""Many graphs at once: the TU format, or a folder of graph files."""

import contextvars
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePath
from typing import Literal

import numpy as np
import pandas as pd

from hoplearn.core.errors import InputError
from hoplearn.core.files import expanded
from hoplearn.core.notes import note
from hoplearn.core.wording import count, examples
from hoplearn.graph.graph import Graph
from hoplearn.io.classes import read_classes
from hoplearn.io.datasets import dataset_name
from hoplearn.io.joining import JoinedLabels, join_labels
from hoplearn.io.kinds import fits, holds_numbers, split_part
from hoplearn.io.options import ReadOptions
from hoplearn.io.roles import LABEL
from hoplearn.io.schema import Names, only
from hoplearn.io.tables import Column, Table
from hoplearn.io.tu import read_tu, tu_files

LabelsAs = Literal["classes", "numbers", "nothing"] | None

_NOT_GRAPHS = (".md", ".png", ".svg", ".html", ".hop", ".pdf", ".py")
_MAX_FILES_NOTED = 3


@dataclass(frozen=True)
class LabelRequest:
    """The columns that a user has `given`, those that a model has `known`, and how to read the labels."""

    given: Mapping[str, Column | None]
    known: Names
    labels_as: LabelsAs


@dataclass(frozen=True)
class GraphSet:
    """Graphs, and what their folder says about them.

    Attributes
    ----------
    classes, split
        Each graph's class or, as a float, its number; and its part of the user's split. None if the folder
        does not say.
    columns
        The names of the columns that were read from a table of labels, by role.
    """

    graphs: list[Graph]
    classes: np.ndarray | None = None
    split: np.ndarray | None = None
    columns: dict[str, list[str]] = field(default_factory=dict)

    @property
    def has_numbers(self) -> bool:
        """Whether the labels are numbers to predict, and not classes."""
        return self.classes is not None and self.classes.dtype.kind == "f"


def folder_marks(paths: Sequence[PurePath]) -> np.ndarray | None:
    """Return each file's part of a split into top folders such as train and test. None if there is none.

    Examples
    --------
    >>> folder_marks([PurePath("train/cat/1.txt"), PurePath("val/dog/2.txt")]).tolist()
    ['train', 'validation']
    >>> folder_marks([PurePath("train/1.txt"), PurePath("bus/2.txt")]) is None
    True
    """
    marks = [(split_part(path.parts[0]) or "none") if len(path.parts) > 1 else "none" for path in paths]
    with_subfolders = {mark for mark, path in zip(marks, paths, strict=True) if len(path.parts) > 2}
    if {"train", "test"} <= set(marks) or (with_subfolders and "none" not in with_subfolders):
        return np.array(marks, object)
    return None


def is_collection(path: str | Path) -> bool:
    """Tell whether a path is a folder, or a zip of a TU folder. A dataset's name is neither."""
    if dataset_name(path):
        return False
    path = expanded(path)
    return os.path.isdir(path) or (path.suffix.lower() == ".zip" and bool(tu_files(path)))  # noqa: PTH112


def read_collection(
    path: Path, read: Callable[[Path], Graph], wanted: LabelRequest, options: ReadOptions
) -> GraphSet:
    """Return the graphs at a path; `read` reads one graph's file."""
    files, named = tu_files(path), {role for role, column in wanted.given.items() if column is not None}
    if "graph_attributes" in files:
        named.discard("label")
    if named and (files or not any(map(_is_table, path.rglob("*")))):
        raise InputError(
            "there is no labels.csv, so no column of it can be named. Add that table.", file=path
        )
    if files:
        return _tu_set(*read_tu(path, files), wanted)
    if not path.is_dir():
        return GraphSet([read(path)])
    found = sorted(
        file
        for file in path.rglob("*")
        if file.is_file()
        and not any(part.startswith(".") for part in file.relative_to(path).parts)
        and file.suffix.lower() not in _NOT_GRAPHS
        and not file.name.lower().startswith(("readme", "license"))
    )
    tables = [file for file in found if _is_table(file)]
    members = [file for file in found if file not in tables]
    if not members:
        raise InputError(
            "the folder holds neither graph files nor a TU set (NAME_A.txt and so on).", file=path
        )
    # In a context of its own, a file's notes reach only its graph. There may be thousands of files.
    graphs = [contextvars.Context().run(read, file) for file in members]
    noted = [graph for graph in graphs if graph.reading["notes"]]
    for graph in noted[:_MAX_FILES_NOTED]:
        for sentence in graph.reading["notes"]:
            note(sentence, file=graph.source)
    if more := len(noted[_MAX_FILES_NOTED:]):
        note(f"there are notes on {count(more, 'more file')}. `hoplearn info FILE` shows them.", file=path)
    inside = [file.relative_to(path) for file in members]
    marks = folder_marks(inside)
    if wanted.labels_as == "nothing":
        return GraphSet(graphs)
    if not tables:
        folders = [file.parts[0 if marks is None else 1 : -1] for file in inside]
        classes = np.array([parts[0] for parts in folders], object) if all(folders) else None
        return GraphSet(graphs, classes, marks)
    joined = _listed_labels(tables[0], [[file.as_posix()] for file in inside], wanted, options)
    return GraphSet(graphs, joined.classes, marks if joined.split is None else joined.split, joined.columns)


def _is_table(file: Path) -> bool:
    return file.name.lower().split(".")[0] in ("labels", "classes")


def _listed_labels(
    file: Path, names: list[list[str]], wanted: LabelRequest, options: ReadOptions
) -> JoinedLabels:
    """Read a table with a row for each graph's file."""

    def choose(table: Table, candidates: list[int]) -> int | None:
        varied = [at for at in candidates if len(table.codes([at])[1]) > 1] or candidates
        usable = (
            at for at in varied if fits(table, at, "category") or _are_numbers(table, at, wanted.labels_as)
        )
        return only(table, list(usable))

    def read(table: Table, column: int) -> np.ndarray:
        as_numbers = _are_numbers(table, column, wanted.labels_as)
        return table.numbers(column, missing=True) if as_numbers else read_classes(table, column)

    role = replace(LABEL, aliases=(*LABEL.aliases, "value"), kind="id", choose=choose)
    if wanted.labels_as == "numbers":
        role = replace(LABEL.also("value"), kind="number")
    joined = join_labels(
        file,
        names,
        "graph",
        label_role=role,
        read=read,
        given=wanted.given,
        remembered=wanted.known,
        **options,
    )
    if missing := [own[0] for own, label in zip(names, joined.classes, strict=True) if pd.isna(label)]:
        raise InputError(
            f"no label is given for {examples(missing)}. Add a row of file and label.", file=file
        )
    return replace(joined, classes=pd.Series(joined.classes).infer_objects().to_numpy())


def _tu_set(graphs: list[Graph], tables: dict[str, Table], wanted: LabelRequest) -> GraphSet:
    """Take the graphs' labels or, if there are none or numbers are asked for, their attributes."""
    labels, attributes = tables.get("graph_labels"), tables.get("graph_attributes")
    column = wanted.given["label"] or wanted.known.get("attribute", [None])[0]
    table = labels or attributes
    if attributes and (wanted.labels_as == "numbers" or column):
        table = attributes
    elif labels and attributes and wanted.labels_as is None:
        attributes.note("not used, as the graphs have classes. To predict these, pass --as numbers.")
    if table is None or wanted.labels_as == "nothing":
        return GraphSet(graphs)
    if table is attributes and table.width > 1 and not column:
        return GraphSet(graphs, table.matrix())
    at = table.column(column) if column and table is attributes else 0
    read = {"attribute": [str(at + 1)]} if table is attributes else {}
    texts = table.text(at)
    whole = pd.Series(texts).str.fullmatch(r"-?\d{1,18}").all()
    by_format: LabelsAs = "numbers" if table is attributes else "classes" if whole else None
    if _are_numbers(table, at, wanted.labels_as or by_format):
        return GraphSet(graphs, table.numbers(at), columns=read)
    return GraphSet(graphs, texts.astype(np.int64) if whole else texts, columns=read)


def _are_numbers(table: Table, column: int, labels_as: LabelsAs) -> bool:
    if labels_as is not None or table.kind(column) != "number":
        return labels_as == "numbers"
    cells = pd.Series(table.text(column)).str.replace(",", ".")  # A decimal comma is read later, with care.
    return holds_numbers(pd.to_numeric(cells, errors="coerce").dropna())
