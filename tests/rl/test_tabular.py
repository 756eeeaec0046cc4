import pickle
import signal

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import hoplearn as hl
from hoplearn.core.streams import new_stream
from hoplearn.envs.resolve import make_env
from hoplearn.envs.simulator import Simulator
from hoplearn.rl.agent import environment_for
from hoplearn.rl.tabular import loop
from hoplearn.rl.tabular.learner import TabularLearner, loop_settings
from hoplearn.rl.tabular.loop import ALGORITHMS


class Probe(gym.Env):
    """One state. `pay(action, steps)` gives the reward, and `steps` counts all that were taken."""

    observation_space = gym.spaces.Discrete(1)

    def __init__(self, pay, ends=True, mask=None, actions=gym.spaces.Discrete(1)):
        self.pay, self.ends, self.action_space, self.steps = pay, ends, actions, 0
        self.info = {} if mask is None else {"action_mask": np.array(mask, np.int8)}

    def reset(self, *, seed=None, options=None):
        return 0, self.info

    def step(self, action):
        self.steps += 1
        return 0, self.pay(action, self.steps), self.ends, False, self.info


class Sign(gym.Env):
    """Pays for naming the sign of an unbounded number, flipped by a switch."""

    observation_space = gym.spaces.Dict(x=gym.spaces.Box(-np.inf, np.inf, (1,)), flip=gym.spaces.Discrete(2))
    action_space = gym.spaces.Discrete(2, start=5)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.seen = {
            "x": self.np_random.normal(size=1).astype(np.float32),
            "flip": self.np_random.integers(2),
        }
        return self.seen, {}

    def step(self, action):
        return self.seen, float(action - 5 == (self.seen["x"][0] > 0) ^ self.seen["flip"]), True, False, {}


@pytest.mark.parametrize(("algorithm", "next_value"), [(loop.Q, 4.0), (loop.SARSA, 2.0)])
def test_one_update_by_hand(algorithm, next_value):
    values, visits = np.array([[[1.0, 0, 0], [2, 4, 9]]]), np.full((1, 2, 3), 30)
    legal, discount, learning_rate, step_size_decay = np.array([True, True, False]), 0.5, 0.4, 10.0
    rule = algorithm, discount, learning_rate, step_size_decay
    loop.update(values, visits, (0, 0, 3.0, 1, 0, False), legal, new_stream(0, 0), rule)
    assert values[0, 0, 0] == pytest.approx(1 + 0.1 * (3 + 0.5 * next_value - 1))


def test_double_q_values_one_tables_choice_by_the_other():
    values, visits = np.array([[[0.0, 0], [5, 1]], [[0, 0], [2, 7]]]), np.zeros((2, 2, 2), np.int64)
    rng, rule = new_stream(0, 0), (loop.DOUBLE_Q, 1.0, 1.0, np.inf)
    for _ in range(20):
        loop.update(values, visits, (0, 0, 0.0, 1, -1, False), np.ones(2, bool), rng, rule)
    assert values[:, 0, 0].tolist() == [2, 1]


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize(("ends", "value"), [(False, 10), (True, 1)])
def test_a_time_limit_is_not_an_ending(algorithm, ends, value):
    env = gym.wrappers.TimeLimit(Probe(lambda *_: 1, ends), 2)
    agent = hl.QLearning(0.9, algorithm=algorithm, random_state=0).fit(env, 3_000)
    assert agent.q_table_[0, 0] == pytest.approx(value, rel=0.01)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_masks_govern_exploring_acting_and_the_target(algorithm):
    env = Probe(lambda action, _: {1: -1}[action], False, [0, 1, 0], gym.spaces.Discrete(3))
    agent = hl.QLearning(0.5, algorithm=algorithm, random_state=0).fit(gym.wrappers.TimeLimit(env, 5), 1_000)
    np.testing.assert_allclose(agent.q_table_, [[-np.inf, -2, -np.inf]], rtol=1e-3)
    assert (agent.predict(0), agent.predict(0, action_mask=[0, 0, 1])) == (1, 2)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("name", ["flappy", "maze", "inventory"])
