"""``hoplearn embed``: the arguments of ``train embed``, without any held-out scoring."""

from dataclasses import dataclass

from hoplearn.cli.tasks.embed import Train


@dataclass
class Embed(Train):
    """Give each node of a graph a vector."""

    def run(self) -> None:
        model, network = self.estimator(), self.read_graph()
        model.fit(network, self.read_features(model, network))
        self.save_model(model)
        self.show_embedding(model, None)
