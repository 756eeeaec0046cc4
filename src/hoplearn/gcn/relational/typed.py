"""A heterogeneous graph: kinds of node with their columns, and the relations between them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy.sparse as sp

from hoplearn.evaluation.columns import Variable
from hoplearn.evaluation.features import FeatureEncoder, Matrix
from hoplearn.gcn.relational.walks import Relation

#: The names of the relations that a walk follows, in turn.
Path = tuple[str, ...]

_NODES = "nodes"


@dataclass(frozen=True)
class Kind:
    """The nodes of one kind.

    Attributes
    ----------
    ids
        None where nothing refers to the rows.
    numbers, flags
        float32 nodes x columns. `variables` names the columns of the one and then of the other.
    dates
        The columns that are times. In `numbers` they count from the graph's `epoch`.
    time, times
        The column that says when a node came to be, and those times, which rise. Without the column, nodes
        can still have the times of what they refer to.
    """

    ids: pd.Index | None
    numbers: np.ndarray
    flags: sp.csr_array
    variables: list[Variable]
    dates: Sequence[str] = ()
    time: str | None = None
    times: np.ndarray | None = None

    def count_before(self, limit: float) -> int:
        """Return the number of nodes that came before a time. They are the first."""
        return len(self.numbers) if self.times is None else int(np.searchsorted(self.times, limit))


@dataclass(frozen=True)
class TypedGraph:
    """What aggregates are taken over.

    Attributes
    ----------
    subject
        The kind that has labels.
    places
        For each row of the model's graph, its node in that kind.
    epoch, present
        The time from which dates count, and that at which a node without a time of its own is judged.
    has_dates
        Whether times are in seconds, and not in steps.
    spare
        Relations that a model from another graph may ask for, but that add nothing in this one.
    """

    kinds: dict[str, Kind]
    relations: dict[str, Relation]
    subject: str
    places: np.ndarray
    epoch: float = 0.0
    present: float = 0.0
    has_dates: bool = False
    spare: Sequence[str] = ()

    @classmethod
    def of_one_kind(
        cls,
        ids: pd.Index,
        edges: Mapping[str, sp.csr_array],
        directed: bool,
        encoder: FeatureEncoder | None,
        features: Matrix | None,
    ) -> "TypedGraph":
        """Return a plain graph, from its "neighbours", "targets" and "sources" and its encoded features."""
        size = len(ids)
        kind = Kind(ids, np.empty((size, 0), np.float32), sp.csr_array((size, 0), dtype=np.float32), [])
        if encoder is not None and features is not None:
            inputs, n_words = encoder.inputs, len(encoder.bag)
            variables = [inputs[at] for at in np.roll(encoder.sources[: len(inputs)], -n_words)]
            bag = sp.csr_array(features[:, :n_words])
            is_flag = np.array([bool(inputs[at].value) for at in encoder.bag], bool)
            bag.data = np.where(is_flag[bag.indices], np.sign(bag.data), bag.data)
            kind = Kind(ids, encoder.measurements(features), bag, variables)
        relations = {name: Relation(_NODES, _NODES, name, matrix) for name, matrix in edges.items()}
        spare = ["neighbours"] if directed else ["targets", "sources"]
        return cls({_NODES: kind}, relations, _NODES, np.arange(size), spare=spare)

    def end_of(self, path: Path) -> str:
        """Return the kind of node at which a path ends."""
        return self.relations[path[-1]].target if path else self.subject

    def opposite(self, name: str) -> str | None:
        """Return the name of a relation's other direction, if it is a link between tables."""
        return self.relations[name].opposite

    def hops(self, path: Path) -> int:
        """Return how many of a path's steps can lead to several nodes."""
        return sum(self.relations[name].to_many for name in path)

    def extensions(self, path: Path) -> list[Path]:
        """Return the paths that are one step longer, and do not merely undo the last step."""
        useless = {*self.spare, *(self.opposite(name) for name in path[-1:] if self.relations[name].to_many)}
        end = self.end_of(path)
        return [
            (*path, name) for name, one in self.relations.items() if one.source == end and name not in useless
        ]
