"""Held-out scores beside their baselines."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from hoplearn.core.files import PathLike
from hoplearn.core.names import resolve
from hoplearn.core.packing import record

if TYPE_CHECKING:
    import altair as alt

Scores = dict[str, float]

#: The model's name among the contenders.
OWN = "hoplearn"
#: The most leading cases that a page lists.
MAX_CASES = 100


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


class LeadingCases(NamedTuple):
    """A table for a report's page, and a sentence that says which rows these are.

    The page shows the columns, and not the index, of the first `MAX_CASES` rows. A cell may hold a list.
    """

    caption: str
    rows: pd.DataFrame


@dataclass
class PageSources:
    """What a report's page needs beyond the report. The functions are called only when it is written.

    Attributes
    ----------
    model
        The model that was scored.
    chart
        By default the ``report_chart`` of the model's task.
    margin
        Returns the entry of `Report.margins` for any contender's name.
    settings
        Shown after the model's parameters.
    """

    model: object = None
    chart: Callable[[], "alt.TopLevelMixin"] | None = None
    cases: Callable[[], LeadingCases | None] | None = None
    margin: Callable[[str], float] | None = None
    settings: dict[str, object] = field(default_factory=dict)

    def __reduce__(self) -> tuple[type, tuple[()]]:
        """Leave all this out of a pickled report, as functions cannot be pickled."""
        return PageSources, ()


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
    margins
        The half-width of a 95% interval for the main score of the model and of the best baseline, by name.
    split
        A few sentences on which rows were trained on and which were scored.
    page
        What `save` needs for its charts and leading cases. No model file holds it.
    """

    title: str
    metrics: Scores
    baselines: dict[str, Scores] = field(default_factory=dict)
    parts: dict[str, Scores] = field(default_factory=dict)
    details: dict[str, object] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    verdict: str = ""
    margins: Scores = field(default_factory=dict)
    split: str = ""
    page: PageSources = field(default_factory=PageSources, repr=False, compare=False)

    def to_dict(self) -> dict[str, object]:
        """Return what ``--json`` prints, with the details at the top level."""
        scores = {"metrics": self.metrics, "baselines": self.baselines, "parts": self.parts}
        words = {"split": self.split, "notes": self.notes, "verdict": self.verdict}
        return {"title": self.title, **self.details, **scores, "margins": self.margins, **words}

    def put_notes_first(self, notes: Sequence[str]) -> None:
        """Add notes before those that the report has, without repeating any."""
        self.notes = list(dict.fromkeys([*notes, *self.notes]))

    def summary(self) -> "Report":
        """Return a copy without the rows that a subclass keeps for its charts. Model files hold this."""
        scores = self.metrics, self.baselines, self.parts
        return Report(
            self.title, *scores, dict(self.details), list(self.notes), self.verdict, self.margins, self.split
        )

    def save(self, path: PathLike) -> None:
        """Write one HTML page with the verdict, the scores, charts and leading cases. It needs no network."""
        resolve("charts.page:save_page")(self, path)

    def _repr_html_(self) -> str:
        return resolve("charts.page:report_display")(self)
