from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import LeaveOneOut, cross_val_predict, cross_val_score

import hoplearn as hl
from hoplearn.gcn.graphs import kernel
from tests.gcn.made_up import MASSES, molecules

GRAPHS, WEIGHTS = molecules(60)


def quick(**settings):
    return hl.GraphRegressor(**{"epochs": 1, "random_state": 0} | settings)


def double_bonds(graphs):
    return np.array([sum(label == 2 for *_, label in graph.edges(data="label")) for graph in graphs])


def test_a_sum_holds_for_larger_graphs_than_any_in_training():
    large, weights = molecules(5, sizes=(60, 90), seed=100)
    model = quick().fit(GRAPHS, WEIGHTS - 2 * double_bonds(GRAPHS))
    with hl.collect_notes() as notes:
        np.testing.assert_allclose(model.predict(large), weights - 2 * double_bonds(large), rtol=1e-3)
    assert "too narrow: 5." in notes[0]


def test_a_sum_of_numbers_with_a_long_tail_is_taken_in_their_own_unit():
    graphs, random = [nx.Graph(graph.edges) for graph in GRAPHS], np.random.default_rng(0)
    for graph in graphs:
        nx.set_node_attributes(graph, dict(enumerate(random.lognormal(0, 1.5, len(graph)))), "amount")
    totals = [sum(dict(graph.nodes(data="amount")).values()) for graph in graphs]
    assert cross_val_score(quick(), list(map(hl.as_graph, graphs)), totals, cv=2).min() > 0.999


def test_the_network_alone_learns_a_sum():
    split = np.repeat(["train", "validation", "test"], [40, 8, 12])
    assert hl.evaluate(quick(model="network", epochs=60), GRAPHS, WEIGHTS, split=split).metrics["r2"] > 0.9


def test_the_trends_errors_are_those_of_leaving_each_graph_out(monkeypatch):
    monkeypatch.setattr(kernel, "_TREND_PENALTIES", [3.0])
    totals, truth = np.split(np.random.default_rng(0).normal(size=(20, 4)), [3], axis=1)
    totals = (totals - totals.mean(axis=0)) / totals.std(axis=0)
    left_out = cross_val_predict(Ridge(3), totals, truth.ravel(), cv=LeaveOneOut())
    np.testing.assert_allclose(
        kernel.fit_trend(totals, truth)[1].ravel(), truth.ravel() - left_out, atol=1e-5
    )


def test_intervals_hold_nine_values_in_ten_and_the_edges_count():
    graphs, weights = molecules(900, sizes=(7, 12))
    y = weights + 20 * double_bonds(graphs) + np.random.default_rng(0).normal(0, 5, 900)
    report = hl.evaluate(quick().fit(graphs[:300], y[:300]), graphs[300:], y[300:])
    assert 0.86 <= report.details["coverage"] <= 0.94
    assert (
        report.metrics["r2"]
        > 0.98
        > 0.85
        > report.baselines["no edges"]["r2"]
        > report.baselines["mean"]["r2"]
    )


def test_a_wild_value_and_a_copy_of_the_values_are_left_out():
    graphs = [graph.copy() for graph in GRAPHS]
    for graph, weight in zip(graphs, WEIGHTS, strict=True):
        nx.set_node_attributes(graph, np.log(weight), "log weight")
    model = quick().fit(graphs, np.where(np.arange(60) == 6, 99999, WEIGHTS))
    assert "99999" in model.notes_[0] and "row 7" in model.notes_[0] and "'log weight'" in model.notes_[1]
    assert model.score(GRAPHS, WEIGHTS) > 0.999


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([3] * 4, "Every training"),
        ([1, 2, 3], "4 rows"),
        ([1, 2, np.nan, 4], "finite"),
        ([1, 2, "x", 4], "'x'"),
    ],
)
def test_bad_values_get_a_clear_error(values, message):
    with pytest.raises(hl.InputError, match=message):
        quick().fit(GRAPHS[:4], values)


def test_too_few_graphs_give_values_without_intervals():
    model = quick().fit(GRAPHS[:3], WEIGHTS[:3])
    assert model.predictions(GRAPHS[:2]).columns.tolist() == ["id", "value"]
    with pytest.raises(hl.InputError, match="no intervals"):
        model.predict_interval(GRAPHS[:2])


