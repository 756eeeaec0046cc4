import hoplearn as hl
from hoplearn.charts.graph import graph_chart


def test_info_shows_how_a_file_was_read(cli, tmp_path):
    (tmp_path / "g.csv").write_text("Report\nTo;From;Weight\na;b;1,5\nb;a;1,5\nc;c;2\n")
    facts = cli("info", "g.csv", "--json").json
    assert facts["read_as"] == "list of edges, semicolon-separated text (ascii), with a header"
    assert facts["columns"] == {"source": "From", "target": "To", "weight": "Weight"}
    assert facts["edge_records"] == {"read": 3, "kept": 2, "merged": 1, "skipped": 0}
    assert [facts[name] for name in ("nodes", "self_loops", "isolated_nodes", "components")] == [3, 1, 1, 2]
    _, out, err = cli("info", "g.csv")
    assert (out + err).count("left out 1 title row: 'Report'.") == 1
    assert cli("info", "g.csv", "--directed", "--json").json["edges"] == 3


def test_the_option_that_a_message_names_settles_it(cli, tmp_path):
    (tmp_path / "g.csv").write_text("Kunde,Lieferant\nAnn,Bob\nBob,Eve\n")
    status, out, err = cli("info", "g.csv")
    assert (status, out) == (2, "") and "g.csv, line 1" in err and "--no-header" in err
    assert [cli("info", "g.csv", flag, "--json").json["edges"] for flag in ("--header", "--no-header")] == [
        2,
        3,
    ]


def test_ids_stay_text_in_the_terminal_and_the_page(cli, tmp_path):
    (tmp_path / "g.csv").write_text("source,target\n[red],</script><b>\n\x1b[2J,[red]\n")
    out = cli("info", "g.csv", "--plot", "g.html").out
    assert "[red], </script><b>, \\x1b[2J" in out
    assert "</script><b>" not in (tmp_path / "g.html").read_text()


def test_a_graph_is_converted_but_never_over_its_own_file(cli, tmp_path):
    assert cli("info", "karate", "-o", "g.graphml").status == 0
    before = (tmp_path / "g.graphml").read_bytes()
    assert cli("info", "g.graphml", "-o", "g.graphml").status == 2
    assert (tmp_path / "g.graphml").read_bytes() == before
    assert cli("info", "g.graphml", "--json").json["node_attributes"] == ["club"]


def test_info_on_a_model(cli, tmp_path):
    hl.SpectralEmbedding(n_components=4, random_state=0).fit(hl.read_graph("karate")).save(tmp_path / "m.hop")
    facts = cli("info", "m.hop", "--json").json
    assert (facts["model"], facts["parameters"]["n_components"]) == ("SpectralEmbedding", 4)
    (tmp_path / "m.hop").write_bytes((tmp_path / "m.hop").read_bytes()[:-5])
    assert cli("info", "m.hop").status == 2


def test_mistakes_get_a_message(cli):
    assert "no such file" in cli("info", "missing.csv").err
    assert "'club'" in cli("info", "karate", "--color", "clb").err
    assert cli("info", "x" * 5000).status == 2


def test_the_picture_has_every_node_and_edge():
    graph = hl.read_graph("karate")
    lines, points, *_ = graph_chart(graph, graph.node_data["club"]).layer
    assert (len(lines.data), len(points.data), set(points.data["color"])) == (78, 34, {"Mr. Hi", "Officer"})
    assert len(graph_chart(hl.Graph.from_edges([], [], nodes=["a"])).layer[1].data) == 1


def test_info_on_a_node_model_whose_unlabelled_nodes_are_minus_one(cli, tmp_path):
    rows = "".join(f"{node},{node % 3 - 1}\n" for node in hl.read_graph("karate").nodes.astype(int))
    (tmp_path / "labels.csv").write_text("id,label\n" + rows)
    train = "train", "nodes", "karate", "--labels", "labels.csv", "--epochs", "2", "-o", "m.hop"
    assert "--minus-one" in cli(*train).err
    assert cli(*train, "--minus-one", "unlabelled").status == 0
    facts = cli("info", "m.hop", "--json").json
    assert (facts["classes"], facts["nodes"], facts["edges"], facts["labelled_nodes"]) == (
        ["0", "1"],
        34,
        78,
        22,
    )
    assert "accuracy" in facts["held_out_scores"]
    assert "entries" not in cli("info", "m.hop").out
