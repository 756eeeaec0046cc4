import numpy as np
import pytest
import torch

import hoplearn as hl
from hoplearn.apps.text import evaluate_texts
from hoplearn.apps.traffic import TrafficExperiment
from tests.apps.ratings.made_up import ratings
from tests.apps.text.made_up import documents
from tests.apps.traffic.made_up import traffic

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA card")
ON_CARD = {"device": "cuda", "random_state": 0}


@pytest.mark.parametrize("count", [300, 9000])
def test_text(count):
    model = hl.TextClassifier(**ON_CARD).fit(*documents(count))
    assert evaluate_texts(model, *documents(seed=1)).parts["graph network alone"]["accuracy"] > 0.9


def test_ratings():
    table, truth, friends, similar = ratings()
    model = hl.RatingCompleter(**ON_CARD).fit(table[["user", "item"]], table["rating"], friends, similar)
    assert np.std(model.predict(truth.index) - truth) < 0.25


def test_traffic(tmp_path):
    table, roads = traffic(800)
    experiment = TrafficExperiment(table, roads)
    model = experiment.fit(hl.TrafficForecaster(**ON_CARD))
    report = experiment.report(model)
    assert report.metrics["rmse"] < 0.95 * report.parts["without the graph"]["rmse"]
    model.save(tmp_path / "traffic.hop")
    np.testing.assert_allclose(
        hl.load(tmp_path / "traffic.hop").predict(table), model.predict(table), atol=1e-2
    )
