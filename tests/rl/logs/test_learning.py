"""Agents from logs: what they learn, what their reports say, and how they answer."""

import runpy
from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest

import hoplearn as hl

SAMPLES = runpy.run_path(str(Path(__file__).parents[2] / "docs/samples/logs.py"))
MACHINES = SAMPLES["machines"](200, 0)


class Drift(gym.Env):
    """A point that is to be kept at 0, by pushing it either way."""

    observation_space, action_space = gym.spaces.Box(-9, 9, (2,)), gym.spaces.Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state, self.steps = self.np_random.normal(size=2).astype(np.float32), 0
        return self.state, {}

    def step(self, action):
        self.state = np.float32([self.state[0] + 0.5 * action[0], self.np_random.normal()])
        self.steps += 1
        return self.state, -abs(float(self.state[0])), False, self.steps == 10, {}


def play(env, choose, episodes):
    rows = []
    for episode in range(episodes):
        state, over = env.reset(seed=episode)[0], False
        while not over:
            following, reward, terminated, truncated, _ = env.step(action := choose(state))
            rows.append((state, action, reward, following, terminated, truncated))
            state, over = following, terminated or truncated
    return hl.Transitions(*zip(*rows, strict=True))


def exact_return(agent, steps=20):
    """Of a policy for the machines, by dynamic programming over the wear."""
    values, wear = np.zeros(5), np.arange(5)
    for _ in range(steps):
        by_load = []
        for load, chance in (("light", 0.3), ("heavy", 0.8)):
            runs = 4 - wear + chance * values[np.minimum(wear + 1, 4)] + (1 - chance) * values
            actions = agent.predict(pd.DataFrame({"load": load, "wear": wear}))
            by_load.append(np.where(actions == "run", runs, values[0] - 3))
        values = np.mean(by_load, axis=0)
    return values[0]


@pytest.fixture(scope="module")
def drift():
    rng = np.random.default_rng(0)
    log = play(Drift(), lambda state: np.clip([rng.normal(-0.2 * state[0], 0.7)], -1, 1), 300)
    return hl.train(hl.DQN(random_state=0), log, steps=500)


@pytest.mark.parametrize(("terminated", "value"), [(False, 10), (True, 1)])
def test_a_time_limit_is_not_an_ending(terminated, value):
    log = hl.Transitions([0] * 50, [0] * 50, [1] * 50, [0] * 50, [terminated] * 50, [True] * 50)
    assert hl.QLearning(0.9).fit(log).q_table_[0, 0] == pytest.approx(value, rel=1e-4)


def test_a_table_joins_parts_of_episodes_and_never_takes_an_unlogged_action():
    steps = [
        ("a", "x", -1, "b", False),
        ("b", "x", -5, "end", True),
        ("c", "x", -1, "b", False),
        ("b", "y", -1, "end", True),
    ]
    agent = hl.QLearning(1.0).fit(hl.Transitions(*zip(*steps * 20, strict=True)))
    assert agent.predict(["a", "b", "c"]).tolist() == ["x", "y", "x"]
    assert agent.q_frame().loc["a", "x"] == pytest.approx(-2, abs=1e-4)
    assert agent.predict("b", action_mask=[1, 0]) == "x"


def test_the_interval_holds_the_exact_return_of_a_table():
    agent, report = hl.train(hl.QLearning(random_state=0), MACHINES)
    logged = report.baselines["logged policy"]
    assert logged["high"] < report.metrics["low"] < exact_return(agent) < report.metrics["high"]
    assert "the agent beats the logged policy" in report.verdict
    assert hl.train(hl.QLearning(random_state=0), MACHINES[::-1])[1].metrics == report.metrics


def test_held_out_rewards_change_no_choice():
    split = np.where(MACHINES.index < 3_000, "train", "test")
    flipped = MACHINES.assign(reward=MACHINES.reward.where(split == "train", -MACHINES.reward))
    (first, report), (second, other) = (
        hl.train(hl.QLearning(random_state=0), log, split=split) for log in (MACHINES, flipped)
    )
    np.testing.assert_array_equal(first.q_table_, second.q_table_)
    assert other.metrics["mean_return"] == pytest.approx(-report.metrics["mean_return"], rel=0.1)


