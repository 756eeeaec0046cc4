import pytest
import scipy.sparse as sp

import hoplearn as hl

# Nodes, and edges without direction, repeats or loops, as the files' publishers and other readers count them.
COUNTS = {
    "football/football.gml": (115, 613),
    "dolphins/dolphins.gml": (62, 159),
    "dolphins/with-groups/dolphins.gml": (62, 159),
    "polbooks/polbooks.gml": (105, 441),
    "karate/karate.gml": (34, 78),
    "karate/with-factions/karate.gml": (34, 78),
    "cora/cora.cites": (2708, 5278),
    "citeseer/citeseer.cites": (3327, 4552),
    "cora-planetoid/edges.csv": (2708, 5278),
    "citeseer-planetoid/edges.csv": (3327, 4552),
    "blogcatalog/edges.csv": (10312, 333983),
    "ppi/edges.csv": (3890, 37845),
    "ego-facebook/facebook_combined.txt": (4039, 88234),
    "douban/user_graph.csv": (1169, 1344),
    "flixster/item_graph.csv": (3000, 25459),
    "flixster/user_graph.csv": (3000, 29677),
    "yahoo-music/item_graph.csv": (3000, 28445),
    "los-loop/los_adj.csv": (207, 1313),
    "graph-files/Untitled.gml": (2818, 4731),
    "graph-files/yed_arrows.gml": (4, 4),
    "graph-files/cy2_arrows.gml": (4, 6),
    "graph-files/galFiltered_old.gml": (331, 361),
    "graph-files/lesmiserables.gml": (77, 254),
    "graph-files/graphml-yed.xml": (3, 2),
    "graph-files/graphml-hsa05010.xml": (26, 10),
    "graph-files/quakers-network.graphml": (96, 162),
    "graph-files/Les Miserables.gexf": (77, 254),
    "graph-files/staticTest.gexf": (306, 2148),
    "graph-files/USAir97.net": (332, 2126),
    "graph-files/TinaList.net": (11, 32),
    "graph-files/soc-dolphins.mtx": (62, 159),
    "graph-files/Ragusa16.mtx": (24, 58),
    "graph-files/wiki-Vote.txt": (7115, 100762),
    "graph-files/out.moreno_taro_taro": (22, 39),
    "graph-files/crisis-edges.csv": (96, 273),
    "graph-files/got-edges.csv": (107, 352),
    "graph-files/matrix.csv": (5, 3),
    "graph-files/sz_adj.csv": (156, 267),
}


@pytest.mark.parametrize("file", COUNTS)
def test_a_real_graph_loads_with_no_options(shared, file):
    graph = hl.read_graph(shared / "data" / file)
    assert (graph.n_nodes, sp.triu(graph.adjacency + graph.adjacency.T, 1).nnz) == COUNTS[file]


@pytest.mark.parametrize(
    ("name", "sizes"), [("MUTAG", (188, 3371, 3721)), ("PROTEINS", (1113, 43471, 81044))]
)
def test_a_real_tu_folder(shared, name, sizes):
    graphs, classes = hl.read_graphs(shared / "data" / name)
    assert (len(classes), sum(one.n_nodes for one in graphs), sum(one.n_edges for one in graphs)) == sizes


def test_real_labels_and_features(shared):
    assert hl.read_features(shared / "data/cora/cora.content").shape == (2708, 1433)
    assert hl.read_labels(shared / "data/cora/cora.content").classes.nunique() == 7
    assert hl.read_labels(shared / "data/blogcatalog/labels.csv").classes.map(len).sum() == 14476
    citeseer = hl.read_labels(shared / "data/citeseer-planetoid/labels.csv")
    assert (len(citeseer.classes), (citeseer.split == "train").sum()) == (3312, 120)
