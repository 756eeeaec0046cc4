"""The one loop behind Q-learning, SARSA and double Q-learning.

It is compiled for environments that have kernels, and runs as plain Python for
the rest. Everything that it remembers is in a `Memory`, so it can stop and go on after any step.
"""

from typing import Any, NamedTuple

import numpy as np

from hoplearn.core.compiled import kernel
from hoplearn.core.streams import new_stream, random_below, random_uniform
from hoplearn.envs.foreign import Foreign
from hoplearn.envs.kernels import lean_kernel
from hoplearn.rl.episodes import Rules, best_legal, random_legal

ALGORITHMS = ("q", "sarsa", "double-q")
_Q, _SARSA, _DOUBLE_Q = range(3)

# `Memory.place`: the episode's length (0 before it starts), its cell and next action, and so on.
LENGTH, _CELL, _ACTION, _WAITING, EPISODES = range(5)
# `Memory.returns`: of the episode under way, and of all finished episodes together.
RUNNING, FINISHED = range(2)
# What to add to the value of an illegal action, and of a legal one.
_BARRIERS = np.array([-np.inf, 0.0])


class Settings(NamedTuple):
    """How to learn. The n-th update of a value has step size rate / (1 + n / patience)."""

    algorithm: int
    discount: float
    rate: float
    patience: float
    #: In a state met n times, the chance of exploring is max(epsilon, sqrt(curiosity / n)).
    epsilon: float
    curiosity: float
    resting_action: int
    episode_limit: int
    #: Hold updates back until the episode ends, then apply them from last to first. Needs no masks.
    backward: bool
    #: Start each episode in the next state in turn. For environments whose state is their cell.
    sweep: bool


class Memory(NamedTuple):
    """All that training has learned, and where it stands. Double Q-learning stacks its two tables."""

    values: np.ndarray
    visits: np.ndarray
    state: np.ndarray
    observation: np.ndarray
    mask: np.ndarray
    rng: np.ndarray
    dice: np.ndarray
    place: np.ndarray
    returns: np.ndarray
    #: Updates held back, one a row: cell, action, signal, next cell (-1 at an ending), next action.
    trail: np.ndarray


def new_memory(rules: Rules, n_cells: int, settings: Settings, seed: int) -> Memory:
    """Return the memory of an agent that knows nothing."""
    shape = (n_cells * (2 if settings.algorithm == _DOUBLE_Q else 1), rules.n_actions)
    return Memory(
        values=np.zeros(shape),
        visits=np.zeros(shape, np.int64),
        state=np.zeros_like(rules.state),
        observation=np.zeros(rules.observation_size),
        mask=np.ones(rules.n_actions, dtype=bool),
        rng=new_stream(seed, 2),
        dice=new_stream(seed, 3),
        place=np.zeros(5, np.int64),
        returns=np.zeros(2),
        trail=np.zeros((settings.episode_limit if settings.backward else 0, 5)),
    )


@kernel(inline="always")
def td_target(reward: float, next_value: float, discount: float, terminated: bool) -> float:
    """Return the one-step target. A time limit is not terminal: the future still counts."""
    return reward if terminated else reward + discount * next_value


