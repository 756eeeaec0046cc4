import numpy as np
import pandas as pd
import pytest

import hoplearn as hl
from hoplearn.apps.pricing.benchmark import PricingBenchmark
from hoplearn.apps.pricing.environment import Pricing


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
    assert (len(offered), offered[0], offered[-1]) == (12, 0.002, 0.009)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("price,sales\n4,1\n0,5\n", "line 3: The price 0"),
        ("price,sales\n4,1\n5,-5\n", "line 3: The sales figure -5"),
        ("price,weather\n4,dry\n", "holds the sales. Name it with --column"),
        ("price,sales\n4,1\n5,9\n", "Sales rise with the price"),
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
