"""``hoplearn lookalike``."""

from typing import Annotated, Any

from cyclopts import Parameter

import hoplearn as hl
from hoplearn.cli.fitting import open_model
from hoplearn.cli.options import Input, Options, Output
from hoplearn.cli.printing import draw, show_report, show_rows
from hoplearn.cli.reading import GraphReading
from hoplearn.core.errors import InputError
from hoplearn.core.progress import announce


def lookalike(
    graph: Input,
    /,
    *,
    seeds: Input,
    k: Annotated[int, Parameter(name=("-k", "--top"))] = 10,
    exclude: str | None = None,
    output: Output = None,
    vectors: bool = False,
    reading: GraphReading = GraphReading(),
    options: Options = Options(),
) -> None:
    """Find the nodes most like a list of seeds.

    Parameters
    ----------
    graph
        A graph, a saved embedding, or vectors that `hoplearn embed` wrote.
    seeds
        A file of ids, one a row.
    k
        The size of the audience.
    exclude
        A file of ids that must not be chosen.
    output
        Write the audience to this .csv, .tsv, .parquet or .xlsx file.
    vectors
        GRAPH is a table of ids and vectors from another tool.
    """
    from hoplearn.io.tables import read_ids
    from hoplearn.io.writing import check_table_path

    check_table_path(output)
    source = _open(graph, vectors, reading, options)
    known = source.nodes if isinstance(source, hl.Graph) else source.index
    wanted = read_ids(seeds, known, **reading.side_options())
    banned = None if exclude is None else read_ids(exclude, known, **reading.side_options())
    finder = hl.AudienceFinder(
        source, random_state=options.seed, n_jobs=options.jobs, verbose=options.verbose
    )
    audience, report = finder.find(wanted, k, banned), finder.report(wanted, k, banned)
    draw(lambda: _chart(finder, wanted, audience), options)
    show_rows(audience.reset_index(), output, options, **report.to_dict())
    if output is not None and str(output) != "-" and not options.json:
        show_report(report, options)
    elif report.metrics:
        scores = {"hoplearn": report.metrics} | report.baselines
        recalls = ", ".join(f"{name} {score['recall']:.0%}" for name, score in scores.items())
        announce(f"{report.title}: {recalls}", options.verbose)


def _open(path: str, vectors: bool, reading: GraphReading, options: Options) -> Any:
    from hoplearn.core.modelfile import is_model_file
    from hoplearn.io.vectors import holds_vectors
    from hoplearn.workflow import kind_of

    if is_model_file(path):
        if (kind := kind_of(path)).task != "embed":
            raise InputError(
                f"holds a {kind.model.partition(':')[2]}. Give a graph, or an embedding from `embed --save`.",
                file=path,
            )
        return open_model(path, options).embedding_
    return (
        hl.read_vectors(path, **reading.options()) if vectors or holds_vectors(path) else reading.graph(path)
    )


def _chart(finder: Any, seeds: Any, audience: Any) -> Any:
    from hoplearn.charts.embedding import audience_chart

    return audience_chart(finder.vectors, seeds, audience.index)
