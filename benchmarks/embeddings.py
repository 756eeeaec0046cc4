"""Embeddings and lookalikes, beside fastnode2vec, scikit-network and personalised PageRank."""

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, normalized_mutual_info_score
from sklearn.multiclass import OneVsRestClassifier

import hoplearn as hl
from benchmarks.harness import DATA, SCRATCH, command, planted_edges, python, timed, timing


def labelled(name):
    """Return a graph with the ids 0..n-1, and its classes as a nodes x classes matrix."""
    edges, labels = pd.read_csv(DATA / name / "edges.csv"), pd.read_csv(DATA / name / "labels.csv")
    classes = np.zeros((labels["node"].max() + 1, int(labels["label"].max()) + 1), bool)
    labels = labels.dropna(subset="label")
    classes[labels["node"], labels["label"].astype(int)] = True
    return hl.Graph.from_positions(range(len(classes)), edges["source"], edges["target"]), classes


def with_cliques():
    """Return a planted graph of 50,000 nodes with 500 unlabelled cliques beside it."""
    sources, targets, community = planted_edges(50_000, 300_000, communities=40, mixing=0.5, seed=7)
    main = hl.Graph.from_positions(range(len(community)), sources, targets).adjacency
    sizes = np.random.default_rng(7).integers(3, 30, 500)
    cliques = [np.ones((size, size)) - np.eye(size) for size in sizes]
    return hl.Graph(sp.block_diag([main, *cliques])), np.eye(40, dtype=bool)[community[:10_000]]


def f1(vectors, classes):
    """Train on half the nodes, give each other node its true number of classes; return micro and macro F1."""
    vectors = np.asarray(vectors, float)
    train, test = np.array_split(np.random.default_rng(0).permutation(len(classes)), 2)
    model = OneVsRestClassifier(LogisticRegression(max_iter=300)).fit(vectors[train], classes[train])
    ranks = (-model.decision_function(vectors[test])).argsort(axis=1).argsort(axis=1)
    predicted = ranks < classes[test].sum(axis=1, keepdims=True)
    scores = (
        f1_score(classes[test], predicted, average=kind, zero_division=0) for kind in ("micro", "macro")
    )
    return " / ".join(f"{100 * score:.1f}" for score in scores)


def fastnode2vec(graph, p, q, walks=10):
    """Return its training time, which leaves out building its graph, and its vectors."""
    from fastnode2vec import Graph, Node2Vec

    edges = np.random.default_rng(0).permutation(np.column_stack(sp.triu(graph.adjacency).nonzero()))
    named = [(str(a), str(b)) for a, b in edges]
    peer = Graph(named, directed=False, weighted=False, verbose=False)
    model = Node2Vec(peer, dim=128, walk_length=80, window=10, p=p, q=q, workers=2, negative=5)
    seconds, _ = timed(lambda: model.train(walks, verbose=False))
    return seconds, np.array([model.wv[str(node)] for node in range(graph.n_nodes)])


def against_peers():
    from sknetwork.embedding import Spectral

    small, blog = labelled("cora-planetoid"), labelled("blogcatalog")
    hl.Node2Vec(128, n_walks=1).fit(small[0])
    fastnode2vec(hl.read_graph("karate"), 0.25, 4, walks=1)

    def row(what, data, model, peer, peer_run):
        seconds, vectors = timed(lambda: model.fit_transform(data[0]), repeat=2)
        scores = {"F1": f1(vectors, data[1]), "Peer's F1": f1(peer_run[1], data[1])}
        return timing(what, seconds, peer, peer_run[0]) | scores

    spectral = timed(lambda: Spectral(128).fit_transform(sp.csr_matrix(blog[0].adjacency)), repeat=2)
    yield row("Default, BlogCatalog", blog, hl.SpectralEmbedding(random_state=0), "scikit-network", spectral)
    for name, data in (("Cora", small), ("BlogCatalog", blog)):
        peer = fastnode2vec(data[0], 1, 1)
        yield row(f"DeepWalk, {name}", data, hl.DeepWalk(128, random_state=0), "fastnode2vec", peer)
        model = hl.DeepWalk(128, init="random", random_state=0)
        yield row(f"DeepWalk from a random start, {name}", data, model, "fastnode2vec", peer)
    model = hl.Node2Vec(128, p=0.25, q=4, random_state=0)
    yield row("node2vec p=0.25 q=4, BlogCatalog", blog, model, "fastnode2vec", fastnode2vec(blog[0], 0.25, 4))


