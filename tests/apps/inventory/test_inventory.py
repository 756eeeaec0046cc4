from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hoplearn as hl
from hoplearn.apps.inventory.costs import Terms
from hoplearn.apps.inventory.environment import Inventory
from hoplearn.apps.inventory.simulation import Orders, play
from hoplearn.rl.rollout import TablePolicy, rollout

RANDOM, DAYS = np.random.default_rng(0), pd.date_range("2023-01-02", periods=420)
WEEKLY = RANDOM.poisson(np.tile([3, 3, 3, 3, 8, 12, 2], 60))
SHOP = pd.DataFrame(
    {
        "007": WEEKLY,
        "late": RANDOM.poisson(np.repeat([0, 20], [350, 70])),
        "ended": RANDOM.poisson(np.repeat([15, 0], [340, 80])),
        "flour": RANDOM.gamma(4, 0.3, 420).round(2),
    },
    DAYS.rename("date"),
)


def lines(sales):
    rows = sales.rename_axis(columns="sku").stack().rename("qty").reset_index()
    return rows[rows["qty"] > 0]


def fitted(data, steps=None, **options):
    return hl.QLearning(random_state=0).fit("inventory", steps, data=data, **options)


def costs(report):
    """Return the agent's cost, and that of the better rule."""
    rules = [scores["cost_per_period"] for name, scores in report.baselines.items() if "rule" in name]
    assert len(rules) == 2
    return report.metrics["cost_per_period"], min(rules)


@pytest.mark.parametrize(("lead_time", "expected"), [(0, [26, 20, 30]), (1, [26, 3, 0]), (2, [26, 3, 5])])
def test_costs_by_hand(lead_time, expected):
    table = Orders(np.array([[5.0, 5], [0, 0], [0, 0]]), np.zeros(3), np.full(3, 100.0))
    terms = Terms(1.0, 10.0, 20.0, lead_time, False, np.inf, 1.0)
    assert play(table, np.array([4.0, 8, 3]), 5 * (lead_time + 1), terms)[:, 0].tolist() == expected


@pytest.mark.parametrize(
    ("lead_time", "backorders", "unit"), [(0, False, None), (1, False, None), (1, False, 6), (3, True, None)]
)
def test_the_model_has_the_simulations_long_run_cost_and_both_solvers_agree(lead_time, backorders, unit):
    env = Inventory(WEEKLY, lead_time=lead_time, backorders=backorders, unit=unit)
    solution = hl.solve(env, 0.9999, tolerance=1e-3)
    env.time_limit = 200_000
    simulated = rollout(env, TablePolicy.from_actions(env, solution.policy), 1, 0).returns[0] / 200_000
    assert simulated == pytest.approx(solution.start_value * 1e-4, rel=0.01)
    assert hl.solve(env).gap(env.problem.best_actions(0.99).ravel()) < 1e-3


def test_a_budget_makes_the_table_learn_and_none_solves_the_model():
    learned, solved = (hl.evaluate(fitted(WEEKLY, steps, capacity=30)) for steps in (6_000_000, None))
    assert solved.details["relative_gap"] < 1e-4 < learned.details["relative_gap"] < 0.01
    assert solved.details["season"] == 7 and np.less(*costs(solved)) and np.less(*costs(learned))
    assert any(note.startswith("Gap to the fitted model's optimum") for note in solved.notes)


def test_a_rule_that_wins_is_said_to():
    never = SimpleNamespace(predict=lambda observation, action_mask: 0)
    assert "rule) beats the agent" in hl.evaluate(never, Inventory()).verdict


@pytest.mark.parametrize("lead_time", [1, 6])
@pytest.mark.parametrize(
    "means", [np.linspace(10, 80, 800), np.repeat([10, 40], [640, 160]), np.repeat([400, 60], [200, 600])]
)
def test_orders_follow_demand_that_drifts(means, lead_time):
    demand = np.random.default_rng(0).poisson(means)
    own, rule = costs(hl.evaluate(fitted(demand, lead_time=lead_time)))
    assert own < 1.05 * rule
    assert own < hl.evaluate(fitted(demand, lead_time=lead_time, drift=False)).metrics["cost_per_period"]


