import numpy as np
import scipy.sparse as sp
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge

from hoplearn.apps.ratings import factorization
from hoplearn.apps.ratings.knn import item_neighbors, neighbor_sums
from hoplearn.apps.ratings.perceptron import Perceptron
from hoplearn.apps.ratings.training import Perceptrons
from hoplearn.evaluation.scaling import Standardizer


def matrix(seed, shape=(30, 12), share=0.4):
    random = np.random.default_rng(seed)
    dense = random.normal(size=shape) + random.normal(size=(shape[0], 1)) + random.normal(size=shape[1])
    return sp.csr_array(dense * (random.random(shape) < share), dtype=np.float32)


def test_biases_are_the_ridge_solution_at_their_penalties():
    ratings = matrix(0, (60, 40))
    (users, items), penalties = factorization.fit_biases(ratings)
    entries, scales = ratings.tocoo(), np.repeat(penalties, ratings.shape) ** -0.5
    design = np.hstack([np.eye(60)[entries.row], np.eye(40)[entries.col]]) * scales
    exact = Ridge(1.0, fit_intercept=False).fit(design, entries.data).coef_ * scales
    np.testing.assert_allclose(np.append(users, items), exact, atol=0.02)
    assert all(0.5 < penalty < 2 for penalty in penalties)  # Noise and biases both have variance 1.


@given(st.integers(0, 1000), st.sampled_from([3, 16, 37]))
def test_each_row_is_a_ridge_regression(seed, width):
    ratings, inputs = matrix(seed), np.random.default_rng(seed).normal(size=(12, width)).astype(np.float32)
    inputs /= (width + 1) ** 0.5
    for row, weights in zip(
        ratings, factorization.regress_rows(ratings, inputs, 5.0, threads=1), strict=True
    ):
        seen = inputs[row.indices]
        exact = np.linalg.solve(seen.T @ seen + 5 * np.eye(width), seen.T @ row.data)
        np.testing.assert_allclose(weights, exact, atol=0.02)


def test_factors_recover_a_low_rank_matrix():
    random = np.random.default_rng(0)
    truth = random.normal(size=(150, 2)) @ random.normal(size=(2, 100)) / 1.5
    seen = sp.csr_array((truth + 0.1 * random.normal(size=truth.shape)) * (random.random(truth.shape) < 0.25))
    seen, start = seen.astype(np.float32), random.normal(size=(100, 8)).astype(np.float32) / 2
    found = factorization.fit_factors(seen, start, threads=1)
    assert np.std(factorization.fold_in(seen, found, threads=1) @ found.means.T - truth) < 0.15


@given(st.integers(0, 1000), st.sampled_from([0.05, 0.5]))
def test_item_knn_equals_dense_algebra(seed, share):
    residuals = matrix(seed, share=share)
    dense = residuals.toarray().astype(float)
    rated = (dense != 0).astype(float)
    links = item_neighbors(residuals, 12, threads=1)
    for found, values, extra in zip(links, (rated, dense), (1, 10), strict=True):
        lengths = np.sqrt((values**2).sum(axis=0) + extra)
        cosines = values.T @ values / np.outer(lengths, lengths) * (1 - np.eye(12))
        np.testing.assert_allclose(found.toarray(), cosines.clip(0) ** 2, atol=1e-5)
    rows, columns = np.random.default_rng(seed).integers([30, 12], size=(50, 2), dtype=np.int32).T.copy()
    expected = [(values @ links[0].T)[rows, columns] for values in (dense, rated)]
    np.testing.assert_allclose(neighbor_sums(residuals, links[0], rows, columns), expected, atol=1e-4)


def test_the_saved_perceptron_is_the_mean_of_the_trained_folds():
    network, inputs = Perceptrons(np.array([[True, True, True], [True, False, True]]), 5), torch.rand(7, 3)
    for parameter in network.parameters():
        torch.nn.init.normal_(parameter)
    saved = Perceptron([], 1, ["a", "c"], Standardizer(np.zeros(2), np.ones(2)), *network.mean_of_folds(1))
    outputs = saved.predict(dict(zip("abc", inputs.numpy().T, strict=True)))
    np.testing.assert_allclose(outputs, network(inputs)[1].mean(dim=0).detach(), atol=1e-5)
