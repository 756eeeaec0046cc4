"""Learning a bandit from the earlier part of a log, and valuing its policy on the later part."""

import copy
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from hoplearn.core.errors import InputError, check_number
from hoplearn.core.memory import require_memory
from hoplearn.core.report import Report
from hoplearn.graph.ids import as_ids, locate
from hoplearn.rl.bandits.batches import allowed_arms, best_columns, checksum
from hoplearn.rl.bandits.linucb import LinUCB
from hoplearn.rl.bandits.off_policy import (
    Estimate,
    could_be_propensities,
    estimate_value,
    guess_propensities,
    looks_uniform,
)
from hoplearn.rl.bandits.reading import Log

_FEWEST_ROWS = 10
_FEW_EFFECTIVE_ROWS = 100
_FEW_REWARDS = 10


class BanditExperiment:
    """A log cut in time. The last `test_share` of its rows is used for nothing but the report."""

    def __init__(self, log: Log, test_share: float = 0.3) -> None:
        check_number("test_share (--test-share)", test_share, above=0, below=1)
        cut = round(len(log) * (1 - test_share))
        if len(log) < _FEWEST_ROWS or not 0 < cut < len(log):
            raise InputError(
                f"A log of {len(log):,} rows is too short to learn from one part and test on another."
            )
        self.log, self.earlier, self.later = log, log[:cut], log[cut:]

    def fit(self, model: LinUCB) -> LinUCB:
        """Learn from the earlier part."""
        return model.fit(self.earlier.contexts, self.earlier.arms, self.earlier.rewards)

    def report(self, model: LinUCB) -> Report:
        """Estimate the policy's value on the later part."""
        return evaluate_policy(model, self.later, self.earlier)

    def finish(self, model: LinUCB) -> LinUCB:
        """Learn from the whole log."""
        return model.fit(self.log.contexts, self.log.arms, self.log.rewards)


def unseen_rows(bandit: LinUCB, log: Log) -> Log:
    """Return a log without the rows at its start that the bandit has learned from."""
    for rows, known in getattr(bandit, "logs_", []):
        if rows <= len(log) and checksum(log.arms[:rows], log.rewards[:rows]) == known:
            log = log[rows:]
    return log


def evaluate_policy(bandit: LinUCB, log: Log, earlier: Log | None = None) -> Report:
    """Estimate what a bandit's best guesses would have earned on a log that it has not learned from.

    With propensities the estimate is doubly robust; for a uniformly random log it is by replay. The
    baselines are the logging policy, a random arm, and the single arm that did best in `earlier` (or,
    without that, the one of which the bandit expects most).
    """
    if not len(log):
        raise InputError("The log is empty.")
    bandit, unseen = copy.deepcopy(bandit), unseen_rows(bandit, log)
    known, log = len(log) - len(unseen), unseen or log
    bandit.add_arms(log.arms.unique())
    contexts = bandit.encode(log.contexts)
    allowed = _allowed(bandit, log)
    arms, names = locate(as_ids(bandit.arms_), log.arms), as_ids(bandit.arms_)
    require_memory(40 * allowed.size, "Valuing the policy", "Use a shorter log, or fewer arms.")
    rows = np.arange(len(log))
    if not (offered := allowed[rows, arms]).all():
        raise InputError(f"The arm {log.arms[offered.argmin()]!r} was shown where it was not available.")
    method, propensities, notes = _propensities(log, contexts, arms, allowed)
    expected = contexts @ bandit.coef_.to_numpy().T
    seen = log.rewards if earlier is None else np.append(earlier.rewards, log.rewards)
    limits = (0.0, 1.0) if np.isin(seen, (0, 1)).all() else (float(seen.min()), float(seen.max()))
    modelled = expected.clip(*limits)

    def value(chances: np.ndarray, own: np.ndarray) -> Estimate:
        model = None if method == "replay" else (own, modelled[rows, arms])
        return estimate_value(chances / propensities, log.rewards, limits, model)

    def value_of(chosen: np.ndarray) -> Estimate:
        return value(chosen == arms, modelled[rows, chosen])

    chosen = best_columns(expected, allowed)
    means = expected.mean(axis=0) if earlier is None else _mean_rewards(names, earlier)
    single = best_columns(np.broadcast_to(means, allowed.shape), allowed)
    choices = allowed.sum(axis=1)
    policy = value_of(chosen)
    baselines = {
        "logging policy": estimate_value(np.ones(len(log)), log.rewards, limits),
        "random arm": value(1 / choices, (modelled * allowed).sum(axis=1) / choices),
        "best single arm": value_of(single),
    }
    if unseen:
        notes += [f"The first {known:,} rows were left out: the bandit has learned from them."] * bool(known)
        notes += _verdict(policy, baselines, log.rewards, log.rewards[chosen == arms])
    else:
        notes.append(
            "The bandit has learned from these very rows, so its value is overstated. Use a later log."
        )
    shares = {"logging policy": arms, "LinUCB": chosen}
    return Report(
        f"Mean reward on {len(log):,} {'later rows' if earlier else 'rows'}, with 95% intervals ({method})",
        asdict(policy),
        {name: asdict(estimate) for name, estimate in baselines.items()},
        details={
            "method": method,
            "rows": len(log),
            "arms": len(names),
            "best_single_arm": names[np.bincount(single).argmax()],
        },
        notes=notes,
        data={
            "shares": pd.DataFrame(
                {name: np.bincount(one, minlength=len(names)) / len(log) for name, one in shares.items()},
                names,
            )
        },
    )