def test_no_order_depends_on_later_sales():
    changed = SHOP.copy()
    changed.iloc[380:] = 3 * changed.iloc[380:].to_numpy()[::-1]
    first, second = (hl.evaluate(fitted(lines(sales))).predictions for sales in (SHOP, changed))
    assert first.baselines.keys() == second.baselines.keys()
    for name, played in (first.baselines | {"": first.model}).items():
        other = second.baselines.get(name, second.model)
        np.testing.assert_array_equal(played["order"][: 381 - 315], other["order"][: 381 - 315])


@settings(max_examples=8)
@given(st.sampled_from([0.2, 6, 900]), st.integers(0, 4), st.booleans(), st.sampled_from([None, 3_000]))
def test_a_table_has_no_zigzags(mean, lead_time, backorders, steps):
    demand = np.random.default_rng(0).poisson(mean * np.tile([1, 1, 1, 2, 3], 30))
    agent = fitted(demand, steps, lead_time=lead_time, backorders=backorders, season=5)
    for _, day in hl.current_orders(agent).groupby("day"):
        assert day["order"].is_monotonic_decreasing
        assert not (day[day["order"] > 0].eval("stock + order").diff() < -1).any()


@pytest.mark.parametrize("options", [{"lead_time": 8}, {"lead_time": 3, "unit": 4}, {"steps": 3_000}])
def test_a_tabular_agent_acts_as_its_table_of_orders_says(options):
    agent = fitted(WEEKLY, test_share=0, **options)
    env, table = agent.environment_.rebuild().unwrapped, hl.current_orders(agent)
    assert (env.unit * agent.predict(env.row_observations())).tolist() == table["order"].tolist()


def test_each_product_is_planned_with_its_own_costs(cli):
    costs = pd.DataFrame({"sku": ["007", "flour"], "Lead time (weeks)": [0, 1], "Holding cost": [0.1, 2]})
    sales = lines(SHOP[["007", "flour"]])
    sales.to_csv("plain.csv", index=False)
    sales.merge(costs).to_csv("joined.csv", index=False)
    costs.to_csv("costs.csv", index=False)
    joined = fitted("joined.csv", season=1, drift=False)
    cli("train", "agent", "inventory", "--data", "plain.csv", "--costs", "costs.csv", "-o", "a.hop")
    assert hl.current_orders(hl.load("a.hop")).equals(hl.current_orders(fitted("joined.csv", test_share=0)))
    alone = [
        hl.evaluate(fitted(sales, product=sku, lead_time=7 * weeks, holding_cost=cost, season=1, drift=False))
        for sku, weeks, cost in costs.to_numpy()
    ]
    total = sum(report.metrics["cost_per_period"] for report in alone)
    assert hl.evaluate(joined).metrics["cost_per_period"] == pytest.approx(total, rel=0.05)


def test_an_option_comes_before_a_column_and_a_product_without_a_value_gets_the_median():
    sales = lines(SHOP).assign(lead_time=9, order_cost=range(len(lines(SHOP))))
    sales["holding_cost"] = sales["sku"].map({"007": 0.1, "late": 0.2, "ended": 5})
    with hl.collect_notes() as notes:
        env = Inventory(sales, lead_time=2)
    terms = dict(zip(env.history.products, env.terms_in(env.history), strict=True))
    assert terms["flour"][:4] == (0.2, 10, 20, 2) and terms["ended"].holding_cost == 5
    assert all(words in " ".join(notes) for words in ("'lead_time'", "'order_cost' is not used", "'flour'"))
    listed = Inventory(sales, lead_time=2, costs=pd.DataFrame({"sku": ["late"], "lead_time": 5}))
    assert listed.recipe["lead_time"] == {"007": 2, "ended": 2, "flour": 2, "late": 5}
    with pytest.raises(hl.InputError, match="lead_time of 'late'"):
        Inventory(sales, lead_time={"late": -1})


def test_the_capacity_and_the_size_of_a_case_are_kept():
    table = hl.current_orders(
        fitted(np.random.default_rng(0).poisson(np.linspace(5, 60, 400)), capacity=48, unit=6)
    )
    assert (table.eval("stock + order") <= 48).all() and not (table["order"] % 6).any()
    assert table["order"].iloc[0] == 48


def test_a_large_case_is_ordered_when_the_stock_runs_low():
    table = hl.current_orders(fitted(np.random.default_rng(0).poisson(8, 400), unit=100))
    assert set(table["order"]) == {0, 100} and 0 < table.loc[table["order"] > 0, "stock"].max() < 25


