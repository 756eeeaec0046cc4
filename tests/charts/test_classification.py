import numpy as np
import pandas as pd

from hoplearn.charts.classification import confusion_chart, learning_chart, precision_recall_chart, roc_chart


def test_confusion_counts_every_cell():
    cells = confusion_chart(["a", "a", "b"], ["a", "b", "b"]).data
    assert cells.to_numpy().tolist() == [
        ["a", "a", 1, 0.5],
        ["a", "b", 1, 0.5],
        ["b", "a", 0, 0],
        ["b", "b", 1, 1],
    ]


def test_many_classes_are_merged_without_losing_rows():
    cells = confusion_chart(np.arange(100), np.arange(100)).data
    assert (cells["true"].nunique(), cells["count"].sum()) == (21, 100)


def test_curves_name_their_area_and_stay_small():
    truth, scores = [0, 0, 1, 1], {"model": [0.1, 0.4, 0.35, 0.8]}
    assert set(roc_chart(truth, scores).data["line"]) == {"model (AUC 0.750)"}
    assert set(precision_recall_chart(truth, scores).data["line"]) == {"model (AP 0.833)"}
    random = np.random.default_rng(0)
    assert len(roc_chart(random.random(9000) < 0.5, {"chance": random.random(9000)}).data) <= 400


def test_a_negated_loss_is_drawn_as_the_loss():
    points = learning_chart(pd.DataFrame({"loss": [2.0, 1.0], "validation": [np.nan, -1.5]})).data
    assert points.query("line == 'validation loss'")["y"].tolist() == [1.5]
