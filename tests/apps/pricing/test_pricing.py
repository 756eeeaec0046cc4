from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import hoplearn as hl
from hoplearn.apps.pricing.benchmark import PricingBenchmark
from hoplearn.apps.pricing.demand import sales_chances
from hoplearn.apps.pricing.environment import Pricing
from hoplearn.apps.pricing.revenue import expected_revenue, revenues

CURVES = {
    "cliff": lambda price: np.where(price < 13, 8, 0.4),
    "plateau": lambda price: np.interp(price, [8, 10, 15, 18], [9, 4, 4, 0.3]),
    "smooth": lambda price: 30 * np.exp(-price / 6),
}
FIVE_PRICES = np.array([8.0, 10, 12, 15, 18])


def past_sales(curve, menu, days, seed=0):
    """Return sales whose variance is three times their mean."""
    random = np.random.default_rng(seed)
    prices = random.choice(menu, days)
    return pd.DataFrame({"price": prices, "sales": random.negative_binomial(curve(prices) / 2, 1 / 3)})


def true_revenue(curve, env, policy=None):
    chances = sales_chances(curve(env.prices), np.full(len(env.prices), 3.0), env.stock)
    return expected_revenue(env, chances, policy)[0]


def test_pricing_by_hand():
    solution = hl.solve("pricing", curve={10: 1.0, 30: 0.1}, stock=1, periods=1, salvage=2)
    assert solution.start_value == pytest.approx(10 * (1 - np.exp(-1)) + 2 * np.exp(-1))


def test_pricing_is_learned_and_beats_the_best_fixed_price():
    agent = hl.QLearning(random_state=0).fit("pricing", 3_000_000, stock=20, periods=10, salvage=1)
    report = hl.evaluate(agent)
    assert report.details["relative_gap"] < 0.01
    assert "the agent beats the best baseline (best fixed price" in report.verdict
    assert report.baselines["optimal policy"]["mean_revenue"] == pytest.approx(
        report.details["optimal_value"], 0.01
    )


@pytest.mark.parametrize("options", [{}, {"stock": 5, "periods": 3}, {"stock": 90, "salvage": 4}])
def test_the_best_fixed_price_is_the_models(options):
    env = Pricing(**options)
    optimum, (name,) = hl.solve(env), PricingBenchmark.on(env, None, 1).rules()
    gaps = [optimum.gap(np.full(len(optimum.policy), action)) for action in range(env.n_actions)]
    assert name == f"best fixed price of {env.prices[np.argmin(gaps)]:g}"


@pytest.mark.parametrize("curve", [lambda p: 60 * np.exp(-p / 5), lambda p: 900 / p**2, lambda p: 42 - 2 * p])
def test_a_demand_curve_is_recovered_from_sales(curve):
    prices = np.tile([5.0, 8, 12, 20], 400)
    env = Pricing(
        pd.DataFrame({"Units Sold": np.random.default_rng(0).poisson(curve(prices)), "Price": prices})
    )
    np.testing.assert_allclose(env.means, curve(env.prices), rtol=0.08)


def test_large_and_small_prices_keep_their_digits():
    assert Pricing(curve={1_249_999: 2, 12_345.67: 3}).action_names == [12_345.67, 1_249_999]
    prices = np.linspace(0.002, 0.009, 50)
    offered = Pricing(pd.DataFrame({"price": prices, "sales": (30 - 3000 * prices).round()})).action_names
    assert 5 < len(offered) <= 20 and np.abs(np.subtract.outer(offered, prices)).min(axis=1).max() < 1e-12


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("price,sales\n4,1\n0,5\n", "line 3: The price 0"),
        ("price,sales\n4,1\n5,-5\n", "line 3: The sales figure -5"),
        ("price,weather\n4,dry\n", "holds the units sold. Name it with --column"),
        ("price,sales\n4,1\n5,19\n", "Sales rise with the price"),
        ("price,sales\n4,1\n4,9\n", "two different prices"),
        ("sku,price,sales\nA,4,1\nB,5,9\n", "2 products: .* --product"),
    ],
)
def test_bad_files_are_refused(tmp_path, text, message):
    (tmp_path / "f.csv").write_text(text)
    with pytest.raises(hl.InputError, match=message):
        Pricing(tmp_path / "f.csv")


def test_a_later_table_is_searched_for_the_training_columns():
    table = pd.DataFrame({"asked": [5, 9, 12], "gone": [4, 2, 1]})
    agent, report = hl.train(hl.QLearning(random_state=0), "pricing", 100, data=table, price_column="asked")
    assert hl.evaluate(agent, data=table.assign(price=1, sales=0)).metrics == report.metrics


@pytest.mark.parametrize(
    ("dispersion", "law"), [(0.75, stats.binom(24, 0.25)), (1, stats.poisson(6)), (4, stats.nbinom(2, 0.25))]
)
def test_sales_have_the_usual_distributions(dispersion, law):
    chances = sales_chances(np.array(6.0), np.array(float(dispersion)), stock=10)
    np.testing.assert_allclose(chances, [*law.pmf(np.arange(10)), law.sf(9)], atol=1e-12)


