"""Pair features: what the ratings, the user graph and the item graph say about a user and an item."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from hoplearn.apps.ratings import factorization
from hoplearn.apps.ratings.factorization import Factors, by_entry, regress_rows
from hoplearn.apps.ratings.knn import item_neighbors, neighbor_sums
from hoplearn.core.packing import record
from hoplearn.core.products import dot_rows, multiply, truncated_svd
from hoplearn.embed.base import unit_rows
from hoplearn.embed.spectral import spectral_vectors
from hoplearn.evaluation.scaling import Standardizer
from hoplearn.graph.operators import normalize, with_values

#: Groups of features by name, each with one row per pair.
Features = dict[str, np.ndarray]

_USER_PENALTY = 5.0
_ITEM_PENALTY = 12.0
_COARSE_COMPONENTS = 16
_SVD_ROUNDS = 3
# The user's vectors that the neighbours in the user graph give a prior for.
_WITH_PRIOR = ("factors", "SVD", "item graph")


class SideGraph(NamedTuple):
    """Edges between users or between items, and each node's spectral embedding."""

    edges: sp.csr_array
    vectors: np.ndarray

    @classmethod
    def of(cls, edges: sp.csr_array, size: int, seed: int, threads: int) -> "SideGraph":
        """Embed the nodes in `size` dimensions, or in none if there are no edges."""
        if not edges.nnz:
            return cls(edges, np.zeros((edges.shape[0], 0), np.float32))
        return cls(edges, unit_rows(spectral_vectors(edges, min(size, edges.shape[0]), seed, threads).copy()))


@record("rating side")
@dataclass(frozen=True)
class Side:
    """The users, or the items, with one row each.

    Attributes
    ----------
    profiles
        Statistics of each row's ratings. The first is log(1 + their number).
    vectors
        The product of a user's and an item's vectors of one name is a feature. Except for the factors,
        one side holds coordinates, and the other the weights of a ridge regression on them.
    shrinkage
        The ridge penalty of the biases.
    """

    biases: np.ndarray
    profiles: np.ndarray
    vectors: dict[str, np.ndarray]
    graph: sp.csr_array
    shrinkage: float

    def evidence(self, rows: np.ndarray) -> np.ndarray:
        """Return 2 for a row with ratings, 1 for one with edges alone, and else 0."""
        return np.where(self.profiles[rows, 0] > 0, 2, self.graph.indptr[rows + 1] > self.graph.indptr[rows])

    def neighbor_prior(self, values: np.ndarray) -> np.ndarray:
        """Return what its neighbours add to each row's values: most for a row without ratings.

        How far neighbours resemble each other is measured on the rows that have ratings.
        """
        counts = np.expm1(self.profiles[:, :1])
        weights = counts / (counts + np.float32(self.shrinkage))
        means = multiply(self.graph, values) / (multiply(self.graph, weights) + 1)
        slope = np.sum(values * means, dtype=float) / (np.sum(weights * means**2, dtype=float) + 1e-9)
        return means * (np.float32(np.clip(slope, 0, 1.5)) * (1 - weights))


@record("rating neighbors")
@dataclass(frozen=True)
class Neighbors:
    """A kNN graph of items, or of users. The neighbours' mean counts half where they weigh `shrinkage`."""

    graph: sp.csr_array
    shrinkage: float
    of_users: bool = False


