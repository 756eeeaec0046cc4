"""Invoice lines give the periods that a table with a row per day would."""

import numpy as np
import pandas as pd
import pytest

import hoplearn as hl
from hoplearn.apps.pricing.sales import read_sales

DAYS = pd.date_range("2024-01-01", periods=840)
DAYS = DAYS[DAYS.day_of_week < 6]


def invoice_lines(means, product="A100", n_days=12):
    """Return a line per unit sold, with another price every few days, and the table of those days."""
    random = np.random.default_rng(0)
    prices = np.resize(np.repeat(list(means), n_days), len(DAYS))
    days = pd.DataFrame({"date": DAYS, "price": prices, "sales": random.poisson([*map(means.get, prices)])})
    sold = days.loc[days.index.repeat(days["sales"])]
    times = sold["date"] + pd.to_timedelta(random.integers(480, 1_080, len(sold)), "min")
    lines = {"StockCode": product, "Quantity": 1, "InvoiceDate": times, "UnitPrice": sold["price"]}
    return pd.DataFrame(lines).assign(Sales=sold["price"]), days


def means_of(table, **options):
    sales, _ = read_sales(table, **options)
    return pd.Series(sales.units).groupby(sales.prices).mean().to_dict()


@pytest.mark.parametrize("n_days", [6, 12])
@pytest.mark.parametrize("means", [{10: 20, 12: 15, 15: 0.3}, {10: 0.9, 12: 0.6, 15: 0.3}])
def test_days_without_sales_count_at_their_price_and_sundays_do_not(means, n_days):
    lines, days = invoice_lines(means, n_days=n_days)
    assert means_of(lines[::-1]) == pytest.approx(means_of(days), rel=0.02, abs=0.05)


def test_days_that_sold_out_and_promotions_do_not_bias_the_demand():
    _, days = invoice_lines({10: 12, 12: 8, 15: 4})
    stock = np.random.default_rng(1).choice([0, 8, 12, 30], len(days))
    is_promoted = (days["price"] == 10) & (days.index % 2 == 0)
    sold = np.minimum(days["sales"] * (1 + is_promoted), stock)
    seen = days.assign(sales=sold, on_promotion=is_promoted)
    for marked in (seen.assign(sold_out=sold == stock), seen.assign(closing_stock=stock - sold)):
        assert means_of(marked) == pytest.approx(means_of(days[~is_promoted & (stock > 0)]), rel=0.03)
    assert means_of(days.assign(promo=days["price"] < 15)) == means_of(days)


def test_cancelled_lines_are_no_sales():
    lines, _ = invoice_lines({10: 3, 12: 2})
    both = pd.concat([lines.assign(Status="Paid"), lines[::3].assign(Status="Cancelled")])
    assert means_of(both) == means_of(lines)


def test_a_price_that_sold_nothing_does_not_lower_its_neighbours():
    lines, days = invoice_lines({10: 8, 12: 6, 18: 0})
    both = pd.concat([lines, invoice_lines({3: 9}, "B200")[0]])
    with hl.collect_notes() as notes:
        assert means_of(both, product="A100") == pytest.approx(means_of(days[days["price"] < 18]), rel=0.01)
    assert any("in gaps too long" in note for note in notes)
    with pytest.raises(hl.InputError, match="no product 'C'. It has"):
        read_sales(both, product="C")


def test_discounts_gifts_and_returns_leave_the_price_of_the_day():
    rows = [(1, 2, 10), (1, 1, 10), (1, 24, 8.5), (1, 1, 0), (2, 3, 12), (2, 2, 12), (2, -1, 10), (3, 1, 12)]
    lines = pd.DataFrame(rows, columns=["date", "quantity", "price"])
    sales, _ = read_sales(lines.assign(date=DAYS[lines["date"]]))
    assert (sales.prices.tolist(), sales.units.tolist()) == ([10, 12, 12], [27, 4, 1])


def test_two_prices_on_each_day_are_two_periods():
    table = pd.DataFrame({"date": DAYS[:20].repeat(2), "price": [10, 12] * 20, "sales": [5, 3] * 20})
    assert means_of(table) == {10: 5, 12: 3}


def test_weeks_without_stock_are_left_out():
    lines, days = invoice_lines({10: 3, 12: 2})
    stocked = lines[~lines["InvoiceDate"].between("2024-06-05", "2024-08-05")]
    both = pd.concat([stocked, invoice_lines({3: 9}, "B200")[0]])
    assert means_of(both, product="A100") == pytest.approx(means_of(days), rel=0.03)


@pytest.mark.parametrize("name", ["Amount", "item-price", "Revenue"])
def test_the_totals_of_lines_are_divided_by_their_units(name):
    lines = invoice_lines({9.99: 4, 12.5: 3})[0][["InvoiceDate", "UnitPrice"]].reset_index(drop=True)
    lines["qty"] = np.random.default_rng(0).choice([1, 2, 3, -1], len(lines), p=[0.5, 0.3, 0.19, 0.01])
    totals = lines.drop(columns="UnitPrice").assign(**{name: (lines["UnitPrice"] * lines["qty"]).round(2)})
    assert means_of(totals) == means_of(lines)


def test_revenue_is_a_total_even_if_no_price_recurs():
    assert means_of(pd.DataFrame({"revenue": [40, 33, 24], "qty": [4, 3, 2]})) == {10: 4, 11: 3, 12: 2}
