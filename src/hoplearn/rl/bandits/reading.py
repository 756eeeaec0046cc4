"""Reading logs, and the contexts to choose for."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Unpack

import numpy as np
import pandas as pd

from hoplearn.core.notes import note
from hoplearn.core.wording import examples
from hoplearn.graph import names
from hoplearn.graph.ids import as_ids
from hoplearn.io.clock import clock_times, is_clock
from hoplearn.io.codes import encode, note_near_twins
from hoplearn.io.kinds import check_sortable
from hoplearn.io.options import ReadOptions
from hoplearn.io.roles import SPLIT, read_marks
from hoplearn.io.roles import TIME as ANY_TIME
from hoplearn.io.schema import (
    Columns,
    Names,
    Role,
    expected_names,
    find_columns,
    first,
    note_unused,
    only,
    read_columns,
)
from hoplearn.io.tables import Column, Table, TableSource, read_table
from hoplearn.rl.bandits.history import random_order
from hoplearn.rl.bandits.linucb import LinUCB
from hoplearn.rl.bandits.log import Log, are_chances


def _in_order(table: Table, candidates: list[int]) -> int | None:
    """Choose the column by which the rows are sorted, either way. Other dates may be those of birth."""
    times = {at: table.head().times(at) for at in candidates if not table.blank(at).any()}
    return only(table, [at for at, values in times.items() if _is_monotonic(values.to_numpy())])


_ARM_NAMES = (
    *("arm id", "action", "decision", "ad", "ad id", "item", "item id", "variant", "offer", "offer id"),
    *("treatment", "creative", "banner", "article", "article id", "product", "product id"),
)
_REWARD_NAMES = (
    *("click", "clicked", "is click", "clicks", "conversion", "converted", "purchase", "purchased"),
    *("revenue", "profit", "outcome", "response"),
)
_PROPENSITY_NAMES = (
    *("propensity score", "pscore", "action probability", "action prob", "logging probability"),
    *("probability", "prob"),
)
_TIME_NAMES = (*(name for name in names.TIME if not name.startswith("*")), "event time")
ARM = Role("arm", _ARM_NAMES, "id", choose=None)
REWARD = Role("reward", _REWARD_NAMES, "number", choose=None)
PROPENSITY = Role("propensity", _PROPENSITY_NAMES, "number", required=False, choose=None)
TIME = replace(ANY_TIME, aliases=_TIME_NAMES, choose=_in_order)
AVAILABLE = Role("available", ("available arms", "candidates", "eligible"), "id", required=False, choose=None)
SCHEMA = (ARM, REWARD, PROPENSITY, TIME, AVAILABLE, SPLIT)

_FLAGS = {"yes", "no", "y", "n", "true", "false", "1", "0"}
# A column's values are judged by this many rows.
_MAX_ROWS_JUDGED = 5000
# A pattern counts if it covers this many rows, and this many of them stand out from the others.
_MIN_ROWS, _MIN_UNUSUAL_ROWS = 20, 5


def read_log(
    source: TableSource,
    *,
    arm: Column | None = None,
    reward: Column | None = None,
    propensity: Column | None = None,
    time: Column | None = None,
    available: Column | None = None,
    split: Column | None = None,
    context: Sequence[Column] | None = None,
    categorical: Sequence[Column] = (),
    columns: Names | None = None,
    **options: Unpack[ReadOptions],
) -> Log:
    """Read a table with a row for each round, and sort it by time if it has a column of times.

    Parameters
    ----------
    arm, reward, propensity, time, available, split
        Columns, by name or by number from 1. `available` holds lists such as ``a|b|c``, and `split`
        words such as train and test. A time of day is added to a `time` that is only a date.
    context
        The columns that were known before the decision. By default, all others except dates, row
        numbers, other outcomes, columns that vary only where there is a reward, and those that only
        describe the arm shown.
    categorical
        Columns of numbers that are codes. Those whose name ends in ``id`` are, anyway.
    columns
        Names to look for first: the ``columns_`` of a bandit.
    """
    given = {"arm": arm, "reward": reward, "propensity": propensity, "time": time, "available": available}
    given["split"] = split
    table = read_table(source, expected_names(SCHEMA, given, columns), **options)
    found = find_columns(table, SCHEMA, given, columns, uses_rest=True)
    arms, rewards = table.ids(found["arm"]), table.numbers(found["reward"])
    if available is None:
        _release_flags(found, arms)
    note_near_twins(arms.unique(), table.name)
    times = _times(found)
    if context is None:
        used = _likely_context(found, arms, rewards)
    else:
        used = [table.column(column) for column in context]
        if taken := [role for role in ("arm", "reward") if found[role] in used]:
            raise table.error(f"the {taken[0]} is not known before the decision, so it cannot be context.")
        note_unused(table, [at for at in found.rest if at not in used])
    roles = ", ".join(f"{role} {table.names[found[role]]!r}" for role in given if role in found)
    note(f"{roles}; context {examples([table.names[at] for at in used], 8) or 'none'}.", file=table.name)
    codes = {table.column(column) for column in categorical} | {at for at in used if _is_id(table.names[at])}
    numeric = [at for at in used if at not in codes and table.kind(at) == "number"]
    dates = times if isinstance(times, pd.DatetimeIndex) else None  # Step numbers identify no round.
    contexts = _contexts(table, used, numeric)
    marks = read_marks(found)
    log = Log(contexts, arms, rewards, _propensities(found), _offers(found), dates, found.names(), marks)
    return log[_order_without_times(table, rewards) if times is None else _time_order(log, times)]


def read_arm_features(source: TableSource, columns: Names | None = None) -> pd.DataFrame:
    """Read a table with a row for each arm. `columns` may name the column of arms, as a log does."""
    schema = [replace(ARM, aliases=(*_ARM_NAMES, "id", "sku", "name"), choose=first, option="the header arm")]
    found = read_columns(source, schema, remembered=columns, uses_rest=True, assume_header=True)
    table, used = found.table, [at for at in found.rest if found.table.names[at]]
    numeric = [at for at in used if table.kind(at) == "number" and not _is_id(table.names[at])]
    table.note(f"the arms' features are {examples([table.names[at] for at in used], 8) or 'missing'}.")
    features = _contexts(table, used, numeric).set_axis(table.ids(found["arm"]))
    return features.astype({table.names[at]: "str" for at in used if at not in numeric})


def decisions_for(
    bandit: LinUCB,
    source: TableSource,
    available: Column | None = None,
    explore: bool = False,
    positions: int | None = None,
    propensity: bool = False,
    **options: Unpack[ReadOptions],
) -> pd.DataFrame:
    """Return a bandit's `LinUCB.decisions` for a table of contexts, after the table's columns of ids."""
    encoder, given = bandit.encoder_, {"available": available}
    options["assume_header"] = options.get("assume_header") is not False
    expected = [] if encoder.by_position else encoder.names + expected_names([AVAILABLE], given)
    table = read_table(source, expected, **options)
    # A log may say where on the page each arm was shown. A request cannot, so it is scored for the first.
    absent = [name for name in encoder.numbers if names.key(name) == "position" and table.find(name) is None]
    wanted = [name for name in encoder.names if name not in absent]
    if encoder.by_position and table.find("0") is None:
        if table.width != (width := len(encoder.names)):
            raise table.error(f"the bandit takes {width} values per row, and there are {table.width}.")
        used = list(map(int, encoder.names))
    else:
        used = [table.column(name) for name in wanted]
    schema = [replace(ARM, required=False), AVAILABLE]
    found = find_columns(table, schema, given, bandit.columns_, uses_rest=True)
    if available is None:
        _release_flags(found, as_ids(bandit.arms_))
    ids = [at for at in found.rest if _is_id(table.names[at])]
    note_unused(table, [at for at in (*found.positions.get("arm", ()), *found.rest) if at not in used + ids])
    numeric = [at for at, name in zip(used, wanted, strict=True) if name in encoder.numbers]
    contexts = _contexts(table, used, numeric).set_axis(wanted, axis=1).assign(**dict.fromkeys(absent, 1))
    decisions = bandit.decisions(contexts, _offers(found), explore, positions, propensity)
    passed_on = pd.DataFrame({table.names[at]: table.text(at) for at in ids}, range(len(table)))
    if positions is not None and not ids:
        passed_on["line"] = table.lines
    return passed_on.join(decisions).reset_index(drop=True)


def _times(found: Columns) -> pd.Index | None:
    """Return each row's time. Plain dates are joined with a column of times of day, which leaves the rest."""
    table, day = found.table, next(iter(found.positions.get("time", ())), None)
    clock: int | None
    if day is not None and is_clock(table, day):
        found.rest.extend(found.positions.pop("time"))
        clock, day = day, None
    else:
        clocks = [at for at in found.rest if table.kind(at) != "number" and is_clock(table, at)]
        clock = next((at for at in table.find_all(*_TIME_NAMES) if at in clocks), only(table, clocks))
    dated = table.find("date", "datetime")
    if day is None and clock is not None:
        dates = [at for at in found.rest if at != clock and table.kind(at) == "date"]
        if (day := next((at for at in table.find_all(*_TIME_NAMES, "day") if at in dates), None)) is not None:
            found.rest.remove(day)
            found.positions["time"] = [day]
    if day is None and dated is not None and dated in found.rest and not table.is_empty(dated):
        day = dated  # Reading it names the cell that is no date.
    times = None if day is None else table.times(day)
    if day is not None and day == dated:
        check_sortable(table, day, times)
    if clock is None or not isinstance(times, pd.DatetimeIndex) or not times.is_normalized:
        return times
    found.rest.remove(clock)
    table.note(f"took the column {table.names[clock]!r} as the time of day.")
    return times + clock_times(table, clock)


