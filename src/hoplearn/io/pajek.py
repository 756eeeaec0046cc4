"""Pajek networks and projects: edges, arcs, their lists, matrices, two modes, partitions and vectors.

networkx misreads the lists without a word: it finds 15 of the 41 edges in TinaList.net. It is also four
times slower.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from hoplearn.core.wording import shown
from hoplearn.graph.graph import Graph
from hoplearn.io import records
from hoplearn.io.codes import numbered
from hoplearn.io.records import Attributes, Edges, Request, as_number
from hoplearn.io.sources import Source

#: An edge's ends, its weight if it has one, whether it is directed, and its line.
_Edge = tuple[int, int, float | None, bool, int]
_WORD = re.compile(r'"(.{0,2000}?)"(?=\s|$)|(\S+)')
_SHAPES = ("ellipse", "box", "diamond", "triangle", "cross", "empty", "house", "man", "woman")
_COLUMNS = ("partition", "vector", "permutation")
_EDGES = ("edges", "arcs", "edgeslist", "arcslist")
# Drawing options such as `c Blue` may stand where the weight would.
_OPTION = re.compile(r"(?i)\[.*|(?!nan|inf)[a-z]+\d?")


@dataclass
class _Section:
    name: str
    words: list[str]
    line: int
    rows: list[tuple[int, str]] = field(default_factory=list)


def read_pajek(source: Source, request: Request) -> Graph:
    """Read a .net or .paj file. Labels are the ids wherever each vertex has its own."""
    head, *sections = _sections(source)
    sizes = [int(word) for word in head.words[:2] if re.fullmatch(r"[0-9]{1,30}", word)]
    if head.name != "vertices" or not sizes or sizes[-1] > sizes[0]:
        raise source.error("a Pajek file starts with *Vertices and their number.", head.line)
    size, first_mode = sizes[0], sum(sizes[1:])
    records.check_claim(source, size, head.line)
    vertices = _vertices(source, head, size)
    data = records.attribute_frame(list(vertices.values())).set_axis(list(vertices)).reindex(range(size))
    listed: list[_Edge] = []
    for section in sections:
        if section.name in _EDGES:
            listed += _listed_edges(source, section, size)
        elif section.name == "matrix":
            cells = _numbers(source, section, (first_mode or size, size - first_mode))
            is_directed = not first_mode and bool((cells != cells.T).any())
            for row, column in np.argwhere(cells if first_mode or is_directed else np.triu(cells)).tolist():
                listed.append((row, column + first_mode, cells[row, column], is_directed, section.line))
        elif section.name in _COLUMNS:
            data[" ".join(section.words).strip('"') or section.name] = _numbers(source, section, (size,))
        elif section.name == "vertices":
            raise source.error("a second network starts here. Put each in its own file.", section.line)
        else:
            raise source.error(
                f"the section {shown(section.name)} is not supported. Delete it.", section.line
            )
    if first_mode:
        data["mode"] = 1 + (np.arange(size) >= first_mode)
    rows, columns, _, directed, lines = np.array(listed, float).reshape(-1, 5).T
    weighted = any(edge[2] is not None for edge in listed)
    given = np.array([1 if edge[2] is None else edge[2] for edge in listed]) if weighted else None
    edges = Edges(numbered(size, 1), rows.astype(int), columns.astype(int), given, directed > 0, data)
    edges.layout, edges.lines = "Pajek", lines
    records.name_nodes(edges, source, request.node_id, by_label=True)
    return edges.build(source.name, request)


def _sections(source: Source) -> list[_Section]:
    sections = [_Section("", [], 1)]
    for line, text in enumerate(map(str.strip, re.split(r"\r\n|\r|\n", source.text())), 1):
        if text.startswith("*"):
            name, *words = text[1:].split() or [""]
            # A partition or a vector repeats the number of vertices.
            is_repeat = name.lower() == "vertices" and sections[-1].name in _COLUMNS
            if name.lower() != "network" and not is_repeat:
                sections.append(_Section(name.lower(), words, line))
        elif text and not text.startswith(("%", "#")):
            sections[-1].rows.append((line, text))
    return sections if sections[0].rows or len(sections) == 1 else sections[1:]


def _vertices(source: Source, section: _Section, size: int) -> dict[int, Attributes]:
    vertices: dict[int, Attributes] = {}
    for line, text in section.rows:
        number, *words = [records.unescape(quoted or bare) for quoted, bare in _WORD.findall(text)]
        attributes: Attributes = {"label": words.pop(0)} if words else {}
        for axis in "xyz":
            if words and not isinstance(value := as_number(words[0]), str):
                attributes[axis], words = float(value), words[1:]
        if words and words[0].lower() in _SHAPES:
            attributes["shape"] = words.pop(0)
        attributes |= {name: as_number(value) for name, value in zip(words[::2], words[1::2], strict=False)}
        if vertices.setdefault(_vertex(source, number, size, line), attributes) is not attributes:
            raise source.error(f"vertex {number} is listed twice.", line)
    return vertices


def _listed_edges(source: Source, section: _Section, size: int) -> Iterator[_Edge]:
    directed, is_list = section.name.startswith("arcs"), section.name.endswith("list")
    for line, text in section.rows:
        words = text.split()
        words = words[1:] if words[0].endswith(":") and len(words) > 1 else words  # The relation's number.
        if len(words) < 2 and not is_list:
            raise source.error("this edge lacks its second vertex.", line)
        first = _vertex(source, words[0], size, line)
        weighted = not is_list and len(words) > 2 and not _OPTION.fullmatch(words[2])
        weight = _number(source, words[2], line) if weighted else None
        for word in words[1:] if is_list else words[1:2]:
            yield first, _vertex(source, word, size, line), weight, directed, line


def _numbers(source: Source, section: _Section, shape: tuple[int, ...]) -> np.ndarray:
    numbers = [_number(source, word, line) for line, text in section.rows for word in text.split()]
    if len(numbers) != np.prod(shape):
        message = f"*{section.name} holds {len(numbers):,} numbers, not {np.prod(shape):,}."
        raise source.error(message, section.line)
    return np.reshape(numbers, shape)


def _vertex(source: Source, word: str, size: int, line: int) -> int:
    number = as_number(word)
    if not isinstance(number, int) or not 0 < number <= size:
        raise source.error(f"{shown(word)} is not a vertex from 1 to {size:,}.", line)
    return number - 1


def _number(source: Source, word: str, line: int) -> float:
    number = as_number(word.replace(",", "."))
    if isinstance(number, str):
        raise source.error(f"{shown(word)} is not a number.", line)
    return number
