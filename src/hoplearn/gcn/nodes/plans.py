"""Which networks suit a graph and its labels, how large they are, and how long they train.

Every rule reads sizes only: nodes, edges, features and labels. docs/performance.md has the measurements.
"""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import scipy.sparse as sp

from hoplearn.core.memory import require_memory
from hoplearn.core.notes import note
from hoplearn.evaluation.targets import Multiclass, Targets
from hoplearn.gcn.attributed import AttributedGraph, default_hops
from hoplearn.gcn.devices import DEVICE
from hoplearn.gcn.nodes.dataset import Nodes
from hoplearn.gcn.sampling import FANOUTS, fits_full_batch
from hoplearn.gcn.settings import NetworkSettings
from hoplearn.gcn.training import Schedule

Architecture = Literal["GCN", "APPNP", "H2GCN", "ResidualSAGE"]

_SCHEDULES = {
    "GCN": Schedule(epochs=200, patience=50, learning_rate=0.01, check_every=5),
    "APPNP": Schedule(epochs=250, patience=80, learning_rate=0.03, check_every=5),
    "H2GCN": Schedule(epochs=250, patience=20, learning_rate=0.02, check_every=5),
    "ResidualSAGE": Schedule(
        epochs=300,
        patience=120,
        learning_rate=0.03,
        weight_decay=0.2,
        decoupled=True,
        anneal=True,
        warm_up=0.15,
        check_every=10,
    ),
}
_BATCH_SIZE = 512
_BATCHES_PER_CHECK = 20
_FEW_OUTPUTS = 10
_FEW_FEATURES = 32

#: The residual network predicts one of this many parts of the labels from the other parts.
LABEL_PARTS = 3
_LABELS_PER_LAYER = 400
_MIN_LAYERS, _MAX_LAYERS = 2, 12
_MIN_LABELS = _MIN_LAYERS * _LABELS_PER_LAYER
_MIN_LABELLED_EDGES = 15_000
_MIN_EPOCHS = 150
_MAX_LAYER_STEPS = 1800  # A deep network learns more in each step.
# What its fit may cost, in hidden values times steps: under 20 s on one core. Fewer labels earn less.
_MAX_WORK = {"cpu": 1.5e9, "cuda": 2e10}
_LABELS_FOR_MAX_WORK = 5000


def networks_for(graph: AttributedGraph, n_labels: int, n_outputs: int) -> dict[Architecture, float]:
    """Return the networks that are worth their time in a stack, each with its prior weight.

    Where labels are few, H2GCN is as good as the residual network, and much quicker. Beside that network it
    adds nothing, and APPNP adds only where there are many features to smooth.
    """
    if not _pays_for_depth(graph, n_labels, n_outputs):
        return {"APPNP": 1.0, "H2GCN": 0.0}
    if graph.matrix.shape[1] <= _FEW_FEATURES:
        return {"ResidualSAGE": 1.0}
    return {"APPNP": 0.5, "ResidualSAGE": 0.5}


