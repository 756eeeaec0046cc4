"""When each edge of a table came to be, by the rules for a database's tables."""

import numpy as np
import pandas as pd

from hoplearn.core.wording import count, examples
from hoplearn.graph import names
from hoplearn.io.clock import is_clock
from hoplearn.io.database.columns import RawColumn
from hoplearn.io.database.times import find_times
from hoplearn.io.kinds import is_time
from hoplearn.io.records import Request
from hoplearn.io.tables import Table

_USUAL_NAMES = (*names.TIME, "* time", "* at", "year", "step", "timestep", "t", "day", "week", "period")
_MAX_COLUMNS = 50


def read_times(table: Table, request: Request) -> tuple[list[int], np.ndarray | None]:
    """Return the column of times, with that of the time of day if it is apart, and each row's time.

    Times are seconds since 1970, or steps or years as they are written, with NaN for a gap.
    """
    columns = _time_columns(table, request)
    if not columns:
        return [], None
    first, *clock = columns.values()
    if first.form not in ("date", "whole", "number"):
        raise table.error(f"the column {first.name!r} holds {examples(first.ids[:3])}, which are not times.")
    values = first.values + clock[0].read("clock").fillna(pd.Timedelta(0)) if clock else first.values
    seconds = (values - pd.Timestamp(0)).dt.total_seconds() if first.form == "date" else values
    table.note(f"took the column {first.name!r} as the time. Otherwise pass --time COLUMN or --time none.")
    if blank := int(seconds.isna().sum()):
        table.note(f"{count(blank, 'row')} without a time, taken as the earliest.")
    return list(columns), seconds.to_numpy(float)


def _time_columns(table: Table, request: Request) -> dict[int, RawColumn]:
    if request.time is not None:
        named = [] if str(request.time).lower() == "none" else [table.column(request.time)]
        return {at: RawColumn(table, at) for at in named}
    if table.width < 3 or request.costs or request.edge_data:
        return {}
    roles = (request.source, request.target, None if request.unweighted else request.weight)
    taken = {table.column(name) for name in roles if name is not None} | {*table.find_all(*names.WEIGHT)}
    # Without a header the ends come first, and large ids look like Unix times. Dates do not.
    free = [at for at in range(min(table.width, _MAX_COLUMNS)) if at not in taken]
    free = [at for at in free if table.has_header or at > 1 or table.kind(at) == "date"]
    if remembered := [at for at in table.find_all(*(request.columns or {}).get("time", ())) if at in free]:
        free = [*remembered, *(at for at in free if is_clock(table, at))]
    named = [*remembered, *table.find_all(*_USUAL_NAMES)]
    dated = [at for at in free if is_time(table, at) and (table.kind(at) == "date" or at > 1)]
    likely = {at: RawColumn(table, at) for at in free if at in (*named, *dated) or is_clock(table, at)}
    chosen = find_times({"": list(likely.values())}, {}, ()).get("", [])
    found = {at: column for column in chosen for at in likely if likely[at] is column}
    return found or {at: likely[at] for at in [*remembered, *dated][:1] if table.kind(at) == "number"}
