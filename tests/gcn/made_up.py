"""Small graphs with known answers."""

from typing import NamedTuple

import networkx as nx
import numpy as np
import pandas as pd

import hoplearn as hl

CLASSES = np.array(["red", "green", "blue"])


class Network(NamedTuple):
    graph: hl.Graph
    labels: pd.Series
    features: pd.DataFrame


def network(nodes=300, alike=0.85, signal=0.8, degree=8, seed=0):
    """Return three classes, where a share `alike` of the edges stays inside a class."""
    random = np.random.default_rng(seed)
    ids, classes = pd.Index([f"n{number}" for number in range(nodes)]), random.integers(3, size=nodes)
    sources = random.integers(nodes, size=nodes * degree // 2)
    sources[:nodes] = np.arange(nodes)
    steps = np.where(random.random(len(sources)) < alike, 0, random.integers(1, 3, len(sources)))
    members = [np.flatnonzero(classes == number) for number in range(3)]
    targets = [random.choice(members[number]) for number in (classes[sources] + steps) % 3]
    features = pd.DataFrame(
        signal * np.eye(3, 6)[classes] + random.normal(size=(nodes, 6)), ids, list("uvwxyz")
    )
    graph = hl.Graph.from_edges(ids[sources], ids[targets], nodes=ids)
    return Network(graph, pd.Series(CLASSES[classes], ids), features)


def rings(count=40):
    """Return unlabelled graphs in which every node has two neighbours: one ring, or many triangles."""
    triangles = [3 + number // 2 % 6 for number in range(count)]
    graphs = [
        nx.disjoint_union_all([nx.cycle_graph(3)] * size) if number % 2 else nx.cycle_graph(3 * size)
        for number, size in enumerate(triangles)
    ]
    return graphs, np.array(["ring", "triangles"] * (count // 2))


MASSES = {"C": 12.011, "N": 14.007, "O": 15.999, "Cl": 35.45}


def molecules(count=40, sizes=(6, 16), seed=0):
    """Return trees of atoms with single and double bonds, and their weights."""
    random = np.random.default_rng(seed)
    graphs = [
        nx.random_labeled_tree(int(size), seed=seed + at)
        for at, size in enumerate(random.integers(*sizes, count))
    ]
    for graph in graphs:
        nx.set_node_attributes(
            graph, dict(enumerate(random.choice(list(MASSES), len(graph)).tolist())), "element"
        )
        nx.set_edge_attributes(graph, {edge: int(random.integers(1, 3)) for edge in graph.edges}, "label")
    return graphs, np.array([sum(MASSES[one] for _, one in graph.nodes(data="element")) for graph in graphs])


def write_network(folder, nodes=120):
    """Write edges.csv, features.csv and labels.csv, in which a third of the nodes is blank."""
    graph, labels, features = network(nodes, signal=1.5)
    graph.to_edges().iloc[:, :2].to_csv(folder / "edges.csv", index=False)
    features.round(3).to_csv(folder / "features.csv", index_label="id")
    labels.iloc[: 2 * nodes // 3].reindex(labels.index).to_csv(
        folder / "labels.csv", index_label="id", header=["label"]
    )
    return graph, labels, features


def write_rings(folder, count=24):
    """Write edge files into a subfolder for each class."""
    for number, (graph, name) in enumerate(zip(*rings(count), strict=True)):
        (folder / name).mkdir(parents=True, exist_ok=True)
        nx.to_pandas_edgelist(graph).to_csv(folder / name / f"{number}.csv", index=False)


def purchases(n_users=300, n_items=120, n_rows=4000, seed=0):
    """A log in which each user mostly takes the item after their last, and otherwise any."""
    random = np.random.default_rng(seed)
    users, last, items = random.integers(n_users, size=n_rows), random.integers(n_items, size=n_users), []
    for user in users:
        last[user] = (last[user] + 1) % n_items if random.random() < 0.8 else random.integers(n_items)
        items.append(last[user])
    return pd.DataFrame({"user": users, "item": items, "time": 1_700_000_000 + 60 * np.arange(n_rows)})
