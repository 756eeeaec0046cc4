"""``hoplearn info``: what a graph or a saved model is, and how its file was read."""

import os
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from hoplearn.cli.options import Input, Options
from hoplearn.cli.printing import draw, show_facts
from hoplearn.cli.reading import GraphReading
from hoplearn.core.errors import InputError, check_choice
from hoplearn.core.modelfile import is_model_file
from hoplearn.core.progress import announce, printable

_MOST_LISTED = 20


def info(
    file: Input,
    /,
    *,
    color: str | None = None,
    output: Annotated[Path | None, Parameter(name=("--output", "-o"))] = None,
    reading: GraphReading = GraphReading(),
    options: Options = Options(),
) -> None:
    """Describe a graph or a saved model, and show how the file was read.

    Parameters
    ----------
    file
        A graph's file, - for standard input, a folder of graphs, a saved model, or one of karate,
        les-miserables, football, dolphins and cora.
    color
        The attribute of nodes that colours the --plot.
    output
        Write the graph again, as .csv, .tsv, .parquet, .xlsx, .gml, .graphml, .gexf, .net, .mtx or .npz.
    """
    if os.access(file, os.R_OK) and is_model_file(file):
        _refuse_graph_options(file, output, options)
        from hoplearn.workflow import describe as describe_model

        _show({"file": file} | describe_model(file), options)
        return
    from hoplearn.graph.summary import describe, describe_many
    from hoplearn.io.folders import is_collection
    from hoplearn.io.graphs import read_graphs
    from hoplearn.io.writing import write_graph

    if is_collection(file):
        _refuse_graph_options(file, output, options)
        _show({"file": file} | describe_many(*read_graphs(file, **reading.options())), options)
        return
    graph = reading.graph(file)
    if color is not None:
        check_choice("--color", color, graph.node_data.columns)
    if output is not None:
        write_graph(graph, output)
        announce(f"Wrote {output}", options.verbose)

    def chart() -> Any:
        from hoplearn.charts.graph import graph_chart

        return graph_chart(graph, None if color is None else graph.node_data[color], Path(file).name)

    draw(chart, options)
    _show(describe(graph), options)


def _refuse_graph_options(file: str, output: Path | None, options: Options) -> None:
    if options.plot or output:
        raise InputError("--plot and --output apply to a single graph, and this is not one.", file=file)


def _show(facts: dict[str, Any], options: Options) -> None:
    if options.json:
        show_facts(facts, options)
        return
    notes = facts.pop("notes", [])
    for name, value in facts.items():
        if isinstance(value, list) and len(value) > _MOST_LISTED:
            facts[name] = [*value[:_MOST_LISTED], f"and {len(value) - _MOST_LISTED:,} more"]
    if "parameters" in facts:  # None leaves a setting to the model.
        facts["parameters"] = {name: one for name, one in facts["parameters"].items() if one is not None}
    show_facts({name: value for name, value in facts.items() if value not in (None, [], {})}, options)
    for sentence in notes:
        print(f"Note: {printable(sentence)}")
