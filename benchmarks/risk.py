"""Risk scoring: databases, time, rare classes and numbers, beside boosted trees on neighbour aggregates.

Beside `speed` and `quality`: `thinned` for graphs with 3% positives, and `large` for a million accounts.
"""

import json
from functools import partial

import lightgbm
import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.sparse as sp
from pyarrow import csv
from sklearn.metrics import accuracy_score, average_precision_score, r2_score, roc_auc_score

import hoplearn as hl
from benchmarks.harness import DATA, SCRATCH, command, timed, timing

SEEDS = range(3)


def row(what, scores, seconds, **more):
    return {
        "What": what,
        "Runs": len(scores),
        "Mean": np.mean(scores),
        "SD": np.std(scores),
        "Fit, seconds": np.mean(seconds),
        **more,
    }


def banks():
    """Train on the labelled accounts. Score the unlabelled ones, and then those that the next day adds."""
    database = hl.read_database(DATA / "bank")
    next_day = hl.read_database(DATA / "bank-next-day", like=database)
    truth, new = (
        pd.read_csv(DATA / "bank-truth.csv", index_col=0)["is_fraud"],
        next_day.tables["accounts"]["account_id"],
    )
    today, tomorrow, times = [], [], []
    for seed in SEEDS:
        seconds, model = timed(
            partial(hl.NodeClassifier(random_state=seed).fit, database, "accounts.is_fraud")
        )
        ids = model.unlabelled()
        today.append(average_precision_score(truth[ids], model.predict_proba(ids)[:, 1]))
        tomorrow.append(average_precision_score(truth[new], model.predict_proba(new, next_day)[:, 1]))
        times.append(seconds)
    yield row("Bank, average precision", today, times)
    yield row("Bank's next day, average precision", tomorrow, times)


def databases():
    """The given splits. In Formula 1, the validation rows are trained on too."""
    races = pd.read_csv(
        DATA / "ergast-f1/tasks/driver-dnf.csv", parse_dates=["date"], index_col=["driverId", "date"]
    )
    authors = pd.read_csv(DATA / "dblp/labels_hgb_split.csv", index_col=0)
    for what, folder, table, score in (
        ("Formula 1 driver-dnf, AUC", "ergast-f1", races, lambda truth, p: roc_auc_score(truth, p[:, 1])),
        ("DBLP, accuracy", "dblp", authors, lambda truth, p: accuracy_score(truth, p.argmax(axis=1))),
    ):
        database, labels, is_test = (
            hl.read_database(DATA / folder),
            table.iloc[:, 0],
            table["split"] == "test",
        )
        fits = [
            timed(partial(hl.NodeClassifier(random_state=seed).fit, database, labels[~is_test]))
            for seed in SEEDS
        ]
        scores = [
            100 * score(labels[is_test], model.predict_proba(labels.index[is_test])) for _, model in fits
        ]
        yield row(what, scores, [seconds for seconds, _ in fits])


def heterophilous(file, split):
    """Return a graph, labels, features, and the training, validation and test nodes."""
    data = np.load(DATA / file)
    labels = pd.Series(data["node_labels"])
    graph = hl.Graph.from_positions(labels.index, *data["edges"].T)
    if "train_masks" in data:
        parts = [np.flatnonzero(data[f"{part}_masks"][split]) for part in ("train", "val", "test")]
    else:
        parts = np.split(
            np.random.default_rng(split).permutation(len(labels)),
            [int(len(labels) * cut) for cut in (0.4, 0.6)],
        )
    return graph, labels, data["node_features"], *parts


def photo(_):
    data, split = (
        np.load(DATA / "amazon-photo" / name) for name in ("amazon_photo.npz", "amazon-photo_split.npz")
    )
    edges, words = (
        sp.csr_array(
            tuple(data[f"{name}_{part}"] for part in ("data", "indices", "indptr")), data[f"{name}_shape"]
        )
        for name in ("adj", "attr")
    )
    return (
        hl.Graph(edges.maximum(edges.T)),
        pd.Series(data["labels"]),
        words,
        split["train"],
        split["valid"],
        split["test"],
    )


