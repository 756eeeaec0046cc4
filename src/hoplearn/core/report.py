"""Held-out scores beside their baselines."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from hoplearn.core.packing import record

Scores = dict[str, float]


@dataclass
class Predictions:
    """The truth about some test rows, and what each contender said. Rows run along every first axis.

    Attributes
    ----------
    model
        The model's predictions.
    baselines
        Those of each simple alternative.
    parts
        Those of parts or ablations of the model, such as the model without its graph.
    """

    truth: np.ndarray
    model: np.ndarray
    baselines: dict[str, np.ndarray]
    parts: dict[str, np.ndarray] = field(default_factory=dict)

    @staticmethod
    def concatenate(folds: Sequence["Predictions"]) -> "Predictions":
        """Pool the folds, for the contenders that are in all of them."""

        def pooled(groups: list[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
            names = [name for name in groups[0] if all(name in group for group in groups)]
            return {name: np.concatenate([group[name] for group in groups]) for name in names}

        return Predictions(
            np.concatenate([fold.truth for fold in folds]),
            np.concatenate([fold.model for fold in folds]),
            pooled([fold.baselines for fold in folds]),
            pooled([fold.parts for fold in folds]),
        )


@record("report")
@dataclass
class Report:
    """What a model scored on data that it did not see.

    Attributes
    ----------
    title
        What was scored, on what: "Node classes, 1,000 held-out nodes".
    metrics
        The model's scores, by snake_case name. The first is the main one.
    baselines
        The same scores for each simple alternative.
    parts
        The same scores for parts or ablations of the model.
    details
        Counts and other facts that JSON can hold.
    notes
        What was left out or assumed, and whatever else the reader needs in order to judge the scores.
    verdict
        One sentence: who won, and whether the difference is within noise.
    """

    title: str
    metrics: Scores
    baselines: dict[str, Scores] = field(default_factory=dict)
    parts: dict[str, Scores] = field(default_factory=dict)
    details: dict[str, object] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    verdict: str = ""

    def to_dict(self) -> dict[str, object]:
        """Return what ``--json`` prints, with the details at the top level."""
        scores = {"metrics": self.metrics, "baselines": self.baselines, "parts": self.parts}
        return {"title": self.title, **self.details, **scores, "notes": self.notes, "verdict": self.verdict}

    def summary(self) -> "Report":
        """Return a copy without the rows that a subclass keeps for its charts. Model files hold this."""
        scores = self.metrics, self.baselines, self.parts
        return Report(self.title, *scores, dict(self.details), list(self.notes), self.verdict)
