import pickle
import signal
import threading
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
import torch
from sklearn.base import clone
from torch import nn

import hoplearn as hl
from hoplearn.core.packing import pack
from hoplearn.envs.actions import ActionHeads
from hoplearn.envs.batch import Steps
from hoplearn.envs.defaults import DQNConfig
from hoplearn.envs.flappy import FlappyBird
from hoplearn.rl.dqn.exploration import Exploration
from hoplearn.rl.dqn.scaling import Scaling


def small(**settings):
    return hl.DQN(**{"hidden": 16, "batch_size": 32, "random_state": 0} | settings)


class OneState(gym.Env):
    """Each action pays its own reward, and episodes last `length` steps."""

    observation_space = gym.spaces.Box(0, 1, (1,))

    def __init__(self, rewards=(1.0,), terminal=False, length=5, mask=None, start=0):
        self.action_space = gym.spaces.Discrete(len(rewards), start=start)
        self.rewards, self.terminal, self.length = rewards, terminal, length
        self.info = {} if mask is None else {"action_mask": np.array(mask, np.int8)}

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return np.ones(1, np.float32), self.info

    def step(self, action):
        index = action - self.action_space.start
        assert not self.info or self.info["action_mask"][index]
        self.steps += 1
        return (
            np.ones(1, np.float32),
            self.rewards[index],
            self.terminal,
            self.steps == self.length,
            self.info,
        )


class FindTheMark(gym.Env):
    """One node is marked. The right action is its neighbour or, with two actions, whether it has any."""

    observation_space = gym.spaces.Graph(gym.spaces.Box(0, 1, (1,)), None)

    def __init__(self, nodes=4, actions=None):
        self.nodes, self.action_space = nodes, gym.spaces.Discrete(actions or nodes)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        mark, self.answer, other = self.np_random.permutation(self.nodes)[:3]
        links = np.array([[mark, self.answer]])
        if self.action_space.n != self.nodes:
            self.answer = self.np_random.integers(2)
            links = np.array([[mark, other], [mark, (mark + 1) % self.nodes]])[: 2 * self.answer]
        marks = (np.arange(self.nodes) == mark).astype(np.float32)[:, None]
        self.graph = gym.spaces.GraphInstance(marks, None, links)
        return self.graph, {}

    def step(self, action):
        return self.graph, float(action == self.answer), True, False, {}


ONE = np.ones(1, np.float32)


def packed(state):
    arrays = {}
    return pack(state, "", arrays), arrays


def replay_of(agent):
    return agent._run.checkpoint.learner.arrays["replay"]


def weights(agent):
    return agent._run.best.policy.network


@pytest.mark.parametrize(("terminal", "value"), [(False, 10), (True, 1)])
def test_a_time_limit_is_not_an_ending(terminal, value):
    agent = small(discount=0.9).fit(OneState(terminal=terminal), steps=5_000)
    assert agent.q_values(ONE)[0] == pytest.approx(value, rel=0.05)


def test_masks_govern_exploring_acting_and_targets():
    env = OneState(rewards=(50.0, -1.0, -2.0), mask=(0, 1, 1), start=5)
    agent = small(discount=0.5, n_steps=1).fit(env, steps=7_000)
    mask = env.info["action_mask"]
    assert agent.q_values(ONE, mask).to_dict() == pytest.approx({6: -2, 7: -3}, abs=0.15)
    assert (agent.predict(ONE, mask), agent.predict(ONE, [0, 0, 1])) == (6, 7)


def test_a_reward_far_larger_than_the_first_ones_is_learned():
    env = OneState(rewards=(0.001, 0.0), terminal=True)
    agent = small().fit(env, steps=2_304)
    env.rewards = (0.001, 500.0)
    assert agent.fit(env, steps=8_000, resume=True).predict(ONE) == 1
    assert agent.q_values(ONE)[1] > 250


