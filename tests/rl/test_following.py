"""Following a run: the callback and the history."""

import numpy as np
import pytest

import hoplearn as hl


def small_dqn():
    return hl.DQN(hidden=16, batch_size=32, random_state=0)


def test_a_table_is_seen_after_every_episode_and_learns_the_same():
    seen, agent = [], hl.QLearning(as_taught=True, random_state=0)
    agent.fit("corridor", callback=seen.append, callback_every=1)
    assert [latest.episodes_ for latest in seen] == [*range(1, 16)]
    # After one episode, only the last step has been paid: 0.1 of a reward of 1.
    assert seen[0].q_table_[:5].max(axis=1).tolist() == [0, 0, 0, 0, 0.1]
    unwatched = hl.QLearning(as_taught=True, random_state=0).fit("corridor")
    np.testing.assert_equal(agent.q_table_, unwatched.q_table_)
    assert agent.history_.equals(unwatched.history_)


@pytest.mark.parametrize("make", [small_dqn, lambda: hl.QLearning(random_state=0)])
def test_a_callback_gets_each_evaluated_agent(make, tmp_path):
    seen = []
    agent = make().fit("corridor", 5_000, callback=lambda latest: seen.append(latest) or len(seen))
    assert [latest.steps_ for latest in seen] == agent.history_["steps"].tolist()
    assert [latest.validation_score_ for latest in seen] == agent.history_["evaluation_score"].tolist()
    seen[-1].save(tmp_path / "latest.hop")
    assert hl.load(tmp_path / "latest.hop").predict(0) == 1


def test_true_stops_training_which_can_go_on():
    agent = small_dqn().fit("maze", 6_500, callback=lambda latest: latest.history_["steps"].max() > 0)
    assert agent.steps_ == 4_096
    assert agent.fit("maze", resume=True).history_.equals(small_dqn().fit("maze", 6_500).history_)


def test_a_callback_hears_from_every_seed():
    seen = []
    hl.train(hl.QLearning(random_state=3), "corridor", 100, seeds=2, callback=seen.append)
    assert {latest.random_state for latest in seen} == {3, 4}


@pytest.mark.parametrize(
    "bad", [{"callback": 3}, {"callback_every": 1}, {"callback": id, "callback_every": 0}]
)
def test_a_bad_callback_is_refused(bad):
    with pytest.raises(hl.InputError, match="callback"):
        hl.QLearning().fit("corridor", **bad)


def test_the_history_shows_loss_values_and_exploration():
    agent = hl.DQN(0.5, hidden=16, random_state=0).fit("CartPole-v1", 6_144)
    first, last = agent.history_.iloc[0], agent.history_.iloc[-1]
    assert last["mean_value"] == pytest.approx(2, abs=0.2) and 0 < last["loss"] < 0.1
    assert first["epsilon"] >= last["epsilon"] == pytest.approx(np.geomspace(0.01, 0.3, 16).mean())


def test_agents_are_compared_only_on_periods_that_none_has_learned_from():
    demand = np.random.default_rng(0).poisson(4, 300).astype(float)
    fixed = {"capacity": 20, "unit": 1, "season": 1}
    early, late = (
        hl.QLearning(random_state=0).fit("inventory", 20_000, data=demand[:end], **fixed)
        for end in (100, 200)
    )
    both = hl.evaluate(early, data=demand, against={"late": late})
    assert both.baselines["late"] == hl.evaluate(late, data=demand).metrics
    assert both.details["periods"] == 150