def test_one_bulk_order_does_not_change_the_orders():
    demand = np.random.default_rng(0).poisson(8, 400)
    usual = hl.evaluate(fitted(demand)).metrics["cost_per_period"]
    demand[280] = 2_000
    assert hl.evaluate(fitted(demand, keep_wild=True)).metrics["cost_per_period"] < 1.1 * usual


def test_one_product_is_picked_from_many():
    agent = fitted(lines(SHOP), product="flour")
    assert hl.evaluate(agent, data=lines(SHOP)).title.startswith("Inventory of flour")
    assert "product" not in hl.current_orders(agent)


@pytest.mark.parametrize("open_days", [7, 6])
def test_closed_days_do_not_shift_the_weekly_cycle(open_days):
    dates = pd.date_range("2023-01-04", periods=420)
    sales = pd.Series(100 * (dates.day_of_week == 4) + 50, dates)[dates.day_of_week < open_days]
    env = Inventory(sales.drop(sales.index[[30, 100, 101, 250, 330]]))
    days = env.row_names().unique("day")
    assert env.season == open_days
    assert list(days[env.demand.days(env.history)[:-1]]) == list(env.history.labels().strftime("%a"))


def test_a_yearly_cycle_names_its_months():
    dates = pd.date_range("2005-03", periods=60, freq="ME")
    table = hl.current_orders(fitted(pd.Series(50 + 90 * (dates.month == 12), dates)))
    assert table.loc[table["order"].idxmax(), "day"] == "Nov"


def test_every_saved_table_uses_the_whole_history(cli):
    pd.DataFrame({"demand": np.random.default_rng(0).poisson(np.repeat([4, 40], [300, 100]))}).to_csv("d.csv")
    cli("train", "agent", "inventory", "--data", "d.csv", "--policy", "scored.csv")
    cli("train", "agent", "inventory", "--data", "d.csv", "--policy", "refitted.csv", "-o", "a.hop")
    cli("solve", "inventory", "--data", "d.csv", "-o", "solved.csv")
    scored, refitted, solved = (pd.read_csv(f"{name}.csv") for name in ("scored", "refitted", "solved"))
    assert min(scored["order"][0], refitted["order"][0]) > 40 and refitted.equals(solved[list(refitted)])


def test_todays_stock_gives_todays_orders(cli):
    lines(SHOP).to_csv("sales.csv", index=False)
    report = cli("train", "agent", "inventory", "--data", "sales.csv", "-o", "a.hop", "--json").json
    assert report["products"] == 4
    stock = {"SKU": ["late", "late", "late", "ended", "new", "007"], "On hand": [25, 5, 500, 0, 0, 0]}
    pd.DataFrame(stock | {"Qty on order": [0, 20, 0, None, 0, 0]}).to_csv("today.csv", index=False)

    def orders(*newer):
        return [
            row["order"] for row in cli("predict", "a.hop", "today.csv", *newer, "--json").json["results"]
        ]

    before = orders()
    assert before[0] == before[1] > 15 and before[2:5] == [0, 0, 0] and before[5] > 0
    newer = pd.DataFrame({"late": 90, "new": 12, "007": 4}, pd.date_range(DAYS[-1], periods=22, name="date"))
    lines(newer).to_csv("newer.csv", index=False)
    lines(pd.concat([SHOP[:-1], newer]).fillna(0)).to_csv("all.csv", index=False)
    after = orders("--sales", "newer.csv")
    assert after[0] > 70 and after[4] > 10 and after == orders("--sales", "all.csv")
    with pytest.raises(hl.InputError, match="none of its products has sales"):
        hl.current_orders(hl.load("a.hop"), pd.DataFrame({"sku": [7], "stock": 0}))
    assert "holds sales" in cli("predict", "a.hop", "newer.csv").err


def test_a_later_export_is_scored_on_its_new_periods_only():
    agent = fitted(lines(SHOP[:300]), test_share=0)
    whole, later = (hl.evaluate(agent, data=lines(sales)) for sales in (SHOP, SHOP[300:]))
    assert whole.details["periods"] == 120 and whole.metrics == later.metrics
    assert hl.evaluate(agent, data=lines(SHOP[["007", "late"]])).details["periods"] == 120
