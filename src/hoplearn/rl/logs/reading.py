"""Reading a table of transitions: finding its episodes, and which columns were known before each action."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Unpack, cast

import numpy as np
import pandas as pd

from hoplearn.core.errors import InputError
from hoplearn.core.wording import examples, shown
from hoplearn.envs.masks import KEY
from hoplearn.graph import names
from hoplearn.io.codes import note_near_twins
from hoplearn.io.options import ReadOptions
from hoplearn.io.roles import SPLIT, read_marks
from hoplearn.io.schema import Columns, Given, Names, Role, expected_names, find_columns
from hoplearn.io.tables import Column, Table, TableSource, read_table
from hoplearn.io.wild import describe_wild, find_wild
from hoplearn.rl.bandits.reading import PROPENSITY
from hoplearn.rl.logs.columns import REWARD_NAMES, is_id, numbered, spread_vectors, state_columns
from hoplearn.rl.logs.episodes import (
    TIME_NAMES,
    episode_column,
    steps_in_order,
    time_limits,
    unmarked_endings,
)
from hoplearn.rl.logs.fields import Field
from hoplearn.rl.logs.transitions import Transitions

_EPISODES = ("ep", "trajectory", "traj", "rollout", "run", "game", "session", "patient", "customer", "user")
_EPISODE_NAMES = (
    *("episode id", "episode number", "episode index"),
    *(name + end for name in _EPISODES for end in (" id", "")),
)
_ACTION_NAMES = ("actions", "act", "a", "action taken", "decision", "treatment", "move", "choice")
_TIMEOUT_NAMES = ("timeout", "timeouts", "truncations", "time limit", "TimeLimit.truncated")
_COST_WORDS = {"cost", "costs", "penalty", "loss", "expense", "expenses"}
_GAIN_WORDS = {
    *("profit", "gain", "win", "reward", "revenue", "saved", "savings"),
    *("net", "minus", "neg", "negative"),
}
_MASKS = (KEY, f"next_{KEY}")
SCHEMA = (
    Role("action", _ACTION_NAMES, "id", choose=None),
    Role("reward", REWARD_NAMES, "number", choose=None),
    Role("episode", _EPISODE_NAMES, "id", False, episode_column),
    Role("time", TIME_NAMES, "time", False, None),
    Role("terminated", ("terminal", "terminals", "is terminal", "terminations"), "id", False, None),
    Role("truncated", _TIMEOUT_NAMES, "id", False, None),
    Role("done", ("dones", "is done", "is last", "ended", "finished"), "id", False, None),
    PROPENSITY,
    SPLIT,
)
_FLAGS = dict.fromkeys(("1", "1.0", "true", "t", "yes", "y"), True)
_FLAGS |= dict.fromkeys(("0", "0.0", "false", "f", "no", "n", ""), False)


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
    given |= {"time": time, "terminated": terminated, "truncated": truncated}
    found = _find(source, given | {"propensity": propensity, "split": split}, columns or {}, options)
    order, continues, follows = steps_in_order(found)
    table = found.table.take(order)
    found = replace(found, table=table)
    ended, stopped, done = (_flags(found, role) for role in ("terminated", "truncated", "done"))
    continues &= ~(ended | stopped | done)
    follows &= continues
    if not (acted := ~np.any([table.blank(at) for at in found.positions["action"]], axis=0)).any():
        raise table.error("no row has an action.")
    rewards = _rewards(found, acted, follows, continues)
    later = state_columns(found, rewards, follows)
    states, has_next = frame_of(table, list(later)), any(at is not None for at in later.values())
    if continues[:-1].all() and not has_next and "episode" not in found:
        _note_one_run(found)
    following = _next_states(table, states, list(later.values()), follows)
    if "terminated" not in found:
        ended = (done if "done" in found else unmarked_endings(states, following, continues)) & ~stopped
    # A last row without an action holds only the final state, and any ending belongs to the row before.
    ended = ended | (follows & np.roll(ended & ~acted, -1))
    table.without(~acted & (follows | ~np.roll(follows, 1)), "row without an action")
    kept, ids = table.take(acted), None if has_next else np.cumsum(np.roll(~continues, 1))[acted]
    masks = [kept.matrix(found.positions[role]) if role in found else None for role in _MASKS]
    log = Transitions(
        states[acted],
        frame_of(kept, found.positions["action"]),
        rewards[acted],
        following[acted],
        ended[acted],
        (stopped | done)[acted],
        episodes=kept.ids(found["episode"]) if "episode" in found else ids,
        propensities=kept.numbers(found["propensity"]) if "propensity" in found else None,
        action_masks=masks[0],
        next_action_masks=masks[1],
    )
    for _, labels in (*log.actions.items(), *log.observations.items()):
        note_near_twins(pd.Index(labels.dropna().unique()), table.name)
    if "terminated" not in found and "truncated" not in found and len(limits := time_limits(log)):
        log.terminated[limits] = False
        table.note(
            f"the {len(limits):,} longest episodes have the same length, and are taken as stopped by a time "
            "limit. --terminated names a column of true endings."
        )
    found.positions["state"] = list(later)
    if None not in later.values():
        found.positions["next_state"] = cast(list[int], list(later.values()))
    log.columns, marks = found.names(), read_marks(found)
    log.marks = None if marks is None else marks[acted][log.positions]
    roles = (
        f"{role.replace('_', ' ')} {examples([table.names[at] for at in found.positions[role]], 12)}"
        for role in sorted(found.positions)
    )
    table.note(f"{'; '.join(roles)}.")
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


def _find(source: TableSource, given: Given, remembered: Names, options: ReadOptions) -> Columns:
    """Find the columns of each role, including those that take several."""
    table = read_table(source, ["state", *expected_names(SCHEMA, given, remembered)], **options)
    table = spread_vectors(table)
    usual: dict[str, Sequence[str] | None] = {role: numbered(table, role) for role in _MASKS}
    usual |= {"state": remembered.get("state"), "action": remembered.get("action")}
    if not usual["action"] and table.find("action", *_ACTION_NAMES) is None:
        usual["action"] = numbered(table, "action", "actions", "act", "a")
    if set(remembered.get("next_state", ())) <= set(table.names):
        usual["next_state"] = remembered.get("next_state")
    named = usual | {role: columns for role, columns in given.items() if columns is not None}
    for role in ("state", "next_state", "action"):
        listed = [one] if isinstance(one := named.get(role) or (), str | int) else one
        named[role] = [part for name in listed for part in _parts(table, name)]
    return find_columns(table, SCHEMA, named, remembered, uses_rest=True)


def _parts(table: Table, name: Column) -> Sequence[Column]:
    """Let a name such as ``obs`` stand for ``obs_0``, ``obs_1`` and so on."""
    return (isinstance(name, str) and table.find(name) is None and numbered(table, name)) or [name]


def _note_one_run(found: Columns) -> None:
    """Say that all rows count as one run, unless an id suggests that several runs are mixed."""
    table = found.table
    for at in found.rest if "state" not in found and len(found.rest) > 1 else ():
        if is_id(name := table.names[at]) and 1 < len(table.codes([at])[1]) <= len(table) / 2:
            raise table.error(
                f"each {name!r} may be an episode of its own. If so, name it with --episode. If all rows are "
                "one run, name the state's columns with --state."
            )
    table.note("has no episodes, so its rows are taken as one run in order of time. --episode names them.")


def _next_states(
    table: Table, states: pd.DataFrame, columns: list[int | None], follows: np.ndarray
) -> pd.DataFrame:
    """Return the next states: from their own columns, or else from the following row."""
    given = {
        name: frame_of(table, [at]).iloc[:, 0]
        for name, at in zip(states, columns, strict=True)
        if at is not None
    }
    following = states.shift(-1)
    for name, values in given.items():
        follows = follows & (values == following[name]).to_numpy()
    following = following.where(pd.Series(follows), axis=0)
    # Beside columns that have their next values, the others are taken to stay as they are.
    return following.fillna(states).assign(**given) if given else following


def _flags(found: Columns, role: str) -> np.ndarray:
    if role not in found:
        return np.zeros(len(found.table), bool)
    words = pd.Series(found.table.text(found[role])).str.lower()
    if (flags := words.map(_FLAGS)).isna().any():
        row, name = int(flags.isna().argmax()), found.table.names[found[role]]
        raise found.table.error(f"{shown(words[row])} in column {name!r} is neither true nor false.", row)
    return flags.to_numpy(bool)


def _rewards(found: Columns, acted: np.ndarray, follows: np.ndarray, continues: np.ndarray) -> np.ndarray:
    """Return what each row's action earned. A log whose first steps have no reward gives it a row later."""
    table, rewards = found.table, found.table.numbers(found["reward"], missing=True)
    if np.isnan(rewards[~np.roll(follows, 1)]).all() and not acted[~follows].any():
        table.note("each reward is taken as that of the action in the row before.")
        rewards = np.roll(rewards, -1)
    if (blank := np.isnan(rewards) & acted).any():
        raise table.error("this step has no reward. Write 0 if it earned nothing.", int(blank.argmax()))
    words = set(names.words(name := table.names[found["reward"]]))
    if words & _COST_WORDS and not words & _GAIN_WORDS and (rewards > 0).any():
        table.note(f"{name!r} is a cost, so the reward is its negative.")
        rewards = 0 - rewards
    # An ending may well bring a rare large reward, and so may any step where the others bring none.
    wild = find_wild(rewards := np.nan_to_num(rewards), amounts=True) & continues
    if wild.any() and np.ptp(rewards[~wild]):
        slips = describe_wild(name, rewards, wild, table.lines, "line")
        table.note(f"took the median reward in place of {slips}.")
        rewards[wild] = np.median(rewards)
    return rewards
