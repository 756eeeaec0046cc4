import pytest
import torch

import hoplearn as hl
from tests.apps.text.made_up import documents

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA card")
ON_CARD = {"device": "cuda", "epochs": 40, "random_state": 0}


@pytest.mark.parametrize("count", [300, 9000])
def test_text(count):
    model = hl.TextClassifier(**ON_CARD).fit(*documents(count))
    assert hl.evaluate(model, *documents(seed=1)).parts["graph network alone"]["accuracy"] > 0.9
