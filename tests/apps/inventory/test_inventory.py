from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import hoplearn as hl
from hoplearn.apps.inventory.environment import Inventory
from hoplearn.rl.rollout import TablePolicy, rollout

WEEKLY = np.random.default_rng(0).poisson(np.tile([3, 3, 3, 3, 8, 12, 2], 60))


@pytest.mark.parametrize(("lead_time", "costs"), [(0, [26, 20, 30]), (1, [26, 3, 0]), (2, [31, 3, 5])])
def test_inventory_costs_by_hand(lead_time, costs):
    # The stock starts at the mean demand over the lead time and one period: 5, 10 or 15.
    env = Inventory(np.full(40, 5), capacity=30, lead_time=lead_time).replay(
        np.array([4.0, 8, 3]), np.zeros(3)
    )
    env.reset()
    assert [-env.step(order)[1] for order in (5, 0, 0)] == costs


@pytest.mark.parametrize(("lead_time", "backorders"), [(0, False), (1, False), (0, True), (3, True)])
def test_the_inventory_model_has_the_simulations_long_run_cost(lead_time, backorders):
    env = Inventory(WEEKLY, lead_time=lead_time, backorders=backorders)
    solution = hl.solve(env, 0.9999, tolerance=1e-3)
    env.time_limit = 200_000
    simulated = rollout(env, TablePolicy.from_actions(env, solution.policy), 1, 0).returns[0] / 200_000
    assert simulated == pytest.approx(solution.start_value * 1e-4, rel=0.01)


def test_inventory_is_learned_and_uses_the_weekly_cycle():
    agent = hl.QLearning(random_state=0).fit("inventory", 6_000_000, data=WEEKLY, capacity=30)
    report = hl.evaluate(agent)
    rule = next(scores for name, scores in report.baselines.items() if name.startswith("(s, S)"))
    assert report.details["season"] == 7 and report.details["relative_gap"] < 0.01
    assert report.metrics["cost_per_period"] < rule["cost_per_period"]


def test_a_rule_that_wins_is_said_to():
    report = hl.evaluate(hl.QLearning(random_state=0).fit("inventory", 500, lead_time=3))
    assert "rule) beats the agent" in report.verdict


@pytest.mark.parametrize("open_days", [7, 6])
def test_missing_dates_do_not_shift_the_weekly_cycle(open_days):
    dates = pd.date_range("2023-01-04", periods=420)
    sales = pd.Series(10 * (dates.day_of_week == 4) + 1, dates)[dates.day_of_week < open_days]
    env = Inventory(sales.drop(sales.index[[30, 100, 101, 250, 330]]))
    days = env.row_names().unique("day")
    assert env.season == open_days and days[0] == "Wed"
    assert set(env.earlier.values[days[env.earlier_days] == "Fri"]) == {11}
    seen = []
    hl.evaluate(
        SimpleNamespace(predict=lambda observation, action_mask: seen.append(observation[0]) or 0), env
    )
    later = env.history[len(env.earlier) :]
    assert list(days[np.array(seen[: len(later)], int)]) == list(later.labels().strftime("%a"))


def test_a_yearly_cycle_names_its_months():
    dates = pd.date_range("2005-03", periods=150, freq="ME").delete(40)
    env = Inventory(pd.Series(5 + 9 * (dates.month == 12), dates))
    assert set(env.earlier.values[env.row_names().unique("day")[env.earlier_days] == "Dec"]) == {14}


def test_the_refit_learns_from_the_held_out_periods():
    demand = np.random.default_rng(0).poisson(np.repeat([4, 8], [300, 100]))
    agent, report = hl.train(hl.QLearning(random_state=0), "inventory", data=demand, capacity=30)
    scored = hl.QLearning(random_state=0).fit("inventory", data=demand, capacity=30)
    assert report.metrics == hl.evaluate(scored).metrics == hl.evaluate(agent).metrics
    whole = hl.solve("inventory", data=demand, capacity=30, test_share=0)
    before, after = (whole.gap(one.q_table_.argmax(axis=1)) for one in (scored, agent))
    assert after < before / 2 and agent.steps_ == 1.2 * scored.steps_


@pytest.mark.parametrize(("later", "noted"), [(4, False), (30, True)])
def test_demand_that_outgrows_the_capacity_is_noted(later, noted):
    demand = np.random.default_rng(0).poisson(np.repeat([4, later], [300, 100]))
    _, report = hl.train(hl.QLearning(random_state=0), "inventory", 5_000, data=demand, backorders=True)
    assert any("Train again with --capacity" in note for note in report.notes) == noted


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("demand\n4\n-2\n", "line 3: demand is -2"),
        ("fish,lamb\n4,5\n", "'fish', 'lamb'. Name one with --column"),
        ("date,demand\n2024-01-01,4\n2024-01-01,5\n", "line 3: .* comes twice"),
        ("demand\n4\n5\n", "too few"),
    ],
)
def test_bad_files_are_refused(tmp_path, text, message):
    (tmp_path / "f.csv").write_text(text)
    with pytest.raises(hl.InputError, match=message):
        Inventory(tmp_path / "f.csv")
