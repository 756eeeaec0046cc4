import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hoplearn as hl
from hoplearn.io.vectors import holds_vectors

AWKWARD = ["=1+1", "</script><b>", "[red]", "007", "NA", "北京", 'say "hi", twice']


@pytest.fixture
def edges(tmp_path):
    table = pd.DataFrame({"source": AWKWARD, "target": np.roll(AWKWARD, 1)})
    table.to_csv(tmp_path / "edges.csv", index=False)
    return "edges.csv"


@pytest.mark.parametrize("ending", [".csv", ".tsv", ".csv.gz", ".parquet", ".xlsx"])
def test_vectors_come_back_by_their_exact_ids(cli, edges, ending):
    assert cli("embed", edges, "-o", f"v{ending}", "--json").json["nodes"] == 7
    expected = hl.SpectralEmbedding(random_state=0).fit_transform(hl.read_graph(edges))
    pd.testing.assert_frame_equal(hl.read_vectors(f"v{ending}"), expected, check_names=False)
    assert sorted(expected.index) == sorted(AWKWARD)


@pytest.mark.parametrize("dimensions", [2, 5])
def test_word2vec_text(cli, edges, tmp_path, dimensions):
    cli("embed", "les-miserables", "-d", dimensions, "-o", "v.txt", "--save", "v.hop")
    assert (tmp_path / "v.txt").read_text().startswith(f"77 {dimensions}\n")
    pd.testing.assert_frame_equal(hl.read_vectors("v.txt"), hl.load("v.hop").embedding_)
    assert "ids with spaces" in cli("embed", edges, "-o", "spaces.txt").err


@pytest.mark.parametrize(
    "verb", [["embed"], ["train", "embed"], ["tune", "embed", "--try", "n_components=8"]]
)
def test_every_form_of_the_command_writes_the_whole_graphs_vectors(cli, verb):
    cli(*verb, "karate", "--jobs", 1, "-o", "a.hop", "--save", "b.hop")
    printed = cli(*verb, "karate", "--jobs", 1, "-o", "v.csv", "--json").json
    assert ("verdict" in printed) == (verb != ["embed"])
    expected = hl.SpectralEmbedding(random_state=0).fit_transform(hl.read_graph("karate"))
    for vectors in (hl.load("a.hop").embedding_, hl.load("b.hop").embedding_, hl.read_vectors("v.csv")):
        np.testing.assert_array_equal(vectors, expected)


def test_resaved_vectors_are_still_vectors(tmp_path):
    (tmp_path / "v.csv").write_text("Remarks;Dim 1;Dim 0;ID\nchecked;0,5;1;a\n;2;-1,5;b\n", "utf-16")
    assert holds_vectors(tmp_path / "v.csv")
    assert hl.read_vectors(tmp_path / "v.csv").T.to_dict("list") == {"a": [1, 0.5], "b": [-1.5, 2]}
    (tmp_path / "v.csv").write_text("dim_0,dim_1\n0.5,1\n2,3\n")
    with pytest.raises(hl.InputError, match="id"):
        hl.read_vectors(tmp_path / "v.csv")


def test_ids_stay_text_in_a_page_that_needs_no_network(cli, edges, tmp_path):
    assert cli("embed", edges, "--plot", "v.html").status == 0
    page = (tmp_path / "v.html").read_text("utf-8")
    assert "</script><b>" not in page
    assert "<script src" not in page
    chart = json.loads(re.search(r'vegaEmbed\("#chart", (.*), \{"actions', page)[1])
    assert {row["id"] for rows in chart["datasets"].values() for row in rows} == set(AWKWARD)


def test_the_legend_names_the_classes(cli, tmp_path):
    cli("embed", "karate", "--color", "club", "--plot", "v.svg")
    assert all(
        f">{text}</text>" in (tmp_path / "v.svg").read_text() for text in ("club", "Mr. Hi", "Officer")
    )


@pytest.mark.parametrize("source", ["les-miserables", "v.hop", "v.csv", "v.parquet", "v.txt"])
def test_lookalikes_from_a_graph_or_its_vectors(cli, tmp_path, source):
    if source.startswith("v."):
        cli("embed", "les-miserables", "-o", source)
    (tmp_path / "seeds.txt").write_text("Dahlia\nFavourite\nZephine\nNobody\n")
    result = cli("lookalike", source, "--seeds", "seeds.txt", "-k", 4, "--json").json
    assert {row["id"] for row in result["results"]} == {"Listolier", "Fameuil", "Blacheville", "Tholomyes"}
    assert (result["unknown_seeds"], "random" in result["baselines"]) == (1, True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("embed missing.csv", "no such file"),
        ("embed edges.csv -o edges.csv", "is an input"),
        ("embed edges.csv -o ./link.csv", "is an input"),
        ("embed karate -o nowhere/v.csv", "does not exist"),
        ("embed karate -o v.png --plot v.png", "two outputs"),
        ("embed karate --plot v.jpg", ".png, .svg or .html"),
        ("embed karate --color clubs", "Did you mean 'club'"),
        ("embed karate --p 2", "--p does not apply"),
        ("embed karate --method deepwalk --set learning_rate=99 --save v.hop", "diverged"),
        ("embed karate --seed -1", "--seed"),
        ("embed karate --colr club", "--color"),
        ("predict edges.csv", "not a hoplearn model"),
        ("evaluate missing.hop", "no such model"),
        ("tune nothing", "Available commands: nodes"),
        ("tune embed karate --try dimension=1,2", "must be one of"),
    ],
)
def test_bad_input_gets_one_message_and_writes_nothing(cli, edges, tmp_path, arguments, message):
    (tmp_path / "link.csv").symlink_to(edges)
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    status, out, err = cli(*arguments.split())
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], "numpy torch sklearn"),
        (["predict", "--help"], "numpy"),
        (["info", str(Path(__file__).parents[1] / "saved/format-2/dqn-maze.hop")], "torch sklearn"),
        (["embed", "karate", "--method", "node2vec", "-d", "16"], "torch"),
        (["train", "agent", "corridor"], "torch"),
    ],
)
def test_commands_load_only_what_they_need(arguments, unwanted):
    script = f"import sys, hoplearn.cli.app as app; assert not app.main({arguments}); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()[-1].split()
    assert not set(unwanted.split()) & set(loaded)


def test_features_without_a_graph_are_not_dropped_in_silence(cli):
    cli("embed", "karate", "--save", "v.hop")
    assert "Also give the graph" in cli("predict", "v.hop", "--attribute", "club").err
