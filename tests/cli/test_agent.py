import signal
import subprocess
import sys

import pandas as pd
import pytest
from PIL import Image

import hoplearn as hl
from hoplearn.rl.tabular.learner import TabularLearner

BUILDING = "from,to,cost\nlobby,hall,4\nhall,exit,2\nlobby,exit,9\n"
OWN_ENVIRONMENT = """
import gymnasium as gym
import numpy as np
from gymnasium.envs.toy_text import FrozenLakeEnv

class Pond(FrozenLakeEnv):
    def __init__(self, render_mode=None):
        super().__init__(render_mode, desc=["SFG"], is_slippery=False)

class Dial(gym.Env):
    observation_space = gym.spaces.Dict(wind=gym.spaces.Discrete(2, start=1), tide=gym.spaces.Discrete(3))
    action_space = gym.spaces.Discrete(2, start=1)
    metadata = {"render_modes": ["rgb_array"], "render_fps": 4}

    def __init__(self, key="", render_mode=None):
        self.key, self.render_mode = key, render_mode

    def render(self):
        return None if self.key == "blind" else np.full((4, 4, 3), 0.2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.seen = {"wind": self.np_random.integers(1, 3), "tide": self.np_random.integers(3)}
        return self.seen, {}

    def step(self, action):
        return self.seen, float(action == self.seen["wind"]), True, False, {}

if "Pond-v0" not in gym.registry:
    gym.register("Pond-v0", Pond, max_episode_steps=9)
    gym.register("Dial-v0", Dial)
"""


def test_the_corridor_is_trained_printed_and_played(cli):
    trained = cli("train", "agent", "corridor", "-o", "c.hop", "--plot", "c.svg")
    assert "0.6561" in trained.out and "right" in trained.out and "random (baseline)" in trained.out
    assert cli("play", "c.hop").out.splitlines()[:2] == ["o----T", "-o---T"]
    assert cli("evaluate", "c.hop", "--json").json["metrics"]["mean_steps"] == 5
    assert "Wrong environment" in cli("evaluate", "c.hop", "Taxi-v4").err


def test_flappy_is_recorded_and_shown(cli, tmp_path):
    cli("train", "agent", "flappy", "--steps", 10_000, "-o", "b.hop", "--episodes", 2)
    assert (
        cli("play", "b.hop", "--record", "b.gif", "--max-steps", 12, "--json").json["metrics"]["steps"] == 12
    )
    with Image.open(tmp_path / "b.gif") as gif:
        assert (gif.n_frames, gif.size) == (13, (288, 512))
    assert cli("play", "b.hop", "--max-steps", 3).out.startswith("steps 3")


def test_a_maze_is_solved_and_its_agent_outlives_the_file(cli, tmp_path):
    (tmp_path / "b.csv").write_text(BUILDING)
    solved = cli("solve", "maze", "--data", "b.csv", "--goal", "exit", "--plot", "p.svg")
    assert solved.out.splitlines()[:2] == ["state,next_room,value", "lobby,hall,-6"]
    assert "lobby" in (tmp_path / "p.svg").read_text()
    cli("train", "agent", "maze", "--data", "b.csv", "--goal", "exit", "--start", "lobby", "-o", "m.hop")
    (tmp_path / "b.csv").write_text("room\nhall\nlobby\n")
    assert cli("predict", "m.hop", "b.csv").out == "room,next_room\nhall,exit\nlobby,hall\n"
    assert cli("play", "m.hop").out.splitlines()[-2] == "lobby -> hall -> [exit]"


def test_a_users_environment_is_named_again(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "my_pond.py").write_text(OWN_ENVIRONMENT)
    assert cli("train", "agent", "my_pond:Pond-v0", "--steps", 5_000, "-o", "p.hop").status == 0
    assert "--env" in cli("evaluate", "p.hop").err
    assert cli("evaluate", "p.hop", "--env", "my_pond:Pond-v0", "--json").json["metrics"]["mean_steps"] == 2
    assert cli("play", "p.hop", "--env", "my_pond:Pond-v0", "--terminal").out.endswith("steps 2, return 1\n")


def test_a_users_fields_have_names_and_changed_options_are_noticed(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "my_pond.py").write_text(OWN_ENVIRONMENT)
    train = ("train", "agent", "my_pond:Dial-v0", "--steps", 500, "-o", "d.hop")
    assert "(2, 1)" in cli(*train, "--env-option", "key=s3cret").out
    assert b"s3cret" not in (tmp_path / "d.hop").read_bytes()
    (tmp_path / "seen.csv").write_text("Wind,Tide,note\n2,1,a\n1,2,b\n")
    assert [row["action"] for row in cli("predict", "d.hop", "seen.csv", "--json").json["results"]] == [2, 1]
    assert "trained with a different 'key'" in cli("evaluate", "d.hop", "my_pond:Dial-v0").out
    assert "another 'key'" in cli(*train, "--resume").err
    assert cli(*train, "--resume", "--env-option", "key=s3cret").status == 0


