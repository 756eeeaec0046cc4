from dataclasses import replace
from typing import get_args

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import torch

import hoplearn as hl
from hoplearn.evaluation.metrics import roc_auc
from hoplearn.evaluation.targets import Classes, Multiclass, Numbers
from hoplearn.gcn.attributed import AttributedGraph
from hoplearn.gcn.devices import running
from hoplearn.gcn.losses import Labels
from hoplearn.gcn.nodes.dataset import LabelledNodes, visible
from hoplearn.gcn.nodes.joining import Given
from hoplearn.gcn.nodes.neural import Network, NetworkEstimator, label_context
from hoplearn.gcn.nodes.plans import Architecture, Plan, networks_for
from hoplearn.gcn.settings import NetworkSettings
from tests.gcn.made_up import network

DATA = Given(*network(1500)).for_training(Classes)
NEARBY = DATA.graph.adjacency @ DATA.graph.matrix[:, 0] / DATA.graph.adjacency.sum(axis=1)
CAUSE = (NEARBY - NEARBY.mean()) / NEARBY.std()
NUMBERS = Numbers(CAUSE.astype(np.float32)[:, None])
NOISY = CAUSE + 0.7 * np.random.default_rng(0).normal(size=len(CAUSE))
RARE_CLASS = Multiclass((np.quantile(NOISY, 0.95) < NOISY).astype(np.intp), np.array(["no", "yes"]))


def fit(architecture, targets, **settings):
    """Return the outputs for 500 test nodes, and their targets."""
    nodes = replace(DATA, targets=targets).examples()
    train, validation, test = (nodes.take(part) for part in np.split(np.arange(1500), [700, 1000]))
    estimator = NetworkEstimator(1.0, architecture, NetworkSettings.of(hl.NodeClassifier(**settings)))
    with running(n_jobs=1, seed=0):
        member = estimator.fit(train, validation).predictor
        return member.decision_function(visible(train))[test.rows], test.targets


@pytest.mark.parametrize("batch_size", [None, 256])
@pytest.mark.parametrize("architecture", get_args(Architecture))
def test_numbers_are_learned(architecture, batch_size):
    outputs, truth = fit(architecture, NUMBERS, epochs=40, batch_size=batch_size, hops=1)
    assert outputs.shape == (500, 1)
    assert np.mean((outputs - truth.values) ** 2) < 0.6 * truth.values.var()


@pytest.mark.parametrize("batch_size", [None, 256])
@pytest.mark.parametrize("architecture", get_args(Architecture))
def test_a_rare_class_is_ranked_first_and_keeps_its_share(architecture, batch_size):
    outputs, truth = fit(architecture, RARE_CLASS, epochs=40, batch_size=batch_size, hops=1)
    probabilities = truth.link(outputs)
    assert roc_auc(truth.values, probabilities) > 0.8
    assert 0.02 < probabilities[:, 1].mean() < 0.07


def test_the_consistency_loss_leaves_a_rare_class_among_common_ones():
    classes = np.where(RARE_CLASS.values, 3, DATA.targets.values)
    classes[np.flatnonzero(classes == 3)[::3]] = 0
    outputs, truth = fit("APPNP", Multiclass(classes, np.arange(4)), epochs=100, patience=100)
    assert truth.link(outputs)[:, 3].mean() == pytest.approx(np.mean(classes == 3), rel=0.4)


def test_oversampling_holds_more_of_a_rare_class_and_keeps_the_loss():
    targets = Multiclass((np.arange(1500) % 100 == 0).astype(np.intp), np.array(["no", "yes"]))
    nodes, outputs = replace(DATA, targets=targets).examples(), np.float32([[0, -2]] * 1500)
    sample = Labels.oversampled(nodes, 500)
    assert len(sample) == 500
    assert sample.targets.values.sum() >= 45
    loss = sample.loss(torch.from_numpy(outputs[:500])).item()
    assert loss == pytest.approx(targets.loss(outputs), rel=0.01)


def test_a_node_does_not_see_its_own_number():
    known = replace(DATA, targets=NUMBERS)
    lowest = NUMBERS.values.argmin()
    others = known.take(np.delete(np.arange(1500), lowest))
    with_own, without = (label_context(DATA.graph.adjacency, one)[lowest] for one in (known, others))
    np.testing.assert_allclose(with_own, without, atol=1e-5)