@record("pair features")
@dataclass(frozen=True)
class PairFeatures:
    """Tables of users and of items, from which any pair's features follow. Ratings are in standard units.

    A user's row depends only on their own ratings and on the items' tables, which is why `fold_in` is exact.
    """

    ratings: sp.csr_array
    users: Side
    items: Side
    knn: dict[str, Neighbors]
    similar_item_biases: np.ndarray
    factor_variances: np.ndarray
    factor_penalties: np.ndarray
    levels: np.ndarray

    def __post_init__(self) -> None:
        """Refuse a damaged file's tables, as the kernels trust their shapes."""
        fits = [self.factor_variances.shape == self.items.vectors["factors"].shape]
        for side, size in zip((self.users, self.items), self.ratings.shape, strict=True):
            fits.append((len(side.biases), len(side.profiles), *side.graph.shape) == (size,) * 4)
            for name, vectors in self.items.vectors.items():
                fits.append(side.vectors[name].shape == (size, vectors.shape[1]))
        for knn in self.knn.values():
            fits.append(knn.graph.shape == (self.users if knn.of_users else self.items).graph.shape)
        if not all(fits):
            raise ValueError("the tables of users and items do not fit together")

    def compute(self, users: np.ndarray, items: np.ndarray) -> Features:
        """Return the features of some pairs of rows."""
        user_priors, item_priors = self._priors
        biases, factors = (self.users.biases[users], self.items.biases[items]), self.users.vectors["factors"]
        features = {
            "biases": biases[0] + biases[1],
            "neighbor prior": user_priors["biases"][users, 0] + item_priors["biases"][items, 0],
            "profiles": np.column_stack([*biases, self.users.profiles[users], self.items.profiles[items]]),
            "similar items' bias": self.similar_item_biases[items],
            "item's prior factors": dot_rows(factors, users, item_priors["factors"], items),
        }
        for name, vectors in self.items.vectors.items():
            features[name] = dot_rows(self.users.vectors[name], users, vectors, items)
            if name in user_priors:
                features[f"user's prior {name}"] = dot_rows(user_priors[name], users, vectors, items)
        for name, knn in self.knn.items():
            if knn.of_users:
                total, weight = neighbor_sums(self._residuals_by_item, knn.graph, items, users)
            else:
                total, weight = neighbor_sums(self._residuals, knn.graph, users, items)
            mean, support = total / (weight + knn.shrinkage), np.log1p(weight / knn.shrinkage)
            features[name] = np.column_stack([mean, support])
        return features

    def rough_scores(self, users: np.ndarray) -> np.ndarray:
        """Return users x all items by dense products, good enough for a shortlist."""
        user_priors, item_priors = self._priors
        scores = self.items.biases + item_priors["biases"][:, 0]
        for name in _WITH_PRIOR:
            vectors = self.users.vectors[name][users] + user_priors[name][users]
            scores = scores + 0.5 * vectors @ self.items.vectors[name].T
        return scores

    def fold_in(
        self, ratings: sp.csr_array, changed: np.ndarray, edges: sp.csr_array, threads: int
    ) -> "PairFeatures":
        """Return the tables for more users, or other ratings of the `changed` ones. Items stay fixed."""
        factors = Factors(self.items.vectors["factors"], self.factor_variances, self.factor_penalties)
        old, n_new = self.users, ratings.shape[0] - self.ratings.shape[0]
        new = _fit_users(ratings[changed], self.items, factors, self.levels, edges, old.shrinkage, threads)

        def merged(before: np.ndarray, after: np.ndarray | None) -> np.ndarray:
            table = np.concatenate([before, before[:1].repeat(n_new, axis=0)])
            if after is not None:
                table[changed] = after
            return table

        vectors = {name: merged(table, new.vectors.get(name)) for name, table in old.vectors.items()}
        unplaced = np.flatnonzero(~vectors["user graph"].any(axis=1))
        vectors["user graph"][unplaced] = unit_rows(edges[unplaced] @ vectors["user graph"])
        biases, profiles = merged(old.biases, new.biases), merged(old.profiles, new.profiles)
        knn = {name: replace(one, graph=edges) if one.of_users else one for name, one in self.knn.items()}
        users = Side(biases, profiles, vectors, edges, old.shrinkage)
        return replace(self, ratings=ratings, users=users, knn=knn)

    @cached_property
    def _residuals(self) -> sp.csr_array:
        return _residuals(self.ratings, self.users.biases, self.items.biases)

    @cached_property
    def _residuals_by_item(self) -> sp.csr_array:
        return self._residuals.T.tocsr()

    @cached_property
    def _priors(self) -> list[dict[str, np.ndarray]]:
        return [
            {"biases": side.neighbor_prior(side.biases[:, None])}
            | {name: side.neighbor_prior(side.vectors[name]) for name in names}
            for side, names in ((self.users, _WITH_PRIOR), (self.items, ("factors",)))
        ]


