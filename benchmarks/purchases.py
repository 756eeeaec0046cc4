"""Recommending from logs: recall at 20 beside the baselines, and ten million purchases beside `implicit`."""

import resource
import time

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.model_selection import ParameterGrid

import hoplearn as hl
from benchmarks.harness import DATA

K = 20
ALS_GRID = {"factors": [16, 64], "regularization": [3, 20, 100], "alpha": [2, 6, 20]}


def made_up(n_users, n_items, n_rows, seed=0):
    """Each user favours two departments of 200 items. Popularity and activity have long tails."""
    random, n_departments = np.random.default_rng(seed), n_items // 200
    shares = random.lognormal(0, 1.3, n_items).cumsum()
    bounds, activity = np.append(0, shares[199::200]), random.lognormal(0, 0.8, n_users)
    users = random.permutation(
        np.repeat(np.arange(n_users), random.multinomial(n_rows, activity / activity.sum()))
    )
    tastes = random.integers(n_departments, size=(n_users, 2))
    departments, draws = tastes[users, (random.random(n_rows) < 0.35).astype(int)], random.random(n_rows)
    favoured = bounds[departments] + draws * np.diff(bounds)[departments]
    places = np.searchsorted(shares, np.where(random.random(n_rows) < 0.8, favoured, draws * shares[-1]))
    items = random.permutation(n_items)[places.clip(max=n_items - 1)]
    return pd.DataFrame({"user": users, "item": items, "time": 1_700_000_000 + 3 * np.arange(n_rows)})


def recall(suggested, wanted):
    """The mean share of each source's wanted targets that are among its suggestions."""
    wanted = wanted.iloc[:, :2].set_axis(["source", "target"], axis=1).drop_duplicates()
    found = wanted.merge(suggested[["source", "target"]], how="left", indicator=True)
    return (found["_merge"] == "both").groupby(found["source"]).mean().mean()


def lastfm():
    files = (DATA / "lastfm-lightgcn" / name for name in ("data1.txt", "test1.txt"))
    return [pd.read_csv(file, sep="\t", usecols=[0, 1], names=["user", "item"]) for file in files]


def movielens():
    rows = pd.read_csv(DATA / "ml-latest-small/ratings.csv").query("userId <= 671").drop(columns="rating")
    rows = rows.sample(frac=1, random_state=0).sort_values("timestamp", kind="stable")
    is_last = rows.groupby("userId").cumcount(ascending=False) < 5
    return rows[~is_last], rows[is_last]


def new_contacts(rows):
    """The first 85% of the rows, and the later pairs that had no contact and whose source is known."""
    rows = rows.set_axis(["source", "target", "time"], axis=1).sort_values("time", kind="stable")
    train, test = rows[: len(rows) * 85 // 100], rows[len(rows) * 85 // 100 :]
    met = {
        *zip(train["source"], train["target"], strict=True),
        *zip(train["target"], train["source"], strict=True),
    }
    is_new = [pair not in met for pair in zip(test["source"], test["target"], strict=True)]
    return train, test[np.array(is_new) & test["source"].isin([*train["source"], *train["target"]])]


def among_known(train, test):
    """Leave out the test rows whose target is new to the log, which no method can suggest."""
    return train, test[test["target"].isin([*train["source"], *train["target"]])]


def as_log(name):
    """Who rated what, without the ratings, in the data's own split."""
    rows = pd.read_csv(DATA / name / "ratings.csv")
    return [rows.loc[(rows["split"] == "test") == is_test, ["user", "item"]] for is_test in (False, True)]


def fit_als(matrix, **settings):
    from implicit.als import AlternatingLeastSquares
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1, "blas"):
        model = AlternatingLeastSquares(random_state=0, **settings)
        model.fit(sp.csr_matrix(matrix), show_progress=False)
    return model


def tuned_als(log):
    """The iALS of `implicit`, with the settings that best find a random tenth of the training pairs."""
    from hoplearn.gcn.links.baselines import Baseline

    def scores(matrix, settings):
        model = fit_als(matrix, **settings)
        return Baseline(lambda users: model.user_factors[users] @ model.item_factors.T, None)

    is_held = np.random.default_rng(0).random(len(log)) < 0.1
    kept, held = log.take(~is_held).matrix(), log.take(is_held).matrix()
    users = np.flatnonzero(held.sum(axis=1))

    def validated(settings):
        best = scores(kept, settings).best(users, K, log, kept)
        found = pd.DataFrame({"source": users.repeat(K), "target": best.ravel()})
        return recall(found, pd.DataFrame(np.column_stack(held.nonzero())))

    return scores(log.matrix(), max(ParameterGrid(ALS_GRID), key=validated))


