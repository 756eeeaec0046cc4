import contextlib
import io
import json
import unicodedata
import zipfile

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st

import hoplearn as hl
from hoplearn.io.sources import Source

ENDINGS = [".csv", ".tsv.gz", ".parquet", ".xlsx", ".gml", ".graphml", ".gexf", ".net", ".mtx", ".npz"]


def read(content, name="g", **options):
    return hl.read_graph(Source(name, name[1:], content.encode()), **options)


def edges(graph):
    ends = tuple if graph.directed else lambda pair: tuple(sorted(pair))
    return {ends((a, b)): weight for a, b, weight in graph.to_edges().itertuples(index=False)}


def test_gml_with_repeated_edges_and_without_labels():
    graph = read(
        "graph [ node [ id 1 ] node [ id 2 ] node [ id 9 ]" + " edge [ source 1 target 2 ]" * 2 + "]"
    )
    assert (graph.nodes.tolist(), edges(graph), graph.counts.merged) == (["1", "2", "9"], {("1", "2"): 1}, 1)


def test_gml_attributes_and_labels():
    content = """# comment
    Creator "me" graph [ directed 1
      node [ id 0 label "Jos&#233; &amp; [co]" value 3 graphics [ x 1.5 fill "#fff" ] ]
      node [ id 1 label 007 ] edge [ source 1 target 0 value 2.5 ] ]"""
    graph = read(content)
    assert edges(graph) == {("007", "José & [co]"): 2.5}
    assert graph.node_data.iloc[0].to_dict() == {"value": 3, "graphics.x": 1.5, "graphics.fill": "#fff"}
    assert read(content, node_id="id").nodes.tolist() == ["0", "1"]


@pytest.mark.parametrize(
    "content",
    [
        'graph [ node [ id 1 label "Ann" ] node [ id 2 label "Ann" ] edge [ source 1 target 2 ] ]',
        '*Vertices 2\n1 "Ann"\n2 "Ann"\n*Edges\n1 2\n',
        '<gexf><graph><node id="1" label="Ann"/><node id="2" label="Ann"/><edge source="1" target="2"/>'
        "</graph></gexf>",
    ],
)
def test_nodes_stay_distinct_where_labels_repeat(content):
    graph = read(content)
    assert (edges(graph), graph.node_data["label"].tolist()) == ({("1", "2"): 1}, ["Ann", "Ann"])
    with pytest.raises(hl.InputError, match="cannot be the id"):
        read(content, node_id="label")


def test_gephi_leaves_ids_unquoted():
    ids = ["Agenda for 2030", '"Big" events [EU]', "#MeToo"]
    nodes = "".join(f'  node\n  [\n    id {one}\n    label "{one}"\n  ]\n' for one in ids)
    edge = f"  edge\n  [\n    source {ids[1]}\n    target {ids[2]}\n  ]\n"
    graph = read(f'graph\n[\n  Creator "Gephi"\n  directed 1\n{nodes}{edge}]\n')
    assert (graph.nodes.tolist(), edges(graph)) == (ids, {(ids[1], ids[2]): 1})


def test_graphml_defaults_nesting_and_drawn_labels():
    graph = read("""<graphml><key id="c" for="node" attr.name="size" attr.type="int">
      <default>1</default></key>
      <key id="w" for="edge" attr.name="Weight" attr.type="double"/><graph edgedefault="undirected">
      <node id="a"><data key="g"><y:NodeLabel>Ann<y:Model/></y:NodeLabel></data>
        <graph><node id="a:b"><data key="c">5</data></node></graph></node>
      <edge source="a" target="a:b"><data key="w">2</data></edge>
      <edge source="a" target="z" directed="true"/>
      </graph></graphml>""")
    assert edges(graph) == {("a", "a:b"): 2, ("a:b", "a"): 2, ("a", "z"): 1}
    assert (graph.node_data["size"].tolist()[:2], graph.node_data["label"].iloc[0]) == ([1, 5], "Ann")
    assert "not declared" in graph.reading["notes"][0]


