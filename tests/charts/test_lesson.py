import io
import re
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import hoplearn as hl
from hoplearn.charts.agents import learning_chart
from hoplearn.rl.board import Board


class Field(gym.Env):
    """A grid that publishes nothing, changes one array in place, and never reseeds its slips."""

    def __init__(self, height=3, width=5, order="→↓←↑", slip=0.0):
        self.observation_space = gym.spaces.MultiDiscrete([height, width])
        self.action_space = gym.spaces.Discrete(4, start=1)
        self.order, self.slip, self.rng = order, slip, np.random.default_rng(0)

    def reset(self, *, seed=None, options=None):
        self.place = np.zeros(2, int)
        return self.place, {}

    def step(self, action):
        arrow = self.order[self.rng.integers(4) if self.rng.random() < self.slip else action - 1]
        self.place += {"←": (0, -1), "↑": (-1, 0), "→": (0, 1), "↓": (1, 0)}[arrow]
        np.clip(self.place, 0, self.observation_space.nvec - 1, out=self.place)
        done = bool((self.place == self.observation_space.nvec - 1).all())
        return self.place, float(done), done, False, {}


class Terminal(io.StringIO):
    def isatty(self):
        return True


def printed(lesson):
    lesson.print(file := io.StringIO())
    return [line.split() for line in file.getvalue().splitlines()]


def drawn(env, table):
    lesson = hl.Lesson(env)
    lesson.add(table, "caption")
    return printed(lesson)[1:-1]


def test_gymnasiums_grids_have_their_own_arrows_ends_and_cliffs():
    lake = drawn("FrozenLake-v1", hl.solve("FrozenLake-v1").q_table)
    assert lake[:2] == [["←", "↑", "↑", "↑"], ["0.542", "0.499", "0.471", "0.457"]]
    assert lake[6:] == [["end", "→", "↓", "end"], ["0", "0.742", "0.863", "1"]]
    cliff = drawn("CliffWalking-v1", hl.solve("CliffWalking-v1", discount=1).q_table)
    assert cliff[4] == [*"→" * 11, "↓"] and cliff[6:] == [["↑", "end"], ["-13.0", "-1"]]
    taxi = drawn("Taxi-v4", hl.solve("Taxi-v4").q_table)
    assert len(taxi) == 10 and taxi[0][:2] == ["4", "←"]


@settings(max_examples=4)
@given(st.integers(2, 5), st.integers(2, 5), st.permutations("←↑→↓"), st.sampled_from([0, 0.5]))
def test_any_grid_is_found_from_its_moves(height, width, order, slip):
    board = Board(Field(height, width, order, slip))
    assert board.grid.shape == (height, width)
    tables = [np.tile(row, (height * width, 1)) for row in np.eye(4)]
    assert [board.cells(table, 0)["lines"][0][0] for table in tables] == order


def test_a_world_without_a_grid_is_listed():
    names, *_ = drawn("Blackjack-v1", np.ones((704, 2)))
    assert re.fullmatch(r"(\(\d+, \d+, \d\) ?)+", " ".join(names))


def test_rooms_are_named_as_text_and_only_real_doors_count():
    rooms = hl.Graph.from_edges(["\x1b[31m[b]a", "hall"], ["hall", "exit"])
    lesson = hl.Lesson(gym.make("hoplearn/Maze-v0", data=rooms, goal="exit"), fps=1_000)
    lesson.add(np.where(hl.solve(lesson._board.simulator).mdp.mask, -1, 5))
    assert sorted(printed(lesson)[1]) == ["\\x1b[31m[b]a", "exit", "hall"]
    assert "5.00" not in printed(lesson)[3]
    lesson.print(terminal := Terminal())
    assert "\x1b[31m" not in terminal.getvalue() and "[b]a" in terminal.getvalue()


