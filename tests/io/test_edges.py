import itertools
import logging
import unicodedata

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import hoplearn as hl
from hoplearn.core.notes import collect_notes
from hoplearn.graph.graph import EdgeCounts
from hoplearn.io.graphs import read_pairs
from hoplearn.io.sources import Source


def read(content, **options):
    data = content if isinstance(content, bytes) else content.encode()
    return hl.read_graph(Source("g.csv", ".csv", data), **options)


def edges(graph):
    ends = tuple if graph.directed else lambda pair: tuple(sorted(pair))
    return {ends((a, b)): weight for a, b, weight in graph.to_edges().itertuples(index=False)}


HEADER = "source,target,weight\n"
ROWS = "José,Müller,1.5\nMüller,007,2\n007,NA,1250.25\nNA,José,3\n"
CLEAN = HEADER + ROWS
EXPECTED = {("José", "Müller"): 1.5, ("007", "Müller"): 2, ("007", "NA"): 1250.25, ("José", "NA"): 3}


def each_row(change, content=CLEAN):
    return "".join(f"{change(number, line.split(','))}\n" for number, line in enumerate(content.splitlines()))


RESAVED = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", " "),
    "aligned": each_row(lambda _, cells: "".join(f"{cell:>10}" for cell in cells)),
    "tabs and spaces": CLEAN.replace(",", " ", 3).replace(",", "\t"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "decimal commas and spaces": ROWS.replace(",", " ").replace(".", ","),
    "quoted decimal commas": each_row(lambda _, cells: ",".join(f'"{c.replace(".", ",")}"' for c in cells)),
    "spaces before quotes": each_row(lambda _, cells: ", ".join(f'"{cell}"' for cell in cells)),
    "quotes and spaces": each_row(lambda _, cells: " ".join(f'"{cell}"' for cell in cells)),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "utf-8 mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows": CLEAN.encode("cp1252"),
    "decomposed": HEADER + unicodedata.normalize("NFD", ROWS[:12]) + ROWS[12:],
    "no header": ROWS,
    "header case": " Source , TARGET,Weight (kg)\n" + ROWS,
    "other names": "von,nach,Gewicht\n" + ROWS,
    "paired names": each_row(lambda n, cells: f"{n},{','.join(cells)}", "x\n" + ROWS).replace(
        "0,x", "no,from_user,to_user,count"
    ),
    "commented header": "# to from weight\n" + each_row(lambda _, c: f"{c[1]} {c[0]} {c[2]}", ROWS),
    "column order": each_row(lambda _, cells: ",".join(cells[::-1])),
    "extra column": each_row(lambda n, cells: ",".join([f"{n}" if n else "year", *cells])),
    "empty columns": each_row(lambda _, cells: ",,".join(["", *cells, ""])),
    "row numbers": each_row(lambda n, cells: ",".join([f"{n}" if n else "", *cells])),
    "blank rows": CLEAN.replace("\n", "\n\n,,\n  \n"),
    "title": "Friends of 2024\n\n" + CLEAN,
    "title, no header": "Friends,,\n" + ROWS,
    "details": "Exported:,2024-01-31\nBy:,Ann\n\n" + CLEAN,
    "comments": '# a "note, with; marks\n%another\n' + CLEAN.replace("007,NA", "# middle\n007,NA"),
    "title and spaces": "A list of all my friends\n" + ROWS.replace(",", " "),
    "remarks after cells": ROWS.replace(",", " ").replace("2\n", '2 # "checked"\n'),
    "closing remark": CLEAN + "\nExported by Ann\nPage 1 of 1\n",
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "code fence": f"```csv\n{CLEAN}```\n",
    "units": HEADER + "-,-,-\n" + ROWS,
    "joined files": CLEAN.replace("007,NA", HEADER + "007,NA"),
    "networkx": each_row(lambda _, c: f"{c[0]} {c[1]} {{'kind': 'a b', 'weight': {c[2]}}}", ROWS),
}


