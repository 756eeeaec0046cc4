"""Which networks suit a graph and its labels, how large they are, and how long they train.

Every rule reads sizes only: nodes, edges, features and labels. docs/performance.md has the measurements.
"""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import scipy.sparse as sp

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
#: The residual network predicts one of this many parts of the labels from the other parts.
LABEL_PARTS = 3
_LABELS_PER_LAYER = 400
_MAX_LAYERS = 12
_MANY_LABELS = 800
_MIN_EPOCHS = 150
# What a fit of the residual network may cost, in hidden values times steps: about 20 s on one core.
_MAX_WORK = {"cpu": 1.5e9, "cuda": 2e10}


def networks_for(graph: AttributedGraph, n_labels: int) -> dict[Architecture, float]:
    """Return the networks that are worth their time in a stack, each with its prior weight."""
    if n_labels < _MANY_LABELS:
        return {"APPNP": 1.0, "H2GCN": 0.0}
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
        graph, outputs = train.inputs.graph, train.targets.width
        hops, hidden = default_hops(graph.adjacency), 32 if outputs <= 10 else 64
        if architecture != "ResidualSAGE":
            hidden = settings.hidden or hidden // (2 if architecture == "GCN" else 1)
            fits = fits_full_batch(graph.adjacency, graph.matrix, DEVICE.get())
            return cls(architecture, hidden, settings.hops or hops, bool(settings.batch_size) or not fits)
        # Each layer needs labels to pay for its weights, and a bag of words has spent them on the first.
        wanted = 2 if sp.issparse(graph.matrix) else min(2 * hops, len(train) // _LABELS_PER_LAYER)
        narrow = wanted > _MAX_LAYERS / 2 and graph.matrix.shape[1] + outputs <= 16
        hidden = settings.hidden or (16 if narrow else hidden)
        depths = range(2, np.clip(wanted, 2, _MAX_LAYERS) + 1)
        affordable = [layers for layers in depths if _affordable_epochs(graph, hidden, layers) >= _MIN_EPOCHS]
        if affordable and not settings.batch_size:
            return cls(architecture, hidden, settings.hops or affordable[-1], sampled=False)
        return cls(architecture, hidden, len(FANOUTS), sampled=True)

    def schedule(self, graph: AttributedGraph, n_labels: int, settings: NetworkSettings) -> Schedule:
        """Return how to train."""
        schedule = _SCHEDULES[self.architecture]
        # The penalty acts as a prior, so it fades as labels accumulate.
        if self.architecture == "GCN":
            schedule = replace(schedule, weight_decay=5e-4 * min(1, 500 / n_labels))
        elif self.architecture != "ResidualSAGE":
            penalty = (0.4 if sp.issparse(graph.matrix) else 0.1) / max(n_labels, 100)
            schedule = replace(schedule, weight_decay=penalty)
        elif not self.sampled:
            epochs = int(
                np.clip(_affordable_epochs(graph, self.hidden, self.hops), _MIN_EPOCHS, schedule.epochs)
            )
            schedule = replace(
                schedule, epochs=epochs, batch_size=math.ceil(n_labels / LABEL_PARTS), max_batches=1
            )
        if self.sampled:
            batch_size = settings.batch_size or _BATCH_SIZE
            schedule = replace(schedule, batch_size=batch_size, max_batches=_BATCHES_PER_CHECK, anneal=True)
            length, steps = schedule.steps_per_epoch(n_labels), int(np.clip(n_labels / 250, 300, 2000))
            between = _BATCHES_PER_CHECK // length
            schedule = replace(schedule, epochs=steps // length, check_every=between, patience=8 * between)
        return schedule.overridden_by(settings)


def _affordable_epochs(graph: AttributedGraph, hidden: int, layers: int) -> float:
    """In a residual layer, a node costs as much as 100 edges or stored features do."""
    per_layer = len(graph.nodes) + graph.adjacency.nnz * (2 if graph.directed else 1) / 100
    return _MAX_WORK[DEVICE.get().type] / (hidden * (layers * per_layer + graph.matrix.size / 100))
