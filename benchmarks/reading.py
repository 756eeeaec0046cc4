"""Reading and writing graphs and tables, beside networkx and pandas."""

import networkx as nx
import numpy as np
import pandas as pd

import hoplearn as hl
from benchmarks.harness import DATA, SCRATCH, command, planted_files, python, timed, timing
from hoplearn.io.writing import write_table

OURS = "import sys, hoplearn; print(hoplearn.read_graph(sys.argv[1]).n_edges)"
# It leaves without freeing its dictionaries, which would take networkx several seconds more.
NETWORKX = """
import os, sys, networkx
with open(sys.argv[1], "rb") as lines:
    next(lines)
    print(networkx.read_edgelist(lines, delimiter=",", data=False).number_of_edges(), flush=True)
os._exit(0)
"""


def large():
    """Whole processes, start-up included, on CSV files with text ids."""
    for nodes, edges in ((100_000, 1_000_000), (1_000_000, 10_000_000)):
        file = planted_files(nodes, edges)[0]
        ours, theirs = python("-c", OURS, file), python("-c", NETWORKX, file)
        assert ours.out == theirs.out
        row = timing(f"CSV of {edges:,} edges", ours.seconds, "networkx", theirs.seconds)
        yield row | {"MB": ours.megabytes, "Peer's MB": theirs.megabytes}


def formats():
    graph = hl.read_graph(DATA / "ego-facebook/facebook_combined.txt")
    for ending, peer in (
        ("gml", nx.read_gml),
        ("graphml", nx.read_graphml),
        ("gexf", nx.read_gexf),
        ("net", nx.read_pajek),
    ):
        hl.write_graph(graph, file := SCRATCH / f"facebook.{ending}")
        ours = timed(lambda file=file: hl.read_graph(file), 2)[0]
        yield timing(
            f"Read 88,234 edges, .{ending}", ours, "networkx", timed(lambda f=file, read=peer: read(f))[0]
        )
    file = DATA / "graph-files/wiki-Vote.txt"
    theirs = timed(lambda: nx.read_edgelist(file, create_using=nx.DiGraph), 2)[0]
    yield timing("Read wiki-Vote.txt", timed(lambda: hl.read_graph(file), 3)[0], "networkx", theirs)
    content = DATA / "cora/cora.content"
    theirs = timed(lambda: pd.read_csv(content, sep="\t", header=None), 2)[0]
    yield timing("Read cora.content", timed(lambda: hl.read_features(content), 2)[0], "pandas", theirs)
    yield timing("Read PROTEINS (1,113 graphs)", timed(lambda: hl.read_graphs(DATA / "PROTEINS"), 2)[0])


def writing():
    values = np.random.default_rng(0).standard_normal((1_000_000, 128), np.float32)
    frame = pd.DataFrame(values, "n" + pd.RangeIndex(len(values)).astype(str), copy=False)
    part, file = frame[:30_000], SCRATCH / "table.csv"
    theirs = timed(lambda: part.to_csv(file))[0]
    yield timing("Write 30,000 x 128, CSV", timed(lambda: write_table(part, file), 2)[0], "pandas", theirs)
    for file in (SCRATCH / "table.csv", SCRATCH / "table.parquet"):
        yield timing(f"Write 1M x 128, {file.suffix}", timed(lambda file=file: write_table(frame, file))[0])
        file.unlink()


def commands():
    football = DATA / "football/football.gml"
    yield timing("`info football.gml`", command("info", football).seconds)
    yield timing("`info football.gml --plot`", command("info", football, "--plot", "graph.png").seconds)
    yield timing("`info`, 10M edges", command("info", planted_files(1_000_000, 10_000_000)[0]).seconds)


def speed():
    for part in (large, formats, writing, commands):
        yield from part()