@dataclass(frozen=True)
class Plan:
    """A network's size, and whether it trains on sampled neighbourhoods."""

    architecture: Architecture
    hidden: int
    hops: int
    sampled: bool

    @classmethod
    def of(cls, architecture: Architecture, train: Nodes, settings: NetworkSettings) -> "Plan":
        """Choose what the settings leave open."""
        graph = train.inputs.graph
        if architecture == "ResidualSAGE":
            return _residual_plan(graph, train.targets, settings)
        hidden = settings.hidden or _hidden(train.targets.width) // (2 if architecture == "GCN" else 1)
        fits = fits_full_batch(graph.adjacency, graph.matrix, DEVICE.get())
        sampled = bool(settings.batch_size) or not fits
        return cls(architecture, hidden, settings.hops or default_hops(graph.adjacency), sampled)

    def schedule(self, graph: AttributedGraph, n_labels: int, settings: NetworkSettings) -> Schedule:
        """Return how to train."""
        schedule = _SCHEDULES[self.architecture]
        # The penalty acts as a prior, so it fades as labels accumulate.
        if self.architecture == "GCN":
            schedule = replace(schedule, weight_decay=5e-4 * min(1, 500 / n_labels))
        elif self.architecture != "ResidualSAGE":
            penalty = (0.4 if sp.issparse(graph.matrix) else 0.1) / max(n_labels, 100)
            schedule = replace(schedule, weight_decay=penalty)
        if self.sampled:
            batch_size = settings.batch_size or _BATCH_SIZE
            schedule = replace(schedule, batch_size=batch_size, max_batches=_BATCHES_PER_CHECK, anneal=True)
            length, steps = schedule.steps_per_epoch(n_labels), int(np.clip(n_labels / 250, 300, 2000))
            between = _BATCHES_PER_CHECK // length
            schedule = replace(schedule, epochs=steps // length, check_every=between, patience=8 * between)
        elif self.architecture == "ResidualSAGE":  # An epoch is one step, on one part of the labels.
            affordable = _affordable_epochs(graph, n_labels, self.hidden, self.hops)
            epochs = int(np.clip(min(affordable, _MAX_LAYER_STEPS / self.hops), _MIN_EPOCHS, schedule.epochs))
            part = math.ceil(n_labels / LABEL_PARTS)
            schedule = replace(schedule, epochs=epochs, batch_size=part, max_batches=1)
        return schedule.overridden_by(settings)


def residual_dropouts(dropout: float, n_features: int, n_labels: int) -> tuple[float, float]:
    """Return the rates for features and for hidden layers. They grow with the features per label."""
    odds = 3 * (n_features / max(n_labels, n_features / 2)) ** 0.75 * dropout / (1 - dropout)
    rate = odds / (1 + odds)
    return rate, min(max(rate, 0.3 * dropout), dropout)


def _pays_for_depth(graph: AttributedGraph, n_labels: int, n_outputs: int) -> bool:
    n_nodes = len(graph.nodes)
    if graph.encoder is None or n_labels < max(_MIN_LABELS, 100 * n_outputs, n_nodes / 20):
        return False
    if _has_many_features(graph, n_labels) and n_labels * _edges(graph) / n_nodes < _MIN_LABELLED_EDGES:
        return False
    affordable = _affordable_epochs(graph, n_labels, _hidden(n_outputs), _MIN_LAYERS)
    return n_outputs <= _FEW_OUTPUTS or affordable >= _MIN_EPOCHS  # Wide layers are slow on samples.


def _residual_plan(graph: AttributedGraph, targets: Targets, settings: NetworkSettings) -> Plan:
    """Take the most layers that are useful and affordable. Where two are too many, sample."""
    useful = _useful_layers(graph, targets)
    narrow = useful >= _MAX_LAYERS / 2 and graph.matrix.shape[1] + targets.width <= 16
    hidden = settings.hidden or (16 if narrow else _hidden(targets.width))
    depths = range(_MIN_LAYERS, useful + 1)
    affordable = [
        one for one in depths if _affordable_epochs(graph, len(targets), hidden, one) >= _MIN_EPOCHS
    ]
    if affordable and not settings.batch_size:
        layers = settings.hops or affordable[-1]
        job = f"A residual network of {layers} layers"
        require_memory(24 * len(graph.nodes) * hidden * layers, job, "Lower hops or hidden.")
        return Plan("ResidualSAGE", hidden, layers, sampled=False)
    layers = settings.hops or len(FANOUTS)
    if layers > len(FANOUTS):
        note(f"The residual network trains on sampled neighbourhoods, so it has {len(FANOUTS)} layers.")
    return Plan("ResidualSAGE", hidden, min(layers, len(FANOUTS)), sampled=True)


def _useful_layers(graph: AttributedGraph, targets: Targets) -> int:
    """Go deep where nodes have few neighbours, and there are labels to pay for each layer's weights."""
    n_labels = len(targets)
    if _has_many_features(graph, n_labels):
        return _MIN_LAYERS
    if isinstance(targets, Multiclass):  # Those of a class that far outnumbers the rest tell little.
        n_labels = min(n_labels, 10 * (n_labels - int(targets.counts().max())))
    by_density = round(56 / math.sqrt(max(_edges(graph) / len(graph.nodes), 1)))
    return max(_MIN_LAYERS, min(by_density, n_labels // _LABELS_PER_LAYER, _MAX_LAYERS))


def _affordable_epochs(graph: AttributedGraph, n_labels: int, hidden: int, layers: int) -> float:
    """In a residual layer, a node costs as much as 100 edges or stored features do."""
    budget = _MAX_WORK[DEVICE.get().type] * min(1, max(n_labels, _MIN_LABELS) / _LABELS_FOR_MAX_WORK)
    return budget / (hidden * (layers * (len(graph.nodes) + _edges(graph) / 100) + graph.matrix.size / 100))


def _has_many_features(graph: AttributedGraph, n_labels: int) -> bool:
    """Tell whether the first layer alone can fit the labels, as with a bag of words."""
    return 10 * graph.matrix.shape[1] > n_labels


def _hidden(n_outputs: int) -> int:
    return 32 if n_outputs <= _FEW_OUTPUTS else 64


def _edges(graph: AttributedGraph) -> int:
    return graph.adjacency.nnz * (2 if graph.directed else 1)
