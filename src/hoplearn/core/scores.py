"""Held-out scores beside their baselines, and the protocol that produces them."""

from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

Scores = dict[str, float]
Estimator = TypeVar("Estimator")


@dataclass
class Report:
    """What a model scored on data that it did not see.

    Attributes
    ----------
    title
        What was scored, on what: "Node classes, 1,000 held-out nodes".
    metrics
        The model's scores, by snake_case name.
    baselines
        The same scores for each simple alternative.
    parts
        The same scores for parts or variants of the model, such as the model without its graph.
    details
        Counts and other plain facts.
    notes
        Sentences that the reader needs in order to judge the scores.
    data
        Arrays and tables behind the charts. They are not printed.
    """

    title: str
    metrics: Scores
    baselines: dict[str, Scores] = field(default_factory=dict)
    parts: dict[str, Scores] = field(default_factory=dict)
    details: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    data: dict[str, Any] = field(default_factory=dict, repr=False)

    def to_dict(self) -> dict[str, Any]:
        """Return everything but `data`, with the details at the top level."""
        scores = {"metrics": self.metrics, "baselines": self.baselines, "parts": self.parts}
        return {"title": self.title, **self.details, **scores, "notes": self.notes}


class Experiment(Protocol[Estimator]):
    """A task's data with a test part set aside. It can be pickled, so that a search can spread it."""

    def fit(self, model: Estimator) -> Estimator:
        """Train without the test part. The model gains ``validation_score_``, where higher is better."""

    def report(self, model: Estimator) -> Report:
        """Score the model that `fit` returned on the test part, beside the baselines."""

    def finish(self, model: Estimator) -> Estimator:
        """Return the model to keep: refitted on all the data, where the task allows that."""
