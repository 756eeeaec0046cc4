"""Rating completion, beside Surprise's SVD."""

import numpy as np
import pandas as pd

import hoplearn as hl
from benchmarks.harness import DATA, SCRATCH, command_row, timed, timing
from hoplearn.evaluation.metrics import rmse

SEEDS = 3
PEER = "Surprise SVD"
PAIR = ["user", "item"]
NAMES = ("douban", "flixster", "yahoo-music")


def load(name):
    paths = [DATA / name / f"{side}_graph.csv" for side in PAIR]
    return hl.read_ratings(DATA / name / "ratings.csv"), [
        hl.read_graph(path) if path.exists() else None for path in paths
    ]


def made_up(users, items, count):
    """Ten factors of falling strength, skewed activity, and noise of 0.7."""
    random = np.random.default_rng(0)
    activity = random.lognormal(size=users), random.lognormal(sigma=1.3, size=items)
    drawn = [random.choice(len(weights), count, p=weights / weights.sum()) for weights in activity]
    user, item = np.divmod(np.unique(drawn[0] * items + drawn[1]), items)
    tastes, traits = (
        random.normal(size=(users, 10)) * 0.45 * 0.8 ** np.arange(10),
        random.normal(size=(items, 10)),
    )
    biases = 0.4 * (random.normal(size=users)[user] + random.normal(size=items)[item])
    rating = 3.5 + biases + (tastes[user] * traits[item]).sum(axis=1) + 0.7 * random.normal(size=len(user))
    split = np.where(random.random(len(user)) < 0.1, "test", "train")
    return pd.DataFrame({"user": user, "item": item, "rating": rating.round(2), "split": split})


def surprise(train):
    import surprise

    reader = surprise.Reader(rating_scale=(train["rating"].min(), train["rating"].max()))
    data = surprise.Dataset.load_from_df(train[[*PAIR, "rating"]], reader).build_full_trainset()
    return surprise.SVD(n_factors=20, random_state=0).fit(data)


def quality():
    for name in NAMES:
        rows, graphs = load(name)
        data = rows[PAIR], rows["rating"], *graphs, rows["split"]
        reports = [hl.evaluate(hl.RatingCompleter(random_state=seed), *data) for seed in range(SEEDS)]
        yield _mean_errors(name, reports)
    for name in NAMES[:2]:  # A fifth of the users in the graph lose all their ratings, or all but five.
        rows, graphs = load(name)
        joined = graphs[0].nodes[np.diff(graphs[0].adjacency.indptr) > 0]
        new = rows["user"].isin(joined[::5])
        model = hl.RatingCompleter(random_state=0).fit(rows[~new][PAIR], rows[~new]["rating"], *graphs)
        newcomers = rows[new].sample(frac=1, random_state=0)
        first = newcomers.groupby("user").cumcount() < 5
        later = newcomers[~first][PAIR], newcomers[~first]["rating"]
        yield _mean_errors(f"{name}: users known only from the graph", [hl.evaluate(model, *later)])
        model.fold_in(newcomers[first][PAIR], newcomers[first]["rating"])
        yield _mean_errors(f"{name}: the same, with five ratings folded in", [hl.evaluate(model, *later)])


def speed():
    warm = made_up(50, 50, 500)
    hl.RatingCompleter().fit(warm[PAIR], warm["rating"])
    yield from _compare("Douban", *load("douban"), repeat=3)
    yield from _compare("A million made-up ratings", made_up(20_000, 5000, 1_200_000), [], repeat=2)


def commands():
    for users in (2000, 20_000):
        rows = made_up(users, 5000, 55 * users).drop(columns="split")
        rows.to_csv(SCRATCH / "ratings.csv", index=False)
        yield command_row(
            f"train ratings, {len(rows):,}", "train", "ratings", "ratings.csv", "-o", "ratings.hop"
        )
        yield command_row(
            f"predict {len(rows):,}", "predict", "ratings.hop", "ratings.csv", "-o", "rated.csv"
        )
        yield command_row(f"top 10 for {users:,} users", "predict", "ratings.hop", "-o", "best.csv")


def _compare(name, rows, graphs, repeat):
    train, test = (rows[rows["split"] == part] for part in ("train", "test"))
    model = hl.RatingCompleter(random_state=0)
    seconds, _ = timed(lambda: model.fit(train[PAIR], train["rating"], *graphs), repeat)
    peer_seconds, rival = timed(lambda: surprise(train), repeat)
    pairs, truth = test[PAIR].to_numpy().tolist(), test["rating"].to_numpy()
    asking, predicted = timed(lambda: model.predict(test[PAIR]), 2)
    peer_asking, guessed = timed(lambda: [rival.predict(*pair).est for pair in pairs], 2)
    errors = {"RMSE": rmse(truth, predicted), "Peer's RMSE": rmse(truth, np.array(guessed))}
    yield timing(f"{name}: fit", seconds, PEER, peer_seconds) | errors
    yield timing(f"{name}: predict {len(test):,}", asking, PEER, peer_asking) | errors


def _mean_errors(name, reports):
    found = [{"hoplearn": report.metrics} | report.parts | report.baselines for report in reports]
    table = pd.DataFrame([{part: scores["rmse"] for part, scores in one.items()} for one in found])
    return {"RMSE": name, **table.mean().to_dict(), "worst seed": table["hoplearn"].max()}