@pytest.mark.parametrize("mode", list(gym.vector.AutoresetMode))
def test_no_reset_mode_joins_two_episodes(mode):
    class Counter(OneState):
        def step(self, action):
            _, *rest = super().step(action)
            return np.array([1 + self.steps], np.float32), *rest

    agent = small().fit(gym.vector.SyncVectorEnv([Counter] * 2, autoreset_mode=mode), steps=512)
    replay = replay_of(agent)
    acted = replay["actions"][:-1, :, 0] >= 0
    assert acted.sum() == 512
    assert (np.diff(replay["features"][..., 0], axis=0)[acted] == 1).all()


def test_cartpole_is_solved_and_stays_so_when_reloaded(tmp_path):
    agent = hl.DQN(random_state=0).fit("CartPole-v1", target_return=475)
    assert agent.reached_target_ and agent.steps_ < 100_000
    agent.save(tmp_path / "pole.hop")
    assert (tmp_path / "pole.hop").stat().st_size < 100_000
    report = hl.evaluate(hl.load(tmp_path / "pole.hop"), episodes=20)
    assert report.metrics["mean_return"] >= 475 > 50 > report.baselines["random"]["mean_return"]


def test_exploration_finds_the_top_of_the_mountain():
    assert hl.DQN(random_state=0).fit("MountainCar-v0", steps=40_000, target_return=-160).reached_target_


def test_the_best_agent_is_kept_not_the_last():
    class Turning(OneState):
        """After many steps, the other action is the better one, but pays less."""

        age = 0

        def step(self, action):
            self.age += 1
            self.rewards = self.rewards if self.age < 4_300 else (0.5, 0.0)
            return super().step(action)

    agent = small(n_envs=1, memory=500, n_steps=1).fit(Turning((0.0, 1.0), terminal=True), 6_144)
    assert agent.history_["evaluation_score"].tolist() == [1, 0.5]
    assert (agent.predict(ONE), agent.validation_score_) == (1, 1)


@pytest.mark.parametrize(("env", "resumable"), [("maze", None), ("maze", True), ("flappy", True)])
def test_an_extended_run_equals_an_unbroken_one(env, resumable, tmp_path):
    first, last = (2_777, 5_001) if env == "maze" else (9_001, 12_345)
    unbroken = small(memory=1_000).fit(env, steps=last)
    small(memory=1_000).fit(env, steps=first).save(tmp_path / "agent.hop", resumable)
    assert (hl.load(tmp_path / "agent.hop")._run.checkpoint is not None) == bool(resumable)
    hl.load(tmp_path / "agent.hop").fit(env, resume=True).save(tmp_path / "agent.hop", resumable)  # No steps.
    resumed = hl.load(tmp_path / "agent.hop").fit(env, steps=last, resume=True)
    assert resumed.steps_ == last
    np.testing.assert_equal(packed(resumed._run.checkpoint), packed(unbroken._run.checkpoint))
    np.testing.assert_equal(weights(resumed), weights(unbroken))
    assert resumed.history_.equals(unbroken.history_)


def with_dropout(n_features, n_actions):
    return nn.Sequential(
        nn.Linear(n_features, 8), nn.BatchNorm1d(8), nn.Dropout(0.2), nn.Linear(8, n_actions)
    )


class Interrupting(nn.Sequential):
    """Presses Ctrl-C at its 40th update."""

    updates = 0

    def forward(self, inputs):
        self.updates += self.training
        if self.training and self.updates == 40:
            signal.raise_signal(signal.SIGINT)
        return super().forward(inputs)


def test_ctrl_c_saves_and_resuming_equals_an_unbroken_run(tmp_path, request, capsys):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    path, unbroken = tmp_path / "agent.hop", small(network=with_dropout).fit("maze", steps=3_500)
    with pytest.raises(KeyboardInterrupt):
        small(network=lambda *sizes: Interrupting(*with_dropout(*sizes))).fit("maze", 3_500, checkpoint=path)
    assert 2_048 < hl.load(path).steps_ < 3_500 and "add --resume" in capsys.readouterr().err
    hl.load(path).save(path)  # An unfinished agent keeps its memory unasked.
    assert hl.load(path)._run.checkpoint is not None
    resumed = hl.DQN(network=with_dropout).fit("maze", checkpoint=path, resume=True)
    np.testing.assert_equal(weights(resumed), weights(unbroken))