def test_episodes_that_were_trained_on_are_left_out():
    report = hl.evaluate(hl.QLearning(random_state=0).fit(MACHINES[:3_000]), MACHINES)
    assert (report.details["scored_rows"], report.details["trained_on_rows"]) == (50, 150)


def test_they_are_also_known_without_their_ids():
    agent = hl.QLearning(random_state=0).fit(MACHINES[:3_000])
    report = hl.evaluate(agent, MACHINES[1_000:].drop(columns="episode"))
    assert report.details["trained_on_rows"] == 100


def test_a_long_run_of_texts_is_known_when_it_has_grown():
    run = SAMPLES["machines"](1, 0, steps=4_000).drop(columns=["episode", "step"])
    agent = hl.QLearning(random_state=0).fit(run[:3_000])
    assert hl.evaluate(agent, run).details["trained_on_rows"] == 75
    assert agent.predict(run.assign(load=run.load.str.upper())).tolist() == agent.predict(run).tolist()
    assert (agent._run.fields.encode(run.assign(load=" Light"))[:, 1] == 1).all()


def test_the_report_says_when_the_log_cannot_tell():
    assert "only 4 episodes" in hl.train(hl.QLearning(random_state=0), MACHINES[:400])[1].verdict
    report = hl.evaluate(
        hl.QLearning(random_state=0).fit(MACHINES), SAMPLES["machines"](30, 1).assign(action="repair")
    )
    assert "did not" in report.verdict
    assert (report.details["log_can_tell"], report.details["coverage"]) == (False, 0)
    rows = MACHINES.assign(next_wear=MACHINES.wear.shift(-1), done=0)[:-1].sample(frac=1, random_state=0)
    report = hl.train(hl.QLearning(), rows.drop(columns=["episode", "step", "load"]))[1]
    assert "cannot be joined" in report.verdict
    assert report.metrics == {}


def test_propensities_add_an_estimate_that_needs_no_states():
    rng = np.random.default_rng(0)
    states, actions = rng.integers(2, size=(2, 1_000))
    log = hl.Transitions(
        states, actions, 1 * (states == actions), states, [True] * 1_000, propensities=[0.5] * 1_000
    )
    report = hl.train(hl.QLearning(random_state=0), log)[1]
    assert report.parts["importance sampling"]["mean_return"] == report.metrics["mean_return"] == 1


def test_a_network_beats_the_logged_policy_by_about_its_estimate(drift, tmp_path):
    agent, report = drift
    agent.save(tmp_path / "agent.hop")
    truth = hl.evaluate(hl.load(tmp_path / "agent.hop"), Drift(), 300).metrics["mean_return"]
    assert report.baselines["logged policy"]["high"] < truth
    assert report.metrics["low"] < truth < report.metrics["high"]
    assert Drift.action_space.contains(agent.predict([1.0, 0.0]).astype(np.float32))
    with pytest.raises(hl.InputError, match="observes 4 numbers"):
        hl.evaluate(agent, "CartPole-v1")


def test_a_network_imitates_where_the_log_cannot_tell():
    """The wind is new at each step and decides the action, so the log never shows another one."""
    rng = np.random.default_rng(0)
    states = rng.normal(size=(1_201, 2))
    actions, rewards = 1 * (states[:-1].prod(axis=1) > 0), rng.normal(size=1_200)
    log = hl.Transitions(states[:-1], actions, rewards, states[1:], np.arange(1_200) % 30 == 29)
    agent, fresh = hl.DQN(random_state=0).fit(log, steps=400), rng.normal(size=(500, 2))
    assert np.mean(agent.predict(fresh) == (fresh.prod(axis=1) > 0)) > 0.9
    assert np.isfinite(agent.history_[["loss", "mean_value"]]).all(axis=None)


