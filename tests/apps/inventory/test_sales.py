import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hoplearn as hl
from hoplearn.apps.inventory.environment import Inventory
from hoplearn.apps.inventory.sales import read_sales
from hoplearn.apps.inventory.stock import read_stock

DAYS = pd.date_range("2024-01-01", periods=364)
LINE = st.tuples(st.integers(0, 10 * 24 * 60), st.sampled_from(["007", "NA", "b"]), st.integers(-2, 3))


@given(st.lists(LINE, min_size=1, max_size=30))
def test_invoice_lines_are_summed_by_day_and_product(drawn):
    minutes, products, quantities = zip(*drawn, strict=True)
    times = DAYS[0] + pd.to_timedelta(minutes, "min")
    rows = pd.DataFrame({"InvoiceDate": times, "StockCode": products, "Quantity": quantities, "Sales": 9.5})
    sales = read_sales(rows, period="day")
    totals = rows.groupby([times.normalize(), "StockCode"])["Quantity"].sum().clip(0).unstack(fill_value=0)
    assert sales.products == list(totals) and sales.values.sum() == totals.sum(axis=None)
    np.testing.assert_array_equal(sales.by_product, totals.reindex(sales.labels(), fill_value=0))


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("rate", "size"), [(0.05, 1), (0.3, 1), (0.3, 50), (2, 1)])
def test_days_without_sales_are_zero_for_a_slow_product(seed, rate, size):
    full = np.trim_zeros(pd.Series(size * np.random.default_rng(seed).poisson(rate, 364), DAYS))
    assert read_sales(full[full > 0]).values.tolist() == full.tolist()


@pytest.mark.parametrize(
    ("column", "kept", "cancelled"),
    [("Order Status", "Shipped", "Canceled"), ("Cancelled at", None, "2024-02-01"), ("is_void", "No", "Yes")],
)
def test_cancelled_rows_and_a_credited_bulk_order_are_no_sales(column, kept, cancelled):
    sold = pd.DataFrame({"date": DAYS[:30].repeat(2), "qty": [2, 3] * 30, column: kept})
    void = pd.DataFrame({"date": DAYS[[3, 8, 9, 40]], "qty": [4, 6, -6, 1], column: cancelled})
    bulk = pd.DataFrame({"date": DAYS[[10, 12]], "qty": [500, -500], column: kept})
    assert read_sales(pd.concat([sold, void, bulk])).values.tolist() == [5] * 30


def test_a_reversal_is_a_return_and_a_count_of_cancellations_is_no_flag():
    rows = pd.DataFrame({"date": DAYS[[0, 0, 0, 1]], "qty": [2, 3, -3, 4], "cancelled": [0, 1, 0, 2]})
    assert read_sales(rows.assign(status=["ok", "ok", "cancelled", "ok"])).values.tolist() == [2, 4]


def test_weekends_and_holidays_of_a_busy_shop_are_closed():
    days = DAYS[DAYS.day_of_week < 5].delete([20, 100, *range(150, 160)])
    with hl.collect_notes() as notes:
        sales = read_sales(pd.Series(np.random.default_rng(0).poisson(30, len(days)), days))
    assert sales.labels().equals(days) and "closed in 114 days" in notes[0]


@pytest.mark.parametrize(("period", "totals"), [("week", [7] * 10), ("month", [29])])
def test_a_period_that_is_covered_in_part_is_left_out(period, totals):
    assert read_sales(pd.Series(1, DAYS[9:-276]), period=period).values.tolist() == totals


@pytest.mark.parametrize(
    ("frequency", "period"), [("h", "hour"), ("W", "week"), ("2W", "week"), ("ME", "month"), ("QS", "month")]
)
def test_a_file_keeps_its_own_periods(frequency, period):
    sales = read_sales(pd.Series(range(1, 31), pd.date_range("2020", periods=30, freq=frequency)))
    assert (sales.period, sales.values.tolist()) == (period, list(range(1, 31)))


def test_products_are_found_by_their_values_or_by_several_columns():
    rows = pd.MultiIndex.from_product([DAYS[:3], ["a", "b"]], names=["date", "ware"]).to_frame(index=False)
    assert read_sales(rows.assign(menge=1)).products == ["a", "b"]
    assert read_sales(rows.assign(sku=["a b", "a\xa0b"] * 3, menge=1)).products == ["a b"]
    both = read_sales(rows.assign(store="x", menge=1), product_column=["store", "ware"])
    assert both.products == ["x / a", "x / b"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("demand\n4\n-2\n", "line 3: demand is -2"),
        ("fish,lamb\n4,5\n", "'fish', 'lamb'. Name one with --column"),
        ("sku,qty\na,4\nb,5\n", "only with their dates"),
        ("demand\n4\n5\n", "too few"),
    ],
)
def test_bad_files_are_refused(tmp_path, text, message):
    (tmp_path / "f.csv").write_text(text)
    with pytest.raises(hl.InputError, match=message):
        Inventory(tmp_path / "f.csv")


@pytest.mark.parametrize(
    "slips", [["2042-01-09"], ["1970-01-01"] * 3, ["2014-01-09", "2024-12-09", "2042-01-09"]]
)
def test_a_mistyped_year_adds_no_years_without_sales(slips):
    rows = pd.DataFrame({"date": DAYS[:40].repeat(2).append(pd.DatetimeIndex(slips)), "qty": 2})
    with hl.collect_notes() as notes:
        assert read_sales(rows).values.tolist() == [4] * 40
    assert any(slips[0] in note for note in notes)


@pytest.mark.parametrize("column", ["UnitPrice", "InvoiceNo", "Order number"])
def test_a_price_or_an_invoice_number_is_not_taken_as_the_demand(column):
    with pytest.raises(hl.InputError, match="none of the columns .* holds the demand"):
        read_sales(pd.DataFrame({"date": DAYS[:30], column: [7, 3, 5] * 10}))


def test_products_that_differ_only_in_case_are_named():
    with hl.collect_notes() as notes:
        read_sales(pd.DataFrame({"date": DAYS[:4], "sku": ["A100", "a100"] * 2, "qty": 1}))
    assert any("'A100' and 'a100' differ only in case" in note for note in notes)


@pytest.mark.parametrize(
    ("columns", "position"),
    [
        ({"Safety stock": 90, "Current qty": 4}, 4),
        ({"Days of stock": 90, "Stock value": 70, "Units": 4}, 4),
        ({"Min stock": 90, "Closing stock": 4, "Shelf": 7}, 4),
        ({"on_hand": 4, "PO number": 450012, "Last ordered": 60}, 4),
        ({"on_hand": -4, "Open PO": 9, "Backorders": 2}, 7),
    ],
)
def test_only_units_on_hand_on_order_and_owed_make_todays_position(columns, position):
    env = Inventory(np.arange(40) % 3)
    assert read_stock(pd.DataFrame([columns]), env.history, env.demand, False).positions.tolist() == [
        position
    ]
