import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from hoplearn.evaluation.keys import combine, id_keys, is_known, number_keys, text_keys, window_keys


def test_keys_never_change_as_model_files_hold_them():
    assert combine([0]).tolist() == [0xE220A8397B1DCDAF]  # SplitMix64's first output for the seed 0.
    assert text_keys(["a"]).tolist() == [3405396810240292928]


def test_ids_that_join_have_one_key():
    assert id_keys(pd.Index([7, 8]))[0] == id_keys(pd.Index(["7"]))[0] != id_keys(pd.Index(["007"]))[0]


def test_a_row_of_numbers_is_known_by_its_values_and_their_places():
    keys = number_keys([[0.1, np.nan], [np.float32(0.1), -np.nan], [np.nan, 0.1], [0.0, 1], [-0.0, 1]])
    assert pd.factorize(keys)[0].tolist() == [0, 0, 1, 2, 2]


@given(st.integers(0, 10**6), st.integers(0, 300), st.sampled_from([0.1, 0.5]))
def test_any_long_slice_of_a_series_is_recognised_and_nothing_new_is(seed, start, chance):
    series = number_keys(np.random.default_rng(seed).random(1500) < chance)
    known = window_keys(series[:1000], 32)
    seen = is_known(window_keys(series[start:], 32), known)
    assert seen[: 1000 - start].all()
    assert not seen[1000 - start :].any()


def test_a_series_too_short_for_a_window_is_known_as_a_whole():
    series = number_keys([1, 2, 3])
    assert is_known(window_keys(series, 8), window_keys(series, 8)).all()
    assert not is_known(window_keys(series[::-1], 8), window_keys(series, 8)).any()
