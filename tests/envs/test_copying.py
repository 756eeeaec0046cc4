"""Copies stand in for a user's environment only where they play as it does."""

import threading

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import hoplearn as hl
from hoplearn.envs.batch import episode_seeds, make_copies
from hoplearn.envs.copying import copies_play_alike, is_as_made, plays_alike_in_workers
from hoplearn.rl.rollout import BatchPolicy, rollout

MOVES = [-1, 1]
BOARD = {"position": 0}
visits = 0


class Walk(gym.Env):
    """Twelve steps along a line, each paying `pay()`. Random play does not reach position 12."""

    observation_space, action_space = gym.spaces.Box(-20, 20, (1,)), gym.spaces.Discrete(2)
    fee = 0

    def __init__(self, gain=1.0):
        self.gain, self.position = gain, np.zeros(1, np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position[:], self.steps = 0, 0
        return self.observe(), {}

    def step(self, action):
        self.position += MOVES[action]
        self.steps += 1
        return self.observe(), self.pay(), self.steps == 12, False, {}

    def observe(self):
        return self.position.copy()

    def pay(self):
        return self.gain * self.position[0] - self.fee + self.np_random.random()


class Remade(Walk, gym.utils.EzPickle):
    def __init__(self):
        Walk.__init__(self)
        gym.utils.EzPickle.__init__(self)
        self.prize = 0

    def pay(self):
        return super().pay() + self.prize * (self.position[0] == 12)


class Engine(Walk):
    """Like a physics engine, a library's object keeps a counter that no reset clears and play never reads."""

    def __init__(self):
        super().__init__()
        self.solver = scipy.sparse.csr_array([[1.0]])

    def step(self, action):
        self.solver.data += 1
        return super().step(action)


class SharedBuffer(Walk):
    buffer = np.zeros(1, np.float32)

    def observe(self):
        self.buffer[:] = self.position
        return self.buffer


class Viewing(Walk):
    def __init__(self):
        super().__init__()
        self.view = self.position[:]

    def observe(self):
        return self.view.copy()


class GlobalBoard(Walk):
    def pay(self):
        before, BOARD["position"] = BOARD["position"] * (self.steps > 1), float(self.position[0])
        return before


class CountsRareVisits(Walk):
    def pay(self):
        global visits
        if self.position[0] == 12:
            visits += 1
        return 1.0


class Curriculum(Walk):
    episodes = 0

    def pay(self):
        self.episodes += self.steps == 1
        return float(self.episodes < 1_000)


class Drawing(Walk):
    def __init__(self, draw):
        super().__init__()
        self.draw, self.random, self.rows = draw, np.random.default_rng(0), list(range(10_000))

    def pay(self):
        return self.draw(self)


def changed(env, **attributes):
    vars(env.unwrapped).update(attributes)
    return env


def closing_over_the_original(reward):
    base = Walk()
    return gym.wrappers.TransformReward(base, lambda _: reward(base))


def closing_over_a_part():
    base = Walk()
    position = base.position
    return gym.wrappers.TransformReward(base, lambda _: float(position[0] == 12))


REPEATABLE = {
    "closure": lambda: closing_over_the_original(lambda base: float(base.position[0])),
    "closure that shows only at the goal": lambda: closing_over_the_original(
        lambda base: float(base.position[0] == 12)
    ),
    "closure over a part": closing_over_a_part,
    "attribute that pickling drops": lambda: changed(Remade(), gain=3.0),
    "attribute that shows only at the goal": lambda: changed(Remade(), prize=50),
    "shared buffer": SharedBuffer,
    "view of an array": Viewing,
    "global state": GlobalBoard,
    "global that is seldom written": CountsRareVisits,
    "memory of earlier episodes": Curriculum,
    "lock": lambda: changed(Walk(), lock=threading.Lock()),
}
RIGHT = BatchPolicy(lambda rows, masks: (rows[:, 0] >= 0).astype(int))


@pytest.mark.parametrize("make", REPEATABLE.values(), ids=REPEATABLE)
def test_where_copies_would_differ_the_scores_are_those_of_a_plain_loop(make):
    env, returns = make(), []
    assert not copies_play_alike(env)
    for seed in episode_seeds(0, 4).tolist():
        env.reset(seed=seed)
        returns.append(sum(env.step(1)[1] for _ in range(12)))
    np.testing.assert_allclose(rollout(env, RIGHT, 4, 0).returns, returns, rtol=1e-6)


@pytest.mark.parametrize(
    "draw",
    [
        lambda env: np.random.random(),
        lambda env: env.random.random(),
        lambda env: env.random.random() if env.position[0] == 12 else 0,
        lambda env: env.rows.pop(),
    ],
)
def test_episodes_differ_wherever_an_environment_gets_its_draws(draw):
    env = Drawing(draw)
    assert len(np.unique([rollout(env, RIGHT, 10, seed).returns for seed in (0, 1)])) == 20


@pytest.mark.parametrize(
    "make",
    [
        Walk,
        Remade,
        Engine,
        lambda: changed(Walk(), gain=3.0, prices=pd.DataFrame({"close": [1.0, 2]})),
        lambda: gym.wrappers.TransformReward(gym.make("CartPole-v1"), lambda reward: reward / 2),
        lambda: gym.wrappers.FlattenObservation(gym.make("Blackjack-v1")),
    ],
)
def test_an_ordinary_environment_is_copied(make):
    assert len(make_copies(make(), 4)) == 4


def test_a_network_trains_on_the_original_where_copies_would_differ():
    env = closing_over_the_original(lambda base: -float(base.position[0]))
    agent = hl.DQN(hidden=8, random_state=0).fit(env, 3_500)
    assert "only one is used" in agent.notes_[0]
    assert hl.evaluate(agent, env, episodes=2).metrics["mean_return"] == 78


def test_an_environment_that_can_be_copied_only_before_play_plays_alone():
    class Simulated(Walk):
        def reset(self, **arguments):
            self.events = (event for event in range(12))
            return super().reset(**arguments)

    assert len(make_copies(Simulated(), 4)) == 1


def test_seeds_and_trials_stay_in_this_process_if_another_would_import_other_values(monkeypatch):
    assert plays_alike_in_workers(Walk())
    monkeypatch.setattr(Walk, "fee", 100)
    agent, report = hl.train(hl.QLearning(random_state=0, n_jobs=2), Walk(), 200, seeds=2, episodes=2)
    assert agent.validation_score_ < -1_000 and any("one by one" in note for note in report.notes)
    locked = changed(Walk(), lock=threading.Lock())
    assert len(hl.tune(hl.QLearning(), {"epsilon": [0.5]}, locked, 100, n_jobs=2).trials) == 2


@pytest.mark.parametrize("attributes", [{"gravity": 30.0}, {"close": print}])
def test_a_changed_gymnasium_environment_is_not_rebuilt_as_the_usual_one(attributes):
    agent = hl.QLearning(bins=2).fit(changed(gym.make("CartPole-v1"), **attributes), 10)
    with pytest.raises(hl.InputError, match="Name it again"):
        hl.evaluate(agent)


def test_an_attribute_that_differs_between_fresh_environments_is_no_change():
    """MuJoCo's state holds such leftovers."""
    leftovers = iter(range(100))

    def make():
        return changed(gym.make("CartPole-v1"), engine=next(leftovers))

    assert is_as_made(make(), make)
    assert not is_as_made(changed(make(), gravity=30.0), make)
