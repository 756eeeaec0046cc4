import contextlib
import time

import pytest

import hoplearn as hl
from hoplearn.core.parallel import as_finished, parallel_map

distributed = pytest.importorskip("distributed")


@pytest.fixture
def local(tmp_path, monkeypatch):
    """A scheduler with one worker, in this process."""
    monkeypatch.setattr("hoplearn.core.clusters._SECONDS_FOR_WORKERS", 0.1)
    monkeypatch.setattr("hoplearn.core.clusters._SECONDS_FOR_SCHEDULER", 2)
    addresses = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    workers = {"n_workers": 1, "threads_per_worker": 1, "processes": False, "local_directory": tmp_path}
    with contextlib.closing(distributed.LocalCluster(**addresses, **workers)) as cluster:
        yield cluster


def test_many_jobs_come_back_in_order_and_errors_as_they_were(local):
    with hl.cluster(local.scheduler_address):
        assert parallel_map(abs, range(0, -130, -1)) == list(range(130))
        with pytest.raises(ValueError, match="invalid literal"):
            parallel_map(int, ["x"])


def test_losing_every_worker_is_a_clear_error(local):
    with hl.cluster(local.scheduler_address):
        with pytest.raises(hl.InputError, match="no workers"):
            for _ in as_finished(time.sleep, [0.05] * 60):
                local.scale(0)
        with pytest.raises(hl.InputError, match="no workers"):
            parallel_map(abs, [1])


def test_losing_the_scheduler_is_a_clear_error(local):
    with pytest.raises(hl.InputError, match="stopped answering"), hl.cluster(local.scheduler_address):
        for _ in as_finished(time.sleep, [0.05] * 60):
            local.close()
