"""Reading a table of transitions: finding its episodes, and which columns were known before each action."""

import itertools
from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np
import pandas as pd

from hoplearn.core.errors import InputError
from hoplearn.core.wording import examples, shown
from hoplearn.envs.masks import KEY
from hoplearn.graph import names
from hoplearn.io.options import ReadOptions
from hoplearn.io.roles import SPLIT, read_marks
from hoplearn.io.schema import Columns, Names, Role, expected_names, find_columns
from hoplearn.io.tables import Column, Table, TableSource, read_table
from hoplearn.rl.bandits.reading import PROPENSITY
from hoplearn.rl.logs import columns as guesses
from hoplearn.rl.logs.fields import Field
from hoplearn.rl.logs.transitions import Transitions

_EPISODES = ("ep", "trajectory", "traj", "rollout", "run", "game", "session", "patient", "customer", "user")
_EPISODE_NAMES = (
    "episode id",
    "episode number",
    "episode index",
    *(name + end for name in _EPISODES for end in (" id", "")),
)
_STEP_NAMES = ("step", "timestep", "t", "step index", "step id", "step number")
SCHEMA = (
    Role(
        "action",
        ("actions", "act", "a", "action taken", "decision", "treatment", "move", "choice"),
        "id",
        choose=None,
    ),
    Role("reward", ("rewards", "rew", "r", "profit", "payoff", "revenue"), "number", choose=None),
    Role("episode", _EPISODE_NAMES, "id", False, None),
    Role("time", (*_STEP_NAMES, *names.TIME, *names.PERIOD), "time", False, None),
    Role("terminated", ("terminal", "terminals", "is terminal", "terminations"), "id", False, None),
    Role(
        "truncated",
        ("timeout", "timeouts", "truncations", "time limit", "TimeLimit.truncated"),
        "id",
        False,
        None,
    ),
    Role("done", ("dones", "is done", "is last", "end", "ended", "finished"), "id", False, None),
    PROPENSITY,
    SPLIT,
)
_FLAGS = dict.fromkeys(("1", "1.0", "true", "t", "yes", "y"), True) | dict.fromkeys(
    ("0", "0.0", "false", "f", "no", "n", ""), False
)


