"""Which members a node stack has. docs/performance.md has their ablation."""

import scipy.sparse as sp

from hoplearn.core.errors import InputError, check_choice
from hoplearn.evaluation.stack import INTERCEPT, Estimator
from hoplearn.evaluation.targets import Targets
from hoplearn.evaluation.trees import MAX_CLASSES
from hoplearn.gcn.attributed import AttributedGraph
from hoplearn.gcn.nodes.aggregated import FOR_REGRESSION, FOR_TREES, OWN_COLUMNS, AggregateEstimator
from hoplearn.gcn.nodes.dataset import LabelledNodes
from hoplearn.gcn.nodes.neural import NetworkEstimator
from hoplearn.gcn.nodes.plans import Architecture, networks_for
from hoplearn.gcn.nodes.simple import InterceptEstimator, PropagationEstimator, RegressionEstimator
from hoplearn.gcn.relational.graph import RelationalGraph
from hoplearn.gcn.settings import NetworkSettings

NodeEstimator = Estimator[LabelledNodes, Targets]

#: The networks, by their names in `weights_`.
NETWORKS: dict[str, Architecture] = {
    "smoothed": "APPNP",
    "separate": "H2GCN",
    "residual": "ResidualSAGE",
    "gcn": "GCN",
}
_APPETITES = {"trees": FOR_TREES, "own trees": OWN_COLUMNS, "paths": FOR_REGRESSION}
_SYNONYMS = {"stack": "blend", "appnp": "smoothed", "h2gcn": "separate"}
# Trees need many labels to pick among words, or to make do with degrees and labels.
_MIN_LABELS_FOR_TREES = {"measurements": 100, "words": 800}
_MAX_LABELS_FOR_REGRESSION = 20_000


def priors(model: str, labels: LabelledNodes) -> dict[str, float]:
    """Return the members that a `model` trains on these labels, each with its weight before validation."""
    check_choice("model", model, ("blend", *_SYNONYMS, *NETWORKS, "trees"))
    name = _SYNONYMS.get(model, model)
    if name in NETWORKS and not has_plain_graph(labels.graph):
        raise InputError(
            f"The model {model!r} needs edges between the labelled kind of node, in a graph of moderate size "
            "without times. Use the default, or trees."
        )
    chosen = _stack(labels) if name == "blend" else {name: 1.0}
    return chosen | {INTERCEPT: 0.0} if labels.is_rare else chosen


def estimator(name: str, prior: float, graph: AttributedGraph, settings: NetworkSettings) -> NodeEstimator:
    """Return the way to train a member."""
    if name in NETWORKS:
        return NetworkEstimator(prior, NETWORKS[name], settings)
    if name in _APPETITES:
        return AggregateEstimator(prior, _APPETITES[name], name == "paths", settings.leaves, settings.verbose)
    if name in ("regression", "structure"):
        reads_structure = name == "structure" and graph.encoder  # Else the embedding is the features.
        return RegressionEstimator(prior, "structure" if reads_structure else "features")
    return InterceptEstimator(prior) if name == INTERCEPT else PropagationEstimator(prior)


def baselines(labels: LabelledNodes) -> dict[str, NodeEstimator]:
    """Return the simple alternatives that apply, by their names in a report."""
    graph, found = labels.graph, dict[str, NodeEstimator]()
    has_columns = _has_columns(graph)
    if graph.features is not None:
        found["features alone" if has_columns else "spectral embedding"] = RegressionEstimator(1, "features")
    elif has_columns:
        found["features alone"] = AggregateEstimator(1, OWN_COLUMNS, linear=True)
    if has_columns and labels.targets.width <= MAX_CLASSES:
        found["trees on features"] = AggregateEstimator(1, OWN_COLUMNS)
    return found | {"label propagation": PropagationEstimator(1)} if has_plain_graph(graph) else found


def has_plain_graph(graph: AttributedGraph) -> bool:
    """Tell whether there is something for a graph network to read."""
    return not isinstance(graph, RelationalGraph) or bool(graph.adjacency.nnz)


def _has_columns(graph: AttributedGraph) -> bool:
    return bool(graph.encoders[graph.kind].columns if isinstance(graph, RelationalGraph) else graph.encoder)


def _stack(labels: LabelledNodes) -> dict[str, float]:
    graph, chosen = labels.graph, {}
    if has_plain_graph(graph):
        networks = networks_for(graph, len(labels), labels.targets.width)
        chosen = {name: networks[one] for name, one in NETWORKS.items() if one in networks}
        chosen |= {"regression": 0.0} if graph.encoder else {}
        chosen |= {"structure": 0.5, "propagation": 0.1}
    few_classes = labels.targets.width <= MAX_CLASSES
    if isinstance(graph, RelationalGraph):  # The other tables count for more than the plain graph.
        chosen = dict.fromkeys(chosen, 0.0) | ({"trees": 0.7} if few_classes else {})
        if few_classes and _has_columns(graph):  # In case the other tables are only noise.
            chosen["own trees"] = 0.0
        if not few_classes or len(labels) <= _MAX_LABELS_FOR_REGRESSION:
            chosen["paths"] = 0.3
        return chosen
    inputs = "words" if graph.encoder is None or sp.issparse(graph.features) else "measurements"
    return chosen | {"trees": 0.3} if few_classes and len(labels) >= _MIN_LABELS_FOR_TREES[inputs] else chosen
