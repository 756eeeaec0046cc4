"""Scoring an embedding without labels: how well its cosines tell edges from other pairs."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from hoplearn.core.errors import InputError
from hoplearn.core.report import Report
from hoplearn.core.seeds import RandomState, resolve_seed
from hoplearn.embed.base import unit_rows
from hoplearn.graph.graph import Graph, as_graph
from hoplearn.graph.ids import locate
from hoplearn.graph.splits import linked_pairs, unlinked_pairs, without_pairs

_HELD_OUT = 0.1  # Of the edges, for validation and for the test each.
_MOST_PAIRS = 20_000
_FEWEST_PAIRS = 20


class EmbeddingExperiment:
    """A graph with some edges set aside for validation, and others for a test."""

    def __init__(self, random_state: RandomState, graph: Any, features: Any = None) -> None:
        self._graph = as_graph(graph)
        self._fitting = {} if features is None else {"features": features}
        random = np.random.default_rng(resolve_seed(random_state))
        edges = linked_pairs(self._graph.adjacency, random, int(_MOST_PAIRS / _HELD_OUT))
        if len(edges) < _FEWEST_PAIRS:
            raise InputError(
                f"It takes {_FEWEST_PAIRS} edges or more to hold some out; there are {len(edges)}."
            )
        count = int(_HELD_OUT * len(edges))
        others = unlinked_pairs(self._graph.adjacency, 2 * count, random)
        self._validation, self._test = (
            (edges[:count], others[:count]),
            (edges[count : 2 * count], others[count:]),
        )
        rest = without_pairs(self._graph.adjacency, edges[: 2 * count])
        self._rest = Graph(rest, self._graph.nodes, self._graph.directed)
        self._rest.source = self._graph.source

    def fit(self, model: Any) -> Any:
        """Embed the remaining edges, and set ``validation_score_``."""
        vectors = model.fit_transform(self._rest, **self._fitting)
        model.validation_score_ = _cosine_auc(vectors, *self._validation)
        return model

    def report(self, model: Any) -> Report:
        """Score the test edges."""
        return _report("held-out edges", model.embedding_, self._rest, *self._test)

    def finish(self, model: Any) -> Any:
        """Embed the whole graph."""
        return model.fit(self._graph, **self._fitting)


def score_edges(vectors: pd.DataFrame, graph: Graph, seed: int) -> Report:
    """Score how well vectors tell a sample of the edges between their nodes from other pairs."""
    rows = locate(vectors.index, graph.nodes)
    known = np.flatnonzero(rows >= 0)
    vectors, source = vectors.iloc[rows[known]], graph.source
    graph = Graph(graph.adjacency[known][:, known], directed=graph.directed)
    random = np.random.default_rng(seed)
    edges = linked_pairs(graph.adjacency, random, _MOST_PAIRS)
    if not len(edges):
        raise InputError("no edge joins two nodes that the embedding knows.", file=source)
    report = _report("edges", vectors, graph, edges, unlinked_pairs(graph.adjacency, len(edges), random, 1))
    if unknown := len(rows) - len(known):
        report.notes.append(f"{unknown:,} nodes have no vector, and were left out with their edges.")
    report.notes.append("Edges that the embedding was fitted on show its fit, not its skill at predicting.")
    return report


def _report(what: str, vectors: pd.DataFrame, graph: Graph, edges: np.ndarray, others: np.ndarray) -> Report:
    degrees = graph.adjacency.sum(axis=0) + graph.adjacency.sum(axis=1)
    return Report(
        f"Telling {len(edges):,} {what} from other pairs by cosine",
        {"auc": _cosine_auc(vectors, edges, others)},
        {"product of degrees": {"auc": _auc(degrees[edges].prod(axis=1), degrees[others].prod(axis=1))}},
    )


def _cosine_auc(vectors: pd.DataFrame, edges: np.ndarray, others: np.ndarray) -> float:
    matrix = vectors.to_numpy()
    ends = ([unit_rows(matrix[column]) for column in pairs.T] for pairs in (edges, others))
    return _auc(*(np.einsum("ij,ij->i", *pair) for pair in ends))


def _auc(positive: np.ndarray, negative: np.ndarray) -> float:
    return float(
        roc_auc_score(np.repeat([1, 0], [len(positive), len(negative)]), np.append(positive, negative))
    )
