import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from hoplearn.core.selection import largest


@given(st.lists(st.integers(-5, 5), max_size=40), st.integers(0, 12))
def test_largest_equals_sorting(numbers, most):
    values = np.array(numbers, float)
    positions = largest(values, most)
    assert len(set(positions)) == len(positions)
    assert sorted(values[positions], reverse=True) == sorted(values, reverse=True)[:most]


def test_largest_ends_among_values_that_do_not_compare():
    assert len(set(largest(np.resize([np.nan, 1, np.inf, np.nan, -np.inf], 50), 7))) == 7
