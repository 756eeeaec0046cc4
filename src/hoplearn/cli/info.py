"""``hoplearn info``: what a graph or a saved model is, and how its file was read."""

import contextvars
import os
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from hoplearn.cli.options import Input, Options
from hoplearn.cli.printing import chart, draw, show_facts
from hoplearn.cli.reading import GraphReading
from hoplearn.cli.running import Command
from hoplearn.core.errors import InputError, check_choice
from hoplearn.core.modelfile import is_model_file
from hoplearn.core.notes import collect_notes
from hoplearn.core.progress import announce, printable

_MAX_LISTED = 20


@dataclass
class Info(Command):
    """Describe a graph or a saved model, and show how the file was read.

    Parameters
    ----------
    file
        A graph's file, - for standard input, a folder of graphs, a saved model, or a name such as karate.
    color
        The attribute of nodes that colours the --plot.
    output
        Write the graph again, as .csv, .tsv, .parquet, .xlsx, .gml, .graphml, .gexf, .net, .mtx or .npz.
    """

    file: Input
    _: KW_ONLY
    color: str | None = None
    output: Annotated[Path | None, Parameter(name=("--output", "-o"))] = None
    reading: GraphReading = field(default_factory=GraphReading)
    options: Options = field(default_factory=Options)

    def run(self) -> None:
        """Print the facts, and then the notes."""
        if os.access(self.file, os.R_OK) and is_model_file(self.file):
            from hoplearn.workflow import describe

            self._refuse_graph_options()
            facts = describe(self.file)
        else:
            # Here the notes are part of the result. A context of its own keeps them off standard error.
            facts = contextvars.Context().run(self._describe_graphs)
        self._show({"file": self.file} | facts)

    def _describe_graphs(self) -> dict[str, object]:
        from hoplearn.graph.summary import describe, describe_many
        from hoplearn.io.folders import is_collection
        from hoplearn.io.graphs import read_graph_set
        from hoplearn.io.writing import write_graph

        with collect_notes() as notes:
            if is_collection(self.file):
                self._refuse_graph_options()
                found = read_graph_set(self.file, **self.reading.options())
                return describe_many(found.graphs, found.classes) | {"notes": notes}
            graph = self.reading.graph(self.file)
            if self.color is not None:
                check_choice("--color", self.color, graph.node_data.columns)
            if self.output is not None:
                write_graph(graph, self.output)
                announce(f"Wrote {self.output}", self.options.verbose)
        color = None if self.color is None else graph.node_data[self.color]
        draw(chart("graph:graph_chart", graph, color, Path(self.file).name), self.options)
        return describe(graph) | {"notes": [one.removeprefix(f"{graph.source}: ") for one in notes]}

    def _refuse_graph_options(self) -> None:
        if self.options.plot or self.output:
            raise InputError(
                "--plot and --output apply to a single graph, and this is not one.", file=self.file
            )

    def _show(self, facts: dict[str, object]) -> None:
        if self.options.json:
            show_facts(facts, self.options)
            return
        notes = facts.pop("notes")
        brief = {name: _brief(value) for name, value in facts.items()}
        show_facts(
            {name: value for name, value in brief.items() if value not in (None, [], {})}, self.options
        )
        for sentence in notes if isinstance(notes, list) else ():
            print(f"Note: {printable(sentence)}")


def _brief(value: object) -> object:
    """Cut a long list short, and leave out the settings that are None, which the model chooses itself."""
    if isinstance(value, list) and len(value) > _MAX_LISTED:
        return [*value[:_MAX_LISTED], f"and {len(value) - _MAX_LISTED:,} more"]
    if isinstance(value, dict):
        return {name: one for name, one in value.items() if one is not None}
    return value
