"""Many graphs at once: the TU format, or a folder of graph files."""

import contextvars
import io
import itertools
import os
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePath, PurePosixPath

import numpy as np
import pandas as pd

from hoplearn.core.errors import InputError
from hoplearn.core.notes import note
from hoplearn.core.wording import count, examples
from hoplearn.graph.graph import Graph
from hoplearn.io.codes import numbered
from hoplearn.io.datasets import dataset_name
from hoplearn.io.joining import join_labels
from hoplearn.io.kinds import split_part
from hoplearn.io.options import ReadOptions
from hoplearn.io.schema import Given, Names
from hoplearn.io.sources import DAMAGED_ARCHIVE, Source, open_source
from hoplearn.io.tables import Table, read_table

_PARTS = ("A", "graph_indicator", "graph_labels", "node_labels", "node_attributes")
_NOT_GRAPHS = (".md", ".png", ".svg", ".html", ".hop", ".pdf", ".py")
_MAX_FILES_NOTED = 3


@dataclass(frozen=True)
class GraphSet:
    """Graphs, and what their folder says about them.

    Attributes
    ----------
    classes, split
        Each graph's class, and its part of the user's split. None if the folder does not say.
    columns
        The names of the columns that were read from a table of labels, by role.
    """

    graphs: list[Graph]
    classes: np.ndarray | None = None
    split: np.ndarray | None = None
    columns: dict[str, list[str]] = field(default_factory=dict)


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
    return os.path.isdir(path) or (str(path).lower().endswith(".zip") and bool(_tu_files(Path(path))))  # noqa: PTH112


def read_collection(
    path: Path, read: Callable[[Path], Graph], given: Given, remembered: Names | None, options: ReadOptions
) -> GraphSet:
    """Return the graphs at a path; `read` reads one graph's file. The columns are those of labels.csv."""
    if any(column is not None for column in given.values()) and not any(map(_is_table, path.rglob("*"))):
        raise InputError("a column is named, but there is no labels.csv. Add one.", file=path)
    if files := _tu_files(path):
        return _read_tu(path, files)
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
        note(f"`info` shows the notes on {count(more, 'more file')}.", file=path)
    inside = [file.relative_to(path) for file in members]
    marks = folder_marks(inside)
    if not tables:
        folders = [file.parts[0 if marks is None else 1 : -1] for file in inside]
        classes = np.array([parts[0] for parts in folders], object) if all(folders) else None
        return GraphSet(graphs, classes, marks)
    names = [[file.as_posix()] for file in inside]
    joined = join_labels(tables[0], names, "graph", given=given, remembered=remembered, **options)
    if missing := [own[0] for own, found in zip(names, joined.classes, strict=True) if found is None]:
        raise InputError(
            f"no class is given for {examples(missing)}. Add a row of file and class.", file=tables[0]
        )
    return GraphSet(graphs, joined.classes, marks if joined.split is None else joined.split, joined.columns)


def _is_table(file: Path) -> bool:
    return file.name.lower().split(".")[0] in ("labels", "classes")


def _tu_files(path: Path) -> dict[str, Source]:
    """Return the parts of a TU set in a folder or a zip, or nothing if it holds none."""
    try:
        if path.is_dir():
            names = [str(file) for pattern in ("*", "*/*") for file in sorted(path.glob(f"{pattern}.txt*"))]
        elif path.suffix.lower() == ".zip" and (whole := open_source(path)).data.startswith(b"PK"):
            archive = zipfile.ZipFile(io.BytesIO(whole.data))
            names = [name for name in archive.namelist() if not name.startswith("__MACOSX")]
        else:
            return {}
        plain = {name.lower().removesuffix(".gz"): name for name in names}
        stems = [
            name.removesuffix("graph_indicator.txt") for name in plain if name.endswith("graph_indicator.txt")
        ]
        if len(stems) > 1:
            sets = examples(PurePosixPath(stem).name.rstrip("_") for stem in stems)
            raise InputError(f"it holds several TU sets ({sets}). Name the folder of one.", file=path)
        found = {part: plain.get(f"{stem}{part.lower()}.txt") for stem in stems for part in _PARTS}
        return {
            part: open_source(name) if path.is_dir() else Source(f"{path}/{name}", ".txt", archive.read(name))
            for part, name in found.items()
            if name is not None
        }
    except InputError:
        raise
    except DAMAGED_ARCHIVE as error:
        raise InputError(f"it cannot be read ({error}).", file=path) from None