@pytest.mark.parametrize("form", RESAVED)
def test_a_resaved_table_gives_the_same_graph(form):
    graph = read(RESAVED[form])
    assert (edges(graph), graph.n_nodes, graph.directed) == (EXPECTED, 4, False)


@pytest.mark.parametrize("separator", [",", "\t"])
def test_ids_come_back_unchanged(separator):
    ids = [
        "#MeToo",
        "a#b",
        "007",
        "7",
        "NA",
        "New York",
        "https://example.org/a?b=1#c",
        "9007199254740993123",
    ]
    ids += ["张伟", "C#", "%20", "1.0", "null", "True", "\x1b[31m"]
    rows = "".join(f"{a}{separator}{b}\n" for a, b in zip(ids, ids[1:] + ids[:1], strict=True))
    assert read(rows).nodes.tolist() == ids


def test_rows_read_are_kept_merged_or_skipped(caplog):
    with caplog.at_level(logging.INFO, "hoplearn.io"):
        graph = read(HEADER + "a,b,1\na,b,2\nc,c,1\nb,d,0\nalone,,\n")
    assert graph.counts == EdgeCounts(read=5, kept=2, merged=1, skipped=2)
    assert edges(graph) == {("a", "b"): 3, ("c", "c"): 1}
    assert graph.nodes.tolist() == ["a", "b", "c", "d", "alone"]
    assert "5 edges read: 2 distinct pairs of nodes, 1 repeat of a pair, 2 skipped" in caplog.text


def test_mirrored_rows():
    assert edges(read("a,b\nb,a\na,b\n")) == {("a", "b"): 1}
    assert edges(read("a,b,2\nb,a,2\nb,c,1\n")) == {("a", "b"): 2, ("b", "c"): 1}
    assert edges(read("a,b,2\nb,a,3\n")) == {("a", "b"): 5}
    assert edges(read("a,b,2\nb,a,3\n", directed=True)) == {("a", "b"): 2, ("b", "a"): 3}


def test_costs_keep_the_shortest():
    assert edges(read("from,to,length\na,b,2\nb,a,3\na,b,4\n", costs=True)) == {("a", "b"): 2}
    with pytest.raises(hl.InputError, match="line 2.*above zero"):
        read("from,to,length\na,b,0\n", costs=True)


@pytest.mark.parametrize("weight", ["-1", "NaN", "inf", "", "heavy"])
def test_a_bad_weight_is_refused_naming_the_edge(weight):
    content = f"{HEADER}a,b,1\nb,c,{weight}\n"
    with pytest.raises(hl.InputError, match="g.csv, line 3.*from 'b' to 'c'"):
        read(content)
    assert read(content, weight="none").n_edges == 2


def test_which_third_column_is_a_weight():
    assert not read("1 2 1217567877\n2 3 1217573801\n").weighted
    assert not read("source,target,year\na,b,2020\n").weighted
    assert read("source,target,year\na,b,2020\n", weight="year").weighted
    assert edges(read("x,y,z\nq,a,b\nq,b,c\n", source="y", target="z")) == {("a", "b"): 1, ("b", "c"): 1}


def test_the_weight_follows_the_ends_that_are_named():
    assert edges(read("x,a,b,2\ny,b,c,3\n", source=2, target=3)) == {("a", "b"): 2, ("b", "c"): 3}


def test_ends_are_not_times_or_row_numbers():
    assert edges(read("start,end,Author A,Author B\n1,2,a,b\n")) == {("a", "b"): 1}
    assert edges(read("id,who,whom\n1,a,b\n2,b,c\n")) == {("a", "b"): 1, ("b", "c"): 1}
    with pytest.raises(hl.InputError, match="holds the target. Name it with --target"):
        read("source,weight,date\na,1,2024-01-31\n")


def test_the_middle_of_a_triple_is_no_node():
    assert edges(read("Ann\tknows\tBob\nBob\tknows\tCy\n")) == {("Ann", "Bob"): 1, ("Bob", "Cy"): 1}


