import os
import sys
from unittest import mock

import pytest

from hoplearn.cli import app


@pytest.mark.parametrize(
    ("given", "spins"),
    [({}, "3000"), ({"GOMP_SPINCOUNT": "7"}, "7"), ({"OMP_WAIT_POLICY": "passive"}, None)],
)
def test_openmp_threads_spin_briefly_unless_the_user_chose(monkeypatch, given, spins):
    monkeypatch.setattr(os, "environ", dict(given))
    monkeypatch.setattr(sys, "argv", ["hoplearn", "--quiet"])
    monkeypatch.setattr(app, "gc", mock.Mock())
    monkeypatch.setattr(app, "main", lambda: os.environ.get("GOMP_SPINCOUNT"))
    assert app.script() == spins
