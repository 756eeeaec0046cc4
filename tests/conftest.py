import json
import os
from pathlib import Path
from typing import NamedTuple

# Test processes run side by side, so each takes one thread unless a test asks for more.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("SDL_VIDEODRIVER", "dummy")

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=30,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared():
    """The folder of real data, with `data/` and `flappy/` inside."""
    if not os.environ.get("HOPLEARN_SHARED"):
        pytest.skip("needs real data: set HOPLEARN_SHARED")
    return (Path(__file__).parents[1] / os.environ["HOPLEARN_SHARED"]).resolve()


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Run a command in this process, inside `tmp_path`: `cli("info", "karate", "--json").json`."""
    from hoplearn.cli.app import main

    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        return Outcome(status, *capsys.readouterr())

    return run
