"""Exports as they come: what gives the labels away, where labels are, and what the commands say."""

import numpy as np
import pandas as pd
import pytest

import hoplearn as hl
from hoplearn.gcn.nodes.task import NodeTask
from tests.gcn.made_up_bank import START, bank, shop

TABLES, CAUSE = bank(500)
IS_FRAUD = CAUSE.notna().to_numpy()
ACCOUNTS, RANDOM = TABLES["accounts"], np.random.default_rng(1).random(500)
SHOP, ORDERS_SOON = shop(60)
LABEL_ROWS = ORDERS_SOON.reset_index(name="orders_soon")


def joined(tables, labels, **settings):
    """Return the graph that a model would learn from."""
    return NodeTask().dataset(hl.NodeClassifier(**settings), hl.Database(tables), labels).graph


def columns(graph):
    return {f"{name}.{column}" for name, rows in graph.database.tables.items() for column in rows}


def write(folder, **tables):
    folder.mkdir()
    for name, rows in tables.items():
        rows.to_csv(folder / f"{name}.csv", index=False)


@pytest.mark.parametrize(
    "traces",
    [
        {"blocked_at": pd.Series(START, range(500)).where(IS_FRAUD & (RANDOM < 0.8))},
        {"loss": np.where(IS_FRAUD, 100 * RANDOM, 0)},
        {"case_id": pd.Series(np.arange(500) // 40).where(IS_FRAUD)},
        {"state_id": np.where(IS_FRAUD, 3, 1 + (RANDOM < 0.5))},
    ],
    ids=lambda traces: next(iter(traces)),
)
def test_a_column_that_follows_from_the_outcome_is_not_read(traces):
    tables = TABLES | {"accounts": ACCOUNTS.assign(**traces)}
    assert columns(joined(tables, "is_fraud")) == columns(joined(TABLES, "is_fraud"))
    assert f"accounts.{next(iter(traces))}" in columns(joined(tables, "is_fraud", keep_copies=True))


def test_a_copy_in_a_row_that_only_one_node_refers_to_is_not_read():
    owners = pd.DataFrame({"owner_id": np.arange(500), "is_banned": IS_FRAUD, "size": RANDOM})
    graph = joined(
        TABLES | {"accounts": ACCOUNTS.assign(owner_id=owners["owner_id"]), "owners": owners}, "is_fraud"
    )
    assert list(graph.database.columns("owners")) == ["size"]


def test_gaps_and_strong_features_stay():
    strong = {
        "income": pd.Series(RANDOM).mask(IS_FRAUD),
        "alerts": np.where(IS_FRAUD | (RANDOM < 0.02), RANDOM, 0),
    }
    found = columns(joined(TABLES | {"accounts": ACCOUNTS.assign(**strong)}, "is_fraud"))
    assert {"accounts.income", "accounts.alerts", "accounts.purpose", "logins.device_id"} <= found


def test_a_plain_graph_reads_no_trace_either():
    features = ACCOUNTS.set_index("account_id")[["age"]].assign(loss=np.where(IS_FRAUD, RANDOM, np.nan))
    with hl.collect_notes() as notes:
        NodeTask().dataset(hl.NodeClassifier(), TABLES["logins"], CAUSE.notna(), features)
    assert any("one class only" in note and "'loss'" in note for note in notes)


def test_rows_that_follow_from_the_outcome_are_not_seen():
    reports = ACCOUNTS.loc[IS_FRAUD & (RANDOM < 0.8), ["account_id"]]
    assert "reports" not in joined(TABLES | {"reports": reports}, "is_fraud").database.tables
    transfers = TABLES["transfers"].reset_index(names="transfer_id").eval("is_bad = amount > 95")
    refunds = transfers.loc[transfers["is_bad"], ["transfer_id", "timestamp"]]
    late = refunds.assign(timestamp=refunds["timestamp"] + pd.Timedelta(days=9))
    for rows, is_linked in ((late, True), (refunds, False), (refunds[["transfer_id"]], False)):
        graph = joined(TABLES | {"transfers": transfers, "refunds": rows}, "is_bad")
        assert (graph.timing, "refunds.transfer_id" in graph.database.links) == ("own", is_linked)


def test_with_times_the_state_at_the_export_is_not_read():
    orders = SHOP["orders"].groupby("customer_id")
    state = orders.agg(n_orders=("total", "size"), value=("total", "sum"), newest=("placed", "max"))
    closed = state["newest"].where(state["newest"] < START + pd.Timedelta(days=330)) + pd.Timedelta(days=20)
    state = state.assign(closed_at=closed, status=closed.isna().map({True: "open", False: "shut"}))
    state = state.assign(last_login=START, signup=START, age=np.arange(len(state)))
    graph = joined(SHOP | {"customers": SHOP["customers"].join(state, on="customer_id")}, ORDERS_SOON)
    assert list(graph.database.columns("customers")) == ["age", "closed_at", "signup", "town"]


def test_ids_are_named_for_their_table_even_where_ids_overlap():
    ids = np.arange(1, 41)
    tables = {"shops": pd.DataFrame({"id": ids}), "users": pd.DataFrame({"id": ids})}
    tables["visits"] = pd.DataFrame({"shop_id": ids[::-1], "user_id": ids, "device_id": ids // 2})
    labels = pd.Series(ids % 2, ids)
    for title, kind in (("user_id", "users"), ("Shop", "shops"), ("device", "device")):
        assert joined(tables, labels.rename_axis(title)).kind == kind
    with pytest.raises(hl.InputError, match="may be those of 'shops', 'users'"):
        joined(tables, labels.rename_axis("id"))
    assert joined(tables, "visits.device_id").kind == "visits"


def test_a_table_of_labels_in_the_database_is_about_what_it_refers_to(cli, tmp_path):
    write(tmp_path / "shop", **SHOP, labels=LABEL_ROWS)
    assert "--label labels.COLUMN" in cli("train", "nodes", "shop").err
    common = ("train", "nodes", "shop", "--model", "trees", "--leave-out", "town", "--json")
    inside = cli(*common, "--label", "labels.orders_soon", "-o", "m.hop").json
    assert inside["metrics"] == pytest.approx(
        cli(*common, "--labels", "shop/labels.csv").json["metrics"], abs=0.03
    )
    graph = hl.load("m.hop").graph_
    assert (graph.kind, graph.timing, len(graph.database.tables["labels"])) == ("customers", "given", 0)
    assert "customers.town" not in columns(graph)
    assert "trained on all" in cli("evaluate", "m.hop", "shop").out


def test_labels_in_steps_are_found_by_the_name_of_the_tables_time():
    database = hl.Database({"calls": pd.DataFrame({"user_id": [1, 1, 2], "step": [1, 2, 3]})})
    labels = hl.read_labels(pd.DataFrame({"user_id": [1, 1], "step": [2, 4], "left": [0, 1]}), database)
    assert labels.classes.to_dict() == {(1, 2): "0", (1, 4): "1"}


def test_one_table_without_a_key_is_trained_on_and_its_next_rows_are_scored(cli):
    rows = TABLES["transfers"].sort_values("timestamp").eval("is_bad = amount > 70")
    rows[:700].to_csv("monday.csv", index=False)
    rows[700:900].to_csv("tuesday.csv", index=False)
    cli("train", "nodes", "monday.csv", "--label", "is_bad", "--model", "trees", "-o", "m.hop")
    report = cli("evaluate", "m.hop", "tuesday.csv", "--json").json
    assert report["test_nodes"] == 200 and report["metrics"]["roc_auc"] > 0.99
    rows[700:900].drop(columns="amount").to_csv("short.csv", index=False)
    assert "lack 'amount'" in cli("predict", "m.hop", "short.csv").err
    assert "has no key" in cli("predict", "m.hop", "tuesday.csv", "--reasons", 0).err


def test_an_edge_list_says_how_to_use_its_signs_and_columns(cli):
    TABLES["transfers"].rename(columns={"amount": "weight"}).to_csv("edges.csv", index=False)
    ACCOUNTS[["account_id", "is_fraud"]].to_csv("labels.csv", index=False)
    common = ("train", "nodes", "edges.csv", "--labels", "labels.csv", "--model", "trees")
    assert "negative weights, pass --database" in cli(*common).err
    assert "pass --database" in cli(*common, "--weight", "none").err
    cli(*common, "--database", "-o", "m.hop")
    model = hl.load("m.hop")
    assert "weight of its edges (as receiver)" in model.importances().index[:3]
    lone = pd.DataFrame({"sender": ["new"], "receiver": ["A00001"], "weight": [5], "timestamp": [START]})
    reasons = model.explain(["new"], {"edges": lone}, top=20)["reason"]
    assert reasons.is_unique and "it has no edges (as receiver)" in reasons.tolist()


def test_labels_on_users_do_not_meet_the_movies_with_their_ids(cli):
    rng, users = np.random.default_rng(0), np.arange(60)
    edges = pd.DataFrame({"user": users.repeat(6)})
    edges["movie"] = 40 * (edges["user"] % 2) + rng.integers(0, 40, len(edges))
    labels, features = pd.Series(users % 2).rename_axis("user"), pd.DataFrame({"age": rng.random(60)})
    model = hl.NodeClassifier(epochs=10, random_state=0).fit(edges, labels[:40], features)
    assert sorted(model.nodes_) == users.tolist() and model.score(labels[40:]) > 0.9
    assert model.explain([50])["id"].tolist()[0] == 50
    further, age = (
        pd.DataFrame({"user": 99, "movie": edges["movie"][6:9]}),
        pd.DataFrame({"age": [0.5]}, [99]),
    )
    assert model.predictions(graph=further, features=age)[["id", "class"]].to_numpy().tolist() == [[99, 1]]
    edges.to_csv("edges.csv", index=False)
    labels[:40].rename("label").to_csv("labels.csv")
    cli("train", "nodes", "edges.csv", "--labels", "labels.csv", "--epochs", 10, "-o", "m.hop")
    cli("predict", "m.hop", "-o", "rest.csv")
    assert sorted(pd.read_csv("rest.csv")["id"]) == users[40:].tolist()


def test_dictionaries_of_tables_and_of_pairs_are_taken():
    data = NodeTask().dataset(hl.NodeClassifier(), SHOP, ORDERS_SOON.to_dict())
    assert (data.graph.kind, data.graph.timing, len(data)) == ("customers", "given", len(ORDERS_SOON))
