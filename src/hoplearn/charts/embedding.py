"""Vectors as points in a plane."""

import altair as alt
import numpy as np
import pandas as pd

from hoplearn.charts.curves import panels, score_bars
from hoplearn.charts.naming import HEIGHT, MARGIN, MAX_NAMES, WIDTH, name_layers
from hoplearn.core.progress import printable
from hoplearn.core.report import Report
from hoplearn.embed.base import Embedding
from hoplearn.graph.ids import locate

MAX_POINTS = 10_000
_MAX_CLASSES = 20
_PANEL_SIZE = 420, 320


def report_chart(model: Embedding, report: Report) -> alt.ConcatChart:
    """Draw the vectors beside the scores of their cosines."""
    return panels(embedding_chart(model.embedding_, small=True), score_bars(report, "roc_auc"))


def embedding_chart(
    vectors: pd.DataFrame, color: pd.Series | None = None, title: str = "Embedding", small: bool = False
) -> alt.LayerChart:
    """Draw the first two principal components of vectors, or of a fixed sample where there are many.

    Parameters
    ----------
    vectors
        One row per id.
    color
        A class or a number for each row, in the same order. Its name titles the legend.
    small
        Draw it at the size of one panel among several, which leaves no room for names.
    """
    rows = np.arange(len(vectors))
    if isinstance(vectors.index, pd.MultiIndex) and color is None:
        color = vectors.index.get_level_values(0).to_series()
    subtitle = f"{len(vectors):,} vectors of {vectors.shape[1]} dimensions, projected by PCA"
    if len(rows) > MAX_POINTS:
        rows = np.sort(np.random.default_rng(0).choice(rows, MAX_POINTS, replace=False))
        subtitle += f"; a random {MAX_POINTS:,} are shown"
    plane, shares = _project(vectors.iloc[rows].to_numpy(float))
    points = pd.DataFrame({"id": [printable(one) for one in vectors.index.get_level_values(-1)[rows]]})
    points[["x", "y"]] = plane.round(4)
    channels: list[alt.Color] = []
    tooltip = [alt.Tooltip("id:N")]
    if color is not None:
        points["color"], channel = color_channel(color.iloc[rows])
        channels.append(channel)
        tooltip.append(alt.Tooltip("color", title=printable(color.name or "class")))
    scale = alt.Scale(zero=False, padding=MARGIN, nice=False)
    width, height = _PANEL_SIZE if small else (WIDTH, HEIGHT)
    base = alt.Chart(points, width=width, height=height).encode(
        alt.X("x:Q", title=f"component 1 ({shares[0]:.0%} of variance)", scale=scale),
        alt.Y("y:Q", title=f"component 2 ({shares[1]:.0%} of variance)", scale=scale),
    )
    size = float(np.clip(20_000 / len(rows), 10, 90))
    layers = [base.mark_circle(size=size, opacity=0.85).encode(*channels, tooltip=tooltip).interactive()]
    if len(rows) <= MAX_NAMES and not small:
        layers += name_layers(base, points)
    return alt.LayerChart(layer=layers, title=alt.Title(printable(title), subtitle=subtitle))


def audience_chart(vectors: pd.DataFrame, seeds: pd.Index, audience: pd.Index) -> alt.LayerChart:
    """Draw seeds and their lookalikes over a sample of the other nodes."""
    roles = np.full(len(vectors), 0)
    for role, ids in enumerate([audience, seeds], start=1):
        rows = locate(vectors.index, ids)
        roles[rows[rows >= 0]] = role
    others = np.random.default_rng(0).permutation(np.flatnonzero(roles == 0))[: MAX_POINTS // 5]
    rows = np.concatenate([others, np.flatnonzero(roles == 1), np.flatnonzero(roles == 2)])
    names = ["others", "audience", "seeds"]
    chart = embedding_chart(
        vectors.iloc[rows], pd.Series(np.take(names, roles[rows]), name="role"), "Lookalikes"
    )
    scale = alt.Scale(domain=names, range=["#d0d0d0", "#4c78a8", "#e45756"])
    chart.layer[0] = chart.layer[0].encode(alt.Color("color:N", title=None, scale=scale))
    return chart


def color_channel(values: pd.Series) -> tuple[np.ndarray, alt.Color]:
    """Return a ``color`` column and its encoding: a ramp for measurements, a legend for classes."""
    title = printable(values.name or "class")
    numbers = pd.to_numeric(values, errors="coerce")
    numeric = numbers.count() == values.count()
    if numeric and values.nunique() > _MAX_CLASSES:
        return numbers.to_numpy(float), alt.Color("color:Q", title=title, scale=alt.Scale(scheme="viridis"))
    names = values.convert_dtypes().astype(object).map(printable, na_action="ignore")
    common = names.value_counts().index
    shown = sorted(common[: _MAX_CLASSES - 2] if len(common) > _MAX_CLASSES else common)
    if numeric and values.dtype.kind != "b":
        shown.sort(key=float)
    names = names.where(names.isin(shown) | names.isna(), "(other)").fillna("(none)")
    shown += [rest for rest in ("(other)", "(none)") if rest not in shown and (names == rest).any()]
    scale = alt.Scale(domain=shown, scheme="tableau10" if len(shown) <= 10 else "category20")
    return names.to_numpy(), alt.Color("color:N", title=title, scale=scale)


def _project(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    from sklearn.decomposition import PCA

    plane, shares = np.zeros((len(vectors), 2)), np.zeros(2)
    if np.ptp(vectors, axis=0).any():
        count = min(2, *vectors.shape)
        pca = PCA(count, random_state=0)
        plane[:, :count] = pca.fit_transform(vectors)
        shares[:count] = pca.explained_variance_ratio_
    return plane, shares
