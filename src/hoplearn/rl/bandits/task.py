"""Learning a bandit from the earlier part of a log, and valuing its policy on the later part."""

import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from hoplearn.core.errors import InputError
from hoplearn.core.memory import require_memory
from hoplearn.core.notes import collect_notes, note
from hoplearn.core.report import LeadingCases, Predictions, Report
from hoplearn.core.wording import count, examples
from hoplearn.evaluation import protocol
from hoplearn.evaluation.comparison import Comparison, compare
from hoplearn.evaluation.dataset import Dataset
from hoplearn.evaluation.keys import Keys
from hoplearn.evaluation.splits import Split, split_by_time
from hoplearn.evaluation.task import Task
from hoplearn.graph import names
from hoplearn.graph.ids import as_ids, locate
from hoplearn.rl.bandits import off_policy
from hoplearn.rl.bandits.choosing import best_available, offer_mask
from hoplearn.rl.bandits.history import round_keys
from hoplearn.rl.bandits.linucb import LinUCB
from hoplearn.rl.bandits.log import Log
from hoplearn.rl.bandits.regressions import Regressions

_MIN_ROUNDS = 10
# With less than this, a note says that the evidence is thin.
_MIN_EFFECTIVE_ROUNDS, _MIN_REWARDS = 100, 10
# An arm that is absent from a log, although its earlier share predicts this many showings, was withdrawn.
_MIN_MISSED_SHOWINGS = 7


@dataclass(frozen=True)
class Rounds(Dataset):
    """A log as the protocol's rows.

    Attributes
    ----------
    lowest, highest
        The limits of the rewards, in the whole log.
    may_be_seen
        Whether the bandit has learned from rounds that it would not recognise among these.
    """

    per_row = ("log", "round_keys")
    ordered = True

    log: Log
    round_keys: Keys
    lowest: float
    highest: float
    may_be_seen: bool

    def keys(self) -> Keys:
        return self.round_keys


