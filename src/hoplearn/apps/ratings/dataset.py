"""Rated pairs of user and item, as the protocol's rows."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from hoplearn.core.errors import InputError
from hoplearn.core.notes import note
from hoplearn.core.wording import examples
from hoplearn.evaluation.dataset import Dataset, as_marks
from hoplearn.evaluation.keys import Keys, combine, id_keys
from hoplearn.evaluation.targets import Numbers
from hoplearn.graph import names
from hoplearn.graph.conversion import as_graph
from hoplearn.graph.graph import Graph
from hoplearn.graph.ids import as_ids, locate
from hoplearn.io.edge_times import read_times
from hoplearn.io.records import Request
from hoplearn.io.tables import read_table
from hoplearn.io.wild import describe_wild, find_wild

_MAX_RATING = 1e15


@dataclass(frozen=True)
class Ratings(Dataset):
    """Ratings, and the graphs of their users and items. A row's key is its pair of ids.

    Attributes
    ----------
    users, items
        Each row's position in `user_ids` and in `item_ids`.
    times
        From a DataFrame's column of times, if it has one beside the user and the item.
    """

    per_row = ("users", "items", "targets", "times")

    users: np.ndarray
    items: np.ndarray
    targets: Numbers
    user_ids: pd.Index
    item_ids: pd.Index
    times: np.ndarray | None = None
    user_graph: Graph | None = None
    item_graph: Graph | None = None

    @classmethod
    def of(cls, pairs: ArrayLike, ratings: ArrayLike, split: ArrayLike | None = None) -> "Ratings":
        """Check pairs and their ratings, and leave out the rows whose rating is wild."""
        (users, user_ids), (items, item_ids) = (ids.factorize() for ids in as_pairs(pairs))
        values, marks = _as_numbers(ratings, len(users)), as_marks(split, len(users))
        columns = getattr(pairs, "attrs", {}).get("columns", {})  # As `read_ratings` leaves them.
        data = cls(
            users, items, Numbers(values), user_ids, item_ids, _times(pairs), marks=marks, columns=columns
        )
        if (wild := find_wild(values)).any():
            rows = ratings.index if isinstance(ratings, pd.Series | pd.DataFrame) else range(len(values))
            note(f"Left out as an outlier: {describe_wild('rating', values, wild, rows, 'row')}.")
            return data.take(np.flatnonzero(~wild))
        return data

    def for_training(self, user_graph: object, item_graph: object) -> "Ratings":
        """Add the graphs, and note how the rows will be trained on."""
        if repeats := len(self) - self.n_pairs():
            note(f"Rows that repeat a pair, averaged in training: {repeats:,}.")
        users = side_graph(user_graph, self.user_ids, "user")
        return replace(self, user_graph=users, item_graph=side_graph(item_graph, self.item_ids, "item"))

    def keys(self) -> Keys:
        return combine(id_keys(self.user_ids)[self.users], id_keys(self.item_ids)[self.items])

    def n_pairs(self) -> int:
        """Return the number of distinct pairs."""
        return len(pd.unique(self.users * len(self.item_ids) + self.items))

    def check_size(self, min_pairs: int) -> None:
        """Refuse too few distinct pairs."""
        if (n_pairs := self.n_pairs()) < min_pairs:
            raise InputError(f"Too few rows: {n_pairs} pairs to train on, where {min_pairs} are needed.")

    def pairs(self) -> pd.DataFrame:
        """Return each row's user and item."""
        return pd.DataFrame({"user": self.user_ids[self.users], "item": self.item_ids[self.items]})


def as_pairs(pairs: ArrayLike) -> tuple[pd.Index, pd.Index]:
    """Return the users and the items of an n x 2 array, a list of pairs or a DataFrame.

    A DataFrame's columns are found by their usual names, else taken in this order.
    """
    table = pairs.to_frame() if isinstance(pairs, pd.MultiIndex) else pairs
    if isinstance(table, pd.DataFrame):
        user, item = (names.find_name(table.columns, usual) for usual in (names.USER, names.ITEM))
        if user is not None and item is not None:
            table = table.iloc[:, [user, item]]
        elif user == 1 or item == 0:
            table = table.iloc[:, ::-1]
    else:
        array = table if isinstance(table, np.ndarray) else np.array(table, dtype=object)
        array = array if array.size else array.reshape(0, 2)
        table = pd.DataFrame(array if array.ndim == 2 else None)
    if table.shape[1] != 2:
        raise InputError("Expected pairs of user and item: n x 2 ids, such as [('ann', 'alien')].")
    users, items = (as_ids(table.iloc[:, side]).rename(None).infer_objects() for side in (0, 1))
    if (missing := users.isna() | items.isna()).any():
        raise InputError(f"Pair {missing.argmax() + 1:,} lacks its user or its item.")
    return users, items


def side_graph(graph: object, ids: pd.Index, side: str) -> Graph | None:
    """Return a graph of users or of items, and note how it joins their `ids`."""
    if graph is None:
        return None
    graph = as_graph(graph)
    if not (shared := int((locate(ids, graph.nodes) >= 0).sum())):
        raise InputError(
            f"No id in the {side} graph is among the rated {side}s. Its ids look like "
            f"{examples(graph.nodes[:3])}, and the {side}s like {examples(ids[:3])}.",
            file=graph.source,
        )
    others = graph.n_nodes - shared
    note(f"The {side} graph joins {shared:,} of the {len(ids):,} {side}s, and {others:,} without ratings.")
    return graph


def _times(pairs: ArrayLike) -> np.ndarray | None:
    if not isinstance(pairs, pd.DataFrame) or pairs.shape[1] < 3 or pairs.empty:
        return None
    if list(pairs.columns) == ["user", "item", "time"] and pairs["time"].dtype == float:  # As they were read.
        times = pairs["time"].to_numpy()
    else:
        times = read_times(read_table(pairs.reset_index(drop=True)), Request())[1]
    return times if times is not None and np.nanmin(times) < np.nanmax(times) else None


def _as_numbers(ratings: ArrayLike, n_pairs: int) -> np.ndarray:
    try:
        values = np.asarray(ratings, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"Ratings must be numbers: {error}.") from error
    if values.shape not in ((n_pairs,), (n_pairs, 1)):
        raise InputError(f"There are {n_pairs:,} pairs, and ratings of shape {values.shape}. Give one each.")
    values = values.ravel()
    if not (usable := np.abs(values) < _MAX_RATING).all():
        row = usable.argmin()
        raise InputError(f"Rating {row + 1:,} is {values[row]}. Leave out the pairs without a usable rating.")
    return values
