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


def test_a_loss_to_random_is_said_even_if_another_baseline_is_the_best():
    report = hl.evaluate(AlwaysLeft(), "corridor", episodes=10)
    assert "optimal policy" in report.verdict and "does not beat random" in report.notes[-1]


def test_the_report_names_what_was_trained():
    _, report = hl.train(hl.QLearning(algorithm="sarsa", random_state=0), "corridor", 5_000)
    assert report.details["algorithm"] == "sarsa"
    assert "Trained a table of 12 values by SARSA for 5,000 steps." in report.notes


class Quiz(gym.Env):
    """The right answer has to be learned for each of many cases."""

    observation_space, action_space = gym.spaces.Discrete(4), gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.case = int(self.np_random.integers(4))
        return self.case, {}

    def step(self, action):
        return self.case, float(action == 1), True, False, {}


def test_seeds_are_compared_on_the_same_fresh_episodes(monkeypatch):
    monkeypatch.setattr(hl.QLearning, "validation_score_", 1.0)
    _, report = hl.train(hl.QLearning(random_state=0, n_jobs=1), Quiz(), 6, seeds=5)
    scores = [part["mean_return"] for part in report.parts.values()]
    assert report.metrics["mean_return"] == max(scores) > scores[0] + 0.1


def test_seeds_of_a_known_model_are_compared_by_their_gap():
    agent, _ = hl.train(hl.QLearning(random_state=0, n_jobs=1), "FrozenLake-v1", 5_000, seeds=4)
    gaps = [hl.QLearning(random_state=seed).fit("FrozenLake-v1", 5_000).gap_ for seed in range(4)]
    assert agent.gap_ == min(gaps) < max(gaps)
