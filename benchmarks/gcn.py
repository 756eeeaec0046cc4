"""Node classes: scores at default settings, and times beside PyTorch Geometric and with links.

`speed` leaves out `large_with_features` and `cuda`.
"""

import json
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, normalized_mutual_info_score
from sklearn.model_selection import train_test_split
from sklearn.multiclass import OneVsRestClassifier

import hoplearn as hl
from benchmarks.harness import DATA, SCRATCH, command, planted_edges, planted_files, python, timed, timing
from tests.gcn.made_up import write_network

CITATIONS = ("cora", "citeseer")
_IMPORTS = "import torch, pandas"


class Planetoid(NamedTuple):
    graph: hl.Graph
    labels: pd.Series
    features: object
    split: pd.Series

    def part(self, name):
        return self.labels[self.split[self.labels.index] == name]

    def fit(self, model):
        return model.fit(self.graph, self.part("train"), self.features, self.part("validation"))


def planetoid(name):
    folder = DATA / f"{name}-planetoid"
    labels, features = hl.read_labels(folder / "labels.csv"), hl.read_features(folder / "features.mtx")
    return Planetoid(hl.read_graph(folder / "edges.csv"), labels.classes, features, labels.split)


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


def nodes():
    for name in CITATIONS:
        graph, labels, features, split = planetoid(name)
        for model in ("stack", "gcn"):
            models = [hl.NodeClassifier(model, random_state=seed) for seed in range(10)]
            reports = [hl.evaluate(one, graph, labels, features, split=split) for one in models]
            yield summary(f"Node accuracy, {name}, public split, {model}", reports, "accuracy")


def halves(labels, seed):
    first = labels.explode().groupby(level=0).first()[labels.index]
    return *train_test_split(labels, test_size=0.5, random_state=seed, stratify=first), None


def without_features():
    """Micro-F1 with each node given its true number of labels; for one label per node, that is accuracy."""
    football, cora = hl.read_graph(DATA / "football/football.gml"), planetoid("cora")
    blogs, teams = hl.read_graph(DATA / "blogcatalog/edges.csv"), football.node_data["value"]
    topics = hl.read_labels(DATA / "blogcatalog/labels.csv").classes
    for name, graph, labels, splits in (
        ("football, half labelled", football, teams, [halves(teams, seed) for seed in range(10)]),
        (
            "Cora's edges, public split",
            cora.graph,
            cora.labels,
            [tuple(map(cora.part, ("train", "test", "validation")))] * 3,
        ),
        ("BlogCatalog, half labelled", blogs, topics, [halves(topics, 0)]),
    ):
        scores, flags = [], pd.get_dummies(labels.explode()).groupby(level=0).max()
        for seed, (known, test, validation) in enumerate(splits):
            model = hl.NodeClassifier(random_state=seed).fit(graph, known, None, validation)
            vectors = hl.DeepWalk(random_state=seed).fit_transform(graph)
            regression = OneVsRestClassifier(LogisticRegression(max_iter=500))
            regression.fit(vectors.loc[known.index], flags.loc[known.index, model.classes_])
            truth = flags.loc[test.index, model.classes_].to_numpy()
            answers = model.predict_proba(test.index), regression.predict_proba(vectors.loc[test.index])
            tops = [(-one).argsort(axis=1).argsort(axis=1) < truth.sum(axis=1)[:, None] for one in answers]
            scores.append([100 * f1_score(truth, top, average="micro") for top in tops])
        ours, walks = np.mean(scores, axis=0)
        yield {"No features": name, "Runs": len(scores), "hoplearn": ours, "DeepWalk and regression": walks}
    vectors = [hl.GCNEmbedding(random_state=seed).fit_transform(football) for seed in range(10)]
    groups = [KMeans(12, n_init=10, random_state=0).fit_predict(one) for one in vectors]
    agreement = [normalized_mutual_info_score(teams, one) for one in groups]
    yield {
        "GCNEmbedding, football": "k-means NMI, 10 seeds",
        "Mean": np.mean(agreement),
        "Least": min(agreement),
    }


