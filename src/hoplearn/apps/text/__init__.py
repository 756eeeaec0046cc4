"""Classifying documents over a graph of words."""

from hoplearn.apps.text.classifier import TextClassifier
from hoplearn.apps.text.wordgraph import text_graph

__all__ = ["TextClassifier", "text_graph"]
