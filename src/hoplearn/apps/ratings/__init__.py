"""Predicting ratings, with the help of graphs of users and of items."""

from hoplearn.apps.ratings.completer import RatingCompleter

__all__ = ["RatingCompleter"]