def test_an_exported_network_gives_the_logs_own_actions(drift, tmp_path):
    runtime, states = pytest.importorskip("onnxruntime"), np.random.default_rng(0).normal(size=(20, 2))
    drift[0].export(tmp_path / "policy.onnx")
    (actions,) = runtime.InferenceSession(tmp_path / "policy.onnx").run(
        None, {"observation": np.float32(states)}
    )
    np.testing.assert_allclose(actions, drift[0].predict(states))


def test_a_network_takes_categories_blanks_and_several_actions():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=600), "town": rng.choice(["a", "b"], 600), "done": True})
    table = table.assign(size=rng.choice([10, 20], 600), colour=rng.choice(["red", "blue"], 600))
    table["reward"] = 1 * ((table["size"] == 20) == (table.x > 0)) + (
        (table.colour == "red") == (table.town == "a")
    )
    table.loc[:5, "x"] = np.nan
    agent = hl.DQN(random_state=0).fit(table, 300, action=["size", "colour"])
    assert agent.predict({"town": "a", "x": 1.5}).tolist() == [20, "red"]
    assert agent.predict(pd.DataFrame({"x": [-1.5], "town": "b"})).tolist() == [[10, "blue"]]
    assert agent.q_values([1.5, "a"])[1].idxmax() == "red"


def test_scattered_codes_and_masks_keep_the_logs_own_numbers(tmp_path):
    rows = [(1001, 3, 0, 1, 1), (1001, 7, 5, 1, 1), (90210, 3, 5, 1, 1), (90210, 7, 0, 1, 1)] * 20
    table = pd.DataFrame(rows, columns=["zip", "action", "reward", "action_mask_0", "action_mask_1"])
    table.assign(done=1).to_csv(tmp_path / "log.csv", index=False)
    agent = hl.QLearning(random_state=0).fit(tmp_path / "log.csv")
    assert agent.predict(np.array([1001, 90210])).tolist() == [7, 3]
    assert agent.predict(1001, action_mask=np.arange(8) != 7) == 3


def test_states_in_one_cell_are_answered_in_that_form(cli, tmp_path):
    log = pd.DataFrame({"obs": ["[0, 1]", "[1, 0]"] * 40, "action": ["a", "a", "b", "b"] * 20, "done": 1})
    agent = hl.QLearning(random_state=0).fit(log.assign(reward=[1, 0, 0, 1] * 20))
    assert agent.predict(log[:2]).tolist() == agent.predict([[0, 1], [1, 0]]).tolist() == ["a", "b"]
    agent.save(tmp_path / "agent.hop")
    log[["obs"]][:2].to_csv(tmp_path / "states.csv", index=False)
    assert cli("predict", "agent.hop", "states.csv", "-o", "actions.csv").status == 0
    assert pd.read_csv(tmp_path / "actions.csv").action.tolist() == ["a", "b"]


def test_the_commands(cli, tmp_path):
    SAMPLES["write"](tmp_path)
    trained = cli("train", "agent", "log.csv", "-o", "agent.hop", "--json").json
    assert (trained["algorithm"], trained["scored_rows"]) == ("q", 40)
    assert cli("evaluate", "agent.hop", "--json").json["metrics"] == trained["metrics"]
    assert cli("evaluate", "agent.hop", "newer-log.csv", "--json").json["scored_rows"] == 50
    assert cli("predict", "agent.hop", "states.csv").out.split()[1:] == ["A,light,0,run", "B,heavy,4,repair"]
    assert cli("export", "agent.hop", "-o", "policy.csv").status == 0
    assert (tmp_path / "policy.csv").read_text().split()[:2] == ["wear,load,action", "0,heavy,run"]
    assert "--seeds does not apply" in cli("train", "agent", "log.csv", "--seeds", 2).err
    assert "--reward does not apply" in cli("train", "agent", "corridor", "--reward", "r").err


def test_a_state_that_the_log_lacks_shows_no_values():
    log = hl.Transitions([0, 2] * 20, [0, 1] * 20, [1.0, 5.0] * 20, [2, 0] * 20, [False, True] * 20)
    frame = hl.QLearning(random_state=0).fit(log).q_frame()
    assert frame.notna().to_numpy().tolist() == [[True, False], [False, False], [False, True]]
