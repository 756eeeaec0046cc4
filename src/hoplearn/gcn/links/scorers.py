"""The two ways to score a pair of nodes: a network over its description, and the textbook autoencoder.

Each has a ``fit_`` function that returns plain data, and a class that applies that data to a graph.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from hoplearn.core.classification import ranking_scores
from hoplearn.core.progress import progress
from hoplearn.gcn.inputs import Inputs, smoothing
from hoplearn.gcn.layers import Linear
from hoplearn.gcn.links.pairs import PairDescriber, feature_basis
from hoplearn.gcn.networks import Textbook
from hoplearn.gcn.sampling import Neighbourhoods, View
from hoplearn.gcn.settings import schedule_settings
from hoplearn.gcn.training import History, Schedule, load_weights, train, weights_of
from hoplearn.graph.splits import linked_pairs, unlinked_pairs, without_pairs

Fitted = dict[str, Any]
Validation = tuple[np.ndarray, np.ndarray]  # Pairs, and whether each is an edge.

_MASKED_SHARE = 0.1
_MOST_ROUNDS = 8
_MOST_EXAMPLES = 40_000
_NEGATIVES_EACH = 2
_STEPS = 600
_PAIRS_AT_ONCE = 100_000


def fit_pair_network(
    inputs: Inputs, validation: Validation, settings: dict[str, Any], seed: int, device: torch.device
) -> tuple[Fitted, History]:
    """Learn to tell masked edges from non-edges by their descriptions.

    An edge is described on a graph from which it is missing, as the edges to be predicted will be.
    """
    random, verbose = np.random.default_rng(seed), settings["verbose"]
    fitted: Fitted = {
        "basis": feature_basis(inputs.features, seed),
        "directed": inputs.directed,
        "seed": seed,
    }
    edges = linked_pairs(inputs.adjacency, random, _MOST_EXAMPLES)
    size = math.ceil(_MASKED_SHARE * inputs.adjacency.nnz / (1 if inputs.directed else 2))
    rounds = np.array_split(edges, max(1, len(edges) // size))[:_MOST_ROUNDS]
    described, truths = [], []
    for masked in rounds:
        absent = unlinked_pairs(inputs.adjacency, _NEGATIVES_EACH * len(masked), random, at_least=1)
        remaining = replace(inputs, adjacency=without_pairs(inputs.adjacency, masked))
        described.append(_describer(fitted, remaining, verbose).describe(np.concatenate([masked, absent])))
        truths.append(np.repeat(np.array([1, 0], np.float32), [len(masked), len(absent)]))
    rows, truth = np.concatenate(described), torch.from_numpy(np.concatenate(truths)).to(device)
    fitted |= {"centers": rows.mean(axis=0), "spreads": np.maximum(rows.std(axis=0), 0.01)}
    examples = _standardised(fitted, rows).to(device)
    checked = _standardised(fitted, _describer(fitted, inputs, verbose).describe(validation[0])).to(device)
    answers = torch.tensor(validation[1], dtype=torch.float32, device=device)
    network = _pair_network(rows.shape[1], settings["hidden"] or 32).to(device)
    # Edges and non-edges weigh the same in all, so that a score of 0 means even odds.
    balance = (1 - truth).sum() / truth.sum()

    def loss(batch: np.ndarray) -> Tensor:
        chosen = torch.from_numpy(batch).to(device)
        logits = network(examples.index_select(0, chosen))[:, 0]
        return binary_cross_entropy_with_logits(logits, truth[chosen], pos_weight=balance)

    batch_size = int(np.clip(len(rows) // 40, 64, 1024))
    schedule = Schedule(
        epochs=min(40, _STEPS // min(40, math.ceil(len(rows) / batch_size))),
        patience=None,
        weight_decay=2 / len(rows),
        anneal=True,
        batch_size=batch_size,
        most_batches=40,
    )
    history = train(
        network,
        loss,
        lambda: -binary_cross_entropy_with_logits(network(checked)[:, 0], answers).item(),
        replace(schedule, **schedule_settings(settings)),
        rows=len(rows),
        verbose=verbose,
    )
    with torch.no_grad():
        fitted["validation"] = ranking_scores(validation[1], network(checked)[:, 0].cpu().numpy())["roc_auc"]
    return fitted | {"weights": weights_of(network)}, history


class PairScorer:
    """Applies the result of `fit_pair_network` to a graph."""

    def __init__(self, fitted: Fitted, inputs: Inputs, verbose: bool) -> None:
        self._fitted, self._verbose = fitted, verbose
        self._describer = _describer(fitted, inputs, verbose)
        self.candidates, self.vectors = self._describer.candidates, self._describer.vectors
        with torch.random.fork_rng([]):
            self._network = _pair_network(*fitted["weights"]["0.weight"].shape)
        load_weights(self._network, fitted["weights"])

    @torch.no_grad()
    def score(self, pairs: np.ndarray) -> np.ndarray:
        """Return the log-odds of each pair of positions."""
        scores = np.empty(len(pairs))
        with progress("Scoring pairs", len(pairs), self._verbose and len(pairs) > _PAIRS_AT_ONCE) as bar:
            for start in range(0, len(pairs), _PAIRS_AT_ONCE):
                rows = self._describer.describe(pairs[start : start + _PAIRS_AT_ONCE])
                logits = self._network(_standardised(self._fitted, rows))
                scores[start : start + len(rows)] = logits[:, 0].numpy()
                bar.advance(len(rows))
        return scores


def fit_autoencoder(
    inputs: Inputs, validation: Validation, settings: dict[str, Any], seed: int, device: torch.device
) -> tuple[Fitted, History]:
    """Train the graph autoencoder of Kipf and Welling: two convolutions, then dot products."""
    random, hidden = np.random.default_rng(seed), settings["hidden"] or 32
    network, view = _encoder(inputs, hidden).to(device), _whole(inputs, device)
    edges = linked_pairs(inputs.adjacency, random)
    truth = torch.from_numpy(np.repeat(np.array([1, 0], np.float32), len(edges))).to(device)

    def products(pairs: np.ndarray) -> Tensor:
        vectors, ends = network(view), torch.from_numpy(pairs.T.copy()).to(device)
        return (vectors.index_select(0, ends[0]) * vectors.index_select(0, ends[1])).sum(dim=1)

    def loss(_: np.ndarray) -> Tensor:
        anywhere = random.integers(len(inputs.nodes), size=edges.shape, dtype=np.int32)
        return binary_cross_entropy_with_logits(products(np.concatenate([edges, anywhere])), truth)

    history = train(
        network,
        loss,
        lambda: ranking_scores(validation[1], products(validation[0]).cpu().numpy())["roc_auc"],
        replace(Schedule(patience=50, check_every=5), **schedule_settings(settings | {"batch_size": None})),
        verbose=settings["verbose"],
    )
    return {"weights": weights_of(network), "validation": history.best_score}, history


class AutoencoderScorer:
    """Applies the result of `fit_autoencoder` to a graph."""

    @torch.no_grad()
    def __init__(self, fitted: Fitted, inputs: Inputs, verbose: bool) -> None:
        with torch.random.fork_rng([]):
            network = _encoder(inputs, fitted["weights"]["first.weight"].shape[1])
        load_weights(network, fitted["weights"])
        self.vectors = network(_whole(inputs, torch.device("cpu"))).numpy()

    def score(self, pairs: np.ndarray) -> np.ndarray:
        """Return the log-odds of each pair of positions."""
        return np.vecdot(self.vectors[pairs[:, 0]], self.vectors[pairs[:, 1]]).astype(float)

    def candidates(self, node: int, count: int) -> np.ndarray:
        """Return the nodes worth scoring for one node: all."""
        return np.arange(len(self.vectors))


def _describer(fitted: Fitted, inputs: Inputs, verbose: bool) -> PairDescriber:
    return PairDescriber(
        inputs, fitted["basis"], fitted["directed"], fitted["seed"], torch.get_num_threads(), verbose
    )


def _standardised(fitted: Fitted, rows: np.ndarray) -> Tensor:
    return torch.from_numpy((rows - fitted["centers"]) / fitted["spreads"])


def _pair_network(inputs: int, hidden: int) -> nn.Module:
    return nn.Sequential(Linear(inputs, hidden), nn.ReLU(), Linear(hidden, 1))


def _encoder(inputs: Inputs, hidden: int) -> nn.Module:
    return Textbook(inputs.features.shape[1], hidden, max(1, hidden // 2), dropout=0)


def _whole(inputs: Inputs, device: torch.device) -> View:
    return Neighbourhoods(smoothing(inputs.undirected()), inputs.features, device, symmetric=True).whole()
