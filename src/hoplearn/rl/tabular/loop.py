"""The one loop behind Q-learning, SARSA and double Q-learning.

It is compiled for environments that have kernels, and runs as plain Python for the rest. All that it
remembers is in a `Memory` and a `Cursor`, so it can stop and go on after any step.
"""

from typing import Any, NamedTuple

import numpy as np

from hoplearn.core.compiled import kernel, lean_kernel
from hoplearn.core.streams import random_below
from hoplearn.envs.base import CompiledEnv
from hoplearn.envs.kernels import call_with
from hoplearn.envs.simulator import Simulator
from hoplearn.rl.updates import double_q_target, epsilon_greedy, q_learning_target, sarsa_target

ALGORITHMS = ("q", "sarsa", "double-q")
Q, SARSA, DOUBLE_Q = range(3)
#: The weight of the latest update in `Cursor.loss`.
LOSS_RATE = 0.001


class Settings(NamedTuple):
    """How to learn."""

    algorithm: int
    discount: float
    #: The n-th update of a value has the step size learning_rate / (1 + n / step_size_decay).
    learning_rate: float
    step_size_decay: float
    #: In a state that was met n times, the chance of exploring is max(epsilon, sqrt(epsilon_decay / n)).
    epsilon: float
    epsilon_decay: float
    tie_break_action: int
    episode_limit: int
    #: See `hoplearn.envs.defaults.TabularConfig`.
    backward: bool
    sweep: bool


class Memory(NamedTuple):
    """The arrays that training changes."""

    #: Tables x states x actions. Double Q-learning has two tables, and the others one.
    values: np.ndarray
    visits: np.ndarray
    #: The episode under way.
    state: np.ndarray
    observation: np.ndarray
    mask: np.ndarray
    rng: np.ndarray
    exploration_rng: np.ndarray
    #: Its state index, action and shaped reward at each step, where updates are held back.
    trajectory: np.ndarray


class Cursor(NamedTuple):
    """Where training stands."""

    steps: int = 0
    episodes: int = 0
    total_return: float = 0.0
    #: The episode under way: its length (0 before it starts), and the action if it is chosen already.
    length: int = 0
    episode_return: float = 0.0
    state_index: int = 0
    action: int = -1
    #: A moving average of the squared TD error.
    loss: float = 0.0


# The two helpers take plain numbers: from Python, a named tuple takes ten times as long to reach a kernel.
@kernel(inline="always")
def choose(
    values: np.ndarray,
    visits: np.ndarray,
    state_index: int,
    legal: np.ndarray,
    rng: np.ndarray,
    exploration: tuple[float, float, int],
    scratch: np.ndarray,
) -> int:
    """Return an epsilon-greedy action. Double Q-learning acts on the sum of its tables."""
    epsilon, epsilon_decay, tie_break_action = exploration
    row = np.uint64(state_index)  # An unsigned index needs no check for being negative.
    if epsilon_decay > 0:
        met = 0
        for action in range(len(legal)):
            met += visits[0, row, action]
        if epsilon * epsilon * met < epsilon_decay:
            epsilon = np.sqrt(epsilon_decay / met)
    own = values[0, row]
    if len(values) > 1:
        for action in range(len(legal)):
            scratch[action] = own[action] + values[1, row, action]
        own = scratch
    return epsilon_greedy(own, legal, epsilon, tie_break_action, rng)


@kernel(inline="always")
def update(
    values: np.ndarray,
    visits: np.ndarray,
    transition: tuple[int, int, float, int, int, bool],
    legal: np.ndarray,
    rng: np.ndarray,
    rule: tuple[int, float, float, float],
) -> float:
    """Move one value towards its target, and return the TD error. ``legal`` is the next state's mask."""
    state_index, action, reward, next_index, next_action, terminated = transition
    algorithm, discount, step_size, step_size_decay = rule
    table = random_below(rng, 2) if algorithm == DOUBLE_Q else 0
    next_values = values[table, np.uint64(next_index)]
    if algorithm == Q:
        target = q_learning_target(reward, next_values, legal, discount, terminated)
    elif algorithm == SARSA:
        target = sarsa_target(reward, next_values, next_action, discount, terminated)
    else:
        target = double_q_target(
            reward, next_values, values[1 - table, next_index], legal, discount, terminated
        )
    entry = np.uint64(table), np.uint64(state_index), np.uint64(action)
    if step_size_decay < np.inf:
        step_size *= step_size_decay / (step_size_decay + visits[entry])
    visits[entry] += 1
    error = target - values[entry]
    values[entry] += step_size * error
    return error


