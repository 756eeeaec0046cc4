from tests.gcn.made_up import write_rings


def test_graphs_from_a_folder(cli, tmp_path):
    write_rings(tmp_path / "shapes")
    report = cli(
        "train", "graphs", "shapes", "--epochs", 3, "-o", "graphs.hop", "--plot", "fit.svg", "--json"
    ).json
    assert report["metrics"]["accuracy"] == 1 > report["baselines"]["no edges"]["accuracy"]
    assert ",ring," in cli("predict", "graphs.hop", "shapes/ring/0.csv").out
    assert "trained on all 24" in cli("evaluate", "graphs.hop", "shapes", "--json").json["notes"][-1]


def test_a_doubt_about_a_graphs_file_can_be_settled(cli, tmp_path):
    write_rings(tmp_path / "shapes")
    (tmp_path / "shapes/ring/odd.csv").write_text("Zed,Yan\nAnn,Bob\nBob,Eve\n")
    assert "--header" in cli("train", "graphs", "shapes", "--epochs", 1).err
    assert cli("train", "graphs", "shapes", "--epochs", 1, "--header").status == 0