@pytest.mark.parametrize(
    ("sections", "expected"),
    [
        ("*Edges\n1 2 2.5\n2 3 c Blue", {("1", "2"): 2.5, ("2", "3"): 1}),
        ("*edgeslist\n1 2 3\n2 1", {("1", "2"): 1, ("1", "3"): 1}),
        ("*Arcslist\n1 2\n*Edges\n2 3", {("1", "2"): 1, ("2", "3"): 1, ("3", "2"): 1}),
        ('*Arcs :1 "likes"\n1: 3 1 4', {("3", "1"): 4}),
        ("*Matrix\n0 2 0\n2 0 0\n0 0 0", {("1", "2"): 2}),
        ("*Matrix\n0 2 0\n0 0 0\n1 0 0", {("1", "2"): 2, ("3", "1"): 1}),
    ],
)
def test_pajek_sections(sections, expected):
    graph = read(f"% note\n*Vertices 3\n{sections}\n")
    assert (graph.n_nodes, edges(graph)) == (3, expected)


def test_pajek_two_modes_and_partitions():
    graph = read(
        '*Network n\n*Vertices 3 1\n1 "a b"\n2 x\n3 y\n*Matrix\n1 4\n*Partition club\n*Vertices 3\n1\n1\n2'
    )
    assert edges(graph) == {("a b", "x"): 1, ("a b", "y"): 4}
    assert graph.node_data.to_dict("list") == {"club": [1, 1, 2], "mode": [1, 2, 2]}


@pytest.mark.parametrize("form", [np.asarray, sp.coo_array])
@pytest.mark.parametrize("cells", [[[0, 2, 0], [2, 5, 1], [0, 1, 0]], [[0, 2.5, 0], [0, 0, 1], [3, 0, 0]]])
def test_matrix_files_agree_with_scipy(cells, form, tmp_path):
    scipy.io.mmwrite(tmp_path / "m.mtx", form(np.array(cells)))
    sp.save_npz(tmp_path / "m.npz", sp.csc_array(np.array(cells)))
    np.save(tmp_path / "m.npy", cells)
    for file in tmp_path.iterdir():
        graph = hl.read_graph(file)
        assert (
            graph.adjacency.toarray().tolist()
            == sp.csr_array(hl.read_features(file)).toarray().tolist()
            == cells
        )
        assert graph.positional and graph.directed == (cells[1][0] == 0)


LAUGHS = '<!DOCTYPE g [<!ENTITY a "ha"><!ENTITY b "&a;&a;">]><graphml>&b;</graphml>'
MARKET = "%%MatrixMarket matrix coordinate real general\n"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f"*Vertices {10**12}\n", "declares 1,000,000,000,000 nodes"),
        (f"*Vertices {10**8}\n", "declares 100,000,000 nodes"),
        (f"{MARKET}{10**12} {10**12} 1\n1 1 1\n", "declares 1,000,000,000,000 nodes"),
        (f"{MARKET}2 2 {10**12}\n1 1 1\n", "declares 1,000,000,000,000 entries"),
        (f"{MARKET}2 2 1\n3 1 1\n", "Line 3: Row index out of bounds"),
        (f"{MARKET}2 2 1\n2 1 1,5\n", "only numbers, not ','"),
        (f"{MARKET}2 2 1\n2 1 -1\n", "from '2' to '1'"),
        ("graph [ " + "a [ " * 100_000, "nest deeper"),
        ("<graphml>" + "<a>" * 100_000, "nest deeper"),
        (LAUGHS, "entities"),
        ("graph [ node [ id 1 ]", "incomplete"),
        ("graph [\nnode [ id 1 ]\nnode [ id 1 ] ]", "line 3: two nodes have the id '1'"),
        ("graph [ node [ id 1 ] ] graph [ ]", "second graph"),
        ('graph [ edge [ source 1 target 2 value "x" ] ]', "from '1' to '2'.*not a number"),
        ("<graphml><graph><hyperedge/></graph></graphml>", "hyperedges"),
        ("<?xml version='1.0'?><html/>", "not GraphML"),
        ("*Vertices 2\n*Edges\n1 3\n", "line 3: '3' is not a vertex"),
        ("*Vertices 2\n*Edges\n1 2 nan\n", "line 3.*from '1' to '2'"),
        ('{"nodes": []}', "JSON"),
    ],
    ids=lambda value: value[:30],
)
def test_refusals(content, message):
    with pytest.raises(hl.InputError, match=message):
        read(content)


