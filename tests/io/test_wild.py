"""Slips and sentinels are found, and honest long tails are left alone."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hoplearn.io.wild import find_wild

ORDINARY = {
    "ratings": lambda rng, n: rng.integers(1, 6, n),
    "speeds": lambda rng, n: rng.normal(60, 8, n).clip(3, 80),
    "counts": lambda rng, n: rng.poisson(rng.uniform(0, 40, n)),
}
HONEST = {
    **ORDINARY,
    "amounts": lambda rng, n: rng.lognormal(3, 2, n),
    "pareto": lambda rng, n: rng.pareto(1, n),
    "plays": lambda rng, n: rng.zipf(2, n),
    "returns": lambda rng, n: rng.standard_t(3, n),
    "rare revenue": lambda rng, n: (rng.random(n) < 0.01) * rng.lognormal(4, 1, n),
    "rare flag": lambda rng, n: rng.random(n) < 0.003,
    "votes": lambda rng, n: rng.choice([-1, 0, 1], n, p=[0.05, 0.25, 0.7]),
    "thumbs": lambda rng, n: rng.choice([-1, 1], n, p=[0.05, 0.95]),
    "closed at night": lambda rng, n: (rng.random(n) < 0.7) * rng.normal(100, 5, n),
    "standby and on": lambda rng, n: np.where(rng.random(n) < 0.1, 2000, 1) * rng.normal(1, 0.05, n),
}


@pytest.mark.parametrize("kind", HONEST)
def test_honest_columns_have_no_wild_values(kind):
    columns = [HONEST[kind](np.random.default_rng(seed), 200 * (1 + seed % 10)) for seed in range(100)]
    assert sum(find_wild(column.astype(float)).any() for column in columns) <= 1


@pytest.mark.parametrize("kind", ORDINARY)
@pytest.mark.parametrize(
    "cells", [[999], [65535, -9999], [1e30, 999], [-1] * 50, [255] * 50, [-999] * 200, [-1] * 50 + [65535]]
)
def test_slips_and_sentinels_are_found(kind, cells):
    values = np.concatenate([cells, ORDINARY[kind](np.random.default_rng(0), 1000), [np.nan]])
    assert np.flatnonzero(find_wild(values)).tolist() == list(range(len(cells)))


def test_rare_payments_and_fixed_costs_are_ordinary_amounts():
    rng = np.random.default_rng(0)
    clicks_and_sales = rng.choice([0.0, 1, 100], 50_000, p=[0.9, 0.099, 0.001])
    costs_and_sales = np.where(rng.random(1000) < 0.2, -1, rng.uniform(5, 50, 1000))
    assert not find_wild(clicks_and_sales, amounts=True).any()
    assert not find_wild(costs_and_sales, amounts=True).any()
    assert find_wild(np.append(clicks_and_sales, 99_999), amounts=True).sum() == 1


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.floats(-1e100, 1e100) | st.sampled_from([-1, 0, 1, 2, 999, np.nan]), max_size=80))
def test_the_order_of_rows_does_not_count_and_something_is_left(cells):
    values = np.array(cells, float)
    wild = find_wild(values)
    assert (find_wild(values[::-1]) == wild[::-1]).all()
    assert not wild.any() or np.isfinite(values[~wild]).any()


@pytest.mark.parametrize(("value", "n_wild"), [(-999, 7), (9999, 7), (999, 0), (-1000, 0)])
def test_a_usual_code_is_a_sentinel_among_amounts_too(value, n_wild):
    amounts = np.append(np.random.default_rng(0).uniform(-4, 30, 93), [value] * 7)
    assert find_wild(amounts, amounts=True).sum() == n_wild
