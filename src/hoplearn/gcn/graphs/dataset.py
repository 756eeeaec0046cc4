"""Labelled graphs as the protocol's rows."""

from dataclasses import dataclass
from typing import Generic, Self

import numpy as np

from hoplearn.evaluation.dataset import Dataset, Rows
from hoplearn.evaluation.keys import Keys
from hoplearn.evaluation.stack import Truth
from hoplearn.gcn.graphs.collection import Collection


@dataclass(frozen=True)
class LabelledGraphs(Dataset, Generic[Truth]):
    """Some `rows` of a collection, with one class or number each. `ids` are their files or numbers."""

    per_row = ("rows", "targets", "graph_keys", "ids")

    collection: Collection
    rows: Rows
    targets: Truth
    graph_keys: Keys
    ids: np.ndarray

    def keys(self) -> Keys:
        return self.graph_keys

    def strata(self) -> np.ndarray | None:
        return self.targets.strata()

    def graphs(self) -> Collection:
        """Return a collection of these rows alone."""
        return self.collection.take(self.rows)

    def sorted(self) -> Self:
        """Return the rows in an order that is the same however they came."""
        return self.take(np.lexsort((self.targets.values, self.graph_keys)))
