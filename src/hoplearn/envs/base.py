"""The bases of the built-in environments."""

from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import gymnasium as gym
import numpy as np

from hoplearn.core.errors import InputError
from hoplearn.core.streams import new_stream
from hoplearn.envs.defaults import AgentDefaults
from hoplearn.envs.discretizer import Binning, Discretizer, from_space, to_fields
from hoplearn.envs.kernels import Kernels, bind
from hoplearn.envs.simulator import Simulator
from hoplearn.envs.spaces import bounds, read_fields

if TYPE_CHECKING:
    import pandas as pd

    from hoplearn.io.tables import Table


class BuiltInEnv(gym.Env):
    """One of hoplearn's own environments, which a saved agent can make again.

    Attributes
    ----------
    name : str
        Its key in ``hoplearn.envs.BUILT_IN``.
    recipe : dict
        Constructor arguments, as plain values and arrays, that make it again without its files.
    fitted_options : tuple of str
        Those of the recipe that were fitted to ``data``. New data replaces them.
    reader_options : tuple of str
        The constructor's ``**options``, besides those of `hoplearn.read_table`.
    discount : float
        The discount that agents and solvers use unless given another.
    defaults : AgentDefaults
        How agents learn here. An instance may refine those of its class.
    """

    metadata: dict[str, Any] = {"render_modes": ["ansi"], "render_fps": 4}
    name: ClassVar[str]
    recipe: dict[str, Any]
    fitted_options: ClassVar[tuple[str, ...]] = ()
    reader_options: ClassVar[tuple[str, ...]] = ()
    discount = 0.99
    defaults = AgentDefaults()

    def __init__(
        self, observation_space: gym.Space, action_names: list[Any], render_mode: str | None
    ) -> None:
        if render_mode not in (None, *self.metadata["render_modes"]):
            modes = ", ".join(self.metadata["render_modes"])
            raise InputError(f"{self.name} cannot be drawn as {render_mode!r}. Use: {modes}.")
        self.observation_space = observation_space
        self.action_names = action_names
        self.n_actions = len(action_names)
        self.action_space = gym.spaces.Discrete(self.n_actions)
        self.render_mode = render_mode

    def _check_action(self, action: Any, started: bool) -> int:
        if not started:
            raise gym.error.ResetNeeded("Call reset before step.")
        if not 0 <= action < self.n_actions or action != int(action):
            raise InputError(f"Actions of {self.name} are 0 to {self.n_actions - 1}, not {action}.")
        return int(action)


class CompiledEnv(BuiltInEnv, Simulator):
    """An environment defined once, by four kernels over arrays (see `hoplearn.envs.kernels`).

    Agents call the kernels from compiled loops; `reset` and `step` serve everybody else.
    """

    observation_names: list[str]
    #: The heading of a table's column of actions.
    action_title = "action"

    def __init__(
        self, state_size: int, observation_space: gym.Space, action_names: list[Any], render_mode: str | None
    ) -> None:
        super().__init__(observation_space, action_names, render_mode)
        self.state = np.zeros(state_size)
        self.observation_size = len(bounds(observation_space).low)
        self._elapsed = -1
        self._terminated = self._truncated = False

    @cached_property
    def data(self) -> np.ndarray:  # type: ignore[override]
        """The problem, as the kernels read it. The solver has no need of it, so it is built on first use."""
        return self._lay_out()

    @property
    def kernels(self) -> Kernels:
        """The functions, in the form that compiled loops take."""
        return bind(self.functions)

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
        self.functions.reset(self._episode_data, self.state, self._rng)
        self._elapsed, self._terminated, self._truncated = 0, False, False
        return self._observe()

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Act once. After the end of an episode this changes nothing and pays nothing."""
        action, reward = self._check_action(action, started=self._elapsed >= 0), 0.0
        if not (self._terminated or self._truncated):
            reward, _, ended, cut = self.functions.step(self._episode_data, self.state, action, self._rng)
            self._elapsed += 1
            self._terminated, self._truncated = ended, not ended and (cut or self._elapsed == self.time_limit)
        observation, info = self._observe()
        return observation, reward, self._terminated, self._truncated, info

    def discretizer(self) -> Discretizer:
        """Return the bins through which a table sees this environment."""
        return from_space(self.observation_space)

    def binning(self, bins: np.ndarray) -> Binning:
        """Return what a discretizer's ``bins`` stand for."""
        return Binning(self.observation_names, to_fields(bins))

    def features(self, observations: np.ndarray) -> np.ndarray:
        """Return a network's float32 inputs, of order one, for observations given as rows.

        They are one-hot for a Discrete space, and otherwise an affine function, which export relies on.
        """
        if isinstance(self.observation_space, gym.spaces.Discrete):
            return (observations == np.arange(self.observation_space.n)).astype(np.float32)
        low, high, _ = bounds(self.observation_space)
        return (2 * (observations - low) / np.maximum(high - low, 1) - 1).astype(np.float32)

    def row_observations(self) -> np.ndarray | None:
        """Return an observation for each row of a Q-table, if the rows can be listed."""
        return None

    def row_masks(self) -> np.ndarray:
        """Return the legal actions in each row."""
        model = self.model()
        return np.ones((self.discretizer().n_states, self.n_actions), bool) if model is None else model.mask

    def row_names(self) -> "pd.Index | None":
        """Return a name for each row, if they have any."""
        return None

    def name_actions(self, rows: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """Return the name of an action in each of some rows, or None where the episode is over."""
        names, model = np.fromiter(self.action_names, object)[actions], self.model()
        if model is not None:
            names[model.terminal[rows]] = None
        return names

    def observations_in(self, table: "Table") -> np.ndarray:
        """Return the observations in a user's table, whose columns have `observation_names`."""
        return read_fields(table, self.observation_names)

    def _lay_out(self) -> np.ndarray:
        return np.empty(0)

    def _prepare(self, options: dict[str, Any]) -> np.ndarray:
        """Apply the options of `reset`, and return the data for the episode."""
        return self.data

    def _observe(self) -> tuple[Any, dict[str, Any]]:
        row, mask = np.empty(self.observation_size), np.ones(self.n_actions, dtype=bool)
        self.functions.observe(self._episode_data, self.state, row, mask)
        info = {"action_mask": mask.astype(np.int8)} if self.masked else {}
        if isinstance(self.observation_space, gym.spaces.Discrete):
            return int(row[0]), info
        space = self.observation_space
        return row.astype(space.dtype, copy=False).reshape(space.shape or -1), info