def test_backward_induction_agrees_with_the_solver():
    env = Pricing(past_sales(CURVES["smooth"], FIVE_PRICES, 100), stock=25, periods=6, salvage=2)
    solution, lowest = hl.solve(env), np.zeros(7 * 26, int)
    assert expected_revenue(env, env.chances)[0] == pytest.approx(solution.start_value)
    assert expected_revenue(env, env.chances, lowest)[0] == pytest.approx(
        solution.start_value - solution.gap(lowest)
    )


@pytest.mark.parametrize("menu", [FIVE_PRICES, np.arange(8, 18, 0.05).round(2)])
@pytest.mark.parametrize("curve", CURVES.values(), ids=CURVES)
def test_ample_sales_give_nearly_the_best_prices(curve, menu):
    env = Pricing(past_sales(curve, menu, 200 * len(menu)), stock=40, periods=8)
    best = true_revenue(curve, Pricing(curve=curve, prices=menu, stock=40, periods=8))
    assert true_revenue(curve, env, expected_revenue(env, env.chances)[1]) > 0.99 * best
    assert set(env.prices) <= set(menu) and np.median(env.demand.dispersions) == pytest.approx(3, rel=0.15)


def test_intervals_hold_the_true_revenue():
    held = []
    for seed, curve in enumerate([*CURVES.values()] * 7):
        env = Pricing(past_sales(curve, FIVE_PRICES, 80, seed), stock=15, periods=4)
        policy = expected_revenue(env, env.chances)[1]
        scores = revenues(env, [policy])[0].scores()
        held.append(scores["lower"] < true_revenue(curve, env, policy) < scores["upper"])
        assert scores["upper"] < 2 * scores["lower"]
    assert np.mean(held) >= 0.9


def test_runs_of_good_and_bad_days_widen_the_interval():
    random = np.random.default_rng(0)
    prices, mood = np.repeat(random.choice(FIVE_PRICES, 20), 15), np.repeat(random.gamma(8, 1 / 8, 30), 10)
    table = pd.DataFrame({"price": prices, "sales": random.poisson(mood * 200 / prices)})
    alone, dated = (
        Pricing(data).demand.draws.means.std(axis=0).mean()
        for data in (table, table.assign(date=pd.date_range("2024-01-01", periods=300)))
    )
    assert dated > 1.3 * alone


def test_prices_that_were_never_asked_are_uncertain():
    with hl.collect_notes() as notes:
        demand = Pricing(past_sales(CURVES["cliff"], FIVE_PRICES, 2_000), prices=[6, 8, 12, 13.5]).demand
    spread = demand.draws.means.std(axis=0)
    assert spread[0] > 3 * spread[1] and spread[3] > 3 * spread[2] and "from 8 to 18" in notes[0]


@settings(max_examples=25)
@given(st.lists(st.tuples(st.integers(5, 40), st.integers(0, 30)), min_size=2, max_size=40), st.randoms())
def test_any_sales_give_a_sound_demand_in_any_order_or_a_clear_error(rows, random):
    tables = [pd.DataFrame(one, columns=["price", "sales"]) for one in (rows, random.sample(rows, len(rows)))]
    try:
        env, shuffled = (Pricing(table, keep_wild=True) for table in tables)
    except hl.InputError as error:
        assert "Sales rise" in str(error) or "two different prices" in str(error)
    else:
        np.testing.assert_array_equal(env.means, shuffled.means)
        np.testing.assert_allclose(env.chances.sum(axis=1), 1, atol=1e-6)
        assert set(env.prices) <= set(tables[0]["price"]) and env.means.max() <= 2 * 30


def test_the_commands_give_the_interval_the_picture_and_todays_price(cli):
    past_sales(CURVES["cliff"], FIVE_PRICES, 200).to_csv("sales.csv", index=False)
    problem = "pricing", "--data", "sales.csv", "--stock", 20, "--periods", 10, "--json"
    solved = cli("solve", *problem, "--plot", "prices.html").json
    trained = cli("train", "agent", *problem, "--steps", 500_000, "-o", "a.hop").json
    env = Pricing("sales.csv", stock=20, periods=10)
    truth = true_revenue(CURVES["cliff"], env, hl.solve(env).policy)
    for scores in (solved["metrics"], trained["metrics"], trained["baselines"]["optimal policy"]):
        assert scores["lower"] < truth < scores["upper"] and scores["standard_error"] > 1
    assert hl.solve(env).report().metrics == solved["metrics"] and solved["price"] == 15
    assert "Grey: past periods" in Path("prices.html").read_text()
    assert cli("predict", "a.hop", "--stock", 20, "--periods", 3).out.split() == [
        "periods_left,stock,price",
        "3,20,12",
    ]
    agent = hl.load("a.hop")
    assert hl.evaluate(agent).metrics == trained["metrics"]
    assert "lower" not in hl.evaluate(agent, curve=CURVES["cliff"]).metrics
    with pytest.raises(hl.InputError, match="trained with --stock 20"):
        hl.current_price(agent, 21, 3)
