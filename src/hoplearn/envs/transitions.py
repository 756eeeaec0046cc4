"""Reading a decision process from a table of transitions."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from hoplearn.core.errors import InputError
from hoplearn.core.notes import note
from hoplearn.core.wording import examples
from hoplearn.envs.mdp import MDP, PairError
from hoplearn.graph.names import find_name

if TYPE_CHECKING:
    from hoplearn.io.tables import Table

# Larger files are written by programs, whose ids may well differ by case alone.
_MAX_TYPED_NAMES = 5_000
_COST = ("cost", "costs")
#: The usual names of each role's column. A table without a header has the first five in this order.
ROLES = {
    "state": ("from state", "current state", "from", "s"),
    "action": ("decision", "a"),
    "next_state": ("to state", "new state", "next", "to", "s'"),
    "probability": ("prob", "chance", "p"),
    "reward": ("payoff", "r", *_COST),
    "terminated": ("done", "terminal", "ends"),
}


def check_spellings(names: pd.Index, what: str, file: object) -> None:
    """Refuse words such as "hall" and "Hall.": one slip of the hand would change the whole solution."""
    if names.inferred_type != "string" or len(names) > _MAX_TYPED_NAMES:
        return
    plain = names.str.normalize("NFKC").str.casefold().str.rstrip(".")
    if (twins := plain.duplicated() & (plain.str.len() > 2)).any():
        raise InputError(
            f"The {what} {examples(names[plain == plain[twins][0]])} look like one name. Spell them alike, "
            "or give them names that differ by more than case and dots.",
            file=file,
        )


def read_mdp(source: Any, *, goal: Any = None, start: Any = None, **options: Any) -> MDP:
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
        The column of a role in `ROLES`, such as ``state="from"``, or options for `hoplearn.read_table`.
    """
    from hoplearn.io.schema import Role, read_columns  # Other environments read no file.

    if source is None:
        raise InputError(
            "An mdp needs a table (--data) of state, action, next_state, probability and reward."
        )
    schema = [
        Role(name, usual, "id", choose=_by_position, option=f"--env-option {name}=COLUMN")
        for name, usual in ROLES.items()
    ]
    schema[-1] = replace(schema[-1], required=False, choose=None)
    given = {name: options.pop(name, None) for name in ROLES}
    at = read_columns(source, schema, given, **options)
    table, cost = at.table, find_name(at.table.names, _COST)
    if cost in at.rest and given["reward"] is None:
        raise table.error("There is both a reward and a cost column. Keep one: reward minus cost.")
    codes, states = table.ids(at["state"]).append(table.ids(at["next_state"])).factorize()
    action_codes, actions = table.ids(at["action"]).factorize()
    check_spellings(states, "states", table.name)
    check_spellings(actions, "actions", table.name)
    chances, rewards = table.numbers(at["probability"]), table.numbers(at["reward"])
    if (wrong := (chances < 0) | (chances > 1)).any():
        row = int(wrong.argmax())
        raise table.error(f"The probability {chances[row]:g} is not between 0 and 1. Correct it.", row)
    state_codes, next_codes = np.split(codes, 2)
    outcomes = (state_codes, action_codes, next_codes, chances, -rewards if cost == at["reward"] else rewards)
    ends = table.numbers(at["terminated"]) != 0 if "terminated" in at else False
    try:
        mdp = MDP.from_outcomes(outcomes, states, actions, ends=ends, terminal=goal, start=start)
    except PairError as error:
        row = int(np.argmax((state_codes == error.state) & (action_codes == error.action)))
        raise table.error(str(error), row) from error
    if mdp.terminal.any():  # A misspelt next state would be one of them.
        note(f"These states end an episode: {examples(mdp.states[mdp.terminal], 8)}.", file=table.name)
    return mdp


def _by_position(table: "Table", candidates: list[int]) -> int | None:
    return None if table.has_header else candidates[0]
