"""Node classification: labelled nodes, the members of the stack, the estimator and its task."""

from hoplearn.gcn.nodes.classifier import NodeClassifier

__all__ = ["NodeClassifier"]
