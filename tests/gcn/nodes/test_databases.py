import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

import hoplearn as hl
from hoplearn.gcn.nodes.task import NodeTask
from tests.gcn.made_up import network
from tests.gcn.made_up_bank import START, bank, shop

TABLES, CAUSE = bank()
FRAUD = CAUSE.notna().astype(int)
KNOWN, OPEN = FRAUD[:1100], FRAUD.index[1100:]
SHOP, ORDERS_SOON = shop()
CUT = START + pd.Timedelta(days=250)
EARLY = ORDERS_SOON[ORDERS_SOON.index.get_level_values(1) < CUT]


def trees():
    return hl.NodeClassifier("trees", random_state=0)


@pytest.fixture(scope="module")
def model():
    return hl.NodeClassifier(epochs=10, random_state=0).fit(hl.Database(TABLES), KNOWN)


def test_fraud_is_found_in_other_tables_and_its_own_column_is_left_out(model):
    assert "is_fraud" not in model.graph_.database.tables["accounts"]
    assert "accounts.is_fraud" in " ".join(model.notes_)
    risks = model.predict_proba(OPEN)[:, 1]
    assert average_precision_score(FRAUD[OPEN], risks) > 0.9
    assert risks.sum() == pytest.approx(FRAUD[OPEN].sum(), rel=0.25)
    assert (model.predict(OPEN) == FRAUD[OPEN]).mean() > 0.98


@pytest.mark.parametrize(
    ("cause", "words"),
    [
        ("ring", "with the same device_id"),
        ("mule", "amount of its transfers (as receiver)"),
        ("memo", "'crypto'"),
    ],
)
def test_reasons_find_the_planted_cause(model, cause, words):
    reasons = model.explain(OPEN[CAUSE[OPEN] == cause])
    assert list(reasons) == ["id", "reason", "contribution"]
    strongest = reasons.groupby("id").first()
    assert strongest["reason"].str.contains(words, regex=False).mean() >= 0.8
    assert (reasons["contribution"].abs().groupby(reasons["id"]).diff().dropna() <= 0).all()


def test_importances_put_the_causes_before_the_noise(model):
    sizes = model.importances()
    assert min(sizes["purpose"], sizes["amount of its transfers (as receiver)"]) > 5 * sizes.get("age", 0)


def test_the_queue_starts_with_the_riskiest_and_says_why(model):
    queue = model.predictions(labelled=False, reasons=10)
    assert list(queue) == ["id", "class", "probability", "probability_1", "reasons"]
    assert set(queue["id"]) == set(OPEN) and queue["probability_1"].is_monotonic_decreasing
    assert (queue["reasons"] != "").tolist() == [True] * 10 + [False] * 390


def test_new_rows_or_a_whole_export_give_the_same_answers_from_a_saved_model(model, tmp_path):
    new, cause = bank(300, seed=1, prefix="B")
    whole = {name: pd.concat([new[name], TABLES[name]], ignore_index=True) for name in TABLES}
    model.save(tmp_path / "fraud.hop")
    risks = hl.load(tmp_path / "fraud.hop").predict_proba(graph=hl.Database(new))[:, 1]
    np.testing.assert_allclose(risks, model.predict_proba(cause.index, hl.Database(whole))[:, 1], atol=1e-5)
    assert roc_auc_score(cause.notna(), risks) > 0.9


def test_new_rows_in_other_units_are_named(model):
    new, _ = bank(300, seed=1, prefix="B")
    with hl.collect_notes() as notes:
        model.predict(graph=new | {"transfers": new["transfers"].eval("amount = amount * 100")})
    assert "'transfers.amount'" in " ".join(notes)


def test_a_table_that_repeats_the_labels_is_not_read():
    scrambled = pd.Series(np.random.default_rng(0).permutation(FRAUD), FRAUD.index)
    verdicts = (
        scrambled.map({0: "cleared", 1: "blocked"}).rename_axis("account_id").reset_index(name="outcome")
    )
    model = trees().fit(hl.Database(TABLES | {"reviews": verdicts}), scrambled[:1100])
    assert "reviews.outcome" in " ".join(model.notes_)
    assert roc_auc_score(scrambled[OPEN], model.predict_proba(OPEN)[:, 1]) < 0.7


def test_later_rows_change_no_earlier_answer():
    orders = SHOP["orders"].assign(shipped=lambda rows: rows["placed"] + pd.Timedelta(days=45))
    before = orders[orders["placed"] < CUT]
    unshipped = before.assign(shipped=before["shipped"].where(before["shipped"] < CUT))
    wild = pd.concat([before, orders[orders["placed"] >= CUT].assign(total=1e6, customer_id="c3")])
    databases = [
        hl.Database(SHOP | {"orders": rows}, times={"orders": "placed"})
        for rows in (orders, before, wild, unshipped)
    ]
    models = [hl.NodeClassifier(random_state=0).fit(database, EARLY) for database in databases[:3]]
    expected = models[0].predict_proba(EARLY.index)
    for model in models[1:]:
        np.testing.assert_array_equal(model.predict_proba(EARLY.index), expected)
    np.testing.assert_array_equal(models[1].predict_proba(EARLY.index, databases[2]), expected)
    np.testing.assert_array_equal(
        trees().fit(databases[3], EARLY).predict_proba(EARLY.index),
        trees().fit(databases[1], EARLY).predict_proba(EARLY.index),
    )


