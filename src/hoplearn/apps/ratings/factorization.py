"""Linear models of a sparse matrix: biases, a ridge regression per row, and matrix factorisation.

Penalties are ratios of noise to signal, estimated from the data, so nothing here needs tuning. A stored
zero is a rating like any other.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from hoplearn.core.compiled import kernel, lean_kernel
from hoplearn.core.lanes import LANES, add_scaled, load, store, zeros
from hoplearn.core.threads import run_ranges
from hoplearn.graph.operators import with_values

_BIAS_ROUNDS = 20
_FACTOR_ROUNDS = 12
_WARMUP_ROUNDS = 4  # Penalties estimated any sooner would fade dimensions not yet in use.
_ROWS_PER_JOB = 512


class Factors(NamedTuple):
    """The posterior means and variances of the columns' factors, and the rows' penalty for each factor."""

    means: np.ndarray
    variances: np.ndarray
    penalties: np.ndarray


def by_entry(matrix: sp.csr_array, row_values: np.ndarray) -> np.ndarray:
    """Return, for each stored entry, the value of its row."""
    return np.repeat(row_values, np.diff(matrix.indptr))


def fit_biases(ratings: sp.csr_array) -> tuple[list[np.ndarray], list[float]]:
    """Return the biases of rows and of columns by ridge regression, and the two penalties.

    The penalties follow the evidence rule of MacKay (1992): noise variance over the variance of the biases.
    """
    rated = with_values(ratings, np.ones(ratings.nnz))
    links, counts = (rated, rated.T), (rated.sum(axis=1), rated.sum(axis=0))
    sums = ratings.sum(axis=1, dtype=np.float64), ratings.sum(axis=0, dtype=np.float64)
    biases, penalties = [np.zeros(size) for size in ratings.shape], [5.0, 5.0]
    squares = float(np.square(ratings.data, dtype=np.float64).sum())
    for _ in range(_BIAS_ROUNDS):
        for side in (0, 1):
            biases[side] = (sums[side] - links[side] @ biases[1 - side]) / (counts[side] + penalties[side])
        sizes = [bias @ bias for bias in biases]
        used = [(counts[side] / (counts[side] + penalties[side])).sum() for side in (0, 1)]
        left = squares - sum(biases[side] @ sums[side] + penalties[side] * sizes[side] for side in (0, 1))
        noise = max(left, 0) / max(ratings.nnz - sum(used), 1)
        penalties = [float(np.clip(noise * used[side] / (sizes[side] + 1e-12), 0.1, 1e3)) for side in (0, 1)]
    return [bias.astype(np.float32) for bias in biases], penalties


def fit_factors(residuals: sp.csr_array, start: np.ndarray, threads: int) -> Factors:
    """Factorise by variational Bayes (Lim and Teh, 2007), from the columns' factors `start`.

    Each factor carries its uncertainty, and each dimension its own penalty, so that dimensions the data
    cannot support fade to zero.
    """
    sides = residuals, residuals.T.tocsr()
    means = [np.zeros((residuals.shape[0], start.shape[1]), np.float32), start.copy()]
    variances = [np.zeros_like(mean) for mean in means]
    priors = [np.full(start.shape[1], 0.3), np.full(start.shape[1], 0.3)]
    noise = max(0.5 * float(np.mean(residuals.data**2)), 1e-4)
    for number in range(_FACTOR_ROUNDS):
        for side, targets in enumerate(sides):
            other = Factors(means[1 - side], variances[1 - side], noise / priors[side])
            precision, error = _update(targets, other, means[side], threads, sweeps=2)
            variances[side] = noise / precision
            if number < _WARMUP_ROUNDS:
                continue
            seen = np.diff(targets.indptr) > 0
            used = (1 - variances[side][seen] / priors[side]).sum(axis=0)
            priors[side] = np.clip((means[side] ** 2).sum(axis=0) / np.maximum(used, 1e-3), 1e-4, 10)
            if side == 1:
                noise = max(float(error.sum() + noise * used.sum()) / residuals.nnz, 1e-4)
    return Factors(means[1], variances[1].astype(np.float32), (noise / priors[0]).astype(np.float32))


def fold_in(targets: sp.csr_array, columns: Factors, threads: int, sweeps: int = 8) -> np.ndarray:
    """Return the rows' factors, given those of the columns."""
    weights = np.zeros((targets.shape[0], columns.means.shape[1]), np.float32)
    _update(targets, columns, weights, threads, sweeps)
    return weights


