"""Vectors as points in a plane."""

import altair as alt
import numpy as np
import pandas as pd

from hoplearn.charts.canvas import LARGE, MAX_NAMES, canvas, in_pixels, name_layers
from hoplearn.charts.colors import are_measurements, color_channels
from hoplearn.charts.curves import panels, score_bars
from hoplearn.charts.naming import heading
from hoplearn.charts.theme import ALERT, FAINT, MODEL, PANEL_WIDTH
from hoplearn.core.native import openmp_threads
from hoplearn.core.progress import printable
from hoplearn.core.report import Report
from hoplearn.embed.base import Embedding
from hoplearn.graph.ids import locate

MAX_POINTS, _MAX_POINTS_IN_PANEL = 10_000, 2000
# The centres of three classes lie in a plane, so PCA can show that many apart.
_MAX_CLASSES_FOR_PCA = 3
_MIN_POINTS_FOR_TSNE, _MAX_POINTS_FOR_TSNE = 20, 800


def report_chart(model: Embedding, report: Report) -> alt.ConcatChart:
    """Draw the vectors beside the scores of their cosines."""
    return panels(embedding_chart(model.embedding_, small=True), score_bars(report))


def embedding_chart(
    vectors: pd.DataFrame, color: pd.Series | None = None, title: str = "Embedding", small: bool = False
) -> alt.LayerChart:
    """Draw vectors, or a fixed sample where there are many: by PCA or, with over three classes, by t-SNE.

    The classes give only the colours. They do not move any point.

    Parameters
    ----------
    vectors
        One row per id.
    color
        A class or a number for each row, in the same order. Its name titles the legend.
    small
        Draw it at the size of one panel among several, which leaves no room for names.
    """
    size, limit = ((PANEL_WIDTH, 300), _MAX_POINTS_IN_PANEL) if small else (LARGE, MAX_POINTS)
    rows, sample = np.arange(len(vectors)), ""
    if isinstance(vectors.index, pd.MultiIndex) and color is None:
        color = vectors.index.get_level_values(0).to_series()
    if len(rows) > limit:
        rows = np.sort(np.random.default_rng(0).choice(rows, limit, replace=False))
        sample = f"A random {limit:,} are shown."
    points = pd.DataFrame({"id": [printable(one) for one in vectors.index.get_level_values(-1)[rows]]})
    channels, tooltip, n_classes = list[alt.Color | alt.Shape](), [alt.Tooltip("id:N")], 0
    if color is not None:
        points["color"], channels = color_channels(color.iloc[rows], below=small)
        tooltip.append(alt.Tooltip("color", title=printable(color.name or "class")))
        n_classes = 0 if are_measurements(color) else color.nunique()
    plane, method = _project(vectors.iloc[rows].to_numpy(float), n_classes > _MAX_CLASSES_FOR_PCA)
    points[["x", "y"]] = in_pixels(plane, size)
    area = float(np.clip(size[0] * size[1] / 16 / len(rows), 14, 50 if small else 90))
    dots = canvas(points, size).mark_point(filled=True, size=area, opacity=0.85)
    dots = dots.encode(*channels, tooltip=tooltip)
    layers = [dots if small else dots.interactive()]
    if len(rows) <= MAX_NAMES and not small:
        layers += name_layers(points, size)
    remark = f"{len(vectors):,} vectors of {vectors.shape[1]:,} dimensions, projected by {method}. {sample}"
    return alt.LayerChart(layer=layers, title=heading(title, remark, width=size[0]))


def audience_chart(vectors: pd.DataFrame, seeds: pd.Index, audience: pd.Index) -> alt.LayerChart:
    """Draw seeds and their lookalikes over a sample of the other nodes."""
    roles = np.full(len(vectors), 0)
    for role, ids in enumerate([audience, seeds], start=1):
        rows = locate(vectors.index, ids)
        roles[rows[rows >= 0]] = role
    others = np.random.default_rng(0).permutation(np.flatnonzero(roles == 0))[: MAX_POINTS // 5]
    rows = np.concatenate([others, np.flatnonzero(roles == 1), np.flatnonzero(roles == 2)])
    names = ["others", "audience", "seeds"]
    colors = pd.Series(np.take(names, roles[rows]), name="role")
    chart = embedding_chart(vectors.iloc[rows], colors, "Lookalikes")
    chart.layer[0] = chart.layer[0].encode(
        alt.Color("color:N", title=None).scale(domain=names, range=[FAINT, MODEL, ALERT]),
        alt.Shape("color:N", title=None).scale(domain=names, range=["circle", "circle", "triangle-up"]),
    )
    return chart


def _project(vectors: np.ndarray, many_classes: bool) -> tuple[np.ndarray, str]:
    """Return n x 2 positions, and the name of the method."""
    from sklearn.decomposition import PCA

    plane, count = np.zeros((len(vectors), 2)), min(2, *vectors.shape)
    if not np.ptp(vectors, axis=0).any():
        return plane, "PCA"
    if many_classes and len(vectors) >= _MIN_POINTS_FOR_TSNE and vectors.shape[1] > 2:
        return _tsne(vectors), "t-SNE, which keeps neighbours together but not distances"
    pca = PCA(count, random_state=0)
    plane[:, :count] = pca.fit_transform(vectors)
    return plane, f"PCA, which keeps {pca.explained_variance_ratio_.sum():.0%} of their variance"


def _tsne(vectors: np.ndarray) -> np.ndarray:
    """Lay out a sample, which is quick. Each other point is put beside its nearest in the sample."""
    from sklearn.manifold import TSNE
    from sklearn.neighbors import NearestNeighbors

    random = np.random.default_rng(0)
    sample = random.permutation(len(vectors))[:_MAX_POINTS_FOR_TSNE]
    spread = random.normal(vectors[sample], vectors.std() / 1000)  # t-SNE fails if all points are the same.
    with openmp_threads(1):
        places = TSNE(perplexity=min(30, len(sample) / 5), max_iter=400, random_state=0).fit_transform(spread)
        nearest = NearestNeighbors(n_neighbors=4).fit(spread).kneighbors(vectors, return_distance=False)
    plane = random.normal(np.median(places[nearest], axis=1), places.std() / 50)
    plane[sample] = places
    return plane
