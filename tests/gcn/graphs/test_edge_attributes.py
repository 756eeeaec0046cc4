import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hoplearn as hl
from hoplearn.gcn.graphs.collection import Collection
from tests.gcn.made_up import molecules

GRAPHS, WEIGHTS = molecules(12)


def ring(size, colours, is_double):
    graph = nx.cycle_graph(size)
    nx.set_node_attributes(graph, {node: colours[node % len(colours)] for node in graph}, "element")
    for node in graph:
        graph.edges[node, (node + 1) % size]["bond"] = "double" if is_double(node) else "single"
    return graph


def neighbouring_bonds(size, y):
    """Two double bonds, side by side or apart."""
    return ring(size, "C", lambda node: node in (0, 1 + y))


def joined_elements(size, y):
    """Every node has one bond of each kind. The double ones join like elements, or unlike ones."""
    return ring(4 * size, "CCOO", lambda node: node % 2 == y)


def arrows(size, y):
    """The edges of a ring all point one way, or every other one is turned round."""
    return nx.DiGraph((node, (node + 1) % size)[:: -1 if y and node % 2 else 1] for node in range(size))


@pytest.mark.parametrize("make", [neighbouring_bonds, joined_elements, arrows])
def test_both_members_learn_a_class_from_where_edge_labels_lie_or_edges_point(make):
    train = [make(size, y) for size in range(5, 25, 2) for y in (0, 1)]
    test = [make(size, y) for size in range(6, 24, 2) for y in (0, 1)]
    for name, member, epochs in (("network", "network", 40), ("stack", "kernel", 1)):
        model = hl.GraphClassifier(name, epochs=epochs, random_state=0).fit(train, [0, 1] * 10)
        outputs = model.stack_.members[member].decision_function(model._encode(Collection.of(test)))
        assert outputs.argmax(axis=1).tolist() == model.predict(test).tolist() == [0, 1] * 9
    no_edges = model.no_edges_.decision_function(model._encode(Collection.of(test)))
    np.testing.assert_allclose(no_edges[::2], no_edges[1::2], atol=1e-5)  # The two graphs of each size tie.


def reordered(graph, seed):
    """Return the graph with its edges shuffled, some turned round and some listed twice."""
    random, edges, other = np.random.default_rng(seed), list(graph.edges(data=True)), nx.MultiGraph()
    for at in random.permutation(len(edges)):
        first, second, attributes = edges[at]
        for ends in [(first, second), (second, first)][at % 2 : 1 + at % 2 + at % 3]:
            other.add_edge(*ends, **attributes)
    other.add_nodes_from(graph.nodes(data=True))
    return other


def test_the_order_of_edges_changes_nothing():
    others = [reordered(graph, seed) for seed, graph in enumerate(GRAPHS)]
    first, second = (
        hl.GraphRegressor(epochs=2, random_state=0).fit(one, WEIGHTS % 7) for one in (GRAPHS, others)
    )
    np.testing.assert_allclose(first.predict(GRAPHS), second.predict(GRAPHS), rtol=1e-4)
    np.testing.assert_allclose(first.embed(GRAPHS)[3:4], first.embed(others[3:4]), atol=1e-5)


@given(st.integers(0, 999))
def test_a_key_follows_the_edges_labels_but_not_their_order_or_the_other_graphs(seed):
    (graph,), _ = molecules(1, seed=seed)
    changed = graph.copy()
    changed.edges[next(iter(graph.edges))]["label"] = 3
    keys = Collection.of([graph, reordered(graph, seed), changed, nx.path_graph(3)]).canonical()[1]
    assert keys[0] == keys[1] == Collection.of([graph]).canonical()[1][0] != keys[2]


def test_parallel_edges_that_differ_both_count_in_any_form():
    table = pd.DataFrame({"source": [0, 1, 0, 1, 2], "target": [1, 0, 1, 2, 2], "kind": list("aabaa")})
    for graph in (table, nx.from_pandas_edgelist(table, edge_attr=True, create_using=nx.MultiDiGraph)):
        edges = Collection.of([graph]).edges
        assert sorted(zip(*edges.ends, edges.table["edge kind"], strict=True)) == [
            (0, 1, "a"),
            (0, 1, "b"),
            (1, 2, "a"),
        ]


def test_edges_must_have_the_attributes_that_all_had_in_training():
    atom, bare = GRAPHS[0].subgraph([0]), nx.create_empty_copy(GRAPHS[0])
    bare.add_edges_from(GRAPHS[0].edges)
    model = hl.GraphRegressor(epochs=1, random_state=0).fit(GRAPHS, WEIGHTS)
    assert model.predict([atom]) == pytest.approx(model.predict([atom, GRAPHS[1]])[0], rel=1e-4)
    with pytest.raises(hl.InputError, match="lack 'edge label'"):
        model.predict([bare])
    model.fit([bare, *GRAPHS[1:]], WEIGHTS)
    assert model.predict([bare]) == pytest.approx(model.predict([bare, GRAPHS[1]])[0], rel=1e-4)


def test_a_nested_attribute_is_left_out_with_a_note():
    drawn = [graph.copy() for graph in GRAPHS]
    for graph in drawn:
        for *_, attributes in (*graph.edges(data=True), *graph.nodes(data=True)):
            attributes["graphics"] = {"width": 2}
    model = hl.GraphRegressor(epochs=1, random_state=0).fit(drawn, WEIGHTS)
    assert model.summary()["edge_features"] == ["edge label"] and "'graphics'" in model.notes_[0]
