import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.cluster import KMeans
from sklearn.metrics import normalized_mutual_info_score

import hoplearn as hl
from hoplearn.gcn import sampling
from tests.gcn.made_up import network

GRAPH, LABELS, FEATURES = network(150, signal=3)


def agreement(vectors, labels):
    groups = KMeans(labels.nunique(), n_init=10, random_state=0).fit_predict(vectors)
    return normalized_mutual_info_score(labels, groups)


@pytest.mark.parametrize("sampled", [False, True])
def test_training_on_features_finds_the_classes(sampled, monkeypatch):
    monkeypatch.setitem(sampling._MAX_FULL_BATCH, "cpu", 0 if sampled else 10**6)
    noisy = np.hstack([FEATURES, np.random.default_rng(0).normal(size=(150, 30))])
    trained, untrained = (hl.GCNEmbedding(2, epochs=epochs, random_state=0) for epochs in (100, 1))
    after, before = (agreement(model.fit_transform(GRAPH, noisy), LABELS) for model in (trained, untrained))
    assert after > max(0.8, before + 0.2)


def test_as_taught_is_two_untrained_layers():
    linear, rectified = (
        hl.GCNEmbedding(as_taught=True, relu=relu, random_state=1).fit_transform(GRAPH)
        for relu in (False, True)
    )
    loops = GRAPH.adjacency.toarray() + np.eye(150)
    walk = loops / loops.sum(axis=1, keepdims=True)
    # Undoing two steps of the walk must leave the product of the weights: noise that knows nothing of edges.
    noise = np.linalg.solve(walk @ walk, linear)[:, 0]
    sources, targets, _ = GRAPH.edge_arrays()
    assert abs(np.corrcoef(noise[sources], noise[targets])[0, 1]) < 0.15
    assert np.corrcoef(linear[0].to_numpy()[sources], linear[0].to_numpy()[targets])[0, 1] > 0.3
    assert linear.to_numpy().min() < 0 <= rectified.to_numpy().min()


@pytest.mark.parametrize(
    ("settings", "features"), [({"epochs": 5}, None), ({"epochs": 5}, FEATURES), ({"as_taught": True}, None)]
)
def test_the_order_of_the_nodes_changes_no_vector(settings, features):
    other = hl.Graph(GRAPH.adjacency[::-1, ::-1], GRAPH.nodes[::-1])
    model = hl.GCNEmbedding(4, random_state=0, **settings)
    vectors = model.fit_transform(GRAPH, features)
    pd.testing.assert_frame_equal(model.fit_transform(other, features), vectors[::-1])


@pytest.mark.parametrize("with_features", [True, False])
def test_new_nodes_get_vectors_and_old_ones_keep_theirs(with_features, tmp_path):
    old = hl.Graph(GRAPH.adjacency[:130, :130], GRAPH.nodes[:130])
    model = hl.GCNEmbedding(4, random_state=0).fit(old, FEATURES if with_features else None)
    model.save(tmp_path / "embedding.hop")
    vectors = hl.load(tmp_path / "embedding.hop").transform(GRAPH, FEATURES[130:] if with_features else None)
    pd.testing.assert_frame_equal(vectors[:130], model.embedding_)
    centres = vectors[:130].groupby(LABELS).mean()
    assert np.mean((vectors[130:] @ centres.T).idxmax(axis=1) == LABELS[130:]) > 0.85


def test_weights_alone_reveal_groups_and_isolated_nodes_stay_finite():
    groups = pd.Series(np.repeat([0, 1, 2], 12))
    complete = np.where(groups.to_numpy()[:, None] == groups.to_numpy(), 20.0, 1.0) - 20 * np.eye(36)
    vectors = hl.GCNEmbedding(4, random_state=0).fit_transform(np.pad(complete, (0, 2)))
    assert agreement(vectors[:36], groups) == pytest.approx(1)
    assert np.isfinite(vectors.to_numpy()).all()


def test_a_node_lies_nearer_to_its_successor_than_to_its_predecessor():
    cliques = sp.block_diag([np.ones((6, 6))] * 2 + [np.zeros((2, 2))]).toarray()
    cliques[[0, 12, 6, 13], [12, 6, 13, 0]] = 1  # 0 -> 12 -> 6 -> 13 -> 0
    features = np.vstack([np.repeat(np.eye(2), 6, axis=0), np.full((2, 2), 0.5)])
    vectors = hl.GCNEmbedding(2, random_state=0).fit_transform(cliques, features).to_numpy()
    assert (vectors[12] - vectors[13]) @ (vectors[7] - vectors[1]) > 1


def test_football(shared):
    graph = hl.read_graph(shared / "data" / "football" / "football.gml")
    assert agreement(hl.GCNEmbedding(random_state=0).fit_transform(graph), graph.node_data["value"]) > 0.9
