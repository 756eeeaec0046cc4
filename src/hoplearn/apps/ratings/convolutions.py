"""What the ratings, the user graph and the item graph say about a pair of user and item."""

import functools
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from sklearn.utils.extmath import randomized_svd

from hoplearn.apps.ratings import factors
from hoplearn.apps.ratings.factors import by_entry
from hoplearn.apps.ratings.neighbours import convolve, dot_rows, item_links
from hoplearn.core.products import multiply
from hoplearn.embed.base import unit_rows
from hoplearn.graph.operators import normalize, with_values

Tables = dict[str, np.ndarray]

#: Where evidence comes from, in the order in which the parts of the model add it.
PLAIN, RATING_GRAPH, SIDE_GRAPHS = range(3)

_TASTE_PENALTY = 5.0
_AUDIENCE_PENALTY = 12.0
_COARSE = 16
# Each name has a table on both sides, and their product is a feature from this source.
_VECTORS = {
    "factors": PLAIN,
    "standing": PLAIN,
    "coarse rating graph": RATING_GRAPH,
    "rating graph": RATING_GRAPH,
    "item graph": SIDE_GRAPHS,
    "user graph": SIDE_GRAPHS,
}
_TASTES = ("standing", "coarse rating graph", "rating graph", "item graph")


@dataclass(frozen=True)
class SideGraph:
    """Edges between users or between items, and each node's spectral coordinates."""

    edges: sp.csr_array
    vectors: np.ndarray


