"""Link prediction: the estimator, its two models, the features of pairs, and the task."""

from hoplearn.gcn.links.predictor import LinkPredictor

__all__ = ["LinkPredictor"]
