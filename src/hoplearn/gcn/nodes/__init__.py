"""Classes and numbers for the nodes of a graph or a database."""

from hoplearn.gcn.nodes.classifier import NodeClassifier
from hoplearn.gcn.nodes.regressor import NodeRegressor

__all__ = ["NodeClassifier", "NodeRegressor"]
