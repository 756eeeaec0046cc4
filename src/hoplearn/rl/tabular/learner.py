"""A table as a `Learner`, and the step sizes, exploration and budget that it gets by default."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import gymnasium as gym
import numpy as np

from hoplearn.core.errors import InputError
from hoplearn.core.packing import record
from hoplearn.core.streams import new_stream, random_below
from hoplearn.envs.adapter import GymAdapter
from hoplearn.envs.base import CompiledEnv
from hoplearn.envs.defaults import TabularConfig
from hoplearn.envs.discretizer import Discretizer
from hoplearn.envs.simulator import Simulator
from hoplearn.envs.spaces import bounds
from hoplearn.envs.wrappers import time_limit
from hoplearn.rl.rollout import Episodes, TablePolicy, rollout
from hoplearn.rl.solvers import solve
from hoplearn.rl.tabular.loop import ALGORITHMS, DOUBLE_Q, LOSS_RATE, Cursor, Memory, Settings, learn
from hoplearn.rl.training import Validation
from hoplearn.rl.updates import reward_offset

_PYTHON_STEPS, _PILOT_STEPS, _EVALUATIONS = 500_000, 500, 20
# A state is explored at random until each action has had this many tries, and then less and less.
_TRIES, _SARSA_TRIES, _MIN_EPSILON = 10.0, 0.5, 0.1
# Steps between looks at Ctrl-C and the progress bar: about a twentieth of a second.
_COMPILED_STRETCH, _PYTHON_STRETCH = 1_000_000, 5_000
_MIN_VALIDATION_CAP = 1_000


@record("sparse rows")
@dataclass(frozen=True)
class SparseRows:
    """A matrix without its rows of zeros. Most combinations of bins are never met."""

    n_rows: int
    used_rows: np.ndarray
    entries: np.ndarray

    @staticmethod
    def of(array: np.ndarray) -> "SparseRows":
        """Copy the rows along an array's last axis."""
        matrix = array.reshape(-1, array.shape[-1])
        used = np.flatnonzero(matrix.any(axis=1))
        return SparseRows(len(matrix), used.astype(np.int32), matrix[used])

    @cached_property
    def dense(self) -> np.ndarray:
        """The whole matrix."""
        matrix = np.zeros((self.n_rows, self.entries.shape[1]), self.entries.dtype)
        matrix[self.used_rows] = self.entries
        return matrix


@record("tabular state")
@dataclass(frozen=True)
class TabularState:
    """The fields of the loop's `Cursor` and `Memory`."""

    cursor: dict[str, float]
    tables: dict[str, SparseRows]
    arrays: dict[str, np.ndarray]