def _read_tu(path: Path, files: dict[str, Source]) -> GraphSet:
    if "A" not in files:
        raise InputError("the TU set lacks its edges, NAME_A.txt.", file=path)
    tables = {part: read_table(file, header=False, totals=False) for part, file in files.items()}
    owners = _whole_numbers(tables["graph_indicator"], 1, len(tables["graph_indicator"]))[:, 0]
    ends = _whole_numbers(tables["A"], 2, len(owners))
    if (across := owners[ends[:, 0]] != owners[ends[:, 1]]).any():
        raise tables["A"].error("this edge joins nodes of two different graphs.", int(across.argmax()))
    sizes = np.bincount(owners)
    if not sizes.all():
        raise tables["graph_indicator"].error(f"graph {sizes.argmin() + 1:,} has no nodes.")
    for part, table in tables.items():
        expected, each = (len(sizes), "graph") if part == "graph_labels" else (len(owners), "node")
        if part != "A" and len(table) != expected:
            raise table.error(f"it has {count(len(table), 'row')} for {count(expected, each)}.")
    order = np.argsort(owners, kind="stable")
    place = np.argsort(order)
    whole = Graph.from_positions(numbered(len(owners), 1)[order], *place[ends.T])
    data = _node_data(tables).iloc[order].set_axis(whole.nodes)
    assert whole.counts is not None
    if whole.counts.merged not in (0, whole.counts.kept):
        note(f"{count(whole.counts.read, 'edge')} read: {whole.counts.merged:,} merged.", file=path)
    graphs = _blocks(whole, data, np.cumsum(sizes).tolist())
    if "graph_labels" not in tables:
        return GraphSet(graphs)
    classes = tables["graph_labels"].text(0)
    whole_numbers = pd.Series(classes).str.fullmatch(r"-?\d{1,18}").all()
    return GraphSet(graphs, classes.astype(np.int64) if whole_numbers else classes)


def _whole_numbers(table: Table, width: int, highest: int) -> np.ndarray:
    """Return a TU file's numbers, counted from 0."""
    if table.width != width:
        raise table.error(f"it should have {count(width, 'column')}, not {table.width}.")
    numbers = table.matrix()
    if (wrong := ((numbers < 1) | (numbers > highest) | (numbers % 1 != 0)).any(axis=1)).any():
        raise table.error(f"expected whole numbers from 1 to {highest:,}.", int(wrong.argmax()))
    return numbers.astype(np.int64) - 1


def _node_data(tables: dict[str, Table]) -> pd.DataFrame:
    data = pd.DataFrame(index=range(len(tables["graph_indicator"])))
    if "node_attributes" in tables:
        data = pd.DataFrame(tables["node_attributes"].matrix()).add_prefix("attribute_")
    for column in range(tables["node_labels"].width) if "node_labels" in tables else ():
        data.insert(column, f"label_{column}" if column else "label", tables["node_labels"].ids(column))
    return data


def _blocks(whole: Graph, data: pd.DataFrame, stops: list[int]) -> list[Graph]:
    """Cut a graph whose parts lie one after another into those parts."""
    graphs = []
    for start, stop in itertools.pairwise([0, *stops]):
        rows = data.iloc[start:stop]
        graphs.append(Graph.trusted(whole.adjacency[start:stop, start:stop], rows.index, False, rows))
    return graphs
