"""LinUCB: which arm to show in each context, learned one reward at a time or from a log."""

import copy
import threading
from array import array
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from hoplearn.core.errors import InputError, check_number
from hoplearn.core.model import Model, fitting
from hoplearn.core.modelfile import Contents
from hoplearn.core.seeds import RandomState
from hoplearn.core.threads import resolve_jobs
from hoplearn.core.wording import examples
from hoplearn.evaluation.keys import Keys
from hoplearn.graph.ids import as_ids
from hoplearn.rl.bandits import kernels
from hoplearn.rl.bandits.contexts import ContextEncoder
from hoplearn.rl.bandits.history import checksum, keys_to_remember
from hoplearn.rl.bandits.log import Log, as_rewards
from hoplearn.rl.bandits.prior import choose_prior
from hoplearn.rl.bandits.regressions import Regressions, require_room

#: Beyond this, a bandit forgets which rounds it has seen, so that it can learn for ever.
MAX_REMEMBERED_KEYS = 30_000_000
_MAX_WHOLE_LOGS = 1000
# The kernels release the GIL, so a server's threads could otherwise update one arm at once.
_LOCK = threading.RLock()


@dataclass(repr=False, eq=False)
class LinUCB(Model):
    """A contextual bandit with one ridge regression per arm (Li, Chu, Langford and Schapire, 2010).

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
        Taken as by every model. Nothing here is random.

    Attributes
    ----------
    noise_ : float
        What `alpha` is multiplied by: 1 online; after `fit`, the standard deviation of the errors.
    validation_score_ : float
        After `fit`: minus the mean squared error on the log's last fifth.
    n_remembered_ : int
        How many of the rounds that it learned from can be recognised by ``row_keys_``.
    whole_logs_ : list
        The length and checksum of each log whose rounds can only be recognised all together.

    Examples
    --------
    >>> bandit = LinUCB(["shoes", "hats"])
    >>> bandit.update({"device": "phone"}, "hats", 1)
    >>> bandit.choose({"device": "phone"})
    'hats'
    """

    kind = "linucb"
    default_grid = {"regularization": [None, 1, 30, 1000]}
    _saved = ("regressions_", "encoder_", "noise_", "validation_score_", "n_remembered_", "whole_logs_")
    whole_logs_: list[list[int]] = field(init=False)
    # Whether vectors of numbers can go straight to the kernels.
    _plain = False

    arms: Sequence[Hashable] | None = None
    alpha: float = 1.0
    regularization: float | None = None
    n_jobs: int | None = None
    random_state: RandomState = None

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
            if available is None and (vector := self._as_plain(context)) is not None:
                regressions = self.regressions_
                if (best := kernels.best_arm(regressions.roots, vector, self.alpha * self.noise_)) >= 0:
                    return regressions.arms[best]
            vector, regressions = self._encode_one(context), self.regressions_
            offered = regressions.offered(available)
            positions = np.array([regressions.position(arm) for arm in offered])
            bounds = kernels.bounds_of_arms(regressions.roots, vector, self._bonus(), positions)
            return offered[bounds.argmax()]

    def update(self, context: Any, arm: Hashable, reward: float) -> None:
        """Learn from the reward that an arm earned in a context. The round itself is not remembered."""
        with _LOCK:
            if (vector := self._as_plain(context)) is not None:
                regressions = self.regressions_
                try:
                    position = regressions.positions[arm]
                    if kernels.learn(regressions.roots, regressions.counts, vector, position, float(reward)):
                        return
                except (KeyError, TypeError, ValueError):
                    pass  # The lines below add the arm, or name the fault.
            vector, value = self._encode_one(context), as_rewards([reward])[0]
            position, regressions = self.regressions_.position(arm), self.regressions_
            kernels.learn(regressions.roots, regressions.counts, vector, position, value)

    def scores(self, context: Any = None) -> pd.DataFrame:
        """Return each arm's ``expected`` reward in a context, its ``bonus``, and their sum, ``bound``."""
        with _LOCK:
            vector, regressions = self._encode_one(context), self.regressions_
            expected = vector @ regressions.weights
            bound = kernels.bounds_in_contexts(regressions.roots, vector[None], self._bonus())[0]
            columns = {"expected": expected, "bonus": bound - expected, "bound": bound}
            return pd.DataFrame(columns, as_ids(regressions.arms))

    def choose_many(self, contexts: Any, available: Any = None) -> np.ndarray:
        """Return an arm for each row of a DataFrame, a matrix or a list. Arms that tie take turns.

        `available` is one list of arms for all rows, or a list of arms for each.
        """
        return self.decisions(contexts, available, explore=True)["arm"].to_numpy()

    def predict(self, contexts: Any, available: Any = None) -> np.ndarray:
        """Like `choose_many`, without exploring: return the arms with the highest expected reward."""
        return self.decisions(contexts, available)["arm"].to_numpy()

    def decisions(self, contexts: Any, available: Any = None, explore: bool = False) -> pd.DataFrame:
        """Return each row's ``arm`` and its ``expected_reward``: the best guess, unless asked to explore."""
        with _LOCK:
            matrix, regressions = self.encode(contexts), self.regressions_
            mask, alpha = regressions.mask(available, len(matrix)), self._bonus() if explore else 0.0
            chosen, expected = regressions.choose(matrix, mask, alpha, resolve_jobs(self.n_jobs))
            return pd.DataFrame({"arm": as_ids(regressions.arms)[chosen], "expected_reward": expected})

    def update_many(self, contexts: Any, arms: Any, rewards: ArrayLike, times: Any = None) -> None:
        """Learn from many rewards, as `update` would from each. `times` help to know the rounds again."""
        log = Log(contexts, arms, rewards, times=times)
        with _LOCK:
            matrix = self.encode(log.contexts if contexts is None else contexts)
            self._learn(log, matrix, self.regressions_.locate(log.arms))

    @fitting
    def fit(self, contexts: Any, arms: Any, rewards: ArrayLike, times: Any = None) -> Self:
        """Start afresh from a log whose rows are in order of time.

        Unlike updates from nothing, this standardises the numbers, adds an intercept, and pulls each
        arm towards what all arms share, as hard as the log's last fifth says is best.
        """
        if not len(log := Log(contexts, arms, rewards, times=times).without_wild()):
            raise InputError("The log is empty.")
        regressions, encoder = self._new_regressions(), ContextEncoder.fit(log.contexts)
        positions = regressions.locate(log.arms)
        require_room(2 * len(regressions.arms), encoder.size)
        matrix = encoder.encode(log.contexts)
        prior = choose_prior(matrix, positions, log.rewards, self.regularization)
        regressions.add_features(prior.weights, prior.penalties**-0.5)
        with _LOCK:  # Only now, so that a log that is refused erases nothing.
            self._start(regressions, encoder)
            self.validation_score_ = -prior.error
            self.noise_ = float(np.sqrt(prior.error)) if prior.error > 0 else float(log.rewards.std()) or 1.0
            self._learn(log, matrix, positions)
        return self

    def encode(self, contexts: Any) -> np.ndarray:
        """Return the vectors that the regressions see, one row per context."""
        with _LOCK:
            self._check_fitted()
            matrix = self.encoder_.encode(contexts)
            self._grow()
            return matrix

    @property
    def arms_(self) -> list[Any]:
        """The names of the arms."""
        return self.regressions_.arms

    @property
    def counts_(self) -> np.ndarray:
        """How many rewards each arm has received."""
        return self.regressions_.counts

    @property
    def coef_(self) -> pd.DataFrame:
        """Each arm's weights, with a column per feature."""
        return pd.DataFrame(self.regressions_.weights.T, as_ids(self.arms_), self.encoder_.feature_names())

    @property
    def row_keys_(self) -> Keys:
        """The keys of the remembered rounds. They are held in an array that grows without copying."""
        return np.array(getattr(self, "_keys", ()), np.uint64)

    @row_keys_.setter
    def row_keys_(self, keys: Keys) -> None:
        self._keys = array("Q", keys.tobytes())

    def summary(self) -> dict[str, object]:
        return {
            "arms": list(map(str, self.arms_)),
            "rounds": int(self.counts_.sum()),
            "context_numbers": list(self.encoder_.numbers),
            "context_categories": list(self.encoder_.categories),
            "validation_score": float(self.validation_score_),
        }

    def _new_regressions(self) -> Regressions:
        """Check the settings, and return the arms that they name."""
        check_number("alpha", self.alpha, at_least=0, below=1e9)
        if self.regularization is not None:
            check_number("regularization", self.regularization, at_least=1e-9)
        arms, regressions = as_ids([] if self.arms is None else self.arms), Regressions()
        if not arms.is_unique:
            raise InputError(f"Arms must differ: {examples(arms[arms.duplicated()])} repeat.")
        regressions.locate(arms)
        return regressions

    def _start(self, regressions: Regressions, encoder: ContextEncoder) -> None:
        self.regressions_, self.encoder_, self._plain = regressions, encoder, False
        self.noise_, self.validation_score_ = 1.0, np.nan
        self._forget()

    def _check_fitted(self) -> None:
        """A bandit can choose, and be saved, before it has seen anything. It starts here."""
        if not hasattr(self, "regressions_"):
            self._start(self._new_regressions(), ContextEncoder())

    def _bonus(self) -> float:
        check_number("alpha", self.alpha, at_least=0, below=1e9)
        return float(self.alpha) * self.noise_

    def _as_plain(self, context: Any) -> np.ndarray | None:
        """Return a context that needs no encoding as the kernels take it, and any other as None.

        Passing by the encoder makes a round ten times as fast. The kernels check the length and the values.
        """
        if not self._plain or (type(context) is not np.ndarray and not isinstance(context, list | tuple)):
            return None
        try:
            vector = np.ascontiguousarray(context, float)
        except (TypeError, ValueError, OverflowError):
            return None
        return vector if vector.ndim == 1 else None

    def _encode_one(self, context: Any) -> np.ndarray:
        self._check_fitted()
        vector = self._as_plain(context)
        if vector is None or not kernels.fits(self.regressions_.roots, vector):
            vector = self.encoder_.encode_one(context)
            self._grow()
        return vector

    def _grow(self) -> None:
        """Give the regressions the features that the encoder has gained."""
        if n_new := self.encoder_.size - len(self.regressions_.roots):
            deviation = (self.regularization or 1) ** -0.5
            self.regressions_.add_features(np.zeros(n_new), np.full(n_new, deviation))
        self._plain = self.encoder_.plain

    def _learn(self, log: Log, matrix: np.ndarray, positions: np.ndarray) -> None:
        self.regressions_.learn(matrix, positions, log.rewards, resolve_jobs(self.n_jobs))
        if len(self._keys) > MAX_REMEMBERED_KEYS:
            self._forget()
        if len(keys := keys_to_remember(replace(log, contexts=self.encoder_.select(log.contexts)))):
            self._keys.frombytes(keys.tobytes())
            self.n_remembered_ += len(log)
        elif len(log):
            self._keys.append(checksum(log))
            self.whole_logs_ = [*self.whole_logs_[1 - _MAX_WHOLE_LOGS :], [len(log), self._keys[-1]]]

    def _forget(self) -> None:
        self.row_keys_, self.n_remembered_ = np.empty(0, np.uint64), 0
        self.whole_logs_ = []

    def _contents(self) -> Contents:
        with _LOCK:  # Other threads may go on learning while the copy is written.
            self._check_fitted()
            self._grow()
            contents = super()._contents()
            contents.parameters["arms"], contents.state = list(self.arms_), copy.deepcopy(contents.state)
            return contents
