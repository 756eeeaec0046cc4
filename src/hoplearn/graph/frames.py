"""Finding the ends and the weights in a DataFrame of edges."""

import pandas as pd

from hoplearn.core.errors import InputError
from hoplearn.core.wording import examples
from hoplearn.graph import names
from hoplearn.graph.ids import as_ids


def frame_edges(
    frame: pd.DataFrame, usual_weights: tuple[str, ...]
) -> tuple[pd.Index, pd.Index, pd.Series | None]:
    """Return sources, targets and any weights: by their usual names, else by position."""
    header = list(frame.columns)
    ends, weight = names.find_ends(header), names.find_name(header, usual_weights)
    free = [at for at in range(len(header)) if at not in (*ends, weight)]
    about_edges = set(map(names.key, names.NOT_ENDS))
    if len(free) > 2 and all(dtype.kind == "O" for dtype in frame.dtypes.iloc[free[1:3]]):
        about_edges.add("id")
    spare = iter(sorted(free, key=lambda at: names.key(header[at]) in about_edges))
    source, target = (next(spare, None) if at is None else at for at in ends)
    if source is None or target is None:
        raise InputError(f"Edges need two columns of ids, such as source and target, not {examples(header)}.")
    if isinstance(frame.columns, pd.RangeIndex) and len(header) > 2 and frame.dtypes.iloc[2].kind in "iuf":
        weight = 2
    sources, targets = as_ids(frame.iloc[:, source]), as_ids(frame.iloc[:, target])
    weights = None if weight is None else frame.iloc[:, weight]
    return _spelled_like(sources, targets), _spelled_like(targets, sources), weights


def _spelled_like(ids: pd.Index, other: pd.Index) -> pd.Index:
    """Turn whole numbers into text if the other end has them so: pandas types each column by itself."""
    if ids.dtype.kind in "iu" and other.inferred_type == "string" and ids.astype("str").isin(other).any():
        return ids.astype("str")
    return ids
