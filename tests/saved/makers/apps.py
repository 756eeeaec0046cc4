import numpy as np

import hoplearn as hl
from tests.apps.ratings.made_up import ratings
from tests.apps.text.made_up import documents
from tests.apps.traffic.made_up import traffic

TEXTS, LABELS = documents(24, classes=2, length=6)
RATINGS, TRUTH, FRIENDS, SIMILAR = ratings(24, 16, share=0.5)
READINGS, ROADS = traffic(120, sensors=4)
SMALL = {"hidden": 4, "epochs": 2, "random_state": 0}

MODELS = {
    "text": (
        lambda: hl.TextClassifier(n_components=4, max_features=200, **SMALL).fit(TEXTS, LABELS),
        lambda model: model.predict_proba([*TEXTS[:4], f"Not {TEXTS[4]}s.", ""]),
    ),
    "ratings": (
        lambda: hl.RatingCompleter(n_components=4, rank=2, **SMALL).fit(
            RATINGS[["user", "item"]], RATINGS["rating"], FRIENDS, SIMILAR
        ),
        lambda model: model.predict([*TRUTH.index[::31], ("new", "i0")]),
    ),
    "traffic": (
        lambda: hl.TrafficForecaster(layers=1, **SMALL).fit(READINGS, ROADS),
        lambda model: np.array(model.predict_interval(READINGS.drop(READINGS.index[-3]))),
    ),
}
