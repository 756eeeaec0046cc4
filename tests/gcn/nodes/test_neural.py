from dataclasses import replace
from typing import get_args

import numpy as np
import pytest
import torch

import hoplearn as hl
from hoplearn.evaluation.metrics import roc_auc
from hoplearn.evaluation.targets import Classes, Multiclass, Numbers
from hoplearn.gcn.devices import running
from hoplearn.gcn.nodes.dataset import visible
from hoplearn.gcn.nodes.joining import Given
from hoplearn.gcn.nodes.losses import Labels
from hoplearn.gcn.nodes.neural import NetworkEstimator, label_context
from hoplearn.gcn.nodes.plans import Architecture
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
