"""No input is replaced, no model is lost, and status 0 means that every output exists."""

import io
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pytest

import hoplearn as hl
from hoplearn.charts.classification import confusion_chart, predictions_chart
from hoplearn.charts.curves import line_chart
from hoplearn.charts.embedding import embedding_chart
from hoplearn.charts.saving import save_chart
from hoplearn.cli.embed import Embed
from hoplearn.core.files import guarding, replacing

SAVED = Path(__file__).parents[1] / "saved" / "format-2"
EDGES = "source,target\na,b\nb,c\nc,d\nd,a\n"


@pytest.fixture
def edges(tmp_path):
    (tmp_path / "e.csv").write_text(EDGES)
    return tmp_path / "e.csv"


def run_process(folder, words, **streams):
    command = [sys.executable, "-m", "hoplearn", *words.split()]
    return subprocess.run(command, cwd=folder, text=True, check=False, **streams)


@pytest.mark.parametrize(
    ("source", "output"),
    [
        ("~/e.csv", "e.csv"),
        ("e.csv", "~/e.csv"),
        ("soft.csv", "e.csv"),
        ("e.csv", "hard.csv"),
        ("e.csv", "here/e.csv"),
        ("-", "e.csv"),
    ],
)
def test_an_input_is_safe_under_any_name(cli, edges, monkeypatch, source, output):
    monkeypatch.setenv("HOME", str(edges.parent))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(EDGES.encode())))
    Path("soft.csv").symlink_to(edges)
    Path("hard.csv").hardlink_to(edges)
    Path("here").symlink_to(edges.parent)
    status, _, err = cli("embed", source, "-o", output, "--save", "e.hop")
    assert (status, edges.read_text(), Path("e.hop").exists()) == (2, EDGES, False)
    assert f"{output}: is an input" in err


def test_a_file_that_is_not_read_is_replaced(cli, edges, monkeypatch):
    monkeypatch.setenv("HOME", str(edges.parent))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(EDGES.upper().encode())))
    assert cli("embed", "-", "-o", "e.csv", "--save", "~/e.hop").status == 0
    assert hl.read_vectors(edges).index.tolist() == hl.load("~/e.hop").embedding_.index.tolist() == [*"ABCD"]


def test_a_saved_model_guards_the_files_that_it_was_trained_on(cli, edges):
    cli("embed", edges, "-o", "e.hop")
    moved = edges.rename("moved.csv")
    Path("seeds.csv").write_text("a\n")
    for words in (["predict", "e.hop"], ["lookalike", "e.hop", "--seeds", "seeds.csv", "-k", 1]):
        status, _, err = cli(*words, "-o", moved)
        assert (status, "was trained on" in err, moved.read_text()) == (2, True, EDGES)
    assert [cli("predict", "e.hop", "-o", "v.csv").status for _ in range(2)] == [0, 0]
    cli("embed", "karate", "-o", "other.hop")
    assert cli("predict", "e.hop", "-o", "other.hop").status == 2
    assert len(hl.load("other.hop").embedding_) == 34


def test_a_model_and_a_table_never_replace_each_other(cli, edges):
    assert "other than a model" in cli("train", "agent", "corridor", "-o", edges).err
    assert [cli("train", "agent", "corridor", "-o", name).status for name in ("a.hop", "b.csv")] == [0, 0]
    assert "holds a saved model" in cli("predict", "a.hop", "-o", "b.csv").err
    assert (edges.read_text(), hl.load("b.csv").kind) == (EDGES, "q-learning")


@pytest.mark.parametrize("words", ["embed karate", "train embed karate", "predict r.hop", "evaluate b.hop"])
def test_save_never_replaces_data(cli, edges, words):
    shutil.copy(SAVED / "ratings.hop", "r.hop")
    shutil.copy(SAVED / "linucb.hop", "b.hop")
    status, _, err = cli(*words.split(), "--save", edges)
    assert (status, "other than a model" in err, edges.read_text()) == (2, True, EDGES)


@pytest.mark.parametrize("words", ["embed karate", "train embed karate"])
def test_vectors_never_replace_a_model(cli, words):
    shutil.copy(SAVED / "linucb.hop", "b.csv")
    assert "holds a saved model" in cli(*words.split(), "-o", "b.csv").err
    assert hl.load("b.csv").kind == "linucb"


def test_a_tilde_is_the_home_folder_or_part_of_a_name(cli, edges, monkeypatch):
    monkeypatch.setenv("HOME", str(edges.parent))
    shutil.copy(edges, "~old.csv")
    assert cli("info", "~old.csv", "--json").json["edges"] == len(hl.read_database("~old.csv").tables["~old"])
    Path("set").mkdir()
    for number in (1, 2):
        shutil.copy(edges, f"set/{number}.csv")
    assert cli("info", "~/set", "--json").json["graphs"] == len(hl.read_graphs("~/set")[0]) == 2


