"""Today's position, from a saved agent and the latest prices."""

from typing import Any

import numpy as np
import pandas as pd

from hoplearn.apps.trading.environment import PRICE, WINDOWS, Trading, scaled_returns
from hoplearn.core.errors import InputError, check_choice
from hoplearn.core.notes import note
from hoplearn.envs.histories import History, read_history
from hoplearn.rl.agent import Agent, built_in_of

# With fewer prices, the volatility is uncertain by over a tenth.
_MIN_STEADY_PRICES = 60
_MAX_SPACING_RATIO = 2


def current_position(agent: Agent, prices: Any, position: str | None = None, **options: Any) -> pd.Series:
    """Return the position that a trading agent takes after the latest price.

    Parameters
    ----------
    prices
        A file, a DataFrame or a sequence, as for training. It needs at least 21 prices.
    position
        What is held now: "flat", "long" or "short". The agent weighs a change against its fee.
        By default, what the agent would hold had it traded through these prices.
    **options
        ``column``, ``time`` and ``keep_wild``, and options of `hoplearn.read_table`.

    Returns
    -------
    Series
        The latest ``date`` (or ``period``) and ``price``, what is ``held``, the new ``position``, and
        the ``order`` that leads to it: "buy", "sell" or "none".
    """
    env = built_in_of(agent, Trading)
    names = env.action_names  # Position -1, which is short, has the last name.
    if position is not None:
        check_choice("position", position, names)
    options.setdefault("column", env.recipe["column"])
    history = read_history(prices, PRICE, remembered={**agent.columns_, PRICE.role.name: []}, **options)
    _check_comparable(history, env.history)
    held = 0 if position is None else (0, 1, -1)[names.index(position)]
    for returns in scaled_returns(history.values)[max(WINDOWS) if position is None else -1 :]:
        before, held = held, (0, 1, -1)[agent.predict(np.append(returns, held))]
    if position is None:
        note(f"The position held now is assumed to be {names[before]}. Set it with --position.")
    verdict = "" if agent.report_ is None else f" Its back-test said: {agent.report_.verdict}"
    note(f"This position follows the agent's rule. It is not a forecast of profit.{verdict}")
    labels, order = history.labels(), ("none", "buy", "sell")[np.sign(held - before)]
    latest = {labels.name: labels[-1], "price": history.values[-1]}
    return pd.Series(latest | {"held": names[before], "position": names[held], "order": order})


def _check_comparable(history: History, learned: History) -> None:
    """Refuse prices that cannot give the observation which the agent learned from."""
    if len(history) <= max(WINDOWS):
        raise InputError(
            f"A position needs the last {max(WINDOWS) + 1} prices, and there are {len(history)}."
        )
    if len(history) < _MIN_STEADY_PRICES:
        note(f"{len(history)} prices give only a rough volatility. Give {_MIN_STEADY_PRICES} or more.")
    if history.dates is not None and learned.dates is not None:
        now, then = (pd.Timedelta(np.median(np.diff(dates))) for dates in (history.dates, learned.dates))
        if max(now / then, then / now) > _MAX_SPACING_RATIO:
            apart = [str(spacing).removesuffix(" 00:00:00") for spacing in (now, then)]
            raise InputError(
                f"These prices are {apart[0]} apart, and those that the agent learned from {apart[1]}. "
                "Give prices with the same spacing, or train a new agent."
            )
