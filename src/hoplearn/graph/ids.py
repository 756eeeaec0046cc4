"""Joining by id."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from hoplearn.core.errors import InputError
from hoplearn.core.wording import examples
from hoplearn.graph import names


def as_ids(ids: Any) -> pd.Index:
    """Return ids as an index. A lone string or number is one id, and tuples in a list stay whole."""
    if isinstance(ids, pd.Index):
        return ids.to_flat_index()
    if isinstance(ids, pd.Series | range) or (isinstance(ids, np.ndarray) and ids.ndim == 1):
        return pd.Index(ids)
    listed = list(ids) if isinstance(ids, Iterable) and not isinstance(ids, str) else [ids]
    return pd.Index(listed, tupleize_cols=False)


def locate(known: pd.Index, ids: Any) -> np.ndarray:
    """Return each id's position in ``known``, or -1.

    An exact match comes first. Failing that, the integer 7 and the text "7" match each other ("007"
    matches neither), and text matches in Unicode's composed form.
    """
    ids = as_ids(ids)
    if ids.inferred_type == known.inferred_type or "mixed" in known.inferred_type:
        positions = known.get_indexer(ids)
    else:
        positions = np.full(len(ids), -1, np.intp)
    if (missing := positions < 0).any():
        written = spelled(known)
        unambiguous = np.flatnonzero(~written.duplicated(keep=False))
        found = written[unambiguous].get_indexer(spelled(ids[missing]))
        positions[missing] = np.append(unambiguous, -1)[found]
    return positions


def locate_all(known: pd.Index, ids: Any, where: str = "the graph") -> np.ndarray:
    """Like `locate`, but every id must be there."""
    ids = as_ids(ids)
    positions = locate(known, ids)
    if (positions < 0).any():
        raise InputError(
            f"Not in {where}: {examples(ids[positions < 0].unique())}. "
            f"Its ids look like {examples(known[:3])}."
        )
    return positions


def indexed_by_id(frame: pd.DataFrame, known: pd.Index) -> pd.DataFrame:
    """Return a table indexed by its column of ids, if it has one and its index only numbers the rows."""
    if frame.index.name is None and frame.index.dtype.kind in "iu":
        at = names.find_name(list(frame.columns), ("node", "node id", "id", "vertex", "user id", "paper id"))
        if at is not None and (locate(known, frame.iloc[:, at]) >= 0).any():
            return frame.set_index(frame.columns[at])
    return frame


def in_node_order(codes: np.ndarray, ids: pd.Index) -> tuple[np.ndarray, pd.Index]:
    """Renumber the ids at the ends of edges: in order of appearance, but 0 to n - 1 in that order.

    ``codes`` holds positions in ``ids``, one row for each end, and -1 where there is none.
    """
    order = None
    if ids.inferred_type != "string" or ids.str.isdecimal().all():
        order = locate(ids, range(len(ids)))
    if order is None or (order < 0).any():
        kind = np.min_scalar_type(codes.size)
        first = np.full(len(ids) + 1, codes.size, kind)
        for end, row in enumerate(codes):
            np.minimum.at(first, row, np.arange(end, codes.size, len(codes), dtype=kind))
        order = np.argsort(first[:-1])
    places = np.full(len(ids) + 1, -1, np.int32)
    places[order] = np.arange(len(ids))
    return places[codes], ids[order].rename(None)


def spelled_alike(columns: list[pd.Index]) -> list[pd.Index]:
    """Turn whole numbers into text where another column has them so: pandas types each column by itself."""
    texts = [ids for ids in columns if ids.inferred_type == "string"]
    return [
        ids.astype("str")
        if ids.dtype.kind in "iu" and any(ids.astype("str").isin(other).any() for other in texts)
        else ids
        for ids in columns
    ]


def spelled(ids: pd.Index) -> pd.Index:
    """Return ids as text, in the one spelling by which they join."""
    if ids.dtype.kind in "iu":
        return ids.astype("str")
    if ids.inferred_type != "string":  # pandas turns whole numbers into floats beside a gap.
        whole = (int(one) if isinstance(one, float) and one.is_integer() else one for one in ids)
        ids = pd.Index([str(one) for one in whole], dtype="str")
    return ids if ids.str.isascii().all() else ids.str.normalize("NFC")