def write_tu(folder, graphs, **parts):
    whole = nx.disjoint_union_all(graphs).to_directed()
    parts = {
        "A": np.array(whole.edges) + 1,
        "graph_indicator": np.repeat(np.arange(len(graphs)) + 1, [len(graph) for graph in graphs]),
        "node_labels": [list(MASSES).index(element) for _, element in whole.nodes(data="element")],
        "edge_labels": [label for *_, label in whole.edges(data="label")],
        **parts,
    }
    Path(folder).mkdir()
    for part, values in parts.items():
        np.savetxt(f"{folder}/M_{part}.txt", values, "%.8g", ", ")


def test_the_commands_learn_one_column_of_a_tu_folder(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    numbers = np.column_stack([WEIGHTS, double_bonds(GRAPHS)])
    write_tu("old", GRAPHS[:40], graph_attributes=numbers[:40], graph_labels=WEIGHTS[:40] > 200)
    write_tu("new", GRAPHS[40:], graph_attributes=numbers[40:])
    classes = cli("train", "graphs", "old", "--epochs", 1, "--json").json
    assert "accuracy" in classes["metrics"] and "--as numbers" in classes["notes"][0]
    assert "--label 1" in cli("train", "graphs", "old", "--as", "numbers").err
    assert cli("train", "graphs", "old", "--label", 2, "--epochs", 1, "-o", "m.hop").status == 0
    assert cli("evaluate", "m.hop", "new", "--json").json["metrics"]["r2"] > 0.999
    assert cli("predict", "m.hop", "new", "-o", "out.csv", "--plot", "out.svg").status == 0
    written = pd.read_csv("out.csv")
    assert written.columns.tolist() == ["id", "value", "lower", "upper"]
    np.testing.assert_allclose(written["value"], numbers[40:, 1], atol=0.05)


def test_a_tu_folders_edges_keep_their_rows(tmp_path):
    parts = {"A": [[4, 3], [1, 2], [5, 4]], "graph_indicator": [1, 1, 2, 2, 2], "node_labels": [0] * 5}
    write_tu(tmp_path / "a", GRAPHS[:1], **parts, edge_labels=[7, 8, 9], edge_attributes=[0.5, 1.5, 2.5])
    edges = hl.read_graphs(tmp_path / "a")[0][1].edge_data
    assert (edges.ends.T.tolist(), edges.table.to_numpy().tolist()) == (
        [[1, 0], [2, 1]],
        [["7", 0.5], ["9", 2.5]],
    )
    write_tu(tmp_path / "b", GRAPHS[:1], **parts, edge_labels=[7, 8])
    with pytest.raises(hl.InputError, match="2 rows for 3 edges"):
        hl.read_graphs(tmp_path / "b")


@pytest.mark.parametrize("ending", ["graphml", "gml", "csv"])
def test_graph_files_give_their_edges_attributes_and_a_table_gives_numbers(tmp_path, ending):
    writers = {"graphml": nx.write_graphml, "gml": nx.write_gml}
    write = writers.get(ending, lambda graph, path: nx.to_pandas_edgelist(graph).to_csv(path, index=False))
    for number, graph in enumerate(GRAPHS[:25]):
        write(graph, tmp_path / f"m{number:02}.{ending}")
    table = pd.DataFrame({"file": [f"m{number:02}" for number in range(25)], "mass": WEIGHTS[:25]})
    table.assign(remark="checked")[::-1].to_csv(tmp_path / "labels.csv", index=False, sep=";", decimal=",")
    graphs, y = hl.read_graphs(tmp_path)
    np.testing.assert_allclose(y, WEIGHTS[:25])
    assert [(graph.edge_data.table["label"].astype(int) == 2).sum() for graph in graphs] == double_bonds(
        GRAPHS[:25]
    ).tolist()
    table.assign(lab=np.resize(["a", "b"], 25)).to_csv(tmp_path / "labels.csv", index=False)
    with pytest.raises(hl.InputError, match="any of the columns 'mass', 'lab'"):
        hl.read_graphs(tmp_path)


@pytest.mark.parametrize(("words", "metric"), [((), "accuracy"), (("--as", "numbers"), "r2")])
def test_a_few_whole_numbers_are_classes_unless_the_user_says_otherwise(cli, tmp_path, words, metric):
    write_tu(tmp_path / "a", GRAPHS[:20], graph_labels=np.arange(20) % 3)
    assert metric in cli("train", "graphs", tmp_path / "a", *words, "--epochs", 1, "--json").json["metrics"]
