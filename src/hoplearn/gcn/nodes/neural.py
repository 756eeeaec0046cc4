"""The graph networks of `hoplearn.gcn.networks`, as members of a node stack."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import scipy.sparse as sp
import torch

from hoplearn.core.packing import record
from hoplearn.core.products import multiply
from hoplearn.evaluation.metrics import accuracy
from hoplearn.evaluation.stack import Estimator, Fit, Predictor
from hoplearn.evaluation.targets import Multiclass, Targets
from hoplearn.gcn.attributed import default_hops
from hoplearn.gcn.devices import DEVICE
from hoplearn.gcn.networks import APPNP, GCN, H2GCN, NodeNetwork
from hoplearn.gcn.nodes.dataset import LabelledNodes, Nodes, visible
from hoplearn.gcn.nodes.losses import Labels, consistency_loss, supervised_loss
from hoplearn.gcn.sampling import FANOUTS, NeighbourSampler, fits_full_batch
from hoplearn.gcn.settings import NetworkSettings
from hoplearn.gcn.training import History, Schedule, rebuild_network, train, weights_of
from hoplearn.graph.operators import mean_adjacency, normalized_adjacency

Architecture = Literal["GCN", "APPNP", "H2GCN"]

_SCHEDULES = {
    "GCN": Schedule(epochs=200, patience=50, learning_rate=0.01, check_every=5),
    "APPNP": Schedule(epochs=250, patience=80, learning_rate=0.03, check_every=5),
    "H2GCN": Schedule(epochs=250, patience=20, learning_rate=0.02, check_every=5),
}
_BATCH_SIZE = 512
_BATCHES_PER_CHECK = 20
_MAX_SAMPLED_VALIDATION = 2000
_MIN_VALIDATION = 10


@record("node network")
@dataclass(frozen=True)
class Network:
    """A trained network. A refit takes as many `steps`."""

    architecture: Architecture
    hidden: int
    hops: int
    steps: int
    weights: dict[str, np.ndarray]

    @torch.no_grad()
    def decision_function(self, known: LabelledNodes) -> np.ndarray:
        return self.rebuild(known)(self.sampler(known).whole()).cpu().numpy()

    @torch.no_grad()
    def embed(self, known: LabelledNodes) -> np.ndarray:
        """Return each node's hidden layer."""
        return self.rebuild(known).embed(self.sampler(known).whole()).cpu().numpy()

    def build(self, known: LabelledNodes, dropout: float) -> NodeNetwork:
        """Return the module, with fresh weights."""
        inputs, outputs = known.graph.matrix.shape[1], known.targets.width
        if self.architecture == "GCN":
            return GCN(inputs, self.hidden, outputs, dropout)
        if self.architecture == "APPNP":
            return APPNP(inputs, self.hidden, outputs, dropout, self.hops)
        return H2GCN(inputs, self.hidden, outputs, dropout, context=2 * outputs + 1)

    def rebuild(self, known: LabelledNodes) -> NodeNetwork:
        """Return the module, with its trained weights."""
        return rebuild_network(lambda: self.build(known, 0), self.weights, DEVICE.get())

    def sampler(self, known: LabelledNodes) -> NeighbourSampler:
        """Return the graph in the form that the module reads."""
        adjacency, features, device = known.graph.undirected(), known.graph.matrix, DEVICE.get()
        if self.architecture != "H2GCN":
            return NeighbourSampler(normalized_adjacency(adjacency), features, device, symmetric=True)
        context = label_context(adjacency, known)
        return NeighbourSampler(mean_adjacency(adjacency), features, device, context=context)


