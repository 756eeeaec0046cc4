"""Training a `PairMLP`: on a graph's edges, which are hidden in turn, or on a log's lists of candidates."""

import math
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, softplus

from hoplearn.evaluation.edges import Edges, LabelledPairs
from hoplearn.evaluation.linear import LinearModel
from hoplearn.evaluation.metrics import roc_auc
from hoplearn.evaluation.scaling import Standardizer
from hoplearn.gcn.attributed import AttributedGraph
from hoplearn.gcn.layers import Linear
from hoplearn.gcn.links.mlp import PairMLP
from hoplearn.gcn.links.pair_features import PairFeatures, feature_basis
from hoplearn.gcn.links.rounds import HITS, RANDOM, Lists, draws
from hoplearn.gcn.settings import NetworkSettings
from hoplearn.gcn.training import History, Schedule, train, weights_of

_HIDDEN = 32
_MASKED_SHARE = 0.1
_MAX_ROUNDS = 8
_MAX_MASKED_EDGES = 40_000
_NON_EDGES_PER_EDGE = 2
_MAX_SCALE = 100  # A column that hardly varies in training may vary more in another graph.
_STEPS = 600
_MAX_EPOCHS = _MAX_BATCHES = 40
_LISTS_PER_STEP = 96
_FEW_LISTS, _MAX_VALIDATION_LISTS = 6000, 1000
_CALIBRATION = 0.2


def fit_pair_mlp(
    graph: AttributedGraph,
    edges: Edges,
    validation: LabelledPairs,
    settings: NetworkSettings,
    seed: int,
    device: torch.device,
) -> tuple[PairMLP, History, float]:
    """Learn to tell masked edges from non-edges. The result is as for `fit_gae`.

    An edge's features come from a graph that lacks it, as will those of the edges to be predicted.
    """
    basis, threads = feature_basis(graph.features, seed), torch.get_num_threads()
    drawn = np.random.default_rng(seed).choice(len(edges), min(len(edges), _MAX_MASKED_EDGES), replace=False)
    n_rounds = max(1, len(drawn) // math.ceil(_MASKED_SHARE * len(edges)))
    parts, labels = [], []
    for masked in np.array_split(drawn, n_rounds)[:_MAX_ROUNDS]:
        pairs, is_edge = edges.take(masked).with_non_edges(seed, _NON_EDGES_PER_EDGE)
        others = replace(edges, rows=np.delete(edges.rows, masked))
        remaining = replace(graph, adjacency=others.to_graph().adjacency)
        features = PairFeatures(
            remaining, graph.nodes, basis, graph.directed, seed, threads, settings.verbose
        )
        parts.append(features.transform(pairs))
        labels.append(is_edge)
    # The last round's graph lacks the validation edges too, which saves convolving another.
    rows, validation_rows = np.concatenate(parts), features.transform(validation.pairs)
    scaler = _scaler(rows)

    tensor = partial(torch.as_tensor, dtype=torch.float32, device=device)
    examples, truth = tensor(scaler.transform(rows)), tensor(np.concatenate(labels))
    checks, answers = tensor(scaler.transform(validation_rows)), tensor(validation.is_edge)
    width = settings.hidden or _HIDDEN
    hidden, output = Linear(rows.shape[1], width), Linear(width, 1)
    network = nn.Sequential(hidden, nn.ReLU(), output, nn.Flatten(0)).to(device)
    # Edges and non-edges weigh the same in all, so that a score of 0 means even odds.
    balance = (1 - truth).sum() / truth.sum()

    def loss(batch: np.ndarray) -> Tensor:
        chosen = torch.from_numpy(batch).to(device)
        logits = network(examples.index_select(0, chosen))
        return binary_cross_entropy_with_logits(logits, truth[chosen], pos_weight=balance)

    def score() -> float:
        return -binary_cross_entropy_with_logits(network(checks), answers).item()

    schedule = _schedule(len(rows)).overridden_by(settings)
    history = train(network, loss, score, schedule, rows=len(rows), verbose=settings.verbose)
    model = PairMLP(basis, graph.directed, seed, scaler, _as_arrays(hidden), _as_arrays(output))
    return model, history, roc_auc(validation.is_edge, model.logits(validation_rows))


def fit_ranking(
    lists: Lists, settings: NetworkSettings, seed: int, device: torch.device
) -> tuple[PairMLP, History, float]:
    """Learn to rank hidden targets first. The last result is their mean discounted gain, as in NDCG.

    The loss is a sampled softmax over all targets (Bengio and Senécal, 2008). A small logistic loss against
    random targets makes the scores of different sources comparable.
    """
    order = np.argsort(draws(seed + 2, lists.sources), kind="stable")
    checked, learned = np.split(order, [int(np.clip(len(order) // 12, 1, _MAX_VALIDATION_LISTS))])
    scaler = _scaler(lists.rows[:: math.ceil(len(order) / 2000)].reshape(-1, lists.rows.shape[2]))
    tensor = partial(torch.as_tensor, dtype=torch.float32, device=device)
    rows = tensor(lists.rows).sub_(tensor(scaler.centers)).mul_(tensor(scaler.scales))
    weights, is_non_edge = tensor(lists.weights), tensor(lists.is_non_edge)
    width, log_weights = settings.hidden or _HIDDEN, (weights + 1e-20).log()
    hidden, output = Linear(rows.shape[2], width), Linear(width, 1)
    network = nn.Sequential(nn.Flatten(0, 1), hidden, nn.ReLU(), output).to(device)

    def logits(chosen: Tensor) -> Tensor:
        return network(rows.index_select(0, chosen)).view(len(chosen), -1)

    def mean_loss(numbers: np.ndarray) -> Tensor:
        chosen = torch.from_numpy(numbers).to(device)
        scores = logits(chosen)
        hits, others = scores[:, :HITS], scores[:, HITS : HITS + RANDOM]
        logistic = softplus(-hits).mean() + (softplus(others) * is_non_edge[chosen]).mean()
        return torch.logsumexp(scores + log_weights[chosen], 1).mean() - hits.mean() + _CALIBRATION * logistic

    batches = int(np.clip(len(learned) // 250, 6, 25))
    schedule = Schedule(
        epochs=20,
        patience=None,
        learning_rate=0.02,
        weight_decay=0.01 if len(learned) < _FEW_LISTS else 2e-4,
        anneal=True,
        batch_size=min(_LISTS_PER_STEP, math.ceil(len(learned) / batches)),
        max_batches=batches,
        check_every=10,
    ).overridden_by(settings)
    history = train(
        network,
        lambda batch: mean_loss(learned[batch]),
        lambda: -mean_loss(checked).item(),
        schedule,
        rows=len(learned),
        verbose=settings.verbose,
    )
    scores = logits(torch.from_numpy(checked).to(device)).detach().cpu().numpy()
    above = (scores[:, None, HITS:] > scores[:, :HITS, None]) * lists.weights[checked, None, HITS:]
    model = PairMLP(None, True, seed, scaler, _as_arrays(hidden), _as_arrays(output))
    return model, history, float(np.mean(1 / np.log2(2 + above.sum(axis=2))))


def _scaler(rows: np.ndarray) -> Standardizer:
    scaler = Standardizer.fit(rows)
    return replace(scaler, scales=scaler.scales.clip(max=_MAX_SCALE))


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
