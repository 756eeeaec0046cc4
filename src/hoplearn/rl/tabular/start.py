"""Where a table starts, so that a sum paid or charged at every step does not drown the differences.

Each update closes only a share 1 - discount of an error that all values have in common. From zero, what
is left of a large one depends on how often an action was tried, and outweighs what the action earns.
"""

import numpy as np

from hoplearn.core.streams import new_stream
from hoplearn.envs.foreign import Foreign
from hoplearn.rl.episodes import Rules, random_legal

_PILOT_STEPS = 500


def first_value(rules: Rules, discount: float, seed: int) -> float:
    """Return the worth of a slightly hopeful reward paid for ever, where rewards lie far from 0. Else 0."""
    if discount == 1 or rules.learning:  # A problem with settings of its own has them for a table of zeros.
        return 0.0
    rewards, ended = _pilot(rules, seed)
    usual, last = rewards[~ended], rewards[ended]
    if len(np.unique(usual)) < 2:
        return 0.0
    highest = usual.max()
    middle = np.median(usual[usual < highest])
    # Hope is what makes an agent try what it has not yet tried, and find a goal that the pilot missed.
    margin = highest - middle
    value = float(highest + margin) / (1 - discount)
    if value < 0:  # An ending that costs less than going on is worth more than this.
        return value if (last < value).all() else 0.0
    return value if middle > margin / 2 and not ended.any() else 0.0


def _pilot(rules: Rules, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the rewards of some random steps, and which of them ended an episode."""
    reset, step, observe, _ = rules.functions
    data, state, stream = rules.data, np.zeros_like(rules.state), new_stream(seed, 4)
    observation, mask = np.empty(rules.observation_size), np.ones(rules.n_actions, dtype=bool)
    rewards, ended, length = np.empty(_PILOT_STEPS), np.empty(_PILOT_STEPS, bool), 0
    if isinstance(rules, Foreign):
        rules.next_seed = seed
    for at in range(_PILOT_STEPS):
        if length == 0:
            reset(data, state, stream)
        observe(data, state, observation, mask)
        _, rewards[at], ended[at], truncated = step(data, state, random_legal(mask, stream), stream)
        length = 0 if ended[at] or truncated or length + 1 == rules.time_limit else length + 1
    return rewards, ended
