"""How well scores put one class first: ROC, precision-recall and lift curves."""

from collections.abc import Mapping
from typing import NamedTuple

import altair as alt
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.metrics import roc_curve

from hoplearn.charts.naming import heading
from hoplearn.charts.theme import BASELINE, FAINT, PALETTE
from hoplearn.core.progress import printable

Scorers = Mapping[str, ArrayLike]

_STEPS = 130
_MIN_SHARE, _MIN_ROWS = 0.001, 10


class _Queue(NamedTuple):
    """Rows sorted by score: at each distinct score, how many have been `reviewed` and how many `found`."""

    reviewed: np.ndarray
    found: np.ndarray

    @classmethod
    def of(cls, positive: ArrayLike, scores: ArrayLike) -> "_Queue":
        hits = np.asarray(positive, bool)
        false_alarms, recall, _ = roc_curve(hits, scores, drop_intermediate=False)
        found = (recall * hits.sum()).round()
        return cls(found + (false_alarms * (~hits).sum()).round(), found)

    def thinned(self) -> "_Queue":
        """Return a few hundred points that keep the shape of every curve. Rows that tie share their hits."""
        size, steps = self.reviewed[-1], np.linspace(0, 1, _STEPS)
        at_recalls = self.reviewed[np.searchsorted(self.found, steps[1:] * self.found[-1])]
        reviewed = np.unique(np.concatenate([size**steps, size * steps[1:], at_recalls]).round().clip(1))
        return _Queue(reviewed, np.interp(reviewed, self.reviewed, self.found))


def roc_chart(positive: ArrayLike, scorers: Scorers, remark: str = "") -> alt.LayerChart:
    """Draw one ROC curve for each named scorer, with its area in the legend."""
    curves = {}
    for name, scores in scorers.items():
        queue = _Queue.of(positive, scores)
        area = np.trapezoid(*_rates(*queue)[::-1])
        curves[f"{name} (AUC {area:.3f})"] = _rates(*(np.append(0, counts) for counts in queue.thinned()))
    axes = _unit(alt.X, "false positive rate"), _unit(alt.Y, "true positive rate")
    return _curves(curves, ([0, 1], [0, 1]), heading("ROC curve", remark), *axes)


def precision_recall_chart(positive: ArrayLike, scorers: Scorers, remark: str = "") -> alt.LayerChart:
    """Draw precision against recall for each named scorer, with its average precision in the legend."""
    curves, share = {}, float(np.mean(np.asarray(positive, bool)))
    for name, scores in scorers.items():
        reviewed, found = queue = _Queue.of(positive, scores)
        average = np.diff(found) @ (found[1:] / reviewed[1:]) / found[-1]
        reviewed, found = queue.thinned()
        curves[f"{name} (average precision {average:.3f})"] = (
            np.append(0, found / found[-1]),
            np.append(found[0] / reviewed[0], found / reviewed),
        )
    axes = _unit(alt.X, "recall"), _unit(alt.Y, "precision")
    return _curves(curves, ([0, 1], [share, share]), heading("Precision-recall curve", remark), *axes)


def lift_chart(positive: ArrayLike, scorers: Scorers, remark: str = "") -> alt.LayerChart:
    """Draw how many times more hits the highest scores hold than as many rows chosen at random."""
    curves, size = {}, np.size(positive)
    first = min(max(_MIN_SHARE, _MIN_ROWS / size), 0.1)  # Among fewer rows, lift is mostly luck.
    for name, scores in scorers.items():
        reviewed, found = _Queue.of(positive, scores).thinned()
        shown = reviewed >= first * size
        curves[name] = reviewed[shown] / size, (found / reviewed)[shown] / (found[-1] / size)
    ticks = alt.Axis(format="~%", values=[0.001, 0.003, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1])
    scale = alt.Scale(type="log", domain=[first, 1], nice=False)
    x = alt.X("x:Q", title="share of rows reviewed, most likely first", scale=scale, axis=ticks)
    y = alt.Y("y:Q", title="lift (times better than random)")
    return _curves(curves, ([first, 1], [1, 1]), heading("Lift curve", remark), x, y)


def _rates(reviewed: np.ndarray, found: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the false and the true positive rates."""
    return (reviewed - found) / (reviewed[-1] - found[-1]), found / found[-1]


def _unit(channel: type[alt.X] | type[alt.Y], title: str) -> alt.X | alt.Y:
    return channel(f"{channel.__name__.lower()}:Q", title=title).scale(domain=[0, 1]).axis(tickCount=5)


def _curves(
    curves: Mapping[str, tuple[np.ndarray, np.ndarray]],
    random: tuple[list[float], list[float]],
    title: alt.Title,
    *axes: alt.X | alt.Y,
) -> alt.LayerChart:
    """Draw the first curve thick and on top of the others, and that of `random` scores dashed."""
    parts = [
        pd.DataFrame({"x": x, "y": y, "line": printable(name)}).round(5).reset_index(names="step")
        for name, (x, y) in [*curves.items(), ("random", (np.array(random[0]), np.array(random[1])))]
    ]
    names = [part["line"].iloc[0] for part in parts]
    scale = alt.Scale(domain=names, range=[*(*PALETTE, *[FAINT] * len(curves))[: len(curves)], BASELINE])
    legend = alt.Legend(orient="bottom", direction="vertical", title=None, symbolType="stroke")
    base = alt.Chart().encode(*axes, alt.Color("line:N", scale=scale, legend=legend), alt.Order("step:Q"))
    base = base.encode(tooltip=["line:N", "x:Q", "y:Q"])
    layers = [base.properties(data=parts[-1]).mark_line(strokeWidth=1.5, strokeDash=[4, 3])]
    layers += [base.properties(data=part).mark_line(strokeWidth=1.5) for part in parts[1:-1]]
    return alt.LayerChart(
        layer=[*layers, base.properties(data=parts[0]).mark_line(strokeWidth=3)], title=title
    )
