import numpy as np
import pytest
import scipy.sparse as sp
import torch

import hoplearn as hl
from hoplearn.gcn.layers import Dropout, GraphConvolution, Linear, Pooling, SAGEConvolution
from hoplearn.gcn.propagation import SparseMatrix, as_features

OPERATOR = hl.normalized_adjacency(sp.random_array((9, 9), density=0.3, rng=0), "random-walk")
DENSE_OPERATOR = torch.tensor(OPERATOR.toarray(), dtype=torch.float32)
FEATURES = sp.random_array((9, 5), density=0.5, rng=1, dtype=np.float32)
DENSE_FEATURES = torch.tensor(FEATURES.toarray())


def assert_same_with_gradients(layer, ours, reference):
    torch.testing.assert_close(ours, reference)
    gradients = [torch.autograd.grad(out.square().sum(), layer.parameters()) for out in (ours, reference)]
    torch.testing.assert_close(*gradients)


@pytest.mark.parametrize("outputs", [2, 20])
@pytest.mark.parametrize("features", [FEATURES, FEATURES.toarray()], ids=["sparse", "dense"])
def test_convolution_agrees_with_a_dense_reference(features, outputs):
    layer = GraphConvolution(5, outputs)
    torch.nn.init.uniform_(layer.bias)
    reference = DENSE_OPERATOR @ DENSE_FEATURES @ layer.weight + layer.bias
    assert_same_with_gradients(layer, layer(as_features(features), SparseMatrix(OPERATOR)), reference)


def test_separate_convolution_agrees_with_a_dense_reference():
    layer = SAGEConvolution(5, 3)
    own = DENSE_FEATURES @ layer.own.weight + layer.own.bias
    reference = own + DENSE_OPERATOR @ DENSE_FEATURES @ layer.neighbours.weight
    assert_same_with_gradients(layer, layer(as_features(FEATURES), SparseMatrix(OPERATOR)), reference)


def test_a_batch_of_dense_operators_equals_each_alone():
    layer = SAGEConvolution(5, 8)
    batch = layer(DENSE_FEATURES.expand(2, 9, 5), DENSE_OPERATOR.expand(2, 9, 9))
    torch.testing.assert_close(batch[1], layer(DENSE_FEATURES, SparseMatrix(OPERATOR)))


def test_sparse_features_stay_sparse_through_dropout():
    network = torch.nn.Sequential(Dropout(0.5), Linear(5, 2))
    assert isinstance(network[0](as_features(FEATURES)), SparseMatrix)
    network.eval()
    torch.testing.assert_close(network(as_features(FEATURES)), network(DENSE_FEATURES))


def test_pooling_by_hand_with_an_empty_graph():
    rows = torch.tensor([[1.0], [3.0], [-5.0]], requires_grad=True)
    pooled = Pooling("sum", "mean", "max")(rows, [2, 0, 1])
    assert pooled.tolist() == [[4, 2, 3], [0, 0, 0], [-5, -5, -5]]
    pooled.sum().backward()
    assert rows.grad.ravel().tolist() == [1.5, 2.5, 3]
