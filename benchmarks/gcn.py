"""Node, link and graph learning: scores at default settings, and times beside PyTorch Geometric.

Beside `speed` and `quality`: `large` and `large_with_features` for a million nodes, and `cuda`.
"""

import json
from functools import partial

import numpy as np
import pandas as pd
import torch
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, normalized_mutual_info_score
from sklearn.multiclass import OneVsRestClassifier

import hoplearn as hl
from benchmarks.harness import DATA, SCRATCH, command, planted_edges, planted_files, timed, timing
from hoplearn.gcn.graphs.experiment import GraphExperiment
from hoplearn.gcn.links.experiment import LinkExperiment
from hoplearn.gcn.nodes.experiment import NodeExperiment
from hoplearn.gcn.nodes.targets import Targets

CITATIONS = ("cora", "citeseer")


def planetoid(name):
    folder = DATA / f"{name}-planetoid"
    labels, features = hl.read_labels(folder / "labels.csv"), hl.read_features(folder / "features.mtx")
    return NodeExperiment(hl.read_graph(folder / "edges.csv"), labels.classes, features, labels.split)


def summary(what, reports, metric):
    """Return a row of the mean and spread of a score in percent, beside each baseline's mean."""
    ours = [100 * report.metrics[metric] for report in reports]
    means = {
        name: np.mean([100 * one.baselines[name][metric] for one in reports]) for name in reports[0].baselines
    }
    baselines = "; ".join(f"{name} {mean:.1f}" for name, mean in means.items())
    return {
        "What": what,
        "Runs": len(ours),
        "Mean": np.mean(ours),
        "SD": round(np.std(ours), 1),
        "Baselines": baselines,
    }


def scored(experiment, model):
    return experiment.report(experiment.fit(model))


def nodes():
    for name in CITATIONS:
        experiment = planetoid(name)
        for model in ("blend", "gcn"):
            reports = [scored(experiment, hl.NodeClassifier(model, random_state=seed)) for seed in range(10)]
            yield summary(f"Node accuracy, {name}, public split, {model}", reports, "accuracy")


def without_features():
    """Micro-F1 with each node given its true number of labels; for one label a node, that is accuracy."""
    football, cora = hl.read_graph(DATA / "football/football.gml"), planetoid("cora")
    blogs = hl.read_graph(DATA / "blogcatalog/edges.csv")
    (teams,) = Targets.join(football.nodes, football.node_data["value"])
    (topics,) = Targets.join(blogs.nodes, hl.read_labels(DATA / "blogcatalog/labels.csv").classes)
    for name, graph, splits in (
        ("football, half labelled", football, [(*teams.split([0.5], seed), None) for seed in range(10)]),
        ("Cora's edges, public split", cora.graph, [(cora.training, cora.test, cora.validation)] * 3),
        ("BlogCatalog, half labelled", blogs, [(*topics.split([0.5], 0), None)]),
    ):
        scores = []
        for seed, (known, test, validation) in enumerate(splits):
            ours = hl.NodeClassifier(random_state=seed).fit_targets(graph, known, validation).predict_proba()
            vectors = hl.DeepWalk(random_state=seed).fit_transform(graph).to_numpy()
            regression = OneVsRestClassifier(LogisticRegression(max_iter=500)).fit(
                vectors[known.rows], known.flags()
            )
            truth, answers = test.flags(), (ours[test.rows], regression.predict_proba(vectors[test.rows]))
            tops = [
                (-answer).argsort(axis=1).argsort(axis=1) < truth.sum(axis=1)[:, None] for answer in answers
            ]
            scores.append([100 * f1_score(truth, top, average="micro") for top in tops])
        ours, walks = np.mean(scores, axis=0)
        yield {"No features": name, "Runs": len(scores), "hoplearn": ours, "DeepWalk and regression": walks}
    vectors = [hl.GCNEmbedding(random_state=seed).fit_transform(football) for seed in range(10)]
    groups = [KMeans(12, n_init=10, random_state=0).fit_predict(one) for one in vectors]
    agreement = [normalized_mutual_info_score(teams.truth, one) for one in groups]
    yield {
        "GCNEmbedding, football": "k-means NMI, 10 seeds",
        "Mean": np.mean(agreement),
        "Least": min(agreement),
    }