def test_labels_with_times_are_split_by_time_and_learn_from_recency():
    model, report = hl.train(trees(), hl.Database(SHOP), ORDERS_SOON)
    assert (len(report.predictions.truth), report.predictions.truth.sum()) == (300, ORDERS_SOON[-300:].sum())
    assert report.metrics["roc_auc"] > 0.9 > 0.7 > report.baselines["trees on features"]["roc_auc"]
    assert "its orders" in model.importances().index[0]
    assert list(model.predictions(ORDERS_SOON.index[:2], reasons=2)) == [
        "id",
        "time",
        "class",
        "probability",
        "reasons",
    ]
    assert len(model.predictions(labelled=False)) == 150
    assert "trained on all" in hl.evaluate(model, ORDERS_SOON).notes[-1]


def test_an_event_sees_nothing_after_its_own_time():
    orders = SHOP["orders"].rename_axis("order_id").reset_index()
    is_last = orders["placed"] == orders.groupby("customer_id")["placed"].transform("max")
    model = trees().fit(
        hl.Database(SHOP | {"orders": orders}), is_last[orders["placed"] < CUT], table="orders"
    )
    first = orders.index[orders["placed"] < START + pd.Timedelta(days=100)]
    later = orders[:50].assign(order_id=lambda rows: rows["order_id"] + 10**6, placed=CUT)
    np.testing.assert_array_equal(model.predict_proba(first, {"orders": later}), model.predict_proba(first))
    assert "its own time" in " ".join(model.notes_)


def test_a_plain_graph_as_two_tables_gets_the_networks():
    graph, labels, features = network(300)
    database = hl.Database(
        {"nodes": features.reset_index(names="id"), "edges": graph.to_edges()[["source", "target"]]}
    )
    plain, tabled = (
        hl.NodeClassifier("gcn", random_state=0).fit(*data)
        for data in ((graph, labels[:60], features), (database, labels[:60]))
    )
    np.testing.assert_allclose(tabled.predict_proba(graph.nodes), plain.predict_proba(), atol=1e-4)


@pytest.mark.parametrize(
    ("fit", "message"),
    [
        (lambda model: model.fit(hl.Database(TABLES), "accounts.fraud"), "accounts.is_fraud"),
        (lambda model: model.fit(hl.Database(TABLES), KNOWN.add_prefix("x")), "in no table"),
        (
            lambda model: model.fit({"accounts": TABLES["accounts"][["account_id"]]}, KNOWN),
            "nothing to learn",
        ),
        (lambda model: model.fit(hl.Database(TABLES), KNOWN, table="people"), "accounts"),
        (lambda model: model.fit(hl.Database(TABLES), KNOWN, KNOWN.to_frame()), "its own features"),
        (lambda model: model.set_params(model="gcn").fit(hl.Database(SHOP), EARLY), "without times"),
    ],
)
def test_bad_input_gets_a_clear_error(fit, message):
    with pytest.raises(hl.InputError, match=message):
        fit(trees())


def test_labels_of_one_time_are_still_scored():
    report = hl.evaluate(trees(), hl.Database(SHOP), ORDERS_SOON[-150:])
    assert report.details["test_nodes"] == 30 and report.metrics["roc_auc"] > 0.8


def test_a_row_with_only_a_date_is_not_seen_during_its_day():
    orders = SHOP["orders"].assign(placed=SHOP["orders"]["placed"].dt.normalize())
    model = trees().fit(hl.Database(SHOP | {"orders": orders}), EARLY)
    day = START + pd.Timedelta(days=500)
    today = {"orders": pd.DataFrame({"customer_id": "c0", "placed": day, "total": [5.0, 6.0, 7.0]})}
    noon, next_day = ([("c0", day + pd.Timedelta(hours=hours))] for hours in (12, 24))
    np.testing.assert_array_equal(model.predict_proba(noon, today), model.predict_proba(noon))
    assert model.predict_proba(next_day, today)[0, 1] > model.predict_proba(next_day)[0, 1]


def test_new_rows_may_lack_the_label_but_no_feature(model, tmp_path):
    new, _ = bank(20, seed=1, prefix="B")
    new["accounts"].drop(columns="is_fraud").to_csv(tmp_path / "accounts.csv", index=False)
    assert len(model.predict(graph=hl.read_database(tmp_path, like=hl.Database(TABLES)))) == 20
    new["accounts"].drop(columns="age").to_csv(tmp_path / "accounts.csv", index=False)
    with pytest.raises(hl.InputError, match="lack 'age'"):
        model.predict(graph=hl.read_database(tmp_path, like=hl.Database(TABLES)))


@pytest.mark.parametrize("size", range(200, 205))
def test_a_class_of_three_is_among_the_held_out(size):
    labels = pd.concat([FRAUD[FRAUD == 0][:size], FRAUD[FRAUD == 1][:3]])
    task, model = NodeTask(), trees()
    data = task.dataset(model, hl.Database({"accounts": TABLES["accounts"]}), labels)
    assert data.take(task.split(data)[0].test).targets.counts()[1] == 1


def test_links_are_enough_where_no_own_column_varies():
    tables = {"accounts": TABLES["accounts"][["account_id"]].assign(bank=1.0), "logins": TABLES["logins"]}
    report = hl.evaluate(trees(), tables, (CAUSE == "ring").astype(int))
    assert report.metrics["roc_auc"] > 0.95 and report.baselines["trees on features"]["roc_auc"] == 0.5