def test_numpy_files_with_objects_or_huge_shapes_are_refused(tmp_path):
    np.save(tmp_path / "objects.npy", np.array([[{}]]))
    sp.save_npz(tmp_path / "huge.npz", sp.coo_array(([1], ([0], [0])), shape=(10**12, 10**12)))
    for file in tmp_path.iterdir():
        with pytest.raises(hl.InputError, match="Python objects|declares"):
            hl.read_graph(file)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("formats")


AWKWARD = [
    "007",
    "7",
    "NA",
    "#a",
    "% b",
    "# c",
    "=1+1",
    "</script>",
    'a"b',
    "a,b;c",
    "&amp;",
    "source",
    "Total",
]
AWKWARD += ["target", "a\nb", "a\\", "]", "*Edges", "-", "_x0041_", "```", "1e5"]
IDS = st.sampled_from(AWKWARD) | st.text(st.characters(exclude_categories=["C"]), min_size=1, max_size=5)


@st.composite
def graphs(draw):
    clean = IDS.map(lambda text: unicodedata.normalize("NFC", text.strip()) or "x")
    nodes = draw(st.lists(clean, min_size=1, max_size=7, unique=True))
    weight = draw(st.sampled_from([st.just(1.0), st.floats(1e-9, 1e9)]))
    pairs = draw(st.dictionaries(st.tuples(*[st.sampled_from(nodes)] * 2), weight, min_size=1, max_size=9))
    sources, targets = zip(*pairs, strict=True)
    return hl.Graph.from_edges(
        sources, targets, list(pairs.values()), nodes=nodes, directed=draw(st.booleans())
    )


@pytest.mark.parametrize("ending", ENDINGS)
@given(graph=graphs())
def test_any_graph_survives_writing_and_reading(folder, ending, graph):
    hl.write_graph(graph, folder / f"g{ending}")
    again = hl.read_graph(folder / f"g{ending}")
    assert (set(again.nodes), again.directed) == (set(graph.nodes), graph.directed)
    assert edges(again) == pytest.approx(edges(graph), rel=1e-14)


def decorated():
    data = pd.DataFrame({"club": ["x", None, "y <z>"], "age": [1, 2, 3], "share": [0.5, 1e-20, np.nan]})
    return hl.Graph.from_edges(["a", "é"], ["é", "c d"], [2, 1e-7], node_data=data)


@pytest.mark.parametrize("ending", [".gml", ".graphml", ".gexf"])
def test_attributes_survive_and_networkx_agrees(ending, tmp_path):
    graph, path = decorated(), tmp_path / f"g{ending}"
    hl.write_graph(graph, path)
    pd.testing.assert_frame_equal(hl.read_graph(path).node_data, graph.node_data)
    assert edges(hl.as_graph(getattr(nx, f"read_{ending[1:]}")(path))) == edges(graph)
    getattr(nx, f"write_{ending[1:]}")(graph.to_networkx(), path)
    again = hl.read_graph(path)
    assert (edges(again), again.node_data["age"].tolist()) == (edges(graph), [1, 2, 3])


@pytest.mark.parametrize("ending", ENDINGS)
@settings(max_examples=40)
@given(random=st.randoms(use_true_random=True))
def test_a_damaged_file_raises_only_input_error(folder, ending, random):
    path = folder / f"sound{ending}"
    if not path.exists():
        hl.write_graph(decorated(), path)
    data = bytearray(path.read_bytes())
    for _ in range(random.randint(1, 3)):
        start, size = random.randrange(len(data) or 1), random.choice([0, 1, 1, 9, len(data)])
        data[start : start + size] = random.choice(
            [b"", b'"', b"9" * 20, b"\n", b"-", random.randbytes(size)]
        )
    (folder / f"damaged{ending}").write_bytes(data)
    with contextlib.suppress(hl.InputError):
        assert np.isfinite(hl.read_graph(folder / f"damaged{ending}").adjacency.data).all()


