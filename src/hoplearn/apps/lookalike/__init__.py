"""Lookalike audiences: the nodes whose vectors are nearest to those of a list of seeds."""

from hoplearn.apps.lookalike.finder import AudienceFinder, lookalikes

__all__ = ["AudienceFinder", "lookalikes"]
