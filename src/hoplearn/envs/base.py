"""The base of the built-in environments: compiled rules behind the Gymnasium interface."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import gymnasium as gym
import numpy as np

from hoplearn.core.errors import InputError
from hoplearn.core.streams import new_stream
from hoplearn.envs.grid import View, grid_for
from hoplearn.envs.kernels import Kernels, bind
from hoplearn.envs.spaces import bounds

if TYPE_CHECKING:
    import pandas as pd

    from hoplearn.envs.mdp import MDP
    from hoplearn.io.tables import Table

#: Where an environment sets no time limit, training and scoring stop an episode here.
DEFAULT_CAP = 10_000


class CompiledEnv(gym.Env):
    """An environment defined once, by four kernels over arrays (see `hoplearn.envs.kernels`).

    Agents call the kernels from compiled loops; `reset` and `step` serve everybody else.

    Attributes
    ----------
    name : str
        The built-in name.
    recipe : dict
        Constructor arguments, as plain values and arrays, that make this environment again
        without its files.
    functions : tuple
        The kernels ``reset``, ``step``, ``observe`` and ``locate``.
    state : ndarray
        The episode that `reset` and `step` play.
    masked : bool
        Whether some actions can be illegal.
    time_limit : int or None
        Steps after which an episode is truncated.
    cap : int
        Steps at which scoring stops an episode that has no time limit.
    training_limit : int or None
        A shorter limit for training episodes.
    discount : float
        The discount that agents and solvers use unless given another.
    resting_action : int
        The action that wins ties, or -1 to break them at random.
    learning, taught : dict
        Settings of tabular agents that suit this problem, and those it is taught with.
    """

    metadata: dict[str, Any] = {"render_modes": ["ansi"], "render_fps": 4}
    name: ClassVar[str]
    functions: ClassVar[tuple[Callable[..., Any], ...]]
    recipe: dict[str, Any]
    observation_names: list[str]
    masked = False
    time_limit: int | None = None
    cap = DEFAULT_CAP
    training_limit: int | None = None
    discount = 0.99
    resting_action = -1
    score_name = "return"
    action_title = "action"
    learning: dict[str, Any] = {}
    taught: ClassVar[dict[str, Any]] = {}

    def __init__(
        self,
        state_size: int,
        observation_space: gym.Space,
        action_names: list[Any],
        render_mode: str | None,
    ) -> None:
        if render_mode not in (None, *self.metadata["render_modes"]):
            modes = ", ".join(self.metadata["render_modes"])
            raise InputError(f"{self.name} cannot be drawn as {render_mode!r}. Use: {modes}.")
        self.state = np.zeros(state_size)
        self.observation_space = observation_space
        self.observation_size = len(bounds(observation_space)[0])
        self.action_names = action_names
        self.n_actions = len(action_names)
        self.action_space = gym.spaces.Discrete(self.n_actions)
        self.render_mode = render_mode
        self._elapsed = -1
        self._ended = (False, False)

    @cached_property
    def data(self) -> np.ndarray:
        """The problem, as the kernels read it. The solver has no need of it, so it is built on first use."""
        return self._lay_out()

    @property
    def kernels(self) -> Kernels:
        """The kernels, in the form that compiled loops take."""
        return bind(*self.functions)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Start an episode, and return its first observation and info."""
        super().reset(seed=seed)
        if seed is not None:
            self.state[:] = 0
        # Compiled loops seed an episode in the same way, so one seed gives one episode anywhere.
        self._rng = new_stream(int(self.np_random.integers(2**63)) if seed is None else seed % 2**63, 0)
        self._episode_data = self._prepare(options or {})
        self.functions[0](self._episode_data, self.state, self._rng)
        self._elapsed, self._ended = 0, (False, False)
        return self._observe()

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Act once. After the end of an episode this changes nothing and pays nothing."""
        if self._elapsed < 0:
            raise gym.error.ResetNeeded("Call reset before step.")
        if not 0 <= action < self.n_actions or action != int(action):
            raise InputError(f"Actions of {self.name} are 0 to {self.n_actions - 1}, not {action}.")
        reward = 0.0
        if not any(self._ended):
            step = self.functions[1]
            reward, _, ended, cut = step(self._episode_data, self.state, int(action), self._rng)
            self._elapsed += 1
            self._ended = (ended, not ended and (cut or self._elapsed == self.time_limit))
        observation, info = self._observe()
        return observation, reward, *self._ended, info

    def view(self, as_taught: bool = False) -> View:
        """Return the bins through which a table sees this environment."""
        return grid_for(self.observation_space)

    def features(self, observations: np.ndarray) -> np.ndarray:
        """Return a network's float32 inputs, of order one, for observations given as rows."""
        if isinstance(self.observation_space, gym.spaces.Discrete):
            return (observations == np.arange(self.observation_space.n)).astype(np.float32)
        low, high, _ = bounds(self.observation_space)
        return (2 * (observations - low) / np.maximum(high - low, 1) - 1).astype(np.float32)

    def scores(self, returns: np.ndarray, terminated: np.ndarray) -> np.ndarray:
        """Return what users count in each episode: its return, unless `score_name` says else."""
        return returns

    def model(self) -> "MDP | None":
        """Return the exact model, with states numbered as the rows of `view`, if it is known."""
        return None

    def for_training(self) -> "CompiledEnv":
        """Return the problem to learn on: this one, unless its episodes should start elsewhere."""
        return self

    def for_validation(self) -> "CompiledEnv":
        """Return the problem on which to choose among policies: this one, unless it replays fixed data."""
        return self

    def row_observations(self) -> np.ndarray | None:
        """Return an observation for each row of `view`, if the rows can be listed."""
        return None

    def row_masks(self) -> np.ndarray:
        """Return the legal actions in each row of `view`."""
        model = self.model()
        return np.ones((self.view().n_cells, self.n_actions), bool) if model is None else model.mask

    def row_names(self) -> "pd.Index | None":
        """Return a name for each row of `view`, if they have any."""
        return None

    def observations_in(self, table: "Table") -> np.ndarray:
        """Return the observations in a user's table, whose columns have `observation_names`."""
        at = table.locate(
            {name: (name,) for name in self.observation_names}, by_position=not table.has_header
        )
        return table.matrix(at[name] for name in self.observation_names)

    def _lay_out(self) -> np.ndarray:
        return np.empty(0)

    def _prepare(self, options: dict[str, Any]) -> np.ndarray:
        """Apply the options of `reset`, and return the data for the episode."""
        return self.data

    def _observe(self) -> tuple[Any, dict[str, Any]]:
        row, mask = np.empty(self.observation_size), np.ones(self.n_actions, dtype=bool)
        self.functions[2](self._episode_data, self.state, row, mask)
        info = {"action_mask": mask.astype(np.int8)} if self.masked else {}
        if isinstance(self.observation_space, gym.spaces.Discrete):
            return int(row[0]), info
        return row.astype(self.observation_space.dtype, copy=False), info