def test_a_dqn_answers_a_table_of_discrete_fields_and_frames_may_be_floats(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "my_pond.py").write_text(OWN_ENVIRONMENT)
    cli("train", "agent", "my_pond:Dial-v0", "--algorithm", "dqn", "--steps", 4_000, "-o", "d.hop")
    (tmp_path / "seen.csv").write_text("wind,tide\n2,1\n1,2\n")
    assert [row["action"] for row in cli("predict", "d.hop", "seen.csv", "--json").json["results"]] == [2, 1]
    play = ("play", "d.hop", "--env", "my_pond:Dial-v0", "--record", "d.gif")
    assert cli(*play).status == 0
    with Image.open(tmp_path / "d.gif") as gif:
        assert gif.convert("RGB").getpixel((0, 0)) == (51, 51, 51)
    assert "must return an array of pixels" in cli(*play, "--env-option", "key=blind").err


@pytest.mark.parametrize(
    "arguments", ["corridor --episodes 0", "flappy --policy p.csv", "FrozenLake-v1 --env-option map_name=9x9"]
)
def test_bad_options_are_refused_before_training(cli, tmp_path, arguments):
    assert cli("train", "agent", *arguments.split(), "--steps", 100, "-o", "a.hop").status == 2
    assert not (tmp_path / "a.hop").exists()


def test_resume_seeds_and_logs(cli, tmp_path):
    train = ("train", "agent", "FrozenLake-v1", "-o", "a.hop", "--json", "--steps")
    cli(*train, 100_000)
    assert cli(*train, 200_000, "--resume").json["steps"] == 200_000
    assert "keeps the agent's settings" in cli(*train, 300_000, "--resume", "--discount", 0.5).err
    several = cli(*train, 100_000, "--seeds", 3, "--jobs", 1, "--plot", "s.svg", "--tensorboard", "logs").json
    assert list(several["parts"]) == ["seed 0", "seed 1", "seed 2"]
    assert several["metrics"] == several["parts"][f"seed {hl.load(tmp_path / 'a.hop').random_state}"]
    assert "seed 2" in (tmp_path / "s.svg").read_text()
    assert b"evaluation_score" in next((tmp_path / "logs" / "seed-2").iterdir()).read_bytes()


@pytest.mark.parametrize(
    ("name", "columns"),
    [("inventory", ["stock", "order"]), ("pricing", ["periods_left", "stock", "price"]), ("trading", None)],
)
def test_business_agents_write_their_tables_and_pictures(cli, tmp_path, name, columns):
    trained = cli(
        "train", "agent", name, "--steps", 50_000, "-o", "a.hop", "--policy", "t.csv", "--plot", "p.svg"
    )
    assert trained.status == 0 and (tmp_path / "p.svg").exists()
    table = pd.read_csv(tmp_path / "t.csv")
    assert list(table) == (columns or ["return_1", "return_5", "return_20", "position", "action"])
    if columns:
        table.dropna()[columns[:-1]].to_csv(tmp_path / "states.csv", index=False)
        answers = cli("predict", "a.hop", "states.csv", "--json").json["results"]
        assert [row[columns[-1]] for row in answers] == table[columns[-1]].dropna().tolist()


def test_a_saved_agent_is_back_tested_on_a_new_history(cli, tmp_path):
    cli("train", "agent", "inventory", "--steps", 50_000, "-o", "a.hop")
    (tmp_path / "new.csv").write_text("demand\n" + "4\n" * 33)
    assert cli("evaluate", "a.hop", "new.csv", "--json").json["periods"] == 33


def test_continuous_actions_go_through_every_command(cli, tmp_path):
    train = ("train", "agent", "Pendulum-v1", "--episodes", 2, "-o", "p.hop", "--steps")
    assert cli(*train, 2_304, "--resumable").status == 0
    with_memory = (tmp_path / "p.hop").stat().st_size
    assert "replay memory" not in cli(*train, 2_560, "--resume").out
    assert (tmp_path / "p.hop").stat().st_size < with_memory / 4
    (tmp_path / "seen.csv").write_text("cos,sin,speed\n1,0,0.5\n")
    action = cli("predict", "p.hop", "seen.csv", "--json").json["results"][0]["action"]
    assert action == hl.load(tmp_path / "p.hop").predict([1, 0, 0.5])[0]
    assert cli("play", "p.hop", "--record", "p.gif", "--max-steps", 2).status == 0
    assert "Name a .onnx file" in cli("export", "p.hop", "-o", "p.csv").err


