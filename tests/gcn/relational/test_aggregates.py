import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hoplearn as hl
from hoplearn.evaluation.targets import Classes
from hoplearn.gcn.attributed import Cases
from hoplearn.gcn.nodes.aggregated import FOR_TREES, aggregate, known_labels
from hoplearn.gcn.nodes.joining import Given

PAID = ("pays.payer reversed",)
PAYEES = (*PAID, "pays.payee")
seeded = settings(max_examples=15, deadline=None, derandomize=True)


def tables(seed, size=60):
    rng = np.random.default_rng(seed)
    people = pd.DataFrame({"id": list("abcdefgh"), "age": rng.integers(18, 80, 8).astype(float)})
    ends = {name: rng.choice(list("abcdefg"), size) for name in ("payer", "payee")}
    amounts = np.where(rng.random(size) < 0.2, np.nan, rng.normal(0, 50, size).round())
    return people, pd.DataFrame({**ends, "amount": amounts, "step": rng.integers(0, 30, size)})


def aggregates(people, pays, labels):
    links = {"pays.payer": "people", "pays.payee": "people"}
    database = hl.Database({"people": people, "pays": pays}, {"people": "id"}, links, {"pays": "step"})
    data = Given(database, labels, table="people").for_training(Classes, keep_copies=True)
    aggregator, values = aggregate(data, FOR_TREES, data.cases)
    described = aggregator.describe(data.graph.typed, known_labels(data))
    names = [(one.path, one.statistic, one.variable and one.variable.column, one.fade) for one in described]
    return data, aggregator, [dict(zip(names, row, strict=True)) for row in values]


@seeded
@given(st.integers(0, 10_000))
def test_aggregates_are_those_of_the_earlier_rows(seed):
    people, pays = tables(seed)
    labels = pd.Series([0, 1] * 8, pd.MultiIndex.from_product([list("abcdefgh"), [12, 25]]))
    data, aggregator, rows = aggregates(people, pays, labels)
    for node, time, row in zip(data.graph.nodes[data.rows], data.times, rows, strict=True):
        own = pays[(pays["payer"] == node) & (pays["step"] < time)]
        known, others = own.dropna(), own["payee"][own["payee"] != node]
        fading = 0.5 ** ((time - known["step"]) / aggregator.half_lives[0])
        expected = {
            (PAID, "count", None, 0): len(own),
            (PAID, "mean", "amount", 0): own["amount"].mean(),
            (PAID, "min", "amount", 0): own["amount"].min(),
            (PAID, "spread", "amount", 0): own["amount"].std(ddof=0),
            (PAID, "max", "step", 0): time - own["step"].max(),
            (PAID, "mean", "amount", 1): (known["amount"] * fading).sum() / fading.sum()
            if len(known)
            else np.nan,
            (PAID, "count", None, 1): (0.5 ** ((time - own["step"]) / aggregator.half_lives[0])).sum(),
            (PAYEES, "distinct", None, 0): others.nunique(),
            (PAYEES, "mean", "age", 0): people.set_index("id")["age"][others].mean(),
        }
        assert {name: row[name] for name in expected} == pytest.approx(expected, abs=1e-3, nan_ok=True)


@seeded
@given(st.integers(0, 10_000))
def test_no_aggregate_of_a_node_depends_on_its_own_label(seed):
    people, pays = tables(seed)
    labels = pd.Series([0, 1, 0, 1, 0, 1, 0, 1], people["id"])
    data, aggregator, _ = aggregates(people, pays, labels)
    known = known_labels(data)
    for row in range(8):
        flipped = known.values.toarray()
        flipped[data.graph.typed.places[row], 0] += 5
        both = known, known._replace(values=type(known.values)(flipped))
        np.testing.assert_array_equal(
            *(aggregator.transform(data.graph.typed, one, *Cases(np.array([row])), 1) for one in both)
        )


def test_a_hub_is_counted_in_full_and_read_by_its_latest_rows():
    people, _ = tables(0)
    pays = pd.DataFrame({"payer": "a", "payee": "b", "amount": np.arange(5000.0), "step": np.arange(5000)})
    _, aggregator, rows = aggregates(people, pays, pd.Series({("a", 4000): 0, ("b", 4000): 1}))
    assert rows[0][PAID, "count", None, 0] == 4000
    assert rows[0][PAID, "min", "amount", 0] == 4000 - aggregator.max_walks
