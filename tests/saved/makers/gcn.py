import hoplearn as hl
from tests.gcn.made_up import network, rings

GRAPH, LABELS, FEATURES = network(60, signal=1.5)
GRAPHS, CLASSES = rings(12)
SMALL = {"epochs": 10, "random_state": 0}
PAIRS = [("n0", "n1"), ("n2", "n40"), ("n7", "n9")]
OLD = hl.Graph(GRAPH.adjacency[:50, :50], GRAPH.nodes[:50])
SEVERAL = LABELS.map(lambda name: [name, "warm"] if name == "red" else [name])

MODELS = {
    "links": (
        lambda: hl.LinkPredictor(hidden=4, **SMALL).fit(GRAPH, FEATURES),
        lambda model: model.decision_function(PAIRS),
    ),
    "gcn-embedding": (
        lambda: hl.GCNEmbedding(4, **SMALL).fit(OLD, FEATURES),
        lambda model: model.transform(GRAPH, FEATURES).to_numpy(),
    ),
}
