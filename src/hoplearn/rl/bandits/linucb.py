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

from hoplearn.core.errors import InputError, check_count, check_number
from hoplearn.core.model import Model, fitting
from hoplearn.core.modelfile import Contents
from hoplearn.core.seeds import RandomState, resolve_seed
from hoplearn.core.threads import resolve_jobs
from hoplearn.core.wording import examples
from hoplearn.evaluation.keys import Keys
from hoplearn.graph.ids import as_ids
from hoplearn.rl.bandits import kernels
from hoplearn.rl.bandits.arm_features import ArmFeatures, check_described, encode_arms, merge_arm_features
from hoplearn.rl.bandits.choosing import choose_rows, offer_mask, offered_arms, randomize
from hoplearn.rl.bandits.contexts import ContextEncoder
from hoplearn.rl.bandits.history import checksum, keys_to_remember
from hoplearn.rl.bandits.learning import Learning
from hoplearn.rl.bandits.log import Log, as_rewards
from hoplearn.rl.bandits.prior import Prior
from hoplearn.rl.bandits.regressions import Regressions

#: Beyond this, a bandit forgets which rounds it has seen, so that it can learn for ever.
MAX_REMEMBERED_KEYS = 30_000_000
_MAX_WHOLE_LOGS = 1000
# The kernels release the GIL, so a server's threads could otherwise update one arm at once.
_LOCK = threading.RLock()


