import io

import pandas as pd
import pytest

import hoplearn as hl
from tests.gcn.made_up import purchases, write_network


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
    assert "compare 6 edges with 6 pairs" in later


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


@pytest.mark.parametrize(("name", "option"), [("split", []), ("part", ["--split", "part"])])
def test_edges_marked_test_are_scored_and_never_trained_on(cli, tmp_path, name, option):
    edges = write_network(tmp_path)[0].to_edges().query("source != target").iloc[:, :2]
    marks = ["test"] * 50 + ["train"] * (len(edges) - 50)
    mirrored = edges[:5].set_axis(["target", "source"], axis=1).assign(**{name: "train"})
    pd.concat([edges.assign(**{name: marks}), mirrored]).to_csv("a.csv", index=False)
    trained = cli("train", "links", "a.csv", *option, "--epochs", 1, "-o", "links.hop", "--json").json
    later = cli("evaluate", "links.hop", "a.csv", "--json").json
    assert trained["test_edges"] == later["test_edges"] == 50
    model = hl.LinkPredictor(epochs=1, random_state=0)
    for report in (hl.train(model, edges, split=marks)[1], hl.train(model, edges.assign(split=marks))[1]):
        assert report.details["test_edges"] == 50


def test_a_split_that_cannot_be_followed_is_refused(cli, tmp_path):
    graph = write_network(tmp_path)[0]
    assert "no column 'part'" in cli("train", "links", "edges.csv", "--split", "part").err
    with pytest.raises(hl.InputError, match="DataFrame of edges"):
        hl.train(hl.LinkPredictor(), graph, split=["train"] * graph.n_edges)


def test_the_ids_of_the_features_can_be_named(cli, tmp_path):
    features = write_network(tmp_path)[2]
    features.assign(who=features.index).to_csv("named.csv", index=False)
    options = "--features", "named.csv", "--features-node"
    assert cli("train", "links", "edges.csv", *options, "who", "--epochs", 1, "-o", "links.hop").status == 0
    assert len(table(cli("predict", "links.hop", *options, "who", "--node", "n3", "-k", 2))) == 2
    assert "nobody" in cli("embed", "edges.csv", "--method", "gcn", *options, "nobody").err


def test_the_scores_from_training_are_not_passed_off_as_another_top(cli, tmp_path):
    purchases().to_csv(tmp_path / "log.csv", index=False)
    cli("train", "links", "log.csv", "--epochs", 1, "-k", 5, "-o", "m.hop")
    assert "recall_at_5" in cli("evaluate", "m.hop", "-k", 5, "--json").json["metrics"]
    assert "not for the top 3" in cli("evaluate", "m.hop", "-k", 3).err
