from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import hoplearn as hl
from hoplearn.envs import REGISTERED
from hoplearn.envs.record import EnvironmentRecord
from hoplearn.envs.resolve import defaults_for, make_env


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", [name for name in REGISTERED if name != "delivery"])
def test_registered_environments_pass_the_checker_and_are_rebuilt(name):
    env = gym.make(f"hoplearn.envs:hoplearn/{REGISTERED[name].partition(':')[2]}-v0")
    check_env(env.unwrapped)
    again = EnvironmentRecord.of(env).rebuild()
    assert np.array_equal(env.reset(seed=3)[0], again.reset(seed=3)[0])
    assert np.array_equal(env.unwrapped.data, again.unwrapped.data)
    assert len(again.observation_names) == again.observation_size


@pytest.mark.parametrize(
    ("env", "options", "message"),
    [
        ("flapy", {}, "Did you mean 'flappy'"),
        ("no_such_package:Thing-v0", {}, "no_such_package"),
        ("corridor", {"goal": "a"}, "no option 'goal'"),
        ("corridor", {"cells": 1}, "at least 2"),
        ("FrozenLake-v1", {"ice": True}, "ice"),
        (3, {}, "not a int"),
    ],
)
def test_bad_environments_are_named(env, options, message):
    with pytest.raises(hl.InputError, match=message):
        make_env(env, **options)


def test_the_default_algorithm_follows_the_observations():
    names = ["flappy", "Taxi-v4", "Blackjack-v1", "Pendulum-v1", "delivery"]
    assert [defaults_for(make_env(name)).algorithm for name in names] == ["q", "q", "q", "dqn", "dqn"]


def test_an_mdp_may_stand_for_another_environment_but_two_others_are_told_apart():
    corridor = make_env("corridor")
    described, doors = make_env(corridor.model()), hl.Graph.from_edges(["a"], ["b"])
    assert EnvironmentRecord.of(described).rebuild(corridor) is corridor
    assert EnvironmentRecord.of(corridor).rebuild(described) is described
    with pytest.raises(hl.InputError, match="Wrong environment"):
        EnvironmentRecord.of(make_env("corridor", cells=2)).rebuild("maze", data=doors, goal="b")


def test_a_record_never_imports_what_it_names():
    recorded = replace(EnvironmentRecord.of(make_env("CartPole-v1")), name="this:Zen-v0")
    with pytest.raises(hl.InputError, match="Name it again"):
        recorded.rebuild()


def test_a_record_keeps_options_and_time_limits():
    again = EnvironmentRecord.of(gym.make("FrozenLake-v1", is_slippery=False, max_episode_steps=7)).rebuild()
    assert again.spec.max_episode_steps == 7
    assert len(again.unwrapped.P[0][0]) == 1


def test_an_edited_table_is_not_mistaken_for_the_original():
    env = gym.make("FrozenLake-v1")
    env.unwrapped.P[0][0] = [(1.0, 15, 1.0, True)]
    with pytest.raises(hl.InputError, match="Name it again"):
        EnvironmentRecord.of(env).rebuild()
