"""Learning on graphs and from rewards.

Public names load on first use, so that importing the package costs next to nothing.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "InputError": "core.errors",
    "Report": "core.scores",
    "cluster": "core.spread",
    "Graph": "graph.graph",
    "as_graph": "graph.graph",
    "laplacian": "graph.operators",
    "normalized_adjacency": "graph.operators",
    "read_graph": "io.graphs",
    "read_graphs": "io.graphs",
    "read_table": "io.tables",
    "read_labels": "io.labels",
    "read_features": "io.labels",
    "read_texts": "io.texts",
    "read_ratings": "io.ratings",
    "read_series": "io.series",
    "text_graph": "apps.text",
    "read_report": "io.reports",
    "read_calls": "io.calls",
    "read_api_names": "io.calls",
    "sample_graph": "apps.malware",
    "write_graph": "io.writing",
    "write_vectors": "io.vectors",
    "read_vectors": "io.vectors",
    "SpectralEmbedding": "embed.spectral",
    "DeepWalk": "embed.node2vec",
    "Node2Vec": "embed.node2vec",
    "random_walks": "embed.walks",
    "GCNEmbedding": "gcn.embedding",
    "NodeClassifier": "gcn.nodes",
    "LinkPredictor": "gcn.links",
    "GraphClassifier": "gcn.graphs",
    "MDP": "envs.mdp",
    "QLearning": "rl.tabular",
    "DQN": "rl.dqn",
    "plan_routes": "rl.routes",
    "solve": "rl.solvers",
    "evaluate": "rl.evaluation",
    "LinUCB": "rl.bandits",
    "Log": "io.logs",
    "read_log": "io.logs",
    "evaluate_policy": "rl.bandit_experiment",
    "lookalikes": "apps.lookalike",
    "AudienceFinder": "apps.lookalike",
    "MalwareDetector": "apps.malware",
    "TextClassifier": "apps.text",
    "RatingCompleter": "apps.ratings",
    "TrafficForecaster": "apps.traffic",
    "load": "loading",
    "tune": "tuning",
}

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
