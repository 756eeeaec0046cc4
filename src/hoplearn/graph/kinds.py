"""Two kinds of node in one graph, such as users and items. User 7 and item 7 are different nodes."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from hoplearn.core.errors import check_choice
from hoplearn.core.notes import note
from hoplearn.core.packing import record
from hoplearn.graph.ids import as_ids, locate, spelled
from hoplearn.graph.names import bare_key

#: The names of kinds that their file does not name.
UNNAMED = ("left", "right")


@record("kinds")
@dataclass(frozen=True)
class Kinds:
    """What each node of a two-mode graph is. Every edge joins the first kind to the second.

    Attributes
    ----------
    names
        Of the two kinds.
    sides
        0 or 1 for each node.
    ids
        Each node's id as it was given, which a node of the other kind may have too.

    Examples
    --------
    >>> kinds = Kinds.of({"user": pd.Index([7, 8]), "item": pd.Index([7])})
    >>> kinds.nodes.tolist(), kinds.locate([7], side=1).tolist()
    (['user:7', 'user:8', 'item:7'], [2])
    """

    names: tuple[str, ...]
    sides: np.ndarray
    ids: pd.Index

    @classmethod
    def of(cls, ids: dict[str, pd.Index]) -> "Kinds":
        """Return the nodes of the first kind, followed by those of the second."""
        first, second = ids.values()
        sides = np.repeat(np.arange(2, dtype=np.int8), [len(first), len(second)])
        return cls(tuple(ids), sides, first.append(second).rename(None))

    @classmethod
    def from_index(cls, index: pd.Index) -> "Kinds | None":
        """Undo `index`. Any other index has no kinds."""
        if list(index.names) != ["kind", "id"]:
            return None
        sides, names = index.get_level_values("kind").factorize()
        return cls(tuple(names), sides, index.get_level_values("id"))

    def index(self) -> pd.MultiIndex:
        """Return each node's ``kind`` and ``id``, for a table of results."""
        codes, ids = self.ids.factorize()
        return pd.MultiIndex([list(self.names), ids], [self.sides, codes], names=["kind", "id"])

    def take(self, rows: np.ndarray) -> "Kinds":
        """Return some of the nodes, in the order given."""
        return replace(self, sides=self.sides[rows], ids=self.ids[rows])

    def rows(self, side: int) -> np.ndarray:
        """Return the positions of one kind's nodes."""
        return np.flatnonzero(self.sides == side)

    def ids_of(self, side: int) -> pd.Index:
        """Return one kind's ids, in the type that they were given in."""
        return self.ids[self.sides == side].infer_objects()

    @cached_property
    def share_ids(self) -> bool:
        """Whether an id can stand for a node of either kind."""
        return bool((locate(self.ids_of(0), self.ids_of(1)) >= 0).any())

    @cached_property
    def nodes(self) -> pd.Index:
        """A distinct name for each node: its id or, if the kinds share ids, the like of ``user:7``."""
        if not self.share_ids:
            return self.ids
        return pd.Index([f"{name}:" for name in self.names], dtype="str")[self.sides] + spelled(self.ids)

    def locate(self, ids: object, side: int) -> np.ndarray:
        """Return the position of each of one kind's ids, or -1."""
        return np.append(self.rows(side), -1)[locate(self.ids_of(side), ids)]

    def find(self, other: "Kinds") -> np.ndarray:
        """Return the position of each of another graph's nodes, or -1."""
        positions = np.empty(len(other.ids), np.intp)
        for side in (0, 1):
            positions[other.rows(side)] = self.locate(other.ids_of(side), side)
        return positions

    def side_of(self, ids: object, kind: str | None = None) -> int:
        """Tell which kind some ids are: the one named, else their column's, else the one with most."""
        if kind is not None:
            check_choice("kind (--kind)", kind, self.names)
            return self.names.index(kind)
        named = [bare_key(as_ids(ids).name).startswith(bare_key(name)) for name in self.names]
        found = [np.count_nonzero(self.locate(ids, side) >= 0) for side in range(len(self.names))]
        side = int(np.argmax(named if sum(named) == 1 else found))
        if sum(named) != 1 and np.count_nonzero(found) > 1 and self.share_ids:
            note(
                f"Some ids could be of either kind, and were taken as {self.names[side]} ids. "
                f"For the other kind, name their column {self.names[1 - side]}."
            )
        return side


def node_index(nodes: pd.Index, kinds: Kinds | None) -> pd.Index:
    """Return the index of a table with a row per node: the ids, and their kinds where those are needed."""
    return kinds.index() if kinds is not None and kinds.share_ids else nodes