@dataclass(kw_only=True)
class PolicyPredictions(Predictions):
    """Each policy's evidence, by one `method`. `shares` tells how often each policy shows each arm."""

    method: str
    shares: pd.DataFrame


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

    def dataset(
        self,
        model: LinUCB,
        contexts: Any,
        arms: ArrayLike | None = None,
        rewards: ArrayLike | None = None,
        split: ArrayLike | None = None,
        **more_data: Any,
    ) -> Rounds:
        """Take a `Log`, or the arguments of one."""
        if isinstance(contexts, Log) != (arms is None and rewards is None and not more_data):
            raise InputError("A bandit is scored on a log. Give a Log, or contexts, arms and rewards.")
        log = contexts if isinstance(contexts, Log) else Log(contexts, arms, rewards, **more_data)
        if not len(log):
            raise InputError("The log is empty.")
        log = (log if split is None else replace(log, split=split)).without_wild()
        fitted, n_unknown = model.__sklearn_is_fitted__(), 0
        if not fitted and len(log) >= _MIN_ROUNDS and not np.ptp(log.rewards):
            raise InputError(
                f"Every reward is {log.rewards[0]:g}, so no arm is better than another. Check which column "
                "holds the reward, and that the log has the rounds without one too."
            )
        log = _with_known_context(log, model) if fitted else log
        keys = round_keys(log)
        if fitted:
            repeated = model.history_.repeated_start(log)
            keys[: len(repeated), -1] = repeated
            n_unknown = int(model.counts_.sum()) - model.history_.n_rounds - len(repeated)
        if n_unknown:
            note(
                f"This bandit has learned from {count(n_unknown, 'round')} that it cannot recognise. If this "
                "log holds them, the value is too optimistic, and learning from it counts them twice."
            )
        rewards = np.array([0.0, 1.0]) if np.isin(log.rewards, (0, 1)).all() else log.rewards
        lowest, highest = float(rewards.min()) + 0, float(rewards.max()) + 0  # Adding 0 turns -0 into 0.
        return Rounds(log, keys, lowest, highest, n_unknown > 0, marks=log.split, columns=log.columns)

    def split(self, data: Rounds) -> list[Split]:
        if self.folds is not None:
            raise InputError("A log is split by time, so it has no folds. Set test_share instead.")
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
        allowed = offer_mask(regressions, _available(regressions, log, arms), len(log))
        if not (offered := allowed[rows, arms]).all():
            raise InputError(f"The arm {log.arms[offered.argmin()]!r} was shown where it was not available.")
        require_memory(40 * allowed.size, "Evaluating the policy", "Use a shorter log, or fewer arms.")
        method, propensities = off_policy.choose_method(log.propensities, contexts, arms, allowed)
        expected = contexts @ regressions.weights
        ranking = np.argsort(-expected.mean(axis=0), kind="stable")
        chosen, single = best_available(expected, allowed)[:, 0], ranking[allowed[:, ranking].argmax(axis=1)]
        expected, n_allowed = expected.clip(test.lowest, test.highest, out=expected), allowed.sum(axis=1)
        errors = log.rewards - expected[rows, arms]

        def evidence(chances: np.ndarray, own: np.ndarray) -> np.ndarray:
            if method == "replay":
                return off_policy.replay(chances / propensities, log.rewards)
            return off_policy.doubly_robust(chances / propensities, own, errors)

        baselines = {
            "logging policy": off_policy.replay(np.ones(len(log)), log.rewards),
            "random arm": evidence(1 / n_allowed, expected.sum(axis=1, where=allowed) / n_allowed),
            "best single arm": evidence(single == arms, expected[rows, single]),
        }
        policies = {"best single arm": single, "logging policy": arms, "LinUCB": chosen}
        shown = {name: np.bincount(policy, minlength=allowed.shape[1]) for name, policy in policies.items()}
        own = evidence(chosen == arms, expected[rows, chosen])
        shares = pd.DataFrame(shown, as_ids(regressions.arms)) / len(log)
        return PolicyPredictions(log.rewards, own, baselines, method=method, shares=shares)

    def score(self, model: LinUCB, test: Rounds, predictions: Predictions, title: str) -> Comparison:
        assert isinstance(predictions, PolicyPredictions)
        rewards, own, method = predictions.truth, predictions.model, predictions.method
        rival = max(predictions.baselines.values(), key=lambda evidence: evidence[:, 0].mean())
        metrics = off_policy.value_metrics(test.lowest, test.highest)
        unseen = max(off_policy.unseen_noise(metrics, rewards, evidence) for evidence in (own, rival))
        title = f"{title}, with 95% intervals ({method})"
        report = compare(title, predictions, metrics, "the learned policy", unseen)
        report.margins, report.page.margin = {}, None  # The scores hold their own intervals.
        report.details |= {"method": method, "rows": len(test), "arms": len(predictions.shares)}
        report.details["best_single_arm"] = predictions.shares["best single arm"].nlargest(1).index.item()
        _note_thin_evidence(rewards, own[:, 1])
        if test.may_be_seen and own[:, 0].mean() > rival[:, 0].mean():
            report.verdict = "No winner can be named, as the bandit may have learned from these rounds."
        return report

    def leading_cases(self, model: LinUCB, test: Rounds, predictions: Predictions) -> LeadingCases:
        assert isinstance(predictions, PolicyPredictions)
        shares, weights = predictions.shares, model.coef_.drop(columns="intercept", errors="ignore")
        rewards = pd.Series(test.log.rewards).groupby(locate(shares.index, test.log.arms)).mean()
        table = shares[["LinUCB", "logging policy"]].set_axis(["share chosen", "share in the log"], axis=1)
        table["mean reward in the log"] = rewards.reindex(range(len(table))).to_numpy()
        if weights.size:
            leads, numbers = weights - weights.mean(), list(model.encoder_.numbers)
            signed = leads[numbers].add_prefix("high ").join(-leads[numbers].add_prefix("low "))
            favouring = signed.join(leads.drop(columns=numbers)).idxmax(axis=1)
            table["context that favours it most"] = favouring.where(shares["LinUCB"] > 0, "")
        table = table.sort_values("share chosen", ascending=False, kind="stable").reset_index(names="arm")
        best = shares["best single arm"].idxmax()
        caption = f"The arms that the learned policy chooses most often. The best single arm is {best}."
        return LeadingCases(caption, table)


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


def _with_known_context(log: Log, bandit: LinUCB) -> Log:
    """Keep the context that a bandit uses, so that a round has the keys that it had in training."""
    contexts = copy.copy(bandit.encoder_).select(log.contexts)
    if contexts.shape != log.contexts.shape:
        unused = [name for name in log.contexts if names.key(name) not in map(names.key, contexts)]
        note(f"Context that this bandit does not use: {examples(unused, 8)}.")
    return replace(log, contexts=contexts)


def _available(regressions: Regressions, log: Log, arms: np.ndarray) -> Any:
    """Return the arms on offer. Unless the log lists them, they are all but those that were withdrawn."""
    if log.available is not None:
        return log.available
    due = regressions.counts / max(1, regressions.counts.sum()) * len(log)
    offered = (np.bincount(arms, minlength=len(due)) > 0) | ((due > 0) & (due < _MIN_MISSED_SHOWINGS))
    known = as_ids(regressions.arms)
    if not offered.all():
        note(f"Arms that these rounds never show, taken as not available: {examples(known[~offered], 8)}.")
    return known[offered].tolist()


def _note_thin_evidence(rewards: np.ndarray, weights: np.ndarray) -> None:
    matching = rewards[weights > 0]
    n_rewards = np.count_nonzero(matching)
    if off_policy.effective_sample_size(weights) < _MIN_EFFECTIVE_ROUNDS or n_rewards < _MIN_REWARDS:
        note(
            f"There is little data: {np.count_nonzero(rewards):,} of these rounds have a reward, and "
            f"{n_rewards:,} of the {len(matching):,} that show the policy's arm. "
            "A longer log narrows the intervals."
        )
