"""Wild values in the histories of inventory, trading and pricing."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hoplearn as hl
from hoplearn.apps.trading.environment import PRICE
from hoplearn.envs.histories import read_history
from hoplearn.envs.resolve import make_env
from hoplearn.io.tables import read_table

RANDOM, DAYS = np.random.default_rng(0), pd.date_range("2024-01-01", periods=200)
PRICES = RANDOM.choice([10.0, 12, 15, 25], 200)
TABLES = {
    "inventory": pd.DataFrame({"date": DAYS, "demand": RANDOM.poisson(8, 200)}),
    "trading": pd.DataFrame({"date": DAYS, "close": 50 * np.exp(RANDOM.normal(0, 0.02, 200).cumsum())})[::-1],
    "pricing": pd.DataFrame({"price": PRICES, "sales": RANDOM.poisson(100 / PRICES)}),
}


def written(name, column, rows, value, folder):
    table = TABLES[name].astype({column: float}).reset_index(drop=True)
    table.loc[rows, column] = value
    table.to_csv(folder / "data.csv", index=False)
    return folder / "data.csv"


@pytest.mark.parametrize(
    ("name", "column", "rows", "value"),
    [
        ("inventory", "demand", [40], 999),
        ("inventory", "demand", [*range(40, 50)], 999),
        ("trading", "close", [40], 5_000),
        ("trading", "close", [40], 0.5),
        ("trading", "close", [199], 5_000),
        ("pricing", "sales", [40], 9_999),
        ("pricing", "price", [40], 0.12),
    ],
)
def test_a_wild_value_is_refused_with_its_line_unless_it_is_kept(name, column, rows, value, tmp_path):
    path = written(name, column, rows, value, tmp_path)
    with pytest.raises(hl.InputError, match=f"line {rows[0] + 2}: .*{value:g}.*keep_wild"):
        make_env(name, data=path)
    with hl.collect_notes() as notes:
        make_env(name, data=path, keep_wild=True)
    assert any(f"line {rows[0] + 2}," in note for note in notes)


@given(st.integers(0, 199), st.sampled_from([1e-6, 0.01, 0.1, 10, 100, 1e9]))
def test_a_slip_in_any_price_is_traced_to_its_own_row(row, factor):
    prices = TABLES["trading"].reset_index(drop=True)
    prices.loc[row, "close"] *= factor
    with pytest.raises(hl.InputError) as refusal:
        read_history(prices, PRICE)
    assert refusal.value.line == read_table(prices).lines[row]


def test_a_bulk_order_is_named_and_kept(tmp_path):
    with hl.collect_notes() as notes:
        env = make_env("inventory", data=written("inventory", "demand", [40], 100, tmp_path))
    assert env.history.values[40] == 100 and "line 42, demand is 100" in notes[0]


@pytest.mark.parametrize("name", TABLES)
def test_ordinary_histories_pass_without_a_word(name):
    with hl.collect_notes() as notes:
        make_env(name, data=TABLES[name])
    assert not notes
