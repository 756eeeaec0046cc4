import io

import numpy as np
import pandas as pd
import pytest

import hoplearn as hl
from tests.gcn.made_up import write_network

NODES = "train", "nodes", "edges.csv", "--epochs", 20


@pytest.fixture
def data(tmp_path):
    return write_network(tmp_path)


def table(outcome):
    assert outcome.status == 0, outcome.err
    return pd.read_csv(io.StringIO(outcome.out))


def test_nodes_from_files_to_predictions(cli, data, tmp_path):
    files = "--labels", "labels.csv", "--features", "features.csv", "-o", "model.hop", "--plot", "fit.svg"
    report = cli(*NODES, *files, "--json").json
    assert report["metrics"]["accuracy"] > report["baselines"]["majority"]["accuracy"] + 0.3
    assert all(
        title in (tmp_path / "fit.svg").read_text() for title in ("Learning", "Confusion", "probabilities")
    )
    predicted = table(cli("predict", "model.hop")).set_index("id")
    assert list(predicted) == ["class", "probability"]
    assert set(predicted.index) == set(
        data[1].index[80:]
    )  # Only the blank ones: the refit took all the others.
    assert (predicted["class"] == data[1][predicted.index]).mean() > 0.85
    assert table(cli("predict", "model.hop", "edges.csv", "--all", "--probabilities")).shape == (120, 6)
    assert cli("evaluate", "model.hop", "--json").json["metrics"] == report["metrics"]
    data[1].to_csv(tmp_path / "all.csv", index_label="id", header=["label"])
    assert cli("evaluate", "model.hop", "all.csv", "--json").json["test_nodes"] == 40


@pytest.mark.parametrize("labels", [("--labels", "nodes.csv"), ()])
def test_a_split_column_is_honoured_and_the_answer_is_not_a_feature(cli, data, tmp_path, labels):
    rows = data[2].assign(colour=data[1], part=["train"] * 50 + ["val"] * 30 + ["test"] * 25 + [""] * 15)
    rows.to_csv(tmp_path / "nodes.csv", index_label="id")
    files = *labels, "--features", "nodes.csv", "--label", "colour", "--split", "part"
    report = cli(*NODES, *files, "-o", "model.hop", "--json").json
    assert (report["training_nodes"], report["test_nodes"]) == (50, 25)
    assert not any("'u'" in note for note in report["notes"])  # The features are not called unused.
    assert hl.load(tmp_path / "model.hop").graph_.encoder.columns == list("uvwxyz")


def test_a_new_node_is_read_alike_whatever_else_is_in_its_file(cli, data, tmp_path):
    codes = dict(zip(sorted(set(data[1])), ["yes", "no", "maybe"], strict=True))
    features = data[2][["u"]].assign(type=data[1].map(codes).mask(data[2]["z"] > 1, "no"))
    features.to_csv(tmp_path / "features.csv", index_label="id")
    assert cli(*NODES, "--labels", "labels.csv", "--features", "features.csv", "-o", "model.hop").status == 0
    (tmp_path / "new.csv").write_text("source,target\nnew,n1\nother,far\n")
    answers = []
    for rows in ("new,,yes\n", "new,,yes\nother,9,maybe\n"):
        (tmp_path / "more.csv").write_text("id,u,type\n" + rows)
        predicted = table(cli("predict", "model.hop", "new.csv", "--features", "more.csv")).set_index("id")
        answers.append(predicted.loc["new", "probability"])
    more = pd.DataFrame({"u": [float("nan")], "type": ["yes"]}, index=["new"])
    expected = hl.load(tmp_path / "model.hop").predict_proba(["new"], hl.read_graph("new.csv"), more).max()
    assert answers == pytest.approx([expected] * 2, abs=1e-5)


def test_the_column_of_ids_in_the_features_can_be_named(cli, data, tmp_path):
    data[2].assign(id=data[2].index[::-1]).to_csv(tmp_path / "two.csv", index_label="owner")
    files = "--labels", "labels.csv", "--features", "two.csv", "--features-node", "owner"
    assert cli(*NODES, *files, "-o", "model.hop").status == 0
    graph = hl.load(tmp_path / "model.hop").graph_
    assert np.corrcoef(graph.features[:, 0], data[2].loc[graph.nodes, "u"])[0, 1] > 0.99
    assert "--features" in cli(*NODES, "--labels", "labels.csv", "--features-node", "owner").err


