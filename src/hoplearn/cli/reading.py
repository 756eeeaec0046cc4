"""The options that say how to read a file, for every command that reads one."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, cast

from cyclopts import Parameter

from hoplearn.cli.options import READING, Column

if TYPE_CHECKING:
    from hoplearn.graph.graph import Graph
    from hoplearn.io.options import GraphOptions, ReadOptions
    from hoplearn.io.schema import Names
    from hoplearn.io.tables import TableSource


@Parameter(name="*", group=READING)
@dataclass(kw_only=True)
class Reading:
    """Options of every command that reads a table.

    Parameters
    ----------
    encoding
        The text encoding, such as utf-8 or cp1252.
    separator
        The separator of columns: one character, or ::, tab, space or none.
    header
        Whether the first row names the columns.
    skip_rows
        The number of lines to skip at the top.
    sheet
        The sheet of an Excel workbook, by name or number.
    decimal
        The decimal mark: a point or a comma.
    day_first
        The order of dates such as 01/02/2024.
    totals
        Whether the last row holds totals, and so is left out.
    """

    encoding: str | None = None
    separator: str | None = None
    header: Annotated[bool | None, Parameter(negative="--no-header")] = None
    skip_rows: int | None = None
    sheet: str | None = None
    decimal: Annotated[str | None, Parameter(metavar="MARK")] = None
    day_first: Annotated[bool | None, Parameter(negative="--month-first")] = None
    totals: Annotated[bool | None, Parameter(negative="--no-totals")] = None

    def options(self) -> "ReadOptions":
        """Return the reader's keywords for a command's main file."""
        layout: ReadOptions = {
            "separator": self.separator,
            "header": self.header,
            "skip_rows": self.skip_rows,
            "sheet": self.sheet,
        }
        return self.side_options() | _given(layout)

    def side_options(self) -> "ReadOptions":
        """Return the keywords for further files. The main file's layout says nothing about theirs."""
        shared: ReadOptions = {
            "encoding": self.encoding,
            "decimal": self.decimal,
            "day_first": self.day_first,
            "totals": self.totals,
            "assume_header": self.header,
        }
        return _given(shared)


@Parameter(name="*", group=READING)
@dataclass(kw_only=True)
class GraphReading(Reading):
    """Options of every command that reads a graph.

    Parameters
    ----------
    directed
        Whether edges have a direction. An edge list is undirected by default.
    source
        The column of the edges' source nodes.
    target
        The column of the edges' target nodes.
    weight
        The column or attribute of the edges' weights, or none.
    time
        The column of the edges' times, or none.
    two_mode
        Whether the graph is bipartite: its sources and targets are different kinds of node, such as
        users and items.
    format
        The graph's format: edges, matrix, neighbours, sif, gml, graphml, gexf, pajek, json, mtx or npz.
    node_id
        The node attribute to use as the id, such as label.
    """

    directed: Annotated[bool | None, Parameter(negative="--undirected")] = None
    source: Column = None
    target: Column = None
    weight: Column = None
    time: Column = None
    two_mode: Annotated[bool | None, Parameter(negative="--one-mode")] = None
    format: str | None = None
    node_id: Annotated[str | None, Parameter(metavar="ATTRIBUTE")] = None

    def graph_options(self, side: bool = False) -> "GraphOptions":
        """Return the keywords for `read_graph`; with `side`, for a graph that is not the main file."""
        return {
            **(self.side_options() if side else self.options()),
            "directed": self.directed,
            "source": self.source,
            "target": self.target,
            "weight": self.weight,
            "time": self.time,
            "two_mode": self.two_mode,
            "format": self.format,
            "node_id": self.node_id,
        }

    def graph(
        self, path: "TableSource", side: bool = False, costs: bool = False, columns: "Names | None" = None
    ) -> "Graph":
        """Read a graph as these options say. `columns` are the names that a model's training file had."""
        from hoplearn.io.graphs import read_graph

        return read_graph(path, costs=costs, columns=columns, **self.graph_options(side))


def _given(options: "ReadOptions") -> "ReadOptions":
    return cast("ReadOptions", {name: value for name, value in options.items() if value is not None})
