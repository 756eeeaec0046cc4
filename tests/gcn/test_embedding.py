import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import torch
from sklearn.cluster import KMeans
from sklearn.metrics import normalized_mutual_info_score

import hoplearn as hl
from hoplearn.gcn import sampling
from hoplearn.gcn.devices import running
from tests.gcn.made_up import network

GRAPH, LABELS, FEATURES = network(150, signal=3)


def agreement(vectors, labels):
    groups = KMeans(labels.nunique(), n_init=10, random_state=0).fit_predict(vectors)
    return normalized_mutual_info_score(labels, groups)


@pytest.mark.parametrize("sampled", [False, True])
def test_training_on_features_finds_the_classes(sampled, monkeypatch):
    monkeypatch.setitem(sampling._FULL_BATCH, "cpu", 0 if sampled else 10**6)
    noisy = np.hstack([FEATURES, np.random.default_rng(0).normal(size=(150, 30))])
    trained, untrained = (hl.GCNEmbedding(2, epochs=epochs, random_state=0) for epochs in (100, 1))
    after, before = (agreement(model.fit_transform(GRAPH, noisy), LABELS) for model in (trained, untrained))
    assert after > max(0.8, before + 0.2)


@pytest.mark.parametrize("relu", [False, True])
def test_as_taught_is_two_untrained_layers(relu):
    vectors = hl.GCNEmbedding(as_taught=True, relu=relu, random_state=1).fit_transform(GRAPH)
    loops = GRAPH.adjacency.toarray() + np.eye(150)
    expected = np.eye(150)
    with running(seed=1):
        for shape in ((150, 4), (4, 2)):
            expected = loops / loops.sum(axis=1, keepdims=True) @ expected @ torch.randn(shape).numpy()
            expected = expected.clip(0 if relu else None)
    np.testing.assert_allclose(vectors, expected, atol=1e-5)


@pytest.mark.parametrize("with_features", [True, False])
def test_new_nodes_get_vectors_and_old_ones_keep_theirs(with_features, tmp_path):
    old = hl.Graph(GRAPH.adjacency[:130, :130], GRAPH.nodes[:130])
    model = hl.GCNEmbedding(4, random_state=0).fit(old, FEATURES if with_features else None)
    model.save(tmp_path / "embedding.hop")
    vectors = hl.load(tmp_path / "embedding.hop").transform(GRAPH, FEATURES[130:] if with_features else None)
    pd.testing.assert_frame_equal(vectors[:130], model.embedding_)
    centres = vectors[:130].groupby(LABELS).mean()
    assert np.mean((vectors[130:] @ centres.T).idxmax(axis=1) == LABELS[130:]) > 0.85


def test_weights_and_direction_count_and_isolated_nodes_stay_finite():
    one_way = sp.triu(GRAPH.adjacency, 1, format="csr")
    one_way.resize(152, 152)
    weighted = one_way.multiply(np.random.default_rng(0).uniform(1, 9, (152, 152)))
    forms = one_way, one_way.T, one_way + one_way.T, weighted + weighted.T
    results = [hl.GCNEmbedding(4, epochs=5, random_state=0).fit_transform(form).to_numpy() for form in forms]
    assert np.isfinite(results).all()
    assert len({result.round(3).tobytes() for result in results}) == 4


def test_football(shared):
    graph = hl.read_graph(shared / "data" / "football" / "football.gml")
    assert agreement(hl.GCNEmbedding(random_state=0).fit_transform(graph), graph.node_data["value"]) > 0.9
