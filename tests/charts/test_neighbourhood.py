import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import hoplearn as hl
from hoplearn.charts.curves import separate_panels
from hoplearn.charts.database import database_chart
from hoplearn.charts.neighbourhood import queue_chart
from hoplearn.charts.nodes import report_chart
from hoplearn.charts.saving import chart_svg
from hoplearn.graph.layout import nodes_around


@pytest.fixture(scope="module")
def shop():
    random = np.random.default_rng(0)
    orders = pd.DataFrame(
        {
            "order_id": [f"o{number}" for number in range(300)],
            "card_id": [f"c{number % 30}" for number in range(300)],
            "time": pd.date_range("2024-01-01", periods=300),
            "amount": random.random(300),
        }
    )
    orders["fraud"] = (orders["amount"] + random.normal(0, 0.05, 300) > 0.97).astype(int)
    database = hl.Database({"orders": orders}, links={"orders.card_id": "card"})
    return database, *hl.train(hl.NodeClassifier("trees", random_state=0), database, "orders.fraud")


def drawn(chart):
    """The points with a score, and those without."""
    unscored, scored = (layer.data for layer in chart.layer[-4:-2])
    return scored.set_index("id")["score"], unscored["id"].tolist()


def test_the_closest_nodes_come_through_small_nodes_and_not_through_hubs():
    sources, targets = [0, 0, 2, *[1] * 6], [1, 2, 9, *range(3, 9)]
    adjacency = sp.csr_array((np.ones(9), (sources, targets)), (11, 11))
    nodes, degree = nodes_around(adjacency, 0, np.array([0, 11]), limit=2)
    assert (nodes.tolist(), degree) == ([0, 1, 2, 9, 3], 2)
    assert nodes_around(adjacency, 10, np.array([0, 11]), limit=2)[0].tolist() == [10]


def test_an_event_is_drawn_with_the_earlier_ones_and_their_own_scores(shop):
    _, model, _ = shop
    scores, others = drawn(queue_chart(model, model.predictions(["o95"])))
    assert (set(scores.index), others) == ({"o95", "o65", "o35", "o5"}, ["c5"])
    assert scores.tolist() == pytest.approx(model.predict_proba(scores.index)[:, 1], abs=1e-4)


def test_a_node_without_neighbours_is_drawn_alone(shop):
    database, model, _ = shop
    new = database.tables["orders"].tail(1).assign(order_id="new", card_id=None)
    chart = queue_chart(model, model.predictions(graph={"orders": new}), {"orders": new})
    assert "0 neighbours" in chart_svg(chart, "a.svg")


def test_a_refitted_model_is_not_drawn_on_rows_that_it_was_trained_on(shop):
    _, model, report = shop
    assert [panel.title.text for panel in separate_panels(report_chart(model, report))] == [
        *("Precision-recall curve", "Lift curve", "Confusion matrix", "Average precision"),
        *("Feature importance", "Learning curve: boosted trees", "Tables and links"),
    ]


def test_tables_that_refer_to_each_other_get_boxes_that_do_not_overlap():
    tables = {name: pd.DataFrame({"id": [1, 2], "other": [2, 1], "site": ["x", "y"]}) for name in "abc"}
    links = {"a.other": "b", "b.other": "a", "c.other": "c", "a.site": "site", "c.site": "site"}
    chart = database_chart(hl.Database(tables, dict.fromkeys(tables, "id"), links))
    left, top, right, bottom = chart.layer[2].data[["x", "y", "x2", "y2"]].to_numpy().T
    across, up = left[:, None] < right, bottom[:, None] < top
    assert np.array_equal(across & across.T & up & up.T, np.eye(4))
    assert all(f"other → {name}" in chart_svg(chart, "a.svg") for name in "abc")
