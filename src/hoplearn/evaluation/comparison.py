"""Scoring a model beside its baselines, and saying who won."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from hoplearn.core.notes import note
from hoplearn.core.report import OWN, Predictions, Report, Scores
from hoplearn.core.wording import count, examples, metric_name
from hoplearn.evaluation.intervals import Intervals
from hoplearn.evaluation.metrics import MAE, R2, RMSE, Metric
from hoplearn.evaluation.targets import Classes
from hoplearn.graph.ids import locate

_BLOCKS = 20
# With fewer rows, chance alone puts one contender ahead in every row more than 5% of the time.
_MIN_ROWS = 6
# With more predictions than this, a block is large enough to be scored on its own.
_MAX_JACKKNIFE_SIZE = 50_000


@dataclass(kw_only=True)
class Comparison(Report):
    """A report with the predictions behind it, for charts."""

    predictions: Predictions = field(repr=False)


@dataclass(kw_only=True)
class ClassComparison(Comparison):
    """A comparison of classifiers. `classes` names the columns of the predictions."""

    classes: np.ndarray = field(repr=False)

    def labels(self) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's true and predicted class, where it has one class."""
        return self.classes[self.predictions.truth], self.classes[self.predictions.model.argmax(axis=1)]


def compare(
    title: str,
    predictions: Predictions,
    metrics: Sequence[Metric],
    subject: str = "the model",
    extra_margin: float = 0,
) -> Comparison:
    """Score every contender, and give the verdict on the first metric against the best baseline.

    The rows must be in order of time, or in an order that means nothing, such as that of their keys.
    `extra_margin` is noise that the rows cannot show, such as that of rewards too rare to have occurred.

    Examples
    --------
    >>> from hoplearn.evaluation.metrics import MAE
    >>> truth = np.arange(40.0)
    >>> compare("Guesses", Predictions(truth, truth + 1, {"zero": 0 * truth}), [MAE]).verdict
    'In MAE, the model beats the best baseline (zero) by 18.5, more than the noise (margin of error 5.54).'
    """

    def scores(predicted: np.ndarray) -> Scores:
        values = {metric.name: metric.function(predictions.truth, predicted) for metric in metrics}
        return {name: np.asarray(value).item() for name, value in values.items()}  # Counts stay whole.

    report = Comparison(
        title,
        scores(predictions.model),
        baselines={name: scores(predicted) for name, predicted in predictions.baselines.items()},
        parts={name: scores(predicted) for name, predicted in predictions.parts.items()},
        predictions=predictions,
    )
    noise = _Noise(metrics[0], predictions, extra_margin)
    report.verdict, report.page.margin = _verdict(report, noise, subject), noise.of_score
    # The verdict has resampled the model and one baseline, so their margins cost nothing more.
    report.margins = {name: size for name in noise.resampled if not math.isnan(size := noise.of_score(name))}
    return report


def compare_classes(
    title: str, predictions: Predictions, targets: Classes, known: np.ndarray, metrics: Sequence[Metric] = ()
) -> ClassComparison:
    """Like `compare`, for classifiers that were trained on the `known` classes."""
    unknown = (locate(pd.Index(known), targets.classes) < 0) & (targets.counts() > 0)
    if unknown.any():
        rows = count(int(targets.counts()[unknown].sum()), "label")
        note(
            f"Classes not seen in training count as wrong: {examples(targets.classes[unknown])}, with {rows}."
        )
    compared = compare(title, predictions, metrics or targets.metrics())
    report = ClassComparison(**vars(compared), classes=targets.classes)
    report.details["classes"] = len(known)
    return report


def compare_numbers(title: str, predictions: Predictions, intervals: Intervals) -> Comparison:
    """Like `compare`, for regressors. The details say how many true values the 90% intervals held."""
    report = compare(title, predictions, [R2, RMSE, MAE])
    if intervals.errors:
        _, lower, upper = intervals.around(predictions.model).to_numpy().T
        coverage = float(np.mean((lower <= predictions.truth) & (predictions.truth <= upper)))
        report.details["coverage"] = coverage
        note(f"The 90% intervals contain {coverage:.1%} of the true values.")
    return report


