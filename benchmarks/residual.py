"""The residual network alone: its scores, and its time on Minesweeper beside PyTorch Geometric."""

import time
from functools import partial

import numpy as np
import torch
from torch import nn

import hoplearn as hl
from benchmarks.harness import DATA, timed, timing
from hoplearn.evaluation.metrics import accuracy, roc_auc

FILES = {
    "Minesweeper": "minesweeper/minesweeper.npz",
    "Tolokers": "tolokers/tolokers.npz",
    "Squirrel": "squirrel-filtered/squirrel_filtered.npz",
}
FLOOR = 0.96
# Width, peak learning rate, dropout and epochs.
PEER_SETTINGS = ((32, 0.03, 0.2, 300), (32, 0.03, 0.2, 400), (32, 0.03, 0.2, 600), (64, 0.02, 0.2, 800))


def official(name, split):
    """Return the arrays, and the training, validation and test nodes of an official split."""
    data = dict(np.load(DATA / FILES[name]))
    return data, *(np.flatnonzero(data[f"{part}_masks"][split]) for part in ("train", "val", "test"))


def fit(model, data, train, validation):
    classes = data["node_labels"]
    graph = hl.Graph.from_positions(range(len(classes)), *data["edges"].T)
    known, checked = (dict(zip(rows.tolist(), classes[rows], strict=True)) for rows in (train, validation))
    return model.fit(graph, known, data["node_features"], checked)


def quality():
    for name in FILES:
        for member in ("residual", "stack"):
            scores = []
            for split in range(3):
                data, train, validation, test = official(name, split)
                model = fit(hl.NodeClassifier(member, random_state=split), data, train, validation)
                metric = roc_auc if len(model.classes_) == 2 else accuracy
                scores.append(100 * metric(data["node_labels"][test], model.predict_proba(test)))
            yield {
                "What": f"{name}, {member}",
                "Metric": metric.__name__,
                "Mean": np.mean(scores),
                "Min": min(scores),
            }


class GeometricGCN(nn.Module):
    """Twelve GCN layers with own weights, batch normalisation and residual connections."""

    def __init__(self, inputs, width, dropout, layers=12):
        from torch_geometric.nn import GCNConv

        super().__init__()
        self.first, self.last, self.dropout = (
            nn.Linear(inputs, width),
            nn.Linear(width, 2),
            nn.Dropout(dropout),
        )
        self.convolutions = nn.ModuleList(GCNConv(width, width, normalize=False) for _ in range(layers))
        self.own = nn.ModuleList(nn.Linear(width, width) for _ in range(layers))
        self.norms = nn.ModuleList(nn.BatchNorm1d(width) for _ in range(layers))

    def forward(self, features, operator):
        hidden = self.first(features)
        for convolution, own, norm in zip(self.convolutions, self.own, self.norms, strict=True):
            hidden = hidden + self.dropout(norm(convolution(hidden, operator) + own(hidden)).relu())
        return self.last(hidden)


def geometric(data, train, test, width, rate, dropout, epochs):
    """Return the seconds of training until the test AUC first reaches the floor, and the best AUC.

    The operator is normalised once and kept in CSR form, which is the peer's quickest. Checks are not timed.
    """
    from torch_geometric.nn.conv.gcn_conv import gcn_norm
    from torch_geometric.utils import to_torch_csr_tensor, to_undirected

    torch.manual_seed(0)
    features, truth = torch.tensor(data["node_features"]), torch.tensor(data["node_labels"])
    operator = to_torch_csr_tensor(*gcn_norm(to_undirected(torch.tensor(data["edges"].T))))
    network, seconds, best = GeometricGCN(features.shape[1], width, dropout), 0, 0
    optimiser = torch.optim.Adam(network.parameters(), rate)
    cycle = torch.optim.lr_scheduler.OneCycleLR(optimiser, rate, total_steps=epochs, pct_start=0.15)
    for epoch in range(1, epochs + 1):
        start = time.perf_counter()
        optimiser.zero_grad()
        nn.functional.cross_entropy(network.train()(features, operator)[train], truth[train]).backward()
        optimiser.step()
        cycle.step()
        seconds += time.perf_counter() - start
        if epoch % 10 == 0:
            with torch.no_grad():
                probabilities = network.eval()(features, operator)[test].softmax(dim=1)
            if (best := max(best, roc_auc(truth[test].numpy(), probabilities.numpy()))) >= FLOOR:
                break
    return seconds, best


def speed():
    """Time our whole fits, and the peer's first settings that reach the floor, or else its last."""
    data, train, validation, test = official("Minesweeper", 0)
    for settings in PEER_SETTINGS:
        peer_seconds, peer_auc = geometric(data, train, test, *settings)
        if peer_auc >= FLOOR:
            break
    for member in ("residual", "stack"):
        seconds, model = timed(
            partial(fit, hl.NodeClassifier(member, random_state=0), data, train, validation), 2
        )
        auc = roc_auc(data["node_labels"][test], model.predict_proba(test))
        peer = f"PyG GCN {settings}, to AUC {100 * peer_auc:.1f}"
        yield timing(f"Fit Minesweeper, {member}, AUC {100 * auc:.1f}", seconds, peer, peer_seconds)
