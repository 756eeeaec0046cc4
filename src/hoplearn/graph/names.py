"""The usual names of columns, and how names are compared."""

import functools
import itertools
import re
import unicodedata
from collections.abc import Iterable, Sequence

# Pairs that name the ends of edges only when nothing plainer does: "start" may be a time.
_LOOSE_ENDS = (("u", "v"), ("i", "j"), ("head", "tail"), ("parent", "child"), ("start", "end"))
_PLAIN_SOURCE = (
    *("source", "from", "src", "source id", "source node", "from id", "from node", "from node id"),
    *("node 1", "node a", "id 1", "node id 1", "vertex 1", "numeric id 1", "start id"),
    *("start node", "origin", "sender", "user 1", "protein 1", "gene 1", "citing", "follower"),
)
_PLAIN_TARGET = (
    *("target", "to", "dst", "target id", "target node", "to id", "to node", "to node id"),
    *("node 2", "node b", "id 2", "node id 2", "vertex 2", "numeric id 2", "end id", "end node"),
    *("destination", "dest", "tgt", "receiver", "recipient", "user 2", "protein 2", "gene 2"),
    *("cited", "followee", "followed"),
)
SOURCE = (*_PLAIN_SOURCE, *(first for first, _ in _LOOSE_ENDS))
TARGET = (*_PLAIN_TARGET, *(second for _, second in _LOOSE_ENDS))
_MARKS = (*itertools.product(("source", "from", "src"), ("target", "to", "dst")), ("1", "2"), ("a", "b"))
#: Columns that date, sort or number the edges.
NOT_ENDS = (
    *("time", "timestamp", "date", "year", "type", "relation", "key"),
    *("edge", "edge id", "index", "row", "no", "nr", "unnamed 0"),
)
WEIGHT = (
    *("weight", "weights", "edge weight", "w", "value", "strength", "count", "frequency", "freq"),
    *("score", "combined score", "similarity"),
)
COST = ("cost", "length", "distance", "time", "travel time", "duration")
NODE = ("node", "node id", "id", "vertex", "name", "node name", "user id", "user", "paper id")
LABEL = (
    *("label", "labels", "class", "classes", "class label", "category", "categories", "target"),
    *("y", "group", "community", "type", "tag", "tags"),
)
SPLIT = ("split", "set", "subset", "partition")


@functools.lru_cache(2**14, typed=True)
def key(name: object) -> str:
    """Return a column's name without what varies freely: case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", str(name)).casefold())


@functools.lru_cache(2**14, typed=True)
def bare_key(name: object) -> str:
    """Return `key` of a name without a closing remark in brackets, as in ``Weight (kg)``."""
    return key(re.sub(r"(?<=\S)\s*[(\[][^()\[\]]*[)\]]\s*$", "", str(name)[:200]))


def find_name(columns: Sequence[object], usual: Iterable[str]) -> int | None:
    """Return the position of the column that has the earliest of the usual names."""
    positions = {bare_key(name): at for at, name in reversed(list(enumerate(columns)))}
    positions |= {key(name): at for at, name in reversed(list(enumerate(columns)))}
    return next((positions[key(name)] for name in usual if key(name) in positions), None)


def find_ends(columns: Sequence[object]) -> tuple[int | None, int | None]:
    """Return the columns of source and target: by usual names, or as a pair such as Author A, Author B."""
    ends = find_name(columns, _PLAIN_SOURCE), find_name(columns, _PLAIN_TARGET)
    if None not in ends:
        return ends
    keys = [key(name) for name in columns[:100]]
    pairs = [
        pair
        for name in keys
        for first, second in _MARKS
        for rest in (name.removeprefix(first), name.removesuffix(first))
        if len(rest) > 1 and rest != name and not rest.isdecimal()
        for pair in ((name, second + rest), (name, rest + second))
    ]
    for first, second in (*pairs, *_LOOSE_ENDS):
        if first in keys and second in keys and ends[0] in (None, keys.index(first)):
            return keys.index(first), keys.index(second)
    return ends
