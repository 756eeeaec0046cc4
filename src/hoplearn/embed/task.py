"""Scoring an embedding without labels: how well its cosines tell held-out edges from non-edges."""

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.base import clone

from hoplearn.core.notes import note
from hoplearn.core.report import MAX_CASES, LeadingCases, Predictions, Report
from hoplearn.embed.base import Embedding
from hoplearn.evaluation.edge_task import EdgeTask
from hoplearn.evaluation.edges import Edges, LabelledPairs
from hoplearn.evaluation.keys import Keys
from hoplearn.graph.graph import Graph
from hoplearn.graph.ids import locate


class EmbeddingTask(EdgeTask[Embedding]):
    """The baseline is preferential attachment: the product of the two nodes' degrees."""

    subject = "Links by cosine similarity"

    def fit(self, model: Embedding, train: Edges, validation: Edges | None) -> Embedding:
        model.validate(train.to_graph(), train.features)
        return model

    def refit(self, model: Embedding, data: Edges) -> Embedding:
        return clone(model).fit(data.to_graph(), data.features)

    def known_graph(self, model: Embedding) -> Graph:
        """Return the upper triangle alone, which is all that `Edges` reads of an undirected graph."""
        edges = sp.csr_array((len(model.nodes_),) * 2, dtype=bool) if model.edges_ is None else model.edges_
        graph = Graph.trusted(edges, model.nodes_, directed=False)
        graph.kinds = model.kinds_
        return graph

    def trained_keys(self, model: Embedding) -> Keys:
        graph = self.known_graph(model)
        graph.kinds = None  # In the triangle, an edge may start at either kind.
        return Edges.of(graph).keys()

    def predict_pairs(self, model: Embedding, test: LabelledPairs) -> Predictions:
        baselines = {}
        if model.edges_ is not None:
            degrees = model.edges_.sum(axis=0) + model.edges_.sum(axis=1)
            baselines["product of degrees"] = degrees[test.pairs].prod(axis=1, dtype=np.float64)
        return Predictions(test.is_edge, model.cosines(test.pairs), baselines)

    def score(self, model: Embedding, test: Edges, predictions: Predictions, title: str) -> Report:
        report = super().score(model, test, predictions, title)
        if model.edges_ is None:
            note(
                "This embedding was saved without the edges that it was fitted on. If they are among these, "
                "the scores are too optimistic. Fit it again to have them left out."
            )
            report.verdict = "No winner can be named, as the embedding may have been fitted on these edges."
        return report

    def leading_cases(self, model: Embedding, test: Edges, predictions: Predictions) -> LeadingCases:
        pairs = locate(model.nodes_, test.graph.nodes[test.pairs.ravel()]).reshape(-1, 2)
        cosines = pd.Series(model.cosines(pairs)).sort_values(ascending=False, kind="stable")
        cosines = cosines.drop(cosines.index[MAX_CASES // 2 : -MAX_CASES // 2])
        pairs, graph = pairs[cosines.index], self.known_graph(model).adjacency
        ids = model.nodes_ if model.kinds_ is None else model.kinds_.ids
        table = pd.DataFrame({"source": ids[pairs[:, 0]], "target": ids[pairs[:, 1]]})
        table["cosine"] = cosines.array
        if model.kinds_ is None:  # Nodes of two kinds share no neighbour.
            joined = (graph + graph.T).astype(bool)
            table["common neighbours"] = (joined[pairs[:, 0]] * joined[pairs[:, 1]]).sum(axis=1)
        return LeadingCases("The scored edges whose two vectors are most alike, and least alike.", table)
