from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hoplearn as hl
from hoplearn.apps.inventory.sales import DEMAND
from hoplearn.apps.trading.environment import PRICE
from hoplearn.envs.histories import History, read_history
from hoplearn.envs.overlap import learned_periods

DAYS = pd.date_range("2008-10-14", periods=600)
SPELLINGS = {
    "digits": lambda day: f"{day:%Y%m%d}",
    "day first digits": lambda day: f"{day:%d%m%Y}",
    "month first, as a number": lambda day: int(f"{day:%m%d%Y}"),
    "day first with hours": lambda day: f"{day:%d%m%Y%H}",
    "sas": lambda day: f"{day:%d%b%Y}",
    "sas with a time": lambda day: f"{day:%d%b%Y:%H:%M:%S}".upper(),
    "underscores": lambda day: f"{day:%Y_%m_%d}",
    "korean": lambda day: f"{day.year}년 {day.month}월 {day.day}일",
    "korean with dots": lambda day: f"{day.year}. {day.month}. {day.day}.",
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
    assert "1 periods of sales are too few" in cli(*train).err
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


def demand_at(times, name="date", **options):
    return read_history(pd.DataFrame({name: times, "demand": range(len(times))}), DEMAND, **options)


def test_digits_that_may_start_with_the_day_or_the_month_are_asked_about():
    dates = ["01022022", "02012022"]
    with pytest.raises(hl.InputError, match="--day-first"):
        demand_at(dates)
    assert demand_at(dates, day_first=True).values.tolist() == [1, 0]
    assert demand_at(dates, day_first=False).values.tolist() == [0, 1]


@pytest.mark.parametrize("spelling", ["%d%m%y", "%m%d%y", "%m%Y", "%m.%Y"])
def test_numbers_that_would_scramble_the_rows_are_refused(spelling):
    with pytest.raises(hl.InputError, match="neither a step number nor a full date"):
        demand_at(pd.date_range("2010-01-01", periods=60, freq="32D").strftime(spelling))


@pytest.mark.parametrize(
    "times", [[202402, 202311, 202312, 202401], ["2024M02", "2023M11", "2023M12", "2024M01"]]
)
def test_months_after_their_year_give_the_order(times):
    assert demand_at(times).values.tolist() == [1, 2, 3, 0]


@pytest.mark.parametrize(
    ("name", "times"), [("date", ["II-2023", "I-2023"]), ("week", ["W1 2024", "W52 2023"])]
)
def test_times_that_cannot_be_read_are_refused(name, times):
    with pytest.raises(hl.InputError, match=f"{times[0]}.* is not a date"):
        demand_at(times, name)


@pytest.mark.parametrize(("env", "column"), [("inventory", "demand"), ("trading", "close")])
def test_a_split_that_cuts_the_time_is_followed(env, column):
    values, marks = np.random.default_rng(0).poisson(20, 600), np.repeat(["train", "test"], [530, 70])
    rows = pd.DataFrame({"date": DAYS, column: values})
    for given_as in ({"data": rows.assign(split=marks)[::-1]}, {"data": rows, "split": marks}):
        agent, report = hl.train(hl.QLearning(random_state=0), env, steps=500, **given_as)
        assert report.details["periods"] == 70
        assert hl.evaluate(agent, data=rows).details["scored_rows"] == 70
    with pytest.raises(hl.InputError, match="must be the latest"):
        hl.train(hl.QLearning(), env, data=rows.assign(split=marks[::-1]))


def test_the_splits_of_a_stock_are_not_a_split_of_the_rows():
    assert read_history(pd.DataFrame({"close": [4, 2], "split": [1, 2]}), PRICE).first_test is None


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "America/New_York"])
def test_daily_prices_keep_the_dates_of_their_own_time_zone(zone):
    prices = pd.DataFrame({"Date": DAYS.tz_localize(zone).astype(str), "Close": 10.0})
    assert read_history(prices, PRICE).labels().equals(DAYS)


@pytest.mark.parametrize("form", ["2024-W{:02}", "2024W{}"])
def test_numbered_weeks_are_never_read_backwards(form):
    weeks = pd.DataFrame({"Week": [form.format(week) for week in range(1, 31)], "demand": np.arange(30) + 50})
    assert read_history(weeks, DEMAND).values[0] == 50
    with pytest.raises(hl.InputError, match="not a date"):
        read_history(weeks[::-1], DEMAND)
