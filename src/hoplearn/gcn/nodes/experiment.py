"""Scoring a node classifier on held-out labels, beside the baselines."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from hoplearn.core.errors import InputError
from hoplearn.core.progress import announce
from hoplearn.core.report import Report, Scores
from hoplearn.core.threads import resolve_jobs
from hoplearn.gcn.blending import probabilities_of
from hoplearn.gcn.held_out import remember, remembered
from hoplearn.gcn.inputs import Inputs
from hoplearn.gcn.nodes import simple
from hoplearn.gcn.nodes.classifier import NodeClassifier
from hoplearn.gcn.nodes.targets import Targets, best_threshold, target_scores
from hoplearn.graph.graph import as_graph
from hoplearn.graph.ids import locate

_TEST_SHARE = 0.2
# With this many labels, those that validate are not missed, and scoring needs no refit before it.
_PLENTY = 5000


class NodeExperiment:
    """A graph's labels, split for training, validation and testing.

    Parameters
    ----------
    split
        "train", "validation", "test" or "none" by id. Without it, or without "test" in it, a
        stratified fifth of the labels is held out for testing.
    """

    def __init__(
        self,
        graph: Any,
        labels: Any,
        features: Any = None,
        split: pd.Series | None = None,
        seed: int = 0,
        verbose: bool = False,
    ) -> None:
        self.graph, self.features = as_graph(graph), features
        (self.labels,) = Targets.join(self.graph.nodes, labels, verbose=verbose)
        parts = np.full(len(self.labels), "none")
        if split is not None:
            parts = np.append(split.to_numpy(str), "none")[
                locate(split.index, self.graph.nodes[self.labels.rows])
            ]
        self.training = self.labels.take(parts == ("train" if "train" in parts else "none"))
        self.test, validation = self.labels.take(parts == "test"), self.labels.take(parts == "validation")
        if not len(self.training):
            raise InputError("The split leaves no labelled node to train on. Mark some as train.")
        if not len(self.test):
            self.training, self.test = self.training.split([_TEST_SHARE], seed)
        if not len(validation) and len(self.training) >= _PLENTY:
            self.training, validation = self.training.split([0.125], seed)
        self.validation = validation if len(validation) else None

    def fit(self, model: NodeClassifier) -> NodeClassifier:
        """Train without the test labels."""
        return model.fit_targets(self.graph, self.training, self.validation, self.features)

    def report(self, model: NodeClassifier) -> Report:
        """Score the model on the test labels."""
        if not len(self.test):
            report = Report(
                "Node classes", {}, notes=["Too few labels to hold any out, so there are no scores."]
            )
        else:
            probabilities = model.predict_proba(model.nodes_[self.test.rows])
            report = _report(model, probabilities, model.inputs_, self.training, self.validation, self.test)
        report.details["training_nodes"] = len(self.training)
        return remember(model, report)

    def finish(self, model: NodeClassifier) -> NodeClassifier:
        """Refit on all the labels."""
        announce(f"Refitting on all {len(self.labels):,} labels", model.verbose)
        return model.refit_targets(self.labels)


def evaluate_nodes(
    model: NodeClassifier, labels: Any = None, graph: Any = None, features: Any = None
) -> Report:
    """Score a model on those labels that it was not trained on; without any, repeat its held-out scores."""
    if labels is None:
        return remembered(model)
    graph = None if graph is None else as_graph(graph)
    inputs = model.inputs_.changed(graph, features)
    known = model.labels_in(inputs)
    (given,) = Targets.join(inputs.nodes, labels, verbose=model.verbose, like=model.known_)
    if given.several and not known.several:
        raise InputError("These labels give a node several classes, and the model predicts one.")
    if not len(test := given.without(known)):
        return remembered(model, f"The model was trained on all {len(given):,} of these labels.")
    report = _report(
        model, model.predict_proba(inputs.nodes[test.rows], graph, features), inputs, known, None, test
    )
    if len(test) < len(given):
        report.notes.append(f"{len(given) - len(test):,} labelled nodes were trained on, and are left out.")
    return report


def _report(
    model: NodeClassifier,
    probabilities: np.ndarray,
    inputs: Inputs,
    known: Targets,
    validation: Targets | None,
    test: Targets,
) -> Report:
    return Report(
        f"Node classes, {len(test):,} held-out nodes",
        target_scores(probabilities, test, model.threshold_),
        _baselines(model, inputs, known, validation, test),
        details={"test_nodes": len(test), "classes": len(model.classes_), "weights": model.weights_},
        data={"test": test, "probabilities": probabilities},
    )


def _baselines(
    model: NodeClassifier, inputs: Inputs, known: Targets, validation: Targets | None, test: Targets
) -> dict[str, Scores]:
    """Give each baseline the model's training labels, and a validation set for its own settings."""
    trained = model.known_
    checked = (validation or trained.split([_TEST_SHARE], seed=0)[1]).at_most(_PLENTY, seed=0)
    features, fitting, threads = model.inputs_.features, trained.without(checked), resolve_jobs(model.n_jobs)

    def scores(logits: np.ndarray, when_checked: Callable[[], np.ndarray]) -> Scores:
        threshold = best_threshold(probabilities_of(when_checked(), True), checked) if test.several else 0.5
        return target_scores(probabilities_of(logits, test.several), test, threshold)

    baselines = {"majority": target_scores(np.tile(simple.class_shares(trained), (len(test), 1)), test)}
    weights, strength = simple.fit_regression(features, fitting, checked)
    refitted = weights if validation else simple.fit_regression(features, trained, checked, strength)[0]
    baselines["features alone" if inputs.encoder else "spectral embedding"] = scores(
        simple.regression_logits(inputs.features[test.rows], refitted),
        lambda: simple.regression_logits(features[checked.rows], weights),
    )
    baselines["label propagation"] = scores(
        simple.spread_labels(inputs.undirected(), known, threads)[test.rows],
        lambda: simple.spread_labels(model.inputs_.undirected(), fitting, threads)[checked.rows],
    )
    return baselines
