"""Simple node classifiers. They are the baselines, and members of the default blend."""

import warnings

import numpy as np
import scipy.sparse as sp
from scipy.special import logit
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

from hoplearn.core.products import multiply
from hoplearn.evaluation.features import Matrix
from hoplearn.gcn.blending import blend_weights, log_loss
from hoplearn.gcn.inputs import averaging, reach, smoothing
from hoplearn.gcn.nodes.targets import Targets

_STRENGTHS = (1.0, 10.0, 100.0)
_MOST_REGRESSION_CELLS = 1_000_000  # Labelled rows times classes.
_RESTART = 0.2


def class_shares(known: Targets) -> np.ndarray:
    """Return each class's share of the labelled nodes, never quite 0 or 1."""
    shares: np.ndarray = (known.flags().sum(axis=0) + 0.5) / (len(known) + 1)
    return shares.astype(np.float32)


def as_logits(probabilities: np.ndarray, several: bool) -> np.ndarray:
    """Undo `probabilities_of`, in place."""
    logits: np.ndarray = (logit if several else np.log)(probabilities, out=probabilities)
    return logits


def fit_regression(
    features: Matrix, known: Targets, validation: Targets, strength: float | None = None
) -> tuple[np.ndarray, float]:
    """Fit logistic regression; return its weights (the intercepts last) and scikit-learn's C.

    C is chosen on the validation nodes unless `strength` gives it.
    """
    known = known.at_most(max(5000, _MOST_REGRESSION_CELLS // len(known.classes)), seed=0)
    rows = features[known.rows]
    if strength is not None or not len(validation):
        return _regress(rows, known, strength or _STRENGTHS[1]), strength or _STRENGTHS[1]
    best = np.inf, np.empty(0), 0.0
    for candidate in _STRENGTHS:
        weights = _regress(rows, known, candidate)
        logits = regression_logits(features[validation.rows], weights)
        loss = log_loss(logits * blend_weights([logits], validation.truth, [1.0])[0], validation.truth)
        if loss >= best[0]:
            break
        best = loss, weights, candidate
    return best[1:]


def regression_logits(features: Matrix, weights: np.ndarray) -> np.ndarray:
    """Apply the weights of `fit_regression`."""
    logits: np.ndarray = features @ weights[:-1]
    logits += weights[-1]
    return logits


def _regress(features: Matrix, known: Targets, strength: float) -> np.ndarray:
    weights = np.zeros((features.shape[1] + 1, len(known.classes)), np.float32)
    weights[-1] = as_logits(class_shares(known), known.several)
    model = LogisticRegression(C=strength, tol=1e-4 if len(known) > 1000 else 1e-3)
    # NumPy and SciPy each bring a BLAS, whose threads get in each other's way: 50 times slower on two cores.
    with threadpool_limits(1, "blas"), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes")
        if known.several:
            for column in np.flatnonzero(np.ptp(known.truth.view(np.uint8), axis=0)):
                model.fit(features, known.truth[:, column])
                weights[:, column] = np.append(model.coef_, model.intercept_)
            return weights
        model.fit(features, known.truth)
    fitted = np.vstack([model.coef_.T, model.intercept_])
    weights[:, model.classes_] = np.hstack([-fitted, fitted]) / 2 if len(model.classes_) == 2 else fitted
    return weights


def spread_labels(adjacency: sp.csr_array, known: Targets, threads: int) -> np.ndarray:
    """Return every node's logits by label propagation (Zhou et al., 2004). With no path, the class shares."""
    operator, seeds = smoothing(adjacency), _seeds(known)
    operator.data *= 1 - _RESTART
    spread, spare = np.zeros((2, adjacency.shape[0], seeds.shape[1]), np.float32)
    for hop in range(reach(adjacency) + 3):
        if hop:
            spread, spare = multiply(operator, spread, threads, out=spare), spread
        spread[known.rows] += seeds
    shares, mass = spread[:, :-1], spread[:, -1:]
    # Faint evidence leans on the class shares, and no class is ruled out.
    doubt = 0.02 * mass + 1e-4
    probabilities = doubt * class_shares(known)
    probabilities += shares
    probabilities /= mass + doubt
    return as_logits(probabilities.clip(1e-7, 1 - 1e-6, out=probabilities), known.several)


def label_context(adjacency: sp.csr_array, known: Targets, threads: int) -> np.ndarray:
    """Return each node's class shares among labelled nodes one hop away and two, and its log degree.

    A node's own label is taken out of what walks bring back to it, so training nodes look like new ones.
    """
    mean, seeds = averaging(adjacency), _seeds(known)
    nodes, classes = adjacency.shape[0], len(known.classes)
    degrees = np.diff(adjacency.indptr).astype(np.float32)[:, None]
    context = np.empty((nodes, 2 * classes + 1), np.float32)
    context[:, -1:] = np.log1p(degrees) / 4
    labels = np.zeros((nodes, classes + 1), np.float32)
    labels[known.rows] = seeds
    near = multiply(mean, labels, threads)
    far = multiply(mean, near, threads, out=labels)
    strengths = np.maximum(adjacency.sum(axis=1), 1e-30)
    mean.data *= adjacency.data
    echo = (mean @ (1 / strengths))[known.rows]
    rows, columns = np.nonzero(seeds)
    far[known.rows[rows], columns] = np.maximum(far[known.rows[rows], columns] - echo[rows], 0)
    for hop, ring in enumerate((near, far)):
        one_more = 1 / (degrees + 1) ** (hop + 1)  # A single label counts for about half.
        np.divide(ring[:, :-1], ring[:, -1:] + one_more, out=context[:, hop * classes : (hop + 1) * classes])
    return context


def _seeds(known: Targets) -> np.ndarray:
    """Return the labels as flags, with a last column of ones that measures how much label arrives."""
    return np.column_stack([known.flags(), np.ones(len(known), bool)])