def quality():
    from hoplearn.gcn.links import baselines

    friends = hl.read_graph(DATA / "lastfm-lightgcn/trustnetwork.txt")
    college = new_contacts(pd.read_csv(DATA / "collegemsg/CollegeMsg.txt", sep=" "))
    bitcoin = new_contacts(pd.read_csv(DATA / "bitcoin-otc/soc-sign-bitcoinotc.csv").drop(columns="weight"))
    for name, (train, test), more in (
        ("CollegeMsg", college, {}),
        ("CollegeMsg, known targets", among_known(*college), {}),
        ("Bitcoin OTC", bitcoin, {}),
        ("Bitcoin OTC, known targets", among_known(*bitcoin), {}),
        ("MovieLens, last five", movielens(), {}),
        ("Last.fm", lastfm(), {}),
        ("Last.fm, with friends", lastfm(), {"user_graph": friends}),
        ("Flixster", as_log("flixster"), {}),
        ("Douban", as_log("douban"), {}),
    ):
        model, asked = hl.LinkPredictor(random_state=0).fit(train, **more), test.iloc[:, 0].unique()
        row = {"Log": name, "hoplearn": round(recall(model.suggest(asked, K), test), 3)}
        inputs, log = model.inputs_, model.inputs_.log
        rows, taken = inputs.find(asked, 0), log.matrix()
        rivals = baselines.popularity_baselines(log) | {"EASE": baselines.ease(taken)}
        rivals |= {"iALS": tuned_als(log)} if log.times is None and not more else {}
        for rival, scores in rivals.items():
            # A user without training rows gets the most popular items from every rival.
            best = np.tile(np.argsort(-log.degrees)[:K], (len(asked), 1))
            best[rows >= 0] = scores.best(rows[rows >= 0], K, log, taken)
            suggested = pd.DataFrame({"source": asked.repeat(K), "target": inputs.targets[best.ravel()]})
            row[rival] = round(recall(suggested, test), 3)
        yield row


def held_out(scale):
    """Return the purchases, and the new ones that 20,000 of their users make next."""
    rows = made_up(int(1_000_000 * scale), int(100_000 * scale), int(10_200_000 * scale))
    train, test = rows[: int(10_000_000 * scale)], rows[int(10_000_000 * scale) :]
    test = test[test["user"].isin(test["user"][test["user"].isin(train["user"])].unique()[:20_000])]
    known = test.merge(
        train[train["user"].isin(test["user"])].iloc[:, :2].drop_duplicates(), "left", indicator=True
    )
    return train, known[known["_merge"] == "left_only"]


def ours(train, test):
    start = time.perf_counter()
    model = hl.LinkPredictor(random_state=0).fit(train)
    fitted = time.perf_counter()
    suggested = model.suggest(k=K)
    done, waits = time.perf_counter(), []
    for user in test["user"][:200]:
        before = time.perf_counter()
        model.suggest([user], K)
        waits.append(time.perf_counter() - before)
    return {
        "Tool": "hoplearn",
        "Train (s)": round(fitted - start, 1),
        "Every user (s)": round(done - fitted, 1),
        "Recall": round(recall(suggested[suggested["source"].isin(test["user"])], test), 4),
        "One user (ms)": round(1000 * np.median(waits), 2),
        "Peak (GB)": round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6, 1),
    }


def als(train, test):
    """`implicit` at its default size. Its time for every user is scaled up from that for the test users."""
    matrix = sp.csr_matrix((np.ones(len(train), np.float32), (train["user"], train["item"])))
    start, users = time.perf_counter(), test["user"].unique()
    model = fit_als(matrix, regularization=10, alpha=10)
    fitted = time.perf_counter()
    items = model.recommend(users, matrix[users], N=K)[0]
    return {
        "Tool": "implicit ALS",
        "Train (s)": round(fitted - start, 1),
        "Every user (s)": round((time.perf_counter() - fitted) * matrix.shape[0] / len(users), 1),
        "Recall": round(recall(pd.DataFrame({"source": users.repeat(K), "target": items.ravel()}), test), 4),
    }


def speed():
    hl.LinkPredictor(epochs=1).fit(made_up(500, 400, 5000)).suggest()  # Loads the kernels.
    train, test = held_out(1)
    yield ours(train, test)
    yield als(train, test)
