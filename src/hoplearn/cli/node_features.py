"""``--features`` and ``--attribute``, for every command that takes the features of nodes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import hoplearn as hl
from hoplearn.cli.options import Column, File
from hoplearn.cli.reading import GraphReading
from hoplearn.core.errors import InputError, check_choice

if TYPE_CHECKING:
    from hoplearn.evaluation.features import FeaturesLike
    from hoplearn.gcn.attributed import AttributedGraph


@dataclass(kw_only=True)
class NodeFeatures:
    """
    Parameters
    ----------
    features
        A table of node features, or a matrix (mtx, npz, npy) for the ids 0 to n-1.
    features_node
        The column of ids in --features.
    attribute
        Use this node attribute of the graph as a feature. May be repeated.
    """

    features: File = None
    features_node: Column = None
    attribute: list[str] | None = None
    reading: GraphReading = field(default_factory=GraphReading)

    def node_features(
        self, graph: "hl.Graph | None", fitted: "AttributedGraph | None" = None, answers: Sequence[str] = ()
    ) -> "FeaturesLike | None":
        """Return what ``--features`` or ``--attribute`` names, without the columns that hold `answers`.

        `fitted` is a saved model's graph, whose categories stay categories however few rows are given.
        """
        if self.features is None:
            if self.features_node is not None:
                raise InputError("--features-node names a column of --features. Give that file too.")
            return _attributes(graph, self.attribute, answers) if self.attribute else None
        if self.attribute:
            raise InputError("Give either --features or --attribute, not both.")
        ids = next((one.nodes for one in (graph, fitted) if one is not None), None)
        texts = fitted.encoder.table.texts if fitted and fitted.encoder and fitted.encoder.table else ()
        options = self.reading.side_options()
        return hl.read_features(
            self.features, ids, node=self.features_node, exclude=answers, categorical=texts, **options
        )


def _attributes(graph: "hl.Graph | None", names: list[str], answers: Sequence[str]) -> "FeaturesLike":
    if graph is None or graph.node_data.columns.empty:
        raise InputError("--attribute needs a graph file whose nodes have attributes. Use --features.")
    for name in names:
        check_choice("--attribute", name, graph.node_data.columns.drop(list(answers), errors="ignore"))
    return graph.node_data[names]