@dataclass(frozen=True)
class FeatureFitter:
    """What every fit of the pair features shares: the side graphs, points on the scale, and the settings."""

    user_graph: SideGraph
    item_graph: SideGraph
    levels: np.ndarray
    n_components: int
    rank: int
    n_neighbors: int
    seed: int
    threads: int

    def fit(self, ratings: sp.csr_array) -> PairFeatures:
        """Work out the items' tables, and then the users'."""
        levels, threads = self.levels, self.threads
        (user_biases, item_biases), (user_shrinkage, item_shrinkage) = factorization.fit_biases(ratings)
        residuals = _residuals(ratings, user_biases, item_biases)
        by_item = residuals.T.tocsr()
        start = self._singular_vectors(residuals, self.rank) / np.float32(np.sqrt(self.rank) / 2)
        factors = factorization.fit_factors(residuals, start, threads)
        coordinates = self._singular_vectors(_who_rated_what(ratings), self.n_components + 1, skip=1)
        vectors = {
            "factors": factors.means,
            "popularity": _item_popularity(item_biases, np.diff(by_item.indptr)),
            "SVD": coordinates,
            "coarse SVD": unit_rows(coordinates[:, :_COARSE_COMPONENTS].copy()),
            "item graph": self.item_graph.vectors,
            "user graph": regress_rows(by_item, self.user_graph.vectors, _ITEM_PENALTY, threads),
        }
        profiles = _profiles(ratings.T.tocsr(), by_item, user_biases, np.diff(ratings.indptr), levels)
        items = Side(item_biases, profiles, vectors, self.item_graph.edges, item_shrinkage)
        users = _fit_users(ratings, items, factors, levels, self.user_graph.edges, user_shrinkage, threads)
        users.vectors["user graph"] = self.user_graph.vectors
        shared, alike = item_neighbors(residuals, self.n_neighbors, threads)
        knn = {
            "shared raters kNN": Neighbors(normalize(shared, "symmetric").astype(np.float32), 0.05),
            "residual kNN": Neighbors(alike, 0.1),
        }
        similar = shared @ item_biases / (shared.sum(axis=1) + 0.02)
        return PairFeatures(ratings, users, items, knn, similar, factors.variances, factors.penalties, levels)

    def _singular_vectors(self, matrix: sp.csr_array, size: int, skip: int = 0) -> np.ndarray:
        """Return unit rows of the leading right singular vectors, scaled by their values."""
        vectors, values = truncated_svd(matrix, size, _SVD_ROUNDS, self.seed, self.threads)
        return unit_rows(np.ascontiguousarray((vectors * values)[:, skip:]))


def _fit_users(
    ratings: sp.csr_array,
    items: Side,
    factors: Factors,
    levels: np.ndarray,
    graph: sp.csr_array,
    shrinkage: float,
    threads: int,
) -> Side:
    """Return all that follows from some users' own ratings."""
    totals = with_values(ratings, ratings.data - items.biases[ratings.indices]).sum(axis=1)
    biases = (totals / (np.diff(ratings.indptr) + shrinkage)).astype(np.float32)
    residuals = _residuals(ratings, biases, items.biases)
    profiles = _profiles(ratings, residuals, items.biases, np.expm1(items.profiles[:, 0]), levels)
    vectors = {"factors": factorization.fold_in(residuals, factors, threads)}
    for name in ("popularity", "SVD", "coarse SVD", "item graph"):
        vectors[name] = regress_rows(residuals, items.vectors[name], _USER_PENALTY, threads)
    return Side(biases, profiles, vectors, graph, shrinkage)


def _residuals(ratings: sp.csr_array, row_biases: np.ndarray, column_biases: np.ndarray) -> sp.csr_array:
    return with_values(ratings, ratings.data - by_entry(ratings, row_biases) - column_biases[ratings.indices])


def _profiles(
    ratings: sp.csr_array, residuals: sp.csr_array, biases: np.ndarray, counts: np.ndarray, levels: np.ndarray
) -> np.ndarray:
    """Describe each row: its count, spread and mean, the columns that it met, and its use of each level."""
    own = np.diff(ratings.indptr)[:, None]
    values = [residuals.data**2, ratings.data, biases[ratings.indices], np.log1p(counts)[ratings.indices]]
    place = np.interp(ratings.data, levels, np.arange(len(levels))).astype(np.float32)
    values += [np.maximum(1 - np.abs(place - level), 0) for level in range(len(levels))]
    means = np.column_stack([with_values(ratings, value).sum(axis=1) for value in values]) / (own + 1)
    means[:, :1] = np.sqrt((means[:, :1] * (own + 1) + 2) / (own + 3))
    return np.hstack([np.log1p(own), means], dtype=np.float32)


def _item_popularity(biases: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return how well liked and how well known each item is. Some users follow the crowd, and some do not."""
    traits, rated = np.column_stack([biases, np.log1p(counts)]), counts > 0
    scaled = Standardizer.fit(traits[rated]).transform(traits) / 3
    return (scaled * rated[:, None]).astype(np.float32)


def _who_rated_what(ratings: sp.csr_array) -> sp.csr_array:
    """Return the adjacency A of users and items, scaled as D^-1/2 A D^-1/2."""
    user_degrees, item_degrees = np.diff(ratings.indptr) + 1.0, np.bincount(ratings.indices) + 1.0
    products = by_entry(ratings, user_degrees) * item_degrees[ratings.indices]
    return with_values(ratings, (products**-0.5).astype(np.float32))
