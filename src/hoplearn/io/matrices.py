"""Matrix Market, SciPy and NumPy files, as matrices and as graphs."""

import io
import json
import re
import warnings
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from hoplearn.core.errors import InputError
from hoplearn.graph.graph import Graph
from hoplearn.io.codes import numbered
from hoplearn.io.records import Edges, Request, check_claim
from hoplearn.io.sources import Source

_BANNER = re.compile(
    r"\s*%+\s*MatrixMarket\s+matrix\s+(coordinate|array)\s+(\w+)\s+([\w-]+)[^\n]*\n((?:\s*%[^\n]*\n)*+)"
    r"\s*(\d{1,30})[ \t]+(\d{1,30})(?:[ \t]+(\d{1,30}))?[ \t]*(?:\n|\Z)",
    re.IGNORECASE | re.ASCII,
)
#: The comment in which `write_graph` keeps the ids.
IDS_COMMENT = "% hoplearn ids: "


def is_numpy(source: Source) -> bool:
    """Tell whether the bytes are those of an npy or npz file."""
    start = source.data[:200]
    return start.startswith(b"\x93NUMPY") or (start.startswith(b"PK\x03\x04") and b".npy" in start)


def is_market(source: Source) -> bool:
    """Tell whether the bytes are those of a Matrix Market file."""
    return source.ending == ".mtx" or b"%matrixmarket" in source.data[:60].replace(b"\0", b"").lower()


def read_matrix(source: Source) -> Any:
    """Return a CSR array, or a dense one for a dense NumPy file."""
    if is_numpy(source):
        matrix = _numpy_file(source)[0]
        return sp.csr_array(matrix) if sp.issparse(matrix) else matrix
    entries, symmetric, _, _ = _market_file(source)
    return sp.csr_array(entries + entries.T - sp.diags_array(entries.diagonal()) if symmetric else entries)


def matrix_graph(source: Source, request: Request) -> Graph:
    """Read an adjacency matrix. One that is not square joins two kinds of node."""
    directed, weighted, first = None, True, 0
    if is_numpy(source):
        matrix, ids, directed = _numpy_file(source)
        entries, layout = sp.coo_array(matrix, dtype=float), "NumPy or SciPy matrix"
    else:
        entries, symmetric, weighted, ids = _market_file(source)
        layout, first = "Matrix Market", 1
        directed = False if symmetric else True if ids is not None else None
        if symmetric and request.directed:
            entries = sp.coo_array(entries + entries.T - sp.diags_array(entries.diagonal()))
    height, width = entries.shape
    check_claim(source, max(height, width))
    weights = entries.data if weighted else None
    edges = Edges(numbered(height, first), entries.row, entries.col, weights, directed, layout=layout)
    edges.positional = ids is None and height == width
    if height != width:
        edges.nodes = numbered(height, first, "row:").append(numbered(width, first, "column:"))
        edges.columns, edges.directed = edges.columns + height, False
        edges.node_data = pd.DataFrame({"mode": np.repeat([1, 2], (height, width))})
        edges.notes.append("the matrix is not square, so its rows and columns are two kinds of node.")
    elif ids is not None:
        if not isinstance(ids, list) or not len(ids) == len(set(map(str, ids))) == height:
            raise source.error("the ids that are stored with the matrix do not fit it.")
        edges.nodes = pd.Index(list(map(str, ids)), dtype="str")
    return edges.build(source.name, request)


def _numpy_file(source: Source) -> tuple[Any, Any, bool | None]:
    """Return the matrix, and the ids and direction if `write_graph` stored them."""
    ids = directed = None
    try:
        matrix = stored = np.load(io.BytesIO(source.data), allow_pickle=False)
        if not isinstance(stored, np.ndarray) and "format" in stored:
            check_claim(source, int(max(stored["shape"])) if stored["shape"][0] else 0)
            matrix = sp.load_npz(io.BytesIO(source.data))
            if hasattr(matrix, "check_format"):
                matrix.check_format(full_check=True)
            ids = stored["nodes"].tolist() if "nodes" in stored else None
            directed = bool(stored["directed"]) if "directed" in stored else None
        elif not isinstance(stored, np.ndarray):
            if len(stored.files) != 1:
                raise source.error("it holds several arrays. Save one matrix with scipy.sparse.save_npz.")
            matrix = stored[stored.files[0]]
        if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
            raise source.error(f"it holds {matrix.dtype} of shape {matrix.shape}, not a matrix of numbers.")
    except InputError:
        raise
    except Exception as error:  # NumPy, SciPy and zipfile each report damage in several classes.
        raise source.error(f"the file is damaged, or holds Python objects ({error}).") from None
    return matrix.astype(np.float32) if matrix.dtype == np.float16 else matrix, ids, directed


def _market_file(source: Source) -> tuple[sp.coo_array, bool, bool, Any]:
    """Return the entries as listed, whether they are one half, whether they have values, and any ids."""
    text = source.text().replace("\r\n", "\n").replace("\r", "\n")
    banner = _BANNER.match(text)
    if banner is None:
        raise source.error("Matrix Market starts with %%MatrixMarket and a line of sizes. This does not.", 1)
    form, field, symmetry = (word.lower() for word in banner.groups()[:3])
    height, width, listed = (int(size or 0) for size in banner.groups()[4:])
    symmetric = symmetry != "general"
    if field == "complex" or symmetry not in ("general", "symmetric") or (symmetric and height != width):
        raise source.error(f"a {field} {symmetry} matrix of {height:,} x {width:,} cannot be used.", 1)
    check_claim(source, max(height, width), text.count("\n", 0, banner.start(5)) + 1)
    try:
        with warnings.catch_warnings(action="ignore"):  # A matrix may be empty.
            numbers = np.loadtxt(io.StringIO(text[banner.end() :]), comments="%", ndmin=2)
        stored = re.search(f"(?m)^{IDS_COMMENT}(.*)", banner[4])
        ids = json.loads(stored[1]) if stored else None
    except (ValueError, RecursionError) as error:
        raise source.error(
            f"the entries are damaged or cut short ({str(error).partition(';')[0]})."
        ) from None
    if form == "array":
        listed, numbers = height * (height + 1) // 2 if symmetric else height * width, numbers.reshape(-1, 1)
    if len(numbers) != listed:
        raise source.error(f"the header promises {listed:,} entries, but {len(numbers):,} follow it.")
    if form == "array":
        columns, rows = np.triu_indices(height) if symmetric else np.divmod(np.arange(listed), max(height, 1))
        numbers = np.column_stack([rows + 1, columns + 1, numbers])[numbers[:, 0] != 0]
    weighted = field != "pattern"
    numbers = numbers if len(numbers) else np.empty((0, 3))
    places = numbers[:, :2]
    if (
        numbers.shape[1] < 2 + weighted
        or not ((places >= 1) & (places <= (height, width)) & (places == places.round())).all()
    ):
        raise source.error(f"an entry lacks its value, or lies outside the {height:,} x {width:,} matrix.")
    values = numbers[:, 2] if weighted else np.ones(len(numbers))
    return sp.coo_array((values, tuple(places.T.astype(int) - 1)), (height, width)), symmetric, weighted, ids
