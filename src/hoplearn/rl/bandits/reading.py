"""Logs of what was shown, in which context, and what it earned."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
import pandas as pd
from scipy import special

from hoplearn.core.errors import InputError
from hoplearn.core.wording import examples
from hoplearn.graph.ids import as_ids
from hoplearn.graph.names import key
from hoplearn.io.codes import encode, near_twins
from hoplearn.io.options import ReadOptions
from hoplearn.io.sources import tell
from hoplearn.io.tables import Column, Table, TableSource, read_table

_ARM = (
    *("arm", "arm id", "action", "decision", "ad", "ad id", "item", "item id", "variant", "offer"),
    *("offer id", "treatment", "creative", "banner", "article", "article id", "product", "product id"),
)
_REWARD = (
    *("reward", "click", "clicked", "is click", "clicks", "conversion", "converted", "purchase"),
    *("purchased", "revenue", "profit", "outcome", "response"),
)
_PROPENSITY = (
    *("propensity", "propensity score", "pscore", "action probability", "action prob"),
    *("logging probability", "probability", "prob"),
)
_TIME = ("timestamp", "datetime", "date time", "date", "time", "event time", "created at")
_AVAILABLE = ("available", "available arms", "candidates", "eligible")
_OPTIONAL = {"propensity": _PROPENSITY, "time": _TIME, "available": _AVAILABLE}
_FLAGS = {"yes", "no", "y", "n", "true", "false", "1", "0"}
# A pattern is taken for real if chance would give it this seldom.
_UNLIKELY = 1e-9


@dataclass
class Log:
    """Decisions in order of time. ``log[:1000]`` gives the first thousand.

    Attributes
    ----------
    contexts : DataFrame
        What was known before each decision: columns of numbers and of text.
    arms : Index
        What was shown.
    rewards : ndarray
    propensities : ndarray or None
        The chance that the logging policy gave to the arm that it showed.
    available : list of lists, or None
        The arms on offer each time.
    """

    contexts: Any
    arms: Any
    rewards: Any
    propensities: Any = None
    available: Any = None

    def __post_init__(self) -> None:
        self.arms = as_ids(self.arms)
        self.contexts = pd.DataFrame(self.contexts, range(len(self.arms)) if self.contexts is None else None)
        try:
            self.rewards = np.asarray(self.rewards, float)
            self.propensities = None if self.propensities is None else np.asarray(self.propensities, float)
        except (TypeError, ValueError) as error:
            raise InputError(f"Rewards and propensities must be numbers ({error}).") from None
        if len({len(part) for part in vars(self).values() if part is not None}) > 1:
            raise InputError("A log's contexts, arms, rewards and propensities must be equally long.")
        if not np.isfinite(self.rewards).all():
            raise InputError(f"The reward of row {np.isfinite(self.rewards).argmin() + 1:,} is not finite.")
        if self.propensities is not None and not (usable := _are_chances(self.propensities)).all():
            raise InputError(f"The propensity of row {usable.argmin() + 1:,} is not above 0 and at most 1.")

    def __len__(self) -> int:
        return len(self.arms)

    def __getitem__(self, rows: slice) -> "Log":
        return Log(*(None if part is None else part[rows] for part in vars(self).values()))


def read_log(
    source: TableSource,
    *,
    arm: Column | None = None,
    reward: Column | None = None,
    propensity: Column | None = None,
    time: Column | None = None,
    available: Column | None = None,
    context: Sequence[Column] | None = None,
    categorical: Sequence[Column] = (),
    **options: Unpack[ReadOptions],
) -> Log:
    """Read a table with a row for each decision, and sort it by time if it has a column of times.

    Parameters
    ----------
    arm, reward, propensity, time, available
        Columns, by name or by number from 1. `available` holds lists such as ``a|b|c``.
    context
        The columns that were known before the decision. By default, all others except dates, row
        numbers, other outcomes, columns that vary only where there is a reward, and those that only
        describe the arm shown.
    categorical
        Columns of numbers that are codes. Those whose name ends in ``id`` are, anyway.
    """
    given = {"arm": arm, "reward": reward, "propensity": propensity, "time": time, "available": available}
    named = [name for name in given.values() if isinstance(name, str) and not name.isdecimal()]
    table = read_table(source, [*_ARM, *_REWARD, *_PROPENSITY, *_TIME, *named], **options)
    try:
        at = table.locate({"arm": _ARM, "reward": _REWARD}, _OPTIONAL, given, by_position=False)
    except InputError as error:
        raise InputError(f"{error} --arm and --reward name columns.") from None
    # Columns such as time = "evening" and available = "yes" are context, whatever their names.
    if time is None and "time" in at and not any(map(str.isdecimal, "".join(table.text(at["time"])[:100]))):
        del at["time"]
    if (
        available is None
        and "available" in at
        and _is_flag(table, at["available"], table.ids(at["arm"]).unique())
    ):
        del at["available"]
    if "time" not in at and _is_sorted(table.numbers(at["reward"])):
        tell(table.name, ["rows are sorted by reward, and so not by time. They are taken in a random order."])
        table = table.take(np.random.default_rng(0).permutation(len(table)))
    elif "time" not in at and (dated := [one for one in range(table.width) if table.kind(one) == "date"]):
        tell(
            table.name,
            [f"rows are taken in the file's order. To sort by {table.names[dated[0]]!r}, pass --time."],
        )
    if "time" in at and (order := _time_order(table, at["time"])) is not None:
        table = table.take(order)
    arms, rewards = table.ids(at["arm"]), table.numbers(at["reward"])
    tell(table.name, near_twins(arms.unique()))
    propensities = table.numbers(at["propensity"]) if "propensity" in at else None
    if propensities is not None and not (usable := _are_chances(propensities)).all():
        row = int(usable.argmin())
        raise table.error(f"the propensity {propensities[row]:g} is not a chance above 0 and at most 1.", row)
    columns = (
        _context_columns(table, at, arms, rewards)
        if context is None
        else [table.column(one) for one in context]
    )
    if taken := [role for role in ("arm", "reward") if at[role] in columns]:
        raise table.error(f"the {taken[0]} is not known before the decision, so it cannot be context.")
    codes = {table.column(one) for one in categorical} | {one for one in columns if _is_id(table.names[one])}
    numeric = [one for one in columns if one not in codes and table.kind(one) == "number"]
    roles = ", ".join(f"{role} {table.names[column]!r}" for role, column in at.items())
    tell(table.name, [f"{roles}; context {examples([table.names[one] for one in columns], 8) or 'none'}."])
    return Log(
        _contexts(table, columns, numeric), arms, rewards, propensities, _offers(table, at.get("available"))
    )


def read_requests(
    source: TableSource,
    numbers: Sequence[str],
    categories: Sequence[str],
    arms: Sequence[Any],
    available: Column | None = None,
    **options: Unpack[ReadOptions],
) -> tuple[pd.DataFrame, list[list[str]] | None, pd.DataFrame]:
    """Read contexts to choose for: the named columns, each row's available arms, and its ids."""
    wanted = [*numbers, *categories]
    positional = wanted == list(map(str, range(len(wanted))))  # The bandit learned from plain vectors.
    options["assume_header"] = options.get("assume_header") is not False
    table = read_table(source, [] if positional else [*wanted, *_AVAILABLE], **options)
    if wanted and positional and table.find("0") is None:
        if table.width != len(wanted):
            raise table.error(f"the bandit takes {len(wanted)} numbers a row, and there are {table.width}.")
        columns = list(range(table.width))
    else:
        columns = [table.column(name) for name in wanted]
    contexts = _contexts(table, columns, columns[: len(numbers)]).set_axis(wanted, axis=1)
    listed = table.find(*_AVAILABLE) if available is None else table.column(available)
    if available is None and listed is not None and _is_flag(table, listed, arms):
        listed = None
    offers = _offers(table, listed)
    arm = table.find(*_ARM)
    keys = [one for one, name in enumerate(table.names) if _is_id(name) and one != arm]
    return contexts, offers, pd.DataFrame({table.names[one]: table.text(one) for one in keys}, contexts.index)


