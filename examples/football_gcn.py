"""Plot football teams by conference: the untrained GCN as taught, with and without ReLU, then trained.

Give another graph whose nodes have a `value` as the argument.
"""

import sys

import hoplearn as hl
from hoplearn.charts.embedding import embedding_chart
from hoplearn.charts.saving import save_chart

graph = hl.read_graph(sys.argv[1] if len(sys.argv) > 1 else "football")
models = {
    "untrained": hl.GCNEmbedding(as_taught=True, random_state=2),
    "untrained-relu": hl.GCNEmbedding(as_taught=True, relu=True, random_state=2),
    "trained": hl.GCNEmbedding(random_state=2),
}
conferences = graph.node_data["value"].rename("conference")
for name, model in models.items():
    save_chart(embedding_chart(model.fit_transform(graph), conferences, f"GCN, {name}"), f"{name}.png")
    print(f"Drew {name}.png")
