"""Models saved by a release open in every later one, and give the same answers.

The files under format-N/ are never written again. Those of new kinds are added by
`python -m tests.saved.test_saved_models`.
"""

import runpy
from pathlib import Path

import numpy as np
import pytest

import hoplearn as hl
from hoplearn.core.modelfile import FORMAT, read_version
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


@pytest.mark.xfail(reason="TRANSITIONAL")
def test_every_kind_has_a_saved_model():
    assert {read_version(path).kind for path in HERE.glob(f"format-{FORMAT}/*.hop")} == set(KINDS)


if __name__ == "__main__":
    for name, (make, ask) in MODELS.items():
        if not (path := HERE / f"format-{FORMAT}" / f"{name}.hop").exists():
            path.parent.mkdir(exist_ok=True)
            model = make()
            model.save(path)
            np.save(path.with_suffix(".npy"), np.asarray(ask(model), float))
