import pytest

import hoplearn as hl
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


@pytest.mark.parametrize(
    ("layout", "header", "options"),
    [
        ("{part}/{kind}/{size}.txt", None, []),
        ("{size}.txt", "file,class,split", []),
        ("{size}.txt", "a,b,c", ["--file", "a", "--label", "b", "--split", "c"]),
    ],
)
def test_graphs_marked_test_are_scored_and_stay_out_of_the_refit(cli, tmp_path, layout, header, options):
    rows = [header]
    for size in range(3, 23):
        part, kind = "train" if size < 15 else "test", "odd" if size % 2 else "even"
        file = tmp_path / "paths" / layout.format(part=part, kind=kind, size=size)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("".join(f"{node} {node + 1}\n" for node in range(size)))
        rows.append(f"{file.name},{kind},{part}")
    if header:
        (tmp_path / "paths/labels.csv").write_text("\n".join(rows))
    trained = cli("train", "graphs", "paths", *options, "--epochs", 1, "-o", "g.hop", "--json").json
    model = hl.load("g.hop")
    assert (model.classes_.tolist(), len(model.row_keys_)) == (["even", "odd"], 12)
    assert "8 held-out" in trained["title"]
    assert cli("evaluate", "g.hop", "paths", "--json").json["metrics"] == trained["metrics"]