GRAPHS = {
    "Minesweeper": partial(heterophilous, "minesweeper/minesweeper.npz"),
    "Tolokers": partial(heterophilous, "tolokers/tolokers.npz"),
    "Reddit": partial(heterophilous, "reddit-banned/reddit.npz"),
    "Squirrel": partial(heterophilous, "squirrel-filtered/squirrel_filtered.npz"),
    "Amazon Photo": photo,
}


def trees_on_aggregates(graph, labels, features, train, validation):
    """Return every node's probabilities from LightGBM, stopped early, as GADBench's strongest method has it.

    It reads a node's features, their mean one and two hops away, their min and max among the neighbours if
    they are few, the degree, and the neighbours' known labels.
    """
    edges, own = graph.adjacency.sign(), features.toarray() if sp.issparse(features) else features
    edges = sp.csr_array(edges - sp.diags_array(edges.diagonal()))  # A loop would show a node its own label.
    degrees = edges.sum(axis=1)[:, None]
    mean = sp.diags_array(1 / degrees.ravel().clip(1)) @ edges
    known = np.zeros((len(labels), labels.nunique()))
    known[train, labels[train]] = 1
    columns = [own, mean @ own, mean @ (mean @ own), degrees, mean @ known]
    if own.shape[1] <= 100:
        starts = edges.indptr[:-1].clip(max=edges.nnz - 1)
        columns += [extreme.reduceat(own[edges.indices], starts) for extreme in (np.minimum, np.maximum)]
    table = np.hstack(columns, dtype=np.float32)
    settings = (
        {"colsample_bytree": 0.3} if table.shape[1] < 1000 else {"colsample_bytree": 0.05, "max_bin": 63}
    )
    model = lightgbm.LGBMClassifier(n_estimators=1000, learning_rate=0.05, verbose=-1, **settings)
    stop = lightgbm.early_stopping(50, verbose=False)
    model.fit(
        table[train], labels[train], eval_X=table[validation], eval_y=labels[validation], callbacks=[stop]
    )
    return model.predict_proba(table)


def beside_trees(what, problems):
    """AUC for two classes, and else accuracy. Both contenders choose on the same validation nodes."""
    scores, peers, times = [], [], []
    for seed, (graph, labels, features, train, validation, test) in enumerate(problems):
        model = hl.NodeClassifier(random_state=seed)
        times.append(timed(partial(model.fit, graph, labels[train], features, labels[validation]))[0])
        answers = model.predict_proba(), trees_on_aggregates(graph, labels, features, train, validation)
        for results, answer in zip((scores, peers), answers, strict=True):
            binary = answer.shape[1] == 2
            results.append(
                100
                * (
                    roc_auc_score(labels[test], answer[test, 1])
                    if binary
                    else accuracy_score(labels[test], answer[test].argmax(axis=1))
                )
            )
    return row(what, scores, times, **{"Trees on aggregates": np.mean(peers)})


def graphs():
    for name, load in GRAPHS.items():
        yield beside_trees(name, map(load, SEEDS))


def thin(problem, seed):
    """Make the class 1 the only positive one, and drop its labels until it has 3% of each part."""
    graph, labels, features, *parts = problem
    labels, random = (labels == 1).astype(int), np.random.default_rng(seed)
    for at, part in enumerate(parts):
        positive = labels[part].to_numpy() == 1
        kept = random.permutation(part[positive])[: round(np.sum(~positive) * 3 / 97)]
        parts[at] = np.sort(np.append(part[~positive], kept))
    return graph, labels, features, *parts


def thinned():
    for name in ("Minesweeper", "Tolokers", "Squirrel", "Amazon Photo"):
        yield beside_trees(f"{name}, 3% positives", (thin(GRAPHS[name](seed), seed) for seed in SEEDS))


