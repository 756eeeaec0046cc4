import gymnasium as gym
import networkx as nx
import pytest

import hoplearn as hl
from hoplearn.envs.resolve import make_env


class AlwaysLeft:
    def predict(self, observation, action_mask=None):
        return 0


def test_an_episode_that_never_ends_is_capped_and_reported():
    report = hl.evaluate(AlwaysLeft(), "corridor", episodes=3, max_steps=40)
    assert (report.metrics["mean_steps"], report.details["capped"]) == (40, 3)
    assert report.details["gap"] == pytest.approx(0.9**4)
    assert any("cap of 40 steps" in note for note in report.notes)
    assert report.baselines["optimal policy"]["mean_return"] == 1


def test_a_time_limit_is_no_cap():
    report = hl.evaluate(AlwaysLeft(), "MountainCar-v0", episodes=2)
    assert (report.metrics["mean_return"], report.details["capped"]) == (-200, 0)
    assert report.baselines["random"]["mean_return"] == -200


def test_a_wrapper_around_the_agents_game_is_honoured():
    agent = hl.QLearning(random_state=0).fit("corridor", 5_000)
    doubled = gym.wrappers.TransformReward(make_env("corridor"), lambda reward: 2 * reward)
    assert hl.evaluate(agent, doubled, episodes=2).metrics["mean_return"] == 2


def test_the_wrong_environment_is_refused():
    agent = hl.QLearning(random_state=0).fit("maze", 1_000, data=nx.path_graph("abc"), goal="c")
    assert hl.evaluate(agent, "maze").details["gap"] == 0
    for env, options in (("Taxi-v4", {}), ("maze", {"data": nx.path_graph("cba")})):
        with pytest.raises(hl.InputError, match="Wrong environment"):
            hl.evaluate(agent, env, **options)
