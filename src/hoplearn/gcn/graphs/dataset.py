"""Labelled graphs as the protocol's rows, and encoded graphs as the members' input."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from hoplearn.core.memory import require_memory
from hoplearn.core.products import multiply
from hoplearn.evaluation.dataset import Dataset, Rows
from hoplearn.evaluation.features import FeatureEncoder
from hoplearn.evaluation.keys import Keys
from hoplearn.evaluation.stack import Examples
from hoplearn.evaluation.targets import Multiclass, encode_labels
from hoplearn.gcn.graphs.collection import Collection
from hoplearn.graph.operators import mean_adjacency


@dataclass(frozen=True)
class LabelledGraphs(Dataset):
    """Some `rows` of a collection, with one class each."""

    per_row = ("rows", "targets", "graph_keys")

    collection: Collection
    rows: Rows
    targets: Multiclass
    graph_keys: Keys

    @classmethod
    def of(cls, graphs: object, y: ArrayLike, known: np.ndarray | None = None) -> "LabelledGraphs":
        """Check graphs and their classes. `known` are the classes of a fitted model."""
        collection, keys = Collection.of(graphs).canonical()
        return cls(collection, np.arange(len(keys)), encode_labels(y, len(keys), known), keys)

    def keys(self) -> Keys:
        return self.graph_keys

    def strata(self) -> np.ndarray:
        return self.targets.strata()


@dataclass(frozen=True)
class EncodedGraphs:
    """A collection and its nodes' encoded attributes."""

    collection: Collection
    features: np.ndarray

    @classmethod
    def of(
        cls, collection: Collection, encoder: FeatureEncoder | None, optional: list[str]
    ) -> "EncodedGraphs":
        """Encode the attributes. The graphs may lack the `optional` ones."""
        table = collection.attributes
        width = collection.structure.shape[1] + (encoder.width if encoder else 0)
        require_memory(
            40 * len(table) * width + 60 * collection.adjacency.nnz,
            f"Classifying {len(collection.sizes):,} graphs with {len(table):,} nodes in all",
            "Use fewer graphs or fewer node attributes.",
        )
        if encoder is None:
            return cls(collection, np.empty((len(table), 0), np.float32))
        features = encoder.transform(table.assign(**{name: np.nan for name in optional if name not in table}))
        return cls(collection, features.toarray() if isinstance(features, sp.csr_array) else features)

    @cached_property
    def summaries(self) -> np.ndarray:
        """A row per graph: its nodes' rows, their neighbours' mean and the product of the two, pooled."""
        own = np.hstack([self.features, self.collection.structure])
        around = multiply(mean_adjacency(self.collection.adjacency), own)
        return self.pooled(np.hstack([own, around, own * around]))

    def pooled(self, rows: np.ndarray) -> np.ndarray:
        """Return each graph's means, damped sums and standard deviations of node rows, and its log size."""
        starts, sizes = self.collection.starts, self.collection.sizes[:, None]
        sums, squares = (np.add.reduceat(values, starts, dtype=np.float64) for values in (rows, rows**2))
        deviations = np.sqrt(np.maximum(squares / sizes - (sums / sizes) ** 2, 0))
        return np.hstack([sums / sizes, np.arcsinh(sums), deviations, np.log(sizes)])


Graphs = Examples[EncodedGraphs, Multiclass]
