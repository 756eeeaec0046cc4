"""Link prediction, beside Adamic-Adar and a count of the paths of length 2 and 3."""

from hoplearn.core.report import Predictions
from hoplearn.core.threads import resolve_jobs
from hoplearn.evaluation.edge_task import EdgeTask
from hoplearn.evaluation.edges import Edges, LabelledPairs
from hoplearn.gcn.links.paths import PathCounter
from hoplearn.gcn.links.predictor import LinkPredictor
from hoplearn.graph.graph import Graph

_KATZ_DECAY = 0.01  # The second baseline is the Katz index, cut off after three steps.


class LinkTask(EdgeTask[LinkPredictor]):
    """A model holds its graph, which tells what it was trained on."""

    subject = "Links"

    def fit(self, model: LinkPredictor, train: Edges, validation: Edges | None) -> LinkPredictor:
        return model.fit(train.to_graph(), train.features)

    def known_graph(self, model: LinkPredictor) -> Graph:
        return Graph.trusted(model.inputs_.adjacency, model.inputs_.nodes, model.inputs_.directed)

    def predict_pairs(self, model: LinkPredictor, test: LabelledPairs) -> Predictions:
        # This scorer is not kept, so that a refit has its memory.
        scores = model.new_scorer(model.inputs_).score(test.pairs)
        paths = PathCounter(model.inputs_.undirected(), resolve_jobs(model.n_jobs)).count(test.pairs)
        baselines = {
            "Adamic-Adar": paths.adamic_adar,
            "paths of length 2 and 3": paths.common_neighbours + _KATZ_DECAY * paths.three_steps,
        }
        return Predictions(test.is_edge, scores, baselines)
