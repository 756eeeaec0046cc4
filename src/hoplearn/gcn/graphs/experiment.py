"""Scoring a graph classifier on held-out graphs, beside the same features with no edges."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from threadpoolctl import threadpool_limits

from hoplearn.core.classification import probability_scores
from hoplearn.core.errors import InputError, check_count
from hoplearn.core.parallel import parallel_map
from hoplearn.core.progress import announce
from hoplearn.core.report import Report
from hoplearn.gcn.graphs.classifier import GraphClassifier, as_graphs, class_numbers
from hoplearn.gcn.held_out import remember, remembered
from hoplearn.graph.graph import Graph
from hoplearn.graph.ids import locate
from hoplearn.graph.splits import deal_rows, split_rows

_TEST_SHARE = 0.2


class GraphExperiment:
    """Labelled graphs, with a stratified fifth set aside or, given `folds`, each fold in turn."""

    def __init__(self, graphs: Any, y: Any, folds: int | None = None, seed: int = 0) -> None:
        self.graphs = as_graphs(graphs)
        self.classes, self.truth = class_numbers(y, len(self.graphs))
        if folds is None:
            self.tests = split_rows(self.truth, [_TEST_SHARE], seed)[1:]
        else:
            check_count("folds", folds, at_least=2, at_most=len(self.graphs))
            self.tests = deal_rows(self.truth, folds, seed)
        if not len(self.tests[0]):
            raise InputError(
                f"{len(self.graphs)} graphs are too few to hold any out. Give several of each class."
            )

    def fit(self, model: GraphClassifier) -> GraphClassifier:
        """Train without the test graphs; with folds, on all, as each fold trains a copy of its own."""
        return self._fit_without(model, self.tests[0] if len(self.tests) == 1 else np.arange(0))

    def report(self, model: GraphClassifier) -> Report:
        """Score the model, or with folds its copies, on graphs that it did not see."""
        if len(self.tests) == 1:
            answers = [_answers(model, self._chosen(self.tests[0]), self.classes)]
        else:
            work = partial(self._fold, clone(model).set_params(n_jobs=1, verbose=False))
            answers = parallel_map(
                work, self.tests, n_jobs=model.n_jobs, description="Folds", verbose=model.verbose
            )
        tested = np.concatenate(self.tests)
        report = _report(self.classes, self.truth[tested], np.concatenate(answers, axis=1))
        report.title += f", in {len(self.tests)} folds" if len(self.tests) > 1 else ""
        report.data |= {"graphs": self._chosen(tested), "numbers": tested + 1}
        return remember(model, report)

    def finish(self, model: GraphClassifier) -> GraphClassifier:
        """Refit on all the graphs."""
        if len(self.tests) > 1:
            return model
        announce(f"Refitting on all {len(self.graphs):,} graphs", model.verbose)
        scores = model.held_out_
        self._fit_without(model, np.arange(0)).held_out_ = scores
        return model

    def _fold(self, model: GraphClassifier, test: np.ndarray) -> np.ndarray:
        with threadpool_limits(1):
            return _answers(self._fit_without(clone(model), test), self._chosen(test), self.classes)

    def _fit_without(self, model: GraphClassifier, test: np.ndarray) -> GraphClassifier:
        rows = np.setdiff1d(np.arange(len(self.graphs)), test)
        return model.fit(self._chosen(rows), self.classes[self.truth[rows]])

    def _chosen(self, rows: np.ndarray) -> list[Graph]:
        return [self.graphs[row] for row in rows]


def evaluate_graphs(model: GraphClassifier, graphs: Any = None, y: Any = None) -> Report:
    """Score a model on labelled graphs; without any, repeat its held-out scores."""
    if graphs is None:
        return remembered(model)
    graphs = as_graphs(graphs)
    given, truth = class_numbers(y, len(graphs), trainable=False)
    known = pd.Index(model.classes_)
    classes = known.append(pd.Index(given[locate(known, given) < 0]))
    report = _report(classes.to_numpy(), locate(classes, given)[truth], _answers(model, graphs, classes))
    report.title = report.title.replace("held-out ", "")
    report.notes.append("If the model was trained on any of these graphs, the scores flatter it.")
    return report


def _answers(model: GraphClassifier, graphs: list[Graph], classes: Any) -> np.ndarray:
    """Return 3 x graphs x classes probabilities: the model's, then those of its two baselines."""
    answers = np.zeros((3, len(graphs), len(classes)))
    answers[:, :, locate(pd.Index(classes), model.classes_)] = (
        model.predict_proba(graphs),
        *model.baseline_proba(graphs),
    )
    return answers


def _report(classes: np.ndarray, truth: np.ndarray, answers: np.ndarray) -> Report:
    ours, majority, no_edges = answers
    return Report(
        f"Graph classes, {len(truth):,} held-out graphs",
        probability_scores(truth, ours),
        {"majority": probability_scores(truth, majority), "no edges": probability_scores(truth, no_edges)},
        details={"test_graphs": len(truth), "classes": len(classes)},
        data={"classes": classes, "truth": truth, "probabilities": ours, "no edges": no_edges},
    )
