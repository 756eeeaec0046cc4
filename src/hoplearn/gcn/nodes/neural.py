"""The graph networks of `hoplearn.gcn.networks`, as members of a node stack."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from hoplearn.core.packing import record
from hoplearn.core.products import multiply
from hoplearn.evaluation.keys import id_keys
from hoplearn.evaluation.metrics import accuracy
from hoplearn.evaluation.stack import Estimator, Fit, Predictor
from hoplearn.evaluation.targets import Multiclass, Targets
from hoplearn.gcn.devices import DEVICE
from hoplearn.gcn.losses import Labels
from hoplearn.gcn.networks import APPNP, GCN, H2GCN, NodeNetwork, ResidualSAGE
from hoplearn.gcn.nodes.dataset import LabelledNodes, Nodes, visible
from hoplearn.gcn.nodes.losses import can_be_sharpened, consistency_loss, supervised_loss
from hoplearn.gcn.nodes.plans import LABEL_PARTS, Architecture, Plan, residual_dropouts
from hoplearn.gcn.sampling import FANOUTS, NeighbourSampler, NodeBatch
from hoplearn.gcn.settings import NetworkSettings
from hoplearn.gcn.training import History, rebuild_network, train, weights_of
from hoplearn.graph.operators import mean_adjacency, normalize, normalized_adjacency

_MAX_SAMPLED_CHECKS = 2000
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

    def decision_function(self, known: LabelledNodes) -> np.ndarray:
        return self._for_every_node(self.rebuild(known), known)[known.asked_rows]

    def embed(self, known: LabelledNodes) -> np.ndarray:
        """Return each node's top hidden layer."""
        return self._for_every_node(self.rebuild(known).embed, known)

    def build(self, known: LabelledNodes, dropout: float) -> NodeNetwork:
        """Return the module, with fresh weights."""
        inputs, outputs = known.graph.matrix.shape[1], known.targets.width
        if self.architecture == "GCN":
            return GCN(inputs, self.hidden, outputs, dropout)
        if self.architecture == "APPNP":
            return APPNP(inputs, self.hidden, outputs, dropout, self.hops)
        if self.architecture == "H2GCN":
            return H2GCN(inputs, self.hidden, outputs, dropout, context=2 * outputs + 1)
        first, later = residual_dropouts(dropout, inputs, len(known))
        return ResidualSAGE(inputs, self.hidden, outputs, later, self.hops, first)

    def rebuild(self, known: LabelledNodes) -> NodeNetwork:
        """Return the module, with its trained weights."""
        return rebuild_network(lambda: self.build(known, 0), self.weights, DEVICE.get())

    def sampler(self, known: LabelledNodes) -> NeighbourSampler:
        """Return the graph in the form that the module reads."""
        adjacency, features, device = known.graph.undirected(), known.graph.matrix, DEVICE.get()
        if self.architecture == "H2GCN":
            context = label_context(adjacency, known)
            return NeighbourSampler(mean_adjacency(adjacency), features, device, context=context)
        if self.architecture == "ResidualSAGE":
            operator = normalize(adjacency, "symmetric").astype(np.float32)
            labels = _label_inputs(adjacency, known)
            return NeighbourSampler(operator, features, device, symmetric=True, labels=labels)
        return NeighbourSampler(normalized_adjacency(adjacency), features, device, symmetric=True)

    @torch.no_grad()
    def _for_every_node(self, answer: Callable[[NodeBatch], Tensor], known: LabelledNodes) -> np.ndarray:
        """A network that reads labels answers for each part of the labelled nodes without that part's."""
        sampler = self.sampler(known)
        if self.architecture != "ResidualSAGE":
            return answer(sampler.whole()).cpu().numpy()
        parts = np.full(len(known.graph.nodes), LABEL_PARTS)
        parts[known.rows] = id_keys(known.graph.nodes[known.rows]) % LABEL_PARTS
        groups = [np.flatnonzero(parts == part) for part in np.unique(parts)]
        answers = np.concatenate([answer(sampler.whole(rows)).cpu().numpy() for rows in groups])
        return answers[np.argsort(np.concatenate(groups))]