@pytest.mark.parametrize(
    "content",
    ["x1,1\n1,2\n2,3\n", "a,b,0.5\n1,2,1\n2,3,1\n", "9 8\n" + "".join(f"{n} {n + 1}\n" for n in range(8))],
)
def test_a_first_row_that_may_be_an_edge_is_not_guessed(content):
    with pytest.raises(hl.InputError, match="line 1.*--no-header"):
        read(content)
    assert read(content, header=False).n_edges == read(content, header=True).n_edges + 1


FRIENDS = "".join(f"{a},{b}\n" for a, b in itertools.combinations(["Ann", "Bob", "Cy", "Dee", "Eve"], 2))


@pytest.mark.parametrize("header", ["Person,Friend", "Employee,Manager", "wer,wen", "V1,V2", "起点,终点"])
def test_a_header_of_other_words_is_no_edge(header):
    assert edges(read(f"{header}\n{FRIENDS}")) == edges(read(FRIENDS))


@pytest.mark.parametrize(
    "content",
    [
        "Alice,Bob\nCarol,Dave\n",
        "Ann Lee,Bob Ray\nCy Dee,Eve Fox\nCy Dee,Gus Ho\n",
        "Kansas City,Union Station\nNew York,Los Angeles\nNew York,San Diego\n",
        "a@x.com,b@y.org\nc@x.com,d@z.net\nc@x.com,e@q.io\n",
        "TP53\tMDM2\nBRCA1\tBARD1\nEGFR\tGRB2\n",
        "node1,node2\nnode2,node3\nnode3,node4\n",
        "user3,user4\nuser1,user2\nuser2,user3\n",
        "person1,person2\nperson3,person4\nperson3,person5\n",
        "user_a,user_b\nuser_c,user_d\nuser_e,user_f\n",
    ],
)
def test_a_first_row_of_names_is_an_edge(content):
    assert read(content).n_edges == content.count("\n")


@pytest.mark.parametrize(
    "content",
    [
        "no,person,friend\n1,a,b\n2,b,c\n3,c,a\n",
        "1,a,b\n2,b,c\n3,c,a\n",
        "2020-01-01,a,b\n2020-01-02,b,c\n2020-01-02,c,a\n",
        "amount,payer,payee\n5,a,b\n2.5,b,c\n3,c,a\n",
        "subject,predicate,object\na,knows,b\nb,knows,c\nc,likes,a\n",
        "user_id,user_name,friend_id,friend_name\na,Ann,b,Bob\nb,Bob,c,Cy\nc,Cy,a,Ann\n",
        "gene_a,gene_b,source\na,b,biogrid\nb,c,string\nc,a,biogrid\n",
    ],
)
def test_unnamed_ends_are_the_columns_that_share_ids(content):
    assert edges(read(content)) == {("a", "b"): 1, ("b", "c"): 1, ("a", "c"): 1}


def test_two_kinds_of_node_need_share_no_ids():
    graph = read("user_id,item_id,category_id\n1,501,1\n2,502,1\n3,503,2\n3,501,1\n")
    assert graph.reading["columns"]["target"] == "item_id"
    assert read("1,501,it,fr\n2,502,fr,it\n2,503,fr,it\n").nodes.tolist() == ["1", "501", "2", "502", "503"]


@pytest.mark.parametrize(("first", "separator"), [("sp|P1|", " "), ("0,", " "), ("a;", ",")])
def test_a_mark_inside_every_id_is_no_separator(first, separator):
    a, b, c = (first + last for last in "xyz")
    assert read(f"{a}{separator}{b}\n{b}{separator}{c}\n").nodes.tolist() == [a, b, c]


def test_a_numbered_edge_that_is_commented_out():
    graph = read("1 2\n#2 3\n3 4\n")
    assert (graph.n_edges, graph.reading["notes"]) == (2, ["left out 1 commented edge."])


def test_as_many_named_columns_as_rows_are_no_matrix():
    rows = "".join(f"{row},{row + 1},1,2,3,4,5\n" for row in range(7))
    assert read("source,target,weight,a,b,c,d\n" + rows).n_edges == 7


