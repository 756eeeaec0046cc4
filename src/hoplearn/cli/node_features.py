"""``--features`` and ``--attribute``, for every command that takes the features of nodes."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import hoplearn as hl
from hoplearn.cli.reading import GraphReading
from hoplearn.core.errors import InputError, check_choice

if TYPE_CHECKING:
    from hoplearn.evaluation.features import FeaturesLike
    from hoplearn.gcn.attributed import AttributedGraph


def read_node_features(
    graph: "hl.Graph | None",
    features: str | None,
    attributes: list[str] | None,
    reading: GraphReading,
    answers: Sequence[str] = (),
    fitted: "AttributedGraph | None" = None,
    node: str | None = None,
) -> "FeaturesLike | None":
    """Return what ``--features`` or ``--attribute`` names, without the columns that hold `answers`.

    `fitted` is a saved model's graph, whose categories stay categories however few rows are given.
    `node` is the column of ids, from ``--features-node``.
    """
    if features is not None and attributes:
        raise InputError("Give either --features or --attribute.")
    if features is None and node is not None:
        raise InputError("--features-node names a column of --features. Give that file too.")
    if features is not None:
        ids = next((one.nodes for one in (graph, fitted) if one is not None), None)
        categorical = fitted.encoder.table.texts if fitted and fitted.encoder and fitted.encoder.table else ()
        return hl.read_features(
            features, ids, node=node, exclude=answers, categorical=categorical, **reading.side_options()
        )
    if not attributes:
        return None
    if graph is None or graph.node_data.columns.empty:
        raise InputError("--attribute needs a graph file whose nodes have attributes. Use --features.")
    for name in attributes:
        check_choice("--attribute", name, graph.node_data.columns.drop(list(answers), errors="ignore"))
    return graph.node_data[attributes]
