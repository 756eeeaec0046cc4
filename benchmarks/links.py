"""Link prediction: held-out ROC AUC at default settings, beside the baselines."""

import numpy as np

import hoplearn as hl
from benchmarks.harness import DATA

OTHERS = {"football/football.gml": 10, "ppi/edges.csv": 3, "ego-facebook/facebook_combined.txt": 1}


def row(what, runs, graph, features=None, model="pairs"):
    reports = [
        hl.evaluate(hl.LinkPredictor(model, random_state=seed), graph, features) for seed in range(runs)
    ]
    ours = [100 * report.metrics["roc_auc"] for report in reports]
    baselines = {
        name: round(np.mean([100 * report.baselines[name]["roc_auc"] for report in reports]), 1)
        for name in reports[0].baselines
    }
    return {
        "Graph": what,
        "Runs": runs,
        "AUC": round(np.mean(ours), 1),
        "SD": round(np.std(ours), 1),
        **baselines,
    }


def quality():
    for name in ("cora", "citeseer"):
        folder = DATA / f"{name}-planetoid"
        graph, features = hl.read_graph(folder / "edges.csv"), hl.read_features(folder / "features.mtx")
        yield row(name, 10, graph, features)
        yield row(f"{name}, GAE", 10, graph, features, "gcn")
        yield row(f"{name}, no features", 10, graph)
    for file, runs in OTHERS.items():
        yield row(file.split("/")[0], runs, hl.read_graph(DATA / file))