@pytest.mark.parametrize("resumable", [True, None])
def test_a_foreign_environment_resumes_with_or_without_its_memory(resumable, tmp_path):
    small().fit("CartPole-v1", steps=2_304).save(tmp_path / "agent.hop", resumable=resumable)
    agent = hl.load(tmp_path / "agent.hop").fit("CartPole-v1", steps=2_560, resume=True)
    stored = (replay_of(agent)["features"].any(axis=2)).sum()
    assert agent.steps_ == 2_560 and (stored > 2_560) == bool(resumable)


def test_an_own_network_is_copied_and_named_again(tmp_path):
    network = nn.Sequential(nn.Conv2d(1, 2, 2), nn.Flatten(), nn.Linear(8, 2))
    before, space = network[2].weight.clone(), gym.spaces.Box(0, 255, (1, 3, 3), np.uint8)
    env = gym.wrappers.TransformObservation(OneState((0.0, 1.0), True), lambda _: space.high, space)
    agent = small(network=network, learning_rate=0.02).fit(env, steps=3_500)
    agent.save(path := tmp_path / "own.hop")
    assert torch.equal(network[2].weight, before) and agent.predict(space.high) == 1
    assert hl.load(path, network=network).q_values(space.high).equals(agent.q_values(space.high))
    with pytest.raises(hl.InputError, match="network="):
        hl.load(path).predict(space.high)
    with pytest.raises(hl.InputError, match="do not fit"):
        hl.load(path, network=nn.Sequential(nn.Flatten(), nn.Linear(9, 2))).predict(space.high)


def test_a_graph_observation_gets_graph_convolutions_for_any_size():
    agent = small().fit(FindTheMark(), steps=20_000, target_return=1)
    assert agent.reached_target_
    larger = FindTheMark(nodes=7)
    assert all(agent.predict(larger.reset(seed=seed)[0]) == larger.answer for seed in range(10))
    assert hl.evaluate(agent, larger, episodes=10).metrics["mean_return"] == 1


def test_actions_that_are_not_nodes_are_valued_from_the_whole_graph():
    assert small().fit(FindTheMark(actions=2), steps=20_000, target_return=1).reached_target_


def test_an_environment_that_cannot_be_copied_is_trained_on_alone():
    env = OneState((0.0, 1.0))
    env.lock = threading.Lock()
    assert small().fit(env, steps=4_400).predict(ONE) == 1


def test_tuple_observations_clone_pickle_and_global_state():
    torch.manual_seed(7)
    before = torch.get_rng_state()
    agent = small().fit("Blackjack-v1", steps=2_500)
    values = agent.q_values((20, 5, 0))
    assert clone(agent).fit("Blackjack-v1", steps=2_500).q_values((20, 5, 0)).equals(values)
    assert pickle.loads(pickle.dumps(agent)).q_values((20, 5, 0)).equals(values)
    assert torch.equal(torch.get_rng_state(), before)


def test_scaling_standardises_measurements_and_leaves_flags():
    rows = np.array([[1e4, 0, 7], [3e4, 1, 7]], np.float32)
    scaled = Scaling(np.zeros((3, 3))).with_features(rows).inputs(rows)
    np.testing.assert_allclose(scaled, [[-1, 0, 0], [1, 1, 0]], atol=1e-6)