def _are_chances(values: np.ndarray) -> np.ndarray:
    return (values > 0) & (values <= 1)


def _is_id(name: str) -> bool:
    return re.search(r"(?i:(?:^|[\W_])id)$|[a-z]I[dD]$", name) is not None


def _is_flag(table: Table, column: int, arms: Sequence[Any]) -> bool:
    """Tell whether a column says yes or no, and does not list arms."""
    cells = {cell.lower() for cell in table.text(column)[:5000]}
    return cells <= _FLAGS and not cells & {str(arm).lower() for arm in arms}


def _is_sorted(rewards: np.ndarray) -> bool:
    steps = np.diff(rewards)
    if (steps > 0).any() == (steps < 0).any():
        return False
    ties = np.unique(rewards, return_counts=True)[1]
    return bool(special.gammaln(ties + 1).sum() - special.gammaln(len(rewards) + 1) < np.log(_UNLIKELY))


def _time_order(table: Table, column: int) -> np.ndarray | None:
    """Return the order that sorts the rows, or None if they are sorted."""
    times = table.numbers(column) if table.kind(column) == "number" else table.dates(column).to_numpy()
    return None if (times[1:] >= times[:-1]).all() else np.argsort(times, kind="stable")


def _context_columns(table: Table, at: dict[str, int], arms: pd.Index, rewards: np.ndarray) -> list[int]:
    """Return the columns that may be context, and say why the others are not."""
    outcomes, codes = set(map(key, _REWARD)), pd.factorize(arms[:5000])[0]
    first = table.take(slice(0, 5000))
    columns, reasons = [], {}
    for column, name in enumerate(table.names):
        if column in at.values() or not name:
            continue
        values, distinct = first.codes([column])
        if key(name) in outcomes:
            reasons[name] = "an outcome"
        elif (kind := table.kind(column)) in ("date", "empty"):
            reasons[name] = "dates" if kind == "date" else "empty"
        elif len(distinct) == len(first) and (
            kind == "text" or _is_id(name) or key(name) in ("index", "row")
        ):
            reasons[name] = "different in every row"
        elif _describes_arm(values[0], codes):
            reasons[name] = "fixed by the arm shown"
        elif _follows_reward(table, column, values[0], rewards):
            reasons[name] = "it varies only where there is a reward"
        else:
            columns.append(column)
    if reasons:
        listed = ", ".join(f"{name!r} ({reason})" for name, reason in list(reasons.items())[:8])
        tell(table.name, [f"not used as context: {listed}. --context names the columns to use."])
    return columns


