"""Demand curves that agree with past sales: a bootstrap over smooth and free shapes."""

import math
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from hoplearn.apps.pricing.sales import Sales
from hoplearn.core.errors import InputError

_DRAWS = 100
# The deviance that a parameter must explain. Akaike's is 2, but a bootstrap sample has twice the
# noise of the data, and the best price is sought where a fit is too high.
_PENALTY = 6
_MAX_DEGREE = 3
# A straight piece has a level and a slope. Its start is one more parameter.
_PIECE_SIZE = 3
# Dispersion starts from this many made-up periods with Poisson sales.
_POISSON_PERIODS = 3
# Sales rise with the price if their slope is this many standard errors above zero.
_MAX_RISE = 2.5


class Curves(NamedTuple):
    """Bootstrap draws x rising prices: the mean of a period's sales, and their variance over that mean."""

    prices: np.ndarray
    means: np.ndarray
    dispersions: np.ndarray


def fit_curves(sales: Sales) -> Curves:
    """Return a curve for each of many bootstrap samples. The same sales always give the same curves."""
    prices, groups = sales.groups()
    periods, random = np.bincount(groups), np.random.default_rng(0)
    observed = np.bincount(groups, sales.units) / periods
    fitted, size = _average_shapes(prices, observed[None], periods)
    fitted, share_free = fitted[0], max(1 - size[0] / len(groups), 1 / len(groups))
    residuals = (sales.units - fitted[groups]) / np.sqrt(fitted[groups] * share_free + 1e-12)
    dispersions = _dispersions(fitted, np.bincount(groups, residuals**2) / periods, periods * share_free)
    # The number of independent Poisson periods that would tell as much.
    weights = periods / dispersions
    if sales.is_dated:
        weights /= _variance_inflation(residuals / np.sqrt(dispersions[groups]))
    _check_falling(prices, observed, weights)
    freedom = _POISSON_PERIODS + len(groups) * share_free
    scales = freedom / random.chisquare(freedom, (_DRAWS, 1))
    samples = random.gamma(observed * weights / scales) * scales / weights
    return Curves(prices, _average_shapes(prices, samples, weights)[0], dispersions * scales)