def _time_order(log: Log, times: pd.Index) -> np.ndarray:
    """Keep the order of a file that is sorted by time, either way, unless its ties are sorted by reward."""
    values, rows = times.to_numpy(), np.arange(len(log))
    steps = np.diff(log.rewards)[values[1:] == values[:-1]]
    by_reward = (steps > 0).any() != (steps < 0).any()
    if by_reward or not _is_monotonic(values):
        return random_order(log, times)
    return rows if times.is_monotonic_increasing else rows[::-1]


def _order_without_times(table: Table, rewards: np.ndarray) -> np.ndarray:
    unusual = min(np.count_nonzero(rewards != rewards[0]), np.count_nonzero(rewards != rewards[-1]))
    if len(rewards) >= _MIN_ROWS and unusual >= _MIN_UNUSUAL_ROWS and _is_monotonic(rewards):
        note("rows are sorted by reward, and not by time. They are taken in a random order.", file=table.name)
        return np.random.default_rng(0).permutation(len(table))
    note("rows are taken in the file's order. --time names a column to sort by.", file=table.name)
    return np.arange(len(table))


def _likely_context(found: Columns, arms: pd.Index, rewards: np.ndarray) -> list[int]:
    """Return the columns that may be context, and note why the others are not."""
    table, head = found.table, found.table.head(_MAX_ROWS_JUDGED)
    first_arms, reasons = arms[: len(head)].factorize()[0], {}
    for at in found.rest:
        name, kind, (codes, distinct) = table.names[at], table.kind(at), head.codes([at])
        if not name or kind in ("date", "empty"):
            reasons[at] = {"date": "dates", "empty": "empty"}.get(kind, "no name")
        elif names.find_name([name], (REWARD.name, *REWARD.aliases)) is not None:
            reasons[at] = "an outcome"
        elif name == "expected_reward":
            reasons[at] = "a bandit's prediction for the arm shown"
        elif len(distinct) == len(head) and (kind == "text" or _is_id(name)):
            reasons[at] = "different in every row"
        elif _describes_arm(codes[0], first_arms):
            reasons[at] = "fixed by the arm shown"
        elif _follows_reward(head, at, rewards, 0) and _follows_reward(table, at, rewards, _MIN_UNUSUAL_ROWS):
            reasons[at] = "it varies only where there is a reward"
    if reasons:
        listed = ", ".join(f"{table.names[at]!r} ({reason})" for at, reason in reasons.items())
        note(f"not used as context: {listed}. --context names the columns to use.", file=table.name)
    return sorted(at for at in found.rest if at not in reasons)


