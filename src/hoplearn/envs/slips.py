"""Wild values in a history. Those that would spoil an agent are refused, and lesser ones are named."""

import numpy as np

from hoplearn.io.tables import Table
from hoplearn.io.wild import find_wild

# A bulk order or a promotion may be several times any other period's sales, and a price may double or halve.
_NOTED_RATIO, _MAX_RATIO = 3, 10
_NOTED_JUMP, _MAX_JUMP = 1.9, 3
# A move is a jump only if it is worth this many of the series' own larger moves.
_USUAL_MOVES = 6
_REMEDY = "Correct or remove it. If it is correct, pass --env-option keep_wild=true."


def check_amounts(table: Table, name: str, values: np.ndarray, rows: np.ndarray, keep_wild: bool) -> None:
    """Name the amount, such as a period's sales, that stands furthest above the rest."""
    if not len(values):
        return
    wild = find_wild(values) & (values > np.median(values))
    at, highest = int(values.argmax()), values[~wild].max()
    if values[at] > _NOTED_RATIO * highest:
        finding = f"{name} is {values[at]:g}, where all but {wild.sum():,} are at most {highest:g}."
        _report(table, finding, rows[at], not keep_wild and values[at] > _MAX_RATIO * highest)


def check_prices(table: Table, prices: np.ndarray, keep_wild: bool) -> None:
    """Name the price of one product that lies furthest from the usual one, above or below."""
    usual = np.median(prices)
    ratios = np.maximum(prices / usual, usual / prices)
    if ratios[at := int(ratios.argmax())] > _MAX_RATIO:
        _report(table, f"the price is {prices[at]:g}, and usually {usual:g}.", at, not keep_wild)


def check_jumps(table: Table, name: str, prices: np.ndarray, rows: np.ndarray, keep_wild: bool) -> None:
    """Name the first jump of a price that looks like a slip, another unit, or a split left unadjusted."""
    ratios = np.exp(np.abs(np.diff(np.log(prices))))
    if not len(ratios):
        return
    ratios[ratios < np.quantile(ratios, 0.75) ** _USUAL_MOVES] = 1
    refused = not keep_wild and bool((ratios > _MAX_JUMP).any())
    if (jumps := ratios > (_MAX_JUMP if refused else _NOTED_JUMP)).any():
        at = int(jumps.argmax()) + 1
        finding = f"{name} jumps from {prices[at - 1]:g} to {prices[at]:g}. Adjust for stock splits."
        is_first = at == 1 and not jumps[1:2].any()  # Then the others all agree with the second.
        _report(table, finding, rows[0 if is_first else at], refused)


def _report(table: Table, finding: str, row: int, refused: bool) -> None:
    if refused:
        raise table.error(f"{finding} {_REMEDY}", row)
    table.note(f"on line {table.lines[row]}, {finding} The value is kept.")
