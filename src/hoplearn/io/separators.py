"""What separates the cells of a text table.

It is the mark that splits the first lines most evenly, and failing that, runs of blanks. A mark gives way
to a rival that shows it to stand only inside values: in decimal numbers, or in every id.
"""

import re
from collections import Counter
from collections.abc import Set

from hoplearn.core.errors import InputError
from hoplearn.graph.names import bare_key

BLANKS = " "
NONE = "\n"
_WORDS = {"tab": "\t", "semicolon": ";", "comma": ",", "bar": "|", "::": "::", "space": BLANKS, "none": NONE}
_MARKS = "\t;,|"
_EVEN = 2
_QUOTED = re.compile(r'(?<![^\s,;|])"[^"]*+(?:""[^"]*+)*+"(?![^\s,;|])')
_DECIMAL_COMMA = re.compile(r"[-+]?\d+,\d+(?:[eE][-+]?\d+)?")


def named_separator(word: str) -> str:
    """Return the separator that a user's option names."""
    separator = (_WORDS | {"\\t": "\t", "whitespace": BLANKS}).get(word.lower(), word)
    if separator != "::" and (len(separator) != 1 or not separator.isascii() or separator in '"\r\0'):
        raise InputError(f"The separator {word!r} is not one character, or ::, tab, space or none.")
    return separator


def describe(separator: str) -> str:
    """Return words such as ``comma-separated``."""
    word = next((word for word, mark in _WORDS.items() if mark == separator), repr(separator))
    return "one column" if separator == NONE else f"{word}-separated"


def sample_lines(data: bytes) -> list[str]:
    """Return the first rows of a text with quoted cells masked, and without comment lines."""
    end = data.find(b"\n", 2**16, 2**22)
    text = _QUOTED.sub("q", data[: end if end > 0 else 2**22].decode(errors="ignore"))
    lines = [line for line in re.split(r"[\r\n]+", text, maxsplit=2000)[:2000] if line.strip()]
    rows = [line for line in lines if not line.lstrip().startswith(("#", "%", "```"))]
    return (rows or lines)[:200]


def split(line: str, separator: str) -> list[str]:
    """Return a line's cells, with the quoted ones masked."""
    return _QUOTED.sub("q", line).split(None if separator == BLANKS else separator)


def usual_width(widths: list[int]) -> int:
    """Return the commonest width of the rows that have several cells; of two as common, the later one."""
    return Counter([width for width in reversed(widths) if width > 1] or [1]).most_common(1)[0][0]


def find_separator(lines: list[str], expected: Set[str]) -> str:
    """Return the separator of some `sample_lines`, above which `expected` names may stand."""
    has_one_name = not lines or (bare_key(lines[0]) in expected and not re.search(r"[\t;,|]", lines[0]))
    if has_one_name and all(re.fullmatch(r"[-+]?[\d.,]+", line.strip()) for line in lines[1:]):
        return NONE  # Such as demand above 12,5.
    rows = {mark: [split(line, mark) for line in lines] for mark in (*_MARKS, BLANKS, "::")}
    evenness = {mark: _evenness(list(map(len, cells))) for mark, cells in rows.items()}
    if max(rows, key=evenness.__getitem__) == "::" and evenness["::"] == _EVEN:
        return "::"
    if not evenness[best := max(_MARKS, key=evenness.__getitem__)]:
        return BLANKS if evenness[BLANKS] else NONE
    if rival := next((mark for mark in rows if evenness[mark] and _is_in_every_id(best, rows[mark])), None):
        return rival
    width = len(rows[BLANKS][0])
    with_commas = (word for row in rows[BLANKS] for word in row if "," in word)
    is_decimal = best == "," and width > 2 and all(map(_DECIMAL_COMMA.fullmatch, with_commas))
    is_blank = best == "\t" and evenness[best] < _EVEN and width <= usual_width(list(map(len, rows[best])))
    return BLANKS if evenness[BLANKS] == _EVEN and (is_decimal or is_blank) else best


def _evenness(widths: list[int]) -> float:
    """Return the share of lines that are split plus the share of the usual width, or 0 if few are split."""
    n_split = len(widths) - widths.count(1)
    if not widths or 2 * n_split < len(widths):
        return 0
    return (n_split + widths.count(usual_width(widths))) / len(widths)


def _is_in_every_id(mark: str, rows: list[list[str]]) -> bool:
    """Tell whether the first two columns share ids, all of which contain a mark."""
    if not all(len(row) > 1 and mark in row[0][:-1] and mark in row[1][:-1] for row in rows[1:] or rows):
        return False
    return bool({row[0] for row in rows} & {cell for row in rows for cell in row[1:2]})
