"""``hoplearn info``: what a graph, a database or a saved model is, and how its file was read."""

import contextvars
import os
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from hoplearn.cli.options import Input, Options
from hoplearn.cli.printing import chart, draw, print_table, show_facts
from hoplearn.cli.reading import GraphReading
from hoplearn.cli.running import Command
from hoplearn.core.errors import InputError, check_choice
from hoplearn.core.modelfile import is_model_file
from hoplearn.core.notes import collect_notes
from hoplearn.core.progress import announce, printable
from hoplearn.core.wording import brief

if TYPE_CHECKING:
    from hoplearn.io.database import Database


@dataclass
class Info(Command):
    """Describe a graph, a database or a saved model, and show how the file was read.

    Parameters
    ----------
    file
        A graph file, "-" for standard input, a folder of graphs, a database (a folder of tables, a
        workbook or SQLite), a saved model, or a name such as karate.
    color
        Colour the nodes in --plot by this attribute.
    output
        Convert the graph, and write it to this file: .csv, .tsv, .parquet, .xlsx, .gml, .graphml, .gexf,
        .net, .mtx or .npz.
    """

    unused = "--cluster --device"
    ignored = "--seed --jobs"
    file: Input
    _: KW_ONLY
    color: Annotated[str | None, Parameter(metavar="ATTRIBUTE")] = None
    output: Annotated[Path | None, Parameter(name=("--output", "-o"))] = None
    reading: GraphReading = field(default_factory=GraphReading)
    options: Options = field(default_factory=Options)

    def run(self) -> None:
        """Print the facts, and then the notes."""
        # Here the notes are part of the result. A context of its own keeps them off standard error.
        if os.access(self.file, os.R_OK) and is_model_file(self.file):
            from hoplearn.describing import describe

            self._refuse_graph_options()
            self._show(describe(self.file))
        elif not contextvars.Context().run(self._show_database):
            contextvars.Context().run(self._show_graphs)

    def _show_database(self) -> bool:
        """Describe the file if it is a database, and tell whether it is."""
        reading = self.reading
        about_graph = (reading.sheet, reading.source, reading.target, reading.weight, reading.directed)
        wants_graph = self.output or self.color or any(one is not None for one in about_graph)
        if wants_graph and Path(self.file).suffix.lower().startswith((".xls", ".ods")):
            return False
        from hoplearn.io.database.files import read_if_related

        with collect_notes() as notes:
            database = read_if_related(self.file, **reading.options())
        if database is None:
            return False
        self._refuse_graph_options(can_draw=True)
        self._describe_database(database, notes)
        draw(chart("database:database_chart", database, Path(self.file).resolve().name), self.options)
        return True

    def _describe_database(self, database: "Database", notes: list[str]) -> None:
        from hoplearn.io.database.statements import as_statements

        facts, statements = database.describe(), as_statements(database)
        notes = [one for one in notes if f"\n  {one[:-1]}\n" not in f"{database}\n"]
        if self.options.json:
            self._show(facts | {"statements": statements, "notes": notes})
            return
        for rows in filter(None, facts.values()):
            print_table([name.replace("_", " ") for name in rows[0]], (list(row.values()) for row in rows))
            print()
        print(
            "# To change these settings, save them as hoplearn.toml in the folder, or NAME.toml for a file."
        )
        print(*map(printable, [*statements.split("\n"), *(f"# Note: {one}" for one in notes)]), sep="\n")

    def _show_graphs(self) -> None:
        from hoplearn.graph.summary import describe, describe_many
        from hoplearn.io.folders import is_collection
        from hoplearn.io.graphs import read_graph_set
        from hoplearn.io.writing import write_graph

        with collect_notes() as notes:
            if is_collection(self.file):
                self._refuse_graph_options()
                found = read_graph_set(self.file, **self.reading.options())
                self._show(describe_many(found.graphs, found.classes) | {"notes": notes})
                return
            graph = self.reading.graph(self.file)
            if self.color is not None:
                check_choice("--color", self.color, graph.node_data.columns)
            if self.output is not None:
                write_graph(graph, self.output)
                announce(f"Wrote {self.output}", self.options.verbose)
        self._show(describe(graph) | {"notes": [one.removeprefix(f"{graph.source}: ") for one in notes]})
        color = None if self.color is None else graph.node_data[self.color]
        draw(chart("graph:graph_chart", graph, color, Path(self.file).name), self.options)

    def _refuse_graph_options(self, can_draw: bool = False) -> None:
        if self.output or self.color:
            raise InputError(
                "--output and --color apply to a single graph, and this is not one.", file=self.file
            )
        if self.options.plot and not can_draw:
            raise InputError(
                "--plot draws a single graph or a database, and this is neither.", file=self.file
            )

    def _show(self, facts: Mapping[str, object]) -> None:
        facts = {"file": self.file, **facts}
        if self.options.json:
            show_facts(facts, self.options)
            return
        notes = facts.pop("notes")
        facts.pop("kind", None)  # A model's class says the same.
        short = {name: brief(value) for name, value in facts.items()}
        show_facts({name: one for name, one in short.items() if one not in (None, [], {})}, self.options)
        for sentence in notes if isinstance(notes, list) else ():
            print(f"Note: {printable(sentence)}")