def counties():
    """A random 80% of the counties are known. The other six columns are the features."""
    edges, table = (
        pd.read_csv(DATA / "us-county/edges.csv"),
        pd.read_csv(DATA / "us-county/nodes_2012.csv", index_col=0),
    )
    for column in ("income", "election"):
        scores, times, held = [], [], []
        for seed in range(5):
            known = table[column].dropna().sample(frac=0.8, random_state=seed)
            test, model = table[column].dropna().drop(known.index), hl.NodeRegressor(random_state=seed)
            times.append(timed(partial(model.fit, edges, known, table.drop(columns=column)))[0])
            bounds = model.predict_interval(test.index)
            scores.append(r2_score(test, bounds["value"]))
            held.append(100 * test.between(bounds["lower"], bounds["upper"]).mean())
        yield row(f"US counties, {column}, R²", scores, times, **{"Held by 90% intervals": np.mean(held)})


def quality():
    for part in (banks, databases, counties, graphs, thinned):
        yield from part()


def write_bank(n_accounts):
    """Write accounts, ten transfers per account and shared devices, once. 2% are mules or in a ring."""
    folder, random, size = SCRATCH / f"bank-{n_accounts}", np.random.default_rng(0), 10 * n_accounts
    if (folder / "transfers.csv").exists():
        return folder
    folder.mkdir(exist_ok=True)
    ids, draw = "A" + pd.Series(range(n_accounts)).astype(str), random.random(n_accounts)
    is_mule, in_ring = draw < 0.01, draw > 0.99
    accounts = {
        "account_id": ids,
        "age": random.integers(18, 90, n_accounts),
        "income": random.lognormal(10.5, 0.6, n_accounts).round(),
    }
    accounts["country"] = random.choice(["DE", "FR", "GB", "NG", "US"], n_accounts)
    accounts["is_fraud"] = pd.Series(is_mule | in_ring, dtype="Int8").mask(random.random(n_accounts) < 0.4)
    devices = np.where(
        in_ring, n_accounts + in_ring.cumsum() // 6, random.integers(n_accounts, size=n_accounts)
    )
    senders, receivers = (n_accounts * random.random((2, size)) ** 2).astype(int)  # Some accounts are hubs.
    amounts = random.lognormal(3.5, 1, size) * np.where(
        is_mule[receivers] & (random.random(size) < 0.5), 15, 1
    )
    transfers = {
        "txn_id": "T" + pd.Series(range(size)).astype(str),
        "sender": ids.array[senders],
        "receiver": ids.array[receivers],
    }
    transfers["amount"] = amounts.round(2)
    transfers["timestamp"] = np.datetime64("2026-01-01", "s") + np.sort(
        random.integers(180 * 86400, size=size)
    )
    logins = {"account_id": ids, "device_id": "D" + pd.Series(devices).astype(str)}
    for name, columns in (("accounts", accounts), ("logins", logins), ("transfers", transfers)):
        csv.write_csv(pa.Table.from_pandas(pd.DataFrame(columns)), folder / f"{name}.csv")
    return folder


def large(sizes=(100_000, 1_000_000)):
    for n_accounts in sizes:
        trained = command(
            "train",
            "nodes",
            write_bank(n_accounts),
            "--label",
            "accounts.is_fraud",
            "-o",
            "risk.hop",
            "--json",
        )
        predicted = command("predict", "risk.hop", "-o", "risk.csv")
        yield {
            "Accounts": n_accounts,
            "Train, seconds": trained.seconds,
            "Peak MB": trained.megabytes,
            "Predict, seconds": predicted.seconds,
            "Average precision": json.loads(trained.out)["metrics"]["average_precision"],
        }


def speed():
    for what, words in {
        "train nodes, bank": (
            "train",
            "nodes",
            DATA / "bank",
            "--label",
            "accounts.is_fraud",
            "-o",
            "risk.hop",
        ),
        "predict, its next day with reasons": (
            "predict",
            "risk.hop",
            DATA / "bank-next-day",
            "-o",
            "risk.csv",
        ),
    }.items():
        yield timing(f"Command: {what}", command(*words).seconds)
    yield from large()
