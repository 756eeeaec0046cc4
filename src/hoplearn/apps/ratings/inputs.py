"""Checking pairs and ratings, and joining side graphs to them by id."""

from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from hoplearn.apps.ratings.reading import ITEM, USER
from hoplearn.core.errors import InputError
from hoplearn.core.wording import examples
from hoplearn.graph.graph import as_graph
from hoplearn.graph.ids import as_ids, locate
from hoplearn.graph.names import find_name

_LARGEST_RATING = 1e15


def as_pairs(pairs: Any) -> tuple[pd.Index, pd.Index]:
    """Return the users and the items of an n x 2 array, a list of pairs or a DataFrame.

    A DataFrame's columns are found by their usual names, else taken in this order.
    """
    if isinstance(pairs, pd.MultiIndex):
        pairs = pairs.to_frame()
    if not isinstance(pairs, pd.DataFrame):
        array = pairs if isinstance(pairs, np.ndarray) else np.array(pairs, dtype=object)
        pairs = (
            pd.DataFrame(array.reshape(0, 2) if not array.size else array) if array.ndim in (1, 2) else None
        )
    elif None not in (named := [find_name(pairs.columns, usual) for usual in (USER, ITEM)]):
        pairs = pairs.iloc[:, named]
    if pairs is None or pairs.shape[1] != 2:
        raise InputError("Expected pairs of user and item: n x 2 ids, such as [('ann', 'alien')].")
    users, items = (as_ids(pairs.iloc[:, side].to_numpy()).infer_objects() for side in (0, 1))
    if (missing := users.isna() | items.isna()).any():
        raise InputError(f"Pair {missing.argmax() + 1:,} lacks its user or its item.")
    return users, items


def as_ratings(ratings: Any, count: int) -> np.ndarray:
    """Return one finite number for each of ``count`` pairs."""
    try:
        values = np.asarray(ratings, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"Ratings must be numbers: {error}.") from error
    if values.shape not in ((count,), (count, 1)):
        raise InputError(f"There are {count:,} pairs, and ratings of shape {values.shape}. Give one each.")
    values = values.ravel()
    if not (usable := np.abs(values) < _LARGEST_RATING).all():
        row = usable.argmin()
        raise InputError(f"Rating {row + 1:,} is {values[row]}. Leave out the pairs without a usable rating.")
    return values


def rows_of(known: pd.Index, ids: pd.Index) -> np.ndarray:
    """Return each id's row in the model's tables, where row 0 stands for every unknown id."""
    codes, distinct = ids.factorize()
    return (locate(known, distinct) + 1).astype(np.int32)[codes]


def extend(known: pd.Index, ids: pd.Index) -> pd.Index:
    """Return the known ids, followed by the new ones."""
    distinct = ids.unique()
    new = distinct[locate(known, distinct) < 0]
    return known.append(new) if len(new) else known


def join_graph(known: pd.Index, graph: Any, side: str) -> tuple[pd.Index, sp.csr_array]:
    """Return the ids with the graph's others, and the edges by row: symmetric, of mean weight 1."""
    if graph is None:
        return known, sp.csr_array((len(known) + 1,) * 2, dtype=np.float32)
    graph = as_graph(graph)
    if (locate(known, graph.nodes) < 0).all():
        raise InputError(
            f"No id in the {side} graph is among the rated {side}s. Its ids look like "
            f"{examples(graph.nodes[:3])}, and the {side}s like {examples(known[:3])}.",
            file=graph.source,
        )
    ids = extend(known, graph.nodes)
    edges, rows = graph.adjacency.maximum(graph.adjacency.T).tocoo(), rows_of(ids, graph.nodes)
    between = edges.row != edges.col
    weights = edges.data[between] / (edges.data[between].mean() if between.any() else 1)
    ends = rows[edges.row[between]], rows[edges.col[between]]
    return ids, sp.csr_array((weights, ends), shape=(len(ids) + 1,) * 2, dtype=np.float32)


def rating_matrix(
    users: np.ndarray, items: np.ndarray, values: np.ndarray, shape: tuple[int, int]
) -> sp.csr_array:
    """Return users x items, with the mean of a pair that is rated twice. Zeros stay stored."""
    matrix = sp.csr_array((values.astype(np.float32), (users, items)), shape=shape)
    if matrix.nnz < len(values):
        matrix.data /= sp.csr_array((np.ones(len(values), np.float32), (users, items)), shape=shape).data
    return matrix


def overwrite(old: sp.csr_array, new: sp.csr_array) -> sp.csr_array:
    """Return the entries of both, in the shape of ``new``, whose values win."""
    before, after = old.tocoo(), new.tocoo()
    keys = [part.row.astype(np.int64) * new.shape[1] + part.col for part in (before, after)]
    kept = ~np.isin(*keys)
    parts = zip((before.row, before.col, before.data), (after.row, after.col, after.data), strict=True)
    users, items, values = (np.append(first[kept], second) for first, second in parts)
    return rating_matrix(users, items, values, new.shape)