@pytest.mark.parametrize("make", [lambda: gym.make("FrozenLake-v1"), lambda: Field(slip=0.3)])
def test_watching_changes_nothing(make):
    plain = hl.QLearning(random_state=0).fit(make(), episodes=60)
    lesson = hl.Lesson(env := make())
    watched = hl.QLearning(random_state=0).fit(env, episodes=60, callback=lesson)
    assert np.array_equal(plain.q_table_, watched.q_table_) and plain.history_.equals(watched.history_)
    shown = [int(line[1][:-1]) for line in printed(lesson) if line[:1] == ["Episode"]]
    assert shown[:20] == [*range(1, 21)] and 20 <= len(shown) <= 25


def test_the_command_shows_each_episode_and_saves_the_same_agent(cli, tmp_path):
    train = ("train", "agent", "corridor", "--as-taught")
    cli(*train, "-o", "plain.hop")
    out = cli(*train, "-o", "watched.hop", "--watch", "--record", "c.gif").out
    assert (tmp_path / "plain.hop").read_bytes() == (tmp_path / "watched.hop").read_bytes()
    lengths = re.findall(r"Episode \d+: (\d+) steps", out)
    assert len(lengths) == 15 and sum(map(int, lengths)) == hl.load("plain.hop").steps_
    assert out.splitlines()[2].split() == ["0.000"] * 4 + ["0.100", "1"] and "\x1b" not in out
    with Image.open(tmp_path / "c.gif") as gif:
        assert gif.n_frames == 16
    assert cli(*train, "--watch", "--json").json["steps"] == sum(map(int, lengths))


@pytest.mark.parametrize(
    "words",
    [
        "train agent flappy --watch",
        "train agent corridor --cells 2000 --watch",
        "train agent corridor --algorithm dqn --watch",
        "train agent corridor --seeds 2 --watch",
        "train agent corridor --record c.png",
        "tune agent corridor --watch",
    ],
)
def test_what_cannot_be_watched_is_refused_before_training(cli, tmp_path, words):
    assert cli(*words.split(), "-o", "a.hop").status == 2
    assert not list(tmp_path.iterdir())


def test_a_students_table_may_diverge_but_must_fit(tmp_path):
    lesson = hl.Lesson("corridor")
    with pytest.raises(hl.InputError, match="no frames"):
        lesson.print()
    with pytest.raises(hl.InputError, match=r"\(6, 2\)"):
        lesson.add(np.zeros((2, 6)))
    lesson.add([[0, np.nan], [0, np.inf], [-np.inf, -np.inf], [0, 1], [0, 0], [0, 0]])
    assert printed(lesson)[2] == ["nan", "inf", "-inf", "1.00", "0.00", "1"]
    lesson.record(tmp_path / "c.gif")


def test_curves_show_steps_per_episode_unless_the_return_does():
    def axes(env, steps):
        _, report = hl.train(hl.QLearning(random_state=0), env, steps, episodes=2)
        return set(
            re.findall("steps per episode|mean return", learning_chart(report).to_json(validate=False))
        )

    assert axes("corridor", 20_000) == {"steps per episode"}
    assert axes(gym.make("CartPole-v1"), 5_000) == {"mean return"}


def test_the_pages_experiments_do_what_it_says():
    page = (Path(__file__).parents[2] / "docs/lesson.md").read_text("utf-8")
    loop = re.findall(r"```python\n(.*?)```", page, re.S)[-1]

    def run(old="", new=""):
        assert old in loop
        exec(loop.replace(old, new).replace("lesson.print()", ""), names := {})
        env, q = names["env"], names["q"]
        route = [env.reset()[0]]
        while route[-1] != 47 and len(route) < 50:
            route.append(env.step(q[route[-1]].argmax())[0])
        return len(route) - 1, q[36].max()

    assert run() == run("1.0, 0.1", "1.0, 0") == (13, pytest.approx(-13, abs=0.05))
    assert run("0.25", "0.025")[0] > 13
    sarsa = re.search(r"`(target = sarsa.*?)`", page)[1]
    assert 13 < run(re.search("target = .*", loop)[0], sarsa)[0] < 20