TU = {
    "T_A.txt": "1, 2\n2, 1\n3, 5\n5, 3\n",
    "T_graph_indicator.txt": "1\n1\n2\n2\n2\n",
    "T_graph_labels.txt": "1\n-1\n",
    "T_node_labels.txt": "0\n1\n0\n0\n2\n",
    "T_node_attributes.txt": "0.5, 1\n" * 5,
}


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(content)
    return folder


def test_tu_folder_and_zip(tmp_path):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, content in TU.items():
            archive.writestr(f"T/{name}", content)
    (tmp_path / "T.zip").write_bytes(packed.getvalue())
    for path in (write(tmp_path, TU), tmp_path / "T.zip"):
        (first, second), classes = hl.read_graphs(path)
        assert (edges(first), edges(second), classes.tolist()) == ({("1", "2"): 1}, {("3", "5"): 1}, [1, -1])
        assert second.node_data.loc["5"].to_dict() == {"label": "2", "attribute_0": 0.5, "attribute_1": 1}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"T_A.txt": "1, 2\n2, 3\n"}, "line 2: this edge joins nodes of two"),
        ({"T_A.txt": "1, 6\n"}, "from 1 to 5"),
        ({"T_graph_labels.txt": "1\n"}, "1 row for 2 graphs"),
    ],
)
def test_a_tu_folder_must_agree_with_itself(change, message, tmp_path):
    with pytest.raises(hl.InputError, match=message):
        hl.read_graphs(write(tmp_path, TU | change))


@pytest.mark.parametrize(
    "files",
    [
        {"a.txt": "1 2\n", "b.txt": "1 2\n2 3\n", "labels.csv": "file,class\nb,y\na.txt,x\n"},
        {"x/a.txt": "1 2\n", "y/a.txt": "1 2\n2 3\n", "README.md": "About"},
    ],
)
def test_a_folder_of_graph_files(files, tmp_path):
    graphs, classes = hl.read_graphs(write(tmp_path, files))
    assert ([graph.n_edges for graph in graphs], classes.tolist()) == ([1, 2], ["x", "y"])


@pytest.mark.parametrize("edges_key", ["links", "edges"])
def test_node_link_json(edges_key):
    theirs = nx.DiGraph([(1, "b", {"weight": 2})])
    theirs.add_node("c", club="x")
    graph = read(json.dumps(nx.node_link_data(theirs, edges=edges_key)))
    assert (edges(graph), graph.directed, graph.node_data["club"]["c"]) == ({("1", "b"): 2}, True, "x")


def test_gml_keeps_attributes_apart_whose_names_it_cannot_spell(tmp_path):
    data = pd.DataFrame([[1, 2, 3, 4, 5]], columns=["类别", "城市", "page rank", "page-rank", "label"])
    hl.write_graph(hl.Graph(np.zeros((1, 1)), ["a"], node_data=data), tmp_path / "g.gml")
    assert hl.read_graph(tmp_path / "g.gml").node_data.to_numpy().tolist() == [[1, 2, 3, 4, 5]]


def test_other_programs_read_what_is_written(tmp_path):
    ids = [f"张{number}" for number in range(400)]
    graph = hl.Graph.from_edges(ids[:-1], ids[1:], node_data=pd.DataFrame({"label": ["x"] * 400}))
    for ending in ("gexf", "net", "mtx"):
        hl.write_graph(graph, tmp_path / f"g.{ending}")
    assert nx.read_gexf(tmp_path / "g.gexf").nodes["张0"]["label"] == "x"
    assert list(nx.read_pajek(tmp_path / "g.net")) == hl.read_graph(tmp_path / "g.mtx").nodes.tolist() == ids
    assert max(map(len, (tmp_path / "g.mtx").read_text().splitlines())) <= 1024
    assert (scipy.io.mmread(tmp_path / "g.mtx", spmatrix=False) != graph.adjacency).nnz == 0
