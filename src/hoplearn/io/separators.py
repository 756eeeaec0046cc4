"""What separates the cells of a text table: the mark that splits its lines most evenly.

A mark that stands inside every id, or only inside numbers, is no separator.
"""

import re
from collections import Counter
from collections.abc import Set

from hoplearn.core.errors import InputError
from hoplearn.graph.names import bare_key

BLANKS = " "
NONE = "\n"
#: Stands for MovieLens's ``::``, since Arrow splits at one character only.
COLONS = "\x01"
WORDS = {"tab": "\t", "semicolon": ";", "comma": ",", "bar": "|", "space": BLANKS, "none": NONE}
_QUOTED = re.compile(r'(?<![^\s,;|])"[^"]*+(?:""[^"]*+)*+"(?![^\s,;|])')
_DECIMAL_COMMA = re.compile(r"[-+]?\d+,\d+(?:[eE][-+]?\d+)?")


def named_separator(word: str) -> str:
    """Return the separator that a user's option names."""
    separator = (WORDS | {"\\t": "\t", "whitespace": BLANKS, "::": COLONS}).get(word.lower(), word)
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\0':
        raise InputError(f"The separator {word!r} is not one character, or ::, tab, space or none.")
    return separator


def describe(separator: str) -> str:
    """Return words such as ``comma-separated``."""
    word = next(
        (word for word, mark in (WORDS | {"::": COLONS}).items() if mark == separator), repr(separator)
    )
    return "one column" if separator == NONE else f"{word}-separated"


def sample_lines(data: bytes) -> list[str]:
    """Return the first rows of a text with quoted cells masked, and without comment lines."""
    end = data.find(b"\n", 2**16, 2**22)
    text = _QUOTED.sub("q", data[: end if end > 0 else 2**22].decode(errors="ignore"))
    lines = [line for line in re.split(r"[\r\n]+", text, maxsplit=2000)[:2000] if line.strip()]
    rows = [line for line in lines if not line.lstrip().startswith(("#", "%", "```"))]
    return (rows or lines)[:200]


def cell_count(line: str, separator: str) -> int:
    """Count the cells in one line."""
    line = _QUOTED.sub("q", line)
    return len(line.split()) if separator == BLANKS else line.count(separator) + 1


def usual_width(lines: list[str], separator: str) -> int:
    """Return the commonest number of cells in a line; of two as common, the later line's."""
    widths = [cell_count(line, separator) for line in reversed(lines)]
    return Counter([width for width in widths if width > 1] or [1]).most_common(1)[0][0]


def find_separator(lines: list[str], expected: Set[str]) -> str:
    """Return the separator that splits most lines into the same number of cells."""
    if not lines:
        return NONE
    # A usual name above cells such as 12,5 heads one column, and is no title.
    one_name = bare_key(lines[0]) in expected and not re.search(r"[\t;,|]", lines[0])
    if one_name and all(re.fullmatch(r"[-+]?[\d.,]+", line.strip()) for line in lines[1:]):
        return NONE
    if _is_even(lines, "::") and not any(_is_even(lines, mark) for mark in "\t;,| "):
        return COLONS
    fits = {mark: _fit(lines, mark) for mark in "\t;,|" if _share_split(lines, mark) >= 0.5}
    if not fits:
        return BLANKS if _fit(lines, BLANKS) >= 1 and _share_split(lines, BLANKS) >= 0.5 else NONE
    best = max(fits, key=fits.__getitem__)
    if around := next((mark for mark in (*fits, BLANKS) if _holds_ids_with(lines, mark, best)), None):
        return around
    rows = [line.split() for line in lines]
    if len({len(row) for row in rows}) == 1:
        if best == "\t" and fits[best] < 2 and usual_width(lines, best) >= len(rows[0]):
            return BLANKS
        with_commas = [cell for row in rows for cell in row if "," in cell]
        if best == "," and len(rows[0]) > 2 and all(map(_DECIMAL_COMMA.fullmatch, with_commas)):
            return BLANKS
    return best


def _holds_ids_with(lines: list[str], separator: str, mark: str) -> bool:
    """Tell whether a separator gives two columns that share ids, all of which contain a rival `mark`."""
    rows = [line.split(None if separator == BLANKS else separator) for line in lines[1:] or lines]
    if any(len(row) < 2 or mark not in row[0][:-1] or mark not in row[1][:-1] for row in rows):
        return False
    first = lines[0].split(None if separator == BLANKS else separator)
    return bool({first[0], *(row[0] for row in rows)} & {*first[1:2], *(row[1] for row in rows)})


def _is_even(lines: list[str], separator: str) -> bool:
    return _fit(lines, separator) == 2


def _share_split(lines: list[str], separator: str) -> float:
    return sum(cell_count(line, separator) > 1 for line in lines) / len(lines)


def _fit(lines: list[str], separator: str) -> float:
    """Return the share of lines that are split, plus the share that have the usual width."""
    width = usual_width(lines, separator)
    regular = sum(cell_count(line, separator) == width for line in lines) / len(lines)
    return _share_split(lines, separator) + regular
