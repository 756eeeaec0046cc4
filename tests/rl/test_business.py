import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hoplearn as hl
from hoplearn.apps.inventory.environment import Inventory
from hoplearn.apps.pricing.environment import Pricing
from hoplearn.apps.trading.environment import Trading
from hoplearn.rl.policies import Rule

RANDOM = np.random.default_rng(0)
WEEKLY = RANDOM.poisson(np.tile([3, 3, 3, 3, 8, 12, 2], 60))
WALK = 100 * np.exp(RANDOM.normal(0, 0.01, 4_000).cumsum())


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
    simulated = Rule(env, solution.policy).run_episodes(env, 1, 0).returns[0] / 200_000
    assert simulated == pytest.approx(solution.start_value * 1e-4, rel=0.01)


def test_inventory_is_learned_and_uses_the_weekly_cycle():
    agent = hl.QLearning(random_state=0).fit("inventory", 6_000_000, data=WEEKLY, capacity=30)
    report = hl.evaluate(agent)
    rule = next(scores for name, scores in report.baselines.items() if name.startswith("(s, S)"))
    assert report.details["season"] == 7 and report.details["relative_gap"] < 0.01
    assert report.metrics["cost_per_period"] < rule["cost_per_period"]


def test_a_rule_that_wins_is_said_to():
    report = hl.evaluate(hl.QLearning(random_state=0).fit("inventory", 500, lead_time=3))
    assert "rule beats the agent" in report.notes[0]


