"""Node classification: the estimator, the members of its blend, and its held-out protocol."""

from hoplearn.gcn.nodes.classifier import NodeClassifier

__all__ = ["NodeClassifier"]
