"""What is written comes back, in hoplearn and in other programs."""

import unicodedata

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hoplearn as hl

AWKWARD = ["label", "id", "weight", "start", "graphics", "name", "类别", "城市", "page rank", "page-rank"]
AWKWARD += ["page_rank", "007", "NA", "nan", "AT&T", "&amp;", "<b>", 'a"b', "a\\", "a\nb", "a\tb", "_x0041_"]
TEXT = (st.sampled_from(AWKWARD) | st.text(st.characters(exclude_categories=["C"]), max_size=5)).map(
    lambda text: unicodedata.normalize("NFC", text.strip()) or "x"
)
VALUES = [TEXT, st.integers(-(10**16), 10**16), st.floats(allow_nan=False), st.booleans()]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("written")


@st.composite
def attributed_graphs(draw):
    nodes = draw(st.lists(TEXT, min_size=2, max_size=4, unique=True))
    columns = {}
    for name in draw(st.lists(TEXT, max_size=4, unique=True)):
        values = draw(st.sampled_from(VALUES))
        rest = draw(st.lists(values | st.none(), min_size=len(nodes) - 1, max_size=len(nodes) - 1))
        columns[name] = pd.array([draw(values), *rest])
    adjacency = np.eye(len(nodes), k=1) * draw(st.sampled_from([0, 1, 0.1]))
    return hl.Graph(adjacency, nodes, directed=True, node_data=pd.DataFrame(columns, nodes))


def present(data):
    return {name: values.dropna().astype(object).to_dict() for name, values in data.items()}


@pytest.mark.parametrize("ending", [".gml", ".graphml", ".gexf"])
@given(graph=attributed_graphs())
def test_every_attribute_comes_back(folder, ending, graph):
    hl.write_graph(graph, path := folder / f"g{ending}")
    again = hl.read_graph(path)
    assert (again.nodes.tolist(), again.directed) == (graph.nodes.tolist(), True)
    assert present(again.node_data) == present(graph.node_data)


@pytest.mark.parametrize("ending", [".gml", ".graphml", ".gexf", ".net"])
@given(graph=attributed_graphs())
def test_networkx_finds_the_same_nodes_and_edges(folder, ending, graph):
    hl.write_graph(graph, path := folder / f"g{ending}")
    theirs = getattr(nx, "read_pajek" if ending == ".net" else f"read_{ending[1:]}")(path)
    if (
        ending == ".net" and graph.nodes.str.contains(r'["\\\n\t]|&.*;').any()
    ):  # networkx undoes no references.
        theirs = nx.relabel_nodes(theirs, dict(zip(theirs, graph.nodes, strict=True)))
    assert list(theirs) == graph.nodes.tolist()
    assert (nx.to_scipy_sparse_array(theirs) != graph.adjacency).nnz == 0


@pytest.mark.parametrize("ending", [".net", ".mtx", ".npz", ".csv", ".xlsx"])
@settings(max_examples=10)
@given(graph=attributed_graphs())
def test_a_format_without_attributes_says_so_and_keeps_the_rest(folder, ending, graph):
    with hl.collect_notes() as notes:
        hl.write_graph(graph, path := folder / f"g{ending}")
    assert any("attributes" in note for note in notes) == bool(len(graph.node_data.columns))
    again = hl.read_graph(path)
    assert set(again.nodes) == set(graph.nodes)
    assert again.directed or not graph.n_edges
    assert set(again.to_edges().itertuples(index=False)) == set(graph.to_edges().itertuples(index=False))


@pytest.mark.parametrize("ending", [".csv", ".xlsx", ".parquet", ".txt"])
@settings(max_examples=15)
@given(ids=st.lists(TEXT, min_size=1, max_size=4, unique=True), data=st.data())
def test_vectors_come_back_exactly(folder, ending, ids, data):
    ids = list(dict.fromkeys("_".join(one.split()) for one in ids)) if ending == ".txt" else ids
    size = data.draw(st.integers(1, 3)) * len(ids)
    numbers = st.lists(
        st.floats(allow_nan=False, allow_infinity=False, width=32), min_size=size, max_size=size
    )
    vectors = pd.DataFrame(np.reshape(data.draw(numbers), (len(ids), -1)), ids, dtype=np.float32)
    hl.write_vectors(vectors, path := folder / f"v{ending}")
    pd.testing.assert_frame_equal(hl.read_vectors(path), vectors, check_exact=True, check_names=False)


@pytest.mark.parametrize("ending", [".csv", ".txt"])
@pytest.mark.parametrize("number", [np.nan, np.inf])
def test_vectors_that_are_not_finite_are_never_written(tmp_path, ending, number):
    with pytest.raises(hl.InputError, match="'b' are not finite"):
        hl.write_vectors(pd.DataFrame([[1.0], [number]], ["a", "b"]), tmp_path / f"v{ending}")
    assert not any(tmp_path.iterdir())


def test_a_name_never_promises_a_packing_that_is_not_done(tmp_path):
    with pytest.raises(hl.InputError, match="must end in"):
        hl.write_graph(hl.read_graph("karate"), tmp_path / "g.gml.bz2")
