import io

import pandas as pd
import pytest

from tests.gcn.made_up import write_network


def table(outcome):
    assert outcome.status == 0, outcome.err
    return pd.read_csv(io.StringIO(outcome.out))


def test_links_from_files_to_suggestions(cli, tmp_path):
    write_network(tmp_path)
    report = cli("train", "links", "edges.csv", "-o", "links.hop", "--plot", "fit.svg", "--json").json
    assert "Adamic-Adar" in report["baselines"]
    assert "ROC curve" in (tmp_path / "fit.svg").read_text()
    suggested = table(cli("predict", "links.hop", "--node", "n3", "--node", "n4", "-k", 3))
    assert suggested["rank"].tolist() == [1, 2, 3, 1, 2, 3]
    suggested[["source", "target"]].to_csv(tmp_path / "pairs.csv", index=False)
    scored = table(cli("predict", "links.hop", "pairs.csv", "--plot", "scores.svg"))
    assert scored["score"].tolist() == pytest.approx(suggested["score"], abs=1e-4)
    assert cli("evaluate", "links.hop", "pairs.csv", "--json").json["metrics"]["roc_auc"] > 0.9
    (tmp_path / "later.csv").write_text((tmp_path / "pairs.csv").read_text() + "n3,newcomer\n")
    later = cli("evaluate", "links.hop", "later.csv").out
    assert "1 of 7 edges" in later
    assert "6 edges against 6 non-edges" in later


def test_later_files_are_searched_for_the_columns_of_training(cli, tmp_path):
    edges = write_network(tmp_path)[0].to_edges().iloc[:, :2].set_axis(["payer", "shop"], axis=1)
    edges.to_csv("paid.csv", index=False)
    cli(
        "train",
        "links",
        "paid.csv",
        "--source",
        "payer",
        "--target",
        "shop",
        "--epochs",
        1,
        "-o",
        "links.hop",
    )
    (tmp_path / "pairs.csv").write_text("clerk,shop,payer\nn5,n2,n1\n")
    assert table(cli("predict", "links.hop", "pairs.csv")).iloc[0, :2].tolist() == ["n1", "n2"]


def test_a_column_that_marks_a_split_is_reported_as_unused(cli, tmp_path):
    edges = write_network(tmp_path)[0].to_edges().iloc[:, :2]
    edges.assign(split=["test" if row % 5 == 0 else "train" for row in edges.index]).to_csv(
        "a.csv", index=False
    )
    trained = cli("train", "links", "a.csv", "--epochs", 1, "-o", "links.hop", "--json").json
    assert "a.csv: columns not used: 'split'." in trained["notes"]
    assert "was trained on all" in cli("evaluate", "links.hop", "a.csv", "--json").json["notes"][-1]


def test_the_ids_of_the_features_can_be_named(cli, tmp_path):
    features = write_network(tmp_path)[2]
    features.assign(who=features.index).to_csv("named.csv", index=False)
    options = "--features", "named.csv", "--features-node"
    assert cli("train", "links", "edges.csv", *options, "who", "--epochs", 1, "-o", "links.hop").status == 0
    assert len(table(cli("predict", "links.hop", *options, "who", "--node", "n3", "-k", 2))) == 2
    assert "nobody" in cli("embed", "edges.csv", "--method", "gcn", *options, "nobody").err
