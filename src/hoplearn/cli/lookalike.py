"""``hoplearn lookalike``."""

from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

import hoplearn as hl
from hoplearn.cli.options import File, Input, Options, Output, names_file
from hoplearn.cli.printing import chart, draw, show_report, show_rows
from hoplearn.cli.reading import GraphReading
from hoplearn.cli.running import Command
from hoplearn.cli.settings import open_model
from hoplearn.core.errors import InputError
from hoplearn.core.progress import announce

if TYPE_CHECKING:
    import pandas as pd

    from hoplearn.embed.base import Embedding


@dataclass
class Lookalike(Command):
    """Find the nodes that are most similar to some seed nodes.

    Parameters
    ----------
    graph
        A graph, a saved embedding, or vectors that `hoplearn embed` wrote.
    seeds
        A file of the seed nodes' ids, one per row.
    k
        The number of similar nodes to find.
    exclude
        A file of ids that must not be chosen.
    kind
        In a bipartite graph, the seeds' kind of node, such as user.
    output
        Write the similar nodes to this .csv, .tsv, .parquet or .xlsx file.
    vectors
        Read GRAPH as a table of ids and vectors, such as one from another tool.
    """

    unused = "--cluster --device"
    graph: Input
    _: KW_ONLY
    seeds: Input
    k: Annotated[int, Parameter(name=("--top", "-k"))] = 10
    exclude: File = None
    kind: str | None = None
    output: Output = None
    vectors: bool = False
    reading: GraphReading = field(default_factory=GraphReading)
    options: Options = field(default_factory=Options)

    def run(self) -> None:
        from hoplearn.core.report import OWN
        from hoplearn.io.id_columns import read_ids
        from hoplearn.io.writing import check_table_path

        check_table_path(self.output)
        source, options, reading = self._open(), self.options, self.reading.side_options()
        finder = hl.AudienceFinder(
            source, random_state=options.seed, n_jobs=options.jobs, verbose=options.verbose
        )
        vectors, kinds = finder.vectors, finder.kinds
        known = vectors.index if kinds is None else kinds.ids.unique()
        seeds = read_ids(self.seeds, known, **reading)
        excluded = None if self.exclude is None else read_ids(self.exclude, known, **reading)
        query = seeds, self.k, excluded, self.kind
        audience, report = finder.find(*query), finder.report(*query)
        if kinds is not None:
            side = kinds.side_of(seeds, self.kind)
            vectors = vectors.iloc[kinds.rows(side)].set_axis(kinds.ids_of(side))
            report.details["kind"] = kinds.names[side]
        show_rows(audience.reset_index(), self.output, options, **report.to_dict())
        if names_file(self.output) and not options.json:
            show_report(report, options)
        else:  # Standard output holds the audience.
            scores = {OWN: report.metrics} | report.baselines
            recalls = ", ".join(f"{name} {one['recall']:.0%}" for name, one in scores.items() if one)
            announce(f"{report.title}: {recalls or 'not counted'}\n{report.verdict}", options.verbose)
        draw(chart("embedding:audience_chart", vectors, seeds, audience.index), options)

    def _open(self) -> "hl.Graph | pd.DataFrame | Embedding":
        from hoplearn.core.modelfile import is_model_file
        from hoplearn.describing import kind_of
        from hoplearn.io.vectors import holds_vectors

        if is_model_file(self.graph):
            if (kind := kind_of(self.graph)).task != "embed":
                advice = "Give a graph, or an embedding from `embed --save`."
                raise InputError(f"holds a {kind.class_name}. {advice}", file=self.graph)
            return open_model(self.graph, self.options)
        if self.vectors or holds_vectors(self.graph):
            vectors = hl.read_vectors(self.graph, **self.reading.options())
            return vectors if vectors.index.nlevels > 1 else vectors.rename_axis("id")
        return self.reading.graph(self.graph)
