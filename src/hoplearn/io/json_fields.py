"""Picking a few fields out of a JSON stream of any size.

A general parser builds every string and number, so its time and memory depend on what a sample wrote
into its own report. This scanner only follows brackets and keys. It checks the structure, passes over
all other values undecoded, and never holds more than one block.
"""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from hoplearn.core.compiled import kernel
from hoplearn.core.errors import InputError

#: In a path, each item of a list.
EACH = "["
LONGEST_VALUE = 4096
_DEEPEST = 10_000
_LONGEST_KEY = 32
_FIRST_TAG = ord("A")

# The scanner's state between blocks: its depth, what it is reading, the place in the tree of paths of
# the coming value (0 for none), the length of the key so far, and the line.
_DEPTH, _MODE, _PLACE, _KEY_LENGTH, _LINE = range(5)
_VALUE, _KEY, _COLON, _AFTER, _WORD, _IN_TEXT, _IN_KEY, _TEXT_ESCAPE, _KEY_ESCAPE, _BROKEN = range(10)
_QUOTE, _BACKSLASH, _NEWLINE, _COMMA, _COLON_MARK = b'"\\\n,:'
_OPEN_OBJECT, _CLOSE_OBJECT, _OPEN_LIST, _CLOSE_LIST = b"{}[]"
_IN_WORDS = np.isin(np.arange(256), list(b"0123456789+-.Ee true false null NaN Infinity".replace(b" ", b"")))


def tag_of(path: int) -> bytes:
    """Return the byte that opens the lines for the path at this position."""
    return bytes([_FIRST_TAG + path])


def scan(blocks: Iterable[bytes], paths: Sequence[tuple[str, ...]], file: object) -> Iterator[list[bytes]]:
    """Yield, block by block, a line for each value found at one of the paths.

    A line is the path's tag and the value's JSON text; for an object or a list, its opening bracket.

    Examples
    --------
    >>> sum(scan([b'{"a": [{"b": 1, "c": 2}, {"b"', b': "x"}]}'], [("a", EACH, "b")], "example"), [])
    [b'A1', b'A"x"']
    """
    tree, keys = _tree(paths)
    state, stack = np.array([0, _VALUE, 1, 0, 1], np.int64), np.zeros((_DEEPEST, 2), np.int64)
    key, pending = np.zeros(_LONGEST_KEY, np.uint8), b""
    for block in blocks:
        found = np.empty(3 * len(block), np.uint8)
        size = _scan(np.frombuffer(block, np.uint8), tree, keys, state, stack, key, found)
        if state[_MODE] == _BROKEN:
            message = "this is not valid JSON. Export the report again."
            raise InputError(message, file=file, line=int(state[_LINE]))
        *lines, pending = (pending + found[:size].tobytes()).split(b"\n")
        pending = pending[:LONGEST_VALUE]
        yield lines if lines[:1] != [b""] else lines[1:]
    if state[_DEPTH] or state[_MODE] not in (_AFTER, _WORD):
        message = "the file is cut short: its JSON ends too early. Copy or export it again."
        raise InputError(message, file=file, line=int(state[_LINE]))
    yield [pending] if pending else []


def _tree(paths: Sequence[tuple[str, ...]]) -> tuple[np.ndarray, np.ndarray]:
    """Return (parent, key length, tag or 0) and the key's bytes for each place. Place 1 is the document."""
    places = list(dict.fromkeys(path[:length] for path in paths for length in range(len(path) + 1)))
    tree, keys = np.zeros((len(places) + 1, 3), np.int64), np.zeros((len(places) + 1, _LONGEST_KEY), np.uint8)
    for number, place in enumerate(places[1:], start=2):
        name = place[-1].encode()
        tag = _FIRST_TAG + paths.index(place) if place in paths else 0
        tree[number] = places.index(place[:-1]) + 1, -1 if place[-1] == EACH else len(name), tag
        keys[number, : len(name)] = list(name)
    return tree, keys


