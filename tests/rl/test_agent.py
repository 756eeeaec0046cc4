"""What tables and networks have in common."""

import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone

import hoplearn as hl
from hoplearn.describing import describe

SAVED = Path(__file__).parents[1] / "saved"
MAKERS = runpy.run_path(str(SAVED / "makers" / "tabular.py")) | runpy.run_path(
    str(SAVED / "makers" / "dqn.py")
)
AGENTS = [hl.QLearning(random_state=0), hl.DQN(hidden=8, batch_size=16, random_state=0)]


@pytest.mark.parametrize("agent", AGENTS)
def test_training_stops_after_a_number_of_episodes(agent):
    agent = clone(agent).fit("pricing", episodes=50)
    assert 50 <= agent.history_["episodes"].iloc[-1] < 100


@pytest.mark.parametrize("agent", AGENTS)
def test_a_refit_learns_from_new_data_and_resumes_as_if_it_had_not_happened(agent, tmp_path):
    days = np.arange(200)
    rising, falling = (100 * np.exp(drift * days + days % 2 / 500) for drift in (0.01, -0.01))
    scored = clone(agent).fit("trading", 4_352, data=rising)
    refitted = scored.refitted(scored.environment_.rebuild(data=falling))
    assert refitted.steps_ == 5_223 and refitted.validation_score_ <= 0 < scored.validation_score_
    refitted.save(tmp_path / "a.hop")
    resumed = hl.load(tmp_path / "a.hop").fit("trading", 5_000, resume=True, data=rising)
    assert resumed.history_.equals(clone(agent).fit("trading", 5_000, data=rising).history_)


@pytest.mark.parametrize("agent", AGENTS)
def test_an_agent_that_reached_its_target_can_be_trained_further(agent):
    agent = clone(agent).fit("corridor", target_return=1)
    assert agent.reached_target_
    steps = agent.steps_ + 5_000
    assert agent.fit("corridor", steps, resume=True).steps_ == steps


def test_only_a_table_that_was_chosen_by_its_gap_says_so():
    assert "selected by its gap" in hl.QLearning().fit("corridor", 100).notes_[0]
    assert not hl.QLearning().fit("flappy", 100).notes_


@pytest.mark.parametrize(
    ("name", "env"), [("flappy", "flappy"), ("lake", "FrozenLake-v1"), ("corridor", "corridor")]
)
def test_a_format_1_table_resumes_as_an_unbroken_run_would(name, env, tmp_path):
    saved = hl.load(path := shutil.copy(SAVED / "format-1" / f"q-learning-{name}.hop", tmp_path))
    resumed = hl.QLearning().fit(env, saved.steps_ + 9_000, resume=True, checkpoint=path)
    unbroken = clone(saved).fit(env, saved.steps_ + 9_000)
    values = (agent._run.checkpoint.learner.tables["values"].dense for agent in (resumed, unbroken))
    np.testing.assert_allclose(*values)


@pytest.mark.parametrize(
    ("name", "env"),
    [
        ("q-learning-pole", "CartPole-v1"),
        ("q-learning-own-env", MAKERS["Dial"]()),
        ("dqn", "CartPole-v1"),
        ("dqn-maze", "maze"),
        ("dqn-flappy", "flappy"),
        ("dqn-graph-nodes", MAKERS["Marked"](4)),
    ],
)
def test_a_format_1_agent_goes_on_with_its_history(name, env):
    agent = hl.load(SAVED / "format-1" / f"{name}.hop")
    steps, earlier = agent.steps_ + 300, agent.history_["steps"].tolist()[:-1]
    history = agent.fit(env, steps, resume=True).history_["steps"].tolist()
    assert history[: len(earlier)] == earlier and history[-1] == agent.steps_ == steps


def test_an_agent_with_its_owners_network_is_described_without_it(tmp_path):
    hl.load(old := SAVED / "format-1" / "dqn-own-network.hop").save(new := tmp_path / "new.hop")
    assert describe(old)["steps_trained"] == describe(new)["steps_trained"] == 2_400