@pytest.mark.parametrize(("learning_rate", "epochs"), [(1e8, 1), (1e8, 30), (100, 30)])
@pytest.mark.parametrize("architecture", get_args(Architecture))
def test_a_collapsed_network_is_an_error(architecture, learning_rate, epochs):
    with pytest.raises(hl.InputError, match="diverged.*learning_rate"):
        fit(architecture, DATA.targets, learning_rate=learning_rate, epochs=epochs)


def labelled(graph, n_labels, n_features=4):
    """Return some nodes of a networkx graph, with random features and two random classes."""
    graph, random = nx.convert_node_labels_to_integers(graph), np.random.default_rng(0)
    joined = AttributedGraph.join(
        hl.Graph(nx.to_scipy_sparse_array(graph)), random.random((len(graph), n_features))
    )
    return LabelledNodes(
        joined, np.arange(n_labels), Multiclass(random.integers(2, size=n_labels), np.arange(2))
    )


def test_depth_follows_the_graph_and_its_labels():
    grid, settings = nx.grid_2d_graph(60, 60), NetworkSettings.of(hl.NodeClassifier())
    deep = labelled(grid, 3600)
    ring = sp.diags_array([1.0] * 400, offsets=range(1, 401), shape=(3600, 3600), dtype=np.float32)
    dense = replace(deep, graph=replace(deep.graph, adjacency=(ring + ring.T).tocsr()))
    cases = deep, dense, labelled(grid, 500), labelled(grid, 3600, n_features=400)
    assert [Plan.of("ResidualSAGE", one.examples(), settings).hops for one in cases] == [9, 2, 2, 2]
    assert "ResidualSAGE" in networks_for(deep.graph, 3600, 2)
    assert "ResidualSAGE" not in networks_for(deep.graph, 500, 2)
    assert "ResidualSAGE" not in networks_for(deep.graph, 3600, n_outputs=50)


def test_the_residual_network_sees_further_than_two_hops():
    nodes = labelled(nx.cycle_graph(2000), 2000, n_features=1)
    distant = np.roll(nodes.graph.matrix, 3, axis=0) + np.roll(nodes.graph.matrix, -3, axis=0)
    nodes = replace(nodes, targets=Numbers(distant / distant.std())).examples()
    train, validation = (
        nodes.take(one) for one in np.split(np.random.default_rng(0).permutation(2000), [1700])
    )
    estimator = NetworkEstimator(
        1.0, "ResidualSAGE", NetworkSettings.of(hl.NodeClassifier(epochs=150, hops=6))
    )
    with running(n_jobs=1, seed=0):
        outputs = estimator.fit(train, validation).outputs
    assert np.mean((outputs - validation.targets.values) ** 2) < 0.4


@pytest.fixture(scope="module")
def residual():
    estimator = NetworkEstimator(1.0, "ResidualSAGE", NetworkSettings.of(hl.NodeClassifier(epochs=40)))
    with running(n_jobs=1, seed=0):
        return estimator.refit(
            DATA.examples().take(np.arange(1000)), [Network("ResidualSAGE", 16, 3, 40, {})]
        )


def test_the_residual_network_reads_the_labels_of_other_nodes_only(residual):
    known = DATA.take(np.arange(1000))
    values = known.targets.values.copy()
    values[7] = (values[7] + 1) % 3
    before, after = (
        residual.decision_function(one)
        for one in (known, replace(known, targets=replace(known.targets, values=values)))
    )
    np.testing.assert_array_equal(before[7], after[7])
    assert not np.array_equal(before, after)
    assert np.mean(before.argmax(axis=1) == DATA.targets.values) > 0.85
    assert residual.embed(known).shape == (1500, 16)


def test_the_residual_network_answers_without_labels(residual):
    outputs = residual.decision_function(DATA.take(np.arange(0)))
    assert np.mean(outputs.argmax(axis=1) == DATA.targets.values) > 0.8


def test_unrelated_nodes_change_no_answer_of_the_residual_network(residual):
    graph = DATA.graph
    larger = replace(
        graph,
        nodes=graph.nodes.append(pd.Index([f"other {number}" for number in range(50)])),
        adjacency=sp.block_diag([graph.adjacency, 1 - np.eye(50)], "csr", np.float32),
        features=np.vstack([graph.matrix, np.full((50, 6), 30, np.float32)]),
    )
    known = LabelledNodes(larger, np.arange(50, 1550), DATA.targets[np.arange(50, 1550) % 1500])
    alone = residual.decision_function(DATA.take(np.arange(50, 1500)))
    np.testing.assert_allclose(residual.decision_function(known)[:1500], alone, atol=1e-5)
