"""Plot football teams by conference: the untrained GCN as taught, with and without ReLU, then trained.

Give another graph whose nodes have a `value` as the argument.
"""

import sys

import hoplearn as hl
from hoplearn.charts.curves import panels
from hoplearn.charts.embedding import embedding_chart
from hoplearn.charts.saving import save_chart

graph = hl.read_graph(sys.argv[1] if len(sys.argv) > 1 else "football")
models = {
    "Untrained": hl.GCNEmbedding(as_taught=True, random_state=2),
    "Untrained, with ReLU": hl.GCNEmbedding(as_taught=True, relu=True, random_state=2),
    "Trained without labels": hl.GCNEmbedding(random_state=2),
}
conferences = graph.node_data["value"].rename("conference")
charts = [embedding_chart(model.fit_transform(graph), conferences, name) for name, model in models.items()]
save_chart(panels(*charts), "football.png")
print("Drew football.png")
