import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp

import hoplearn as hl
from hoplearn.cli.app import main
from tests.gcn.made_up import network

GRAPH, _, FEATURES = network(60, signal=1.5)
OLD = hl.Graph(GRAPH.adjacency[:50, :50], GRAPH.nodes[:50])
BACKWARDS = hl.Graph(GRAPH.adjacency[::-1, ::-1], GRAPH.nodes[::-1])
DIRECTED = hl.Graph(sp.triu(GRAPH.adjacency), GRAPH.nodes)
WORDS = pd.DataFrame(np.random.default_rng(0).random((60, 110)) < 0.1, GRAPH.nodes)
LOG = pd.DataFrame(np.random.default_rng(0).integers(20, size=(150, 3)), columns=["user", "item", "time"])
SMALL = {"epochs": 10, "random_state": 0}
PAIRS = [("n0", "n1"), ("n2", "n40"), ("n7", "n9")]


def scores(model):
    return model.decision_function(PAIRS)


def scores_in_a_larger_graph(model):
    return np.append(scores(model), model.decision_function([*PAIRS, ("n55", "n3")], GRAPH))


def train_by_command():
    with tempfile.TemporaryDirectory() as folder:
        edges, saved = Path(folder, "edges.csv"), Path(folder, "links.hop")
        BACKWARDS.to_edges().to_csv(edges, index=False)
        main(["train", "links", str(edges), "--epochs", "10", "-o", str(saved), "--quiet"])
        return hl.load(saved)


def scores_and_held_out_scores(model):
    # The release that wrote format 1 kept the scores as `held_out_`.
    metrics = model.report_.metrics if hasattr(model, "report_") else model.held_out_["metrics"]
    return np.append(scores(model), list(metrics.values()))


MODELS = {
    "links": (lambda: hl.LinkPredictor(hidden=4, **SMALL).fit(GRAPH, FEATURES), scores),
    "links-plain": (lambda: hl.LinkPredictor(hidden=4, **SMALL).fit(OLD), scores_in_a_larger_graph),
    "links-directed-words": (lambda: hl.LinkPredictor(hidden=4, **SMALL).fit(DIRECTED, WORDS), scores),
    "links-scored": (train_by_command, scores_and_held_out_scores),
    "links-log": (
        lambda: hl.LinkPredictor(hidden=4, **SMALL).fit(LOG),
        lambda model: np.append(model.suggest([1, 99], 3)["score"], model.suggest_from([2, 5], 3)["score"]),
    ),
    "links-gae": (lambda: hl.LinkPredictor("gcn", hidden=4, **SMALL).fit(BACKWARDS, FEATURES), scores),
    "links-gae-plain": (
        lambda: hl.LinkPredictor("gcn", hidden=4, **SMALL).fit(OLD),
        scores_in_a_larger_graph,
    ),
    "gcn-embedding": (
        lambda: hl.GCNEmbedding(4, **SMALL).fit(OLD, FEATURES),
        lambda model: model.transform(GRAPH, FEATURES).to_numpy(),
    ),
    "gcn-embedding-plain": (
        lambda: hl.GCNEmbedding(4, **SMALL).fit(OLD),
        lambda model: model.transform(BACKWARDS).to_numpy(),
    ),
    "gcn-embedding-as-taught": (
        lambda: hl.GCNEmbedding(as_taught=True, random_state=0).fit(OLD),
        lambda model: model.transform(BACKWARDS).to_numpy(),
    ),
}
