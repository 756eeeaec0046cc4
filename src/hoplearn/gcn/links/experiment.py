"""Scoring a link predictor on held-out edges, beside the baselines."""

import copy
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from hoplearn.core.classification import ranking_scores
from hoplearn.core.errors import InputError
from hoplearn.core.progress import announce
from hoplearn.core.report import Report
from hoplearn.core.threads import resolve_jobs
from hoplearn.core.wording import examples
from hoplearn.gcn.held_out import remember, remembered
from hoplearn.gcn.links.paths import COLUMNS, PathCounter
from hoplearn.gcn.links.predictor import LinkPredictor, locate_pairs
from hoplearn.graph.graph import as_graph
from hoplearn.graph.splits import are_edges, hold_out_edges, unlinked_pairs, without_pairs

_TEST_SHARE = 0.1
_MOST_TEST_EDGES = 50_000


class LinkExperiment:
    """A graph with a tenth of its edges (50,000 at most) set aside, beside as many non-edges."""

    def __init__(self, graph: Any, features: Any = None, seed: int = 0) -> None:
        self.graph, self.features = as_graph(graph), features
        _, self.pairs, self.truth = hold_out_edges(self.graph.adjacency, _TEST_SHARE, _MOST_TEST_EDGES, seed)

    def fit(self, model: LinkPredictor) -> LinkPredictor:
        """Train on the graph without the test edges."""
        training = copy.copy(self.graph)
        training.adjacency = without_pairs(training.adjacency, self.pairs[self.truth])
        return model.fit(training, self.features)

    def report(self, model: LinkPredictor) -> Report:
        """Score the model on the test pairs."""
        return remember(model, _report(model, self.pairs, self.truth))

    def finish(self, model: LinkPredictor) -> LinkPredictor:
        """Refit on the whole graph."""
        announce("Refitting on all edges", model.verbose)
        scores = model.held_out_
        model.fit(self.graph, self.features).held_out_ = scores
        return model


def evaluate_links(model: LinkPredictor, edges: Any = None, seed: int = 0) -> Report:
    """Score a model on new edges against random non-edges; without any, repeat its held-out scores."""
    if edges is None:
        return remembered(model)
    listed, known = locate_pairs(model.nodes_, edges, strict=False), model.inputs_.undirected()
    given = listed[(listed >= 0).all(axis=1)]
    if not len(given):
        raise InputError(
            f"No edge joins two of the model's nodes, whose ids look like {examples(model.nodes_[:3])}."
        )
    if len(given) < len(listed):
        announce(
            f"Left out {len(listed) - len(given):,} of {len(listed):,} edges, which have a new node.",
            model.verbose,
        )
    new = given[~are_edges(known, given) & (given[:, 0] != given[:, 1])]
    new = new[np.unique(np.sort(new, axis=1), axis=0, return_index=True)[1]]
    if not len(new):
        return remembered(model, f"The model was trained on all {len(given):,} of these edges.")
    everything = known + sp.csr_array((np.ones(len(new), np.float32), tuple(new.T)), shape=known.shape)
    pairs = np.concatenate([new, unlinked_pairs(everything, len(new), seed)])
    report = _report(model, pairs, np.arange(len(pairs)) < len(new))
    if len(new) < len(given):
        report.notes.append(
            f"{len(given) - len(new):,} edges were trained on, repeated or loops, and are left out."
        )
    return report


def _report(model: LinkPredictor, pairs: np.ndarray, truth: np.ndarray) -> Report:
    scores = model.decision_function(pd.DataFrame({end: model.nodes_[pairs[:, end]] for end in (0, 1)}))
    counted = PathCounter(model.inputs_.undirected(), resolve_jobs(model.n_jobs)).count(pairs)
    counts = dict(zip(COLUMNS, counted.T, strict=True))
    baselines = {
        "Adamic-Adar": counts["adamic_adar"],
        "paths of length 2 and 3": counts["common_neighbours"] + 0.01 * counts["three_steps"],
    }
    return Report(
        f"Links, {truth.sum():,} held-out edges against as many non-edges",
        ranking_scores(truth, scores),
        {name: ranking_scores(truth, values) for name, values in baselines.items()},
        details={"test_edges": int(truth.sum())},
        data={"truth": truth, "scores": {"hoplearn": scores} | baselines},
    )