class TabularLearner:
    """A table in training. A known model is solved, and policies are then judged by their exact gap.

    Parameters
    ----------
    in_full
        Whether validation episodes run to the cap, as a target requires.
    solves
        Whether the policy, until a step is taken, is the exact solution.
    """

    stride = 1
    steps: int
    _cursor: Cursor

    def __init__(
        self,
        simulator: Simulator,
        discretizer: Discretizer,
        settings: Settings,
        usual_steps: int,
        seed: int,
        *,
        in_full: bool = True,
        solves: bool = False,
        adjust: Callable[[np.ndarray], np.ndarray] | None = None,
        threads: int = 1,
    ) -> None:
        self.bins, self.settings, self._threads = discretizer.bins, settings, threads
        self.simulator, self._judge = simulator.for_training(), simulator.for_validation()
        compiled, model = isinstance(simulator, CompiledEnv), simulator.model()
        self._stretch = _COMPILED_STRETCH if compiled else _PYTHON_STRETCH
        self._cap = None if compiled or in_full else _validation_cap(_env_of(simulator), seed)
        self.optimum = None if model is None else solve(model, settings.discount)
        self._solves, self._adjust = solves, adjust
        self._legal = None if model is None else model.mask | model.terminal[:, None]
        # The cheaper the episodes, the more of them confirm a target, which can then lie closer to the best.
        confirming = 1_024 if model is not None else 128 if compiled else 32
        gap = max(usual_steps // _EVALUATIONS, 1)
        self.validation = Validation(
            first=0,
            growth=1,
            min_gap=max(gap // 16, 1),
            max_gap=gap,
            min_episodes=10,
            max_episodes=2_560 if model is None else 160,
            min_budget=gap // 10,
            budget_share=0,
            confirming_episodes=confirming,
        )
        shape = (2 if settings.algorithm == DOUBLE_Q else 1, discretizer.n_states, simulator.n_actions)
        self._move_to(Cursor())
        self.memory = Memory(
            values=np.zeros(shape),
            visits=np.zeros(shape, np.int64),
            state=np.zeros_like(simulator.state),
            observation=np.zeros(len(bounds(simulator.observation_space).low)),
            mask=np.ones(simulator.n_actions, dtype=bool),
            rng=new_stream(seed, 2),
            exploration_rng=new_stream(seed, 3),
            trajectory=np.zeros((settings.episode_limit if settings.backward else 0, 3)),
        )
        if initial_value := optimistic_initial_value(_env_of(self._judge), settings.discount, seed):
            self.memory.values[:] = initial_value
        self._needs_reset = not compiled

    @property
    def unfinished_steps(self) -> int:
        return self._cursor.length

    def learn(self, steps: int, episodes: int) -> None:
        if self._needs_reset:
            self._cursor, self._needs_reset = self._cursor._replace(length=0), False
            if isinstance(self.simulator, GymAdapter):
                self.simulator.next_seed = random_below(self.memory.rng, 2**31)
        stop = self.steps + min(steps, self._stretch)
        self._move_to(
            learn(self.simulator, self.bins, self.memory, self.settings, self._cursor, stop, episodes)
        )

    def policy(self) -> SparseRows:
        """Return the action values so far, with minus infinity for illegal actions."""
        if self._solves and self.optimum is not None and not self.steps:
            return self._adjusted(self.optimum.q_table.copy())
        table = self.memory.values.mean(axis=0)
        if not np.isfinite(table).all():
            raise InputError("The values have overflowed. Use a discount below 1, or smaller rewards.")
        tried = self.memory.visits.sum(axis=0) > 0
        met = tried.any(axis=1, keepdims=True)
        table[~met[:, 0]] = 0  # Such as the states that end an episode, wherever the table started.
        if self._legal is not None:
            table[~self._legal] = -np.inf
        elif self.simulator.masked:  # All that is known of the masks is which actions were taken.
            table[~tried & met] = -np.inf
        return self._adjusted(table)

    def _adjusted(self, table: np.ndarray) -> SparseRows:
        """Lift each action that the environment prefers just above the best one of its row."""
        if self._adjust is not None:
            actions, best = self._adjust(table.argmax(axis=1)), table.max(axis=1)
            rows = np.flatnonzero(actions != table.argmax(axis=1))
            table[rows, actions[rows]] = best[rows] + 1e-6 * (1 + abs(best[rows]))
        return SparseRows.of(table)

    def play(self, policy: SparseRows, episodes: int, seed: int) -> Episodes:
        judge = self._judge
        # A user's environment is the training one, whose episode is now lost.
        self._needs_reset |= isinstance(judge, GymAdapter)
        table = TablePolicy(
            policy.dense,
            self.bins,
            judge.functions.discretize,
            judge.observation_space,
            judge.first_action,
            self.settings.tie_break_action,
            self._threads,
        )
        return rollout(_env_of(judge), table, episodes, seed, self._cap)

    def gap(self, policy: SparseRows) -> float | None:
        return None if self.optimum is None else self.optimum.gap(policy.dense.argmax(axis=1))

    def diagnostics(self) -> dict[str, float]:
        """Return the recent mean squared TD error, and values and exploration as weighted by visits."""
        values, visits, settings = self.memory.values, self.memory.visits, self.settings
        if not (met := visits[0].sum(axis=1)).any():
            return dict.fromkeys(("loss", "mean_value", "epsilon"), np.nan)
        met = met[met > 0]
        epsilons = np.clip(np.sqrt(settings.epsilon_decay / met), settings.epsilon, 1)
        return {
            "loss": self._cursor.loss / (1 - (1 - LOSS_RATE) ** int(visits.sum())),  # Its average began at 0.
            "mean_value": float(np.average(values, weights=visits)),
            "epsilon": float(np.average(epsilons, weights=met)),
        }

    def state(self) -> TabularState:
        arrays = self.memory._asdict()
        tables = {name: SparseRows.of(arrays.pop(name)) for name in ("values", "visits", "trajectory")}
        return TabularState(self._cursor._asdict(), tables, copy.deepcopy(arrays))

    def restore(self, state: TabularState, new_episodes: bool) -> None:
        saved = state.arrays | {name: table.dense for name, table in state.tables.items()}
        for name, array in self.memory._asdict().items():
            array[:] = saved[name].reshape(array.shape)
        self._move_to(Cursor(**state.cursor))  # type: ignore[arg-type]
        self._needs_reset |= new_episodes

    def _move_to(self, cursor: Cursor) -> None:
        self._cursor = cursor
        self.steps, self.episodes, self.total_return = cursor.steps, cursor.episodes, cursor.total_return


def _env_of(simulator: Simulator) -> gym.Env:
    return simulator.env if isinstance(simulator, GymAdapter) else simulator  # type: ignore[return-value]


def _validation_cap(env: gym.Env, seed: int) -> int | None:
    """Return where validation stops an episode. In Python, the full cap is too slow for endless ones."""
    if time_limit(env):
        return None
    random = rollout(env, None, 1, seed)
    return _MIN_VALIDATION_CAP if random.capped[0] else max(_MIN_VALIDATION_CAP, int(random.lengths[0]))


def optimistic_initial_value(env: gym.Env, discount: float, seed: int) -> float:
    """Return where a table starts: at 0, unless some random steps show a `reward_offset`.

    It then starts at the worth of a reward somewhat above the highest one seen, paid for ever. Optimistic
    initial values make an agent try what it has not tried yet (Sutton and Barto, 2018, 2.6).
    """
    if discount == 1:
        return 0.0
    steps = [(step.reward, step.terminated) for step in GymAdapter(env).random_steps(_PILOT_STEPS, seed)]
    rewards, terminated = map(np.array, zip(*steps, strict=True))
    offset = reward_offset(rewards, terminated, horizon=1 / (1 - discount))
    return float(2 * rewards[~terminated].max() - offset) / (1 - discount) if offset else 0.0


def usual_steps(simulator: Simulator, config: TabularConfig) -> int:
    """Return a budget that lets the values settle: more for large problems, and for random ones."""
    if config.steps is not None:
        return config.steps
    if config.episodes is not None:
        return 10 * config.episodes
    if (model := simulator.model()) is None:
        return _PYTHON_STEPS
    n_pairs = len(model.rewards)
    if model.transitions.nnz == n_pairs:
        return min(max(1_000_000, 2_000 * n_pairs), 400_000_000)
    return min(max(20_000_000, 10_000 * n_pairs), 400_000_000)


def loop_settings(
    simulator: Simulator, config: TabularConfig, algorithm: str, discount: float, tie_break_action: int
) -> Settings:
    """Fill in what the user and the environment left open."""
    # A value depends on about `horizon` others in turn, and falling step sizes must wait for them all.
    horizon = min(3 / max(1 - discount, 1e-9), 100)
    decay = config.step_size_decay or max(horizon, 10)
    # The other two let a bad try lower their targets. After a large step, they would never try it again.
    first_rate = 1.0 if algorithm == "q" else 0.1
    # SARSA learns the value of the policy that it follows, so its exploration has to die away.
    min_epsilon, tries = (0.0, _SARSA_TRIES) if algorithm == "sarsa" else (_MIN_EPSILON, _TRIES)
    return Settings(
        algorithm=ALGORITHMS.index(algorithm),
        discount=discount,
        learning_rate=float(config.learning_rate or first_rate),
        step_size_decay=np.inf if config.learning_rate else decay / first_rate,
        epsilon=float(min_epsilon if config.epsilon is None else config.epsilon),
        epsilon_decay=tries * simulator.n_actions if config.epsilon is None else 0.0,
        tie_break_action=tie_break_action,
        episode_limit=1 if config.sweep else simulator.max_training_steps(),
        backward=config.backward,
        sweep=config.sweep,
    )
