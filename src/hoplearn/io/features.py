"""The features of nodes, by id. Gaps and categories stay as they are, for a model to encode."""

from collections.abc import Collection
from typing import Any, Unpack

import numpy as np
import pandas as pd

from hoplearn.core.wording import examples, shown
from hoplearn.io import matrices
from hoplearn.io.codes import near_twins
from hoplearn.io.labels import EXPECTED, IDS, id_column, is_row_name, label_names, node_file, split_column
from hoplearn.io.options import ReadOptions
from hoplearn.io.sources import open_source, tell
from hoplearn.io.tables import Column, Table, TableSource, read_table


def read_features(
    source: TableSource,
    nodes: pd.Index | None = None,
    *,
    node: Column | None = None,
    exclude: Collection[str] | None = None,
    categorical: Collection[str] = (),
    **options: Unpack[ReadOptions],
) -> Any:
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
        A table gives columns by id: float32 or text, with NaN for a gap. A file without ids gives
        the bare matrix.
    """
    source = node_file(source)
    if not isinstance(source, pd.DataFrame):
        source = open_source(source)
        if matrices.is_numpy(source) or matrices.is_market(source):
            matrix = matrices.read_matrix(source)
            if not np.isfinite(matrix if isinstance(matrix, np.ndarray) else matrix.data).all():
                raise source.error("some features are NaN or infinite. Replace them with numbers.")
            return matrix
    table = read_table(source, EXPECTED, ids=nodes, numeric_header=True, **options)
    kinds = ["text" if name in categorical else table.kind(at) for at, name in enumerate(table.names)]
    left_out = _answers(table, kinds, exclude)
    if node is None and _lacks_ids(table, kinds):
        return _measurements(table, [at for at in range(table.width) if at not in left_out]).to_numpy()
    key = id_column(table, nodes, node, left_out)
    ids = table.ids(key)
    if not ids.is_unique:
        row = int(ids.duplicated().argmax())
        raise table.error(f"the id {shown(ids[row])} has a second row of features. Keep one.", row)
    left_out += [at for at, kind in enumerate(kinds) if kind == "date" and at != key]
    if left_out:
        tell(table.name, [f"not used as features: {examples([table.names[at] for at in left_out], 8)}."])
    unused = {key, *left_out, *[0] * is_row_name(table.names[0])}
    columns = [at for at in range(table.width) if at not in unused and table.names[at]]
    if not columns:
        raise table.error("there are no features beside the ids.")
    blocks = [_measurements(table, [at for at in columns if kinds[at] != "text"])]
    blocks += [_categories(table, at) for at in columns if kinds[at] == "text"]
    return (pd.concat(blocks, axis=1) if len(blocks) > 1 else blocks[0]).set_axis(ids)


def _answers(table: Table, kinds: list[str], exclude: Collection[str] | None) -> list[int]:
    """Return the columns of the class and the split, which would give the answer away."""
    found = [at for at, name in enumerate(table.names) if name in (exclude or ())]
    if table.has_header:
        usual = [table.find(*label_names(table))] if exclude is None else map(table.find, (*exclude, "label"))
        found += [at for at in usual if at is not None]
    if (split := split_column(table, found)) is not None:
        found.append(split)
    rest = [kinds[at] for at in range(1, table.width) if at != split]
    is_content = table.name.lower().removesuffix(".gz").endswith(".content")
    class_last = rest[-1:] == ["text"] and set(rest[:-1]) == {"number"}
    if not table.has_header and len(rest) > 1 and (is_content or class_last):
        found.append(table.width - 1 - (split == table.width - 1))
    return list(dict.fromkeys(found))


def _lacks_ids(table: Table, kinds: list[str]) -> bool:
    """Recognise a bare matrix: its first column holds fractions, or mostly repeats itself."""
    if table.find(*IDS) is not None or kinds[0] != "number":
        return False
    if any(name.lower().endswith(("_id", " id")) for name in table.names[:8]):
        return False
    first = table.ids(0, missing=True).astype(str)
    return bool(first.str.contains(r"[.,]\d*[1-9]").any()) or first.nunique() <= len(first) / 2


def _measurements(table: Table, columns: list[int]) -> pd.DataFrame:
    with np.errstate(over="ignore"):
        values = table.matrix(columns, missing=True, dtype=np.float32)
    if (too_large := np.isinf(values).any(axis=1)).any():
        raise table.error("a feature is too large. Rescale it.", int(too_large.argmax()))
    return pd.DataFrame(values, columns=[table.names[at] for at in columns], copy=False)


def _categories(table: Table, column: int) -> pd.DataFrame:
    values = pd.Series(table.text(column), dtype="str").mask(table.blank(column))
    tell(table.name, near_twins(pd.Index(values.dropna().unique())))
    return values.to_frame(table.names[column])