def regress_rows(targets: sp.csr_array, inputs: np.ndarray, penalty: float, threads: int) -> np.ndarray:
    """Return, for each row, the ridge coefficients that predict its entries from their columns' inputs."""
    certain = Factors(inputs, np.zeros((0, 0), np.float32), np.array(penalty))
    return fold_in(targets, certain, threads, sweeps=4)


def _update(
    targets: sp.csr_array, columns: Factors, weights: np.ndarray, threads: int, sweeps: int
) -> tuple[np.ndarray, np.ndarray]:
    """Improve `weights` in place; return their precisions, and each row's expected squared error."""
    means, variances, penalties = columns
    precisions, errors = np.full(weights.shape, penalties, np.float32), np.zeros(len(weights))

    def work(start: int, stop: int) -> None:
        rows, indptr = slice(start, stop), targets.indptr[start : stop + 1]
        errors[rows] = _descend(
            indptr, targets.indices, targets.data, means, variances, weights[rows], precisions[rows], sweeps
        )

    run_ranges(work, len(weights), threads, _ROWS_PER_JOB)
    return precisions, errors


@kernel(fastmath=True)
def _descend(
    indptr: np.ndarray,
    indices: np.ndarray,
    targets: np.ndarray,
    inputs: np.ndarray,
    variances: np.ndarray,
    weights: np.ndarray,
    precisions: np.ndarray,
    sweeps: int,
) -> np.ndarray:
    """Run coordinate descent on each row's normal equations, and return its expected squared error.

    `precisions` come in as the penalties.
    """
    width, errors = inputs.shape[1], np.zeros(len(weights))
    # Below the Gram matrix: the inputs times the targets, the same for the errors, and the variances' sums.
    sums, moments, pulls, doubts = np.zeros((width + 3, width), np.float32), width, width + 1, width + 2
    for row in range(len(weights)):
        columns, values = indices[indptr[row] : indptr[row + 1]], targets[indptr[row] : indptr[row + 1]]
        for block in range(0, width, LANES):
            moment, doubt = zeros(), zeros()
            for entry, column in enumerate(columns):
                moment = add_scaled(moment, values[entry], load(inputs, column, block))
                if len(variances):
                    doubt = add_scaled(doubt, np.float32(1), load(variances, column, block))
            store(sums, doubts, block, doubt)
            store(sums, moments, block, moment)
            store(sums, pulls, block, moment)
        _fill_gram(inputs, columns, sums)
        for axis in range(width):
            precisions[row, axis] += sums[axis, axis] + sums[doubts, axis]
            _add_row(sums, pulls, -weights[row, axis], axis)
        for _ in range(sweeps):
            for axis in range(width):
                weight = weights[row, axis]
                weights[row, axis] = (sums[pulls, axis] + weight * sums[axis, axis]) / precisions[row, axis]
                _add_row(sums, pulls, weight - weights[row, axis], axis)
        for value in values:
            errors[row] += value**2
        for axis, weight in enumerate(weights[row]):
            errors[row] += weight * (weight * sums[doubts, axis] - sums[moments, axis] - sums[pulls, axis])
    return errors


@lean_kernel(inline="always")
def _fill_gram(inputs: np.ndarray, rows: np.ndarray, gram: np.ndarray) -> None:
    """Set the first rows of `gram` to ``inputs[rows].T @ inputs[rows]``, four at a time."""
    last = inputs.shape[1] - 1
    for block in range(0, last + 1, LANES):
        for axis in range(0, last + 1, 4):
            axes = axis, min(axis + 1, last), min(axis + 2, last), min(axis + 3, last)
            first, second, third, fourth = zeros(), zeros(), zeros(), zeros()
            for number in rows:
                row = np.uint32(number)
                vector = load(inputs, row, block)
                first = add_scaled(first, inputs[row, axes[0]], vector)
                second = add_scaled(second, inputs[row, axes[1]], vector)
                third = add_scaled(third, inputs[row, axes[2]], vector)
                fourth = add_scaled(fourth, inputs[row, axes[3]], vector)
            for step, total in enumerate((first, second, third, fourth)):
                store(gram, axes[step], block, total)


@lean_kernel(inline="always")
def _add_row(matrix: np.ndarray, target: int, scale: float, source: int) -> None:
    for block in range(0, matrix.shape[1], LANES):
        total = add_scaled(load(matrix, target, block), scale, load(matrix, source, block))
        store(matrix, target, block, total)