def _average_shapes(
    prices: np.ndarray, samples: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Fit every shape to each row of mean sales. Return the average by penalised likelihood, and its size.

    A shape's size is its number of parameters. The last two are free: any falling curve, and any curve.
    """
    axes, degrees = (prices, np.log(prices)), range(1, min(_MAX_DEGREE, max(len(prices) - 2, 1)) + 1)
    fits: list[tuple[np.ndarray, np.ndarray | int]]
    fits = [(_log_polynomial(x, samples, weights, degree), degree + 1) for x in axes for degree in degrees]
    steps = _falling(samples, weights)
    variances = (steps.mean(axis=0) + samples.mean() / 20) / weights
    fits.append(_segments(prices, samples, 1 / variances))
    free = [(steps, 1 + np.count_nonzero(np.diff(steps), axis=1)), (samples, len(prices))]
    shapes = [*((_falling(curves, weights), size) for curves, size in fits), *free]
    curves = np.array([curves for curves, _ in shapes])
    sizes = np.array([np.broadcast_to(size, len(samples)) for _, size in shapes])
    deviances = 2 * special.kl_div(samples, curves) @ weights
    shares = special.softmax(-(deviances + _PENALTY * sizes) / 2, axis=0)
    return (shares[..., None] * curves).sum(axis=0), (shares * sizes).sum(axis=0)


def _falling(curves: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the nearest curves that never rise."""
    return np.array(
        [optimize.isotonic_regression(row, weights=weights, increasing=False).x for row in curves]
    )


def _log_polynomial(x: np.ndarray, samples: np.ndarray, weights: np.ndarray, degree: int) -> np.ndarray:
    """Return a Poisson regression of each row on a polynomial of x, by reweighted least squares."""
    basis = np.polynomial.legendre.legvander(np.interp(x, [x.min(), x.max()], [-1, 1]), degree)
    products = (basis[:, :, None] * basis[:, None]).reshape(len(x), -1)
    weights, level = weights / weights.sum(), samples.mean(axis=1, keepdims=True) + 1e-12
    targets = samples / level
    logs = np.log((targets + 1) / 2)
    for _ in range(10):
        means = np.exp(logs)
        hessian = ((weights * means) @ products).reshape(-1, degree + 1, degree + 1)
        moments = (weights * (means * logs + targets - means)) @ basis
        coefficients = np.linalg.solve(hessian + 1e-9 * np.eye(degree + 1), moments[..., None])
        logs = (coefficients[..., 0] @ basis.T).clip(-30, 10)
    return level * np.exp(logs)


def _segments(x: np.ndarray, samples: np.ndarray, precisions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Fit each row with straight pieces, by dynamic programming over their ends. Also return sizes."""
    x, rows = (x - x.mean()) / x.std(), np.arange(len(samples))
    terms = precisions, precisions * x, precisions * x**2, precisions * samples, precisions * x * samples
    # For the first so many prices: the cost of the best fit, its size, and its last piece.
    costs, sizes, levels, slopes = np.zeros((4, len(samples), len(x) + 1))
    starts = np.zeros(costs.shape, int)
    for end in range(1, len(x) + 1):
        # Sums over each piece that ends here, the longest first.
        sums = (term[..., end - 1 :: -1].cumsum(-1)[..., ::-1] for term in terms)
        total, first, second, sales, cross = sums
        centre = first / total
        covariance = cross - centre * sales
        slope = np.minimum(covariance, 0) / (second - centre * first + 1e-9 * total)
        options = costs[:, :end] - sales**2 / total - slope * covariance
        starts[:, end] = start = options.argmin(axis=1)
        costs[:, end] = options[rows, start] + _PENALTY * _PIECE_SIZE
        sizes[:, end] = sizes[rows, start] + _PIECE_SIZE
        slopes[:, end] = slope[rows, start]
        levels[:, end] = sales[rows, start] / total[start] - slopes[:, end] * centre[start]
    curves, ends = np.empty(samples.shape), np.full(len(samples), len(x))
    for at in reversed(range(len(x))):
        ends = np.where(at < starts[rows, ends], at + 1, ends)
        curves[:, at] = levels[rows, ends] + slopes[rows, ends] * x[at]
    return np.maximum(curves, samples.mean() / 1_000), sizes[:, -1] - 1  # The first start is fixed.


def _dispersions(means: np.ndarray, observed: np.ndarray, periods: np.ndarray) -> np.ndarray:
    """Smooth the variance over the mean at each price, as a power of the mean (Taylor's law)."""
    periods = periods * means / (means + 0.5)  # Rare sales say little about it.
    weights = periods + _POISSON_PERIODS / len(means)
    pooled = (periods * observed + _POISSON_PERIODS / len(means)) / weights
    return _log_polynomial(np.log1p(means), pooled[None], weights, 1)[0]


def _variance_inflation(residuals: np.ndarray) -> float:
    """Return how much the variance of a mean grows because good and bad periods come in runs."""
    correlation = np.clip(residuals[1:] @ residuals[:-1] / (residuals @ residuals + 1e-12), 0, 0.9)
    return (1 + correlation) / (1 - correlation)


def _check_falling(prices: np.ndarray, observed: np.ndarray, weights: np.ndarray) -> None:
    centred, level = prices - np.average(prices, weights=weights), np.average(observed, weights=weights)
    if (weights * centred) @ observed > _MAX_RISE * math.sqrt(level * weights @ centred**2):
        raise InputError(
            "Sales rise with the price here, so this table does not show how demand depends on price: prices "
            "may have been raised when demand was high. Use comparable periods, or give a curve."
        )
