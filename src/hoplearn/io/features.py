"""The features of nodes, by id. Gaps and categories stay as they are, for a model to encode."""

from collections.abc import Collection
from typing import Unpack

import numpy as np
import pandas as pd
import scipy.sparse as sp

from hoplearn.core.errors import InputError
from hoplearn.core.notes import note
from hoplearn.core.wording import examples, shown
from hoplearn.graph.names import words
from hoplearn.io import datasets, matrices
from hoplearn.io.codes import note_near_twins
from hoplearn.io.id_columns import ID_NAMES, id_column
from hoplearn.io.labels import label_names, read_node_table
from hoplearn.io.options import ReadOptions
from hoplearn.io.roles import SPLIT
from hoplearn.io.schema import find_columns
from hoplearn.io.sources import open_source
from hoplearn.io.tables import Column, Table, TableSource
from hoplearn.io.values import MISSING


def read_features(
    source: TableSource,
    nodes: pd.Index | None = None,
    *,
    node: Column | None = None,
    exclude: Collection[str] | None = None,
    categorical: Collection[str] = (),
    **options: Unpack[ReadOptions],
) -> pd.DataFrame | sp.csr_array | np.ndarray:
    """Read the features of nodes.

    Parameters
    ----------
    source
        A table with a column of ids, a ``.content`` file, ``"cora"``, or a matrix (mtx, npz, npy).
    nodes
        The graph's ids. They only help to tell the header and the column of ids.
    node
        The column of ids, by name or by number from 1.
    exclude
        Columns that are not features. By default, the one that `read_labels` would take.
    categorical
        Columns to read as text even if they hold numbers.

    Returns
    -------
    DataFrame, CSR array or ndarray
        A table gives columns by id: float32, text or dates, with NaN for a gap. A file without ids gives
        the bare matrix.
    """
    source = datasets.node_file(source)
    if not isinstance(source, pd.DataFrame):
        source = open_source(source)
        if matrices.is_numpy(source) or matrices.is_market(source):
            matrix = matrices.read_matrix(source)
            if not np.isfinite(matrix if isinstance(matrix, np.ndarray) else matrix.data).all():
                raise source.error("some features are NaN or infinite. Replace them with numbers.")
            return matrix
    table = read_node_table(source, nodes, {"node": node}, None, numeric_header=True, **options)
    kinds = ["text" if name in categorical else table.kind(at) for at, name in enumerate(table.names)]
    answers = _answers(table, exclude)
    settled = {}
    if node is not None or not _lacks_ids(table):
        settled["node"] = id_column(table, nodes, answers) if node is None else table.column(node)
    found = find_columns(table, [SPLIT], uses_rest=True, settled=settled)
    if _ends_with_class(table, [kinds[at] for at in found.rest]):
        answers.append(found.rest[-1])
    columns = [at for at in found.rest if at not in answers and table.names[at]]
    dates = {at: _dates(table, at) for at in columns if kinds[at] == "date"}
    columns = [at for at in columns if at not in dates or (dates[at] is not None and "node" in found)]
    if left_out := sorted({*found.rest, *found.positions.get("split", ())} - {*columns}):
        table.note(f"not used as features: {examples([table.names[at] for at in left_out], 8)}.")
    if not columns:
        raise table.error("there are no columns other than the ids.")
    if "node" not in found:
        return _measurements(table, columns).to_numpy()
    if not (ids := table.ids(found["node"])).is_unique:
        row = int(ids.duplicated().argmax())
        raise table.error(f"the id {shown(ids[row])} has a second row of features. Keep one.", row)
    blocks = [_measurements(table, [at for at in columns if kinds[at] not in ("text", "date")])]
    blocks += [_categories(table, at) for at in columns if kinds[at] == "text"]
    blocks += [block for block in dates.values() if block is not None]
    return (pd.concat(blocks, axis=1) if len(blocks) > 1 else blocks[0]).set_axis(ids)


def _answers(table: Table, exclude: Collection[str] | None) -> list[int]:
    """Return the columns that are named as the class, which would give the answer away."""
    if exclude is None:
        return table.find_all(*label_names(table))[:1]
    return [at for at, name in enumerate(table.names) if name in exclude] + table.find_all(*exclude, "label")


def _ends_with_class(table: Table, kinds: list[str]) -> bool:
    """Recognise the layout of cora.content: no header, and the class after the features."""
    is_content = table.name.lower().removesuffix(".gz").endswith(".content")
    after_numbers = kinds[-1:] == ["text"] and set(kinds[:-1]) == {"number"}
    return not table.has_header and len(kinds) > 1 and (is_content or after_numbers)


def _lacks_ids(table: Table) -> bool:
    """Recognise a bare matrix: its first column holds fractions, or mostly repeats itself."""
    is_named = table.find(*ID_NAMES) is not None or any(words(one)[-1:] == ("id",) for one in table.names[:8])
    if is_named or table.kind(0) != "number":
        return False
    first = table.ids(0, missing=True).astype(str)
    return bool(first.str.contains(r"[.,]\d*[1-9]").any()) or first.nunique() <= len(first) / 2


def _measurements(table: Table, columns: list[int]) -> pd.DataFrame:
    with np.errstate(over="ignore"):
        values = table.matrix(columns, missing=True, dtype=np.float32)
    if (too_large := np.isinf(values).any(axis=1)).any():
        raise table.error("a feature is too large. Rescale it.", int(too_large.argmax()))
    return pd.DataFrame(values, columns=[table.names[at] for at in columns], copy=False)


def _dates(table: Table, column: int) -> pd.DataFrame | None:
    """Return a column of dates with gaps, or None if it cannot be read. No model needs it."""
    rows = np.flatnonzero(~pd.Series(table.text(column), dtype="str").str.lower().isin(MISSING))
    try:
        dates = table.take(rows).dates(column)
    except InputError as error:
        note(str(error))
        return None
    return pd.DataFrame({table.names[column]: dates}, rows).reindex(range(len(table)))


def _categories(table: Table, column: int) -> pd.DataFrame:
    values = pd.Series(table.text(column), dtype="str").mask(table.blank(column))
    note_near_twins(pd.Index(values.dropna().unique()), table.name)
    return values.to_frame(table.names[column])
