"""Models saved by a release open in every later one, and give the same answers.

The files under format-N/ are never written again. Those of new kinds are added by
`python -m tests.saved.test_saved_models`.
"""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors

import hoplearn as hl
from hoplearn.core.modelfile import FORMAT, read_version
from hoplearn.core.names import resolve
from hoplearn.core.packing import RECORDS, saved_fields
from hoplearn.tasks import KINDS

HERE = Path(__file__).parent
MODELS = {
    name: pair
    for file in sorted(HERE.glob("makers/*.py"))
    for name, pair in runpy.run_path(str(file))["MODELS"].items()
}


@pytest.mark.parametrize(
    "path", sorted(HERE.glob("format-*/*.hop")), ids=lambda path: f"{path.parent.name}/{path.stem}"
)
def test_a_saved_model_answers_as_it_did(path, tmp_path):
    _, ask = MODELS[path.stem]
    hl.load(path).save(tmp_path / "again.hop")
    for file in (path, tmp_path / "again.hop"):
        np.testing.assert_allclose(
            ask(hl.load(file)), np.load(path.with_suffix(".npy")), rtol=1e-3, atol=1e-4
        )


def test_every_kind_has_a_saved_model():
    assert {read_version(path).kind for path in HERE.glob(f"format-{FORMAT}/*.hop")} == set(KINDS)


@pytest.mark.parametrize("kind", KINDS)
def test_a_models_class_declares_every_record_in_its_files(kind):
    """Otherwise a file would open in these tests, which import everything, and not in a new process."""
    name = KINDS[kind].model.partition(":")[2]
    script = f"from hoplearn import {name}, core; print(*core.packing.RECORDS, sep=';')"
    declared = subprocess.check_output([sys.executable, "-c", script], text=True).strip().split(";")
    for path in HERE.glob(f"format-{FORMAT}/*.hop"):
        if read_version(path).kind == kind:
            with safetensors.safe_open(path, "numpy") as file:
                assert set(re.findall('"record": "(.*?)"', file.metadata()["hoplearn"])) <= set(declared)


def test_the_manual_declares_the_layout():
    """A change here is a change of format: it needs a new number and a migration."""
    layout = {
        kind: [name.strip("_") for name in resolve(entry.model)._saved] for kind, entry in KINDS.items()
    }
    layout |= {name: saved_fields(cls) for name, cls in RECORDS.items()}
    page = (HERE.parents[1] / "docs/model-files.md").read_text("utf-8").partition("## Layout")[2]
    assert {
        name: fields.split(", ") for name, fields in re.findall(r"^\| `(.+)` \| (.+) \|$", page, re.M)
    } == layout


if __name__ == "__main__":
    for name, (make, ask) in MODELS.items():
        if not (path := HERE / f"format-{FORMAT}" / f"{name}.hop").exists():
            path.parent.mkdir(exist_ok=True)
            model = make()
            model.save(path)
            np.save(path.with_suffix(".npy"), np.asarray(ask(model), float))
