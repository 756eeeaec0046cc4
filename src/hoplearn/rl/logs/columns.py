"""Which columns of a log are its states, which are their next values, and which would leak the outcome."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from hoplearn.graph import names
from hoplearn.io.codes import matches
from hoplearn.io.kinds import is_time
from hoplearn.io.schema import Columns, note_unused
from hoplearn.io.tables import Table

_LATER = {"next", "new", "after", "prime", "successor", "resulting"}
_EARLIER = {"previous", "prev", "last", "lag", "lag1", "prior", "yesterday"}
_NOW = {"current", "before", "old"}
REWARD_NAMES = ("rewards", "rew", "r", "profit", "payoff", "revenue", "cost", "costs", "penalty")
_OUTCOMES = (
    *("return", "episode return", "total reward", "cumulative reward", "return to go"),
    *("log prob", "q value", "info", "profit", "payoff", "revenue", "cost", "costs", "penalty"),
)
# Several numbers in a cell, as Python, NumPy and PyTorch print them, or as a DataFrame's lists become text.
_VECTOR = r"(?s)\s*(?:(?:\w+\(|\()?\[.*\].*|\(.*,.*\)|[^|]+\|.+)\s*"
_AROUND_NUMBERS = r"dtype=[\w.]+|[A-Za-z][\w.]*\(|[][(){},;|]"
# Two columns are copies if they agree in this share of the rows. Fewer rows than this prove nothing.
_MIN_AGREEMENT, _MIN_ROWS, _MAX_ROWS_JUDGED = 0.95, 20, 20_000


def numbered(table: Table, *prefixes: str) -> list[str]:
    """Return the names such as ``action_0`` and ``action_1``, in the order of their numbers."""
    pattern = re.compile(rf"(?:{'|'.join(map(names.key, prefixes))})(\d+)")
    matches = {name: match for name in table.names if (match := pattern.fullmatch(names.key(name)))}
    return sorted(matches, key=lambda name: int(matches[name][1]))


def is_id(name: str) -> bool:
    """Tell a name such as ``Machine ID``. A state or an action may be numbered so, too."""
    words = names.words(name)
    return words[-1:] == ("id",) and not {"state", "obs", "observation", "action"} & set(words)


def spread_vectors(table: Table) -> Table:
    """Give each number in cells such as ``[0.1, 0.2]`` a column: ``state_0``, ``state_1`` and so on."""
    vectors = {at: one for at in range(table.width) if (one := _vectors(table, at)) is not None}
    sources = [at for at in range(table.width) for _ in range(len(vectors[at]) if at in vectors else 1)]
    spread = table.select(sources)
    for at, columns in vectors.items():
        for part, values in enumerate(columns):
            place = sources.index(at) + part
            spread.names[place] += f"_{part}" if len(columns) > 1 else ""
            spread.columns[place] = pa.chunked_array([values])
            if spread.frame_columns:
                spread.frame_columns[place] = pd.Index(values)
    return spread


def _vectors(table: Table, column: int) -> np.ndarray | None:
    """Return parts x rows of numbers, or None if a column holds something else."""
    head = table.head(200)
    filled = head.cells(column).filter(~head.blank(column))
    if not len(filled) or not matches(filled, _VECTOR).all():
        return None
    cells = pd.Series(table.text(column), dtype="str").str.replace(_AROUND_NUMBERS, " ", regex=True)
    parts = cells.str.split(expand=True)
    columns = [pa.chunked_array([parts[at].fillna("")], pa.string()) for at in parts]
    split = replace(table.select([column] * len(columns)), columns=columns, options={"decimal": "."})
    if not columns or any(split.kind(at) not in ("number", "empty") for at in range(split.width)):
        return None
    sizes = parts.count(axis=1)
    if (odd := (sizes > 0) & (sizes != (usual := sizes[sizes > 0].mode()[0]))).any():
        if odd.mean() > 1 - _MIN_AGREEMENT:  # Lists of any length are no vectors.
            return None
        row, name = int(odd.argmax()), table.names[column]
        raise table.error(f"the column {name!r} has the length {sizes[row]} here, and mostly {usual}.", row)
    return split.matrix(missing=True).T


def state_columns(found: Columns, rewards: np.ndarray, follows: np.ndarray) -> dict[int, int | None]:
    """Return the columns of the state, each with the column of its next value if there is one."""
    table, rest, reasons = found.table, sorted(found.rest), {}
    present = {_stem(name, _NOW) for name in table.names if not _is_later(name)} | {"action", "reward"}
    later = {
        stem: at
        for at in rest
        if _is_later(table.names[at]) and (stem := _stem(table.names[at], _LATER)) in present
    }
    states = found.positions.get("state") or [at for at in rest if at not in later.values()]
    after = {at: later.get(_stem(table.names[at], _NOW)) for at in states}
    if "next_state" in found:
        if len(given := found.positions["next_state"]) != len(states):
            raise table.error(
                f"the state has {len(states)} columns, and the next state {len(given)}. Name both."
            )
        after = dict(zip(states, given, strict=True))
    elif "state" not in found:
        reasons = _reasons(found, after, rewards, follows)
    if listed := [f"{table.names[at]!r} ({why})" for at, why in reasons.items() if at not in after.values()]:
        table.note(f"not used as state: {', '.join(listed)}. --state names the columns to use.")
    note_unused(table, [at for at in rest if at not in after and at not in after.values()])
    if len(reasons) == len(after):
        raise table.error("no column is left to be the state. Name its columns with --state.")
    return {at: column for at, column in after.items() if at not in reasons}


def _is_later(name: str) -> bool:
    return bool(_LATER & set(names.words(name))) or names.key(name).startswith("next") or name.endswith("'")


def _stem(name: str, marks: set[str]) -> str:
    return "".join(word for word in names.words(name) if word not in marks).removeprefix("next")


def _reasons(
    found: Columns, after: dict[int, int | None], rewards: np.ndarray, follows: np.ndarray
) -> dict[int, str]:
    """Say why columns were not known before the action, or say nothing about other episodes."""
    table = found.table.head(_MAX_ROWS_JUDGED)
    rows, rewards, reasons = np.flatnonzero(follows[: len(table) - 1]), rewards[: len(table)], {}
    numbers = {at: table.numbers(at, missing=True) for at in after if table.kind(at) == "number"}
    values = {at: numbers[at] if at in numbers else table.text(at) for at in after}
    action = names.words(table.names[found["action"]])[:1]
    for at in (at for at, later in after.items() if later is None):
        name, words = table.names[at], names.words(table.names[at])
        if not name or table.kind(at) == "empty" or is_time(table, at):
            reasons[at] = "dates" if name and not table.is_empty(at) else "no name or no values"
        elif is_id(name) and len(after) > 1:
            reasons[at] = "an id"
        elif at not in numbers and len(set(values[at])) > max(0.9 * np.sum(values[at] != ""), _MIN_ROWS):
            reasons[at] = "ids or free text"
        elif words[:1] == action or names.find_name([name], _OUTCOMES) is not None:
            reasons[at] = "describes the action or its outcome"
        elif at in numbers and len(after) > 1 and _holds_reward(numbers[at], rewards, rows):
            reasons[at] = "holds the reward"
        elif len(rows) >= _MIN_ROWS:
            for other in (one for one in after if one != at and one not in reasons):
                is_lag = _EARLIER & set(names.words(table.names[other]))
                if not is_lag and _is_next(values[at], values[other], rows):
                    reasons[at] = f"the next value of {table.names[other]!r}"
                    after[other] = after[other] or at
    return reasons


def _is_next(values: np.ndarray, other: np.ndarray, rows: np.ndarray) -> bool:
    """Tell whether a column foretells another, also in the rows in which that one changes."""
    if values.dtype != other.dtype or np.mean(values[rows[:100]] == other[rows[:100] + 1]) < 0.8:
        return False
    agrees, changes = values[rows] == other[rows + 1], other[rows] != other[rows + 1]
    return changes.sum() >= _MIN_ROWS and min(agrees.mean(), agrees[changes].mean()) >= _MIN_AGREEMENT


def _holds_reward(values: np.ndarray, rewards: np.ndarray, rows: np.ndarray) -> bool:
    """Tell a copy of the reward in any unit, and a sum of rewards up to this row or from it."""
    if len(values) < _MIN_ROWS or np.isnan(values).any() or not np.ptp(values):
        return False
    if np.ptp(rewards) and abs(np.corrcoef(values, rewards)[0, 1]) > 0.9999:
        return True
    changes, tolerance = np.diff(values)[rows], 1e-3 * np.abs(rewards).mean()
    sums = np.abs(changes - rewards[rows + 1]) <= tolerance, np.abs(changes + rewards[rows]) <= tolerance
    rewards_vary = len(rows) >= _MIN_ROWS and bool(np.ptp(rewards[rows]))
    return rewards_vary and np.mean(sums, axis=1).max() >= _MIN_AGREEMENT
