import pandas as pd

from tests.apps.text.made_up import documents
from tests.docs.samples.text import write


def test_train_predict_evaluate(cli, tmp_path):
    write(tmp_path)
    report = cli("train", "text", "reviews.csv", "-o", "m.hop", "--plot", "fit.svg", "--json").json
    assert report["metrics"]["accuracy"] > report["baselines"]["majority"]["accuracy"]
    assert "without the graph" in report["parts"]
    assert report["leading_words"]["topic 0"][0] in (tmp_path / "fit.svg").read_text()

    outcome = cli("predict", "m.hop", "new.txt", "-o", "p.csv", "--probabilities", "--plot", "p.svg")
    rows = pd.read_csv(tmp_path / "p.csv")
    assert rows["evidence"].tolist() == [True, True, True, False, True]
    assert rows["class"][:3].tolist() == pd.read_csv(tmp_path / "checked.csv")["label"][:3].tolist()
    assert "probability_topic 2" in rows
    assert "no known word" in outcome.err
    assert cli("predict", "m.hop", "--words", "2", "--json").json["rows"] == 6
    assert cli("evaluate", "m.hop", "checked.csv", "--json").json["metrics"]["accuracy"] > 0.85

    (tmp_path / "other.csv").write_text("text,label\nsome words,spam\n")
    assert "No label is a class" in cli("evaluate", "m.hop", "other.csv").err
    outcome = cli("train", "text", "other.csv", "-o", "none.hop")
    assert (outcome.status, "Too few rows" in outcome.err, (tmp_path / "none.hop").exists()) == (
        2,
        True,
        False,
    )


def test_later_files_are_read_by_the_training_columns_and_scored_fairly(cli, tmp_path):
    texts, labels = documents(160, length=30)
    table = pd.DataFrame({"ticket_id": range(160), "subject": texts, "body": "see above", "queue": labels})
    table = table.assign(category="general", ticket_id="T" + table["ticket_id"].astype(str))
    table[:120].to_csv(tmp_path / "old.csv", index=False)
    table[100:].to_csv(tmp_path / "later.csv", index=False)
    columns = "--text", "subject", "--label", "queue"
    trained = cli("train", "text", "old.csv", *columns, "--epochs", 3, "-o", "m.hop", "--json").json

    rows = pd.DataFrame(cli("predict", "m.hop", "later.csv", "--json").json["results"])
    assert rows["id"].tolist() == table["ticket_id"][100:].tolist()
    assert (rows["class"] == labels[100:]).mean() > 0.9
    report = cli("evaluate", "m.hop", "later.csv", "--json").json
    assert report["texts"] == 40
    assert report["metrics"]["accuracy"] == (rows["class"] == labels[100:])[20:].mean()
    for given in (["old.csv"], ["--plot", "scores.svg"]):
        again = cli("evaluate", "m.hop", *given, "--json").json
        assert (again["metrics"], again["parts"]) == (trained["metrics"], trained["parts"])