@dataclass
class NetworkEstimator(Estimator[LabelledNodes, Targets]):
    """Trains a network: on the whole graph or, where that is too large, on sampled neighbourhoods."""

    prior: float
    architecture: Architecture
    settings: NetworkSettings
    #: One for each fit so far.
    histories: list[History] = field(default_factory=list)

    def fit(self, train: Nodes, validation: Nodes) -> Fit[LabelledNodes]:
        return self._train(Plan.of(self.architecture, train, self.settings), train, validation)

    def refit(self, train: Nodes, folds: Sequence[Predictor[LabelledNodes]]) -> Predictor[LabelledNodes]:
        networks = [fold for fold in folds if isinstance(fold, Network)]
        plan = replace(Plan.of(self.architecture, train, self.settings), hops=networks[0].hops)
        steps = int(np.mean([network.steps for network in networks]))
        return self._train(replace(plan, hidden=networks[0].hidden), train, train.none(), steps).predictor

    def _train(self, plan: Plan, known: Nodes, validation: Nodes, steps: int = 0) -> Fit[LabelledNodes]:
        """Train for some `steps` or, without them, until validation says to stop."""
        network, inputs = Network(self.architecture, plan.hidden, plan.hops, steps, {}), visible(known)
        # Samples reach two hops. The diffusion has no weights, so predictions can still take all of theirs.
        shallow = replace(network, hops=min(plan.hops, len(FANOUTS))) if plan.sampled else network
        module = shallow.build(inputs, self.settings.dropout).to(DEVICE.get())
        assert module.last.bias is not None
        module.last.bias.data.copy_(torch.from_numpy(known.targets.constant()))  # Else it is learned first.
        sampler, description = network.sampler(inputs), f"Training {self.architecture}"
        if plan.sampled:
            labels, checked = Labels.oversampled(known), Labels.oversampled(validation, _MAX_SAMPLED_CHECKS)
            loss, batch = supervised_loss(module, labels, sampler.sample), sampler.sample(checked.rows)
            description += " on sampled neighbourhoods"
        else:
            labels, checked = Labels.of(known), Labels.of(validation)
            loss, batch = supervised_loss(module, labels, sampler.whole), sampler.whole(checked.rows)
            if self.architecture == "APPNP" and can_be_sharpened(known.targets):
                loss = consistency_loss(module, known.rows, known.targets, sampler.whole())

        def score() -> float:
            return _score(module(batch), checked, known.targets)

        schedule = plan.schedule(inputs.graph, len(labels), self.settings)
        steps_per_epoch = schedule.steps_per_epoch(len(labels))
        history = train(
            module,
            loss,
            score if len(validation) >= _MIN_VALIDATION else None,
            replace(schedule, epochs=math.ceil(steps / steps_per_epoch) or schedule.epochs),
            rows=len(labels),
            description=description,
            verbose=self.settings.verbose,
        )
        self.histories.append(history)
        network = replace(network, steps=history.best_epoch * steps_per_epoch, weights=weights_of(module))
        if not len(validation):
            return Fit(network, np.empty((0, known.targets.width), np.float32))
        with torch.no_grad():
            return Fit(network, network.rebuild(inputs)(sampler.whole(validation.rows)).cpu().numpy())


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


def _label_inputs(adjacency: sp.csr_array, known: LabelledNodes) -> np.ndarray:
    """Return each node's label or zeros, whether it has one, and its log degree."""
    inputs = np.zeros((adjacency.shape[0], known.targets.width + 2), np.float32)
    inputs[known.rows, :-2], inputs[known.rows, -2] = known.targets.matrix(), 1
    inputs[:, -1] = np.log1p(np.diff(adjacency.indptr)) - 2
    return inputs


def _score(outputs: Tensor, checked: Labels, trained_on: Targets) -> float:
    """Score an epoch by its loss and, for several classes of which none is rare, by its accuracy.

    Accuracy alone moves in jumps, and the loss alone favours timid networks.
    """
    loss = checked.loss(outputs).item()
    if isinstance(trained_on, Multiclass) and trained_on.width > 2 and not trained_on.rare().any():
        return accuracy(checked.targets.values, outputs.cpu().numpy()) - 0.2 * loss
    return -loss
