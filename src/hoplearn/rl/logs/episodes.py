"""The episodes in a table: the order of their steps, and their endings where no column marks those."""

import numpy as np
import pandas as pd

from hoplearn.graph import names
from hoplearn.io.codes import matches
from hoplearn.io.schema import Columns
from hoplearn.io.tables import Table
from hoplearn.rl.logs.columns import is_id
from hoplearn.rl.logs.transitions import MAX_RUNS, Transitions, state_keys

STEP_NAMES = ("step", "timestep", "step index", "step id", "step number", "t")
TIME_NAMES = (*STEP_NAMES, *names.TIME, *names.PERIOD)
_MIN_CONSECUTIVE, _MAX_ROWS_JUDGED = 0.9, 50_000


def episode_column(table: Table, candidates: list[int]) -> int | None:
    """Choose a column with an unusual name, if each of its values has one row at each of a run of times.

    Where no two rows share a time, a state that seldom changes would pass too, so only an id counts.
    """
    table, times = table.head(_MAX_ROWS_JUDGED), np.arange(min(len(table), _MAX_ROWS_JUDGED))
    if (time := table.find(*TIME_NAMES)) is not None and table.kind(time) in ("number", "date"):
        times = table.times(time).factorize(sort=True)[0]
    for at in candidates:
        has_fractions = table.kind(at) == "number" and matches(table.cells(at), r".*[.,]\d*[1-9].*").any()
        if is_id(table.names[at]) or (times.max() < len(times) - 1 and not has_fractions):
            (codes,), ids = table.codes([at])
            gaps = pd.Series(times).sort_values().groupby(pd.Series(codes)).diff().dropna()
            repeats = codes.min() >= 0 and 1 < len(ids) <= len(table) / 2
            if repeats and gaps.all() and (gaps == 1).mean() >= _MIN_CONSECUTIVE:
                return at
    return None


def steps_in_order(found: Columns) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the rows in order, and for each whether the next is of its episode, and is its very next step.

    A column that is named like a time and does not order the steps, such as the month, is left to the state.
    """
    table, has_ids = found.table, "episode" in found
    episodes = table.ids(found["episode"]).factorize()[0] if has_ids else 0
    keys = pd.DataFrame({"episode": episodes, "time": np.arange(len(table))})
    by_file, name = keys.sort_values(["episode", "time"]), ""
    if "time" in found:
        keys["time"], name = table.times(found["time"]), table.names[found["time"]]
    if has_ids and keys.duplicated().any():
        copies = table.to_frame().duplicated().to_numpy()
        table.without(copies, "repeated row")
        keys = keys[~copies]
    is_step, repeated = names.find_name([name], STEP_NAMES) is not None, keys.duplicated()
    is_step &= keys["time"].dtype.kind == "i"
    ordered = keys.sort_values(["episode", "time"], kind="stable")
    if is_step and repeated.any():
        if has_ids:
            raise table.error(
                "this episode has this step twice. Give each episode an id of its own.", repeated.idxmax()
            )
        ordered = keys  # The steps start again with each episode.
    elif (
        not is_step
        and keys["time"].dtype.kind != "M"
        and names.find_name([name], ("t", *names.PERIOD)) is not None
    ):
        is_even = ordered.groupby("episode")["time"].diff().round(6).nunique() <= 1
        if repeated.any() or not (is_even or ordered.index.equals(by_file.index)):
            found.rest.extend(found.positions.pop("time"))
            ordered = by_file
    gaps = np.diff(ordered["time"] if is_step else np.arange(len(ordered)), append=0)
    continues = (np.diff(ordered["episode"], append=-1) == 0) & (gaps > 0)
    usual_gap = np.median(gaps[continues]) if continues.any() else 1
    return ordered.index.to_numpy(), continues, continues & (gaps <= usual_gap)


def unmarked_endings(states: pd.DataFrame, following: pd.DataFrame, continues: np.ndarray) -> np.ndarray:
    """Mark the last rows of the episodes or, without episodes, the states that recur and are never left."""
    if np.count_nonzero(~continues) >= MAX_RUNS:
        return ~continues
    after = pd.Series(state_keys(following))
    return (
        after.duplicated(keep=False) & ~after.isin(state_keys(states)) & following.notna().any(axis=1)
    ).to_numpy()


def time_limits(log: Transitions) -> np.ndarray:
    """Return the last rows of the longest episodes, if there are several and the process seems to go on."""
    lengths = log.lengths
    last = (log.starts + lengths - 1)[lengths == lengths.max()]
    last, going = last[log.terminated[last]], ~log.terminated
    if lengths.max() == 1 or len(last) < max(2, len(lengths) / 200):
        return last[:0]
    # A reward that comes only at the end, or a state that counts the steps, shows that the process is over.
    pays_at_end = not np.ptp(log.rewards[going]) and (log.rewards[last] != log.rewards[going][0]).any()
    counts_steps = any(
        len(set(values[last])) == len(set(values[last - 1])) == 1 and values[last[0]] not in values[going]
        for values in (column.to_numpy() for _, column in log.observations.items())
    )
    return last[:0] if pays_at_end or counts_steps else last
