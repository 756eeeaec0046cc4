"""New rows that are unlike the training data are named, and ordinary ones are not."""

import numpy as np
import pandas as pd
import pytest

import hoplearn as hl
from hoplearn.evaluation.features import FeatureEncoder
from hoplearn.evaluation.ranges import TrainingRanges


def customers(n_rows, seed):
    rng = np.random.default_rng(seed)
    columns = {
        "amount": rng.lognormal(3, 1.2, n_rows),
        "refund": (rng.random(n_rows) < 0.2) * rng.lognormal(3, 1, n_rows),
        "age": rng.normal(40, 10, n_rows),
        "optional": np.where(rng.random(n_rows) < 0.7, np.nan, rng.random(n_rows)),
        "town": rng.choice(["Oslo", "Rome", "Bern"], n_rows),
    }
    return pd.DataFrame(columns, [f"c{row}" for row in range(n_rows)])


ENCODER = FeatureEncoder.fit(customers(1000, 0))


def notes_on(table, encoder=ENCODER):
    with hl.collect_notes() as notes:
        encoder.transform(table)
    return notes


@pytest.mark.parametrize("n_rows", [0, 1, 3, 10, 500])
def test_ordinary_rows_get_no_note(n_rows):
    assert not any(notes_on(customers(n_rows, seed)) for seed in range(1, 15))


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("amount", lambda column: column * 100),
        ("amount", lambda column: column / 100),
        ("refund", lambda column: column * 100),
        ("age", lambda column: column + 30),
        ("age", lambda column: column * 0),
        ("age", lambda column: column * np.nan),
        ("town", lambda column: column + " East"),
    ],
)
def test_a_changed_column_is_named(name, change):
    table = customers(60, 1)
    (found,) = notes_on(table.assign(**{name: change(table[name])}))
    assert [column for column in table if repr(column) in found] == [name]


def test_a_wild_cell_is_named_and_leaves_the_other_rows_as_they_were():
    table = customers(1000, 0)
    table.loc["c7", "age"] = 1e12
    encoder = FeatureEncoder.fit(table)
    assert "'age' is 1e+12 in row 'c7'" in notes_on(table, encoder)[0]
    np.testing.assert_allclose(encoder.transform(table[8:]), ENCODER.transform(table[8:]), atol=0.01)


def test_a_flag_that_alternates_is_kept_in_a_long_table():
    flags = pd.DataFrame({"flag": np.arange(100_002) % 2})
    assert FeatureEncoder.fit(flags).transform(flags[:2]).tolist() == [[-1], [1]]


@pytest.mark.parametrize("spread", [0.1, 1, 2])
def test_a_signed_column_in_larger_units_is_named(spread):
    random = np.random.default_rng(0)
    old, new = random.normal(size=(2, 200)) * random.lognormal(0, spread, (2, 200))
    ranges = TrainingRanges.fit([("balance", old)])
    with hl.collect_notes() as notes:
        ranges.check([("balance", new)])
        assert not any("Check the units" in sentence for sentence in notes)
        ranges.check([("balance", new / 100)])
    assert "may be wrong: 'balance'" in notes[-1]