@dataclass
class Convolutions:
    """Tables of users and of items, from which any pair's features follow.

    Ratings are in standard units. Row 0 of each side stands for an unknown id, and has no ratings or edges.
    A user's row depends only on their own ratings and on the items' tables, which is why `fold_in` is exact.
    Tables with the same name on both sides are multiplied: one holds coordinates on a graph, and the
    other the weights that turn those coordinates into residuals.
    """

    ratings: sp.csr_array
    users: Tables
    items: Tables
    links: dict[str, sp.csr_array]
    levels: np.ndarray
    bias_penalties: list[float]
    factor_penalties: np.ndarray

    @classmethod
    def build(
        cls,
        ratings: sp.csr_array,
        graphs: tuple[SideGraph, SideGraph],
        levels: np.ndarray,
        *,
        n_components: int,
        rank: int,
        n_neighbors: int,
        seed: int,
        threads: int,
    ) -> "Convolutions":
        """Work out the items' tables, then the users'."""
        (user_bias, item_bias), penalties = factors.fit_biases(ratings)
        residuals = _residuals(ratings, user_bias, item_bias)
        by_item = residuals.T.tocsr()
        item_factors, variances, factor_penalties = factors.fit_factors(
            residuals, _right_vectors(residuals, rank, seed) / np.float32(np.sqrt(rank) / 2), threads
        )
        coordinates = _right_vectors(_normalised(ratings), n_components + 1, seed, skip=1)
        items = {
            "bias": item_bias,
            "standing": _standing(item_bias, np.diff(by_item.indptr)),
            "profile": _profiles(ratings.T.tocsr(), by_item, user_bias, np.diff(ratings.indptr), levels),
            "factors": item_factors,
            "factor variances": variances,
            "rating graph": coordinates,
            "coarse rating graph": unit_rows(coordinates[:, :_COARSE].copy()),
            "item graph": graphs[1].vectors,
            "user graph": factors.regress_rows(by_item, graphs[0].vectors, _AUDIENCE_PENALTY, threads),
        }
        links = dict(zip(("shared", "alike"), item_links(residuals, n_neighbors, threads), strict=True))
        items["bias around"] = links["shared"] @ item_bias / (links["shared"].sum(axis=1) + 0.02)
        links["shared"] = normalize(links["shared"], "symmetric").astype(np.float32)
        links |= {"user graph": graphs[0].edges, "item graph": graphs[1].edges}
        built = cls(ratings, {}, items, links, levels, penalties, factor_penalties)
        built.users = built._describe_users(ratings, threads) | {"user graph": graphs[0].vectors}
        return built

    def fold_in(
        self, ratings: sp.csr_array, changed: np.ndarray, edges: sp.csr_array, threads: int
    ) -> "Convolutions":
        """Return the tables for more users, or other ratings of the ``changed`` ones. Items stay fixed."""
        added = ratings.shape[0] - self.ratings.shape[0]
        users = {name: np.concatenate([rows, rows[:1].repeat(added, 0)]) for name, rows in self.users.items()}
        for name, rows in self._describe_users(ratings[changed], threads).items():
            users[name][changed] = rows
        unplaced = np.flatnonzero(~users["user graph"].any(axis=1))
        users["user graph"][unplaced] = unit_rows(edges[unplaced] @ users["user graph"])
        links = self.links | {"user graph": edges}
        return Convolutions(
            ratings, users, self.items, links, self.levels, self.bias_penalties, self.factor_penalties
        )

    def features(self, users: np.ndarray, items: np.ndarray, threads: int) -> tuple[np.ndarray, np.ndarray]:
        """Return pairs x features, and each feature's source.

        The first feature is the sum of the biases, and the second what neighbours add to it.
        """
        lent_users, lent_items = self._lent
        biases = np.column_stack([self.users["bias"][users], self.items["bias"][items]])
        parts = [
            (biases.sum(axis=1), PLAIN),
            (lent_users["bias"][users, 0] + lent_items["bias"][items, 0], SIDE_GRAPHS),
            (np.hstack([biases, self.users["profile"][users], self.items["profile"][items]]), PLAIN),
        ]
        parts.append((self.items["bias around"][items], RATING_GRAPH))
        for name, source in _VECTORS.items():
            parts.append((dot_rows(self.users[name], users, self.items[name], items), source))
        tastes = [dot_rows(lent_users[name], users, self.items[name], items) for name in _LENT_TASTES]
        parts.append((np.column_stack(tastes), SIDE_GRAPHS))
        parts.append((dot_rows(self.users["factors"], users, lent_items["factors"], items), SIDE_GRAPHS))
        by_user, by_item = self._residuals
        for name, (doubt, source) in _LINKS.items():
            operands = (by_item, items, users) if name == "user graph" else (by_user, users, items)
            total, weight = convolve(operands[0], self.links[name], *operands[1:], threads).T
            parts.append((np.column_stack([total / (weight + doubt), np.log1p(weight / doubt)]), source))
        sources = [source for values, source in parts for _ in range(int(np.prod(values.shape[1:])))]
        return np.column_stack([values for values, _ in parts]), np.array(sources)

    def rough_scores(self, users: np.ndarray) -> np.ndarray:
        """Return users x all items by dense products, good enough for a shortlist."""
        scores = self.items["bias"] + self._lent[1]["bias"][:, 0]
        for name in _LENT_TASTES:
            scores = (
                scores + 0.5 * (self.users[name][users] + self._lent[0][name][users]) @ self.items[name].T
            )
        return scores

    def is_rated(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        """Tell for each pair whether its rating is among those held."""
        return with_values(self.ratings, np.ones(self.ratings.nnz, bool))[users, items]

    def evidence(self, side: str, rows: np.ndarray | slice) -> tuple[np.ndarray, np.ndarray]:
        """Tell which rows of a side, "user" or "item", have ratings, and which have edges."""
        tables = self.users if side == "user" else self.items
        return tables["profile"][rows, 0] > 0, np.diff(self.links[f"{side} graph"].indptr)[rows] > 0

    def check(self, n_users: int, n_items: int) -> None:
        """Raise `ValueError` unless the tables fit together. The kernels trust their shapes."""
        shapes: list[tuple[object, object]] = [(self.ratings.shape, (n_users, n_items))]
        shapes += [(len(table), n_users) for table in self.users.values()]
        shapes += [(len(table), n_items) for table in self.items.values()]
        shapes += [
            (self.links[name].shape, (n_users if name == "user graph" else n_items,) * 2) for name in _LINKS
        ]
        shapes += [(self.users[name].shape[1:], self.items[name].shape[1:]) for name in _VECTORS]
        shapes.append((self.items["factor variances"].shape, self.items["factors"].shape))
        if any(found != expected for found, expected in shapes):
            raise ValueError("the tables of users and items do not fit together")

    def _describe_users(self, ratings: sp.csr_array, threads: int) -> Tables:
        items = self.items
        left = with_values(ratings, ratings.data - items["bias"][ratings.indices]).sum(axis=1)
        bias = (left / (np.diff(ratings.indptr) + self.bias_penalties[0])).astype(np.float32)
        residuals = _residuals(ratings, bias, items["bias"])
        item_factors = items["factors"], items["factor variances"], self.factor_penalties
        return {
            "bias": bias,
            "profile": _profiles(
                ratings, residuals, items["bias"], np.expm1(items["profile"][:, 0]), self.levels
            ),
            "factors": factors.fold_factors(residuals, *item_factors, threads),
            **{
                name: factors.regress_rows(residuals, items[name], _TASTE_PENALTY, threads)
                for name in _TASTES
            },
        }

    @functools.cached_property
    def _residuals(self) -> tuple[sp.csr_array, sp.csr_array]:
        by_user = _residuals(self.ratings, self.users["bias"], self.items["bias"])
        return by_user, by_user.T.tocsr()

    @functools.cached_property
    def _lent(self) -> tuple[Tables, Tables]:
        sides = (self.users, "user graph", _LENT_TASTES), (self.items, "item graph", ("factors",))
        users, items = (
            {
                name: _lend(tables[name], tables["profile"], penalty, self.links[graph])
                for name in ("bias", *names)
            }
            for (tables, graph, names), penalty in zip(sides, self.bias_penalties, strict=True)
        )
        return users, items


_LENT_TASTES = ("factors", "rating graph", "item graph")
# For each graph, the weight of neighbours' ratings at which their mean is half believed, and its source.
_LINKS = {
    "shared": (0.05, RATING_GRAPH),
    "alike": (0.1, RATING_GRAPH),
    "item graph": (4.0, SIDE_GRAPHS),
    "user graph": (2.0, SIDE_GRAPHS),
}


def _lend(values: np.ndarray, profile: np.ndarray, penalty: float, edges: sp.csr_array) -> np.ndarray:
    """Return what its neighbours add to each node's values: most for a node without ratings.

    How far neighbours resemble each other is measured on the nodes that have ratings.
    """
    values = values.reshape(len(values), -1)
    counts = np.expm1(profile[:, :1])
    trust = counts / (counts + np.float32(penalty))
    around = multiply(edges, values) / (multiply(edges, trust) + 1)
    slope = np.sum(values * around, dtype=np.float64) / (np.sum(trust * around**2, dtype=np.float64) + 1e-9)
    return around * (np.float32(np.clip(slope, 0, 1.5)) * (1 - trust))


def _residuals(ratings: sp.csr_array, row_bias: np.ndarray, column_bias: np.ndarray) -> sp.csr_array:
    return with_values(ratings, ratings.data - by_entry(ratings, row_bias) - column_bias[ratings.indices])


def _profiles(
    ratings: sp.csr_array, residuals: sp.csr_array, bias: np.ndarray, counts: np.ndarray, levels: np.ndarray
) -> np.ndarray:
    """Describe each row: its count first, its spread, its use of each level, and the columns that it met."""
    own = np.diff(ratings.indptr)[:, None]
    messages = [residuals.data**2, ratings.data, bias[ratings.indices], np.log1p(counts)[ratings.indices]]
    place = np.interp(ratings.data, levels, np.arange(len(levels))).astype(np.float32)
    messages += [np.maximum(1 - np.abs(place - level), 0) for level in range(len(levels))]
    means = np.column_stack([with_values(ratings, message).sum(axis=1) for message in messages]) / (own + 1)
    means[:, :1] = np.sqrt((means[:, :1] * (own + 1) + 2) / (own + 3))
    return np.hstack([np.log1p(own), means], dtype=np.float32)


def _standing(bias: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return how well liked and how well known each item is. Some users follow the crowd, and some do not."""
    traits = np.column_stack([bias, np.log1p(counts)])
    usual = traits[counts > 0]
    scaled = (traits - usual.mean(axis=0)) / (3 * usual.std(axis=0) + 1e-3)
    return (scaled * (counts[:, None] > 0)).astype(np.float32)


def _normalised(ratings: sp.csr_array) -> sp.csr_array:
    """Return who rated what, scaled as D^-1/2 A D^-1/2."""
    degrees = (
        by_entry(ratings, np.diff(ratings.indptr) + 1.0) * (np.bincount(ratings.indices) + 1)[ratings.indices]
    )
    return with_values(ratings, (degrees**-0.5).astype(np.float32))


def _right_vectors(matrix: sp.csr_array, size: int, seed: int, skip: int = 0) -> np.ndarray:
    """Return unit rows of the leading right singular vectors, scaled by their values."""
    _, values, vectors = randomized_svd(matrix, min(size, *matrix.shape), n_iter=3, random_state=seed)
    seen = np.bincount(matrix.indices, minlength=matrix.shape[1])[:, None] > 0
    return unit_rows(np.ascontiguousarray((vectors.T * values)[:, skip:] * seen, np.float32))
