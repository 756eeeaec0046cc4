"""Every kind of model answers as usual in a forked child and in threads, and leaves the caller alone."""

import multiprocessing
import os
import pickle
import random
import signal
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np
import pytest
import torch
from threadpoolctl import threadpool_info, threadpool_limits

import hoplearn as hl
from hoplearn.core.native import openmp_threads
from hoplearn.tasks import KINDS
from tests.saved.test_saved_models import MODELS

# One maker for each kind, and one for each network that a kind's default leaves out.
NAMES = [
    *KINDS,
    *("dqn-graph-pooled", "dqn-own-network", "gcn-embedding-as-taught", "graphs-network", "links-gae"),
    *("malware-gcn1", "malware-lstm", "nodes-gcn"),
]


def answers(name):
    make, ask = MODELS[name]
    return np.asarray(ask(make()), float)


def callers_state():
    generators = pickle.dumps((torch.get_rng_state().tolist(), np.random.get_state(), random.getstate()))
    with ThreadPoolExecutor(1) as new_thread:
        inherited = new_thread.submit(torch.get_num_threads).result()
    pools = {pool["filepath"]: pool["num_threads"] for pool in threadpool_info()}
    return generators, torch.get_num_threads(), inherited, pools


@pytest.fixture
def two_threads():
    """Settings that differ from the one thread that fits take in these tests."""
    before = torch.get_num_threads()
    with threadpool_limits(2):
        torch.set_num_threads(2)
        yield
    torch.set_num_threads(before)


@pytest.mark.parametrize("name", NAMES)
def test_seeded_fits_in_threads_equal_a_lone_fit(name, two_threads):
    before = callers_state()
    alone = answers(name)
    with ThreadPoolExecutor(2) as pool:
        for together in pool.map(answers, [name, name]):
            np.testing.assert_array_equal(together, alone)
    after = callers_state()
    assert after[:3] == before[:3]
    assert after[3].items() >= before[3].items()


@pytest.mark.parametrize("name", ["dqn", "nodes-gcn"])
def test_a_fit_is_not_disturbed_by_the_callers_own_draws(name):
    with ThreadPoolExecutor(1) as pool:
        fit = pool.submit(answers, name)
        while not wait([fit], timeout=0.0005).done:
            torch.rand(1)
    np.testing.assert_array_equal(fit.result(), answers(name))


def use_every_pool():
    import lightgbm

    rows = np.random.default_rng(0).normal(size=(300, 300))
    with openmp_threads(2):
        settings = {"verbose": -1, "deterministic": True, "force_col_wise": True}
        trees = lightgbm.train(settings, lightgbm.Dataset(rows[:, :3], rows[:, 0]), 1).predict(rows[:, :3])
    vectors = hl.DeepWalk(n_components=4, n_jobs=2, random_state=0).fit_transform(hl.read_graph("karate"))
    return trees.sum(), float(torch.tensor(rows).exp().sum()), (rows @ rows).sum(), vectors.to_numpy().sum()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_every_kind_works_in_a_forked_child(two_threads):
    expected, totals = [answers(name) for name in KINDS], use_every_pool()
    # An environment that another test drew has left SDL's handler, under which a pool cannot end its worker.
    with multiprocessing.get_context("fork").Pool(1, signal.signal, (signal.SIGTERM, signal.SIG_DFL)) as pool:
        assert pool.apply_async(use_every_pool).get(timeout=120) == totals
        for name, in_parent in zip(KINDS, expected, strict=True):
            in_child = pool.apply_async(answers, (name,)).get(timeout=120)
            np.testing.assert_array_equal(in_child, in_parent, err_msg=name)
