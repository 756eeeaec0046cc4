import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hoplearn as hl
from hoplearn.core.notes import collect_notes
from hoplearn.graph.ids import locate
from hoplearn.graph.layout import central_nodes, stress_layout

PAIRS = st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), max_size=20)


@given(PAIRS, st.booleans())
def test_unweighted_edges_agree_with_networkx(pairs, directed):
    theirs = nx.empty_graph(6, nx.DiGraph if directed else nx.Graph)
    theirs.add_edges_from(pairs)
    graph = hl.Graph.from_positions(range(6), *np.array(pairs, int).reshape(-1, 2).T, directed=directed)
    assert np.array_equal(graph.adjacency.toarray(), nx.to_numpy_array(theirs))
    assert (graph.counts.kept, graph.counts.merged) == (len(theirs.edges), len(pairs) - len(theirs.edges))
    assert nx.utils.edges_equal(graph.to_networkx().edges, theirs.edges, directed=directed)


def test_networkx_there_and_back():
    theirs = nx.DiGraph([((0, 1), "b", {"weight": 2})])
    theirs.add_node(7, club="x")
    assert nx.utils.graphs_equal(hl.as_graph(theirs).to_networkx(), theirs)


def test_parallel_edges_add_up_unless_they_are_costs():
    roads = nx.MultiGraph([("a", "b", {"weight": 2}), ("a", "b", {"weight": 3})])
    assert [hl.as_graph(roads, costs).adjacency[0, 1] for costs in (False, True)] == [5, 2]


def test_dataframes_of_edges_and_of_adjacency():
    matrix = pd.DataFrame([[2, 0], [0, 2]], index=["a", "b"], columns=["b", "a"])
    for frame in (matrix, pd.DataFrame([("a", "b", 2)])):
        assert hl.as_graph(frame).to_edges().to_numpy().tolist() == [["a", "b", 2]]
    with pytest.raises(hl.InputError, match="'x' in column 'weight'"):
        hl.as_graph(pd.DataFrame({"source": [1], "target": [2], "weight": ["x"]}))


def test_a_dataframes_weights_need_a_usual_name_or_no_names_at_all():
    frame = pd.DataFrame({"payer": ["a", "b"], "payee": ["b", "c"], "amount": [2, -3]})
    with collect_notes() as notes:
        assert not hl.as_graph(frame).weighted
    assert notes[-1] == "the DataFrame: columns not used: 'amount'."
    for named in (frame.assign(weight=[4, 5]), pd.DataFrame([("a", "b", 4), ("b", "c", 5)])):
        assert hl.as_graph(named).to_edges()["weight"].tolist() == [4, 5]


def test_arrays_for_pytorch_geometric():
    arrays = hl.Graph.from_edges(["a"], ["c"], [2], nodes=list("abc")).to_pyg()
    assert (arrays["edge_index"].tolist(), arrays["edge_weight"].tolist()) == ([[0, 2], [2, 0]], [2, 2])
    assert (str(arrays["edge_index"].dtype), arrays["num_nodes"]) == ("torch.int64", 3)


def test_an_integer_matches_its_plain_spelling_only():
    assert locate(pd.Index(["007", "7", "8"]), [7, 8, 9]).tolist() == [1, 2, -1]
    assert locate(pd.Index([7, 8]), ["8", "007"]).tolist() == [1, -1]


def test_a_layout_follows_distances_and_separates_components():
    graph = hl.as_graph(nx.disjoint_union_all([nx.path_graph(9), nx.path_graph(2), nx.empty_graph(2)]))
    positions = stress_layout(graph.adjacency)
    distances = np.linalg.norm(positions[:, None] - positions, axis=2)
    assert distances[0, :9] == pytest.approx(range(9), rel=0.15)
    assert distances[np.triu_indices(13, 1)].min() > 0.5


def test_a_large_graph_is_drawn_around_its_hub():
    graph = hl.as_graph(nx.disjoint_union(nx.path_graph(50), nx.star_graph(4)))
    assert central_nodes(graph.adjacency, 5).tolist() == [50, 51, 52, 53, 54]
