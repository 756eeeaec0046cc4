"""The contract, for agents whose rows are fresh episodes."""

import numpy as np
import pandas as pd
import pytest

import hoplearn as hl


@pytest.mark.parametrize(
    ("env", "options"), [("FrozenLake-v1", {}), ("CartPole-v1", {}), ("pricing", {"data": "sales.csv"})]
)
def test_python_and_the_command_agree_and_the_agent_keeps_its_report(cli, env, options):
    pd.DataFrame({"price": [5, 9, 12], "sales": [4, 2, 1], "clerk": "Ann"}).to_csv("sales.csv", index=False)
    agent, report = hl.train(hl.QLearning(random_state=0), env, 5_000, episodes=20, **options)
    words = [
        env,
        "--algorithm",
        "q",
        "--steps",
        5_000,
        "--episodes",
        20,
        *(f"--{k}={v}" for k, v in options.items()),
    ]
    printed, saved = cli("train", "agent", *words, "-o", "a.hop", "--json", "--quiet").json, hl.load("a.hop")
    for name in ("title", "metrics", "baselines", "notes", "verdict"):
        assert printed[name] == getattr(report, name) == getattr(saved.report_, name)
    np.testing.assert_array_equal(agent.q_table_, saved.q_table_)
    assert saved.steps_ == 5_000 and saved.notes_ == report.notes
    assert any("'clerk'" in note for note in report.notes) == bool(options)
    assert "the best baseline" in report.verdict and "noise" in report.verdict
    assert cli("evaluate", "a.hop", "--episodes", 20).out.splitlines()[-1] == report.verdict


def test_the_scoring_seed_changes_no_choice():
    (first, one), (second, other) = (
        hl.train(hl.QLearning(random_state=0), "pricing", 5_000, seed=seed) for seed in (0, 1)
    )
    assert one.metrics != other.metrics
    np.testing.assert_array_equal(first.q_table_, second.q_table_)


def test_evaluate_takes_its_arguments_by_position():
    agent = hl.QLearning(random_state=0).fit("pricing", 5_000)
    by_position, by_name = (
        hl.evaluate(agent, None, 7, 3, 4),
        hl.evaluate(agent, episodes=7, seed=3, max_steps=4),
    )
    assert by_position.to_dict() == by_name.to_dict() and by_name.details["capped"] == 7


def test_a_report_without_its_episodes_can_be_drawn():
    from hoplearn.charts.agents import report_chart

    agent, _ = hl.train(hl.QLearning(random_state=0), "corridor", 1_000)
    assert "optimal policy" in report_chart(agent, agent.report_).to_json()
