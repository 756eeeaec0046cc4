"""What the applications' experiments share: the user's split, the refit, and which rows are fair to score."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import clone

from hoplearn.core.errors import InputError
from hoplearn.core.progress import announce
from hoplearn.core.report import Report
from hoplearn.core.wording import examples
from hoplearn.gcn.held_out import remembered

_PARTS = ("train", "validation", "test")


def marked_rows(split: Any, count: int) -> list[np.ndarray]:
    """Return which rows are for training, validation and testing. Without a split, all are for training."""
    parts = np.full(count, "train") if split is None else np.asarray(split, str)
    if parts.shape != (count,):
        raise InputError(f"There are {count:,} rows, and a split of shape {parts.shape}. Give one part each.")
    if len(strange := np.setdiff1d(parts, [*_PARTS, "none"])):
        raise InputError(f"The split holds {examples(strange)}. Use train, validation, test or none.")
    return [parts == part for part in _PARTS]


def refitted(model: Any, *data: Any, **more_data: Any) -> Any:
    """Return a copy of a model that is fitted on all the data, and keeps the model's held-out scores."""
    announce("Refitting with the held-out data", model.verbose)
    copy = clone(model).fit(*data, **more_data)
    copy.held_out_ = model.held_out_
    return copy


def score_unseen(
    model: Any, score: Callable[[np.ndarray, str], Report], seen: np.ndarray, split: Any, what: str
) -> Report:
    """Return ``score(rows, what)`` for the rows marked as test, else for those not `seen` in training.

    Where every row was seen, the scores from training take their place if the model holds them.
    """
    test = marked_rows(split, len(seen))[2]
    chosen = test if test.any() else np.ones(len(seen), bool)
    if not chosen.any():
        raise InputError(f"There are no {what} to score.")
    if seen[chosen].all() and model.held_out_ is not None:
        return remembered(model, f"The model was trained on all {chosen.sum():,} of these {what}.")
    if test.any() or seen.all():
        return flag_seen(score(chosen, f"held-out {what}" if test.any() else what), seen[chosen], what)
    report = score(~seen, what)
    if seen.any():
        report.notes.append(f"{seen.sum():,} of the {what} were trained on, and are left out.")
    return report


def flag_seen(report: Report, seen: np.ndarray, what: str) -> Report:
    """Say so if some of the rows behind a report were also trained on."""
    if seen.any():
        report.notes.insert(
            0, f"The model has seen {seen.sum():,} of these {what}, so the scores are too good."
        )
    return report