def links():
    cases = [(name, (one := planetoid(name)).graph, one.features, 10) for name in CITATIONS]
    cases += [(f"{name}, no features", graph, None, runs) for name, graph, _, runs in cases]
    others = {"football/football.gml": 10, "ppi/edges.csv": 3, "ego-facebook/facebook_combined.txt": 1}
    cases += [(file.split("/")[0], hl.read_graph(DATA / file), None, runs) for file, runs in others.items()]
    for name, graph, features, runs in cases:
        reports = [
            scored(LinkExperiment(graph, features, seed), hl.LinkPredictor(random_state=seed))
            for seed in range(runs)
        ]
        yield summary(f"Link AUC, {name}", reports, "roc_auc")


def graphs():
    for name, runs in (("MUTAG", 5), ("PROTEINS", 3)):
        data = hl.read_graphs(DATA / name)
        reports = [
            scored(GraphExperiment(*data, 10, seed), hl.GraphClassifier(random_state=seed))
            for seed in range(runs)
        ]
        yield summary(f"Graph accuracy, {name}, 10 folds", reports, "accuracy")


def quality():
    for part in (nodes, links, graphs, without_features):
        yield from part()


def geometric_gcn(experiment, input_dropout, device="cpu"):
    """Train PyTorch Geometric's GCN for 200 epochs: dense features, cached normalisation, no validation."""
    from torch_geometric.nn import GCNConv

    edges, known = experiment.graph.adjacency.tocoo(), experiment.training
    index = torch.tensor(np.array([edges.row, edges.col]), dtype=torch.long, device=device)
    features = torch.tensor(experiment.features.toarray(), dtype=torch.float32, device=device)
    features /= features.sum(dim=1, keepdim=True).clamp(min=1)
    rows, truth = torch.tensor(known.rows, device=device), torch.tensor(known.truth, device=device)
    first = GCNConv(features.shape[1], 16, cached=True).to(device)
    second = GCNConv(16, len(known.classes), cached=True).to(device)
    optimiser = torch.optim.Adam([*first.parameters(), *second.parameters()], lr=0.01, weight_decay=5e-4)
    for _ in range(200):
        optimiser.zero_grad()
        hidden = first(torch.dropout(features, 0.5, input_dropout), index).relu()
        loss = torch.nn.functional.cross_entropy(second(torch.dropout(hidden, 0.5, True), index)[rows], truth)
        loss.backward()
        optimiser.step()
    return loss.item()


def beside_geometric(name, device="cpu"):
    experiment = planetoid(name)
    plain = timed(partial(geometric_gcn, experiment, False, device), 3)[0]
    usual = timed(partial(geometric_gcn, experiment, True, device))[0]
    for model in ("blend", "gcn"):
        seconds = timed(partial(experiment.fit, hl.NodeClassifier(model, device=device, random_state=0)), 3)[
            0
        ]
        yield timing(f"Fit nodes, {name}, {model}", seconds, "PyG GCN", usual)
    yield timing(f"Fit nodes, {name}, gcn", seconds, "PyG GCN, no input dropout", plain)


def life(what, model, fit, one, many):
    """Time a model from fitting to answering from its file."""
    path = SCRATCH / "gcn.hop"
    yield timing(f"{what}: fit", timed(fit)[0])
    yield timing(f"{what}: save", timed(partial(model.save, path))[0])
    seconds, loaded = timed(partial(hl.load, path))
    yield timing(f"{what}: load", seconds)
    yield timing(f"{what}: predict many, just loaded", timed(partial(many, loaded))[0])
    yield timing(f"{what}: predict one", timed(partial(one, loaded), 5)[0])


