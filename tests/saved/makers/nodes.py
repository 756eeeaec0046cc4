import contextlib
import tempfile
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import scipy.sparse as sp

import hoplearn as hl
from hoplearn.cli.app import main
from tests.gcn.made_up import molecules, network, rings, write_network
from tests.gcn.made_up_bank import bank, shop

GRAPH, LABELS, FEATURES = network(60, signal=1.5)
OLD = hl.Graph(GRAPH.adjacency[:50, :50], GRAPH.nodes[:50])
MULTILABEL = LABELS.map(lambda name: [name, "warm"] if name == "red" else [name])
BAG = sp.csr_array(np.tile(FEATURES > 1, 20))
MIXED = pd.DataFrame(
    {
        "town": np.where(FEATURES["u"] > 0.5, "Oslo", "Bergen"),
        "name": GRAPH.nodes,
        "spent": np.exp(4 * FEATURES["v"]),
        "age": FEATURES["w"].mask(FEATURES["x"] > 1),
    }
)
ARROWS = hl.Graph(sp.triu(GRAPH.adjacency).multiply(1 + np.arange(60) % 4), GRAPH.nodes, directed=True)
OLD_ARROWS = hl.Graph(ARROWS.adjacency[:50, :50], OLD.nodes, directed=True)
RINGS, CLASSES = rings(12)
MOLECULES = [graph.copy() for graph in RINGS]
for number, molecule in enumerate(MOLECULES):
    nx.set_node_attributes(molecule, {node: (node + number) % 3 for node in molecule}, "label")
    nx.set_node_attributes(molecule, {node: node / 7 for node in molecule if number % 3}, "charge")
BONDED, WEIGHTS = molecules(12)
SMALL = {"hidden": 4, "epochs": 10, "random_state": 0}


def by_command():
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        write_network(Path(folder), 60)
        files = ["edges.csv", "--labels", "labels.csv", "--features", "features.csv", "-o", "model.hop"]
        main(["train", "nodes", *files, "--epochs", "10", "--set", "hidden=4", "--quiet"])
        return hl.load("model.hop")


def on_both(graph, features=None):
    """Ask about the model's own graph, and about a larger one."""
    return lambda model: np.vstack([model.predict_proba(), model.predict_proba(None, graph, features)])


MODELS = {
    "nodes": (
        lambda: hl.NodeClassifier(**SMALL).fit(GRAPH, MULTILABEL[:40], FEATURES),
        lambda model: model.predict_proba(),
    ),
    "nodes-mixed-features": (
        lambda: hl.NodeClassifier(**SMALL).fit(OLD, MULTILABEL[:30], MIXED[:50]),
        on_both(GRAPH, MIXED[50:]),
    ),
    "nodes-no-features": (
        lambda: hl.NodeClassifier(**SMALL).fit(OLD_ARROWS, LABELS[:30]),
        on_both(ARROWS),
    ),
    "nodes-smoothed": (
        lambda: hl.NodeClassifier("smoothed", batch_size=8, **SMALL).fit(OLD, LABELS[:30], MIXED[:50]),
        on_both(GRAPH, MIXED),
    ),
    "nodes-separate": (
        lambda: hl.NodeClassifier("separate", **SMALL).fit(OLD, LABELS[:30], FEATURES[:50], LABELS[30:45]),
        on_both(GRAPH, FEATURES),
    ),
    "nodes-gcn": (
        lambda: hl.NodeClassifier("gcn", **SMALL).fit(GRAPH, LABELS[:30], BAG),
        on_both(None, BAG[::-1]),
    ),
    "nodes-database": (
        lambda: hl.NodeClassifier(**SMALL).fit(hl.Database(bank(200)[0]), "accounts.is_fraud"),
        lambda model: model.predict_proba(graph=bank(20, seed=1, prefix="B")[0]),
    ),
    "nodes-times": (
        lambda: hl.NodeClassifier(**SMALL).fit(hl.Database(shop(20)[0]), shop(20)[1]),
        lambda model: model.predict_proba(shop(20)[1].index[::7]),
    ),
    "node-regressor": (
        lambda: hl.NodeRegressor(**SMALL).fit(OLD, FEATURES.iloc[:40, 0], FEATURES.iloc[:50, 1:]),
        lambda model: model.predict_interval(graph=GRAPH, features=FEATURES.iloc[:, 1:]),
    ),
    "nodes-command": (by_command, lambda model: model.predict_proba(model.unlabelled())),
    "graphs": (
        lambda: hl.GraphClassifier(**SMALL).fit(RINGS, CLASSES),
        lambda model: model.predict_proba(RINGS),
    ),
    "graphs-network": (
        lambda: hl.GraphClassifier("network", layers=2, **SMALL).fit(MOLECULES, CLASSES),
        lambda model: model.predict_proba(MOLECULES[::3]),
    ),
    "graphs-edges": (
        lambda: hl.GraphClassifier(**SMALL).fit(BONDED, WEIGHTS > 200),
        lambda model: model.predict_proba(BONDED),
    ),
    "graph-regressor": (
        lambda: hl.GraphRegressor(**SMALL | {"epochs": 3}).fit(BONDED, WEIGHTS + np.arange(12)),
        lambda model: model.predict_interval(BONDED).to_numpy(),
    ),
    "graphs-gcn": (
        lambda: hl.GraphClassifier("gcn", **SMALL).fit(MOLECULES, CLASSES),
        lambda model: model.predict_proba(MOLECULES),
    ),
}