@pytest.mark.parametrize(
    ("settings", "arguments", "message"),
    [
        ({}, {"env": OneState((np.nan,))}, "finite"),
        ({}, {"steps": 0}, "steps"),
        ({}, {"target_return": np.nan}, "target_return"),
        ({}, {"resume": True}, "nothing to resume"),
        ({"discount": 1.5}, {}, "discount"),
        ({"n_steps": 2.5}, {}, "n_steps"),
        ({"epsilon": -1}, {}, "epsilon"),
        ({"memory": 10**13}, {}, "memory"),
        ({"learning_rate": 1e30}, {"steps": 3_000}, "diverged"),
        ({"network": nn.Linear(4, 3)}, {}, r"it gave \(2, 3\)"),
        ({"network": nn.Linear(5, 2)}, {}, "it failed"),
        ({"network": "wide"}, {}, "must be a torch.nn.Module"),
    ],
)
def test_bad_input_is_refused(settings, arguments, message):
    with pytest.raises(hl.InputError, match=message):
        small(**settings).fit(**{"env": "CartPole-v1", "steps": 100} | arguments)


def test_the_wrong_environment_or_observation_is_refused():
    agent = small().fit("CartPole-v1", steps=100)
    assert agent.steps_ == 100
    with pytest.raises(hl.InputError, match="Wrong environment"):
        agent.fit("Acrobot-v1", resume=True)
    with pytest.raises(hl.InputError, match="one finite observation"):
        agent.predict([0.0, 0.0, np.nan, 0.0])


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA card")
@pytest.mark.parametrize("env", ["maze", "delivery"])
def test_an_agent_trained_on_a_gpu_resumes_there_and_runs_on_a_cpu(env, tmp_path):
    unbroken = small(device="cuda").fit(env, steps=8_192)
    small(device="cuda").fit(env, steps=6_000).save(path := tmp_path / "agent.hop", resumable=True)
    resumed = hl.load(path, device="cuda").fit(env, steps=8_192, resume=True)
    np.testing.assert_equal(weights(resumed), weights(unbroken))
    resumed.save(path)
    observation, info = gym.make(f"hoplearn/{env.title()}-v0").reset(seed=0)
    on_cpu = hl.load(path).q_values(observation, info["action_mask"])
    np.testing.assert_allclose(on_cpu, resumed.q_values(observation, info["action_mask"]), atol=1e-2)


def test_an_environments_own_target_applies_unless_steps_are_given(monkeypatch):
    # Every agent reaches a target of 0 pipes.
    easy = replace(FlappyBird.defaults.dqn, target=0, warm_up=2_048, min_evaluation_gap=2_048)
    monkeypatch.setattr(FlappyBird, "defaults", replace(FlappyBird.defaults, dqn=easy))
    stopped, asked = small().fit("flappy"), small().fit("flappy", 7_000)
    assert (stopped.steps_, stopped.reached_target_) == (4_096, True)
    assert (asked.steps_, asked.reached_target_) == (7_000, False)


def test_a_fixed_cost_does_not_drown_the_difference_between_actions():
    agent = small(discount=0.9, n_steps=1).fit(OneState((-10_001.0, -10_000.0, -10_002.0)), 12_000)
    values = agent.q_values(ONE).to_numpy()
    np.testing.assert_allclose(values, [-100_001, -100_000, -100_002], atol=3)
    np.testing.assert_allclose(values - values[1], [-1, 0, -2], atol=0.3)


def test_a_lone_copy_explores_as_much_as_a_middling_one_of_many():
    history = small(n_envs=1).fit("corridor", 7_000).history_
    assert history["epsilon"].iloc[-1] == pytest.approx((0.01 * 0.3) ** 0.5)


@pytest.mark.parametrize(("endings", "longest"), [(0, 100), (1, 100), (80, 4), (2_048, 1)])
def test_random_runs_are_short_where_random_play_soon_ends_an_episode(endings, longest):
    exploration = Exploration(DQNConfig(), ActionHeads(gym.spaces.Discrete(2)), 1, 1, seed=0)
    rewards, nothing = np.arange(2_048.0), np.empty(0)
    exploration.observe(Steps(rewards, rewards < endings, nothing, nothing, nothing, nothing), 2_048)
    exploration.schedule(3_000)
    left = set()
    for _ in range(20_000):
        exploration.perturbed(np.zeros((1, 1), np.int64), np.zeros((1, 1), "f"), np.ones((1, 2), bool))
        left.add(int(exploration.arrays()["steps_left"][0]))
    assert max(left) + 1 == longest
