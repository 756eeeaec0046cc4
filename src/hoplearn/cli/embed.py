"""``hoplearn embed``: the arguments of ``train embed``, without any held-out scoring."""

from dataclasses import dataclass, field
from typing import Annotated

from cyclopts import Parameter

from hoplearn.cli.tasks.embed import Train


@dataclass
class Embed(Train):
    """Compute a vector for each node of a graph."""

    page_output: Annotated[None, Parameter(parse=False)] = field(default=None, kw_only=True)  # No scores.

    def run(self) -> None:
        model, network = self.estimator(), self.read_graph()
        self.check_output()
        model.fit(network, self.read_features(model, network))
        self.save_model(model)
        self.show_embedding(model, None)
