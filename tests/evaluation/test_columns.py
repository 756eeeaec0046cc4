import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hoplearn import InputError
from hoplearn.evaluation.columns import TableEncoder
from hoplearn.evaluation.features import FeatureEncoder


def mixed_table(seed, size=400):
    rng = np.random.default_rng(seed)
    words = np.array(["rent", "food", "school", "crypto", "travel", "bills", "gifts", "房租"])
    return pd.DataFrame(
        {
            "amount": np.where(rng.random(size) < 0.1, np.nan, rng.lognormal(3, 1, size)),
            "age": rng.integers(20, 40, size),
            "mcc": rng.choice([5411, 5812, 6995, 6051, 4511], size),
            "region_code": rng.integers(1, 6, size),
            "opened": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 10**7, size), "s"),
            "memo": [" ".join(rng.choice(words, 5)) for _ in range(size)],
            "town": rng.choice(["New York", "Bonn"], size),
        }
    )


def test_each_column_is_taken_for_what_it_holds():
    encoder = TableEncoder.fit(mixed_table(0))
    assert set(encoder.numbers) == {"amount", "age", "mcc", "region_code", "opened"}
    assert set(encoder.categories) == {"mcc", "region_code", "opened", "town"}
    assert encoder.dates == ["opened"] and {"crypto", "房租"} <= set(encoder.words["memo"])


def test_flags_say_what_a_row_holds():
    table = mixed_table(0)
    encoder = TableEncoder.fit(table)
    row = table[:1].assign(
        mcc=6995.0, region_code=99, opened="2024-03-04 05:00", memo="CRYPTO, crypto!", town=None
    )
    raised = {encoder.flags[at][:2] for at in encoder.flags_of(row).indices}
    assert raised == {("mcc", "6995"), ("opened", "Monday"), ("opened", "00:00 to 06:00"), ("memo", "crypto")}


def test_dates_in_text_are_dates():
    table = mixed_table(0)
    written = table.assign(opened=table["opened"].astype(str))
    encoder = FeatureEncoder.fit(written)
    np.testing.assert_array_equal(encoder.transform(written), FeatureEncoder.fit(table).transform(table))
    with pytest.raises(InputError, match="'opened', 'soon' is not a date"):
        encoder.transform(table.assign(opened="soon"))


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(0, 1000))
def test_the_order_of_rows_and_columns_changes_nothing_and_measurements_come_back(seed):
    table = mixed_table(seed)
    encoder = FeatureEncoder.fit(table)
    shuffled = table.sample(frac=1, random_state=seed).sample(frac=1, axis=1, random_state=seed)
    encoded = encoder.transform(table)
    np.testing.assert_allclose(FeatureEncoder.fit(shuffled).transform(table), encoded, atol=1e-5)
    numbers = encoder.table.numbers_of(table)
    np.testing.assert_allclose(encoder.measurements(encoded)[:, : numbers.shape[1]], numbers, rtol=1e-4)