@dataclass
class _Noise:
    """Half-widths of 95% intervals, from the luck of the test rows. They are NaN for too few rows.

    The rows are cut into blocks of neighbours, which allows for dependence in time, and each block is left
    out in turn (the block jackknife of Künsch, 1989). Many rows take the cheaper method of batch means.
    """

    metric: Metric
    predictions: Predictions
    extra_margin: float = 0
    resampled: dict[str, np.ndarray] = field(default_factory=dict)

    def of_score(self, name: str) -> float:
        """Return the margin of one contender's score."""
        return self._margin(self._scores(name)) if name in self._contenders else math.nan

    def of_lead(self, rival: str) -> float:
        """Return the margin of the model's lead. Both have the same rows, so their shared luck cancels."""
        return self._margin(self._scores(OWN) - self._scores(rival))

    @property
    def _contenders(self) -> dict[str, np.ndarray]:
        return self.predictions.parts | self.predictions.baselines | {OWN: self.predictions.model}

    @property
    def _is_jackknife(self) -> bool:
        return self.predictions.truth.size <= _MAX_JACKKNIFE_SIZE

    def _scores(self, name: str) -> np.ndarray:
        if name not in self.resampled:
            truth, rows = self.predictions.truth, np.arange(len(self.predictions.truth))
            said = self._contenders[name]
            blocks = np.array_split(rows, min(_BLOCKS, len(rows))) if len(rows) >= _MIN_ROWS else []
            samples = (np.delete(rows, block) if self._is_jackknife else block for block in blocks)
            self.resampled[name] = np.array([self.metric.function(truth[at], said[at]) for at in samples])
        return self.resampled[name]

    def _margin(self, scores: np.ndarray) -> float:
        scores = scores[np.isfinite(scores)]
        if (size := len(scores)) < 2:
            return math.nan
        standard_error = scores.std(ddof=1) / math.sqrt(size) * (size - 1 if self._is_jackknife else 1)
        return float(stdtrit(size - 1, 0.975) * standard_error + self.extra_margin)


def _verdict(report: Comparison, noise: _Noise, subject: str) -> str:
    metric = noise.metric
    sign, measure = 1 if metric.higher_is_better else -1, metric_name(metric.name)
    own = report.metrics[metric.name]
    leads = {name: sign * (own - scores[metric.name]) for name, scores in report.baselines.items()}
    leads = {name: lead for name, lead in leads.items() if not math.isnan(lead)}
    if not leads:
        return f"No winner can be named, as these rows give no {measure} to compare."
    name = min(leads, key=leads.__getitem__)
    rival = f"the best baseline ({name})"
    return describe_lead(measure, subject, rival, own, leads[name], lambda: noise.of_lead(name))


def describe_lead(
    measure: str, subject: str, rival: str, own: float, lead: float, margin_of: Callable[[], float]
) -> str:
    """Say who is ahead, and whether by more than the noise. `own` is the subject's score."""
    if abs(lead) <= 1e-9 * abs(own) < math.inf:
        return f"In {measure}, {subject} ties with {rival}, so any difference is within noise."
    winner, loser = (subject, rival) if lead > 0 else (rival, subject)
    margin = margin_of()
    if abs(lead) > margin:
        ending = f"beats {loser} by {_size(lead)}, more than the noise (margin of error {_size(margin)})"
    elif math.isnan(margin):
        ending = f"leads {loser} by {_size(lead)}, but there is too little data to tell that from noise"
    else:
        ending = f"leads {loser} by {_size(lead)}, within the noise (margin of error {_size(margin)})"
    return f"In {measure}, {winner} {ending}."


def _size(difference: float) -> str:
    size = round(abs(difference), 12)
    return f"{size:,.0f}" if size >= 100 else f"{size:.3g}"