def test_files_in_a_folder_and_models_are_inputs_too(cli):
    Path("set").mkdir()
    for number in range(10):
        Path(f"set/{number}.txt").write_text("1 2\n2 3\n" + "3 1\n" * (number % 2))
    labels = "file,class\n" + "".join(f"{number}.txt,{number % 2}\n" for number in range(10))
    Path("set/labels.csv").write_text(labels)
    assert "is an input" in cli("train", "graphs", "set", "-o", "set/labels.csv").err
    assert Path("set/labels.csv").read_text() == labels
    cli("embed", "karate", "-o", "v.hop")
    Path("v.csv").symlink_to("v.hop")
    assert "is an input" in cli("predict", "v.hop", "-o", "v.csv").err


@pytest.mark.parametrize("read", [pd.read_csv, sqlite3.connect, lambda path: os.open(path, os.O_RDONLY)])
def test_any_reader_is_seen_even_if_it_ignores_the_refusal(edges, read):
    with guarding([edges]):
        with suppress(Exception):
            read(edges)
        with pytest.raises(hl.InputError, match="is an input"), replacing(edges):
            pass
    assert edges.read_text() == EDGES


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("embed karate -o a.hop --save here/A.hop", "two outputs"),
        ("embed karate -o lost.hop", "does not exist"),
        (f"embed karate -o {'a' * 300}.hop", "too long"),
        ("train agent corridor -o -", "standard output"),
    ],
)
def test_an_output_that_cannot_be_written_is_refused_before_the_work(cli, words, message):
    Path("here").symlink_to(".")
    Path("lost.hop").symlink_to("nowhere/lost.hop")
    status, out, err = cli(*words.split())
    assert (status, out, err.count("\n"), len(list(Path().iterdir()))) == (2, "", 1, 2)
    assert message in err


def test_an_output_that_was_not_written_is_no_success(cli, edges, monkeypatch):
    monkeypatch.setattr(Embed, "run", lambda self: None)
    for output in (edges, "new.csv"):
        status, _, err = cli("embed", "karate", "-o", output)
        assert (status, "was not written" in err) == (2, True)


def test_a_rank_without_torchrun_saves(cli, monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setenv("RANK", "1")
    assert cli("embed", "karate", "-o", "v.hop", "--json").json["nodes"] == len(hl.load("v.hop").embedding_)


def test_a_closed_pipe_loses_no_file(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    words = "train embed karate --save v.hop -o - --plot v.svg"
    assert run_process(tmp_path, words, stdout=writer, stderr=writer).returncode == 0
    os.close(writer)
    assert sorted(file.name for file in tmp_path.iterdir()) == ["v.hop", "v.svg"]


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
@pytest.mark.parametrize("output", ["v.csv", "-"])
def test_a_full_standard_output_loses_no_file_and_is_reported(cli, monkeypatch, output):
    with Path("/dev/full").open("w") as full:
        monkeypatch.setattr(sys, "stdout", full)
        status, _, err = cli("train", "embed", "karate", "--save", "v.hop", "-o", output, "-q")
    assert (status, err) == (2, "Error: standard output: cannot be written: No space left on device.\n")
    assert len(hl.load("v.hop").embedding_) == 34


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
def test_a_plot_that_cannot_be_drawn_loses_no_score_and_no_file(tmp_path):
    import resource  # Windows has none.

    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (2**34, 2**34))

    words = "train embed karate --save v.hop -o v.csv --plot v.png"
    done = run_process(tmp_path, words, capture_output=True, preexec_fn=limit)
    assert (done.returncode, "baseline" in done.stdout, "ulimit -v" in done.stderr) == (2, True, True)
    assert sorted(file.name for file in tmp_path.iterdir()) == ["v.csv", "v.hop"]


@pytest.mark.parametrize(
    "draw",
    [
        lambda names: confusion_chart(names, names),
        lambda names: predictions_chart(pd.DataFrame({"class": names, "probability": 0.9})),
        lambda names: line_chart(pd.DataFrame({name: [1, 2] for name in names}), "", "x", "y"),
        lambda names: embedding_chart(pd.DataFrame({0: range(5)}, names), pd.Series(names, name=names[0])),
    ],
)
def test_any_class_can_be_drawn(tmp_path, draw):
    save_chart(draw(["constructor", "__proto__", "toString", "a\u2028b", "\uffff"]), tmp_path / "a.svg")
    picture = (tmp_path / "a.svg").read_text("utf-8")
    for name in ("constructor", "__proto__", "toString", r"a\u2028b", r"\uffff"):
        assert f">{name}</text>" in picture
