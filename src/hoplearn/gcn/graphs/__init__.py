"""Graph classification: the estimator, its network and kernel classifier, and its held-out protocol."""

from hoplearn.gcn.graphs.classifier import GraphClassifier

__all__ = ["GraphClassifier"]
