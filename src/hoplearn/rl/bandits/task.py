"""Learning a bandit from the earlier part of a log, and valuing its policy on the later part."""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from hoplearn.core.errors import InputError
from hoplearn.core.memory import require_memory
from hoplearn.core.notes import collect_notes, note
from hoplearn.core.report import Predictions, Report
from hoplearn.core.wording import examples
from hoplearn.evaluation import protocol
from hoplearn.evaluation.comparison import Comparison, compare
from hoplearn.evaluation.dataset import Dataset, as_marks
from hoplearn.evaluation.keys import Keys, combine, is_known
from hoplearn.evaluation.metrics import Metric
from hoplearn.evaluation.splits import Split, split_by_time
from hoplearn.evaluation.task import Task
from hoplearn.graph.ids import as_ids
from hoplearn.rl.bandits import history
from hoplearn.rl.bandits.kernels import round_keys
from hoplearn.rl.bandits.linucb import LinUCB
from hoplearn.rl.bandits.log import Log
from hoplearn.rl.bandits.off_policy import Estimate, Expected, Limits, choose_method, estimate_value
from hoplearn.rl.bandits.regressions import Regressions
from hoplearn.rl.updates import greedy_actions

_MIN_ROUNDS = 10
# With less than this, a note says that the evidence is thin.
_MIN_EFFECTIVE_ROUNDS, _MIN_REWARDS = 100, 10
# An arm that is absent from a log, although its earlier share predicts this many showings, was withdrawn.
_MIN_MISSED_SHOWINGS = 7

VALUE = Metric("value", lambda rewards, terms: float(terms.mean()))


@dataclass(frozen=True)
class Rounds(Dataset):
    """A log as the protocol's rows. The `limits` are those of the whole log."""

    per_row = ("log", "round_keys")
    ordered = True

    log: Log
    round_keys: Keys
    limits: Limits

    def keys(self) -> Keys:
        return self.round_keys


@dataclass(kw_only=True)
class PolicyPredictions(Predictions):
    """Each policy's terms, with its estimate. `shares` tells how often each arm was and would be shown."""

    method: str
    estimate: Estimate
    baseline_estimates: dict[str, Estimate]
    shares: pd.DataFrame
    best_single_arm: object


@dataclass(frozen=True, kw_only=True)
class BanditTask(Task[LinUCB, Rounds]):
    """A bandit's best guesses, beside the logging policy, a random arm and the best single arm.

    Attributes
    ----------
    test_share
        The share of the log, at its end, on which the value is estimated.
    """

    subject, unit = "Mean reward", "rounds"
    test_share: float = 0.3

    def dataset(self, model: LinUCB, *data: Any, split: ArrayLike | None = None, **more_data: Any) -> Rounds:
        """Take a `Log`, or the arguments of one."""
        log = (
            data[0]
            if len(data) == 1 and isinstance(data[0], Log) and not more_data
            else Log(*data, **more_data)
        )
        if not len(log):
            raise InputError("The log is empty.")
        clicks = np.isin(log.rewards, (0, 1)).all()
        limits = Limits(0.0, 1.0) if clicks else Limits(float(log.rewards.min()), float(log.rewards.max()))
        # A bandit that is still to be trained has seen nothing, and a cut in time keeps its rounds apart.
        keys = _keys(model, log) if model.__sklearn_is_fitted__() else combine(range(len(log)))
        return Rounds(log, keys, limits, marks=as_marks(split, len(log)), columns=log.columns)

    def trained_keys(self, model: LinUCB) -> Keys:
        keys = model.row_keys_
        checksums = np.array([checksum for _, checksum in model.log_checksums_], np.uint64)
        windows = history.in_windows(keys, history.window_size(keys))
        return np.concatenate([windows, model.time_keys_, checksums], axis=None)

    def split(self, data: Rounds) -> list[Split]:
        if self.folds is not None:
            raise InputError("A log is cut in time, so it has no folds. Set test_share instead.")
        split = split_by_time(len(data), self.test_share)
        if len(data) < _MIN_ROUNDS or not len(split.train) or not len(split.test):
            raise InputError(
                f"A log of {len(data):,} rows is too short to learn from one part and test on another."
            )
        return [split]

    def fit(self, model: LinUCB, train: Rounds, validation: Rounds | None) -> LinUCB:
        return model.fit(train.log.contexts, train.log.arms, train.log.rewards, train.log.times)

    def predict(self, model: LinUCB, test: Rounds) -> PolicyPredictions:
        model, log, rows = copy.deepcopy(model), test.log, np.arange(len(test))  # The copy may gain arms.
        contexts, regressions = model.encode(log.contexts), model.regressions_
        arms = regressions.locate(log.arms)
        allowed = regressions.mask(_available(regressions, log, arms), len(log))
        if not (offered := allowed[rows, arms]).all():
            raise InputError(f"The arm {log.arms[offered.argmin()]!r} was shown where it was not available.")
        require_memory(40 * allowed.size, "Valuing the policy", "Use a shorter log, or fewer arms.")
        method, propensities = choose_method(log.propensities, contexts, arms, allowed)
        expected = contexts @ regressions.weights
        chosen = greedy_actions(expected, allowed)
        single = greedy_actions(np.broadcast_to(expected.mean(axis=0), allowed.shape), allowed)
        expected, n_allowed = expected.clip(test.limits.lowest, test.limits.highest), allowed.sum(axis=1)

        def value(chances: np.ndarray, own: np.ndarray) -> Estimate:
            modelled = None if method == "replay" else Expected(own, expected[rows, arms])
            return estimate_value(chances / propensities, log.rewards, test.limits, modelled)

        estimate = value(chosen == arms, expected[rows, chosen])
        baselines = {
            "logging policy": estimate_value(np.ones(len(log)), log.rewards, test.limits),
            "random arm": value(1 / n_allowed, expected.sum(axis=1, where=allowed) / n_allowed),
            "best single arm": value(single == arms, expected[rows, single]),
        }
        _note_thin_evidence(estimate, log.rewards, log.rewards[chosen == arms])
        names, policies = as_ids(regressions.arms), {"logging policy": arms, "LinUCB": chosen}
        shown = {policy: np.bincount(arms, minlength=len(names)) for policy, arms in policies.items()}
        return PolicyPredictions(
            log.rewards,
            estimate.terms,
            {name: baseline.terms for name, baseline in baselines.items()},
            method=method,
            estimate=estimate,
            baseline_estimates=baselines,
            shares=pd.DataFrame(shown, names) / len(log),
            best_single_arm=regressions.arms[np.bincount(single).argmax()],
        )

    def score(self, model: LinUCB, test: Rounds, predictions: Predictions, title: str) -> Comparison:
        assert isinstance(predictions, PolicyPredictions)
        estimate, baselines = predictions.estimate, predictions.baseline_estimates
        rival = max(baselines.values(), key=lambda baseline: baseline.value)
        title = f"{title}, with 95% intervals ({predictions.method})"
        unseen_noise = max(estimate.unseen_noise(), rival.unseen_noise())
        report = compare(title, predictions, [VALUE], "the learned policy", unseen_noise)
        report.metrics = estimate.scores()
        report.baselines = {name: baseline.scores() for name, baseline in baselines.items()}
        report.details |= {
            "method": predictions.method,
            "rows": len(test),
            "arms": len(predictions.shares),
            "best_single_arm": predictions.best_single_arm,
        }
        return report


