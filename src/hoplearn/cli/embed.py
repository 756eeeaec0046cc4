"""``hoplearn embed``: the arguments of ``train embed``, without any held-out scoring."""

from dataclasses import dataclass

from hoplearn.cli.tasks.embed import Train, show_vectors


@dataclass
class Embed(Train):
    """Give each node of a graph a vector."""

    def run(self) -> None:
        model, network = self.estimator(), self.read_graph()
        model.fit(network, self.read_features(model, network))
        self.save_and_draw(model)
        kept = any((self.output, self.save, self.options.plot))
        facts = {"method": self.method, "notes": model.notes_}
        show_vectors(model.embedding_, self.vector_output, self.options, kept, facts)