def test_only_the_classes_are_left_out_of_numbered_columns(cli, data, tmp_path):
    classes = pd.Series(pd.factorize(data[1])[0], data[1].index)
    classes.to_csv(tmp_path / "plain.csv", header=False)
    data[2].set_axis(range(6), axis=1).to_csv(tmp_path / "numbered.csv", index_label="id")
    data[2].assign(label=classes).to_csv(tmp_path / "both.csv", header=False)
    for labels, features in (("plain.csv", "numbered.csv"), ("both.csv", "both.csv")):
        assert cli(*NODES, "--labels", labels, "--features", features, "-o", "model.hop").status == 0
        assert len(hl.load(tmp_path / "model.hop").graph_.encoder.columns) == 6


def test_labels_from_a_node_attribute(cli):
    assert cli("train", "nodes", "karate", "--labels", "club", "--epochs", 10, "--json").json["classes"] == 2
    outcome = cli("train", "nodes", "karate", "--labels", "clubs")
    assert outcome.status == 2
    assert "'club'" in outcome.err


def test_one_class_writes_no_model(cli, data, tmp_path):
    (tmp_path / "one.csv").write_text("id,label\nn1,a\nn2,a\nn3,a\n")
    outcome = cli(*NODES, "--labels", "one.csv", "-o", "model.hop")
    assert outcome.status == 2
    assert "one class only" in outcome.err
    assert not (tmp_path / "model.hop").exists()


def test_a_renamed_copy_of_random_classes_scores_no_better_than_chance(cli, data, tmp_path):
    # The seed 0 made the graph, so it would give classes that follow the communities.
    fraud = pd.Series(np.random.default_rng(1).integers(2, size=120), data[1].index)
    fraud.map({0: "no", 1: "yes"}).to_csv(tmp_path / "labels.csv", index_label="id", header=["label"])
    data[2].assign(is_fraud=fraud).to_csv(tmp_path / "features.csv", index_label="id")
    report = cli(*NODES, "--labels", "labels.csv", "--features", "features.csv", "--json").json
    assert report["metrics"]["accuracy"] < 0.8
    assert any("copy of the classes: 'is_fraud'" in note for note in report["notes"])


def test_padded_ids_that_match_no_node_are_noted_in_the_json_and_the_model(cli, tmp_path):
    (tmp_path / "edges.csv").write_text("source,target\n" + "".join(f"{n},{n + 1}\n" for n in range(149)))
    (tmp_path / "labels.csv").write_text("id,label\n" + "".join(f"{n:03},{n // 125}\n" for n in range(150)))
    notes = cli(*NODES, "--labels", "labels.csv", "-o", "model.hop", "--json", "--quiet").json["notes"]
    assert any("100 of 150 labelled ids" in note and "'001'" in note for note in notes)
    assert hl.load(tmp_path / "model.hop").notes_ == notes


def test_multilabel_reports_are_drawn_with_and_without_their_rows(cli, data, tmp_path):
    data[1].replace("red", "red|warm")[:80].to_csv(
        tmp_path / "labels.csv", index_label="id", header=["label"]
    )
    assert cli(*NODES, "--labels", "labels.csv", "-o", "model.hop", "--plot", "fit.svg").status == 0
    assert cli("evaluate", "model.hop", "--plot", "saved.svg").status == 0
    assert "All classes together" in (tmp_path / "fit.svg").read_text()
    assert "Micro F1" in (tmp_path / "saved.svg").read_text()


def test_a_rare_class_gets_its_curves_and_a_neighbourhood(cli, tmp_path):
    nodes = pd.Series(range(200))
    pd.DataFrame({"source": nodes, "target": (nodes + 1) % 200}).to_csv("ring.csv", index=False)
    labels = pd.DataFrame({"id": nodes, "label": (nodes < 16).map({True: "bad", False: "fine"})})
    labels.drop([8, 100]).to_csv("rare.csv", index=False)
    cli("train", "nodes", "ring.csv", "--labels", "rare.csv", "--epochs", 5, "-o", "m.hop", "--plot", "a.svg")
    for text in "Precision-recall curve", "Lift curve", "Neighbourhood of", "its true class is":
        assert text in (tmp_path / "a.svg").read_text()
    first = table(cli("predict", "m.hop", "--plot", "b.svg"))["id"][0]
    assert f">Neighbourhood of {first}<" in (tmp_path / "b.svg").read_text()
