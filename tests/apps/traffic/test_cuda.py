import numpy as np
import pytest
import torch

import hoplearn as hl
from tests.apps.traffic.made_up import traffic

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA card")
ON_CARD = {"device": "cuda", "random_state": 0}


def test_traffic(tmp_path):
    table, roads = traffic(800)
    model, report = hl.train(hl.TrafficForecaster(**ON_CARD), table, roads)
    assert report.metrics["rmse"] < 0.95 * report.parts["without the graph"]["rmse"]
    model.save(tmp_path / "traffic.hop")
    np.testing.assert_allclose(
        hl.load(tmp_path / "traffic.hop").predict(table), model.predict(table), atol=1e-2
    )
