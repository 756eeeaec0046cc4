"""Opening saved models. Kinds resolve through a fixed table, so no name from a file is ever imported."""

from importlib import import_module
from typing import Any, NamedTuple

from hoplearn.core.errors import InputError
from hoplearn.core.files import PathLike
from hoplearn.core.modelfile import read_header


class Kind(NamedTuple):
    """Where a kind of model lives, and the task whose commands serve it."""

    module: str
    name: str
    task: str


KINDS = {
    "spectral": Kind("embed.spectral", "SpectralEmbedding", "embedding"),
    "deepwalk": Kind("embed.node2vec", "DeepWalk", "embedding"),
    "node2vec": Kind("embed.node2vec", "Node2Vec", "embedding"),
    "gcn-embedding": Kind("gcn.embedding", "GCNEmbedding", "embedding"),
    "nodes": Kind("gcn.nodes", "NodeClassifier", "nodes"),
    "links": Kind("gcn.links", "LinkPredictor", "links"),
    "graphs": Kind("gcn.graphs", "GraphClassifier", "graphs"),
    "q-learning": Kind("rl.tabular", "QLearning", "agent"),
    "dqn": Kind("rl.dqn", "DQN", "agent"),
    "linucb": Kind("rl.bandits", "LinUCB", "bandit"),
    "malware": Kind("apps.malware", "MalwareDetector", "malware"),
    "text": Kind("apps.text", "TextClassifier", "text"),
    "ratings": Kind("apps.ratings", "RatingCompleter", "ratings"),
    "traffic": Kind("apps.traffic", "TrafficForecaster", "traffic"),
}


def kind_of(path: PathLike) -> Kind:
    """Return the kind of model in a file, without loading it."""
    kind = read_header(path)["kind"]
    if kind not in KINDS:
        raise InputError(f"holds a model of the unknown kind {kind!r}. Upgrade hoplearn.", file=path)
    return KINDS[kind]


def load(path: PathLike, **settings: Any) -> Any:
    """Open any saved model, agent or bandit.

    Parameters
    ----------
    path
        A file written by ``model.save`` or by a command.
    **settings
        Parameters that files do not hold: ``n_jobs``, ``device``, ``verbose``, and a user's own ``network``.
    """
    kind = kind_of(path)
    return getattr(import_module(f"hoplearn.{kind.module}"), kind.name)._load(path, **settings)
