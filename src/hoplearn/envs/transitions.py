"""Reading a decision process from a table of transitions."""

from typing import Any

import numpy as np
import pandas as pd

from hoplearn.core.errors import InputError
from hoplearn.core.wording import examples
from hoplearn.envs.mdp import MDP, PairError

_COLUMNS = {
    "state": ("state", "from state", "current state", "from", "s"),
    "action": ("action", "decision", "a"),
    "next_state": ("next state", "to state", "new state", "next", "to", "s'"),
    "probability": ("probability", "prob", "chance", "p"),
    "reward": ("reward", "payoff", "r"),
}
# Larger files are written by programs, whose ids may well differ by case alone.
_MOST_TYPED_NAMES = 5_000
_OPTIONAL = {"ends": ("terminated", "done", "terminal", "ends")}


def check_spellings(names: pd.Index, what: str, file: object) -> None:
    """Refuse words such as "hall" and "Hall.": one slip of the hand would change the whole solution."""
    if names.inferred_type != "string" or len(names) > _MOST_TYPED_NAMES:
        return
    plain = names.str.normalize("NFKC").str.casefold().str.rstrip(".")
    if (twins := plain.duplicated() & (plain.str.len() > 2)).any():
        raise InputError(
            f"The {what} {examples(names[plain == plain[twins][0]])} look like one name. Spell them "
            "alike, or give them names that differ by more than case and full stops.",
            file=file,
        )


def read_transitions(source: Any, *, goal: Any = None, start: Any = None, **options: Any) -> MDP:
    """Read a table with the columns state, action, next_state, probability and reward.

    A column named cost stands for a negative reward, and an optional column terminated marks the
    rows that end an episode. An action that is not listed for a state is illegal there; a state
    with no rows of its own is terminal.

    Parameters
    ----------
    source
        A file or a DataFrame.
    goal
        More states that end an episode.
    start
        The first state. By default any state that is not terminal.
    **options
        For `hoplearn.read_table`.
    """
    from hoplearn.io.sources import tell
    from hoplearn.io.tables import read_table

    if source is None:
        raise InputError(f"An mdp needs a table (--data) with the columns {', '.join(_COLUMNS)}.")
    expected = [name for names in _COLUMNS.values() for name in names]
    table = read_table(source, expect=[*expected, "cost"], **options)
    cost = table.find("cost", "costs")
    if cost is not None and table.find(*_COLUMNS["reward"]) is not None:
        raise table.error("There is both a reward and a cost column. Keep one: reward minus cost.")
    roles = _COLUMNS | {"reward": (*_COLUMNS["reward"], "cost", "costs")}
    at = table.locate(roles, optional=_OPTIONAL, by_position=not table.has_header)
    codes, states = table.ids(at["state"]).append(table.ids(at["next_state"])).factorize()
    action_codes, actions = table.ids(at["action"]).factorize()
    check_spellings(states, "states", table.name)
    check_spellings(actions, "actions", table.name)
    chances, rewards = table.numbers(at["probability"]), table.numbers(at["reward"])
    if (wrong := (chances < 0) | (chances > 1)).any():
        row = int(wrong.argmax())
        raise table.error(f"The probability {chances[row]:g} is not between 0 and 1. Correct it.", row)
    state_codes, next_codes = np.split(codes, 2)
    outcomes = (state_codes, action_codes, next_codes, chances, rewards if cost is None else -rewards)
    ends = table.numbers(at["ends"]) != 0 if "ends" in at else False
    try:
        mdp = MDP.from_outcomes(outcomes, states, actions, ends=ends, terminal=goal, start=start)
    except PairError as error:
        row = int(np.argmax((state_codes == error.state) & (action_codes == error.action)))
        raise table.error(str(error), row) from error
    if mdp.terminal.any():  # A misspelt next state would be one of them.
        tell(table.name, [f"These states end an episode: {examples(mdp.states[mdp.terminal], 8)}."])
    return mdp
