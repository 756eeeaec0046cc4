from pathlib import Path
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hoplearn as hl
from hoplearn.apps.trading.environment import Trading, scaled_returns

HERE = Path(__file__).parent
WALK = 100 * np.exp(np.random.default_rng(0).normal(0, 0.01, 4_000).cumsum())


def trade(prices, actions, **options):
    env = Trading(prices, short=True, keep_wild=True, **options)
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
    assert planted.verdict.startswith("In log return per period, the agent beats")
    assert abs(walk.details["timing_t"]) < 2 and "no better than chance" in walk.notes[0]


def test_prices_are_adjusted_and_put_in_order(tmp_path):
    dates = pd.date_range("2020-01-01", periods=200)
    pd.DataFrame({"Date": dates, "Close": 1.0, "Adj Close": WALK[:200]})[::-1].to_csv(
        tmp_path / "p.csv", index=False
    )
    np.testing.assert_allclose(Trading(tmp_path / "p.csv").data, Trading(WALK[:200]).data)
    numbered = pd.DataFrame({"day": range(200), "price": WALK[:200]})[::-1]
    np.testing.assert_allclose(Trading(numbered).data, Trading(WALK[:200]).data)


def test_a_wrapped_market_is_said_not_to_be_held_out():
    env = gym.wrappers.RecordEpisodeStatistics(Trading(WALK[:100]))
    assert "not held out" in hl.evaluate(hl.QLearning(random_state=0).fit(env, 10), env, 1).notes[0]


@pytest.mark.parametrize("name", ["plain_prices.csv", "tushare.csv", "yf_one.csv"])
def test_exports_of_the_same_prices_give_the_same_back_test(cli, name):
    report = cli("train", "agent", "trading", "--data", HERE / name, "--steps", 1_000, "--json").json
    assert report["baselines"]["buy and hold"]["total_return"] == pytest.approx(0.1365, abs=5e-5)


def test_a_ruined_short_seller_stops_trading():
    prices = np.append(np.full(190, 10.0), np.full(10, 30.0))
    short_seller = SimpleNamespace(predict=lambda observation, action_mask: 2)
    report = hl.evaluate(short_seller, "trading", data=prices, short=True, fee=0)
    assert (report.metrics["total_return"], report.metrics["trades"]) == (-2, 1)
    assert report.baselines["buy and hold"]["total_return"] == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("close\n4\n0\n", "line 3: close is 0"),
        ("date,open,volume\n2024-01-01,4,9\n", "Name one with --column"),
    ],
)
def test_bad_files_are_refused(tmp_path, text, message):
    (tmp_path / "f.csv").write_text(text)
    with pytest.raises(hl.InputError, match=message):
        Trading(tmp_path / "f.csv")


def test_a_later_file_is_back_tested_on_its_adjusted_close():
    agent, _ = hl.train(
        hl.QLearning(random_state=0), "trading", 100, data=pd.DataFrame({"Close": WALK[:100]})
    )
    later = pd.DataFrame({"Close": WALK[100:200], "Adj Close": WALK[200:300]})
    assert hl.evaluate(agent, data=later).title.startswith("Trading Adj Close")


def test_buying_after_a_fall_shows_no_skill_on_random_walks():
    contrarian = SimpleNamespace(predict=lambda observation, action_mask: int(observation[2] < 0))
    walks = 100 * np.exp(np.random.default_rng(0).normal(0, 0.01, (60, 200)).cumsum(axis=1))
    statistics = [hl.evaluate(contrarian, "trading", data=walk).details["timing_t"] for walk in walks]
    assert np.mean(statistics) < 0.3


def test_todays_position_from_a_brokers_file(cli):
    drift = np.repeat(np.random.default_rng(1).choice([-0.005, 0.005], 50), 40)
    prices = pd.Series(
        50 * WALK[:2_000] * np.exp(drift.cumsum()), pd.bdate_range("2015-01-01", periods=2_000)
    )
    agent = hl.QLearning(random_state=0).fit("trading", 200_000, data=prices, fee=0.003)
    agent.save("a.hop")
    for change, position, order in ((0.01, "long", "buy"), (-0.01, "flat", "none")):
        latest = (prices[-100:] * np.exp(change * np.arange(100))).round(2)
        export = {
            "Date": latest.index.strftime("%m/%d/%Y"),
            "Close": 1,
            "Adj Close": latest.map("{:,}".format),
        }
        pd.DataFrame(export)[::-1].to_csv("latest.csv", index=False)
        (row,) = cli("predict", "a.hop", "latest.csv", "--position", "flat", "--json").json["results"]
        assert (row["price"], row["position"], row["order"]) == (latest.iloc[-1], position, order)
        assert hl.current_position(agent, latest, "flat").tolist() == [latest.index[-1], *[*row.values()][1:]]

    observed, held = scaled_returns(prices.to_numpy()), 0
    for returns in observed[20:]:
        before, held = held, agent.predict(np.append(returns, held))
    assert hl.current_position(agent, prices)[["held", "position"]].tolist() == [
        ["flat", "long"][at] for at in (before, held)
    ]
    Path("seen.csv").write_text("return_1,return_5,return_20,position\n1,1,1,0\n")
    assert cli("predict", "a.hop", "seen.csv").out.split()[-1] == "1,1,1,0,long"
    for wrong, message in ((prices[:20], "last 21 prices"), (prices[::5], "7 days apart")):
        with pytest.raises(hl.InputError, match=message):
            hl.current_position(agent, wrong)