@kernel(inline="always")
def choose(
    values: np.ndarray, visits: np.ndarray, cell: int, mask: np.ndarray, dice: np.ndarray, settings: Any
) -> int:
    """Return a legal action: usually a best one, and sometimes any."""
    epsilon, curiosity, resting_action = settings[4:7]
    row = np.uint64(cell)
    if epsilon > 0 or curiosity > 0:
        chance, met = random_uniform(dice), 0
        for action in range(len(mask)):
            met += visits[row, action]
        if (chance < epsilon) | (chance * chance * met < curiosity):
            return random_legal(mask, dice)
    # The two tables of double Q-learning add up. A single table is its own twin.
    twin = np.uint64(cell + len(values) // 2 * (settings[0] == _DOUBLE_Q))
    best, chosen, ties = -np.inf, 0, 0
    for action in range(len(mask)):  # Written without branches, which here cannot be predicted.
        value = values[row, action] + values[twin, action] + _BARRIERS[np.uint8(mask[action])]
        chosen = action if value > best else chosen
        ties = ties * (value <= best) + (value >= best)
        best = value if value > best else best
    if ties == 1 or chosen == resting_action:
        return chosen
    rank = random_below(dice, ties)
    for action in range(len(mask)):
        if mask[action] and values[row, action] + values[twin, action] == best:
            if action == resting_action:
                return action
            chosen, rank = action if rank == 0 else chosen, rank - 1
    return chosen


@kernel(inline="always")
def _highest(values: np.ndarray, row: Any, mask: np.ndarray) -> float:
    best = -np.inf
    for action in range(len(mask)):
        value = values[row, action] + _BARRIERS[np.uint8(mask[action])]
        best = value if value > best else best
    return best


@kernel(inline="always")
def update(
    values: np.ndarray, visits: np.ndarray, step: Any, mask: np.ndarray, dice: np.ndarray, settings: Any
) -> None:
    """Move one value towards its target. ``mask`` marks the legal actions of the next cell."""
    cell, action, signal, next_cell, next_action = step
    algorithm, discount, rate, patience = settings[:4]
    own = other = 0
    if algorithm == _DOUBLE_Q:  # One table picks the next action, and the other says what it is worth.
        own = len(values) // 2 * random_below(dice, 2)
        other = len(values) // 2 - own
    if next_cell < 0:
        next_value = 0.0
    elif algorithm == _Q:
        next_value = _highest(values, np.uint64(next_cell), mask)
    elif algorithm == _SARSA:
        next_value = values[next_cell, next_action]
    else:
        next_value = values[other + next_cell, best_legal(values, own + next_cell, mask, -1)]
    entry = np.uint64(own + cell), np.uint64(action)
    if patience < np.inf:
        rate *= patience / (patience + visits[entry])
    visits[entry] += 1
    values[entry] += rate * (td_target(signal, next_value, discount, next_cell < 0) - values[entry])


@lean_kernel
def _learn(reset: Any, step: Any, observe: Any, locate: Any, job: Any) -> int:
    data, bins, memory, settings, steps, episodes = job
    values, visits, state, observation, mask, rng, dice, place, returns, trail = memory
    # A plain tuple is ten times cheaper than a named one to hand to a kernel from Python.
    rule = settings[:7]
    length, cell, action, waiting, ended = place[0], place[1], place[2], place[3], place[4]
    running, taken = returns[RUNNING], 0
    while taken < steps and ended < episodes:
        if length == 0:
            reset(data, state, rng)
            if settings.sweep:
                state[0] = ended % (len(values) // (1 + (settings.algorithm == _DOUBLE_Q)))
            observe(data, state, observation, mask)
            cell, action, running = locate(bins, observation), -1, 0.0
        if action < 0:
            action = choose(values, visits, cell, mask, dice, rule)
        reward, signal, terminated, truncated = step(data, state, action, rng)
        taken, length, running = taken + 1, length + 1, running + reward
        next_cell = next_action = -1
        if not terminated:
            observe(data, state, observation, mask)
            next_cell = locate(bins, observation)
            if settings.algorithm == _SARSA:
                next_action = choose(values, visits, next_cell, mask, dice, rule)
        if settings.backward:
            trail[waiting, 0], trail[waiting, 1], trail[waiting, 2] = cell, action, signal
            trail[waiting, 3], trail[waiting, 4] = next_cell, next_action
            waiting += 1
        else:
            update(values, visits, (cell, action, signal, next_cell, next_action), mask, dice, rule)
        cell, action = next_cell, next_action
        if terminated or truncated or length >= settings.episode_limit:
            for at in range(waiting - 1, -1, -1):
                held = (
                    int(trail[at, 0]),
                    int(trail[at, 1]),
                    trail[at, 2],
                    int(trail[at, 3]),
                    int(trail[at, 4]),
                )
                update(values, visits, held, mask, dice, rule)
            returns[FINISHED] += running
            length, waiting, ended = 0, 0, ended + 1
    place[LENGTH], place[_CELL], place[_ACTION], place[_WAITING], place[EPISODES] = (
        length,
        cell,
        action,
        waiting,
        ended,
    )
    returns[RUNNING] = running
    return taken


@kernel
def _learn_compiled(kernels: Any, job: Any) -> int:
    return _learn(kernels.reset, kernels.step, kernels.observe, kernels.locate, job)


def learn(
    rules: Rules, bins: np.ndarray, memory: Memory, settings: Settings, steps: int, episodes: int = 2**62
) -> int:
    """Train for ``steps`` more steps, or until ``episodes`` have ended in all. Return the steps taken."""
    job = (rules.data, bins, memory, settings, steps, episodes)
    if isinstance(rules, Foreign):
        return _learn.py_func(*rules.functions, job)
    return _learn_compiled(rules.kernels, job)
