"""Columns that no role reads, and that look like a constraint. Routes must not ignore them silently."""

import re
from collections.abc import Sequence

from hoplearn.graph.names import words
from hoplearn.io.tables import Table

_CONSTRAINT = re.compile(
    r"\b(windows?|tw\d?|slot|open|opens|opening|close|closes|closing|ready|due|deadline|earliest|latest"
    r"|before|after|time|hours|minutes|duration|shift|break|lunch|release|max|limit|capacity|speed|depot"
    r"|pick ?ups?|collect|collection|backhaul|returns|precedence|predecessor|skills?|requires|required"
    r"|start|end|until|early|late|arrive|arrival|service|allowed|vehicles?|refrigerated|driver|priority|sequence)\b"
)
_TIME_OF_DAY = re.compile(r"(?i)\d\d?(:\d\d| ?[ap]m\b)")
# When an order was placed, or a row changed, does not bind its delivery.
_PAST = {"order", "ordered", "created", "updated", "modified", "placed", "invoice", "zone"}
_WHEN = {"date", "time", "day", "timestamp", "at", "on", "last"}


def refuse_constraints(table: Table, unused: Sequence[int], remedy: str, also: Sequence[int] = ()) -> None:
    """Refuse the first unused column whose name or values suggest a constraint, or that is in `also`."""
    for at in unused:
        name, cells = words(table.names[at]), [cell.casefold() for cell in table.text(at) if cell]
        is_constraint = (
            bool(_CONSTRAINT.search(" ".join(name)) or all(map(_TIME_OF_DAY.match, cells)))
            or bool({"date", "day", "weekday"} & {*name} and len({*cells}) > 1)
            or bool({"pickup", "pick-up", "collection"} & {*cells})
            or cells.count("depot") > 1
        )
        is_past = _PAST & {*name} and {*name} <= _PAST | _WHEN
        if at in also or (is_constraint and not is_past and {*cells} - {"0"}):
            raise table.error(
                f"the column {table.names[at]!r} looks like a constraint, and the routes would ignore it. "
                + remedy
            )