def test_the_compiled_loop_equals_the_plain_one(name, algorithm):
    env, plain = make_env(name), Simulator()
    plain.functions, plain.data, plain.n_actions = env.functions, env.data, env.n_actions
    settings, bins = loop_settings(env, env.defaults.tabular, algorithm, 0.9, -1), env.discretizer().bins
    memories = [TabularLearner(env, env.discretizer(), settings, 1, 0).memory for _ in range(2)]
    cursors = [
        loop.learn(simulator, bins, memory, settings, loop.Cursor(), 1_500, 10**9)
        for simulator, memory in zip((env, plain), memories, strict=True)
    ]
    assert memories[0].values.any() and cursors[0] == cursors[1]
    assert all(map(np.array_equal, *memories))


@pytest.mark.parametrize(("name", "as_taught"), [("corridor", False), ("maze", False), ("maze", True)])
def test_learned_values_are_the_exact_ones(name, as_taught):
    exact = hl.solve(name, **({"as_taught": True} if as_taught else {})).q_table
    np.testing.assert_allclose(
        hl.QLearning(as_taught=as_taught, random_state=0).fit(name).q_table_, exact, atol=1e-6
    )


def test_the_table_cannot_be_edited_as_that_would_not_be_saved():
    with pytest.raises(ValueError, match="read-only"):
        hl.QLearning().fit("corridor", 100).q_table_[0, 0] = 1


def test_taught_budgets_and_tables():
    assert hl.QLearning(as_taught=True, random_state=0).fit("corridor").history_["episodes"].iloc[-1] == 15
    bird = hl.QLearning(as_taught=True, random_state=0).fit("flappy", 300_000)
    assert bird.q_table_.shape == (216, 2)
    assert hl.evaluate(bird, episodes=20, max_steps=2_000).metrics["mean_pipes"] > 1


@pytest.mark.parametrize("name", ["Taxi-v4", "FrozenLake-v1", "CliffWalking-v1"])
def test_toy_text_is_learned_without_the_help_of_the_gap(name):
    # The kept table is chosen by its gap, so this asks the last one, whose values were only sampled.
    agent, exact = hl.QLearning(random_state=0).fit(name, 2_000_000), hl.solve(name)
    last = agent._run.checkpoint.learner.tables["values"].dense
    learned = exact.mdp.start @ np.where(exact.mdp.mask, last, -np.inf).max(axis=1)
    assert learned == pytest.approx(exact.start_value, rel=0.03)
    assert agent.history_["gap"].iloc[-1] < 0.02 * abs(exact.start_value)


@pytest.mark.parametrize(("algorithm", "returns"), [("double-q", [-13]), ("sarsa", [-15, -17])])
def test_only_sarsa_keeps_away_from_the_cliff(algorithm, returns):
    agent = hl.QLearning(algorithm=algorithm, random_state=0).fit("CliffWalking-v1", 300_000)
    assert agent.validation_score_ in returns


def test_flappy_is_learned_and_reloaded(tmp_path):
    hl.QLearning(random_state=0).fit("flappy", 25_000_000).save(tmp_path / "bird.hop")
    bird, env = hl.load(tmp_path / "bird.hop"), gym.make("hoplearn/FlappyBird-v0")
    observation, pipes = env.reset(seed=0)[0], 0
    for _ in range(env.unwrapped.steps_for_score(201)):
        observation, reward, *_ = env.step(bird.predict(observation))
        pipes += reward
    assert pipes == 201


def test_dict_observations_go_through_bins(tmp_path):
    hl.QLearning(random_state=0).fit(Sign(), 3_000).save(tmp_path / "sign.hop")
    agent = hl.load(tmp_path / "sign.hop")
    assert [agent.predict({"x": [x], "flip": flip}) for x, flip in [(1, 0), (-1, 0), (1, 1)]] == [6, 5, 5]
    assert pickle.loads(pickle.dumps(agent)).predict({"x": [1], "flip": 0}) == 6
    for wrong in ({"x": [np.nan], "flip": 0}, {"x": [1], "flip": 2}, {"x": [1], "flip": 0.5}, 3):
        with pytest.raises(hl.InputError, match="one finite observation"):
            agent.predict(wrong)


