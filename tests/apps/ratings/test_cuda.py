import numpy as np
import pytest
import torch

import hoplearn as hl
from tests.apps.ratings.made_up import ratings

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA card")
ON_CARD = {"device": "cuda", "random_state": 0}


def test_ratings():
    table, truth, friends, similar = ratings()
    model = hl.RatingCompleter(**ON_CARD).fit(table[["user", "item"]], table["rating"], friends, similar)
    assert np.std(model.predict(truth.index) - truth) < 0.25
