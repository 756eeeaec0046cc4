"""Matrix Market, SciPy and NumPy files, as matrices and as graphs."""

import contextlib
import io
import json
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp

from hoplearn.core.errors import InputError
from hoplearn.core.wording import examples
from hoplearn.graph.graph import Graph
from hoplearn.io.codes import numbered
from hoplearn.io.records import Edges, Request, check_claim
from hoplearn.io.sources import Source

#: What starts the comments in which `write_graph` keeps the ids.
IDS_COMMENT = " hoplearn ids: "
_HEADER = re.compile(rb"(?:\s*%[^\n]*\n)*+")
_ENTRY_BYTES = b"0123456789+-.eE \t\n" + b"nanNANinfINF"


class _Stored(NamedTuple):
    """A file's matrix, and what else it says. An undirected one may list each edge only one way."""

    matrix: np.ndarray | sp.sparray
    ids: object = None
    directed: bool | None = None
    weighted: bool = True
    is_half: bool = False

    def whole(self) -> np.ndarray | sp.sparray:
        matrix = self.matrix
        return matrix + matrix.T - sp.diags_array(matrix.diagonal()) if self.is_half else matrix


def is_numpy(source: Source) -> bool:
    """Tell whether the bytes are those of an npy or npz file."""
    start = source.data[:200]
    return start.startswith(b"\x93NUMPY") or (start.startswith(b"PK\x03\x04") and b".npy" in start)


def is_market(source: Source) -> bool:
    """Tell whether the bytes are those of a Matrix Market file."""
    return source.ending == ".mtx" or b"%matrixmarket" in source.data[:60].replace(b"\0", b"").lower()


def read_arrays(source: Source) -> dict[str, np.ndarray]:
    """Return the arrays of an npz file by name, or that of an npy file under the name ""."""
    with _refusing_damage(source):
        stored = np.load(io.BytesIO(source.data), allow_pickle=False)
        return {"": stored} if isinstance(stored, np.ndarray) else dict(stored)


def read_matrix(source: Source) -> np.ndarray | sp.csr_array:
    """Return a CSR array, or a dense one for a dense NumPy file."""
    matrix = (_numpy_file(source) if is_numpy(source) else _market_file(source)).whole()
    return sp.csr_array(matrix) if sp.issparse(matrix) else matrix


def matrix_graph(source: Source, request: Request) -> Graph:
    """Read an adjacency matrix. One that is not square joins two kinds of node."""
    if is_numpy(source):
        stored, layout, first = _numpy_file(source), "NumPy or SciPy matrix", 0
    else:
        stored, layout, first = _market_file(source), "Matrix Market", 1
    entries = sp.coo_array(stored.whole() if request.directed else stored.matrix, dtype=float)
    (height, width), ids = entries.shape, stored.ids
    check_claim(source, max(height, width))
    weights = entries.data if stored.weighted else None
    edges = Edges(numbered(height, first), entries.row, entries.col, weights, stored.directed, layout=layout)
    edges.positional = ids is None
    if height != width:
        source.note("the matrix is not square, so its rows and columns are two kinds of node.")
        edges.nodes = numbered(height, first, "row:").append(numbered(width, first, "column:"))
        edges.columns = edges.columns + height
        edges = edges.in_two_modes(height)
    elif ids is not None:
        if not isinstance(ids, list) or not len(ids) == len(set(map(str, ids))) == height:
            raise source.error("the ids that are stored with the matrix do not fit it.")
        edges.nodes = pd.Index(list(map(str, ids)), dtype="str")
    return edges.build(source.name, request)


@contextlib.contextmanager
def _refusing_damage(source: Source) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # NumPy, SciPy and zipfile each report damage in several classes.
        raise source.error(f"the file is damaged, or holds Python objects ({error}).") from None


def _numpy_file(source: Source) -> _Stored:
    arrays = read_arrays(source)
    ids = directed = None
    if "format" in arrays:
        with _refusing_damage(source):
            check_claim(source, int(max(arrays["shape"])) if arrays["shape"][0] else 0)
            ids = arrays["nodes"].tolist() if "nodes" in arrays else None
            directed = bool(arrays["directed"]) if "directed" in arrays else None
            matrix = sp.load_npz(io.BytesIO(source.data))
            if hasattr(matrix, "check_format"):
                matrix.check_format(full_check=True)
    elif len(arrays) == 1:
        (matrix,) = arrays.values()
    else:
        raise source.error(f"it holds the arrays {examples(arrays)}. Save one with scipy.sparse.save_npz.")
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise source.error(f"it holds {matrix.dtype} of shape {matrix.shape}, not a matrix of numbers.")
    return _Stored(matrix.astype(np.float32) if matrix.dtype == np.float16 else matrix, ids, directed)


def _market_file(source: Source) -> _Stored:
    from scipy.io import mminfo, mmread

    data = source.to_utf8().replace(b"\r\n", b"\n").replace(b"\r", b"\n").lstrip() + b"\n"
    start = _HEADER.match(data).end()  # type: ignore[union-attr]
    header, body = data[:start], data[start:]
    if b"%" in body:
        body = re.sub(rb"%[^\n]*", b"", body)
    # SciPy stops reading a number at a comma, or at the point of an "integer", without a word.
    if strays := body.translate(None, _ENTRY_BYTES):
        raise source.error(f"Matrix Market holds only numbers, not {strays[:1].decode(errors='replace')!r}.")
    data = re.sub(rb"(?i) integer ", b" real ", header, count=1) + body
    try:
        height, width, listed, form, field, symmetry = mminfo(io.BytesIO(data))
        check_claim(source, max(height, width))
        has_usable_shape = symmetry == "general" or (symmetry == "symmetric" and height == width)
        if field == "complex" or not has_usable_shape:
            raise source.error(f"a {field} {symmetry} matrix of {height:,} x {width:,} cannot be used.", 1)
        if listed > len(body):
            raise source.error(f"the header declares {listed:,} entries, and far fewer follow it.")
        matrix = sp.coo_array(mmread(io.BytesIO(data), spmatrix=False))
        written = b"".join(re.findall(b"%" + IDS_COMMENT.encode() + b"(.*)", header))
        ids = json.loads(written) if written else None
    except InputError:
        raise
    except (ValueError, OverflowError, RecursionError) as error:
        raise source.error(f"this is not Matrix Market, or it is damaged ({error})") from None
    if symmetry == "general":
        return _Stored(matrix, ids, True if ids is not None else None, field != "pattern")
    # SciPy puts the mirror images after the entries that are listed.
    own = matrix.row >= matrix.col if form == "array" else slice(listed)
    half = sp.coo_array((matrix.data[own], (matrix.row[own], matrix.col[own])), matrix.shape)
    return _Stored(half, ids, False, field != "pattern", is_half=True)