def speed():
    yield from beside_geometric("cora")
    graph, labels = (
        hl.read_graph(DATA / "blogcatalog/edges.csv"),
        hl.read_labels(DATA / "blogcatalog/labels.csv"),
    )
    model = hl.NodeClassifier(random_state=0)
    fit = partial(model.fit, graph, labels.classes[::2])
    yield from life(
        "Nodes, BlogCatalog", model, fit, lambda one: one.predict(["7"]), lambda one: one.predict()
    )
    model, pairs = (
        hl.LinkPredictor(random_state=0),
        np.random.default_rng(0).integers(graph.n_nodes, size=(100_000, 2)),
    )
    asks = lambda one: one.suggest(["7"]), lambda one: one.decision_function(pairs)
    hl.LinkPredictor(epochs=1).fit(hl.read_graph("karate"))  # Load the kernels.
    yield from life("Links, BlogCatalog", model, partial(model.fit, graph), *asks)
    model, (proteins, y) = hl.GraphClassifier(random_state=0), hl.read_graphs(DATA / "PROTEINS")
    asks = lambda one: one.predict(proteins[:1]), lambda one: one.predict(proteins)
    yield from life("Graphs, PROTEINS", model, partial(model.fit, proteins, y), *asks)
    cora = DATA / "cora-planetoid"
    inputs = cora / "edges.csv", "--features", cora / "features.mtx", "-o", "gcn.hop"
    for what, words in {
        "train nodes, Cora": ("train", "nodes", *inputs, "--labels", cora / "labels.csv"),
        "the same with --plot": (
            "train",
            "nodes",
            *inputs,
            "--labels",
            cora / "labels.csv",
            "--plot",
            "gcn.png",
        ),
        "predict, every node": ("predict", "gcn.hop", "--all", "-o", "gcn.csv"),
        "train links, Cora": ("train", "links", *inputs),
        "predict, 10 links for one node": ("predict", "gcn.hop", "--node", "7"),
        "train graphs, MUTAG": ("train", "graphs", DATA / "MUTAG", "-o", "gcn.hop"),
        "predict, every graph": ("predict", "gcn.hop", DATA / "MUTAG", "-o", "gcn.csv"),
    }.items():
        yield timing(f"Command: {what}", command(*words).seconds)
    yield from large()
    yield from large_with_features()


def at_scale(count, labels, *features):
    edges = planted_files(count, 10 * count)[0]
    labels.to_csv(SCRATCH / "gcn-labels.csv", index=False)
    for task, options, ask in (
        ("nodes", ("--labels", "gcn-labels.csv"), ()),
        ("links", (), ("--node", "n7")),
    ):
        trained = command("train", task, edges, *options, *features, "-o", "gcn.hop", "--json")
        predicted, report = command("predict", "gcn.hop", *ask, "-o", "gcn.csv"), json.loads(trained.out)
        metric = next(iter(report["metrics"]))
        yield {
            "Task": task,
            "Edges": 10 * count,
            "Train, seconds": trained.seconds,
            "Peak MB": trained.megabytes,
            "Predict, seconds": predicted.seconds,
            "Accuracy or AUC": report["metrics"][metric],
            "Baselines": "; ".join(f"{name} {one[metric]:.3f}" for name, one in report["baselines"].items()),
        }


def large():
    """The commands on planted communities with skewed degrees, with 1% of the nodes labelled."""
    for count in (100_000, 1_000_000):
        yield from at_scale(count, pd.read_csv(planted_files(count, 10 * count)[1])[::100])


def large_with_features(count=1_000_000):
    """The costliest case: every node has 64 features and a label, 30% of which only the features explain."""
    labels, random = pd.read_csv(planted_files(count, 10 * count)[1]), np.random.default_rng(0)
    labels["label"] = labels["label"].where(random.random(count) > 0.3, random.integers(50, size=count))
    values = 0.25 * random.standard_normal((50, 64), "f")[labels["label"]] + random.standard_normal(
        (count, 64), "f"
    )
    table = labels[["node"]].join(pd.DataFrame(values).add_prefix("feature_"))
    table.to_parquet(SCRATCH / "gcn-features.parquet", compression=None, use_dictionary=False)
    yield from at_scale(count, labels, "--features", "gcn-features.parquet")


def cuda():
    yield from beside_geometric("cora", "cuda")
    for count in (50_000, 1_000_000):
        sources, targets, community = planted_edges(count, 10 * count, mixing=0.6)
        graph, random = hl.Graph.from_positions(range(count), sources, targets), np.random.default_rng(0)
        features = 0.2 * random.normal(size=(50, 64))[community] + random.normal(size=(count, 64))
        labels = pd.Series(community)
        for device in ("cpu", "cuda"):
            model = hl.NodeClassifier("smoothed", device=device, random_state=0)
            seconds = timed(partial(model.fit, graph, labels[:10_000], features, labels[10_000:15_000]))[0]
            yield {
                "Edges": 10 * count,
                "Device": device,
                "Seconds": seconds,
                "Accuracy": model.score(labels[15_000:]),
            }
