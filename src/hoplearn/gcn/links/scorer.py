"""A trained link model applied to one graph."""

import numpy as np
import pandas as pd

from hoplearn.core.products import dot_rows
from hoplearn.core.progress import progress
from hoplearn.embed.base import row_lengths
from hoplearn.gcn.attributed import AttributedGraph
from hoplearn.gcn.devices import running
from hoplearn.gcn.links.gae import GAE
from hoplearn.gcn.links.mlp import PairMLP
from hoplearn.gcn.links.pair_features import PairFeatures

_PAIRS_AT_ONCE = 100_000


class Scorer:
    """Convolves a graph once, and then scores pairs of positions in it. `known` are the nodes of training."""

    def __init__(
        self, model: PairMLP | GAE, graph: AttributedGraph, known: pd.Index, threads: int, verbose: bool
    ) -> None:
        self.graph, self._model, self._verbose = graph, model, verbose
        if isinstance(model, GAE):
            with running(n_jobs=threads):
                self.vectors = model.encode(graph)
        else:
            self._features = PairFeatures(
                graph, known, model.basis, model.directed, model.seed, threads, verbose
            )
            self.vectors = self._features.vectors

    def score(self, pairs: np.ndarray) -> np.ndarray:
        """Return the log-odds of each pair."""
        if isinstance(self._model, GAE):
            first, second = np.ascontiguousarray(pairs.T, np.int64)
            return dot_rows(self.vectors, first, self.vectors, second).astype(float)
        scores = np.empty(len(pairs))
        with progress("Scoring pairs", len(pairs), self._verbose and len(pairs) > _PAIRS_AT_ONCE) as bar:
            for start in range(0, len(pairs), _PAIRS_AT_ONCE):
                rows = self._features.transform(pairs[start : start + _PAIRS_AT_ONCE])
                scores[start : start + len(rows)] = self._model.logits(rows)
                bar.advance(len(rows))
        return scores

    def best(
        self, sources: np.ndarray, k: int, allowed: np.ndarray | None = None, repeats: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return sources x `k` of the `allowed` nodes, the best first or -1 for none, and their scores."""
        shape, adjacency = (len(sources), min(k, len(self.vectors))), self.graph.adjacency
        targets, scores = np.full(shape, -1), np.zeros(shape)
        with progress("Suggesting", len(sources), self._verbose) as bar:
            for row, source in enumerate(sources):
                neighbours = adjacency.indices[adjacency.indptr[source] : adjacency.indptr[source + 1]]
                barred = [source] if repeats else np.append(neighbours, source)
                candidates = np.setdiff1d(self._candidates(source, k, allowed), barred)
                found = self.score(np.column_stack([np.full(len(candidates), source), candidates]))
                best = np.argsort(-found, kind="stable")[:k]
                targets[row, : len(best)], scores[row, : len(best)] = candidates[best], found[best]
                bar.advance()
        return targets, scores

    def similarities(self, node: int) -> np.ndarray:
        """Return the cosine of each node's vector and one's."""
        lengths = row_lengths(self.vectors)[:, 0]
        return self.vectors @ self.vectors[node] / np.maximum(lengths * lengths[node], 1e-12)

    def _candidates(self, source: int, k: int, allowed: np.ndarray | None) -> np.ndarray:
        """Return the nodes to score for one. Dot products are quick enough to score all."""
        if isinstance(self._model, GAE) or (allowed is not None and allowed.sum() <= len(allowed) / 2):
            return np.arange(len(self.vectors)) if allowed is None else np.flatnonzero(allowed)
        nodes = self._features.candidates(source, k)
        return nodes if allowed is None else nodes[allowed[nodes]]
