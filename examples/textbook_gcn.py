"""The textbook two-layer GCN, built from hoplearn's layers: split the karate club from two labels."""

import torch
from torch.nn.functional import cross_entropy

import hoplearn as hl
from hoplearn.gcn.layers import GraphConvolution
from hoplearn.gcn.propagation import SparseMatrix
from hoplearn.gcn.training import train

graph = hl.read_graph("karate", weight="none")
clubs = torch.tensor(graph.node_data["club"].factorize()[0])
operator, features = SparseMatrix(hl.normalized_adjacency(graph)), torch.eye(graph.n_nodes)
leaders = [0, graph.n_nodes - 1]

torch.manual_seed(0)
layers = torch.nn.ModuleList([GraphConvolution(graph.n_nodes, 16), GraphConvolution(16, 2)])


def logits():
    return layers[1](layers[0](features, operator).relu(), operator)


train(layers, lambda _: cross_entropy(logits()[leaders], clubs[leaders]))
print(f"{(logits().argmax(dim=1) == clubs).sum()} of {graph.n_nodes} members are in the right club")
