"""Graphs with several kinds of node, and the aggregates along their paths that trees learn from."""