def interfaces():
    numpy = min(python("-c", "import numpy").seconds for _ in range(7))
    start_up = min(python("-m", "hoplearn", "--help").seconds for _ in range(7))
    yield timing("`hoplearn --help`", start_up, "`import numpy`", numpy)
    for path, seeds in (("polbooks/polbooks.gml", 5), ("ego-facebook/facebook_combined.txt", 15)):
        graph, name = hl.read_graph(DATA / path), path.split("/")[0]
        model, saved = hl.SpectralEmbedding(random_state=0), SCRATCH / "embedding.hop"
        pd.Series(graph.nodes[:seeds], name="id").to_csv(SCRATCH / "seeds.csv", index=False)
        steps = {
            "fit": lambda model=model, graph=graph: model.fit(graph),
            "save and load": lambda model=model, saved=saved: (model.save(saved), hl.load(saved)),
            "transform": lambda model=model, graph=graph: model.transform(graph),
            "lookalikes": lambda graph=graph, seeds=seeds: hl.lookalikes(graph, graph.nodes[:seeds], 50),
        }
        for step, work in steps.items():
            yield timing(f"{name}: {step}", timed(work, repeat=3)[0])
        for words in (
            "embed -o vectors.csv",
            "embed -o vectors.csv --method deepwalk",
            "embed --plot vectors.png",
            "lookalike --seeds seeds.csv -k 50 -o audience.csv",
        ):
            verb, *rest = words.split()
            yield timing(
                f"{name}: `{words}`", min(command(verb, DATA / path, *rest).seconds for _ in range(2))
            )
    ids = "n" + pd.RangeIndex(1_000_000).astype(str)
    vectors = pd.DataFrame(
        np.random.default_rng(0).standard_normal((len(ids), 128), np.float32), ids, copy=False
    )
    yield timing(
        "First lookalike query, 1M x 128 vectors", timed(lambda: hl.lookalikes(vectors, ids[:15], 100))[0]
    )
    finder = hl.AudienceFinder(vectors)
    yield timing("Each further query", timed(lambda: finder.find(ids[15:30], 100))[0])


def speed():
    yield from against_peers()
    yield from interfaces()


def quality():
    graphs = {name: labelled(name) for name in ("blogcatalog", "ppi", "cora-planetoid", "citeseer-planetoid")}
    for name, (graph, classes) in (graphs | {"planted, with 500 cliques": with_cliques()}).items():
        models = {"Default": hl.SpectralEmbedding(random_state=0), "DeepWalk": hl.DeepWalk(random_state=0)}
        yield {"Graph": name} | {
            key: f1(model.fit_transform(graph), classes) for key, model in models.items()
        }
    football = hl.read_graph(DATA / "football/football.gml")
    for method in (hl.SpectralEmbedding, hl.DeepWalk, hl.Node2Vec, hl.GCNEmbedding):
        fits = (method(random_state=seed).fit_transform(football) for seed in range(10))
        found = (KMeans(12, n_init=10, random_state=0).fit_predict(vectors) for vectors in fits)
        scores = [normalized_mutual_info_score(football.node_data["value"], groups) for groups in found]
        yield {"Football": method.__name__, "Mean NMI": float(np.mean(scores)), "Lowest": min(scores)}
    for name, (graph, classes) in graphs.items():
        yield {"Graph": name} | lookalike_precision(graph, classes)


def lookalike_precision(graph, classes):
    """Return precision at 100 from 15 seeds, over ten draws for each class of 115 nodes or more."""
    from sknetwork.ranking import PageRank

    finder, random, hits = hl.AudienceFinder(graph), np.random.default_rng(0), []
    for members in np.tile(classes.T[classes.sum(axis=0) >= 115], (10, 1)):
        seeds = random.choice(np.flatnonzero(members), 15, replace=False)
        ranks = PageRank(n_iter=30).fit_predict(
            sp.csr_matrix(graph.adjacency), dict.fromkeys(seeds.tolist(), 1)
        )
        ranks[seeds] = -1
        hits.append([members[finder.find(seeds, 100).index].mean(), members[np.argsort(-ranks)[:100]].mean()])
    return dict(zip(["Lookalikes", "Personalised PageRank"], np.mean(hits, axis=0).tolist(), strict=True))