def test_direction_as_the_file_says():
    assert read("% asym unweighted\n1 2\n").directed
    assert not read("% asym unweighted\n1 2\n", directed=False).directed
    mixed = read("Source,Target,Type\na,b,Directed\nb,c,Undirected\n")
    assert edges(mixed) == {("a", "b"): 1, ("b", "c"): 1, ("c", "b"): 1}


def test_konect_numbers_each_side_from_one():
    assert edges(read("% bip unweighted\n1 1\n1 2\n")) == {("left:1", "right:1"): 1, ("left:1", "right:2"): 1}


def test_ids_that_may_be_one_are_pointed_out():
    assert "'Bob' and 'bob'" in read("Bob,Ann\nAnn,bob\n").reading["notes"][0]
    assert "'2.0'" in read("1,2.0\n2,3\n").reading["notes"][0]


def test_huge_gaps_between_ids_cost_nothing():
    assert read("0 1000000000000\n5 0\n").adjacency.shape == (3, 3)


def test_ids_from_zero_come_in_order():
    assert read("2,0\n1,2\n").nodes.tolist() == ["0", "1", "2"]


@pytest.mark.parametrize(
    ("content", "ids"),
    [
        (",a,b,c\na,0,2,0\nb,2,0,1\nc,0,1,0\n", "abc"),
        ("name,c,A,b\na,0,0,2\nb,1,2,0\nc,0,0,1\n", "abc"),
        ('"a" "b" "c"\n"a" 0 2 0\n"b" 2 0 1\n"c" 0 1 0\n', "abc"),
        ("a,b,c\n0,2,0\n2,0,1\n0,1,0\n", "abc"),
        ("a,0,2,0\nb,2,0,1\nc,0,1,0\n", "abc"),
        ("a,b,c,\n0,2,0,a\n2,0,1,b\n0,1,0,c\n", "abc"),
        (",a,b,c\na,-,,\nb,2,-,\nc,0,1,-\n", "abc"),
        (",1,2,3\n1,0,2,0\n2,2,0,1\n3,0,1,0\n", "123"),
        ("0,1,2\n0,2,0\n2,0,1\n0,1,0\n", "012"),
        ("0 2 0\n2 0 1\n0 1 0\n", "012"),
    ],
)
def test_adjacency_matrices(content, ids):
    graph = read(content)
    assert (edges(graph), graph.directed) == ({(ids[0], ids[1]): 2, (ids[1], ids[2]): 1}, False)


def test_a_small_square_of_numbers_may_be_either():
    assert read("1 2 5\n2 3 7\n3 4 1\n").n_nodes == 4
    with pytest.raises(hl.InputError, match="--format matrix or --format edges"):
        read("1 2 3\n2 3 1\n3 1 2\n")
    assert read("1 2 3\n2 3 1\n3 1 2\n", format="edges").n_edges == 3
    assert read("1 2 3\n2 3 1\n3 1 2\n", format="matrix").n_edges == 6


def test_numbers_along_both_margins_are_names_or_distances():
    places = np.array([0, 7, 12, 31, 45, 58, 80, 93])
    distances = abs(places[:, None] - places)
    bare = "\n".join(",".join(map(str, row)) for row in distances)
    assert np.array_equal(read(bare).adjacency.toarray(), distances)
    named = np.block([[np.arange(9)], [np.arange(1, 9)[:, None], distances]])
    assert read("\n".join(",".join(map(str, row)) for row in named)).nodes.tolist() == list("12345678")


@pytest.mark.parametrize("ids", ["abc", "789"])
def test_a_small_symmetric_matrix_with_names_at_the_side(ids):
    rows = zip(ids, ["1,0.5,0", "0.5,1,0.2", "0,0.2,1"], strict=True)
    graph = read("".join(f"{node},{cells}\n" for node, cells in rows))
    assert (graph.nodes.tolist(), edges(graph)[ids[1], ids[2]]) == (list(ids), 0.2)


