"""Link prediction: the estimator, its descriptions of pairs, and its held-out protocol."""

from hoplearn.gcn.links.predictor import LinkPredictor

__all__ = ["LinkPredictor"]
