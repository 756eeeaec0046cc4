"""Link prediction: recall and NDCG of the suggestions, then ROC AUC of pairs, beside the baselines."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from hoplearn.core.errors import InputError, check_count
from hoplearn.core.notes import note
from hoplearn.core.report import MAX_CASES, LeadingCases, Predictions, Report
from hoplearn.core.threads import resolve_jobs
from hoplearn.core.wording import examples
from hoplearn.evaluation.comparison import compare
from hoplearn.evaluation.edge_task import EdgeTask, marked_graph, note_unseen
from hoplearn.evaluation.edges import Edges, LabelledPairs, pair_matrix
from hoplearn.evaluation.features import FeaturesLike
from hoplearn.evaluation.keys import Keys, is_known
from hoplearn.evaluation.metrics import AVERAGE_PRECISION, ROC_AUC, Metric
from hoplearn.evaluation.splits import Split
from hoplearn.evaluation.top_k import DEFAULT_K, top_k_names, top_k_scores
from hoplearn.gcn.links import baselines
from hoplearn.gcn.links.events import Events, with_non_edges
from hoplearn.gcn.links.interactions import Interactions
from hoplearn.gcn.links.log import Log
from hoplearn.gcn.links.predictor import LinkPredictor
from hoplearn.gcn.links.ranker import Ranker
from hoplearn.gcn.links.rounds import draws, hold_out
from hoplearn.gcn.links.scorer import Scorer
from hoplearn.graph.graph import Graph
from hoplearn.graph.ids import locate

#: In predictions, a row with this truth holds a source's recall and NDCG. The others hold a pair's score.
SOURCE_ROW = 2
_MAX_SOURCES, _MAX_SOURCES_IN_GRAPH, _MIN_SOURCES = 3000, 400, 100
_SUGGESTIONS_LISTED = 5
_MAX_SCORES = 100_000_000


@dataclass(frozen=True, kw_only=True)
class LinkTask(EdgeTask[LinkPredictor]):
    """A model holds its graph or log, which tells what it was trained on.

    Attributes
    ----------
    k
        The number of suggestions that are scored per source.
    """

    subject = "Links"
    k: int = DEFAULT_K

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("k", self.k)

    def dataset(  # type: ignore[override]
        self,
        model: LinkPredictor,
        graph: object,
        features: FeaturesLike | None = None,
        split: ArrayLike | None = None,
        user_graph: object = None,
        item_graph: object = None,
    ) -> Edges | Events:
        if model.__sklearn_is_fitted__():
            if isinstance(model.inputs_, Interactions):
                return _later_events(model, model.inputs_, model.inputs_.read(graph, model.columns_), split)
            return super().dataset(model, graph, features, split)
        graph = marked_graph(graph, split)
        if not model.reads_as_log(graph, user_graph, item_graph):
            return super().dataset(model, graph, features)
        inputs, marks = Interactions.of(graph, features, (user_graph, item_graph))
        return Events(inputs, np.arange(len(inputs.log)), model.repeats, marks=marks, columns=graph.columns)

    def split(self, data: Edges | Events) -> list[Split]:
        if isinstance(data, Edges) or (self.folds and data.inputs.log.times is None):
            return super().split(data)  # type: ignore[arg-type]
        if self.folds:
            raise InputError("Edges with times are split by time. Leave out folds, or pass --time none.")
        keys = data.keys()
        split = hold_out(data.log, keys, self.seed)
        if not data.repeats and (share := is_known(keys[split.test], keys[split.train]).mean()) > 0.5:
            note(
                f"{share:.0%} of the held-out rows repeat an earlier pair. Only new pairs are suggested and "
                "scored, unless you pass --repeats."
            )
        return [split]

    def splits_by_time(self, data: Edges | Events) -> bool:
        return isinstance(data, Events) and (times := data.log.times) is not None and bool(np.ptp(times))

    def fit(self, model: LinkPredictor, train: Edges | Events, validation: object) -> LinkPredictor:
        if isinstance(train, Events):
            return model.fit_log(train.to_inputs())
        return model.fit(train.to_graph(), train.features)

    def known_graph(self, model: LinkPredictor) -> Graph:
        assert not isinstance(model.inputs_, Interactions)
        return Graph.trusted(model.inputs_.adjacency, model.inputs_.nodes, model.inputs_.directed)

    def trained_keys(self, model: LinkPredictor) -> Keys:
        if isinstance(inputs := model.inputs_, Interactions):
            return Events(inputs, np.arange(len(inputs.log)), model.repeats).keys()
        return super().trained_keys(model)

    def predict(self, model: LinkPredictor, test: Edges | Events) -> Predictions:
        if isinstance(test, Edges):
            return super().predict(model, test)
        ranker = model.new_scorer(model.inputs_)
        assert isinstance(ranker, Ranker)
        features, later = ranker.features, test.log
        known = features.has_evidence(features.askers, later.sources) & features.is_known[later.targets]
        if not known.any():
            raise InputError("Every held-out edge has an unseen node, so none can be scored. Give more rows.")
        note_unseen(known)
        pairs = np.column_stack(later.take(known).matrix().nonzero())
        pairs = self._of_some_sources(pairs, _MAX_SOURCES, later.shape[1])
        labelled = with_non_edges(pairs, [features.log, later], np.flatnonzero(features.is_known), self.seed)
        return self._compare(model, ranker, features.log, labelled, pairs)

    def predict_pairs(self, model: LinkPredictor, test: LabelledPairs) -> Predictions:
        graph, pairs = self.known_graph(model), test.pairs[test.is_edge]
        sources, targets, weights = graph.edge_arrays()
        log = Log(graph.adjacency.shape, True, graph.directed, sources, targets, weights, None)
        pairs = pairs if graph.directed else np.concatenate([pairs, pairs[:, ::-1]])
        pairs = self._of_some_sources(pairs, _MAX_SOURCES_IN_GRAPH, graph.n_nodes)
        return self._compare(model, model.new_scorer(model.inputs_), log, test, pairs)

    def score(self, model: LinkPredictor, test: object, predictions: Predictions, title: str) -> Report:
        metrics = [
            Metric(name, partial(_mean_of_sources, column)) for column, name in enumerate(top_k_names(self.k))
        ]
        metrics += [
            replace(metric, function=partial(_of_pairs, metric)) for metric in (ROC_AUC, AVERAGE_PRECISION)
        ]
        non_edges, edges, sources = np.bincount(predictions.truth, minlength=3).tolist()
        note(
            f"Recall and NDCG score the top {self.k} suggestions for {sources:,} sources. ROC AUC and "
            f"average precision compare {edges:,} edges with {non_edges:,} pairs that have no edge."
        )
        report = compare(title, predictions, metrics)
        report.details |= {"test_edges": edges, "test_sources": sources}
        return report

    def leading_cases(
        self, model: LinkPredictor, test: Edges | Events, predictions: Predictions
    ) -> LeadingCases:
        if isinstance(test, Events):
            log, directed = test.log, test.log.directed
            ends = test.inputs.sources[log.sources], model.targets_[log.targets]
        else:
            directed = self.known_graph(model).directed
            ends = test.graph.nodes[test.pairs[:, 0]], test.graph.nodes[test.pairs[:, 1]]
        held_out = pd.MultiIndex.from_arrays(ends)
        held_out = held_out if directed else held_out.append(held_out.swaplevel())
        sources = held_out.get_level_values(0).unique()
        draw = np.argsort(draws(self.seed, np.arange(len(sources))))[: MAX_CASES // _SUGGESTIONS_LISTED]
        table = model.suggest(sources[draw], _SUGGESTIONS_LISTED)
        table.insert(4, "held out", pd.MultiIndex.from_frame(table[["source", "target"]]).isin(held_out))
        if isinstance(test, Edges):
            table["reason"] = _common_neighbours(self.known_graph(model), table)
        return LeadingCases(
            f"The first suggestions for {len(draw)} sources, drawn at random from those with held-out edges. "
            'Where "held out" says yes, the model found an edge that it had not seen.',
            table,
        )

    def _of_some_sources(self, pairs: np.ndarray, count: int, n_targets: int) -> np.ndarray:
        """Keep the pairs of up to `count` random sources: fewer where each has many candidates."""
        sources, count = np.unique(pairs[:, 0]), int(np.clip(_MAX_SCORES // n_targets, _MIN_SOURCES, count))
        chosen = sources[np.argsort(draws(self.seed + 1, sources))[:count]]
        return pairs[np.isin(pairs[:, 0], chosen)]

    def _compare(
        self,
        model: LinkPredictor,
        scorer: Scorer | Ranker,
        log: Log,
        labelled: LabelledPairs,
        pairs: np.ndarray,
    ) -> Predictions:
        """Score the `labelled` pairs, and the suggestions to the sources of the held-out `pairs`."""
        sources, taken = np.unique(pairs[:, 0]), log.matrix()
        wanted = pair_matrix(pairs, max(log.shape))[sources]
        rivals = baselines.popularity_baselines(log, model.repeats) | {"EASE": baselines.ease(taken)}
        rivals |= baselines.path_baselines(taken, resolve_jobs(model.n_jobs)) if log.one_mode else {}
        # Both kinds of row are spread evenly, as the noise is measured between blocks of rows.
        order = np.argsort(
            np.concatenate([np.linspace(0, 1, len(rows)) for rows in (sources, labelled.pairs)])
        )

        def rows(suggested: np.ndarray, scores: np.ndarray) -> np.ndarray:
            return np.concatenate([top_k_scores(suggested, wanted, self.k), np.tile(scores, (2, 1)).T])[order]

        def pair_scores(rival: baselines.Baseline) -> np.ndarray:
            scores = rival.pairs(labelled.pairs)
            if log.directed or log.times is not None:
                return scores
            return scores + rival.pairs(labelled.pairs[:, ::-1])

        barred = None if model.repeats else taken
        return Predictions(
            np.append(np.full(len(sources), SOURCE_ROW), labelled.is_edge)[order],
            rows(scorer.best(sources, self.k, None, model.repeats)[0], scorer.score(labelled.pairs)),
            {
                name: rows(rival.best(sources, self.k, log, barred), pair_scores(rival))
                for name, rival in rivals.items()
            },
        )


def _common_neighbours(graph: Graph, pairs: pd.DataFrame) -> list[str]:
    """Name the neighbours that each source shares with its target."""
    joined = graph.adjacency + graph.adjacency.T if graph.directed else graph.adjacency
    shared = joined[locate(graph.nodes, pairs["source"])] * joined[locate(graph.nodes, pairs["target"])]
    return [
        f"both are linked to {examples(graph.nodes[nodes])}" if len(nodes) else ""
        for nodes in np.split(shared.indices, shared.indptr[1:-1])[: len(pairs)]
    ]


def _mean_of_sources(column: int, truth: np.ndarray, values: np.ndarray) -> float:
    return float(values[truth == SOURCE_ROW, column].mean()) if SOURCE_ROW in truth else np.nan


def _of_pairs(metric: Metric, truth: np.ndarray, values: np.ndarray) -> float:
    return metric.function(truth[truth < SOURCE_ROW], values[truth < SOURCE_ROW, 0])


def _later_events(
    model: LinkPredictor, inputs: Interactions, graph: Graph, split: ArrayLike | None
) -> Events:
    """Return a graph's events between the nodes that a model knows."""
    if split is not None:
        raise InputError("A fitted model takes no split of edges. Give it only the edges to score.")
    log = inputs.located(graph)
    if not (known := np.minimum(log.sources, log.targets) >= 0).any():
        raise InputError(
            f"No edge joins two of the model's nodes, whose ids look like {examples(inputs.sources[:3])}."
        )
    note_unseen(known)
    if model.repeats and inputs.log.times is not None and log.times is None:
        raise InputError("Without times, repeated pairs look like the training rows. Add a column of times.")
    return Events(replace(inputs, log=log.take(known).in_order()[0]), np.arange(known.sum()), model.repeats)
