"""LinUCB: which arm to show in each context, learned one reward at a time or from a log."""

import copy
import threading
from array import array
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from hoplearn.core.errors import InputError, check_number
from hoplearn.core.model import Model, fitting
from hoplearn.core.modelfile import Contents
from hoplearn.core.seeds import RandomState, resolve_seed
from hoplearn.core.wording import examples
from hoplearn.evaluation.keys import Keys
from hoplearn.graph.ids import as_ids
from hoplearn.rl.bandits import kernels
from hoplearn.rl.bandits.arm_features import ArmFeatures, check_described, encode_arms, merge_arm_features
from hoplearn.rl.bandits.choosing import choose_one, choose_rows, offer_mask, randomize
from hoplearn.rl.bandits.contexts import ContextEncoder, as_vector
from hoplearn.rl.bandits.history import History
from hoplearn.rl.bandits.learning import Learning
from hoplearn.rl.bandits.log import Log, as_rewards
from hoplearn.rl.bandits.prior import Prior
from hoplearn.rl.bandits.regressions import Regressions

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

    Examples
    --------
    >>> bandit = LinUCB(["shoes", "hats"])
    >>> bandit.update({"device": "phone"}, "hats", 1)
    >>> bandit.choose({"device": "phone"}), bandit.predict([{"device": "phone"}])[0]  # To try; the best guess
    ('shoes', 'hats')
    """

    kind = "linucb"
    default_grid = {"regularization": [None, 1, 30, 1000]}
    _saved = ("regressions_", "encoder_", "history_", "noise_", "validation_score_")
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
            usual = self._plain_length and available is None and positions is None and not propensity
            if usual and (vector := as_vector(context)) is not None:
                state, length = self.regressions_, self._plain_length
                alpha = kernels.AUTOMATIC if self.alpha is None else self.alpha * self.noise_
                if (best := kernels.best_arm(state.roots, state.errors, vector, length, alpha)) >= 0:
                    return state.arms[best]
            vector = self._encode_one(context)
            offered, chosen = choose_one(self.regressions_, vector, available, positions, self._alpha())
            chances = self._randomize(chosen, np.ones((1, len(offered)), bool)) if propensity else chosen
        arms, column = [offered[at] for at in chosen[0]], 0 if positions is None else slice(None)
        return (arms[column], chances[0, column].tolist()) if propensity else arms[column]

    def update(self, context: Any, arm: Hashable, reward: float) -> None:
        """Learn from the reward that an arm earned in a context. The round itself is not remembered."""
        with _LOCK:
            n_rounds = 0
            if self._plain_length and (vector := as_vector(context)) is not None:
                n_rounds = self.regressions_.add_one(vector, self._plain_length, arm, reward)
            if not n_rounds:  # Encode the context, add the arm, or name the fault.
                vector, reward = self._encode_one(context), as_rewards([reward])[0]
                self.regressions_.place(arm)
                n_rounds = self.regressions_.add_one(vector, len(vector), arm, reward)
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
        _, arms, chances = self._choose_rows(contexts, available, True, positions, propensity)
        return (self._names(arms), chances) if propensity else self._names(arms)

    def predict(self, contexts: Any, available: Any = None, positions: int | None = None) -> np.ndarray:
        """Like `choose_many`, without exploring: return the arms with the highest expected reward."""
        return self._names(self._choose_rows(contexts, available, False, positions, False)[1])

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
        n_positions = 1 if positions is None else positions
        with _LOCK:
            matrix, arms, chances = self._choose_rows(contexts, available, explore, n_positions, propensity)
            expected = np.column_stack([self.regressions_.expected(matrix, one) for one in arms.T])
        filled = rows, slots = np.nonzero(arms >= 0)
        columns = {"position": slots + 1} if positions else {}
        columns |= {"arm": as_ids(self.arms_)[arms[filled]].array, "expected_reward": expected[filled]}
        return pd.DataFrame(columns | ({"propensity": chances[filled]} if propensity else {}), rows)

    def update_many(self, contexts: Any, arms: Any, rewards: ArrayLike, times: Any = None) -> None:
        """Learn from many rewards, as `update` would from each. `times` help to know the rounds again."""
        log = Log(contexts, arms, rewards, times=times)
        with _LOCK:
            matrix = self.encode(log.contexts if contexts is None else contexts, for_kernels=True)
            self._learning().learn(matrix, self.regressions_.locate(log.arms), log.rewards)
            self.history_.add(replace(log, contexts=self.encoder_.select(log.contexts)))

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
        learning = Learning(state, self.half_life, self.regularization, False, self.n_jobs)
        error = learning.fit(encoder.encode(log.contexts), places, log.rewards)
        with _LOCK:  # Only now, so that a log that is refused erases nothing.
            self._start(state, encoder)
            self.validation_score_ = -error
            self.noise_ = float(np.sqrt(error)) if error > 0 else float(log.rewards.std()) or 1.0
            self.history_.add(replace(log, contexts=encoder.select(log.contexts)))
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

    def encode(self, contexts: Any, for_kernels: bool = False) -> np.ndarray:
        """Return the vectors that the regressions see, one row per context."""
        with _LOCK:
            self._check_fitted()
            matrix = self.encoder_.encode(contexts, for_kernels)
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
        """The keys of the remembered rounds."""
        return np.array(self.history_.keys if hasattr(self, "history_") else (), np.uint64)

    @row_keys_.setter
    def row_keys_(self, keys: Keys) -> None:
        self.history_.keys = array("Q", keys.tobytes())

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
            raise InputError(f"Arms must be unique: {examples(arms[arms.duplicated()])} repeat.")
        state = Regressions(prior=Prior(deviation=(self.regularization or 1) ** -0.5, learned=learns_prior))
        state.locate(arms)
        if self.arm_features is not None:
            encode_arms(state, merge_arm_features(self.arm_features))
        return state

    def _start(self, regressions: Regressions, encoder: ContextEncoder) -> None:
        self.regressions_, self.encoder_, self._plain_length = regressions, encoder, 0
        self.history_, self.noise_, self.validation_score_ = History(), 1.0, np.nan

    def _check_fitted(self) -> None:
        """A bandit can choose, and be saved, before it has seen anything. It starts here."""
        if not hasattr(self, "regressions_"):
            learns = self.arm_features is not None or (self.alpha is None and self.regularization is None)
            self._start(self._new_regressions(learns), ContextEncoder(intercept=learns))

    def _learning(self) -> Learning:
        online = self.encoder_.standardizer is None
        return Learning(self.regressions_, self.half_life, self.regularization, online, self.n_jobs)

    def _alpha(self) -> float:
        """Return `alpha` as the kernels take it."""
        if self.alpha is None:
            return kernels.AUTOMATIC
        check_number("alpha", self.alpha, at_least=0, below=1e9)
        return float(self.alpha) * getattr(self, "noise_", 1.0)

    def _choose_rows(
        self, contexts: Any, available: Any, explore: bool, positions: int | None, propensity: bool
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the encoded contexts, the arms' places, and their propensities if those are asked for."""
        with _LOCK:
            matrix, alpha = self.encode(contexts), self._alpha() if explore else 0.0
            mask = offer_mask(self.regressions_, available, len(matrix))
            chosen = choose_rows(self.regressions_, matrix, mask, positions, alpha, self.n_jobs)
            chances = self._randomize(chosen, mask) if propensity else chosen
        columns = 0 if positions is None else slice((chosen >= 0).any(axis=0).sum() or 1)
        return matrix, chosen[:, columns], chances[:, columns]

    def _names(self, places: np.ndarray) -> np.ndarray:
        names = as_ids(self.arms_).to_numpy()[places]
        return names if (places >= 0).all() else np.where(places >= 0, names, np.array(None))

    def _randomize(self, chosen: np.ndarray, mask: np.ndarray) -> np.ndarray:
        check_number("epsilon", self.epsilon, at_least=0, at_most=1)
        if not hasattr(self, "_random"):
            self._random = np.random.default_rng(resolve_seed(self.random_state))
        return randomize(chosen, mask, self.epsilon, self._random)

    def _encode_one(self, context: Any) -> np.ndarray:
        self._check_fitted()
        vector = as_vector(context) if self._plain_length else None
        if vector is None or not kernels.fits(vector, self._plain_length):
            vector = self.encoder_.encode_one(context)
            self._grow()
        return vector

    def _grow(self) -> None:
        """Give the regressions the features that the encoder has gained."""
        if n_new := self.encoder_.size - len(self.regressions_.roots):
            self.regressions_.add_features(n_new)
        self._plain_length = len(self.encoder_.numbers) if self.encoder_.plain else 0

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
