from tests.apps.ratings.made_up import ratings
from tests.docs.samples.ratings import write


def test_train_predict_evaluate(cli, tmp_path):
    write(tmp_path)
    graphs = "--user-graph", "friends.csv", "--item-graph", "similar.csv", "--set", "epochs=5"
    report = cli(
        "train", "ratings", "ratings.csv", *graphs, "-o", "m.hop", "--plot", "fit.svg", "--json"
    ).json
    assert report["metrics"]["rmse"] < report["baselines"]["user and item biases"]["rmse"]
    assert "The user graph joins 45 of the 45 users" in " ".join(report["notes"])
    assert "without any graph" in (tmp_path / "fit.svg").read_text()

    rated = cli("predict", "m.hop", "pairs.csv", "--json", "--plot", "p.svg").json
    assert (rated["rows"], rated["results"][0]["fallback"]) == (3, "unknown user")
    best = cli("predict", "m.hop", "users.txt", "-k", "2", "--json").json["results"]
    assert [(row["user"], row["rank"]) for row in best] == [("u1", 1), ("u1", 2), ("u2", 1), ("u2", 2)]
    best = cli("predict", "m.hop", "--fold-in", "newcomers.csv", "--save", "more.hop", "--json").json[
        "results"
    ]
    assert [(row["user"], row["fallback"]) for row in best] == [("ann", "")] * 10
    assert cli("predict", "more.hop", "-k", "1", "--json").json["rows"] == 46
    assert cli("evaluate", "m.hop", "later.csv", "--json").json["metrics"]["rmse"] < 0.7

    assert "give a file of their ids" in cli("predict", "m.hop", "--user", "u1").err
    assert "not for the top 5" in cli("evaluate", "m.hop", "--top", "5").err
    assert "knows none of these" in cli("evaluate", "m.hop", "later.csv", "--user", "2", "--item", "1").err
    outcome = cli("train", "ratings", "ratings.csv", "--user-graph", "similar.csv")
    assert (outcome.status, "similar.csv: No id in the user graph" in outcome.err) == (2, True)


def test_later_files_are_read_by_the_training_columns_and_scored_fairly(cli, tmp_path):
    table = ratings(30, 20, share=0.5)[0].sample(frac=1, random_state=0)
    table = table[["item", "user", "rating"]].set_axis(["title", "reader", "mark"], axis=1)
    table[30:].to_csv(tmp_path / "old.csv", index=False)
    table[:50].to_csv(tmp_path / "later.csv", index=False)
    trained = cli(
        "train", "ratings", "old.csv", "--user", "reader", "--epochs", 2, "-o", "m.hop", "--json"
    ).json

    rated = cli("predict", "m.hop", "later.csv", "--json").json
    assert [row["user"] for row in rated["results"]] == table["reader"][:50].tolist()
    assert cli("evaluate", "m.hop", "later.csv", "--json").json["ratings"] == 30
    for given in (["old.csv"], ["--plot", "scores.svg"]):
        assert cli("evaluate", "m.hop", *given, "--json").json["metrics"] == trained["metrics"]
    (tmp_path / "percent.csv").write_text("user,item,rating\nann,i1,80\n")
    assert "Put the new ratings on that scale" in cli("predict", "m.hop", "--fold-in", "percent.csv").err