def read_transitions(
    source: TableSource,
    *,
    state: Sequence[Column] | None = None,
    next_state: Sequence[Column] | None = None,
    action: Column | Sequence[Column] | None = None,
    reward: Column | None = None,
    episode: Column | None = None,
    time: Column | None = None,
    terminated: Column | None = None,
    truncated: Column | None = None,
    propensity: Column | None = None,
    split: Column | None = None,
    columns: Names | None = None,
    **options: Unpack[ReadOptions],
) -> Transitions:
    """Read a table with a row for each step. Columns are named, or numbered from 1, where they are unusual.

    Parameters
    ----------
    state
        The columns that were known before the action. By default, all that have no other role, except ids,
        dates, and copies of the reward or of the next state.
    next_state
        The same columns after the action, such as ``next_speed``. By default, those of the following row.
    episode, time
        Whose step it was, and when. Rows are sorted by them.
    terminated, truncated
        Flags for an ending, and for a time limit. A column named ``done`` may hold both.
    columns
        Names to look for first: the ``columns_`` of an agent.
    """
    given = {"state": state, "next_state": next_state, "action": action, "reward": reward, "episode": episode}
    given |= {
        "time": time,
        "terminated": terminated,
        "truncated": truncated,
        "propensity": propensity,
        "split": split,
    }
    table = read_table(source, ["state", *expected_names(SCHEMA, given, columns)], **options)
    for role in ("state", "action"):
        given[role] = given[role] if given[role] is not None else (columns or {}).get(role)
    if given["action"] is None:
        given["action"] = guesses.numbered(table, "action", "actions", "act", "a")
    found = find_columns(table, SCHEMA, given, columns, uses_rest=True)
    masks = [
        [table.column(name) for name in guesses.numbered(table, prefix)] for prefix in (KEY, f"next_{KEY}")
    ]
    rest = [at for at in found.rest if at not in masks[0] + masks[1]]
    order, continues, follows = _in_order(found, rest)
    table = table.take(order)
    found = Columns(table, found.positions, rest)
    ended, stopped, done = (_flags(found, role) for role in ("terminated", "truncated", "done"))
    acted = ~np.any([table.blank(at) for at in found.positions["action"]], axis=0)
    continues &= ~(ended | stopped | done)
    follows &= continues
    rewards = _rewards(found, acted, follows)

    before, after = guesses.state_columns(found, rewards, follows)
    states = frame_of(table, before)
    following = states.shift(-1).where(pd.Series(follows), axis=0)
    for name, at in zip(states, after, strict=True):
        following[name] = following[name] if at is None else frame_of(table, [at]).iloc[:, 0]
    has_next = None not in after
    if not has_next:
        following = following.where(pd.Series(follows), axis=0)
    if not (is_marked := "episode" in found or not continues[:-1].all()) and not has_next:
        table.note(
            "has no episodes, so its rows are taken as one run in order of time. --episode names them."
        )
    if "terminated" not in found and (is_marked or "done" in found):
        last = done if "done" in found else ~continues
        is_limit = "truncated" not in found and _are_time_limits(table, states, rewards, continues, last)
        ended = last & ~stopped & ~is_limit
    # A last row without an action holds only the final state, and any ending belongs to the row before.
    ended = ended | follows & np.roll(ended & ~acted, -1)
    table.without(~acted & ~np.roll(follows, 1) | ~acted & follows, "row without an action")

    by_states = has_next and "episode" not in found
    kept, ids = table.take(acted), np.cumsum(np.roll(~continues, 1))
    if "episode" in found:
        ids = table.ids(found["episode"]).to_numpy()
    if not acted.any():
        raise table.error("no row has an action.")
    log = Transitions(
        states[acted],
        frame_of(kept, found.positions["action"]),
        rewards[acted],
        following[acted],
        ended[acted],
        (stopped | done)[acted],
        episodes=None if by_states else ids[acted],
        propensities=kept.numbers(found["propensity"]) if "propensity" in found else None,
        action_masks=kept.matrix(masks[0]) if masks[0] else None,
        next_action_masks=kept.matrix(masks[1]) if masks[1] else None,
    )
    marks = read_marks(found)
    log.columns = found.names() | ({"state": list(states)} if table.has_header else {})
    log.marks = None if marks is None else marks[acted][log.positions]
    roles = ", ".join(
        f"{role} {examples(table.names[at] for at in found.positions[role])}"
        for role in (one.name for one in SCHEMA)
        if role in found
    )
    source = "its own columns" if has_next else "the following row"
    table.note(f"{roles}; state {examples(states, 12)}; next state from {source}.")
    return log


def as_transitions(source: Any, **options: Any) -> Transitions:
    """Read a table, or return transitions that are already made."""
    if not isinstance(source, Transitions):
        return read_transitions(source, **options)
    if options:
        raise InputError(f"{next(iter(options))!r} cannot be given with Transitions.")
    return source


def frame_of(table: Table, columns: Sequence[int], fields: Sequence[Field] = ()) -> pd.DataFrame:
    """Return columns as numbers or as labels: as any ``fields`` say, or else by their values."""
    values = {}
    for at, field in itertools.zip_longest(columns, fields):
        is_number = table.kind(at) in ("number", "empty")
        if field is not None:
            is_number = field.labels is None or field.labels.dtype.kind in "iuf"
        labels = None if is_number else np.where(table.blank(at), np.nan, table.text(at))
        values[table.names[at]] = table.numbers(at, missing=True) if labels is None else labels
    return pd.DataFrame(values)


