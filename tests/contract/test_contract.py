"""What every task promises. Each has a case in cases/."""

import pickle
import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hoplearn as hl
from hoplearn.core.names import resolve
from hoplearn.core.parallel import as_finished
from hoplearn.evaluation.protocol import run
from hoplearn.tasks import TASKS
from tests.charts.pages import MARKUP, Page

CASES = {
    name: case
    for file in sorted(Path(__file__).parent.glob("cases/*.py"))
    for name, case in runpy.run_path(str(file))["CASES"].items()
}
NAMED = ["id", "source", "target", "user", "item", "hash", "text", "ad"]
NAMED += ["account_id", "sender", "receiver", "customer_id"]


@pytest.fixture(params=CASES)
def case(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return CASES[request.param]


def call(function, model, case):
    with hl.collect_notes():
        arguments, keywords = case.read()
        return function(model, *arguments, **keywords)


def assert_same_scores(first, second):
    assert first["title"] == second["title"]
    assert first["metrics"] == pytest.approx(second["metrics"], rel=1e-4, nan_ok=True)
    assert first["baselines"].keys() == second["baselines"].keys()
    for name, scores in first["baselines"].items():
        assert scores == pytest.approx(second["baselines"][name], rel=1e-4, nan_ok=True)


def assert_same_answers(case, first, second):
    np.testing.assert_allclose(case.answers(first), case.answers(second), rtol=1e-4, atol=1e-5)


def shuffled(table):
    return table.sample(frac=1, random_state=1).iloc[:, ::-1]


def with_markup(table):
    """Put markup into the ids, classes and texts, and into the name of a column that is not used."""
    names = [name for name in table if name in NAMED or (name == "label" and table[name].dtype == "str")]
    table = table.assign(**{name: MARKUP + table[name].astype(str) for name in names})
    sensors = {name: MARKUP + name for name in table.filter(regex=r"^s\d$")}
    return table.rename(columns=sensors).assign(**{MARKUP: np.resize(["Ann", "Bo", "Cy"], len(table))})


def test_every_task_has_a_case():
    assert {case.task for case in CASES.values()} == set(TASKS)


def test_trained_on_rows_are_never_scored_as_unseen(case, cli):
    cut = len(case.rows) * 7 // 10
    old, new = case.rows[:cut], case.rows[cut:]
    case.write(old)
    trained = cli("train", case.task, *case.train, "-o", "model.hop", "--json").json
    assert trained["scored_rows"] > 0
    for rows in (
        old,
        old[1:],
        old[cut // 5 : -cut // 5],
        shuffled(old),
        *(copy(old) for copy in case.near_copies),
    ):
        case.write(rows)
        report = cli("evaluate", "model.hop", *case.evaluate, "--json").json
        assert "was trained on all" in report["notes"][-1]
        assert report["metrics"] == trained["metrics"]

    case.write(pd.concat([old[cut // 2 :], new]))
    mixed = cli("evaluate", "model.hop", *case.evaluate, "--json").json
    assert 0 < mixed["scored_rows"] <= len(new)
    assert mixed["trained_on_rows"] > 0
    assert any("left out of the scores" in note for note in mixed["notes"])
    assert_same_scores(call(hl.evaluate, hl.load("model.hop"), case).to_dict(), mixed)


def test_scrambled_test_labels_change_no_choice(case):
    case.write()
    task = resolve(TASKS[case.task].task)()
    data = call(task.dataset, case.model(), case)
    test = task.split(data)[0].test
    data = replace(data, marks=np.where(np.isin(np.arange(len(data)), test), "test", "train"))
    first, second = (run(task, case.model(), rows) for rows in (data, case.scramble(data, test)))
    assert first.report.metrics != second.report.metrics
    np.testing.assert_array_equal(case.answers(first.model), case.answers(second.model))


def test_the_order_of_rows_columns_and_nodes_changes_nothing(case):
    case.write()
    model, report = call(hl.train, case.model(), case)
    case.write(change=shuffled)
    other_model, other_report = call(hl.train, case.model(), case)
    assert_same_scores(report.to_dict(), other_report.to_dict())
    assert_same_answers(case, model, other_model)


def test_no_column_or_row_vanishes_without_a_note(case, cli):
    rows, expected = case.spoil(case.rows) if case.spoil else (case.rows, "")
    case.write(rows, lambda table: table.assign(clerk=np.resize(["Ann", "Bo", "Cy"], len(table))))
    first = Path(next(iter(case.tables)))
    first.write_text(first.read_text("utf-8").replace("\n", "\n\n", 3), "utf-8")
    notes = cli("train", case.task, *case.train, "-o", "model.hop", "--json", "--quiet").json["notes"]
    assert any(expected in note for note in notes)
    assert any(note.startswith(str(first)) and "3 empty" in note for note in notes)
    for name in case.tables.keys() - set(case.feature_files):
        assert any(note.startswith(name) and "'clerk'" in note for note in notes), name
    assert hl.load("model.hop").notes_ == cli("info", "model.hop", "--json").json["notes"] == notes


def test_python_and_the_command_agree(case, cli):
    case.write()
    model, report = call(hl.train, case.model(), case)
    printed = cli("train", case.task, *case.train, "-o", "model.hop", "--json").json
    assert_same_scores(report.to_dict(), printed)
    assert (report.notes, report.verdict) == (printed["notes"], printed["verdict"])
    assert_same_answers(case, model, hl.load("model.hop"))


def test_the_page_is_whole_and_inert_and_the_model_keeps_its_verdict(case, cli):
    case.write(change=with_markup)
    outcome = cli("train", case.task, *case.train, "-o", "model.hop", "--report", "a.html")
    assert outcome.status == 0, outcome.err
    verdict, page = outcome.out.splitlines()[-1], Page("a.html")
    assert page.texts("h2") == ["The data", "Scores", "Charts", "Leading cases", "How this was made"]
    assert page.texts("p")[0] == verdict
    assert any(MARKUP in text for text in page.texts("li"))
    assert not page.cases().empty
    if case.task not in ("agent", "graphs"):  # Their rows are named by dates and by files.
        assert MARKUP in "".join(map(str, page.cases().to_numpy().ravel()))
    page.assert_inert()
    assert "the best baseline" in verdict
    assert "noise" in verdict
    assert hl.load("model.hop").report_.verdict == verdict
    assert cli("evaluate", "model.hop", "--plot", "b.svg").out.splitlines()[-1] == verdict
    assert Path("b.svg").stat().st_size


def test_an_interrupted_refit_keeps_the_scored_model_beside_the_output(case, cli, monkeypatch):
    def interrupted(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(resolve(TASKS[case.task].task), "refit", interrupted)
    case.write()
    Path("model.hop").write_text("finished")
    assert cli("train", case.task, *case.train, "-o", "model.hop").status == 130
    assert Path("model.hop").read_text() == "finished"
    kept = hl.load("model.checkpoint.hop")
    assert "not refitted" in kept.notes_[-1] and "the best baseline" in kept.report_.verdict
    assert np.size(case.answers(kept))


def test_an_interrupted_search_keeps_its_best_trial_beside_the_output(case, cli, monkeypatch):
    def interrupted(*arguments, **options):
        yield pickle.loads(pickle.dumps(next(as_finished(*arguments, **options))))  # As from a worker.
        raise KeyboardInterrupt

    monkeypatch.setattr("hoplearn.evaluation.tuning.as_finished", interrupted)
    case.write()
    Path("model.hop").write_text("finished")
    assert cli("tune", case.task, *case.train, "--jobs", 1, "-o", "model.hop").status == 130
    assert Path("model.hop").read_text() == "finished"
    kept = hl.load("model.checkpoint.hop")
    assert "unfinished search" in kept.notes_[-1]
    assert np.size(case.answers(kept))