def test_a_wild_weight_is_named_with_its_line():
    rows = "".join(f"{n},{n + 1},{1 + n % 5}\n" for n in range(40))
    assert "99999 in column 'weight' (line 42)" in read(f"{HEADER}{rows}0,9,99999\n").reading["notes"][0]


def test_a_matrix_cut_short_is_no_list_of_edges():
    with pytest.raises(hl.InputError, match="neither a square matrix"):
        read("0,1,0,0,1,0,0,1\n" * 5)


def test_rows_and_columns_of_different_kinds():
    graph = read(",x,y,z\na,1,0,0\nb,0,1,1\n")
    assert (graph.n_edges, graph.node_data["mode"].tolist()) == (3, [1, 1, 2, 2, 2])


def test_lists_of_neighbours():
    graph = read("a b c\nb c\nd\n", format="neighbours")
    assert (graph.n_edges, graph.nodes.tolist()) == (3, ["a", "b", "c", "d"])


@pytest.mark.parametrize(
    "content",
    [
        "a: b c\nb: c\nc:\n",
        "# friends\r\na : b, c\r\n\r\nb : c\r\n",
        "node: neighbours\na:\tb\tc\nb:\tc\n",
        "a:b,c\nb:c\n",
        "a: ['b', 'c']\nb: ['c']\nc: []\n",
        "a -> b, c\nb -> c\n",
        "a -> b\na -> c\nb -> c\n",
    ],
)
def test_neighbours_after_a_mark(content):
    assert edges(read(content)) == {("a", "b"): 1, ("a", "c"): 1, ("b", "c"): 1}


@pytest.mark.parametrize(
    ("a", "b", "c", "mark"),
    [
        ("GO:1", "GO:2", "GO:3", " "),
        ("10:30", "10:40", "10:50", ","),
        ("Alien: Covenant", "Re: Alien", "Up: Again", ","),
        ("(a, b) x", "Li (UK, 1990)", "c", "\t"),
        ("Li (UK)", "Li (US)", "Wu (UK)", ","),
    ],
)
def test_colons_and_brackets_within_ids_stay(a, b, c, mark):
    assert read(f"{a}{mark}{b}\n{b}{mark}{c}\n{c}{mark}{a}\n").nodes.tolist() == [a, b, c]


@pytest.mark.parametrize("mark", " ,\t")
@pytest.mark.parametrize(("data", "weight"), [(True, 2), (False, 1), (["weight"], 2)])
def test_networkx_edges_between_tuples(mark, data, weight):
    grid = nx.grid_2d_graph(3, 3)
    grid.add_edges_from([(((0, 1), "x"), (0, 0)), ("hub", (0, 0))])
    nx.set_edge_attributes(grid, 2, "weight")
    graph = read("\n".join(nx.generate_edgelist(grid, mark, data)))
    assert edges(graph) == {tuple(sorted(map(str, pair))): weight for pair in grid.edges}


def test_networkx_neighbours_that_are_tuples():
    assert read("\n".join(nx.generate_adjlist(nx.grid_2d_graph(3, 3))), format="neighbours").n_edges == 12


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a: b(2), c(3)\nb: c(1)\n", "has a weight"),
        ("a: b c\nb: c\nc: a\nd a\n", "line 4"),
        ("a,b,c\nb,c\nc,d,a\n", "--format neighbours"),
        ("(1, 2)\n(2, 3)\n", "one tuple"),
        ("New York Boston {}\nBoston New York {}\n", "ids hold spaces"),
        ("{'a': ['b', 'c'],\n 'b': ['c']}\n", "JSON"),
    ],
)
def test_notations_that_would_be_misread_are_refused(content, cause):
    with pytest.raises(hl.InputError, match=cause):
        read(content)


def test_a_dataframe_reads_like_a_file():
    frame = pd.DataFrame({"Weight": [2.0, 3.0], "To": [8, 9], "From": [7, 8]})
    for graph in (hl.read_graph(frame, directed=False), hl.as_graph(frame)):
        assert (edges(graph), graph.source) == ({(7, 8): 2, (8, 9): 3}, None)


