"""Two ranks, started directly: torchrun's launcher would listen on every interface."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import hoplearn as hl
from hoplearn.gcn.devices import running
from hoplearn.gcn.randomness import SeededLinear, normal
from hoplearn.gcn.training import Schedule, train
from tests.gcn.made_up import network

RANK = """
import json, sys, torch.distributed
from tests.gcn.test_parallel import results
torch.distributed.init_process_group("gloo", sys.argv[1], world_size=2, rank=int(sys.argv[2]))
print(json.dumps(results()))
torch.distributed.destroy_process_group()
"""


def results():
    rows_seen = []
    with running(seed=0):
        inputs, line = normal(21, 3), SeededLinear(3, 1)

        def loss(batch):
            rows_seen.extend(batch.tolist())
            return (line(inputs[batch]) - inputs[batch, :1]).square().mean()

        train(line, loss, schedule=Schedule(epochs=3, batch_size=8), rows=21)
    graph, labels, features = network(3000, signal=1.2)
    model = hl.NodeClassifier("smoothed", batch_size=128, epochs=15, random_state=0)
    model.fit(graph, labels[:700], features, labels[700:1000])
    return {"rows": rows_seen, "weights": line.weight.tolist(), "accuracy": model.score(labels[1000:])}


@pytest.mark.skipif(sys.platform != "linux", reason="the loopback interface is named for Linux")
def test_two_processes_share_the_batches_and_match_one(tmp_path):
    ranks = [
        subprocess.Popen(
            [sys.executable, "-c", RANK, (tmp_path / "rendezvous").as_uri(), rank],
            cwd=Path(__file__).parents[2],
            env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
            stdout=subprocess.PIPE,
        )
        for rank in "01"
    ]
    try:
        alone = results()
        first, second = (json.loads(rank.communicate(timeout=900)[0].splitlines()[-1]) for rank in ranks)
    finally:
        for rank in ranks:
            rank.kill()
    assert sorted(first["rows"] + second["rows"]) == sorted(alone["rows"])
    assert (first["weights"], first["accuracy"]) == (second["weights"], second["accuracy"])
    np.testing.assert_allclose(first["weights"], alone["weights"], atol=1e-5)
    assert first["accuracy"] == pytest.approx(alone["accuracy"], abs=0.01)
    assert alone["accuracy"] > 0.9
