import contextlib
import copy
import tempfile

import numpy as np
import pandas as pd

import hoplearn as hl
from hoplearn.cli.app import main
from tests.apps.ratings.made_up import ratings

TABLE, TRUTH, FRIENDS, SIMILAR = ratings(36, 24, share=0.5)
NUMBERED = TABLE[["user", "item"]].map(lambda name: int(name[1:]))
NEW_FRIENDS = pd.DataFrame({"source": ["ann", "bo", "bo"], "target": ["u0", "u1", "u4"]})
SMALL = {"n_components": 4, "rank": 2, "hidden": 4, "epochs": 10, "random_state": 0}


def trained_by_command():
    """With both graphs, users known only from a graph, held-out scores and unusual column names."""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        rows, users, items, model = "r.csv", "u.csv", "i.csv", "m.hop"
        TABLE[:-30].set_axis(["reader", "title", "mark"], axis=1).to_csv(rows, index=False)
        FRIENDS.to_csv(users, index=False)
        SIMILAR.to_csv(items, index=False)
        settings = [f"--set={name}={value}" for name, value in SMALL.items()]
        main(["train", "ratings", rows, "--user-graph", users, "--item-graph", items, "-o", model, *settings])
        return hl.load(model)


def answers_with_newcomers(model):
    model = copy.deepcopy(model).fold_in([("ann", "i1"), ("ann", "i2"), ("u3", "i2")], [4, 2, 1], NEW_FRIENDS)
    pairs = [*TRUTH.index[::29], ("ann", "i3"), ("bo", "i3"), ("cy", "i3"), ("u0", "new")]
    parts = [np.asarray(values) for _, values in sorted(model.compare(pairs).items())]
    return np.concatenate([*parts, model.recommend(["ann", "u5"], k=3)["rating"]])


MODELS = {
    "ratings-command": (trained_by_command, answers_with_newcomers),
    "ratings-no-graph": (
        lambda: hl.RatingCompleter(**SMALL).fit(NUMBERED, 20 * TABLE["rating"]).fold_in([(99, 1)], [80]),
        lambda model: model.predict([(user, 5) for user in (0, 7, 20, 99, 100)]),
    ),
}