def test_the_best_table_is_kept_not_the_last():
    env = Probe(lambda action, steps: action if steps < 9_000 else -action, actions=gym.spaces.Discrete(2))
    agent = hl.QLearning(learning_rate=0.5, random_state=0).fit(env, 8_000)
    assert agent.history_["evaluation_score"].iloc[-1] == 0
    assert (agent.predict(0), agent.validation_score_) == (1, 1)


@pytest.mark.parametrize(
    ("name", "algorithm"), [("flappy", "q"), ("Taxi-v4", "sarsa"), ("pricing", "double-q")]
)
def test_resuming_equals_an_unbroken_run_on_any_threads(tmp_path, name, algorithm):
    agent = hl.QLearning(algorithm=algorithm, n_jobs=1, random_state=1)
    clone(agent).fit(name, 212_345, checkpoint=tmp_path / "a.hop")
    resumed = hl.load(tmp_path / "a.hop", n_jobs=2).fit(name, 600_000, resume=True)
    resumed.save(tmp_path / "a.hop")
    agent.fit(name, 600_000).save(tmp_path / "b.hop")
    pd.testing.assert_frame_equal(resumed.history_, agent.history_)
    assert (tmp_path / "a.hop").read_bytes() == (tmp_path / "b.hop").read_bytes()


def test_ctrl_c_saves_a_checkpoint_that_finishes_the_plan(tmp_path, request):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    interrupting = Probe(lambda _, steps: signal.raise_signal(signal.SIGINT) or 1 if steps == 2_700 else 1)
    with pytest.raises(KeyboardInterrupt):
        hl.QLearning(random_state=0).fit(interrupting, 9_000, checkpoint=tmp_path / "a.hop")
    assert 0 < hl.load(tmp_path / "a.hop").steps_ < 9_000
    assert hl.QLearning().fit(Probe(lambda *_: 1), resume=True, checkpoint=tmp_path / "a.hop").steps_ == 9_000


def test_training_stops_at_a_confirmed_target():
    agent = hl.QLearning(random_state=0).fit("Taxi-v4", 2_000_000, target_return=6)
    assert agent.reached_target_ and agent.steps_ < 2_000_000
    assert hl.evaluate(agent).metrics["mean_return"] > 6
    assert not hl.QLearning(random_state=0).fit("corridor", 5_000, target_return=2).reached_target_


@pytest.mark.parametrize(
    ("settings", "env", "message"),
    [
        ({}, Probe(lambda *_: np.nan), "reward nan"),
        ({}, Probe(lambda *_: 0, mask=[0]), "allows no action"),
        ({}, gym.wrappers.TransformObservation(Probe(min), lambda _: 7, None), "observation 7"),
        ({"discount": 1.5}, "maze", "discount must be at most 1"),
        ({"algorithm": "sarssa"}, "maze", "Did you mean 'sarsa'"),
        ({"bins": 1_000}, "CartPole-v1", "fewer bins"),
        ({"bins": [3]}, "CartPole-v1", "4 continuous fields"),
        ({"as_taught": True}, "Taxi-v4", "as_taught applies"),
        ({"discount": 1}, hl.MDP([[1]], [[1]]), "diverge"),
    ],
)
def test_bad_training_is_refused(settings, env, message):
    with pytest.raises(hl.InputError, match=message):
        hl.QLearning(**settings).fit(env, 100)


def test_resuming_from_a_file_keeps_its_settings(tmp_path):
    hl.QLearning(0.5, random_state=0).fit("corridor", 1_000, checkpoint=tmp_path / "a.hop")
    resumed = hl.QLearning().fit("corridor", 50_000, checkpoint=tmp_path / "a.hop", resume=True)
    assert resumed.q_table_[3, 1] == pytest.approx(0.5)
    with pytest.raises(hl.InputError, match="folder does not exist"):
        hl.QLearning().fit("corridor", 2**60, checkpoint=tmp_path / "no" / "a.hop")


