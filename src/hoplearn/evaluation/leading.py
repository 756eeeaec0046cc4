"""Choosing the test rows that a report's page lists.

Each table is indexed by the rows' positions, so that a task can add their ids and reasons. Mistakes are
listed beside right answers, since a list of successes alone would mislead.
"""

import numpy as np
import pandas as pd

from hoplearn.core.report import MAX_CASES, LeadingCases, Predictions
from hoplearn.evaluation.ranking import risk


def class_cases(
    predictions: Predictions,
    classes: np.ndarray,
    unit: str,
    chosen: np.ndarray | None = None,
    common: int | None = None,
) -> LeadingCases:
    """Return the surest answers, right and wrong or, beside a `common` class, the riskiest rows.

    `chosen` has the position of each row's predicted class. By default it is the likeliest.
    """
    truth, said = predictions.truth, predictions.model
    if truth.ndim == 2:
        return _multilabel_cases(truth, said, classes, unit)
    chosen = said.argmax(axis=1) if chosen is None else chosen
    table = pd.DataFrame({"predicted": classes[chosen], "actual": classes[truth]})
    table["result"] = np.where(chosen == truth, "right", "wrong")
    if common is not None:
        table.insert(0, "risk", risk(said, common))
        caption = f"The scored {unit} with the highest risk. The risk is the probability of a rare class."
        return LeadingCases(caption, table.nlargest(MAX_CASES, "risk"))
    table.insert(0, "probability", said[np.arange(len(said)), chosen])
    table = table.sort_values("probability", ascending=False, kind="stable")
    turns = table.groupby(["result", "predicted"], sort=False).cumcount()  # So that every class is listed.
    kept = table.iloc[turns.argsort(kind="stable")].groupby("result").head(MAX_CASES // 2)
    caption = f"The scored {unit} with the highest confidence: correct answers first, then mistakes."
    return LeadingCases(caption, kept.sort_values(["result", "probability"], ascending=[True, False]))


def number_cases(predictions: Predictions, unit: str) -> LeadingCases:
    """Return the highest predictions, and then the largest errors."""
    table = pd.DataFrame({"predicted": predictions.model.ravel(), "actual": predictions.truth.ravel()})
    table["error"] = table["predicted"] - table["actual"]
    highest = table["predicted"].nlargest(MAX_CASES // 2).index
    worst = table["error"].drop(highest).abs().nlargest(MAX_CASES // 2).index
    caption = f"The scored {unit} with the highest predictions, and then the others with the largest errors."
    return LeadingCases(caption, table.loc[highest.append(worst)])


def _multilabel_cases(truth: np.ndarray, flags: np.ndarray, classes: np.ndarray, unit: str) -> LeadingCases:
    counts = pd.DataFrame({"found": (truth & flags).sum(axis=1), "mistakes": (truth != flags).sum(axis=1)})
    best = (counts["found"] - counts["mistakes"]).nlargest(MAX_CASES // 2).index
    table = counts.loc[best.append(counts["mistakes"].drop(best).nlargest(MAX_CASES // 2).index)]
    for name, marks in (("actual", truth), ("predicted", flags)):
        table.insert(0, name, [classes[marks[row]].tolist() for row in table.index])
    caption = f"The scored {unit} with the most classes found, and then the others with the most mistakes."
    return LeadingCases(caption, table)
