import pandas as pd

from tests.apps.traffic.made_up import traffic
from tests.docs.samples.traffic import write


def test_train_predict_evaluate(cli, tmp_path):
    write(tmp_path)
    settings = "--graph", "roads.csv", "--horizon", "2", "--set", "epochs=1", "--missing", "-1"
    outcome = cli(
        "train", "traffic", "speeds.csv", *settings, "-o", "m.hop", "--plot", "fit.svg", "--show", "s2"
    )
    for words in ("RMSE at step 2", "cover steps 1 to 2", "without the graph", "same time yesterday"):
        assert words in outcome.out, outcome.err
    assert "Sensor s2" in (tmp_path / "fit.svg").read_text()

    assert cli("predict", "m.hop", "speeds.csv", "-o", "next.csv", "--plot", "next.svg").status == 0
    rows = pd.read_csv(tmp_path / "next.csv")
    assert rows.columns.tolist() == ["time", "step", "sensor", "forecast", "lower", "upper"]
    assert rows["time"].tolist() == ["2024-03-19 06:00:00"] * 4 + ["2024-03-19 07:00:00"] * 4
    report = cli("evaluate", "m.hop", "latest.csv", "--json").json
    assert (report["scored_rows"], report["origins"]) == (50, 49)
    assert report["metrics"]["rmse"] < report["baselines"]["last value"]["rmse"]

    outcome = cli("train", "traffic", "speeds.csv", "--horizon", "100")
    assert (outcome.status, "Too few rows: 150" in outcome.err) == (2, True)


def test_later_files_are_read_by_the_training_columns_and_scored_fairly(cli, tmp_path):
    table = traffic(120, sensors=3)[0].stack().rename_axis(["time", "sensor"]).to_frame("mph")
    table.assign(flow=1000).to_csv(tmp_path / "old.csv")
    trained = cli(
        "train", "traffic", "old.csv", "--value", "mph", "--epochs", 1, "-o", "m.hop", "--json"
    ).json

    rows = pd.DataFrame(cli("predict", "m.hop", "old.csv", "--json").json["results"])
    assert rows["forecast"].between(table["mph"].min(), table["mph"].max()).all()
    for given in (["old.csv"], ["--plot", "scores.svg"]):
        assert cli("evaluate", "m.hop", *given, "--json").json["metrics"] == trained["metrics"]


def test_the_same_instants_in_utc_are_not_unseen(cli, tmp_path):
    table = traffic(150, sensors=3)[0].tz_localize("Etc/GMT+8")
    table[:120].to_csv(tmp_path / "old.csv")
    table.to_csv(tmp_path / "local.csv")
    table.tz_convert("UTC").to_csv(tmp_path / "utc.csv")
    cli("train", "traffic", "old.csv", "--epochs", 1, "-o", "m.hop")
    local, utc = (cli("evaluate", "m.hop", name, "--json").json for name in ("local.csv", "utc.csv"))
    assert (utc["scored_rows"], local["scored_rows"]) == (30, 30)
    assert "another zone" in " ".join(utc["notes"])


def test_neither_constants_nor_times_are_sensors(cli, tmp_path):
    flow = traffic(100, sensors=1)[0].set_axis(["Lane 1 Flow (Veh/5 Minutes)"], axis=1)
    station = flow.assign(**{"# Lane Points": 1, "% Observed": 100, "Until": flow.index.shift()})
    station.to_csv(tmp_path / "station.csv", index_label="5 Minutes")
    notes = " ".join(
        cli("train", "traffic", "station.csv", "--epochs", 1, "-o", "m.hop", "--json").json["notes"]
    )
    assert "not used: 'Until'" in notes
    assert "never change, left out: '# Lane Points', '% Observed'" in notes
    assert cli("info", "m.hop", "--json").json["sensors"] == list(flow)
    assert cli("predict", "m.hop", "station.csv", "--json").json["rows"] == 3
