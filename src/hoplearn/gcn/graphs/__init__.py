"""Classes and numbers for whole graphs: the estimators, their network and kernel, and their task."""

from hoplearn.gcn.graphs.classifier import GraphClassifier
from hoplearn.gcn.graphs.regressor import GraphRegressor

__all__ = ["GraphClassifier", "GraphRegressor"]