def test_a_policy_is_exported_as_a_table(cli, tmp_path):
    cli("train", "agent", "corridor", "-o", "c.hop")
    assert cli("export", "c.hop", "-o", "c.csv", "--json").json == {"output": "c.csv"}
    assert pd.read_csv(tmp_path / "c.csv")["action"].dropna().tolist() == ["right"] * 5


def test_several_agents_are_scored_on_the_same_episodes(cli):
    for name, steps in (("good.hop", 200_000), ("poor.hop", 10)):
        cli("train", "agent", "FrozenLake-v1", "--steps", steps, "-o", name)
    both = cli("evaluate", "poor.hop", "good.hop", "--seed", 3, "--json").json
    assert both["baselines"]["good.hop"] == cli("evaluate", "good.hop", "--seed", 3, "--json").json["metrics"]
    assert "(good.hop) beats the agent" in both["verdict"]
    cli("train", "agent", "corridor", "-o", "c.hop")
    assert "c.hop cannot play these episodes" in cli("evaluate", "good.hop", "c.hop").err


@pytest.mark.parametrize(
    "words",
    [
        "train agent Pendulum-v1 --algorithm q",
        "train agent maze --resume",
        "train agent maze --steps 0",
        "solve mdp",
        "solve flappy",
    ],
)
def test_bad_commands_exit_with_one_message(cli, words):
    outcome = cli(*words.split())
    assert (outcome.status, outcome.out, outcome.err.count("\n")) == (2, "", 1)


def test_tables_never_load_pytorch():
    code = "import sys; from hoplearn.cli.app import main; main('train agent maze -q'.split()); "
    subprocess.run([sys.executable, "-c", code + "assert 'torch' not in sys.modules"], check=True)


@pytest.fixture
def interrupt_after(monkeypatch):
    """Press Ctrl-C once, when so many runs have each taken so many steps."""
    before, learn = signal.signal(signal.SIGINT, signal.default_int_handler), TabularLearner.learn

    def arrange(steps, runs=1):
        passed = []

        def learn_then_interrupt(learner, *arguments):
            learn(learner, *arguments)
            if learner.steps >= steps and learner not in passed:
                passed.append(learner)
                if len(passed) == runs:
                    monkeypatch.setattr(TabularLearner, "learn", learn)
                    signal.raise_signal(signal.SIGINT)

        monkeypatch.setattr(TabularLearner, "learn", learn_then_interrupt)

    yield arrange
    signal.signal(signal.SIGINT, before)


@pytest.mark.parametrize(
    ("seeds", "again", "kept"),
    [
        ((), (), ["a.checkpoint.hop"]),
        (("--seeds", 2), (), ["a.checkpoint-seed-0.hop", "a.checkpoint-seed-1.hop"]),
        (("--seeds", 3), ("--seeds", 3), ["a.checkpoint-seed-0.hop", "a.checkpoint-seed-1.hop"]),
    ],
)
def test_an_unfinished_run_is_kept_beside_the_finished_agent(
    cli, tmp_path, interrupt_after, seeds, again, kept
):
    train = ("train", "agent", "FrozenLake-v1", "--jobs", 1, "--json", "--steps")
    cli(*train, 1_000, "-o", "a.hop")
    finished = (tmp_path / "a.hop").read_bytes()
    interrupt_after(50_000, runs=len(kept))
    stopped = cli(*train, 200_000, *seeds, "-o", "a.hop")
    assert stopped.status == 130 and "--resume" in stopped.err
    assert (tmp_path / "a.hop").read_bytes() == finished
    assert sorted(path.name for path in tmp_path.iterdir()) == [*kept, "a.hop"]
    resumed = cli(*train, 200_000, *again, "-o", "a.hop", "--resume").json
    assert [path.name for path in tmp_path.iterdir()] == ["a.hop"]
    unbroken = cli(*train, 200_000, *seeds).json
    assert [resumed[key] for key in ("gap", "metrics", "parts")] == [
        unbroken[key] for key in ("gap", "metrics", "parts")
    ]


def test_a_diverged_network_is_not_saved(cli, tmp_path):
    options = ("--algorithm", "dqn", "--learning-rate", 1e8, "--steps", 3_000, "-o", "a.hop")
    outcome = cli("train", "agent", "corridor", *options)
    assert (outcome.status, list(tmp_path.iterdir())) == (2, []) and "diverged" in outcome.err