@pytest.mark.parametrize("first", ["id", "Unnamed: 0", "date"])
def test_a_dataframes_row_numbers_are_no_ends(first):
    frame = pd.DataFrame({first: [10, 11], "person": ["a", "b"], "friend": ["b", "c"]})
    assert hl.as_graph(frame).nodes.tolist() == ["a", "b", "c"]


def test_a_dataframes_ends_may_differ_in_type():
    frame = pd.DataFrame({"source": [1, 2], "target": ["2", "x"]})
    assert hl.as_graph(frame).nodes.tolist() == ["1", "2", "x"]


def test_parquet_ids_become_text(tmp_path):
    pd.DataFrame({"src": np.array([2**62, 8]), "dst": [8, 9]}).to_parquet(tmp_path / "g.parquet")
    assert hl.read_graph(tmp_path / "g.parquet").nodes.tolist() == [str(2**62), "8", "9"]


def test_pairs_keep_their_order_and_repeats():
    pairs = read_pairs(Source("p", "", b"to,from\nb,a\nb,a\na,c\n"))
    assert pairs.to_numpy().tolist() == [["a", "b"], ["a", "b"], ["c", "a"]]


def test_threads_number_ids_as_one_does(monkeypatch):
    content = "".join(f"n{row % 7}, n{row * row % 11}\n" for row in range(40)) + "alone,\n"
    expected = read(content)
    monkeypatch.setattr("hoplearn.io.codes._CELLS_PER_THREAD", 5)
    monkeypatch.setattr("hoplearn.io.codes.resolve_jobs", lambda _: 3)
    assert read(content).nodes.equals(expected.nodes) and edges(read(content)) == edges(expected)


@pytest.mark.parametrize(
    "content",
    [
        "New York Boston\nBoston Albany\nAlbany Newark\nNewark Boston\n",
        "New York San Diego\nBoston Albany\nAlbany Newark\n",
        "student,teacher\ndoctor,nurse\ncat,dog\nsalt,pepper\n",
        "child,toy\ndoctor,nurse\ncat,dog\n",
        "Name,Door\nCity,Team\nCity,Page\nSalt,Team\n",
        "source,river,3\nlake,sea,2\nsea,rain,5\n",
    ],
)
def test_a_first_edge_is_not_dropped_as_a_title_or_a_header(content):
    with pytest.raises(hl.InputError, match="line 1"):
        read(content)


@pytest.mark.parametrize(
    "content",
    [
        "Employee Name,Reports To\nAnn Lee,Bob Ray\nBob Ray,Cy Dee\n",
        "source,river\nlake,river\nlake,sea\n",
        "Kunde,Lieferant\n"
        + "".join(f"{a}{b}x,{b}{a}y\n".title() for a in "abcdefghijkl" for b in "mnopqrstuv") * 2,
    ],
    ids=["two words", "a word comes again", "ids come again late"],
)
def test_a_header_is_not_kept_as_an_edge(content):
    with pytest.raises(hl.InputError, match="line 1.*--header"):
        read(content)


@pytest.mark.parametrize(
    ("content", "quoted"),
    [
        (f"wer,wen\n{FRIENDS}", "'wer, wen'"),
        (f"Student,Teacher\n{FRIENDS}", "'Student, Teacher'"),
        ("student,teacher\n1,2\n2,3\n", "'student, teacher'"),
        (f"student,teacher\n{FRIENDS}", "'student, teacher'"),
        (f"student,teacher\n{FRIENDS.lower()}", "'student, teacher'"),
        ("parent,child\nanimal,dog\nplant,tree\n", "'parent, child'"),
        (f"Zoe\n{FRIENDS}", "'Zoe'"),
        ("The friends in my class\n1 2\n2 3\n", "'The friends in my class'"),
    ],
)
def test_a_row_left_out_on_a_guess_is_quoted(content, quoted):
    assert any(quoted in sentence for sentence in read(content).reading["notes"])