@dataclass
class NetworkEstimator(Estimator[LabelledNodes, Targets]):
    """Trains a network: on the whole graph or, where that is too large, on sampled neighbourhoods."""

    prior: float
    architecture: Architecture
    settings: NetworkSettings
    #: One for each fit so far.
    histories: list[History] = field(default_factory=list)

    def fit(self, train: Nodes, validation: Nodes) -> Fit[LabelledNodes]:
        outputs, graph = train.targets.width, train.inputs.graph
        hidden = (16 if self.architecture == "GCN" else 32) * (1 if outputs <= 10 else 2)
        hidden, hops = self.settings.hidden or hidden, self.settings.hops or default_hops(graph.adjacency)
        return self._train(Network(self.architecture, hidden, hops, 0, {}), train, validation)

    def refit(self, train: Nodes, folds: Sequence[Predictor[LabelledNodes]]) -> Predictor[LabelledNodes]:
        networks = [fold for fold in folds if isinstance(fold, Network)]
        steps = int(np.mean([network.steps for network in networks]))
        return self._train(replace(networks[0], steps=steps), train, train.none()).predictor

    def _train(self, network: Network, known: Nodes, validation: Nodes) -> Fit[LabelledNodes]:
        """Train for the network's `steps` or, if there are none yet, until validation says to stop."""
        inputs, targets, graph, device = visible(known), known.targets, known.inputs.graph, DEVICE.get()
        sampled = bool(self.settings.batch_size) or not fits_full_batch(graph.adjacency, graph.matrix, device)
        # Samples reach two hops. The diffusion has no weights, so predictions can still take all of theirs.
        shallow = replace(network, hops=min(network.hops, len(FANOUTS))) if sampled else network
        module, sampler = shallow.build(inputs, self.settings.dropout).to(device), network.sampler(inputs)
        assert module.last.bias is not None
        module.last.bias.data.copy_(torch.from_numpy(targets.constant()))  # Else the first epochs learn this.
        if sampled:
            labels, checked = (
                Labels.oversampled(known),
                Labels.oversampled(validation, _MAX_SAMPLED_VALIDATION),
            )
            batch, loss = sampler.sample(checked.rows), supervised_loss(module, labels, sampler.sample)
        else:
            labels, checked = Labels.of(known), Labels.of(validation)
            batch, labelled = sampler.whole(checked.rows), sampler.whole(labels.rows)
            loss = supervised_loss(module, labels, lambda _: labelled)
            if self.architecture == "APPNP" and isinstance(targets, Multiclass) and sum(~targets.rare()) > 1:
                loss = consistency_loss(module, known.rows, targets, sampler.whole())

        def score() -> float:
            """Accuracy alone moves in jumps, and the loss alone favours timid networks."""
            outputs = module(batch)
            if not isinstance(targets, Multiclass) or targets.rare().any():
                return -checked.loss(outputs).item()
            return (
                accuracy(checked.targets.values, outputs.cpu().numpy()) - 0.2 * checked.loss(outputs).item()
            )

        schedule = self._schedule(len(labels), sp.issparse(graph.matrix), sampled)
        steps_per_epoch = schedule.steps_per_epoch(len(labels))
        history = train(
            module,
            loss,
            score if len(validation) >= _MIN_VALIDATION else None,
            replace(schedule, epochs=math.ceil(network.steps / steps_per_epoch) or schedule.epochs),
            rows=len(labels),
            description=f"Training {self.architecture}" + (" on sampled neighbourhoods" if sampled else ""),
            verbose=self.settings.verbose,
        )
        self.histories.append(history)
        network = replace(network, steps=history.best_epoch * steps_per_epoch, weights=weights_of(module))
        if not len(validation):
            return Fit(network, np.empty((0, targets.width), np.float32))
        with torch.no_grad():
            return Fit(network, network.rebuild(inputs)(sampler.whole(validation.rows)).cpu().numpy())

    def _schedule(self, n_labels: int, sparse: bool, sampled: bool) -> Schedule:
        # The penalty acts as a prior, so it fades as labels accumulate.
        penalty = (0.4 if sparse else 0.1) / max(n_labels, 100)
        if self.architecture == "GCN":
            penalty = 5e-4 * min(1, 500 / n_labels)
        schedule = replace(_SCHEDULES[self.architecture], weight_decay=penalty)
        if sampled:
            batch_size = self.settings.batch_size or _BATCH_SIZE
            schedule = replace(schedule, batch_size=batch_size, max_batches=_BATCHES_PER_CHECK, anneal=True)
            length, steps = schedule.steps_per_epoch(n_labels), int(np.clip(n_labels / 250, 300, 2000))
            between = _BATCHES_PER_CHECK // length
            schedule = replace(schedule, epochs=steps // length, check_every=between, patience=8 * between)
        return schedule.overridden_by(self.settings)


def label_context(adjacency: sp.csr_array, known: LabelledNodes) -> np.ndarray:
    """Return the mean label one hop from each node and two hops from it, and its log degree.

    A node's own label is taken out of what walks bring back to it, so training nodes look like new ones.
    """
    mean, threads = mean_adjacency(adjacency), torch.get_num_threads()
    n_nodes, width = adjacency.shape[0], known.targets.width
    # The last column measures how much label arrives.
    seeds = np.column_stack([known.targets.matrix(), np.ones(len(known), bool)])
    degrees = np.diff(adjacency.indptr).astype(np.float32)[:, None]
    context = np.empty((n_nodes, 2 * width + 1), np.float32)
    context[:, -1:] = np.log1p(degrees) / 4
    labels = np.zeros((n_nodes, width + 1), np.float32)
    labels[known.rows] = seeds
    near = multiply(mean, labels, threads)
    far = multiply(mean, near, threads, out=labels)
    strengths = np.maximum(adjacency.sum(axis=1), 1e-30)
    mean.data *= adjacency.data
    echo = (mean @ (1 / strengths))[known.rows]
    rows, columns = np.nonzero(seeds)
    far[known.rows[rows], columns] -= echo[rows] * seeds[rows, columns]
    far[far[:, -1] <= 0] = 0
    for hop, ring in enumerate((near, far)):
        one_more = 1 / (degrees + 1) ** (hop + 1)  # A single label counts for about half.
        np.divide(ring[:, :-1], ring[:, -1:] + one_more, out=context[:, hop * width : (hop + 1) * width])
    return context
