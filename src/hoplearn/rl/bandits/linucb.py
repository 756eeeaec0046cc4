"""LinUCB: which arm to show in each context, learned one reward at a time or from a log."""

import copy
import threading
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import asdict
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from hoplearn.core.errors import InputError, check_number
from hoplearn.core.memory import require_memory
from hoplearn.core.model import Model
from hoplearn.core.seeds import RandomState
from hoplearn.core.threads import resolve_jobs
from hoplearn.core.wording import examples
from hoplearn.graph.ids import as_ids, locate
from hoplearn.rl.bandits import kernels
from hoplearn.rl.bandits.batches import (
    allowed_arms,
    as_rewards,
    as_vector,
    best_arms,
    checksum,
    learn_many,
    listed_arms,
)
from hoplearn.rl.bandits.contexts import ContextCoder
from hoplearn.rl.bandits.prior import choose_prior

# The kernels release the GIL, so a server's threads could otherwise update one arm at once.
_LOCK = threading.RLock()
_SHORTEST_LOG, _MOST_LOGS = 50, 100


class LinUCB(Model):
    """A contextual bandit with one ridge regression an arm (Li, Chu, Langford and Schapire, 2010).

    It chooses the arm with the highest ``x @ weights + alpha * sqrt(x @ inverse(A) @ x)``, where
    ``A = regularization * I + X.T @ X`` over the contexts in which that arm was shown.

    Parameters
    ----------
    arms
        Their names. An arm that is first met later, in any call, is added then.
    alpha
        How much uncertainty counts. At 0, the bandit never explores.
    regularization
        The ridge penalty. By default 1 online, and chosen on validation rows by `fit`.
    n_jobs
        Threads for batches.
    random_state
        Unused: nothing is drawn at random.

    Attributes
    ----------
    arms_ : list
    counts_ : ndarray
        The rewards that each arm has received.
    coef_ : DataFrame
        Each arm's weights, on standardised numbers after `fit`.
    noise_ : float
        What `alpha` is multiplied by: 1 online; after `fit`, the standard deviation of the errors.
    logs_ : list
        The length and a checksum of the last large batches, so that a log can be recognised.
    validation_score_ : float
        After `fit`: minus the mean squared error on the log's last fifth.

    Examples
    --------
    >>> bandit = LinUCB(["shoes", "hats"])
    >>> bandit.update({"device": "phone"}, "hats", 1)
    >>> bandit.choose({"device": "phone"})
    'hats'
    """

    kind = "linucb"
    default_grid = {"regularization": [None, 1, 30, 1000]}
    _saved: ClassVar[tuple[str, ...]] = (
        "arms_",
        "counts_",
        "roots_",
        "prior_weights_",
        "prior_roots_",
        "noise_",
        "validation_score_",
        "logs_",
    )
    _code_parameters = ("arms",)  # Any iterable may name them, and `arms_` holds them all.
    _plain = False
    _coder: ContextCoder

    def __init__(
        self,
        arms: Sequence[Hashable] | None = None,
        alpha: float = 1.0,
        regularization: float | None = None,
        n_jobs: int | None = None,
        random_state: RandomState = None,
    ) -> None:
        self.arms = arms
        self.alpha = alpha
        self.regularization = regularization
        self.n_jobs = n_jobs
        self.random_state = random_state

    def choose(self, context: Any = None, available: Iterable[Hashable] | None = None) -> Any:
        """Return the arm to show.

        Parameters
        ----------
        context
            A vector of numbers, or a dict, Series or list of numbers and text. Text is a category.
        available
            The arms that may be shown this time. By default, all.
        """
        with _LOCK:
            if self._plain and available is None and (vector := as_vector(context)) is not None:
                best = kernels.best_arm(self.roots_, vector, self.alpha * self.noise_)
                if best >= 0:
                    return self.arms_[best]
            if isinstance(context, pd.DataFrame) or getattr(context, "ndim", 1) == 2:
                return self.choose_many(context, available)
            vector = self._vector(context)
            offered = self.arms_ if available is None else listed_arms(available)
            positions = [self._position(arm) for arm in offered]
            if not positions:
                raise InputError("No arm is available. Name at least one.")
            best = kernels.best_of(self.roots_, vector, self._bonus(), np.array(positions))
            return offered[positions.index(best)]

    def update(self, context: Any, arm: Any, reward: Any) -> None:
        """Learn from the reward that an arm earned in a context."""
        with _LOCK:
            if self._plain and (vector := as_vector(context)) is not None:
                try:
                    if kernels.learn(self.roots_, self.counts_, vector, self._positions[arm], float(reward)):
                        return
                except (KeyError, TypeError, ValueError):
                    pass  # The careful way, below, adds the arm or names the fault.
            if np.ndim(reward):
                self.update_many(context, arm, reward)
                return
            value, vector = as_rewards([reward], 1)[0], self._vector(context)
            position = self._position(arm)
            kernels.learn(self.roots_, self.counts_, vector, position, value)

    def choose_many(self, contexts: Any, available: Any = None) -> np.ndarray:
        """Return an arm for each row of a DataFrame or a 2-D array. Arms that tie take turns.

        `available` is one list of arms for all rows, or a list of arms for each.
        """
        return self.decisions(contexts, available, explore=True)["arm"].to_numpy()

    def predict(self, contexts: Any, available: Any = None) -> np.ndarray:
        """Like `choose_many`, without exploring: the arm with the highest expected reward."""
        return self.decisions(contexts, available)["arm"].to_numpy()

    def decisions(self, contexts: Any, available: Any = None, explore: bool = False) -> pd.DataFrame:
        """Return each row's ``arm`` and its ``expected_reward``."""
        with _LOCK:
            matrix = self.encode(contexts)
            allowed = allowed_arms(available, len(matrix), self._codes, lambda: len(self.arms_))
            bonus = self._bonus() if explore else 0.0
            chosen, expected = best_arms(self.roots_, matrix, allowed, bonus, resolve_jobs(self.n_jobs))
            return pd.DataFrame({"arm": as_ids(self.arms_)[chosen], "expected_reward": expected})

    def update_many(self, contexts: Any, arms: Any, rewards: Any) -> None:
        """Learn from many rewards. The result is that of calling `update` on each."""
        with _LOCK:
            arms = as_ids(arms)
            values = as_rewards(rewards, len(arms))
            matrix = self.encode(contexts)
            self._learn(matrix, self._codes(arms, len(matrix)), values)

    def fit(self, contexts: Any, arms: Any, rewards: Any) -> Self:
        """Start afresh from a log whose rows are in order of time.

        Unlike updates from nothing, this standardises the numbers, adds an intercept, and pulls each
        arm towards what all arms share, as hard as the log's last fifth says is best.
        """
        fresh = copy.copy(self)  # A log that is refused must not erase what has been learned.
        fresh._fit(contexts, arms, rewards)
        with _LOCK:
            self.__dict__.update(fresh.__dict__)
        return self

    def add_arms(self, arms: Iterable[Hashable]) -> None:
        """Add arms. One that has not been shown is expected to do as well as the prior says."""
        with _LOCK:
            self._ready()
            self._codes(as_ids(arms))

    def scores(self, context: Any = None) -> pd.DataFrame:
        """Return each arm's ``expected`` reward in a context, its ``bonus``, and their sum, ``bound``."""
        with _LOCK:
            vector = self._vector(context)
            expected = vector @ self.roots_[:, :, -1]
            bonus = self._bonus() * kernels.deviations(self.roots_, vector[None])[0]
        return pd.DataFrame(
            {"expected": expected, "bonus": bonus, "bound": expected + bonus}, as_ids(self.arms_)
        )

    def expected_rewards(self, contexts: Any) -> pd.DataFrame:
        """Return the expected reward of each arm, one row a context."""
        return pd.DataFrame(self.encode(contexts) @ self.roots_[:, :, -1], columns=as_ids(self.arms_))

    def encode(self, contexts: Any) -> np.ndarray:
        """Return the vectors that the regressions see, one row a context."""
        with _LOCK:
            self._ready()
            if self._plain and isinstance(contexts, np.ndarray) and contexts.dtype.kind in "iuf":
                matrix = np.ascontiguousarray(contexts, float)
                if matrix.shape[1:] == (len(self.roots_),) and np.vdot(matrix, matrix) < kernels.LARGEST:
                    return matrix
            matrix = self._coder.encode(contexts)
            self._grow()
            return matrix

    @property
    def coef_(self) -> pd.DataFrame:
        """Each arm's weights."""
        return pd.DataFrame(
            self.roots_[:, :, -1].T, as_ids(self.arms_), self._coder.names[: len(self.roots_)]
        )

    @property
    def context_names_(self) -> tuple[list[str], list[str]]:
        """The names of the contexts' numbers, and of their categories."""
        return list(self._coder.numbers), list(self._coder.levels)

    def _fit(self, contexts: Any, arms: Any, rewards: Any) -> None:
        self._start()
        arms = as_ids(arms)
        values = as_rewards(rewards, len(arms))
        if not len(values):
            raise InputError("The log is empty.")
        frame = self._coder.as_frame(pd.DataFrame(index=range(len(arms))) if contexts is None else contexts)
        coder, codes = ContextCoder.from_log(frame), self._codes(arms, len(frame))
        _require_room(2 * len(self.arms_), coder.size)
        matrix = coder.encode(frame)
        prior = choose_prior(matrix, codes, values, self.regularization)
        self._coder, self.prior_weights_, self.prior_roots_ = coder, prior.weights, prior.penalties**-0.5
        self.roots_ = self._fresh_roots(len(self.arms_))
        self.validation_score_ = -prior.error
        self.noise_ = float(np.sqrt(prior.error)) if prior.error > 0 else float(values.std()) or 1.0
        self._learn(matrix, codes, values)

    def _start(self) -> None:
        if self.regularization is not None:
            check_number("regularization", self.regularization, at_least=1e-9)
        self._bonus(1.0)
        arms = as_ids([] if self.arms is None else self.arms)
        if not arms.is_unique:
            raise InputError(f"Arms must differ: {examples(arms[arms.duplicated()])} repeat.")
        self.arms_: list[Any] = []
        self.logs_: list[list[int]] = []
        self._positions: dict[Any, int] = {}
        self.counts_, self.roots_ = np.zeros(0, np.int64), np.zeros((0, 0, 1))
        self.prior_weights_, self.prior_roots_ = np.zeros(0), np.zeros(0)
        self.noise_, self.validation_score_, self._plain = 1.0, np.nan, False
        self._coder = ContextCoder()
        self._codes(arms)

    def _ready(self) -> None:
        if not hasattr(self, "_coder"):
            self._start()

    def _bonus(self, noise: float | None = None) -> float:
        if not (isinstance(self.alpha, float) and 0 <= self.alpha < 1e9):
            check_number("alpha", self.alpha, at_least=0, below=1e9)
        return float(self.alpha) * (noise or getattr(self, "noise_", 1.0))

    def _vector(self, context: Any) -> np.ndarray:
        self._ready()
        vector = as_vector(context) if self._plain else None
        if vector is None or len(vector) != len(self.roots_) or not np.abs(vector).max() < kernels.LARGEST:
            vector = self._coder.encode_one(context)
            self._grow()
        return vector

    def _grow(self) -> None:
        """Make room for new features. They were zero in all that the arms have seen."""
        old, size = self.roots_, self._coder.size
        if size > len(old):
            _require_room(len(self.arms_), size)
            self.prior_weights_ = np.pad(self.prior_weights_, (0, size - len(old)))
            root = (self.regularization or 1) ** -0.5
            self.prior_roots_ = np.pad(self.prior_roots_, (0, size - len(old)), constant_values=root)
            self.roots_ = self._fresh_roots(len(self.arms_))
            self.roots_[: len(old), :, [*range(len(old)), -1]] = old
            self._plain = self._coder.plain

    def _fresh_roots(self, count: int) -> np.ndarray:
        one = np.column_stack([np.diag(self.prior_roots_), self.prior_weights_])
        return np.ascontiguousarray(np.repeat(one[:, None], count, axis=1))

    def _position(self, arm: Any) -> int:
        if not isinstance(arm, Hashable):
            raise InputError(f"An arm's name must be text or a number, not a {type(arm).__name__}.")
        if arm not in self._positions:
            self._positions[arm] = int(self._codes(as_ids([arm]))[0])
        return self._positions[arm]

    def _codes(self, arms: pd.Index, rows: int | None = None) -> np.ndarray:
        """Return the positions of arms, and add those that are new."""
        if rows not in (None, len(arms)):
            raise InputError(f"There are {rows:,} contexts for {len(arms):,} arms and rewards.")
        codes, distinct = arms.factorize()
        if (codes < 0).any():
            raise InputError(f"The arm of row {codes.argmin() + 1:,} is missing.")
        positions = locate(as_ids(self.arms_), distinct) if self.arms_ else np.full(len(distinct), -1)
        if new := distinct[positions < 0].tolist():
            _require_room(len(self.arms_) + len(new), len(self.roots_))
            positions[positions < 0] = np.arange(len(new)) + len(self.arms_)
            self.roots_ = np.ascontiguousarray(
                np.concatenate([self.roots_, self._fresh_roots(len(new))], axis=1)
            )
            self.counts_ = np.pad(self.counts_, (0, len(new)))
            self._positions |= {arm: at for at, arm in enumerate(new, len(self.arms_))}
            self.arms_ += new
        return positions[codes]

    def _learn(self, matrix: np.ndarray, codes: np.ndarray, rewards: np.ndarray) -> None:
        learn_many(self.roots_, self.counts_, matrix, codes, rewards, resolve_jobs(self.n_jobs))
        if len(rewards) >= _SHORTEST_LOG:
            self.logs_ = [*self.logs_[-_MOST_LOGS:], [len(rewards), checksum(codes, rewards)]]

    def __sklearn_is_fitted__(self) -> bool:
        return True  # A bandit can choose, and be saved, before it has seen anything.

    def _state(self) -> dict[str, Any]:
        with _LOCK:
            self._ready()
            self._grow()
            copies = {"roots_": self.roots_.copy(), "counts_": self.counts_.copy(), "arms_": list(self.arms_)}
            return super()._state() | copies | {"contexts": asdict(self._coder)}

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        self.arms = list(self.arms_)
        self._coder = ContextCoder(**state["contexts"])
        size, arms = self._coder.size, len(self.arms_)
        # The kernels trust these shapes; a file that lacks them is reported as damaged.
        self.roots_ = np.array(self.roots_, float, order="C").reshape(size, arms, size + 1)
        self.counts_ = np.array(self.counts_, np.int64).reshape(arms)
        self._positions = {arm: at for at, arm in enumerate(self.arms_)}
        self._plain = self._coder.plain


def _require_room(arms: int, features: int) -> None:
    job = f"A bandit with {arms:,} arms and {features:,} features"
    require_memory(8 * arms * features * (features + 1), job, "Use fewer columns of context, or fewer arms.")
