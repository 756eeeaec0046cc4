import networkx as nx

import hoplearn as hl


def ask(model):
    graph = nx.karate_club_graph()
    graph.add_edges_from([("new", 0), ("new", 33)])
    return model.transform(graph).to_numpy()


MODELS = {
    method.kind: (lambda method=method: method(4, random_state=0).fit(nx.karate_club_graph()), ask)
    for method in (hl.SpectralEmbedding, hl.DeepWalk, hl.Node2Vec)
}
