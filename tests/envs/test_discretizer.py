import numpy as np
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st

from hoplearn.envs.discretizer import discretize, from_space
from hoplearn.envs.spaces import SpaceRecord, from_numbers, numbers

SPACE = spaces.Dict(
    card=spaces.Discrete(3, start=-1),
    pair=spaces.Tuple([spaces.MultiBinary([2]), spaces.MultiDiscrete([2, 4])]),
    speed=spaces.Box(-1, 1, (1,)),
)


@given(st.integers(0, 1000))
def test_a_state_index_is_the_position_in_the_product_of_the_fields(seed):
    SPACE.seed(seed)
    row, discretizer = numbers(SPACE, SPACE.sample()), from_space(SPACE, bins=4)
    indices = [int(row[0]) + 1, *row[1:5].astype(int), np.digitize(row[5], [-0.5, 0, 0.5])]
    assert discretize(discretizer.bins, row) == np.ravel_multi_index(indices, (3, 2, 2, 2, 4, 4))
    assert discretizer.n_states == 384
    assert np.array_equal(numbers(SPACE, from_numbers(SPACE, row)), row)


def test_a_description_gives_the_space_back():
    assert SpaceRecord.of(SPACE).build() == SPACE
