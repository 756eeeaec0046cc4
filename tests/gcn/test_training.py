import subprocess
import sys

import numpy as np
import pytest
import torch

import hoplearn as hl
from hoplearn.gcn.devices import resolve_device, running
from hoplearn.gcn.optimiser import Adam
from hoplearn.gcn.randomness import normal
from hoplearn.gcn.training import Schedule, load_weights, train, weights_of


def test_stops_early_and_restores_the_best_weights():
    network, seen = torch.nn.Linear(1, 1), []
    scores = iter([0.1, 0.5, 0.4, 0.5, 0.3, 0.9])

    def score():
        assert not network.training
        assert not torch.is_grad_enabled()
        seen.append(network.bias.item())
        return next(scores)

    history = train(network, lambda _: network.bias.sum(), score, Schedule(patience=3))
    assert (history.best_epoch, history.best_score, len(history.to_frame())) == (2, 0.5, 5)
    assert network.bias.item() == seen[1] != seen[-1]


def test_short_epochs_still_reach_every_row_once():
    network, seen = torch.nn.Linear(1, 1), []

    def loss(batch):
        seen.extend(batch)
        return network.bias.sum()

    train(network, loss, schedule=Schedule(epochs=3, batch_size=4, max_batches=2), rows=23)
    assert sorted(seen) == list(range(23))


def test_divergence_is_an_error_with_advice():
    network = torch.nn.Linear(1, 1)
    with pytest.raises(hl.InputError, match="diverged.*learning_rate"):
        train(network, lambda _: -network.bias.exp().sum(), schedule=Schedule(learning_rate=1e3))


@pytest.mark.parametrize("setting", [{"epochs": 0}, {"learning_rate": -1}, {"batch_size": 1.5}])
def test_bad_settings_are_named(setting):
    with pytest.raises(hl.InputError, match=next(iter(setting))):
        Schedule(**setting)


def test_running_is_seeded_and_leaves_the_caller_alone():
    state, threads = torch.get_rng_state(), torch.get_num_threads()
    draws = []
    for _ in range(2):
        with running(n_jobs=threads + 1, seed=3):
            draws.append(normal(3))
    assert torch.equal(*draws)
    assert torch.equal(state, torch.get_rng_state())
    assert torch.get_num_threads() == threads


@pytest.mark.parametrize("device", ["tpu", "cuda:99", "cuda:x"])
def test_a_device_that_is_not_there_is_refused(device):
    with pytest.raises(hl.InputError, match="device"):
        resolve_device(device)


def test_adam_first_step_by_hand():
    weight = torch.tensor([1.0, -2.0], requires_grad=True)
    optimiser = Adam([weight], learning_rate=0.1, weight_decay=0.5, decoupled=True)
    (weight * torch.tensor([3.0, -4.0])).sum().backward()
    optimiser.step()
    assert weight.tolist() == pytest.approx([0.95 - 0.1, -1.9 + 0.1])
    assert weight.grad is None


def test_weights_survive_as_arrays():
    first, second = torch.nn.Linear(3, 2), torch.nn.Linear(3, 2)
    load_weights(second, weights_of(first))
    np.testing.assert_array_equal(first.weight.detach(), second.weight.detach())


def test_training_loads_neither_the_graph_compiler_nor_scikit_learn():
    script = (
        "import sys, torch; from hoplearn.gcn import layers, training; n = torch.nn.Linear(1, 1);"
        "training.train(n, lambda _: n.bias.sum(), lambda: 0, training.Schedule(clip=1));"
        "assert not {'torch._dynamo', 'sklearn'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_batch_with_an_outlier_is_not_divergence():
    network, values = torch.nn.Linear(1, 1), torch.tensor([0.0] * 99 + [1e4])

    def loss(batch):
        return (network.bias - values[batch]).square().mean()

    with running(seed=0):
        history = train(network, loss, schedule=Schedule(epochs=5, batch_size=10), rows=100)
    assert min(history.losses) > 1e5


def test_one_cycle_rises_in_a_line_and_falls_along_a_cosine():
    schedule = Schedule(epochs=6, learning_rate=2, anneal=True, warm_up=1 / 3)
    assert [schedule.rate(epoch) for epoch in range(1, 7)] == pytest.approx(
        [1, 2, 2, 1.707, 1, 0.293], abs=1e-3
    )
    assert Schedule(learning_rate=2).rate(200) == 2