def _in_order(found: Columns, rest: list[int]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the rows in order, and for each whether the next is of its episode, and is its next step."""
    table, order = found.table, np.arange(len(found.table))
    episodes = table.ids(found["episode"]).factorize()[0] if "episode" in found else np.zeros(len(table), int)
    keys = pd.DataFrame(
        {"episode": episodes, "time": table.times(found["time"]) if "time" in found else order}
    )
    if "episode" in found and (repeated := keys.duplicated()).any():
        copies = repeated & table.to_frame().duplicated().to_numpy()
        table.without(copies.to_numpy(), "repeated row")
        keys = keys[~copies]
    is_step = "time" in found and names.find_name([table.names[found["time"]]], _STEP_NAMES) is not None
    if not (repeated := keys.duplicated()).any() or keys["time"].dtype.kind == "M":
        keys = keys.sort_values(["episode", "time"], kind="stable")
    elif is_step and "episode" in found:
        raise table.error(
            "this episode has this step twice. Give each episode an id of its own.", repeated.idxmax()
        )
    elif not is_step:  # Such as the month of the year.
        rest.extend(found.positions.pop("time"))
        keys = keys.assign(time=keys.index).sort_values(["episode", "time"])
    gaps = np.diff(
        keys["time"].to_numpy() if is_step and keys["time"].dtype.kind == "i" else np.arange(len(keys))
    )
    continues = np.append((np.diff(keys["episode"]) == 0) & (gaps > 0), False)
    follows = continues & np.append(
        (gaps == 1) | (np.mean(gaps[continues[:-1]] == 1) < 0.5 if continues.any() else True), False
    )
    return keys.index.to_numpy(), continues, follows


def _flags(found: Columns, role: str) -> np.ndarray:
    if role not in found:
        return np.zeros(len(found.table), bool)
    words = pd.Series(found.table.text(found[role])).str.lower()
    if (flags := words.map(_FLAGS)).isna().any():
        row, name = int(flags.isna().argmax()), found.table.names[found[role]]
        raise found.table.error(f"{shown(words[row])} in column {name!r} is neither true nor false.", row)
    return flags.to_numpy(bool)


def _rewards(found: Columns, acted: np.ndarray, follows: np.ndarray) -> np.ndarray:
    """Return what each row's action earned. A log whose first steps have no reward gives it a row later."""
    table, rewards = found.table, found.table.numbers(found["reward"], missing=True)
    if np.isnan(rewards[~np.roll(follows, 1)]).all() and not acted[~follows].any():
        table.note("each reward is taken as that of the action in the row before.")
        rewards = np.roll(rewards, -1)
    if (blank := np.isnan(rewards) & acted).any():
        raise table.error("this step has no reward. Write 0 if it earned nothing.", int(blank.argmax()))
    return np.nan_to_num(rewards)


def _are_time_limits(
    table: Table, states: pd.DataFrame, rewards: np.ndarray, continues: np.ndarray, last: np.ndarray
) -> np.ndarray:
    """Mark the ends of the longest episodes, if there are several, and the process seems to go on there."""
    ends = np.flatnonzero(~continues)
    lengths = np.diff(ends, prepend=-1)
    longest, marks = ends[(lengths == lengths.max()) & last[ends]], np.zeros(len(last), bool)
    if lengths.max() == 1 or (len(longest) < 2 and len(ends) > 1):
        return marks
    # A reward that comes only at the end, or a state that counts the steps, shows that the process is over.
    pays_at_end = not np.ptp(rewards[continues]) and (rewards[longest] != rewards[continues][0]).any()
    final, before = states.iloc[longest], states.iloc[longest - 1]
    counts_steps = len(longest) > 1 and any(
        final[name].nunique() == before[name].nunique() == 1
        and not (states[name][continues] == final[name].iloc[0]).any()
        for name in states
    )
    if not (pays_at_end or counts_steps):
        marks[longest] = True
        table.note(
            f"the {len(longest):,} episodes of {lengths.max():,} steps are taken as stopped by a time limit, "
            "and not as ended. --terminated names a column of endings."
        )
    return marks
