from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hoplearn as hl
from hoplearn.apps.inventory.demand import DEMAND
from hoplearn.apps.trading.environment import PRICE
from hoplearn.envs.histories import History, learned_periods, read_history

DAYS = pd.date_range("2008-10-14", periods=600)
SPELLINGS = {
    "digits": lambda day: f"{day:%Y%m%d}",
    "unix milliseconds": lambda day: day.value // 10**6,
    "chinese": lambda day: f"{day.year}年{day.month}月{day.day}日",
    "mail": lambda day: f"{day:%a, %d %b %Y}",
}
SERIES = {
    "prices": lambda random: (20 * np.exp(random.normal(0, 0.01, 600).cumsum())).round(2),
    "weekly": lambda random: random.poisson(np.where(DAYS.day_of_week < 5, 1_000, 300)),
    "small": lambda random: random.poisson(3, 600),
    "sparse": lambda random: random.poisson(0.1, 600),
    "coin": lambda random: random.integers(2, size=600),
}
kinds, seeds = st.sampled_from(list(SERIES)), st.integers(0, 999)


def made_up(kind, seed, dated):
    values = SERIES[kind](np.random.default_rng(seed)).astype(float)
    return History(values, kind, DAYS.to_numpy() if dated else None)


@pytest.mark.parametrize("spell", SPELLINGS.values(), ids=SPELLINGS)
@pytest.mark.parametrize(
    ("quantity", "header"), [(PRICE, "when,close"), (PRICE, "日期,收盘"), (DEMAND, "when,sales")]
)
def test_newest_first_is_put_in_order_however_dates_are_spelled(tmp_path, spell, quantity, header):
    table = pd.DataFrame({"day": DAYS[:30].map(spell), "value": range(1, 31), "other": 7})
    table[::-1].to_csv(tmp_path / "f.csv", index=False, header=[*header.split(","), "other"])
    history = read_history(tmp_path / "f.csv", quantity)
    assert history.values.tolist() == list(range(1, 31)) and history.labels().equals(DAYS[:30])


def test_an_option_names_the_column_of_dates(cli):
    table = pd.DataFrame({"date": DAYS[0], "delivered": DAYS, "sales": made_up("small", 0, False).values})
    table[::-1].to_csv("f.csv", index=False)
    train = ("train", "agent", "inventory", "--data", "f.csv", "--steps", 100, "--json")
    assert "comes twice" in cli(*train).err
    assert cli(*train, "--time", "delivered", "-o", "a.hop").json["title"].endswith(f"to {DAYS[-1]:%Y-%m-%d}")
    assert "trained on all" in cli("evaluate", "a.hop", "f.csv").out


@pytest.mark.parametrize(
    ("weeks", "order"),
    [([4, 3, 2, 1], [3, 2, 1, 0]), ([51, 52, 1, 2], [0, 1, 2, 3]), ([2, 1, 2, 1], [0, 1, 2, 3])],
)
def test_numbered_periods_are_sorted_unless_their_numbers_start_again(weeks, order):
    assert read_history(pd.DataFrame({"week": weeks, "demand": range(4)}), DEMAND).values.tolist() == order


@given(st.lists(st.floats(0, 1e9), min_size=1, max_size=20), st.randoms())
def test_any_dated_history_is_read_back_in_order(values, random):
    rows = random.sample(range(len(values)), len(values))
    history = read_history(pd.Series(values, DAYS[: len(values)]).iloc[rows], DEMAND)
    assert read_history(history.to_dict(), DEMAND).values.tolist() == values


@given(kinds, seeds, st.booleans(), st.booleans(), st.integers(0, 200), st.sampled_from([1, 0.97, 100]))
def test_learned_periods_are_recognised_and_later_ones_are_not(kind, seed, was_dated, is_dated, start, unit):
    learned, given = made_up(kind, seed, was_dated)[:400], made_up(kind, seed, is_dated)
    given = replace(given, values=unit * given.values)
    assert learned_periods(given[start : start + 200], learned).all()
    np.testing.assert_array_equal(learned_periods(given[start:], learned), np.arange(start, 600) < 400)
    assert not learned_periods(given[400:], learned).any()


@pytest.mark.parametrize("seed", range(20))
def test_a_slice_with_a_handful_of_sales_and_no_dates_is_recognised(seed):
    history = History(np.random.default_rng(seed).poisson(0.03, 800).astype(float), "sales", None)
    assert learned_periods(history[50:90], history[:500]).all()
    np.testing.assert_array_equal(learned_periods(history[200:], history[:500]), np.arange(600) < 300)
    assert not learned_periods(history[500:], history[:500]).any()


@given(kinds, seeds, st.booleans())
def test_another_product_on_the_same_dates_is_new(kind, seed, dated):
    assert not learned_periods(made_up(kind, seed + 1, dated), made_up(kind, seed, dated)[:400]).any()


@pytest.mark.parametrize("week", [[5, 5, 5, 5, 9, 0, 0], [5]])
def test_a_standing_order_is_new_on_new_dates(week):
    history = History(np.resize(week, 600).astype(float), "sales", DAYS.to_numpy())
    assert learned_periods(history[100:], history[:280]).sum() == 180
    assert not learned_periods(history[280:560], history[:280]).any()


def test_corrections_dividends_and_other_labels_hide_nothing():
    learned = made_up("prices", 0, True)
    adjusted = (learned.values * np.where(np.arange(600) < 250, 0.93, 0.98)).round(2)
    corrected = np.where(np.arange(600) % 50 == 25, 1.0, learned.values)
    for copy in (
        replace(learned, values=adjusted)[100:400],
        replace(learned, values=corrected, dates=None)[100:400],
        replace(learned, dates=learned.dates + np.timedelta64(8, "h")),
        replace(learned, dates=None)[::-1],
    ):
        assert learned_periods(copy, learned).all()


def test_a_history_without_dates_is_noted(tmp_path):
    (tmp_path / "f.csv").write_text("demand\n3\n4\n")
    with hl.collect_notes() as notes:
        read_history(tmp_path / "f.csv", DEMAND)
    assert "taken as oldest first" in notes[0]
