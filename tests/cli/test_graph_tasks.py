import io

import pandas as pd
import pytest

import hoplearn as hl
from tests.gcn.made_up import write_network, write_rings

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
        title in (tmp_path / "fit.svg").read_text() for title in ("Learning", "Confusion", "embedding")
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


def test_a_split_column_is_honoured_and_the_answer_is_not_a_feature(cli, data, tmp_path):
    rows = data[2].assign(colour=data[1], part=["train"] * 50 + ["val"] * 30 + ["test"] * 25 + [""] * 15)
    rows.to_csv(tmp_path / "nodes.csv", index_label="id")
    files = "--labels", "nodes.csv", "--features", "nodes.csv", "--label", "colour", "--split", "part"
    report = cli(*NODES, *files, "-o", "model.hop", "--json").json
    assert (report["training_nodes"], report["test_nodes"]) == (50, 25)
    assert hl.load(tmp_path / "model.hop").inputs_.encoder.columns == list("uvwxyz")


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


def test_links_from_files_to_suggestions(cli, data, tmp_path):
    report = cli("train", "links", "edges.csv", "-o", "links.hop", "--plot", "fit.svg", "--json").json
    assert "Adamic-Adar" in report["baselines"]
    assert "ROC curve" in (tmp_path / "fit.svg").read_text()
    suggested = table(cli("predict", "links.hop", "--node", "n3", "--node", "n4", "-k", 3))
    assert suggested["rank"].tolist() == [1, 2, 3, 1, 2, 3]
    suggested[["source", "target"]].to_csv(tmp_path / "pairs.csv", index=False)
    assert table(cli("predict", "links.hop", "pairs.csv"))["score"].tolist() == pytest.approx(
        suggested["score"], abs=1e-4
    )
    assert cli("evaluate", "links.hop", "pairs.csv", "--json").json["metrics"]["roc_auc"] > 0.9
    assert "trained on all" in cli("evaluate", "links.hop", "edges.csv").out


def test_graphs_from_a_folder(cli, tmp_path):
    write_rings(tmp_path / "shapes")
    report = cli(
        "train", "graphs", "shapes", "--epochs", 3, "-o", "graphs.hop", "--plot", "fit.svg", "--json"
    ).json
    assert report["metrics"]["accuracy"] == 1 > report["baselines"]["no edges"]["accuracy"]
    assert table(cli("predict", "graphs.hop", "shapes/ring/0.csv"))["class"].tolist() == ["ring"]
    assert cli("evaluate", "graphs.hop", "shapes", "--json").json["test_graphs"] == 24