NAMES = st.text("abcdef", min_size=3, max_size=5).map(str.title)
FAMILIES = [
    st.integers(0, 30).map(str),
    st.integers(0, 30).map("node{}".format),
    NAMES,
    st.tuples(NAMES, NAMES).map(" ".join),
    st.tuples(NAMES, st.integers(1, 60)).map(lambda gene: f"{gene[0].upper()}{gene[1]}"),
    st.sampled_from(["student", "teacher", "doctor", "city", "word", "cat", "page", "team", "salt", "gene"]),
]
EDGE_LISTS = st.sampled_from(FAMILIES).flatmap(
    lambda ids: st.lists(st.tuples(ids, ids), min_size=1, max_size=12)
)


@given(EDGE_LISTS, st.sampled_from(",;\t|"), st.booleans())
def test_a_file_without_a_header_keeps_every_edge_or_asks(pairs, separator, weighted):
    content = "".join(separator.join([*pair, "2.5"] if weighted else pair) + "\n" for pair in pairs)
    assume({pairs[0][0], pairs[0][1]} != {"node1", "node2"})
    try:
        graph = read(content)
    except hl.InputError as error:
        assert "--no-header" in str(error) or "--format" in str(error)
        graph = read(content, header=False, format="edges")
    assert set(edges(graph)) == {tuple(sorted(pair)) for pair in pairs}


def test_sif_has_the_kind_of_edge_between_the_ends():
    graph = hl.read_graph(Source("g.sif", ".sif", b"a\tpd\tb c\td\nd\tpp\ta\nalone\n"))
    assert (edges(graph), graph.n_nodes) == ({("a", "b c"): 1, ("a", "d"): 1}, 4)
    assert edges(read("a pd b c\n", format="sif")) == {("a", "b"): 1, ("a", "c"): 1}
    assert edges(read("TF0\tpd\tg1\nTF0\tpd\tg2\n")) == {("TF0", "g1"): 1, ("TF0", "g2"): 1}


def test_double_colons_separate_unless_they_are_in_the_ids():
    assert edges(read("1::1193::5::978300760\n1::661::3::978302109\n")) == {("1", "1193"): 5, ("1", "661"): 3}
    assert read("std::a,std::b\nstd::b,std::c\n").nodes.tolist() == ["std::a", "std::b", "std::c"]
    assert read("1 std::a\n2 std::b\n").nodes.tolist() == ["1", "std::a", "2", "std::b"]


@pytest.mark.parametrize("header", ["dst:token,src:token,weight:float", "终点,起点,权重"])
def test_typed_and_chinese_headers(header):
    assert edges(read(f"{header}\nb,a,2\n", directed=True)) == {("a", "b"): 2}


def test_a_later_file_is_searched_for_the_earlier_columns():
    columns = read("who,whom,amount\na,b,2\nb,c,3\n").columns
    assert columns == {"source": ["who"], "target": ["whom"], "weight": ["amount"]}
    assert edges(read("amount,whom,who\n2,b,a\n", directed=True, columns=columns)) == {("a", "b"): 2}


def test_every_column_is_used_or_reported():
    with collect_notes() as notes:
        read("source,clerk,target\na,Ann,b\n")
        read_pairs(Source("p.csv", "", b"source,target,weight\na,b,1\n"))
    assert notes == ["g.csv: columns not used: 'clerk'.", "p.csv: columns not used: 'weight'."]


def test_a_dataframe_of_three_by_three_is_a_matrix_or_edges_or_refused():
    assert edges(hl.as_graph(pd.DataFrame([[0, 2, 0], [2, 0, 1], [0, 1, 0]]))) == {(0, 1): 2, (1, 2): 1}
    assert hl.as_graph(pd.DataFrame([[1, 2, 5], [2, 3, 7], [3, 4, 1]])).nodes.tolist() == [1, 2, 3, 4]
    with pytest.raises(hl.InputError, match="a matrix or a list of edges"):
        hl.as_graph(pd.DataFrame([[1, 2, 0], [0, 1, 3], [4, 0, 1]]))
