"""Times of day in a column of their own, beside a column of dates."""

import re

import pandas as pd

from hoplearn.io.tables import Table

_CLOCK = r"([01]?\d|2[0-4]):[0-5]\d(:\d\d(\.\d+)?)?( ?[AaPp][Mm])?"


def is_clock(table: Table, column: int) -> bool:
    """Tell whether a column's first filled cells are all times of day."""
    cells = [cell for cell in table.head(50).text(column) if cell]
    return bool(cells) and all(re.fullmatch(_CLOCK, cell) for cell in cells)


def clock_times(table: Table, column: int) -> pd.TimedeltaIndex:
    """Return the time since midnight in each row."""
    codes, written = pd.factorize(table.text(column))
    clock = pd.Series(written, dtype="str")
    dated = ("2000-01-01 " + clock).str.replace(r"^2000-01-01 24:", "2000-01-02 00:", regex=True)
    times = pd.to_datetime(dated.where(clock.str.fullmatch(_CLOCK)), format="mixed", errors="coerce")
    if times.isna().any():
        row = int(times.isna().to_numpy()[codes].argmax())
        raise table.error(f"{written[codes[row]]!r} is not a time of day. Write it like 08:30.", row)
    return pd.TimedeltaIndex(times - pd.Timestamp("2000-01-01"))[codes]
