import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import networkx as nx
import pandas as pd
import pytest

import hoplearn as hl
from hoplearn.core.names import resolve
from hoplearn.core.parallel import parallel_map
from hoplearn.tasks import KINDS

GRAPH = nx.planted_partition_graph(8, 20, 0.5, 0.02, seed=0)
GRID = {"n_components": [8, 0]}


def search(n_jobs=1):
    return hl.tune(hl.SpectralEmbedding(1, random_state=0), GRID, GRAPH, n_jobs=n_jobs)


def test_the_best_settings_win_and_a_failed_trial_is_listed():
    found = search()
    assert found.settings == {"n_components": 8}
    assert found.trials["n_components"].tolist() == [8, 1, 0]
    assert "at least 1" in found.trials["error"].iloc[-1]
    pd.testing.assert_frame_equal(
        found.model.embedding_, hl.SpectralEmbedding(8, random_state=0).fit_transform(GRAPH)
    )


def test_processes_give_the_same_trials():
    pd.testing.assert_frame_equal(search(n_jobs=2).trials, search().trials)


def test_a_search_in_which_all_fail_gives_the_cause():
    with pytest.raises(hl.InputError, match="window must be"):
        hl.tune(hl.DeepWalk(window=0), GRID, GRAPH, n_jobs=1)


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_has_a_default_grid_of_its_own_parameters(kind):
    model = resolve(KINDS[kind].model)()
    assert set() < model.default_grid.keys() <= model.get_params().keys()


def test_a_cluster_gives_the_same_results_though_a_worker_dies(tmp_path, cli):
    distributed = pytest.importorskip("distributed")
    scheduler = distributed.LocalCluster(
        n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0", local_directory=tmp_path
    )
    address = scheduler.scheduler_address
    options = "--host 127.0.0.1 --nthreads 1 --no-nanny --no-dashboard --dashboard-address 127.0.0.1:0"
    start = [sys.executable, "-m", "distributed.cli.dask_worker", address, *options.split()]
    workers = [subprocess.Popen(start, cwd=tmp_path) for _ in range(2)]

    def held_until_the_kill(number):
        (tmp_path / f"{os.getpid()}.pid").touch()
        while not (tmp_path / "killed").exists():
            time.sleep(0.02)
        return number**2

    def kill_a_busy_worker():
        deadline = time.monotonic() + 60
        while not (busy := list(tmp_path.glob("*.pid"))) and time.monotonic() < deadline:
            time.sleep(0.02)
        try:
            os.kill(int(busy[0].stem), signal.SIGTERM if os.name == "nt" else signal.SIGKILL)
        finally:
            (tmp_path / "killed").touch()

    try:
        scheduler.wait_for_workers(2, timeout=90)
        with hl.cluster(address), ThreadPoolExecutor() as pool:
            killing = pool.submit(kill_a_busy_worker)
            results = parallel_map(held_until_the_kill, range(4))
            killing.result()
            trials = search().trials
        assert sorted(bool(worker.poll()) for worker in workers) == [False, True]
        assert results == [0, 1, 4, 9]
        pd.testing.assert_frame_equal(trials, search().trials)
        command = ["tune", "embed", "les-miserables", "--try", "n_components=2,4", "--jobs", "1", "--json"]
        assert cli(*command, "--cluster", address).json == cli(*command).json
    finally:
        for worker in workers:
            worker.kill()
            worker.wait()
        scheduler.close()
