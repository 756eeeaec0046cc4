"""What separates the cells of a text table.

It is the mark that splits the lines most evenly, and failing that, runs of blanks. A mark that stands
inside every id, or only inside numbers, is no separator.
"""

import re
from collections import Counter
from collections.abc import Set

from hoplearn.core.errors import InputError
from hoplearn.graph.names import bare_key

BLANKS = " "
NONE = "\n"
WORDS = {"tab": "\t", "semicolon": ";", "comma": ",", "bar": "|", "space": BLANKS, "none": NONE}
_QUOTED = re.compile(r'(?<![^\s,;|])"[^"]*+(?:""[^"]*+)*+"(?![^\s,;|])')
_DECIMAL_COMMA = re.compile(r"[-+]?\d+,\d+(?:[eE][-+]?\d+)?")


def named_separator(word: str) -> str:
    """Return the separator that a user's option names."""
    separator = (WORDS | {"\\t": "\t", "whitespace": BLANKS}).get(word.lower(), word)
    if separator != "::" and (len(separator) != 1 or not separator.isascii() or separator in '"\r\0'):
        raise InputError(f"The separator {word!r} is not one character, or ::, tab, space or none.")
    return separator


def describe(separator: str) -> str:
    """Return words such as ``comma-separated``."""
    word = next((word for word, mark in WORDS.items() if mark == separator), repr(separator))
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


def usual_width(lines: list[str], separator: str) -> int:
    """Return the commonest number of cells in a line; of two as common, the later line's."""
    widths = [len(split(line, separator)) for line in reversed(lines)]
    return Counter([width for width in widths if width > 1] or [1]).most_common(1)[0][0]


def find_separator(lines: list[str], expected: Set[str]) -> str:
    """Return the separator of some `sample_lines`."""
    # A usual name above cells such as 12,5 heads one column, and is no title.
    one_name = not lines or (bare_key(lines[0]) in expected and not re.search(r"[\t;,|]", lines[0]))
    if one_name and all(re.fullmatch(r"[-+]?[\d.,]+", line.strip()) for line in lines[1:]):
        return NONE
    fits = {mark: _evenness(lines, mark) for mark in (*"\t;,|", BLANKS, "::")}
    if max(fits, key=fits.__getitem__) == "::" and fits["::"] == 2:
        return "::"
    best = max("\t;,|", key=fits.__getitem__)
    if not fits[best]:
        return BLANKS if fits[BLANKS] >= 1 else NONE
    for mark in "\t;,| ":
        if fits[mark] and _holds_ids_with(lines, mark, best):
            return mark
    rows = [line.split() for line in lines]
    has_mixed_blanks = best == "\t" and fits[best] < 2 and usual_width(lines, best) >= len(rows[0])
    with_commas = (cell for row in rows for cell in row if "," in cell)
    has_decimals = best == "," and len(rows[0]) > 2 and all(map(_DECIMAL_COMMA.fullmatch, with_commas))
    return BLANKS if fits[BLANKS] == 2 and (has_mixed_blanks or has_decimals) else best


def _evenness(lines: list[str], separator: str) -> float:
    """Return the share of lines that are split plus the share of the usual width, or 0 if few are split."""
    widths = Counter(len(split(line, separator)) for line in lines)
    several = [times for width, times in widths.items() if width > 1]
    return (sum(several) + max(several)) / len(lines) if 2 * sum(several) >= len(lines) else 0


def _holds_ids_with(lines: list[str], separator: str, mark: str) -> bool:
    """Tell whether a separator gives two columns that share ids, all of which contain a rival `mark`."""
    rows = [split(line, separator) for line in lines]
    if any(len(row) < 2 or mark not in row[0][:-1] or mark not in row[1][:-1] for row in rows[1:] or rows):
        return False
    return bool({row[0] for row in rows} & {cell for row in rows for cell in row[1:2]})
