"""Node labels, joined to a graph by id: one class a node, or several."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from hoplearn.core.classification import label_set_scores, probability_scores
from hoplearn.core.errors import InputError
from hoplearn.core.progress import announce
from hoplearn.core.report import Scores
from hoplearn.core.wording import examples
from hoplearn.graph.ids import as_ids, indexed_by_id, locate
from hoplearn.graph.splits import split_rows

MOST_CLASSES = 5000
_MOST_FRACTIONS = 50


@dataclass
class Targets:
    """Labelled nodes.

    Attributes
    ----------
    rows
        Their positions in the graph.
    truth
        Each one's class number or, for several classes a node, boolean nodes x classes.
    classes
        The class names, sorted.
    """

    rows: np.ndarray
    truth: np.ndarray
    classes: np.ndarray

    @classmethod
    def join(
        cls, nodes: pd.Index, *parts: Any, verbose: bool = False, like: Self | None = None
    ) -> list[Self]:
        """Join sets of labels to the nodes, numbering their classes alike, and those of `like` first."""
        listed = [_located(nodes, _listed(part, nodes), verbose) for part in parts]
        try:
            names = pd.Index(pd.concat([part for part in listed if len(part)]).unique()).sort_values()
        except TypeError:
            raise InputError("The labels mix text and numbers. Write them all the same way.") from None
        if like is not None:
            known = pd.Index(like.classes)
            names = known.append(names[locate(known, names) < 0])
        _check_classes(names)
        several = any(not part.index.is_unique for part in listed) or (like is not None and like.several)
        joined = []
        for part in listed:
            rows, places = np.unique(part.index.to_numpy(np.int64), return_inverse=True)
            truth = np.zeros((len(rows), len(names)), bool) if several else np.zeros(len(rows), np.int64)
            codes = locate(names, part)
            truth[(places, codes) if several else places] = True if several else codes
            joined.append(cls(rows, truth, names.to_numpy()))
        return joined

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def several(self) -> bool:
        """Whether a node can have several classes."""
        return self.truth.ndim == 2

    def flags(self) -> np.ndarray:
        """Return the truth as boolean nodes x classes."""
        return self.truth if self.several else self.truth[:, None] == np.arange(len(self.classes))

    def take(self, chosen: Any) -> Self:
        """Return some of these nodes."""
        return replace(self, rows=self.rows[chosen], truth=self.truth[chosen])

    def without(self, other: Self) -> Self:
        """Return the nodes that are not among the other's."""
        return self.take(~np.isin(self.rows, other.rows))

    def plus(self, *others: Self) -> Self:
        """Return these nodes, followed by those of the others."""
        parts = self, *others
        rows, truth = [part.rows for part in parts], [part.truth for part in parts]
        return replace(self, rows=np.concatenate(rows), truth=np.concatenate(truth))

    def at_most(self, count: int, seed: int) -> Self:
        """Return a stratified sample of about this size, or all."""
        return self if len(self) <= count else self.split([1 - count / len(self)], seed)[0]

    def split(self, shares: list[float], seed: int) -> list[Self]:
        """Return the rest and one part for each share, stratified by class (by the rarest, of several)."""
        strata = self.truth
        if self.several:
            strata = self.truth[:, np.argsort(self.truth.sum(axis=0))].argmax(axis=1)
        return [self.take(part) for part in split_rows(strata, shares, seed)]

    def check_trainable(self) -> None:
        """Refuse labels from which nothing can be learned."""
        if not len(self):
            raise InputError("Every labelled node is set aside for validation. Keep some for training.")
        present = self.classes[self.flags().any(axis=0)]
        if len(present) < 2:
            raise InputError(
                f"The training labels have one class only ({examples(present)}). Label nodes of at least two."
            )


def decide(probabilities: np.ndarray, threshold: float) -> np.ndarray:
    """For several classes a node: flag the likeliest class, and all that reach the threshold."""
    flags = probabilities >= threshold
    flags[np.arange(len(flags)), probabilities.argmax(axis=1)] = True
    return flags