@pytest.mark.parametrize(
    ("name", "options", "other"),
    [
        ("FrozenLake-v1", {"is_slippery": False}, {"is_slippery": True}),
        ("inventory", {"holding_cost": 2.0}, {"holding_cost": 1.0}),
        ("trading", {"fee": 0.0}, {"fee": 0.01}),
        ("pricing", {"stock": 3, "salvage": 1}, {"salvage": 2}),
        ("maze", {"data": pd.DataFrame({"from": ["a", "b"], "to": ["b", "c"]}), "goal": "c"}, {"goal": "a"}),
        ("mdp", {"data": hl.MDP([[1]], [[1]])}, {"data": hl.MDP([[1]], [[2]])}),
    ],
)
def test_training_resumes_on_the_same_problem_only(name, options, other, tmp_path):
    hl.QLearning(random_state=0).fit(name, 1_000, checkpoint=tmp_path / "a.hop", **options)
    unbroken = hl.QLearning(random_state=0).fit(name, 2_000, **options)
    for given in ({}, options):
        resumed = hl.load(tmp_path / "a.hop").fit(name, 2_000, resume=True, **given)
        assert np.array_equal(resumed.q_table_, unbroken.q_table_)
    with pytest.raises(hl.InputError, match=f"another '{next(iter(other))}'"):
        hl.load(tmp_path / "a.hop").fit(name, 2_000, resume=True, **other)


def test_a_missing_reward_and_a_model_that_is_no_agent_are_named():
    with pytest.raises(hl.InputError, match="gave the reward None"):
        hl.QLearning().fit(Probe(lambda *_: None), 10)
    with pytest.raises(hl.InputError, match="not a LinUCB"):
        environment_for(hl.LinUCB(["a"]), "corridor")


def test_an_environment_for_the_old_gym_is_named():
    class Old(Probe):
        def reset(self, *, seed=None, options=None):
            return 0

    with pytest.raises(hl.InputError, match="reset returns"):
        hl.QLearning().fit(Old(lambda *_: 1), 10)


def endless(offset, scale=1.0):
    random = np.random.default_rng(0)
    return hl.MDP(random.dirichlet(np.full(8, 0.3), 24), scale * (random.random((8, 3)) + offset))


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize(("offset", "scale"), [(-100, 1), (100, 1), (-100, 1e-3), (-100, 1e4)])
def test_a_sum_paid_at_every_step_does_not_hide_the_best_action(algorithm, offset, scale):
    mdp = endless(offset, scale)
    agent = hl.QLearning(0.99, algorithm=algorithm, random_state=0).fit(mdp, 1_000_000)
    assert agent.history_["gap"].iloc[-1] < 0.3 * scale
    np.testing.assert_allclose(agent.q_table_, hl.solve(mdp, 0.99).q_table, atol=2 * scale)


def test_a_fixed_cost_in_a_python_environment():
    env = Probe(lambda action, _: -100.0 - abs(action - 1), False, actions=gym.spaces.Discrete(3))
    agent = hl.QLearning(0.99, random_state=0).fit(gym.wrappers.TimeLimit(env, 20), 5_000)
    np.testing.assert_allclose(agent.q_table_, [[-10_001, -10_000, -10_001]], atol=10)
    assert agent.predict(0) == 1


def test_a_ruinous_ending_keeps_the_start_and_is_itself_worth_nothing():
    mdp = hl.MDP([[1, 0], [1, 0], [0, 1]] + [[0, 1]] * 3, [[-101, -100, -5e4], [0, 0, 0]], terminal=[1])
    agent = hl.QLearning(0.99, random_state=0).fit(mdp, 300_000)
    np.testing.assert_allclose(agent.q_table_, [[-10_001, -10_000, -5e4], [0, 0, 0]], atol=0.5)


def test_the_history_has_exact_steps_per_episode_and_diagnostics():
    totals = [0]
    agent = hl.QLearning(as_taught=True, random_state=0)
    history = agent.fit("corridor", callback=lambda now: totals.append(now.steps_), callback_every=1).history_
    ended = history.dropna(subset="steps_per_episode")
    counts = [0, *ended["episodes"]]
    assert (
        ended["steps_per_episode"].tolist() == (np.diff(np.take(totals, counts)) / np.diff(counts)).tolist()
    )
    assert history["epsilon"].to_numpy() == pytest.approx(0.1)
    first, last = hl.QLearning(random_state=0).fit("corridor").history_.iloc[[0, -1]].itertuples()
    assert last.loss < 1e-12 < first.loss and last.epsilon < first.epsilon and 0.6 < last.mean_value < 1
