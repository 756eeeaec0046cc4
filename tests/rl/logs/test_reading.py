"""However a log is written, the same transitions are read from it."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hoplearn as hl


def walks(episodes=30, limit=8, seed=0):
    """A walk that ends beyond 1.5, or else is stopped at the limit."""
    rng, rows = np.random.default_rng(seed), []
    for episode in range(episodes):
        x, wind = round(rng.normal(0, 0.3), 5), rng.choice(["calm", "gusty"])
        for step in range(limit):
            action, later_wind = rng.choice(["left", "right"]), rng.choice(["calm", "gusty"])
            later = round(x + rng.normal(0.4 if action == "right" else -0.4, 0.1), 5)
            ended = abs(later) > 1.5 and step < limit - 1
            flags = ended, step == limit - 1
            rows.append((episode, step, x, wind, action, round(rng.normal(), 3), later, later_wind, *flags))
            x, wind = later, later_wind
            if ended:
                break
    names = "episode step x wind action reward next_x next_wind terminated truncated"
    return pd.DataFrame(rows, columns=names.split())


LOG = walks()
NEXT, FLAGS = ["next_x", "next_wind"], ["terminated", "truncated"]
DONE = LOG.assign(done=np.where(LOG.terminated | LOG.truncated, "yes", "no")).drop(columns=FLAGS)
EARNED = LOG.groupby("episode").reward.cumsum()
FORMS = {
    "plain": LOG,
    "shuffled": LOG.sample(frac=1, random_state=0),
    "newest first": LOG[::-1].drop(columns=NEXT),
    "shuffled, without episodes": LOG.drop(columns=["episode", "step"]).sample(frac=1, random_state=0),
    "only flags": LOG.drop(columns=["episode", "step", *NEXT]),
    "only steps": LOG.drop(columns=["episode", *NEXT, *FLAGS]),
    "only episodes": LOG.drop(columns=["step", *NEXT, *FLAGS]),
    "done": DONE,
    "done, shuffled": DONE.drop(columns=["episode", "step"]).sample(frac=1, random_state=0),
    "some next values": LOG.drop(columns=["next_wind"]),
    "days": LOG.rename(columns={"step": "day"}).sample(frac=1, random_state=0),
    "done alone": DONE.drop(columns=["episode", "step", *NEXT]),
    "dates": LOG.assign(step=pd.Timestamp("2024-01-01") + pd.to_timedelta(LOG.step, "D")).rename(
        columns={"step": "date"}
    )[::-1],
    "repeated rows": pd.concat([LOG, LOG[:9]]),
    "other names": LOG.rename(columns={"next_x": "x'", "next_wind": "windAfter", "episode": "Trajectory ID"}),
    "episodes under any name": LOG.rename(columns={"episode": "boat"}).sort_values("step", kind="stable"),
    "episodes under an id": LOG.rename(columns={"episode": "Boat ID"}).drop(columns=["step", *NEXT, *FLAGS]),
    "costs": LOG.assign(reward=-LOG.reward).rename(columns={"reward": "Cost (EUR)"}),
    "comments": LOG.assign(comment=[f"ticket {row}" if row % 5 == 0 else "" for row in LOG.index]),
    "parts of the reward": LOG.assign(cost=1 * (LOG.action == "left"), revenue=LOG.reward.abs()),
    "next state under any name": LOG.rename(columns={"next_x": "outcome", "next_wind": "forecast"}),
    "leaks": LOG.assign(
        cents=100 * LOG.reward, score=EARNED, action_code=1 * (LOG.action == "left"), shop_id=3
    ),
    "reward to come": LOG.assign(g=LOG.groupby("episode").reward.transform("sum") - EARNED + LOG.reward),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_transitions(form, tmp_path):
    FORMS[form].to_csv(tmp_path / "log.csv", index=False)
    log = hl.read_transitions(tmp_path / "log.csv")
    assert list(log.observations) == ["x", "wind"]
    assert (len(log), len(log.starts), log.has_episodes) == (len(LOG), 30, True)
    truth = LOG.set_index("x").loc[log.observations["x"]]
    assert log.rewards.tolist() == truth.reward.tolist()
    assert log.terminated.tolist() == truth.terminated.tolist()
    assert log.actions["action"].tolist() == truth.action.tolist()
    assert (truth.step.to_numpy()[log.starts] == 0).all()
    known = log.next_observations["x"].notna().to_numpy()
    assert known[~(truth.terminated | truth.truncated)].all()
    assert log.next_observations["x"][known].tolist() == truth.next_x[known].tolist()


@pytest.mark.parametrize(
    "spell",
    [
        lambda pair: str(pair.tolist()),
        lambda pair: str(tuple(pair)),
        lambda pair: repr(pair.astype(np.float32)),
        lambda pair: "({},{})".format(*pair),
        str,
        list,
    ],
)
def test_a_cell_may_hold_a_whole_state(spell):
    pairs = LOG[["x", "step"]].to_numpy()
    table = LOG[["episode", "action", "reward"]].assign(obs=[*map(spell, pairs)])
    for options in ({}, {"state": "obs"}):
        np.testing.assert_allclose(hl.read_transitions(table, **options).observations, pairs, rtol=1e-6)


def test_columns_that_are_not_named_stop_nothing_and_a_profit_is_no_loss():
    table = LOG.drop(columns=["episode", *NEXT]).rename(columns={"reward": "Profit/Loss"})
    table = table.assign(
        load=LOG.x.astype(str).mask(LOG.index == 4, "n.k."), moves=[str([*range(n)]) for n in LOG.step]
    )
    log = hl.read_transitions(table, state=["x", "wind"], reward="Profit/Loss")
    assert log.rewards.tolist() == LOG.reward.tolist()


def test_an_earlier_value_is_state_and_so_is_the_present_one():
    lagged = LOG.assign(previous_x=LOG.groupby("episode").x.shift()).drop(columns=NEXT)
    assert list(hl.read_transitions(lagged).observations) == ["x", "wind", "previous_x"]


def test_a_last_row_may_hold_only_the_final_state_and_rewards_may_come_a_row_late():
    table = {"episode": [1, 1, 1], "state": [0, 1, 2], "action": ["a", "b", None], "reward": [None, 5, 7]}
    log = hl.read_transitions(pd.DataFrame(table | {"terminated": [0, 0, 1]}))
    assert (log.rewards.tolist(), log.terminated.tolist()) == ([5, 7], [False, True])
    assert log.next_observations["state"].tolist() == [1, 2]


@pytest.mark.parametrize(
    "column",
    [{"t": LOG.x.abs() + 20.5}, {"month": (LOG.step + 9) % 12}, {"new_customer": LOG.episode % 2}],
)
def test_a_state_may_have_a_name_like_another_role(column):
    log = hl.read_transitions(LOG.drop(columns=["step", *NEXT]).assign(**column))
    assert list(log.observations) == ["x", "wind", *column]
    assert log.observations["x"].tolist() == LOG.x.tolist()


def test_without_flags_a_state_that_is_never_left_is_an_ending():
    rows = pd.DataFrame([("a", 0, 0, "b"), ("b", 0, 1, "gone")] * 3, columns=["s", "a", "r", "s'"])
    assert hl.read_transitions(rows).terminated.tolist() == [False, True] * 3


def test_a_wild_reward_is_named_and_not_learned_from():
    with hl.collect_notes() as notes:
        log = hl.read_transitions(LOG.assign(reward=LOG.reward.mask(LOG.index == 1, 99_999)))
    assert log.rewards.max() == LOG.reward.max()
    assert any("99999 in column 'reward'" in note for note in notes)


def test_a_missing_step_is_not_bridged():
    log = hl.read_transitions(LOG.drop(columns=NEXT).drop(index=2))
    assert log.next_observations["x"].isna().tolist()[:3] == [False, True, False]


@pytest.mark.parametrize("change", [{"left": [2, 1, 0]}, {"reward": [0, 0, 9]}])
def test_episodes_of_one_length_end_if_the_state_counts_down_or_the_end_pays(change):
    episode = pd.DataFrame({"x": 1, "action": 0, "reward": [1, 2, 1]} | change)
    log = hl.read_transitions(pd.concat(episode.assign(episode=number) for number in range(10)))
    assert log.terminated.tolist() == [False, False, True] * 10


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (LOG.drop(columns="reward"), "--reward"),
        (LOG.drop(columns="action"), "--action"),
        (LOG.assign(terminated="maybe"), "neither true nor false"),
        (LOG.assign(reward=LOG.reward.mask(LOG.index == 4)), "no reward"),
        (pd.concat([LOG, walks(seed=1)]), "this step twice"),
        (LOG[["episode", "action", "reward"]], "--state"),
        (LOG[["x", "action", "reward"]].assign(boat_id=LOG.index % 3), "--episode"),
        (LOG.assign(x=np.where(LOG.index == 4, "[1]", "[1, 2]")), "line 5: the column 'x' has the length 1"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(table, message):
    with pytest.raises(hl.InputError, match=message):
        hl.read_transitions(table)


@pytest.mark.parametrize(
    "change", [{"rewards": [0, np.nan]}, {"actions": [0]}, {"actions": [0, None]}, {"propensities": [0, 1]}]
)
def test_bad_arrays_are_refused(change):
    arrays = {"observations": [0, 1], "actions": [0, 1], "rewards": [0, 1], "next_observations": [1, 0]}
    with pytest.raises(hl.InputError):
        hl.Transitions(**arrays | change, terminated=[0, 1])


@given(st.lists(st.integers(1, 6), min_size=2, max_size=8), st.randoms(use_true_random=False))
def test_shuffled_rows_with_distinct_states_are_joined_again(lengths, random):
    rows = [
        (10 * episode + step + 0.5, 0, step, 10 * episode + step + 1.5, step == length - 1)
        for episode, length in enumerate(lengths)
        for step in range(length)
    ]
    random.shuffle(rows)
    log = hl.Transitions(*zip(*rows, strict=True))
    assert sorted(np.diff(log.starts, append=len(log))) == sorted(lengths)
