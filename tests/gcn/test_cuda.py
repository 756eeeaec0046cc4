import numpy as np
import pytest
import scipy.sparse as sp
import torch

import hoplearn as hl
from tests.gcn.made_up import network, rings

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA card")

GRAPH, LABELS, FEATURES = network(alike=0.95, signal=1.5)
BAG = sp.csr_array(np.tile(FEATURES > 1, 20))


def reloaded(model, folder):
    model.save(folder / "model.hop")
    return hl.load(folder / "model.hop")


@pytest.mark.parametrize("features", [FEATURES, BAG], ids=["dense", "sparse"])
@pytest.mark.parametrize("batch_size", [None, 32])
@pytest.mark.parametrize("name", ["blend", "separate", "gcn"])
def test_nodes(name, batch_size, features, tmp_path):
    state = torch.cuda.get_rng_state()
    model = hl.NodeClassifier(name, epochs=50, batch_size=batch_size, device="cuda", random_state=0)
    assert model.fit(GRAPH, LABELS[:100], features, LABELS[100:150]).score(LABELS[150:]) > 0.85
    np.testing.assert_allclose(reloaded(model, tmp_path).predict_proba(), model.predict_proba(), atol=1e-3)
    assert torch.equal(state, torch.cuda.get_rng_state())


def test_multilabel_nodes():
    labels = LABELS.map(lambda name: [name, "warm"] if name == "red" else [name])
    model = hl.NodeClassifier(epochs=50, device="cuda", random_state=0).fit(GRAPH, labels[:150], FEATURES)
    assert model.score(labels[150:]) > 0.85
    assert np.isfinite(model.embed()).all(axis=None)


def test_graphs(tmp_path):
    graphs, classes = rings()
    model = hl.GraphClassifier(device="cuda", random_state=0).fit(graphs, classes)
    assert model.score(graphs, classes) == 1
    np.testing.assert_allclose(
        reloaded(model, tmp_path).predict_proba(graphs), model.predict_proba(graphs), atol=1e-3
    )


def test_embedding():
    vectors = hl.GCNEmbedding(4, device="cuda", random_state=0).fit_transform(GRAPH, FEATURES)
    assert np.mean((vectors @ vectors.groupby(LABELS).mean().T).idxmax(axis=1) == LABELS) > 0.9
