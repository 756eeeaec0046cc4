"""The TU format (Morris et al., 2020): many graphs, in one file for each of their parts."""

import io
import zipfile
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd

from hoplearn.core.errors import InputError
from hoplearn.core.notes import note
from hoplearn.core.wording import count, examples
from hoplearn.graph.graph import EdgeData, Graph
from hoplearn.io.codes import numbered
from hoplearn.io.sources import DAMAGED_ARCHIVE, Source, open_source
from hoplearn.io.tables import Table, read_table

_PARTS = (
    *("A", "graph_indicator", "graph_labels", "graph_attributes"),
    *("node_labels", "node_attributes", "edge_labels", "edge_attributes"),
)


def tu_files(path: Path) -> dict[str, Source]:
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


def read_tu(path: Path, files: dict[str, Source]) -> tuple[list[Graph], dict[str, Table]]:
    """Return the graphs, and each part's table. The graphs' own labels are left to the caller."""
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
    lengths = {"graph": len(sizes), "node": len(owners), "edge": len(ends)}
    for part, table in tables.items():
        each = part.partition("_")[0]
        if part.endswith(("labels", "attributes")) and len(table) != lengths[each]:
            raise table.error(f"it has {count(len(table), 'row')} for {count(lengths[each], each)}.")
    order = np.argsort(owners, kind="stable")
    ends = np.argsort(order)[ends.T]
    whole = Graph.from_positions(numbered(len(owners), 1)[order], *ends)
    assert whole.counts is not None
    if whole.counts.merged not in (0, whole.counts.kept):
        note(f"{count(whole.counts.read, 'edge')} read: {whole.counts.merged:,} repeat a pair.", file=path)
    whole.node_data = _attributes(tables, "node", len(owners)).iloc[order].set_axis(whole.nodes)
    if (table := _attributes(tables, "edge", lengths["edge"])).shape[1]:
        by_end = np.argsort(ends[0], kind="stable")
        whole.edge_data = EdgeData(ends[:, by_end], table.iloc[by_end])
    graphs = [_block(whole, stop - size, stop) for size, stop in zip(sizes, sizes.cumsum(), strict=True)]
    return graphs, tables


def _whole_numbers(table: Table, width: int, highest: int) -> np.ndarray:
    """Return a TU file's numbers, counted from 0."""
    if table.width != width:
        raise table.error(f"it should have {count(width, 'column')}, not {table.width}.")
    numbers = table.matrix()
    if (wrong := ((numbers < 1) | (numbers > highest) | (numbers % 1 != 0)).any(axis=1)).any():
        raise table.error(f"expected whole numbers from 1 to {highest:,}.", int(wrong.argmax()))
    return numbers.astype(np.int64) - 1


def _attributes(tables: dict[str, Table], owner: str, n_rows: int) -> pd.DataFrame:
    """Return the labels and attributes of every "node" or "edge"."""
    data, labels = pd.DataFrame(index=range(n_rows)), tables.get(f"{owner}_labels")
    if (attributes := tables.get(f"{owner}_attributes")) is not None:
        data = pd.DataFrame(attributes.matrix()).add_prefix("attribute_")
    if labels is not None:
        for column in range(labels.width):
            data.insert(column, f"label_{column}" if column else "label", labels.ids(column))
    return data


def _block(whole: Graph, start: int, stop: int) -> Graph:
    """Cut a part out of a graph whose parts lie one after another."""
    rows = whole.node_data.iloc[start:stop]
    graph = Graph.trusted(whole.adjacency[start:stop, start:stop], rows.index, False, rows)
    if (edges := whole.edge_data) is not None:
        own = slice(*np.searchsorted(edges.ends[0], (start, stop)))
        graph.edge_data = EdgeData(edges.ends[:, own] - start, edges.table.iloc[own])
    return graph
