"""Keeping a model's held-out scores with it, since a refit on all the data leaves none to score on."""

from typing import Any

from hoplearn.core.errors import InputError
from hoplearn.core.report import Report


def remember(model: Any, report: Report) -> Report:
    """Store a report, without its arrays, as the model's ``held_out_``; return it."""
    model.held_out_ = {name: getattr(report, name) for name in ("title", "metrics", "baselines", "parts")}
    return report


def remembered(model: Any, reason: str = "") -> Report:
    """Return the stored report. `reason` says why the data given could not be scored."""
    if model.held_out_ is None:
        raise InputError(
            f"{reason or 'This model holds no scores.'} Give labelled data that it has not seen."
        )
    return Report(
        **model.held_out_, notes=[f"{reason} These scores are from training, before the refit.".strip()]
    )
