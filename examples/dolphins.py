"""Embed the dolphin network in three ways, and plot each by PCA. Give another graph as the argument."""

import sys

import hoplearn as hl
from hoplearn.charts.embedding import embedding_chart
from hoplearn.charts.saving import save_chart

graph = hl.read_graph(sys.argv[1] if len(sys.argv) > 1 else "dolphins")
for model in (hl.DeepWalk(init="random"), hl.Node2Vec(p=1, q=0.5, init="random"), hl.GCNEmbedding()):
    vectors = model.set_params(random_state=0).fit_transform(graph)
    save_chart(embedding_chart(vectors, title=type(model).__name__), f"{model.kind}.png")
    print(f"Drew {model.kind}.png")
