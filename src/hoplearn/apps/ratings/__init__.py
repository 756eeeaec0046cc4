"""Completing a matrix of ratings over the graphs of users, of items and of the ratings themselves."""

from hoplearn.apps.ratings.completer import RatingCompleter
from hoplearn.apps.ratings.experiment import RatingExperiment, evaluate_ratings

__all__ = ["RatingCompleter", "RatingExperiment", "evaluate_ratings"]
