from dataclasses import replace

import numpy as np

import hoplearn as hl
from hoplearn.evaluation.edges import Edges, pair_matrix
from tests.contract.case import Case
from tests.gcn.made_up import network, purchases

GRAPH, _, FEATURES = network(80, alike=0.95, signal=2)
EDGES = GRAPH.to_edges().query("source != target").iloc[:, :2].sample(frac=1, random_state=0)
PAIRS = [("n0", "n1"), ("n2", "n40"), ("n7", "n9")]


def scramble(data, rows):
    """Put random pairs in the place of the test edges."""
    pairs, is_edge = data.take(rows).with_non_edges(seed=1)
    kept = data.take(np.delete(np.arange(len(data)), rows)).to_graph()
    added = pair_matrix(pairs[~is_edge], kept.n_nodes)
    edges = Edges.of(hl.Graph(kept.adjacency + added + added.T, kept.nodes))
    marks = np.where(np.isin(edges.keys(), data.keys()), "train", "test")
    return replace(edges, marks=marks, features=data.features)


def read_with_features():
    graph = hl.read_graph("edges.csv")
    return (graph, hl.read_features("features.csv", graph.nodes)), {}


def scramble_items(data, rows):
    log = data.inputs.log
    targets = log.targets.copy()
    targets[rows] = (targets[rows] + 7) % log.shape[1]
    return replace(data, inputs=replace(data.inputs, log=replace(log, targets=targets)))


SHARED = {
    "evaluate": ["edges.csv"],
    "scramble": scramble,
    "near_copies": [lambda rows: rows.rename(columns={"source": "target", "target": "source"})],
}
CASES = {
    "links": Case(
        task="links",
        tables={"edges.csv": EDGES, "features.csv": FEATURES.round(3).reset_index(names="id")},
        feature_files=("features.csv",),
        model=lambda: hl.LinkPredictor(epochs=3, random_state=0),
        read=read_with_features,
        train=["edges.csv", "--features", "features.csv", "--epochs", 3],
        answers=lambda model: model.decision_function(PAIRS),
        **SHARED,
    ),
    "purchases": Case(
        task="links",
        tables={"log.csv": purchases(40, 60, 500)},
        model=lambda: hl.LinkPredictor(epochs=2, random_state=0),
        read=lambda: ((hl.read_graph("log.csv"),), {}),
        train=["log.csv", "--epochs", 2],
        evaluate=["log.csv"],
        answers=lambda model: model.decision_function([(1, 1), (2, 40), (7, 9)]),
        scramble=scramble_items,
        near_copies=[lambda rows: rows.assign(time=rows["time"] + 10**6)],
    ),
    "embed": Case(
        task="embed",
        tables={"edges.csv": EDGES},
        model=lambda: hl.SpectralEmbedding(4, random_state=0),
        read=lambda: ((hl.read_graph("edges.csv"),), {}),
        train=["edges.csv", "--dimensions", 4],
        answers=lambda model: model.embedding_.sort_index().to_numpy(),
        **SHARED,
    ),
}