def _describes_arm(values: np.ndarray, arms: np.ndarray) -> bool:
    """Tell whether a column, such as an ad's price, varies between arms and never within one."""
    of_arm = np.zeros(arms.max() + 1, values.dtype)
    of_arm[arms] = values
    return len(values) > 3 * len(of_arm) and np.ptp(values) > 0 and bool((of_arm[arms] == values).all())


def _follows_reward(table: Table, column: int, first_codes: np.ndarray, rewards: np.ndarray) -> bool:
    """Tell whether a column, such as a basket's value, is the same in all the rows without a reward."""
    unpaid = rewards == 0
    if unpaid.sum() < 2 or len(np.unique(first_codes[unpaid[: len(first_codes)]])) > 1:
        return False
    values = table.codes([column])[0][0]
    varies = values != values[unpaid.argmax()]
    return not varies[unpaid].any() and (1 - unpaid.mean()) ** varies.sum() < _UNLIKELY


def _contexts(table: Table, columns: list[int], numeric: list[int]) -> pd.DataFrame:
    numbers = dict(zip(numeric, table.matrix(numeric, missing=True).T, strict=True))
    values = {
        at: numbers[at] if at in numbers else table.ids(at, missing=True).astype("category") for at in columns
    }
    return pd.DataFrame(values, range(len(table))).set_axis([table.names[at] for at in values], axis=1)


def _offers(table: Table, column: int | None) -> list[list[str]] | None:
    if column is None:
        return None
    if (blank := table.blank(column)).any():
        raise table.error("no arm is available here. List them like a|b|c.", int(blank.argmax()))
    codes, cells = encode([table.cells(column)])
    mark = next((mark for mark in "|;," if cells.str.contains(mark, regex=False).any()), "|")
    parts = [cell.split(mark) for cell in cells]
    lists = [[arm for part in listed if (arm := part.strip(" []'\""))] for listed in parts]
    return [lists[code] for code in codes[0]]
