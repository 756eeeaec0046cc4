"""The report's page and the notebook displays. tests/contract writes a page for every task."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import hoplearn as hl
from hoplearn.apps.text.task import TextTask
from hoplearn.core.progress import printable
from hoplearn.core.report import LeadingCases, PageSources, Predictions
from hoplearn.evaluation.comparison import compare
from hoplearn.evaluation.leading import class_cases, number_cases
from hoplearn.evaluation.metrics import MAE, Metric, mae
from tests.charts.pages import MARKUP, Page
from tests.gcn.made_up_bank import bank

TEXTS = [f"{opinion} {thing}{thing}" for opinion in ("fine", "dull") for thing in "abcdefghijklmnopqrst"]
LABELS = ["good"] * 20 + ["bad"] * 20


@pytest.fixture
def no_charts(monkeypatch):
    monkeypatch.setattr("hoplearn.charts.page._chart", lambda report: None)


@pytest.fixture
def reviews(tmp_path):
    pd.DataFrame({"text": TEXTS, "label": LABELS}).to_csv(tmp_path / "reviews.csv", index=False)


@given(
    st.text(st.characters(), min_size=1, max_size=20) | st.sampled_from([MARKUP, "{{ 1 + 1 }}", '" onx="'])
)
def test_any_text_stays_text(tmp_path, text):
    cases = LeadingCases(text, pd.DataFrame({text: [text], "list": [[text, "x" * 40]]}))
    sources = PageSources(cases=lambda: cases, settings={text: text, "nested": {text: text}})
    scores = {text: 1.0}
    report = hl.Report(text, scores, {text: scores}, notes=[text], verdict=text, split=text, page=sources)
    report.save(tmp_path / "a.html")
    for page in (Page(text=report._repr_html_()), Page(tmp_path / "a.html")):
        page.assert_inert()
        assert page.texts("li")[0] == printable(text).strip()
    assert page.texts("h1") == page.texts("title") == [page.cases().iloc[0, 0]] == [printable(text).strip()]


def test_a_table_keeps_ids_whole_and_says_where_it_is_cut(tmp_path):
    rows = pd.DataFrame({"id": 10**18 + np.arange(250), "score": 0.5, "gap": np.nan, "code": "007"})
    rows = rows.assign(day=pd.Timestamp("2024-03-01"), units=1200.0)
    hl.Report("Rows", {}, page=PageSources(cases=lambda: LeadingCases("All.", rows))).save(
        tmp_path / "a.html"
    )
    page = Page(tmp_path / "a.html")
    assert page.cases().iloc[-1].tolist() == [
        "1000000000000000099",
        "0.5000",
        "",
        "007",
        "2024-03-01",
        "1,200",
    ]
    assert "the first 100 of 250 rows" in page.texts("p")[0]


def test_intervals_are_students_and_further_ones_wait_for_the_page(tmp_path):
    errors, calls = np.random.default_rng(0).random((3, 15)) + np.arange(3)[:, None], []
    counted = Metric("mae", lambda truth, said: calls.append(1) or mae(truth, said), higher_is_better=False)
    baselines = {"near": errors[1], "far": errors[2]}
    report = compare("Errors", Predictions(np.zeros(15), errors[0], baselines), [counted])
    margins = stats.sem(errors, axis=1) * stats.t.ppf(0.975, 14)
    assert report.margins == pytest.approx({"hoplearn": margins[0], "near": margins[1]})
    assert len(calls) == 3 + 2 * 15
    report.save(tmp_path / "a.html")
    expected = [f"{mean:.4f} ±\xa0{margin:.4f}" for mean, margin in zip(errors.mean(1), margins, strict=True)]
    assert Page(tmp_path / "a.html").texts("td")[1:4] == expected


def test_a_large_score_and_its_margin_have_the_same_decimals():
    predictions = Predictions(np.zeros(16), np.tile([190.0, 210], 8), {"one": np.ones(16)})
    assert "200.0 <small>±&nbsp;5.5<" in compare("Errors", predictions, [MAE])._repr_html_()


def test_parts_and_scores_at_any_k_are_explained(tmp_path):
    scores = {"recall_at_7": 0.5, "recall_at_budget": 0.5, "unknown": 1.0}
    hl.Report("Top", scores, {"simple": scores}, {"half": scores}).save(tmp_path / "a.html")
    page = Page(tmp_path / "a.html")
    assert [text.partition(".")[0] for text in page.texts("li")] == ["recall at 7", "recall at budget"]
    assert any("same data. A part is" in " ".join(text.split()) for text in page.texts("p"))


def test_rows_that_all_agree_get_no_interval():
    report = compare("Errors", Predictions(np.zeros(9), np.zeros(9), {"one": np.ones(9)}), [MAE])
    assert "±" not in report._repr_html_()


def test_mistakes_are_listed_beside_right_answers():
    sure = np.linspace(0.6, 0.99, 300)
    predictions = Predictions(np.arange(300) % 3 // 2, np.column_stack([sure, 1 - sure]), {})
    rows = class_cases(predictions, np.array(["a", "b"]), "rows").rows
    assert rows["result"].tolist() == ["right"] * 50 + ["wrong"] * 50
    assert rows.index[[0, 50]].tolist() == [298, 299]
    assert class_cases(predictions, np.array(["a", "b"]), "rows", common=0).rows.index.tolist() == [
        *range(100)
    ]
    truth = np.where(np.arange(300) == 7, -9, sure)
    assert number_cases(Predictions(truth, sure, {}), "rows").rows.index[[0, 50]].tolist() == [299, 7]


def test_flagged_nodes_are_held_out_and_have_their_own_labels_and_reasons(tmp_path, no_charts):
    tables, cause = bank(600)
    split = pd.Series(np.resize(["train", "train", "test"], 600), cause.index)
    model = hl.NodeClassifier("trees", random_state=0)
    hl.evaluate(model, hl.Database(tables), "accounts.is_fraud", split=split).save(tmp_path / "a.html")
    page = Page(tmp_path / "a.html")
    cases = page.cases().set_index("id")
    assert (split[cases.index] == "test").all()
    assert cases["actual"].astype(int).tolist() == cause[cases.index].notna().astype(int).tolist()
    assert cases["risk"].astype(float).is_monotonic_decreasing
    assert "amount" in cases["reasons"][cause[cases.index] == "mule"].iloc[0]
    assert any("400 were for training, and 200 were held out" in text for text in page.texts("p"))


def test_a_page_names_its_inputs_and_command_and_a_saved_model_keeps_the_split(cli, reviews, no_charts):
    cli("train", "text", "reviews.csv", "-o", "my model.hop", "--report", "a.html")
    cli("evaluate", "my model.hop", "--report", "b.html")
    page = Page("a.html")
    assert page.texts("code") == ["hoplearn train text reviews.csv -o 'my model.hop' --report a.html"]
    assert page.texts("li")[0].startswith("reviews.csv")
    assert all(
        words.split(", ")[0] == text.split()[0] for text, words in page.cases()[["text", "words"]].values
    )
    split = hl.load("my model.hop").report_.split
    assert split.startswith("Of the 40 texts, 32 were for training, and 8 were held out")
    assert split in page.texts("p") and split in Page("b.html").texts("p")


def test_only_a_page_asks_for_cases_and_a_pickle_leaves_them_out(monkeypatch, tmp_path):
    monkeypatch.setattr(TextTask, "leading_cases", lambda *arguments: pytest.fail("It was not asked for."))
    report = hl.train(hl.TextClassifier(random_state=0), TEXTS, LABELS)[1]
    pickle.loads(pickle.dumps(report)).save(tmp_path / "a.html")
    assert report.verdict in Page(tmp_path / "a.html").texts("p")


def test_a_failure_to_draw_loses_nothing_else(cli, reviews, monkeypatch):
    def refuse(chart, path):
        raise hl.InputError("cannot be drawn.", file=path)

    monkeypatch.setattr("hoplearn.charts.saving.chart_svg", refuse)
    outcome = cli("train", "text", "reviews.csv", "-o", "model.hop", "--report", "a.html")
    assert "The report has no charts" in outcome.err
    assert "cannot be drawn" in Path("a.html").read_text("utf-8")
    assert hl.load("model.hop").report_.verdict in outcome.out
    assert len(Page("a.html").cases()) == 8


@pytest.mark.parametrize("name", ["report.pdf", "-", "missing/report.html"])
def test_a_bad_name_is_refused_before_the_work(cli, reviews, name):
    assert cli("train", "text", "reviews.csv", "-o", "model.hop", "--report", name).status == 2
    assert not Path("model.hop").exists()


def test_solve_lists_its_states(cli):
    assert cli("solve", "maze", "-o", "states.csv", "--report", "a.html").status == 0
    assert Page("a.html").cases().shape == pd.read_csv("states.csv").shape
    assert Page("a.html").root.find(".//img") is not None


def test_a_graph_and_a_database_display_themselves():
    graph = Page(text=hl.Graph.from_edges([MARKUP, "b"], ["b", "c"])._repr_html_())
    assert graph.texts("p") == ["Graph(3 nodes, 2 edges, undirected)"]
    assert f"{MARKUP}, b, c" in graph.texts("td")
    tables = {MARKUP: pd.DataFrame({"id": ["a", "b"]}), "visits": pd.DataFrame({"who": ["a", "a", "b"]})}
    database = Page(text=hl.Database(tables, keys={MARKUP: "id"}, links={"visits.who": MARKUP})._repr_html_())
    assert database.cases().set_index("table")["rows"].to_dict() == {MARKUP: "2", "visits": "3"}
    assert "visits.who" in database.texts("td")
    graph.assert_inert()
    database.assert_inert()
