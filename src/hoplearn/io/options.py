"""What a user may say about a file, and the limits that every reader keeps."""

from typing import TypedDict

MAX_BYTES = 16 * 2**30
MAX_PACKING = 500
MAX_COLUMNS = 200_000
MAX_NODES = 200_000_000
MAX_EDGES = 2_000_000_000
MAX_UNLISTED_NODES = 10_000_000
MAX_NESTING = 100


class ReadOptions(TypedDict, total=False):
    """Settings that every reader takes. One that is None or left out is worked out from the file.

    Attributes
    ----------
    encoding : str
        Text encoding, such as ``"cp1252"``.
    separator : str
        One character, or ``"::"``, ``"tab"``, ``"space"`` (any run of blanks) or ``"none"`` (one column).
    header : bool
        Whether the first row names the columns.
    assume_header : bool
        Like `header`, but it applies only when the file leaves the matter in doubt.
    skip_rows : int
        Lines to leave out at the top.
    sheet : str or int
        Name or number, from 1, of a workbook's sheet.
    decimal : {".", ","}
        The decimal mark.
    day_first : bool
        Whether 01/02/2024 is the first of February.
    totals : bool
        Whether a last row that looks like totals is left out (True) or is data (False).
    """

    encoding: str | None
    separator: str | None
    header: bool | None
    assume_header: bool | None
    skip_rows: int | None
    sheet: str | int | None
    decimal: str | None
    day_first: bool | None
    totals: bool | None


class GraphOptions(ReadOptions, total=False):
    """The further settings of `hoplearn.read_graph`."""

    directed: bool | None
    source: str | int | None
    target: str | int | None
    weight: str | int | None
    time: str | int | None
    two_mode: bool | None
    format: str | None
    node_id: str | None