@lean_kernel
def _update_backward(
    values: np.ndarray,
    visits: np.ndarray,
    trajectory: np.ndarray,
    last: tuple[int, int, bool],
    legal: np.ndarray,
    rng: np.ndarray,
    rule: tuple[int, float, float, float],
    loss: float,
) -> float:
    """Update an episode's values from its last step to its first, and return the new `Cursor.loss`."""
    next_index, next_action, terminated = last
    for at in range(len(trajectory) - 1, -1, -1):
        state_index, action = int(trajectory[at, 0]), int(trajectory[at, 1])
        transition = state_index, action, trajectory[at, 2], next_index, next_action, terminated
        error = update(values, visits, transition, legal, rng, rule)
        loss += LOSS_RATE * (error * error - loss)
        next_index, next_action, terminated = state_index, action, False
    return loss


@lean_kernel
def _learn(reset: Any, step: Any, observe: Any, discretize: Any, job: Any) -> Cursor:
    data, bins, scratch, memory, settings, cursor, max_steps, max_episodes = job
    values, visits, state, observation, mask, rng, exploration_rng, trajectory = memory
    steps, episodes, total_return, length, episode_return, state_index, action, loss = cursor
    exploration = settings.epsilon, settings.epsilon_decay, settings.tie_break_action
    rule = settings.algorithm, settings.discount, settings.learning_rate, settings.step_size_decay

    while steps < max_steps and episodes < max_episodes:
        if length == 0:
            reset(data, state, rng)
            if settings.sweep:
                state[0] = episodes % values.shape[1]
            observe(data, state, observation, mask)
            state_index, action, episode_return = discretize(bins, observation), -1, 0.0
        if action < 0:
            action = choose(values, visits, state_index, mask, exploration_rng, exploration, scratch)
        reward, shaped_reward, terminated, truncated = step(data, state, action, rng)
        next_index, next_action = state_index, -1
        if not terminated:
            observe(data, state, observation, mask)
            next_index = discretize(bins, observation)
            if settings.algorithm == SARSA:
                next_action = choose(values, visits, next_index, mask, exploration_rng, exploration, scratch)
        if settings.backward:
            trajectory[length, 0], trajectory[length, 1] = state_index, action
            trajectory[length, 2] = shaped_reward
        else:
            transition = state_index, action, shaped_reward, next_index, next_action, terminated
            error = update(values, visits, transition, mask, exploration_rng, rule)
            loss += LOSS_RATE * (error * error - loss)
        steps, length, episode_return = steps + 1, length + 1, episode_return + reward
        state_index, action = next_index, next_action

        if terminated or truncated or length >= settings.episode_limit:
            if settings.backward:
                last = next_index, next_action, terminated
                loss = _update_backward(
                    values, visits, trajectory[:length], last, mask, exploration_rng, rule, loss
                )
            length, episodes, total_return = 0, episodes + 1, total_return + episode_return
    return Cursor(steps, episodes, total_return, length, episode_return, state_index, action, loss)


def learn(
    simulator: Simulator,
    bins: np.ndarray,
    memory: Memory,
    settings: Settings,
    cursor: Cursor,
    max_steps: int,
    max_episodes: int,
) -> Cursor:
    """Train until the steps or the episodes reach these totals."""
    scratch = np.empty(simulator.n_actions)
    job = simulator.data, bins, scratch, memory, settings, cursor, max_steps, max_episodes
    if isinstance(simulator, CompiledEnv):
        # Called through another kernel, the loop takes twice as long once it is loaded from Numba's cache.
        return call_with(_learn, simulator.functions, job)
    reset, step, observe, discretize = simulator.functions
    return _learn.py_func(reset, step, observe, discretize, job)
