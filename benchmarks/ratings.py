"""Rating completion, beside Surprise's SVD and SVD++."""

import numpy as np
import pandas as pd

import hoplearn as hl
from benchmarks.harness import DATA, SCRATCH, command, timed, timing
from hoplearn.charts.ratings import report_chart
from hoplearn.charts.saving import save_chart
from hoplearn.evaluation.metrics import rmse

SEEDS = 3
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


def surprise(name, train):
    import surprise

    reader = surprise.Reader(rating_scale=(train["rating"].min(), train["rating"].max()))
    data = surprise.Dataset.load_from_df(train[[*PAIR, "rating"]], reader).build_full_trainset()
    return getattr(surprise, name)(n_factors=20, random_state=0).fit(data)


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
    yield (
        timing("Douban: read", timed(lambda: hl.read_ratings(DATA / "douban/ratings.csv"), 2)[0]) | _errors()
    )
    yield from _compare("Douban", *load("douban"), peers=("SVD", "SVDpp"))
    yield from _compare("A million made-up ratings", made_up(20_000, 5000, 1_200_000), [], peers=("SVD",))
    folder = DATA / "douban"
    graph = "--user-graph", folder / "user_graph.csv"
    for what, arguments in {
        "Douban: train ratings": ("train", "ratings", folder / "ratings.csv", *graph, "-o", "ratings.hop"),
        "Douban: predict 136,891 pairs": (
            "predict",
            "ratings.hop",
            folder / "ratings.csv",
            "-o",
            "ratings.csv",
        ),
    }.items():
        finished = command(*arguments)
        yield {"Command": what, "Seconds": finished.seconds, "MB": finished.megabytes}


def _compare(name, rows, graphs, peers):
    train, test = (rows[rows["split"] == part] for part in ("train", "test"))
    seconds, model = timed(
        lambda: hl.RatingCompleter(random_state=0).fit(train[PAIR], train["rating"], *graphs)
    )
    asking, predicted = timed(lambda: model.predict(test[PAIR]), 2)
    pairs, truth = test[PAIR].to_numpy().tolist(), test["rating"].to_numpy()
    for peer in peers:
        peer_seconds, rival = timed(lambda: surprise(peer, train))  # noqa: B023
        peer_asking, guessed = timed(lambda: [rival.predict(*pair).est for pair in pairs])  # noqa: B023
        errors = _errors(*(rmse(truth, np.array(values)) for values in (predicted, guessed)))
        yield timing(f"{name}: fit", seconds, f"Surprise {peer}", peer_seconds) | errors
        yield timing(f"{name}: predict {len(test):,}", asking, f"Surprise {peer}", peer_asking) | errors
    report, path = hl.evaluate(model, test[PAIR], truth), SCRATCH / "ratings.hop"
    for what, (work, repeat) in {
        "predict one": (lambda: model.predict(pairs[:1]), 20),
        "top 10 for one user": (lambda: model.recommend(pairs[0][0]), 5),
        "top 10 for 300 users": (lambda: model.recommend(model.users_[:300]), 1),
        "fold in a user": (lambda: model.fold_in([(-1, item) for _, item in pairs[:5]], truth[:5]), 2),
        "save": (lambda: model.save(path), 1),
        "load": (lambda: hl.load(path), 1),
        "plot": (lambda: save_chart(report_chart(model, report), SCRATCH / "ratings.png"), 1),
    }.items():
        yield timing(f"{name}: {what}", timed(work, repeat)[0]) | _errors()


def _errors(own=None, peer=None):
    return {"RMSE": own, "Peer's RMSE": peer}


def _mean_errors(name, reports):
    found = [{"hoplearn": report.metrics} | report.parts | report.baselines for report in reports]
    table = pd.DataFrame([{part: scores["rmse"] for part, scores in one.items()} for one in found])
    return {"RMSE": name, **table.mean().to_dict(), "worst seed": table["hoplearn"].max()}