@dataclass(repr=False, eq=False)
class LinUCB(Model):
    """A contextual bandit with one ridge regression per arm (Li, Chu, Langford and Schapire, 2010).

    It chooses the arm with the highest ``x @ weights + alpha * sqrt(x @ inverse(A) @ x)``, where
    ``A = penalty + X.T @ X`` over the contexts in which that arm was shown. By default, the penalty and
    `alpha` are learned from the rounds so far, and the scale of the rewards changes no choice.

    Parameters
    ----------
    arms
        Their names. An arm that is first met later, in any call, is added then.
    alpha
        How much uncertainty counts. At 0, the bandit never explores.
    regularization
        The ridge penalty. If this or `alpha` is given, and no `arm_features`, a bandit that starts online
        is the one in the paper: it has no intercept, and its penalty pulls towards zero and defaults to 1.
    n_jobs
        Threads for batches.
    random_state
        Seeds the random choices that come with a propensity. A model file does not keep it.
    half_life
        After this many further rounds, a reward counts half. By default, nothing is forgotten.
    arm_features
        A DataFrame indexed by arm, or a dict from each arm to a dict or vector, of numbers and text.
        An arm then starts from what similar arms have earned.
    epsilon
        The chance that a choice which comes with a propensity is made at random.

    Attributes
    ----------
    noise_ : float
        What a given `alpha` is multiplied by: 1 online; after `fit`, the standard deviation of the errors.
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
    >>> bandit.choose({"device": "phone"}), bandit.predict([{"device": "phone"}])[0]  # To try; the best guess
    ('shoes', 'hats')
    """

    kind = "linucb"
    default_grid = {"regularization": [None, 1, 30, 1000]}
    _saved = ("regressions_", "encoder_", "noise_", "validation_score_", "n_remembered_", "whole_logs_")
    whole_logs_: list[list[int]] = field(init=False)
    # The length of the vectors of numbers that can go straight to the kernels, if any can.
    _plain_length = 0

    arms: Sequence[Hashable] | None = None
    alpha: float | None = None
    regularization: float | None = None
    n_jobs: int | None = None
    random_state: RandomState = None
    half_life: float | None = None
    arm_features: ArmFeatures | None = None
    epsilon: float = 0.05

    def choose(
        self,
        context: Any = None,
        available: Iterable[Hashable] | None = None,
        positions: int | None = None,
        propensity: bool = False,
    ) -> Any:
        """Return the arm to show.

        Parameters
        ----------
        context
            A vector of numbers, or a dict, Series or list of numbers and text. Text is a category.
        available
            The arms that may be shown this time. By default, all.
        positions
            Return a list of this many different arms, the best first, or of all if fewer are available.
        propensity
            Choose at random with the chance `epsilon`, and return a pair: the choice, and the chance that
            it had. With `positions`, that is a list, of each arm's chance of being in its position.
        """
        with _LOCK:
            usual = available is None and positions is None and not propensity
            if usual and (vector := self._as_plain(context)) is not None:
                state = self.regressions_
                alpha = kernels.AUTOMATIC if self.alpha is None else self.alpha * self.noise_
                if (
                    best := kernels.best_arm(state.roots, state.errors, vector, self._plain_length, alpha)
                ) >= 0:
                    return state.arms[best]
            vector, state = self._encode_one(context), self.regressions_
            offered = {state.place(arm): arm for arm in offered_arms(state, available)}
            bounds = kernels.bounds_of_arms(
                state.roots, state.errors, vector, self._alpha(), np.array([*offered])
            )
            chosen, names = np.empty((1, _n_positions(positions, len(bounds))), np.int64), [*offered.values()]
            kernels.fill_positions(bounds, 0, chosen[0])
            chances = (
                self._randomize(chosen, np.ones((1, len(names)), bool))[0].tolist() if propensity else [1]
            )
            arms = [names[at] for at in chosen[0]]
            pair = (arms[0], chances[0]) if positions is None else (arms, chances)
            return pair if propensity else pair[0]

    def update(self, context: Any, arm: Hashable, reward: float) -> None:
        """Learn from the reward that an arm earned in a context. The round itself is not remembered."""
        with _LOCK:
            n_rounds, length = 0, self._plain_length
            if (vector := self._as_plain(context)) is not None:
                try:  # noqa: SIM105 (contextlib.suppress would add a fifth to the time of a round.)
                    n_rounds = self.regressions_.add_one(
                        vector, length, self.regressions_.places[arm], reward
                    )
                except (KeyError, TypeError, ValueError):
                    pass  # The lines below add the arm, or name the fault.
            if not n_rounds:
                vector, value = self._encode_one(context), as_rewards([reward])[0]
                n_rounds = self.regressions_.add_one(vector, len(vector), self.regressions_.place(arm), value)
            if self.half_life is not None or n_rounds.bit_count() == 1:
                self._learning().after_round(n_rounds)

    def scores(self, context: Any = None) -> pd.DataFrame:
        """Return each arm's ``expected`` reward in a context, its ``bonus``, and their sum, ``bound``."""
        with _LOCK:
            vector, state = self._encode_one(context), self.regressions_
            expected, bound = (
                kernels.bounds_of_arms(state.roots, state.errors, vector, alpha, np.arange(len(state.arms)))
                for alpha in (0.0, self._alpha())
            )
            columns = {"expected": expected, "bonus": bound - expected, "bound": bound}
            return pd.DataFrame(columns, as_ids(state.arms))

    def choose_many(
        self, contexts: Any, available: Any = None, positions: int | None = None, propensity: bool = False
    ) -> Any:
        """Do as `choose` for each row of a DataFrame, a matrix or a list, and return arrays.

        The rows share out the exploration. `available` is one list of arms for all rows, or a list for
        each. With `positions`, the arrays have a column for each, and None or NaN where the arms run out.
        """
        table = self.decisions(contexts, available, True, positions, propensity)
        arms = _by_position(table, "arm", None)
        return (arms, _by_position(table, "propensity", np.nan)) if propensity else arms

    def predict(self, contexts: Any, available: Any = None, positions: int | None = None) -> np.ndarray:
        """Like `choose_many`, without exploring: return the arms with the highest expected reward."""
        return _by_position(self.decisions(contexts, available, False, positions), "arm", None)

    def decisions(
        self,
        contexts: Any,
        available: Any = None,
        explore: bool = False,
        positions: int | None = None,
        propensity: bool = False,
    ) -> pd.DataFrame:
        """Return each row's ``arm`` and its ``expected_reward``: the best guess, unless asked to explore.

        `positions` and `propensity` each add a column. The index is the number of the context's row.
        """
        with _LOCK:
            matrix, state = self.encode(contexts), self.regressions_
            mask, alpha = offer_mask(state, available, len(matrix)), self._alpha() if explore else 0.0
            n_positions = _n_positions(positions, len(state.arms))
            chosen = choose_rows(state, matrix, mask, n_positions, alpha, resolve_jobs(self.n_jobs))
            chances = self._randomize(chosen, mask) if propensity else None
            filled = rows, slots = np.nonzero(chosen >= 0)
            columns = {
                "position": None if positions is None else slots + 1,
                "arm": as_ids(state.arms)[chosen[filled]].array,
                "expected_reward": np.column_stack([state.expected(matrix, one) for one in chosen.T])[filled],
                "propensity": None if chances is None else chances[filled],
            }
            return pd.DataFrame(
                {name: values for name, values in columns.items() if values is not None}, rows
            )

    def update_many(self, contexts: Any, arms: Any, rewards: ArrayLike, times: Any = None) -> None:
        """Learn from many rewards, as `update` would from each. `times` help to know the rounds again."""
        log = Log(contexts, arms, rewards, times=times)
        with _LOCK:
            self._check_fitted()
            matrix = self.encoder_.encode(log.contexts if contexts is None else contexts, for_kernels=True)
            self._grow()
            self._learning().learn(matrix, self.regressions_.locate(log.arms), log.rewards)
            self._remember(log)

    @fitting
    def fit(self, contexts: Any, arms: Any, rewards: ArrayLike, times: Any = None) -> Self:
        """Start afresh from a log whose rows are in order of time. The log fixes the context's columns."""
        if not len(log := Log(contexts, arms, rewards, times=times).without_wild()):
            raise InputError("The log is empty.")
        state, encoder = self._new_regressions(learns_prior=True), ContextEncoder.fit(log.contexts)
        places = state.locate(log.arms)
        if self.arm_features is not None:
            check_described(self.arm_features, log.arms.unique())
        state.add_features(encoder.size)
        learning = Learning(state, self.half_life, self.regularization, False, resolve_jobs(self.n_jobs))
        error = learning.fit(encoder.encode(log.contexts), places, log.rewards)
        with _LOCK:  # Only now, so that a log that is refused erases nothing.
            self._start(state, encoder)
            self.validation_score_ = -error
            self.noise_ = float(np.sqrt(error)) if error > 0 else float(log.rewards.std()) or 1.0
            self._remember(log)
        return self

    def describe_arms(self, features: ArmFeatures) -> None:
        """Add arms with their features, or replace the features of known arms. See `arm_features`."""
        with _LOCK:
            table = merge_arm_features(self.arm_features, features)
            if hasattr(self, "regressions_"):
                if not self.encoder_.intercept:
                    raise InputError(
                        "This bandit started without an intercept, so its arms cannot share what they learn. "
                        "Create it with arm_features, or without alpha and regularization."
                    )
                encode_arms(self.regressions_, table)
                self._learning().refit()
            self.arm_features = table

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
            "arm_features": [*map(str, merge_arm_features(self.arm_features))],
            "validation_score": float(self.validation_score_),
        }

    def _new_regressions(self, learns_prior: bool) -> Regressions:
        """Check the settings, and return the arms that they name."""
        self._alpha()
        check_number("epsilon", self.epsilon, at_least=0, at_most=1)
        for name, least in (("regularization", 1e-9), ("half_life", 1)):
            if (value := getattr(self, name)) is not None:
                check_number(name, value, at_least=least, below=1e18)
        arms = as_ids([] if self.arms is None else self.arms)
        if not arms.is_unique:
            raise InputError(f"Arms must differ: {examples(arms[arms.duplicated()])} repeat.")
        state = Regressions(prior=Prior(deviation=(self.regularization or 1) ** -0.5, learned=learns_prior))
        state.locate(arms)
        if self.arm_features is not None:
            encode_arms(state, merge_arm_features(self.arm_features))
        return state

    def _start(self, regressions: Regressions, encoder: ContextEncoder) -> None:
        self.regressions_, self.encoder_, self._plain_length = regressions, encoder, 0
        self.noise_, self.validation_score_ = 1.0, np.nan
        self._drop_keys()

    def _check_fitted(self) -> None:
        """A bandit can choose, and be saved, before it has seen anything. It starts here."""
        if not hasattr(self, "regressions_"):
            learns = self.arm_features is not None or (self.alpha is None and self.regularization is None)
            self._start(self._new_regressions(learns), ContextEncoder(intercept=learns))

    def _learning(self) -> Learning:
        online, threads = self.encoder_.standardizer is None, resolve_jobs(self.n_jobs)
        return Learning(self.regressions_, self.half_life, self.regularization, online, threads)

    def _alpha(self) -> float:
        """Return `alpha` as the kernels take it."""
        if self.alpha is None:
            return kernels.AUTOMATIC
        check_number("alpha", self.alpha, at_least=0, below=1e9)
        return float(self.alpha) * getattr(self, "noise_", 1.0)

    def _randomize(self, chosen: np.ndarray, mask: np.ndarray) -> np.ndarray:
        check_number("epsilon", self.epsilon, at_least=0, at_most=1)
        if not hasattr(self, "_random"):
            self._random = np.random.default_rng(resolve_seed(self.random_state))
        return randomize(chosen, mask, self.epsilon, self._random)

    def _as_plain(self, context: Any) -> np.ndarray | None:
        """Return a context that needs no encoding as the kernels take it, and any other as None.

        Passing by the encoder makes a round ten times as fast. The kernels check the length and the values.
        """
        if not self._plain_length or (
            type(context) is not np.ndarray and not isinstance(context, list | tuple)
        ):
            return None
        try:
            vector = np.ascontiguousarray(context, float)
        except (TypeError, ValueError, OverflowError):
            return None
        return vector if vector.ndim == 1 else None

    def _encode_one(self, context: Any) -> np.ndarray:
        self._check_fitted()
        vector = self._as_plain(context)
        if vector is None or not kernels.fits(vector, self._plain_length):
            vector = self.encoder_.encode_one(context)
            self._grow()
        return vector

    def _grow(self) -> None:
        """Give the regressions the features that the encoder has gained."""
        if n_new := self.encoder_.size - len(self.regressions_.roots):
            self.regressions_.add_features(n_new)
        self._plain_length = len(self.encoder_.numbers) if self.encoder_.plain else 0

    def _remember(self, log: Log) -> None:
        if len(self._keys) > MAX_REMEMBERED_KEYS:
            self._drop_keys()
        if len(keys := keys_to_remember(replace(log, contexts=self.encoder_.select(log.contexts)))):
            self._keys.frombytes(keys.tobytes())
            self.n_remembered_ += len(log)
        elif len(log):
            self._keys.append(checksum(log))
            self.whole_logs_ = [*self.whole_logs_[1 - _MAX_WHOLE_LOGS :], [len(log), self._keys[-1]]]

    def _drop_keys(self) -> None:
        self.row_keys_, self.n_remembered_ = np.empty(0, np.uint64), 0
        self.whole_logs_ = []

    def _contents(self) -> Contents:
        with _LOCK:  # Other threads may go on learning while the copy is written.
            self._check_fitted()
            self._grow()
            contents = super()._contents()
            contents.parameters["arms"], contents.state = list(self.arms_), copy.deepcopy(contents.state)
            # With a saved seed, each process that loads the bandit would repeat the same "random" choices.
            contents.parameters.pop("random_state", None)
            if self.arm_features is not None:
                contents.parameters["arm_features"] = merge_arm_features(self.arm_features)
            return contents


def _n_positions(positions: int | None, n_arms: int) -> int:
    if positions is not None:
        check_count("positions", positions)
    return min(positions or 1, n_arms)


def _by_position(decisions: pd.DataFrame, column: str, gap: float | None) -> np.ndarray:
    """Return a column of `LinUCB.decisions`: as rows x positions, if it has positions."""
    if "position" not in decisions:
        return decisions[column].to_numpy()
    rows, slots, values = decisions.index, decisions["position"].to_numpy(), decisions[column].to_numpy()
    shape = (rows.nunique(), slots.max(initial=0))
    if np.prod(shape) == len(values):
        return values.reshape(shape)
    table = np.full(shape, gap)
    table[rows, slots - 1] = values
    return table
