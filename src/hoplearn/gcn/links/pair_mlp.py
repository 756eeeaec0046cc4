"""The default link model: a multilayer perceptron (MLP) over the features of a pair of nodes."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from hoplearn.core.packing import record
from hoplearn.core.progress import progress
from hoplearn.evaluation.edges import without_pairs
from hoplearn.evaluation.linear import LinearModel
from hoplearn.evaluation.metrics import roc_auc
from hoplearn.evaluation.scaling import Standardizer
from hoplearn.gcn.attributed import AttributedGraph
from hoplearn.gcn.layers import Linear
from hoplearn.gcn.links.interface import Fitted, Training
from hoplearn.gcn.links.pair_features import PairFeatures, feature_basis
from hoplearn.gcn.training import Schedule, train, weights_of
from hoplearn.graph.ids import locate

_MASKED_SHARE = 0.1
_MAX_ROUNDS = 8
_MAX_MASKED_EDGES = 40_000
_NON_EDGES_PER_EDGE = 2
_MAX_SCALE = 100  # A column that hardly varies in training may vary more in another graph.
_STEPS = 600
_MAX_EPOCHS = _MAX_BATCHES = 40
_PAIRS_AT_ONCE = 100_000


@record("pair mlp")
@dataclass(frozen=True)
class PairMLP:
    """output(relu(hidden(scaler(pair features)))). `PairFeatures` describes the first three fields."""

    basis: np.ndarray | None
    directed: bool
    seed: int
    scaler: Standardizer
    hidden: LinearModel
    output: LinearModel

    def logits(self, rows: np.ndarray) -> np.ndarray:
        """Return the log-odds for rows of pair features."""
        hidden = self.hidden.decision_function(self.scaler.transform(rows))
        return self.output.decision_function(np.maximum(hidden, 0))[:, 0]

    def scorer(self, graph: AttributedGraph, known: pd.Index, threads: int, verbose: bool) -> "PairScorer":
        """Apply the model to a graph. The `known` nodes, those of training, keep their random signals."""
        rows = np.arange(len(known)) if graph.nodes is known else locate(known, graph.nodes)
        rows[rows < 0] = len(known) + np.arange(np.count_nonzero(rows < 0))
        features = PairFeatures(graph, rows, self.basis, self.directed, self.seed, threads, verbose)
        return PairScorer(self, features, verbose)


class PairScorer:
    """A `PairMLP` with the pair features of one graph."""

    def __init__(self, model: PairMLP, features: PairFeatures, verbose: bool) -> None:
        self._model, self._features, self._verbose = model, features, verbose
        self.vectors = features.vectors

    def score(self, pairs: np.ndarray) -> np.ndarray:
        scores = np.empty(len(pairs))
        with progress("Scoring pairs", len(pairs), self._verbose and len(pairs) > _PAIRS_AT_ONCE) as bar:
            for start in range(0, len(pairs), _PAIRS_AT_ONCE):
                rows = self._features.transform(pairs[start : start + _PAIRS_AT_ONCE])
                scores[start : start + len(rows)] = self._model.logits(rows)
                bar.advance(len(rows))
        return scores

    def candidates(self, node: int, count: int) -> np.ndarray:
        return self._features.candidates(node, count)


def fit_pair_mlp(training: Training) -> Fitted[PairMLP]:
    """Learn to tell masked edges from non-edges.

    An edge's features come from a graph that lacks it, as will those of the edges to be predicted.
    """
    graph, edges, seed = training.graph, training.edges, training.seed
    basis = feature_basis(graph.features, seed)
    features_of = partial(
        PairFeatures,
        signal_rows=np.arange(len(graph.nodes)),
        basis=basis,
        directed=graph.directed,
        seed=seed,
        threads=torch.get_num_threads(),
        verbose=training.verbose,
    )
    drawn = np.random.default_rng(seed).choice(len(edges), min(len(edges), _MAX_MASKED_EDGES), replace=False)
    n_rounds = max(1, len(drawn) // math.ceil(_MASKED_SHARE * len(edges)))
    parts, labels = [], []
    for masked in map(edges.take, np.array_split(drawn, n_rounds)[:_MAX_ROUNDS]):
        pairs, is_edge = masked.with_non_edges(seed, _NON_EDGES_PER_EDGE)
        remaining = replace(graph, adjacency=without_pairs(graph.adjacency, masked.pairs))
        parts.append(features_of(remaining).transform(pairs))
        labels.append(is_edge)
    rows, validation_rows = np.concatenate(parts), features_of(graph).transform(training.validation.pairs)
    scaler = Standardizer.fit(rows)
    scaler = replace(scaler, scales=scaler.scales.clip(max=_MAX_SCALE))

    tensor = partial(torch.as_tensor, dtype=torch.float32, device=training.device)
    examples, truth = tensor(scaler.transform(rows)), tensor(np.concatenate(labels))
    checks, answers = tensor(scaler.transform(validation_rows)), tensor(training.validation.is_edge)
    hidden, output = Linear(rows.shape[1], training.hidden), Linear(training.hidden, 1)
    network = nn.Sequential(hidden, nn.ReLU(), output, nn.Flatten(0)).to(training.device)
    # Edges and non-edges weigh the same in all, so that a score of 0 means even odds.
    balance = (1 - truth).sum() / truth.sum()

    def loss(batch: np.ndarray) -> Tensor:
        chosen = torch.from_numpy(batch).to(training.device)
        logits = network(examples.index_select(0, chosen))
        return binary_cross_entropy_with_logits(logits, truth[chosen], pos_weight=balance)

    def score() -> float:
        return -binary_cross_entropy_with_logits(network(checks), answers).item()

    schedule = _schedule(len(rows)).overridden_by(training.settings)
    history = train(network, loss, score, schedule, rows=len(rows), verbose=training.verbose)
    model = PairMLP(basis, graph.directed, seed, scaler, _as_arrays(hidden), _as_arrays(output))
    return Fitted(model, history, roc_auc(training.validation.is_edge, model.logits(validation_rows)))


def _schedule(n_rows: int) -> Schedule:
    batch_size = int(np.clip(n_rows // _MAX_BATCHES, 64, 1024))
    batches = min(_MAX_BATCHES, math.ceil(n_rows / batch_size))
    return Schedule(
        epochs=min(_MAX_EPOCHS, _STEPS // batches),
        patience=None,
        weight_decay=2 / n_rows,
        anneal=True,
        batch_size=batch_size,
        max_batches=_MAX_BATCHES,
    )


def _as_arrays(layer: Linear) -> LinearModel:
    weights = weights_of(layer)
    return LinearModel(weights["weight"], weights["bias"])
