"""The table of tasks, and of the kinds of model that serve them.

Entries are names, so that a command imports only its own task. No name from a file is ever imported.
"""

from typing import NamedTuple


class TaskEntry(NamedTuple):
    """Where to find a task. Its commands are in the module of its name in ``hoplearn.cli.tasks``.

    Attributes
    ----------
    task
        Its `hoplearn.evaluation.task.Task`.
    chart
        A function of a model and a report, which draws the report.
    """

    summary: str
    task: str
    chart: str


class KindEntry(NamedTuple):
    """A model's class, and its task."""

    model: str
    task: str

    @property
    def class_name(self) -> str:
        """The name of the class, without its module."""
        return self.model.partition(":")[2]


TASKS = {
    "nodes": TaskEntry(
        "Predict classes, risks or numbers for the nodes of a graph or database.",
        "gcn.nodes.task:NodeTask",
        "charts.nodes:report_chart",
    ),
    "links": TaskEntry(
        "Predict missing edges, or recommend items from purchases.",
        "gcn.links.task:LinkTask",
        "charts.links:report_chart",
    ),
    "graphs": TaskEntry(
        "Predict a class or a number for whole graphs.",
        "gcn.graphs.task:GraphTask",
        "charts.graphs:report_chart",
    ),
    "embed": TaskEntry(
        "Compute a vector for each node of a graph.",
        "embed.task:EmbeddingTask",
        "charts.embedding:report_chart",
    ),
    "malware": TaskEntry(
        "Detect malware from sandbox reports or API calls.",
        "apps.malware.task:MalwareTask",
        "charts.malware:report_chart",
    ),
    "text": TaskEntry(
        "Classify documents.",
        "apps.text.task:TextTask",
        "charts.text:report_chart",
    ),
    "ratings": TaskEntry(
        "Predict ratings and recommend items.",
        "apps.ratings.task:RatingTask",
        "charts.ratings:report_chart",
    ),
    "traffic": TaskEntry(
        "Forecast readings on a road network.",
        "apps.traffic.task:TrafficTask",
        "charts.traffic:report_chart",
    ),
    "bandit": TaskEntry(
        "Learn which ad or item to show, from a log.",
        "rl.bandits.task:BanditTask",
        "charts.bandit:report_chart",
    ),
    "agent": TaskEntry(
        "Learn to act in an environment, or from a log.",
        "rl.task:AgentTask",
        "charts.agents:report_chart",
    ),
}

KINDS = {
    "spectral": KindEntry("embed.spectral:SpectralEmbedding", "embed"),
    "deepwalk": KindEntry("embed.node2vec:DeepWalk", "embed"),
    "node2vec": KindEntry("embed.node2vec:Node2Vec", "embed"),
    "gcn-embedding": KindEntry("gcn.embedding:GCNEmbedding", "embed"),
    "nodes": KindEntry("gcn.nodes:NodeClassifier", "nodes"),
    "node-regressor": KindEntry("gcn.nodes:NodeRegressor", "nodes"),
    "links": KindEntry("gcn.links.predictor:LinkPredictor", "links"),
    "graphs": KindEntry("gcn.graphs:GraphClassifier", "graphs"),
    "graph-regressor": KindEntry("gcn.graphs:GraphRegressor", "graphs"),
    "malware": KindEntry("apps.malware:MalwareDetector", "malware"),
    "text": KindEntry("apps.text:TextClassifier", "text"),
    "ratings": KindEntry("apps.ratings:RatingCompleter", "ratings"),
    "traffic": KindEntry("apps.traffic:TrafficForecaster", "traffic"),
    "linucb": KindEntry("rl.bandits:LinUCB", "bandit"),
    "q-learning": KindEntry("rl.tabular:QLearning", "agent"),
    "dqn": KindEntry("rl.dqn:DQN", "agent"),
}
