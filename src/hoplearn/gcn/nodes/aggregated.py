"""Boosted trees and a linear model on neighbour aggregates, as members of a node stack."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import scipy.sparse as sp
import torch

from hoplearn.core.errors import InputError
from hoplearn.core.packing import record
from hoplearn.evaluation.keys import combine
from hoplearn.evaluation.scaled_regression import ScaledRegression
from hoplearn.evaluation.scaling import Standardizer
from hoplearn.evaluation.splits import balanced_sample, stratified_sample
from hoplearn.evaluation.stack import Estimator, Fit, Predictor, calibrated_loss
from hoplearn.evaluation.targets import Classes, Multiclass, Targets
from hoplearn.evaluation.trees import BoostedTrees, Sample
from hoplearn.gcn.attributed import Cases
from hoplearn.gcn.nodes.dataset import LabelledNodes, Nodes, visible
from hoplearn.gcn.nodes.simple import InterceptEstimator
from hoplearn.gcn.randomness import draw_seed
from hoplearn.gcn.relational.aggregates import Aggregate, Aggregator, KnownLabels
from hoplearn.gcn.relational.planning import Appetite, plan
from hoplearn.gcn.training import History

FOR_TREES = Appetite(statistics=(1, 4, 3), flags=(256, 16, 8), columns=800, walks=4_000_000)
FOR_REGRESSION = Appetite(statistics=(1,) * 5, flags=(1000, 300, 100, 50, 20), columns=2500)
OWN_COLUMNS = Appetite(statistics=(1,), flags=(2000,), columns=4000)

_LABEL_GROUPS = 8
_MIN_TRAINING_ROWS, _MAX_TRAINING_ROWS = 30_000, 150_000
_ROWS_PER_RARE_ROW = 15
_CELLS_AT_ONCE = 20_000_000


@record("aggregate model")
@dataclass(frozen=True)
class AggregateModel:
    """A model that reads a node's aggregates.

    Attributes
    ----------
    usual
        Each aggregate's mean in training, for reasons to compare with.
    """

    aggregator: Aggregator
    model: BoostedTrees | ScaledRegression
    usual: np.ndarray

    def decision_function(self, known: LabelledNodes) -> np.ndarray:
        graph, labels, threads = known.graph.typed, known_labels(known), torch.get_num_threads()
        cases = known.asked or known.graph.locate(known.graph.nodes)
        size = 1 + _CELLS_AT_ONCE // len(self.usual)
        outputs = np.empty((len(cases.rows), known.targets.width), np.float32)
        for start in range(0, len(outputs), size):
            table = self.aggregator.transform(graph, labels, *cases.take(slice(start, start + size)), threads)
            outputs[start : start + size] = self.model.decision_function(table, threads)
        return outputs

    def describe(self, known: LabelledNodes) -> list[Aggregate]:
        """Return what each aggregate is."""
        return self.aggregator.describe(known.graph.typed, known_labels(known))


@dataclass
class AggregateEstimator(Estimator[LabelledNodes, Targets]):
    """Trains boosted trees or, if `linear`, a logistic or ridge regression."""

    prior: float
    appetite: Appetite
    linear: bool = False
    leaves: int | None = None
    verbose: bool = False
    #: One for each fit of trees so far.
    histories: list[History] = field(default_factory=list)

    def fit(self, train: Nodes, validation: Nodes) -> Fit[LabelledNodes]:
        return self._train(train, validation, [])

    def refit(self, train: Nodes, folds: Sequence[Predictor[LabelledNodes]]) -> Predictor[LabelledNodes]:
        earlier = [fold.model for fold in folds if isinstance(fold, AggregateModel)]
        return self._train(train, train.none(), earlier).predictor

    def _train(
        self, train: Nodes, validation: Nodes, earlier: Sequence[BoostedTrees | ScaledRegression]
    ) -> Fit[LabelledNodes]:
        known, threads = visible(train), torch.get_num_threads()
        size = int(np.clip(_ROWS_PER_RARE_ROW * known.evidence, _MIN_TRAINING_ROWS, _MAX_TRAINING_ROWS))
        rows, weights = balanced_sample(None if self.linear else known.strata(), len(known), size)
        aggregator, table = aggregate(known, self.appetite, known.cases.take(rows))
        if not table.shape[1] and self.appetite is OWN_COLUMNS:  # The links may still tell something.
            return InterceptEstimator(self.prior).fit(train, validation)
        if not table.shape[1]:
            raise InputError("There is nothing to learn from: no links, and no column that varies.")
        graph, labels = known.graph.typed, known_labels(known)
        held_out = aggregator.transform(graph, labels, *visible(validation).cases, threads)
        sample = Sample(table, train.targets[rows], weights)
        checked = Sample(held_out, validation.targets, np.ones(len(validation))) if len(validation) else None
        model: BoostedTrees | ScaledRegression
        if self.linear:
            model = _regress(sample, checked, earlier, _distances(aggregator, known))
        else:
            model = self._boost(sample, checked, earlier)
        member = AggregateModel(aggregator, model, usual_values(table))
        empty = np.empty((0, train.targets.width), np.float32)
        return Fit(member, empty if checked is None else model.decision_function(held_out, threads))

    def _boost(self, train: Sample, validation: Sample | None, earlier: Sequence[object]) -> BoostedTrees:
        chosen = [trees.rounds for trees in earlier if isinstance(trees, BoostedTrees)]
        # A refit has more rows, which support more rounds.
        rounds = round(1.15 * np.mean(chosen)) if chosen else None
        trees, curves = BoostedTrees.fit(
            train, validation, draw_seed(), torch.get_num_threads(), rounds, self.leaves, self.verbose
        )
        scores = [-loss for loss in curves.validation]
        self.histories.append(History(curves.training, scores, trees.rounds, unit="boosting round"))
        return trees


def _distances(aggregator: Aggregator, known: LabelledNodes) -> np.ndarray:
    """Return the hops to each aggregate, or -1 for labels."""
    graph, described = known.graph.typed, aggregator.describe(known.graph.typed, known_labels(known))
    return np.array([-1 if one.statistic == "label" else graph.hops(one.path) for one in described])


def _regress(
    train: Sample, validation: Sample | None, earlier: Sequence[object], distances: np.ndarray
) -> ScaledRegression:
    """Scale all aggregates alike, or those at each distance apart, so that far ones drown no near one."""
    if chosen := [one for one in earlier if isinstance(one, ScaledRegression)]:
        apart = np.mean([len(one.encoders) > 1 for one in chosen]) >= 0.5
        C = float(np.median([one.C for one in chosen]))
        return ScaledRegression.fit(train, distances * apart, None, C)
    if validation is None or not np.ptp(distances):
        return ScaledRegression.fit(train, distances, validation)
    fits = [ScaledRegression.fit(train, groups, validation) for groups in (distances, 0 * distances)]
    outputs = [fit.decision_function(validation.features, 1) for fit in fits]
    return fits[np.argmin([calibrated_loss(one, validation.targets) for one in outputs])]


def aggregate(known: LabelledNodes, appetite: Appetite, cases: Cases) -> tuple[Aggregator, np.ndarray]:
    """Choose the aggregates for a model that learns from these cases, and return them with their values."""
    graph, limit = known.graph.typed, np.inf if cases.times is None else cases.times.max()
    aggregator = plan(graph, appetite, len(cases.rows), limit)
    return aggregator, aggregator.transform(graph, known_labels(known), *cases, torch.get_num_threads())


def usual_values(table: np.ndarray) -> np.ndarray:
    """Return each aggregate's mean."""
    return Standardizer.fit(table[stratified_sample(np.zeros(len(table)), 10_000)]).centers


def known_labels(known: LabelledNodes) -> KnownLabels | None:
    """Return the labels for neighbours to read. With times there are none: any may have come too late."""
    if known.times is not None:
        return None
    targets, places = known.targets, known.graph.typed.places
    values, prior = targets.matrix(), targets.matrix().sum(axis=0) / max(len(targets), 1)
    names = targets.classes.astype(str).tolist() if isinstance(targets, Classes) else [""]
    if isinstance(targets, Multiclass) and len(names) == 2:  # The one class is what the other is not.
        kept = [0 if prior[0] < 0.1 else 1]
        values, prior, names = values[:, kept], prior[kept], [names[kept[0]]]
    entries = sp.coo_array(np.column_stack([values, np.ones(len(known), bool)]), dtype=np.float32)
    rows, shape = places[known.rows], (len(places), len(names) + 1)
    matrix = sp.csr_array((entries.data, (rows[entries.row], entries.col)), shape)
    groups = np.full(len(places), -1, np.int8)
    groups[rows] = combine(np.arange(len(known))) % np.uint64(_LABEL_GROUPS)
    return KnownLabels(matrix, groups, prior, names)
