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


def test_a_new_node_is_read_alike_whatever_else_is_in_its_file(cli, data, tmp_path):
    codes = dict(zip(sorted(set(data[1])), ["yes", "no", "maybe"], strict=True))
    features = data[2][["u"]].assign(type=data[1].map(codes))
    features.to_csv(tmp_path / "features.csv", index_label="id")
    assert cli(*NODES, "--labels", "labels.csv", "--features", "features.csv", "-o", "model.hop").status == 0
    (tmp_path / "new.csv").write_text("source,target\nnew,n1\nother,n2\n")
    answers = []
    for rows in ("new,,yes\n", "new,,yes\nother,9,maybe\n"):
        (tmp_path / "more.csv").write_text("id,u,type\n" + rows)
        predicted = table(cli("predict", "model.hop", "new.csv", "--features", "more.csv")).set_index("id")
        answers.append(predicted.loc["new", "probability"])
    more = pd.DataFrame({"u": [float("nan")], "type": ["yes"]}, index=["new"])
    expected = hl.load(tmp_path / "model.hop").predict_proba(["new"], hl.read_graph("new.csv"), more).max()
    assert answers == pytest.approx([expected] * 2, abs=1e-5)


def test_only_the_classes_are_left_out_of_numbered_columns(cli, data, tmp_path):
    classes = pd.Series(pd.factorize(data[1])[0], data[1].index)
    classes.to_csv(tmp_path / "plain.csv", header=False)
    data[2].set_axis(range(6), axis=1).to_csv(tmp_path / "numbered.csv", index_label="id")
    data[2].assign(label=classes).to_csv(tmp_path / "both.csv", header=False)
    for labels, features in (("plain.csv", "numbered.csv"), ("both.csv", "both.csv")):
        assert cli(*NODES, "--labels", labels, "--features", features, "-o", "model.hop").status == 0
        assert len(hl.load(tmp_path / "model.hop").inputs_.encoder.columns) == 6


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
    (tmp_path / "later.csv").write_text((tmp_path / "pairs.csv").read_text() + "n3,newcomer\n")
    later = cli("evaluate", "links.hop", "later.csv")
    assert "1 of 7 edges" in later.err and "6 held-out edges" in later.out


def test_graphs_from_a_folder(cli, tmp_path):
    write_rings(tmp_path / "shapes")
    report = cli(
        "train", "graphs", "shapes", "--epochs", 3, "-o", "graphs.hop", "--plot", "fit.svg", "--json"
    ).json
    assert report["metrics"]["accuracy"] == 1 > report["baselines"]["no edges"]["accuracy"]
    assert table(cli("predict", "graphs.hop", "shapes/ring/0.csv"))["class"].tolist() == ["ring"]
    assert cli("evaluate", "graphs.hop", "shapes", "--json").json["test_graphs"] == 24


def test_a_doubt_about_a_graphs_file_can_be_settled(cli, tmp_path):
    write_rings(tmp_path / "shapes")
    (tmp_path / "shapes/ring/odd.csv").write_text("Zed,Yan\nAnn,Bob\nBob,Eve\n")
    assert "--header" in cli("train", "graphs", "shapes", "--epochs", 1).err
    assert cli("train", "graphs", "shapes", "--epochs", 1, "--header").status == 0