def _allowed(bandit: LinUCB, log: Log) -> np.ndarray:
    """Return the arms on offer in each row. Unless the log lists them, they are all but those withdrawn."""

    def positions(arms: pd.Index) -> np.ndarray:
        bandit.add_arms(arms.unique())
        return locate(as_ids(bandit.arms_), arms)

    available: Any = log.available
    if available is None:
        names = as_ids(bandit.arms_)
        # An arm that is absent, although its earlier share predicts many showings, has been withdrawn.
        due = bandit.counts_ / max(1, bandit.counts_.sum()) * len(log)
        available = names[(locate(log.arms.unique(), names) >= 0) | ((due > 0) & (due < 7))].tolist()
    return allowed_arms(available, len(log), positions, lambda: len(bandit.arms_))


def _propensities(
    log: Log, contexts: np.ndarray, arms: np.ndarray, allowed: np.ndarray
) -> tuple[str, np.ndarray, list[str]]:
    lack = "The log has no propensities"
    if log.propensities is not None:
        if could_be_propensities(log.propensities, arms):
            return "doubly robust", log.propensities, []
        lack = "The log's propensities are too low for how often its arms were shown, and were set aside"
    if looks_uniform(contexts, arms, allowed):
        return "replay", 1 / allowed.sum(axis=1), [f"{lack}. Its arms look uniformly random."]
    warning = (
        f"{lack}. Its arms are not uniformly random, so their chances were estimated from the contexts. "
        "If anything else decided what was shown, the values are biased, and the intervals do not show it."
    )
    return "doubly robust, estimated propensities", guess_propensities(contexts, arms, allowed), [warning]


def _mean_rewards(names: pd.Index, log: Log) -> np.ndarray:
    """Return each arm's mean reward, weighted so that the contexts in which it was shown do not favour it."""
    arms = locate(names, log.arms)
    weights = np.ones(len(log)) if log.propensities is None else 1 / log.propensities
    totals, counts = (np.bincount(arms, weights * values, len(names)) for values in (log.rewards, 1))
    return np.where(counts > 0, totals / np.maximum(counts, 1e-300), log.rewards.min())


def _verdict(
    policy: Estimate, baselines: dict[str, Estimate], rewards: np.ndarray, matched: np.ndarray
) -> list[str]:
    name, rival = max(baselines.items(), key=lambda item: item[1].value)
    if policy.low > rival.high:
        notes = ["The learned policy beats every baseline."]
    elif rival.low > policy.high:
        notes = [f"The {name} beats the learned policy."]
    elif np.isclose(policy.value, rival.value, rtol=1e-9, atol=0):
        notes = [f"The learned policy does the same as the {name}."]
    else:
        order = "above" if rival.value > policy.value else "below"
        notes = [f"The {name} is estimated {order} the learned policy, but their intervals overlap."]
    earned = int(np.count_nonzero(matched))
    if policy.effective_sample_size < _FEW_EFFECTIVE_ROWS or earned < _FEW_REWARDS:
        notes.append(
            f"The evidence is thin: {np.count_nonzero(rewards):,} of these rows have a reward, and "
            f"{earned:,} of the {len(matched):,} that show the policy's arm. "
            "A longer log narrows the intervals."
        )
    return notes