def _describes_arm(values: np.ndarray, arms: np.ndarray) -> bool:
    """Tell whether a column, such as an ad's price, varies between arms and never within one."""
    of_arm = np.zeros(arms.max() + 1, values.dtype)
    of_arm[arms] = values
    return len(values) > 3 * len(of_arm) and np.ptp(values) > 0 and bool((of_arm[arms] == values).all())


def _follows_reward(table: Table, column: int, rewards: np.ndarray, min_differing: int) -> bool:
    """Tell whether a column, such as a basket's value, is the same in all the rows without a reward."""
    values, unpaid = table.codes([column])[0][0], rewards[: len(table)] == 0
    differs = values != values[unpaid.argmax()]
    return unpaid.sum() >= _MIN_ROWS and not differs[unpaid].any() and differs.sum() >= min_differing


def _is_monotonic(values: np.ndarray) -> bool:
    return bool((values[1:] >= values[:-1]).all() or (values[1:] <= values[:-1]).all())


def _is_id(name: str) -> bool:
    return names.words(name)[-1:] == ("id",)


def _release_flags(found: Columns, arms: pd.Index) -> None:
    """A column named "available" that says yes or no, and lists no arm, is only context."""
    if "available" in found:
        cells = {cell.lower() for cell in found.table.head(_MAX_ROWS_JUDGED).text(found["available"])}
        if cells <= _FLAGS and not cells & {str(arm).lower() for arm in arms.unique()}:
            found.rest.extend(found.positions.pop("available"))


def _contexts(table: Table, columns: list[int], numeric: list[int]) -> pd.DataFrame:
    numbers = dict(zip(numeric, table.matrix(numeric, missing=True).T, strict=True))
    values = {
        at: numbers[at] if at in numbers else table.ids(at, missing=True).astype("category") for at in columns
    }
    frame = pd.DataFrame(values, pd.Index(table.lines, name="line"))
    return frame.set_axis([table.names[at] for at in values], axis=1)


def _propensities(found: Columns) -> np.ndarray | None:
    if "propensity" not in found:
        return None
    chances = found.table.numbers(found["propensity"])
    if not (usable := are_chances(chances)).all():
        row = int(usable.argmin())
        raise found.table.error(f"the propensity {chances[row]:g} is not above 0 and at most 1.", row)
    return chances


def _offers(found: Columns) -> np.ndarray | None:
    """Return the list of arms on offer in each row."""
    if "available" not in found:
        return None
    (codes,), cells = encode([found.table.cells(found["available"])])
    if (codes < 0).any():
        raise found.table.error("no arm is available here. List them like a|b|c.", int(codes.argmin()))
    mark = next((mark for mark in "|;," if cells.str.contains(mark, regex=False).any()), "|")
    lists = ([arm for part in cell.split(mark) if (arm := part.strip(" []'\""))] for cell in cells)
    return np.fromiter(lists, object)[codes]
