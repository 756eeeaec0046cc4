"""Whole commands on planted graphs with skewed degrees: 1M edges, then 10M.

`speed` leaves out `memory` and `interrupts`.
"""

import signal
import subprocess
import sys
import time

import pandas as pd
from sklearn.linear_model import LogisticRegression

import hoplearn as hl
from benchmarks.harness import SCRATCH, command, planted_files, timed

SIZES = (100_000, 1_000_000), (1_000_000, 10_000_000)


def accuracy(labels):
    vectors = hl.load(SCRATCH / "large.hop").embedding_.loc[labels.index[:20_000]]
    model = LogisticRegression(max_iter=200).fit(vectors[:10_000], labels[:10_000])
    return f"accuracy {model.score(vectors[10_000:], labels[10_000:20_000]):.3f}"


def precision(labels):
    audience = pd.read_csv(SCRATCH / "audience.csv")["id"]
    return f"precision {(labels[audience] == 0).mean():.3f}"


def growth(words, quality):
    verb, *rest = words.split()
    row, times = {"Command": f"`{words}`"}, []
    for nodes, edges in SIZES:
        graph, table = planted_files(nodes, edges)
        labels = pd.read_csv(table, index_col="node")["label"]
        labels[labels == 0].head(15).reset_index()[["node"]].to_csv(SCRATCH / "seeds.csv", index=False)
        run = command(verb, graph, *rest)
        times.append(run.seconds)
        row[f"{edges // 10**6}M edges"] = (
            f"{run.seconds:.1f} s, {run.megabytes / 1024:.2f} GiB, {quality(labels)}"
        )
    return row | {"Growth": f"{times[1] / times[0]:.1f}x"}


def quick_commands():
    yield growth("embed --save large.hop -o large.parquet", accuracy)
    yield growth("lookalike --seeds seeds.csv -k 1000 -o audience.csv", precision)


def deepwalk():
    yield growth("embed --method deepwalk --save large.hop", accuracy)


def memory():
    """Split peak memory into a part for each node and a part for each edge, from three sizes of graph."""
    sizes = [(250_000, 5_000_000), (1_000_000, 5_000_000), (1_000_000, 10_000_000)]
    for verb, *rest in (["info"], ["embed", "--save", "large.hop"]):
        base, more_nodes, more_edges = (
            command(verb, planted_files(*size)[0], *rest).megabytes for size in sizes
        )
        node, edge = (more_nodes - base) * 2**20 / 750_000, (more_edges - more_nodes) * 2**20 / 5_000_000
        yield {"Command": verb, "Bytes per node": round(node), "Bytes per edge": round(edge)}


def interrupts():
    """Send Ctrl-C at a few moments of each command on the large graph, and time the exit."""
    graph, labels = planted_files(*SIZES[1])
    for words, moments in (
        (["embed", graph], (2, 3, 4, 5, 9)),
        (["train", "nodes", graph, "--labels", labels], (18,)),
        (["train", "links", graph], (14,)),
    ):
        delays = []
        for moment in moments:
            run = subprocess.Popen(
                [sys.executable, "-m", "hoplearn", *words, "-q"], stderr=subprocess.DEVNULL
            )
            time.sleep(moment)
            run.send_signal(signal.SIGINT)
            delays.append(timed(run.wait)[0])
            assert run.returncode == 130, run.returncode
        command_name = " ".join(word for word in words[:2] if isinstance(word, str))
        yield {"Command": command_name, "Ctrl-C at, seconds": moments, "Longest wait": max(delays)}


def speed():
    yield from quick_commands()
    yield from deepwalk()
