"""Pajek networks and projects: edges, arcs, their lists, matrices, two modes, partitions and vectors.

networkx misreads the lists without a word: it finds 15 of the 41 edges in TinaList.net. It is also four
times slower.
"""

import re

import numpy as np
import pandas as pd

from hoplearn.core.wording import shown
from hoplearn.graph.graph import Graph
from hoplearn.io.codes import numbered
from hoplearn.io.records import (
    Attributes,
    Edges,
    Request,
    as_number,
    attribute_frame,
    check_claim,
    name_nodes,
    unescape,
)
from hoplearn.io.sources import Source

_WORD = re.compile(r'"(.{0,2000}?)"(?=\s|$)|(\S+)')
_SHAPES = ("ellipse", "box", "diamond", "triangle", "cross", "empty", "house", "man", "woman")
_COLUMNS = ("partition", "vector", "permutation")


def read_pajek(source: Source, request: Request) -> Graph:
    """Read a .net or .paj file. Labels are the ids wherever each vertex has its own."""
    reader = _Reader(source)
    for reader.line, text in enumerate(re.split(r"\r\n|\r|\n", source.text()), 1):
        text = text.strip()
        if text.startswith("*"):
            reader.start_section(text)
        elif text and not text.startswith(("%", "#")):
            reader.read(text)
    reader.end_section()
    edges = reader.edges()
    name_nodes(edges, source, request.node_id, by_label=True)
    return edges.build(source.name, request)


class _Reader:
    def __init__(self, source: Source) -> None:
        self.source, self.line, self.section = source, 0, ""
        self.size: int | None = None
        self.first_mode = 0
        self.vertices: dict[int, Attributes] = {}
        #: Each edge's ends, its weight, whether it is directed, and its line.
        self.records: list[tuple[int, int, float, bool, int]] = []
        self.weighted = False
        #: The numbers of the open matrix, partition or vector.
        self.numbers: list[float] = []
        self.title = ""
        self.columns: dict[str, list[float]] = {}

    def start_section(self, text: str) -> None:
        name, *words = text[1:].split() or [""]
        name = name.lower()
        if name == "vertices" and self.section in _COLUMNS:
            return
        self.end_section()
        self.section, self.title = name, " ".join(words).strip('"') or name
        if name == "vertices":
            if self.size is not None:
                raise self.source.error("a second network starts here. Put each in its own file.", self.line)
            sizes = [word for word in words[:2] if re.fullmatch(r"[0-9]{1,30}", word)]
            if not sizes or int(sizes[-1]) > int(sizes[0]):
                raise self.source.error("*Vertices must be followed by their number.", self.line)
            self.size, self.first_mode = int(sizes[0]), int(sizes[1]) if len(sizes) > 1 else 0
            check_claim(self.source, self.size, self.line)
        elif name not in ("network", "edges", "arcs", "edgeslist", "arcslist", "matrix", *_COLUMNS):
            raise self.source.error(f"the section {shown(text)} is not supported. Delete it.", self.line)

    def end_section(self) -> None:
        size, first = self.size or 0, self.first_mode
        shape = ((first, size - first) if first else (size, size)) if self.section == "matrix" else (size, 1)
        if self.section in ("matrix", *_COLUMNS) and len(self.numbers) != shape[0] * shape[1]:
            message = f"*{self.section} holds {len(self.numbers):,} numbers, not {shape[0] * shape[1]:,}."
            raise self.source.error(message, self.line)
        if self.section == "matrix":
            cells = np.reshape(self.numbers, shape)
            directed, self.weighted = not first and bool((cells != cells.T).any()), True
            for row, column in np.argwhere(cells if first or directed else np.triu(cells)).tolist():
                self.records.append((row, column + first, cells[row, column], directed, self.line))
        elif self.section in _COLUMNS:
            self.columns[self.title] = self.numbers
        self.numbers = []

    def read(self, text: str) -> None:
        if self.size is None:
            raise self.source.error("a Pajek file starts with *Vertices.", self.line)
        if self.section == "vertices":
            self.read_vertex(text)
            return
        words = text.split()
        if self.section in ("matrix", *_COLUMNS):
            self.numbers += map(self.number, words)
            return
        words = words[1:] if words[0].endswith(":") and len(words) > 1 else words  # The relation's number.
        directed, first = self.section.startswith("arcs"), self.vertex(words[0])
        if self.section.endswith("list"):
            self.records += [(first, self.vertex(word), 1, directed, self.line) for word in words[1:]]
        elif len(words) < 2:
            raise self.source.error("this edge lacks its second vertex.", self.line)
        else:
            # Drawing options such as `c Blue` may stand where the weight would.
            weighted = len(words) > 2 and not re.fullmatch(r"\[.*|(?!nan|inf)[a-z]+\d?", words[2].lower())
            weight = self.number(words[2]) if weighted else 1
            self.records.append((first, self.vertex(words[1]), weight, directed, self.line))
            self.weighted |= weighted

    def read_vertex(self, text: str) -> None:
        number, *words = [unescape(quoted or bare) for quoted, bare in _WORD.findall(text)]
        attributes: Attributes = {"label": words.pop(0)} if words else {}
        for axis in "xyz":
            if words and not isinstance(value := as_number(words[0]), str):
                attributes[axis], words = float(value), words[1:]
        if words and words[0].lower() in _SHAPES:
            attributes["shape"] = words.pop(0)
        attributes |= {name: as_number(value) for name, value in zip(words[::2], words[1::2], strict=False)}
        if self.vertices.setdefault(self.vertex(number), attributes) is not attributes:
            raise self.source.error(f"vertex {number} is listed twice.", self.line)

    def vertex(self, word: str) -> int:
        number = as_number(word)
        if not isinstance(number, int) or not 0 < number <= (self.size or 0):
            raise self.source.error(f"{shown(word)} is not a vertex from 1 to {self.size:,}.", self.line)
        return number - 1

    def number(self, word: str) -> float:
        number = as_number(word.replace(",", "."))
        if isinstance(number, str):
            raise self.source.error(f"{shown(word)} is not a number.", self.line)
        return number

    def edges(self) -> Edges:
        size = self.size or 0
        rows, columns, weights, directed, lines = np.array(self.records, float).reshape(-1, 5).T
        data = (
            attribute_frame(list(self.vertices.values())).set_axis(list(self.vertices)).reindex(range(size))
        )
        for name, numbers in self.columns.items():
            data[name] = pd.Series(numbers)
        if self.first_mode:
            data["mode"] = 1 + (np.arange(size) >= self.first_mode)
        nodes, given = numbered(size, 1), weights if self.weighted else None
        return Edges(
            nodes, rows.astype(int), columns.astype(int), given, directed > 0, data, lines, layout="Pajek"
        )
