"""What the benchmarks share: timing, commands, real data and made-up graphs."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

DATA = Path(os.environ.get("HOPLEARN_SHARED", "../shared")).resolve() / "data"
SCRATCH = Path(tempfile.gettempdir()) / "hoplearn-benchmarks"
SCRATCH.mkdir(exist_ok=True)

# A child's peak memory starts from its parent's, so a small process in between does the measuring.
_MEASURE = """
import os, subprocess, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:]).pid, 0)
print(f"\\n{time.perf_counter() - start} {usage.ru_maxrss / 1024}")
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Finished(NamedTuple):
    seconds: float
    megabytes: float
    out: str


def timed(work, repeat=1):
    """Return the shortest wall time of `work()`, and its last result."""
    best = float("inf")
    for _ in range(repeat):
        start = time.perf_counter()
        result = work()
        best = min(best, time.perf_counter() - start)
    return best, result


def cpu_seconds(work):
    """Return the CPU time of `work()` in this process, and its result."""
    start, result = time.process_time(), work()
    return time.process_time() - start, result


def python(*arguments):
    """Run Python in a new process inside SCRATCH; return its wall time, peak memory and output."""
    words = [sys.executable, "-S", "-c", _MEASURE, sys.executable, *map(str, arguments)]
    out = subprocess.run(words, cwd=SCRATCH, check=True, stdout=subprocess.PIPE, text=True).stdout
    out, _, figures = out.rstrip().rpartition("\n")
    return Finished(*map(float, figures.split()), out)


def command(*arguments):
    """Run `hoplearn ARGUMENTS --quiet` like `python`."""
    return python("-m", "hoplearn", *arguments, "--quiet")


def command_row(what, *arguments):
    """Run a command, and return a row with its time and memory."""
    finished = command(*arguments)
    return {"Command": what, "Seconds": finished.seconds, "MB": finished.megabytes}


def timing(what, seconds, peer=None, peer_seconds=None):
    """Return a row of the usual speed table."""
    ratio = f"{peer_seconds / seconds:,.1f}x" if peer else None
    return {"What": what, "Seconds": seconds, "Peer": peer, "Peer's seconds": peer_seconds, "Ratio": ratio}


def planted_edges(nodes, edges, communities=50, mixing=0.3, seed=0):
    """Return sources, targets and each node's community. Degrees follow a power law.

    A share `mixing` of the edges ignores the communities. A few edges repeat or are loops.
    """
    random = np.random.default_rng(seed)
    community = np.arange(nodes) * communities // nodes
    cumulative = np.cumsum(np.minimum(random.pareto(2.0, nodes) + 1, nodes**0.5))
    bounds = np.append(0, cumulative[np.searchsorted(community, np.arange(communities), "right") - 1])
    sources = np.searchsorted(cumulative, np.sort(random.random(edges)) * cumulative[-1])
    sources[:: edges // nodes][:nodes] = np.arange(nodes)  # Every node has an edge.
    inside = random.random(edges) >= mixing
    low = np.where(inside, bounds[community[sources]], 0)
    high = np.where(inside, bounds[community[sources] + 1], cumulative[-1])
    targets = np.searchsorted(cumulative, random.uniform(low, high))
    name, order = random.permutation(nodes), random.permutation(edges)
    return name[sources[order]], name[targets[order]], community[np.argsort(name)]


def planted_files(nodes, edges):
    """Write a planted graph with text ids, once; return its edge file and the file of every node's label."""
    paths = SCRATCH / f"planted-{nodes}-{edges}.csv", SCRATCH / f"planted-{nodes}-{edges}-labels.csv"
    if not paths[1].exists():
        sources, targets, community = planted_edges(nodes, edges)
        names = ("n" + pd.Series(np.arange(nodes)).astype(str)).array
        pd.DataFrame({"source": names[sources], "target": names[targets]}).to_csv(paths[0], index=False)
        pd.DataFrame({"node": names, "label": community}).to_csv(paths[1], index=False)
    return paths