@kernel(inline="always")
def _child(tree: np.ndarray, keys: np.ndarray, parent: int, key: np.ndarray, length: int) -> int:
    """Return the place under `parent` with this key, or with length -1, that of its items."""
    for place in range(2, len(tree) if parent else 0):
        if tree[place, 0] == parent and tree[place, 1] == length:
            same = 0
            while same < length and keys[place, same] == key[same]:
                same += 1
            if same >= length:
                return place
    return 0


@kernel
def _scan(
    data: np.ndarray,
    tree: np.ndarray,
    keys: np.ndarray,
    state: np.ndarray,
    stack: np.ndarray,
    key: np.ndarray,
    found: np.ndarray,
) -> int:
    """Advance through a block, and return the number of bytes written to `found`.

    `stack` holds each open container's place and closing bracket.
    """
    depth, mode, place, length, line = (
        state[_DEPTH],
        state[_MODE],
        state[_PLACE],
        state[_KEY_LENGTH],
        state[_LINE],
    )
    size, at, end = 0, np.uint64(0), np.uint64(len(data))
    while at < end and mode != _BROKEN:
        if (mode == _IN_TEXT and not tree[place, 2]) or (mode == _IN_KEY and not stack[depth, 0]):
            while at < end - np.uint64(1) and data[at] != _QUOTE and data[at] != _BACKSLASH:
                at += np.uint64(1)
        elif mode < _WORD:
            while at < end - np.uint64(1) and data[at] == 32:
                at += np.uint64(1)
        byte, keep = data[at], False
        at += np.uint64(1)
        if mode == _IN_TEXT or mode == _TEXT_ESCAPE:  # noqa: SIM109 - quicker than a tuple
            ended, escapes = byte == _QUOTE and mode == _IN_TEXT, byte == _BACKSLASH and mode == _IN_TEXT
            mode, keep = _AFTER if ended else _TEXT_ESCAPE if escapes else _IN_TEXT, byte != _NEWLINE
        elif mode == _IN_KEY and byte == _QUOTE:
            mode, place = _COLON, _child(tree, keys, stack[depth, 0], key, length)
        elif mode == _IN_KEY or mode == _KEY_ESCAPE:  # noqa: SIM109
            mode = _KEY_ESCAPE if byte == _BACKSLASH and mode == _IN_KEY else _IN_KEY
            key[min(length, _LONGEST_KEY - 1)] = byte
            length += 1
        elif mode == _WORD and _IN_WORDS[byte]:
            keep = True
        elif 0 < byte <= 32:
            line += byte == _NEWLINE
            mode = _AFTER if mode == _WORD else mode
        elif byte == stack[depth, 1] and depth and mode != _COLON:
            depth, mode = depth - 1, _AFTER
        elif mode == _KEY:
            mode, length = _IN_KEY if byte == _QUOTE else _BROKEN, 0
        elif mode == _COLON:
            mode = _VALUE if byte == _COLON_MARK else _BROKEN
        elif mode == _VALUE:
            container = (byte == _OPEN_OBJECT) | (byte == _OPEN_LIST)
            if tree[place, 2]:
                found[size], found[size + 1], found[size + 2] = _NEWLINE, tree[place, 2], byte
                size += 3
            if container and depth < _DEEPEST - 1:
                depth += 1
                stack[depth, 0], stack[depth, 1] = (
                    place,
                    _CLOSE_OBJECT if byte == _OPEN_OBJECT else _CLOSE_LIST,
                )
                mode = _KEY if byte == _OPEN_OBJECT else _VALUE
                place = _child(tree, keys, place, key, -1) if mode == _VALUE else 0
            else:
                mode = _IN_TEXT if byte == _QUOTE else _WORD if _IN_WORDS[byte] else _BROKEN
        elif byte == _COMMA and depth:
            mode = _KEY if stack[depth, 1] == _CLOSE_OBJECT else _VALUE
            place = _child(tree, keys, stack[depth, 0], key, -1) if mode == _VALUE else 0
        else:
            mode = _BROKEN
        if keep and tree[place, 2]:
            found[size] = byte
            size += 1
    state[_DEPTH], state[_MODE], state[_PLACE], state[_KEY_LENGTH], state[_LINE] = (
        depth,
        mode,
        place,
        length,
        line,
    )
    return size
