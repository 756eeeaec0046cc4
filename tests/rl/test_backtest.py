from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hoplearn as hl

RANDOM = np.random.default_rng(0)
HISTORIES = {
    "inventory": RANDOM.poisson(np.tile([3, 3, 3, 3, 8, 12, 2], 60)),
    "trading": 100 * np.exp(RANDOM.normal(0, 0.01, 420).cumsum()),
}


@pytest.fixture(params=HISTORIES)
def name(request):
    return request.param


@pytest.mark.parametrize("dated", [False, True])
def test_a_back_test_leaves_out_what_was_learned_from(name, dated):
    history = pd.Series(HISTORIES[name], pd.date_range("2020", periods=420) if dated else None)
    agent = hl.QLearning(random_state=0).fit(name, 5_000, data=history[:400])
    assert hl.evaluate(agent, data=history[:400]).metrics == hl.evaluate(agent).metrics
    assert hl.evaluate(agent, data=history * 0.97).details["periods"] == 120
    assert hl.evaluate(agent, data=pd.Series(np.roll(history, 1)[::-2])).details["trained_on_rows"] == 0
    inside = hl.evaluate(agent, data=history[50:250])
    assert "held-out" not in inside.title and inside.verdict.startswith("No winner can be named")


def test_periods_on_both_sides_of_the_learned_ones_are_scored(name):
    history = pd.Series(HISTORIES[name], pd.date_range("2020", periods=420))
    agent, _ = hl.train(hl.QLearning(random_state=0), name, 5_000, data=history[100:300])
    details = hl.evaluate(agent, data=history).details
    assert (details["trained_on_rows"], details["periods"]) == (200, 220 if name == "inventory" else 199)


def test_an_agent_of_format_1_knows_its_periods(name):
    agent = hl.load(Path(__file__).parents[1] / f"saved/format-1/q-learning-{name}.hop")
    report = hl.evaluate(agent, data=agent.environment_.options["data"]["values"][50:])
    assert report.details["periods"] == 40 and not any("another" in note for note in report.notes)


def test_a_dqn_is_refitted_too():
    agent, report = hl.train(hl.DQN(hidden=8, random_state=0), "trading", 2_560, data=HISTORIES["trading"])
    assert agent.steps_ > report.details["steps"] and hl.evaluate(agent).verdict == report.verdict


@pytest.mark.parametrize("refitted", [False, True])
def test_a_resumed_run_equals_an_unbroken_one(cli, name, refitted):
    train = ("train", "agent", name, "--test-share", 0.3, "--json", "--steps")
    if refitted:
        cli(*train, 10_000, "-o", "a.hop")
    else:
        hl.QLearning(random_state=0).fit(name, 10_000, checkpoint="a.hop", test_share=0.3)
    resumed, unbroken = cli(*train, 30_000, "-o", "a.hop", "--resume"), cli(*train, 30_000, "-o", "b.hop")
    assert "held-out" in resumed.json["title"] and resumed.json == unbroken.json
    np.testing.assert_array_equal(hl.load("a.hop").q_table_, hl.load("b.hop").q_table_)


def test_a_later_file_is_searched_for_the_training_column(cli):
    pd.DataFrame({"fish": HISTORIES["inventory"]}).to_csv("old.csv", index=False)
    cli("train", "agent", "inventory", "--data", "old.csv", "--steps", 100, "-o", "a.hop")
    pd.DataFrame({"sales": 99, "fish": [4] * 33}).to_csv("new.csv", index=False)
    assert cli("evaluate", "a.hop", "new.csv", "--json").json["title"].startswith("Inventory of fish")


def test_resuming_keeps_the_users_test_periods_out_of_the_refit(cli):
    demand = np.random.default_rng(0).poisson(5, 300)
    pd.DataFrame({"demand": demand, "split": ["train"] * 240 + ["test"] * 60}).to_csv("d.csv", index=False)
    assert cli("train", "agent", "inventory", "--data", "d.csv", "--steps", 2000, "-o", "a.hop").status == 0
    assert cli("train", "agent", "inventory", "--steps", 4000, "-o", "a.hop", "--resume").status == 0
    report = cli("evaluate", "a.hop", "d.csv", "--json").json
    assert report["scored_rows"] == 60
    assert not any("trained on all" in note for note in report["notes"])
