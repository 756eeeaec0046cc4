import pandas as pd

from tests.docs.samples.text import write


def test_train_predict_evaluate(cli, tmp_path):
    write(tmp_path)
    report = cli("train", "text", "reviews.csv", "-o", "m.hop", "--plot", "fit.svg", "--json").json
    assert report["metrics"]["accuracy"] > report["baselines"]["commonest class"]["accuracy"]
    assert "without the graph" in report["parts"]
    assert report["leading_words"]["topic 0"][0] in (tmp_path / "fit.svg").read_text()

    outcome = cli("predict", "m.hop", "new.txt", "-o", "p.csv", "--probabilities", "--plot", "p.svg")
    rows = pd.read_csv(tmp_path / "p.csv")
    assert rows["evidence"].tolist() == [True, True, True, False, True]
    assert rows["label"][:3].tolist() == pd.read_csv(tmp_path / "checked.csv")["label"][:3].tolist()
    assert "probability topic 2" in rows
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