def best_threshold(probabilities: np.ndarray, targets: Targets) -> float:
    """Return the threshold for `decide` with the best micro-F1 on these nodes."""
    if not targets.several or not len(targets):
        return 0.5

    def micro_f1(threshold: float) -> float:
        flags = decide(probabilities, threshold)
        return float(2 * (flags & targets.truth).sum() / (flags.sum() + targets.truth.sum()))

    return max(np.linspace(0.5, 0.05, 19).tolist(), key=micro_f1)


def target_scores(probabilities: np.ndarray, targets: Targets, threshold: float = 0.5) -> Scores:
    """Score probabilities for these nodes. The first score is the main one."""
    probabilities = np.pad(probabilities, ((0, 0), (0, len(targets.classes) - probabilities.shape[1])))
    if targets.several:
        return label_set_scores(targets.truth, decide(probabilities, threshold))
    return probability_scores(targets.truth, probabilities)


def _check_classes(names: pd.Index) -> None:
    fractions = np.count_nonzero(np.asarray(pd.to_numeric(names, errors="coerce"), float) % 1 > 0)
    if len(names) > MOST_CLASSES or fractions > _MOST_FRACTIONS:
        raise InputError(
            f"The labels take {len(names):,} values ({examples(names[:3])}), which look like ids or "
            f"measurements. Group them into classes, {MOST_CLASSES:,} at most."
        )


def _listed(labels: Any, nodes: pd.Index) -> pd.Series | None:
    """Return one row for each id and class, without blanks."""
    if labels is None:
        return None
    if isinstance(labels, pd.DataFrame) and (labels := indexed_by_id(labels, nodes)).shape[1] == 1:
        labels = labels.iloc[:, 0]
    if isinstance(labels, pd.DataFrame) and labels.fillna(0).isin([0, 1]).to_numpy().all():
        rows, columns = np.nonzero(labels.fillna(0).to_numpy())
        labels = pd.Series(labels.columns[columns], index=labels.index[rows])
    if isinstance(labels, dict):
        labels = pd.Series(list(labels.values()), index=as_ids(labels))
    if not isinstance(labels, pd.Series):
        raise InputError(
            f"Labels must be a Series or dict by node id, or a DataFrame of 0 and 1 with a column a class; "
            f"this {type(labels).__name__} is none of them. Use pandas.Series(labels, index=graph.nodes)."
        )
    if labels.dtype == object:
        labels = labels.map(lambda cell: list(cell) if isinstance(cell, frozenset) else cell).explode()
    labels = labels.dropna()
    labels = pd.Series(labels.to_numpy(), index=labels.index).infer_objects()
    if labels.dtype.kind == "f" and (labels % 1 == 0).all():  # Blanks turn whole numbers into floats.
        return labels.astype(np.int64)
    return labels[labels != ""]


def _located(nodes: pd.Index, labels: pd.Series | None, verbose: bool) -> pd.Series:
    """Index labels by their nodes' positions."""
    if labels is None:
        return pd.Series([], index=pd.Index([], dtype=np.int64), dtype=object)
    rows = locate(nodes, labels.index)
    if not (rows >= 0).any():
        found = f"the labels' ids look like {examples(labels.index[:3])}" if len(labels) else "all are blank"
        raise InputError(
            f"No labelled node is in the graph: {found}, and the graph's ids look like {examples(nodes[:3])}."
        )
    if len(strangers := labels.index[rows < 0].unique()):
        share = f"{len(strangers):,} of {labels.index.nunique():,} labelled ids"
        announce(f"Left out {share}, which match no node: {examples(strangers[:3])}.", verbose)
    pairs = pd.DataFrame({"row": rows, "label": labels.to_numpy()})[rows >= 0].drop_duplicates()
    return pairs.set_index("row")["label"]
