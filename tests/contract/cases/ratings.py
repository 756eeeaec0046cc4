from dataclasses import replace

import hoplearn as hl
from tests.apps.ratings.made_up import ratings
from tests.contract.case import Case

TABLE, TRUTH, FRIENDS, SIMILAR = ratings(36, 24, share=0.5)


def read():
    rows = hl.read_ratings("ratings.csv")
    graphs = {"user_graph": hl.read_graph("friends.csv"), "item_graph": hl.read_graph("similar.csv")}
    return (rows[["user", "item"]], rows["rating"]), graphs


def scramble(data, rows):
    values = data.targets.values.copy()
    values[rows] = 99 - values[rows]
    return replace(data, targets=replace(data.targets, values=values))


CASES = {
    "ratings": Case(
        task="ratings",
        tables={"ratings.csv": TABLE, "friends.csv": FRIENDS, "similar.csv": SIMILAR},
        model=lambda: hl.RatingCompleter(epochs=2, rank=2, n_components=4, random_state=0),
        read=read,
        train=[
            *("ratings.csv", "--user-graph", "friends.csv", "--item-graph", "similar.csv"),
            *("--epochs", 2, "--set", "rank=2", "--set", "n_components=4"),
        ],
        evaluate=["ratings.csv"],
        answers=lambda model: model.predict(TRUTH.index[::7]),
        scramble=scramble,
        near_copies=[
            lambda rows: rows.assign(rating=rows["rating"].round()),
            lambda rows: rows.set_axis(["user_id:token", "item_id:token", "评分"], axis=1).iloc[:, ::-1],
        ],
        spoil=lambda rows: (
            rows.assign(rating=rows["rating"].mask(rows.index < 3)),
            "3 rows without a rating",
        ),
    )
}