def quality():
    for part in (nodes, without_features):
        yield from part()


def geometric_gcn(data, input_dropout, device="cpu"):
    """Train PyTorch Geometric's GCN for 200 epochs: dense features, cached normalisation, no validation."""
    from torch_geometric.nn import GCNConv

    edges, known = data.graph.adjacency.tocoo(), data.part("train")
    index = torch.tensor(np.array([edges.row, edges.col]), dtype=torch.long, device=device)
    features = torch.tensor(data.features.toarray(), dtype=torch.float32, device=device)
    features /= features.sum(dim=1, keepdim=True).clamp(min=1)
    rows = torch.tensor(data.graph.nodes.get_indexer(known.index), device=device)
    truth = torch.tensor(known.factorize()[0], device=device)
    first = GCNConv(features.shape[1], 16, cached=True).to(device)
    second = GCNConv(16, known.nunique(), cached=True).to(device)
    optimiser = torch.optim.Adam([*first.parameters(), *second.parameters()], lr=0.01, weight_decay=5e-4)
    for _ in range(200):
        optimiser.zero_grad()
        hidden = first(torch.dropout(features, 0.5, input_dropout), index).relu()
        loss = torch.nn.functional.cross_entropy(second(torch.dropout(hidden, 0.5, True), index)[rows], truth)
        loss.backward()
        optimiser.step()
    return loss.item()


def beside_geometric(name, device="cpu"):
    data = planetoid(name)
    plain = timed(partial(geometric_gcn, data, False, device), 3)[0]
    usual = timed(partial(geometric_gcn, data, True, device))[0]
    for model in ("stack", "gcn"):
        classifier = hl.NodeClassifier(model, device=device, random_state=0)
        seconds = timed(partial(data.fit, classifier), 3)[0]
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
    }.items():
        yield timing(f"Command: {what}", command(*words).seconds)
    yield from start_up()
    yield from large()


def start_up():
    """Time `predict` on a small model, where nearly all the time goes on importing."""
    write_network(SCRATCH, nodes=450)
    inputs = "edges.csv", "--labels", "labels.csv", "--features", "features.csv"
    command("train", "nodes", *inputs, "-o", "small.hop")
    runs = [
        (command("predict", "small.hop", "-o", "small.csv").seconds, python("-c", _IMPORTS).seconds)
        for _ in range(5)
    ]
    ours, imports = np.min(runs, axis=0)
    yield {"predict, 450 nodes": ours, _IMPORTS: imports, "Times as long": ours / imports}


def at_scale(count, labels, *features):
    edges = planted_files(count, 10 * count)[0]
    labels.to_csv(SCRATCH / "gcn-labels.csv", index=False)
    for task, options, ask in (
        ("nodes", ("--labels", "gcn-labels.csv"), ()),
        ("links", (), ("--node", "n7")),
    ):
        trained = command("train", task, edges, *options, *features, "-o", "gcn.hop", "--json")
        predicted, report = command("predict", "gcn.hop", *ask, "-o", "gcn.csv"), json.loads(trained.out)
        metric = "accuracy" if task == "nodes" else "roc_auc"
        yield {
            "Task": task,
            "Edges": 10 * count,
            "Train, seconds": trained.seconds,
            "Peak MB": trained.megabytes,
            "Predict, seconds": predicted.seconds,
            "Accuracy or AUC": report["metrics"][metric],
            "Baselines": "; ".join(
                f"{name} {one[metric]:.3f}" for name, one in report["baselines"].items() if metric in one
            ),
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
            model = hl.NodeClassifier("appnp", device=device, random_state=0)
            seconds = timed(partial(model.fit, graph, labels[:10_000], features, labels[10_000:15_000]))[0]
            yield {
                "Edges": 10 * count,
                "Device": device,
                "Seconds": seconds,
                "Accuracy": model.score(labels[15_000:]),
            }
