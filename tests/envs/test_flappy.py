import gzip
import json

import pytest

from hoplearn.envs.flappy import FLAP, IDLE, FlappyBird


def test_recorded_games_replay_exactly(shared):
    env = FlappyBird()
    with gzip.open(shared / "flappy" / "traces.jsonl.gz") as lines:
        games = [json.loads(line) for line in lines]
    assert len(games) == 60
    for game in games:
        first, _ = env.reset(options={"gaps": game["gaps"], "velocity": game["initial_state"][1]})
        assert first.tolist() == game["initial_state"]
        frames = [env.step(action) for action in game["actions"]]
        assert [frame[0].tolist() for frame in frames] == game["states"]
        assert [frame[1] for frame in frames] == game["rewards"]
        assert [frame[2] for frame in frames] == game["dones"]


@pytest.mark.parametrize(
    ("actions", "velocities"),
    [([FLAP, IDLE, IDLE, IDLE], [-8, -8, -7, -6]), ([FLAP] * 4, [-8, 0, -8, 0]), ([IDLE] * 3, [-8, -8, -7])],
)
def test_velocity_follows_the_hidden_mode(actions, velocities):
    env = FlappyBird()
    env.reset(seed=0)
    assert [env.step(action)[0][1] for action in actions] == velocities


def test_death_ends_everything_and_the_velocity_carries_over():
    env = FlappyBird()
    env.reset(seed=0)
    while not (last := env.step(IDLE))[2]:
        pass
    after = env.step(FLAP)
    assert (last[1], after[1], after[0].tolist()) == (-5, 0, last[0].tolist())
    assert env.reset()[0][1] == 10
    assert env.reset(seed=1)[0][1] == 0


def test_points_fall_on_the_known_frames():
    assert [FlappyBird().steps_for_score(pipes) for pipes in range(1, 8)] == [
        66,
        102,
        138,
        179,
        215,
        251,
        292,
    ]