def evaluate_policy(bandit: LinUCB, log: Log) -> Report:
    """Estimate what a bandit's best guesses would have earned, on the rounds that it has not learned from.

    With propensities the estimate is doubly robust; for a uniformly random log it is by replay. The
    baselines are the logging policy, a random arm, and the single arm of which the bandit expects most.
    This is `hoplearn.evaluate`, except that a bandit is never trained.
    """
    bandit._check_fitted()
    with collect_notes():
        task = BanditTask()
        return protocol.evaluate(task, bandit, task.dataset(bandit, log))


def learn_new_rounds(bandit: LinUCB, rounds: Rounds) -> LinUCB:
    """Update a bandit with those of the rounds that it has not learned from."""
    log = rounds.log[np.flatnonzero(~is_known(rounds.keys(), BanditTask().trained_keys(bandit)))]
    if len(log):
        bandit.update_many(log.contexts, log.arms, log.rewards, log.times)
    return bandit


def _keys(bandit: LinUCB, log: Log) -> Keys:
    """Return the keys by which this bandit may know each round. Note what it cannot know, or does not use."""
    bandit, remembered = copy.deepcopy(bandit), bandit.row_keys_  # The copy may gain arms and features.
    keys = round_keys(bandit.encode(log.contexts), bandit.regressions_.locate(log.arms), log.rewards)
    size = history.window_size(remembered)
    columns = [history.in_windows(keys, size)]
    if log.times is not None and len(bandit.time_keys_):
        columns.append(history.with_times(keys, log.times))
    if bandit.log_checksums_:
        columns.append(history.checksum_keys(log, bandit.log_checksums_))
    known = len(remembered) if size is not None else len(bandit.time_keys_) if log.times is not None else 0
    if (unknown := int(bandit.counts_.sum()) - known) > 0:
        note(
            f"This bandit cannot always tell whether a log holds {unknown:,} of the rounds that it learned "
            "from. If this one does, the value is too good."
        )
    if unused := bandit.encoder_.unused(log.contexts):
        note(f"Context that this bandit does not use: {examples(unused, 8)}.")
    return np.column_stack(columns)


def _available(regressions: Regressions, log: Log, arms: np.ndarray) -> Any:
    """Return the arms on offer. Unless the log lists them, they are all but those that were withdrawn."""
    if log.available is not None:
        return log.available
    due = regressions.counts / max(1, regressions.counts.sum()) * len(log)
    offered = (np.bincount(arms, minlength=len(due)) > 0) | ((due > 0) & (due < _MIN_MISSED_SHOWINGS))
    names = as_ids(regressions.arms)
    if not offered.all():
        note(f"Arms that these rounds never show, taken as not on offer: {examples(names[~offered], 8)}.")
    return names[offered].tolist()


def _note_thin_evidence(estimate: Estimate, rewards: np.ndarray, matching: np.ndarray) -> None:
    if estimate.effective_sample_size < _MIN_EFFECTIVE_ROUNDS or np.count_nonzero(matching) < _MIN_REWARDS:
        note(
            f"The evidence is thin: {np.count_nonzero(rewards):,} of these rounds have a reward, and "
            f"{np.count_nonzero(matching):,} of the {len(matching):,} that show the policy's arm. "
            "A longer log narrows the intervals."
        )