@pytest.mark.parametrize(("name", "history"), [("inventory", WEEKLY), ("trading", WALK)])
def test_the_later_part_changes_no_choice(name, history):
    changed = np.append(history[: len(history) * 3 // 4], 3 * history[len(history) * 3 // 4 :][::-1])
    first, second = (hl.QLearning(random_state=0).fit(name, 50_000, data=data) for data in (history, changed))
    assert np.array_equal(first.q_table_, second.q_table_)
    assert first.validation_score_ == second.validation_score_


def test_pricing_by_hand():
    solution = hl.solve("pricing", curve={10: 1.0, 30: 0.1}, stock=1, periods=1, salvage=2)
    assert solution.start_value == pytest.approx(10 * (1 - np.exp(-1)) + 2 * np.exp(-1))


def test_pricing_is_learned_and_beats_the_best_fixed_price():
    agent = hl.QLearning(random_state=0).fit("pricing", 3_000_000, stock=20, periods=10, salvage=1)
    report = hl.evaluate(agent)
    assert report.details["relative_gap"] < 0.01
    assert report.notes[0].startswith("The agent beats the best fixed price")
    assert report.baselines["optimal policy"]["mean_revenue"] == pytest.approx(
        report.details["optimal_value"], 0.01
    )


@pytest.mark.parametrize("curve", [lambda p: 60 * np.exp(-p / 5), lambda p: 900 / p**2, lambda p: 42 - 2 * p])
def test_a_demand_curve_is_recovered_from_sales(curve):
    prices = np.tile([5.0, 8, 12, 20], 400)
    env = Pricing(
        pd.DataFrame({"Units Sold": np.random.default_rng(0).poisson(curve(prices)), "Price": prices})
    )
    np.testing.assert_allclose(env.means, curve(env.prices), rtol=0.08)


def trade(prices, actions, **options):
    env = Trading(prices, short=True, **options)
    return [env.reset(seed=0), *map(env.step, actions)]


@given(st.lists(st.integers(0, 2), min_size=30, max_size=30), st.integers(0, 29), st.integers(0, 1))
def test_later_prices_change_nothing_earlier_and_rewards_add_up(actions, now, delay):
    changed = WALK[:200].copy()
    changed[20 + now + 1 :] *= 1.3
    steps, others = (trade(prices, actions, delay=delay) for prices in (WALK[:200], changed))
    assert repr(steps[: now + 1]) == repr(others[: now + 1])
    assert sum(step[1] for step in steps[1:]) == pytest.approx(steps[-1][4]["equity"] - 1)


def test_an_order_fills_at_the_next_price_and_pays_its_fee():
    prices = np.full(200, 10.0)
    prices[21:24] = 20, 30, 60
    equities = [step[4]["equity"] for step in trade(prices, [1, 1, 0], fee=0.01)[1:]]
    np.testing.assert_allclose(equities, np.array([1, 1.5, 3 * 0.99]) / 1.01)


def test_a_planted_signal_is_found_and_a_random_walk_has_none():
    drift = np.repeat(np.random.default_rng(1).choice([-0.005, 0.005], 100), 40)
    planted, walk = (
        hl.evaluate(hl.QLearning(random_state=0).fit("trading", 400_000, data=prices))
        for prices in (WALK * np.exp(drift.cumsum()), WALK)
    )
    assert planted.details["timing_t"] > 4
    assert planted.metrics["sharpe_ratio"] > planted.baselines["buy and hold"]["sharpe_ratio"] + 1
    assert abs(walk.details["timing_t"]) < 2 and "no better than chance" in walk.notes[1]


def test_prices_are_adjusted_and_put_in_order(tmp_path):
    dates = pd.date_range("2020-01-01", periods=200)
    pd.DataFrame({"Date": dates, "Close": 1.0, "Adj Close": WALK[:200]})[::-1].to_csv(
        tmp_path / "p.csv", index=False
    )
    np.testing.assert_allclose(Trading(tmp_path / "p.csv").data, Trading(WALK[:200]).data)
    numbered = pd.DataFrame({"day": range(200), "price": WALK[:200]})[::-1]
    np.testing.assert_allclose(Trading(numbered).data, Trading(WALK[:200]).data)


@pytest.mark.parametrize(
    ("make", "text", "message"),
    [
        (Inventory, "demand\n4\n-2\n", "line 3: demand is -2"),
        (Inventory, "fish,lamb\n4,5\n", "Choose one with --column: 'fish', 'lamb'"),
        (Inventory, "date,demand\n2024-01-01,4\n2024-01-01,5\n", "line 3: .* comes twice"),
        (Inventory, "demand\n4\n5\n", "too few"),
        (Trading, "close\n4\n0\n", "line 3: close is 0"),
        (Trading, "date,open,volume\n2024-01-01,4,9\n", "no column named 'price'"),
        (Pricing, "price,sales\n4,1\n0,5\n", "line 3: The price 0"),
        (Pricing, "price,sales\n4,1\n5,-5\n", "line 3: The sales figure -5"),
        (Pricing, "price,weather\n4,1\n", "no column was found for the sales"),
        (Pricing, "price,sales\n4,1\n5,9\n", "Sales rise with the price"),
    ],
)
def test_bad_files_are_refused(tmp_path, make, text, message):
    (tmp_path / "f.csv").write_text(text)
    with pytest.raises(hl.InputError, match=message):
        make(tmp_path / "f.csv")


@pytest.mark.parametrize("open_days", [7, 6])
def test_missing_dates_do_not_shift_the_weekly_cycle(open_days):
    dates = pd.date_range("2023-01-04", periods=420)
    sales = pd.Series(10 * (dates.day_of_week == 4) + 1, dates)[dates.day_of_week < open_days]
    env = Inventory(sales.drop(sales.index[[30, 100, 101, 250, 330]]))
    days = env.row_names().unique("day")
    assert env.season == open_days and days[0] == "Wed"
    assert set(env.earlier.values[days[env.earlier_days] == "Fri"]) == {11}
    replay = env.replay(env.later.values, env.later_days)
    seen = [replay.reset()[0][0], *(replay.step(0)[0][0] for _ in env.later.values[1:])]
    assert list(days[np.array(seen, int)]) == list(env.later.labels().strftime("%a"))


@pytest.mark.parametrize("dated", [False, True])
@pytest.mark.parametrize(("name", "values"), [("inventory", WEEKLY), ("trading", WALK[:420])])
def test_a_back_test_leaves_out_what_was_learned_from(name, values, dated):
    history = pd.Series(values, pd.date_range("2020", periods=420) if dated else None)
    agent = hl.QLearning(random_state=0).fit(name, 5_000, data=history[:400])
    assert hl.evaluate(agent, data=history[:400]).metrics == hl.evaluate(agent).metrics
    assert hl.evaluate(agent, data=history * 0.97).details["periods"] == 120
    another = pd.Series(values[::-1], history.index)
    assert hl.evaluate(agent, data=another).details["periods"] >= 399
    with pytest.raises(hl.InputError, match="learned from all"):
        hl.evaluate(agent, data=history[:200])


def test_a_yearly_cycle_names_its_months():
    dates = pd.date_range("2005-03", periods=150, freq="ME").delete(40)
    env = Inventory(pd.Series(5 + 9 * (dates.month == 12), dates))
    assert set(env.earlier.values[env.row_names().unique("day")[env.earlier_days] == "Dec"]) == {14}


def test_a_wrapped_market_is_said_not_to_be_held_out():
    env = gym.wrappers.RecordEpisodeStatistics(Trading(WALK[:100]))
    assert "not held out" in hl.evaluate(hl.QLearning(random_state=0).fit(env, 10), env, 1).notes[0]


def test_large_and_small_prices_keep_their_digits():
    assert Pricing(curve={1_249_999: 2, 12_345.67: 3}).action_names == [12_345.67, 1_249_999]
    prices = np.linspace(0.002, 0.009, 50)
    offered = Pricing(pd.DataFrame({"price": prices, "sales": (30 - 3000 * prices).round()})).action_names
    assert (len(offered), offered[0], offered[-1]) == (12, 0.002, 0.009)
