"""The first run of each main command, with an empty kernel cache, on the manual's small sample files."""

import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path

#: A command, and the page of the manual whose sample files it reads.
COMMANDS = {
    "embed karate --method node2vec -o vectors.csv": "embeddings",
    "train nodes edges.csv --labels labels.csv --features features.csv": "nodes",
    "train nodes ledger --label accounts.is_fraud": "risk",
    "train links edges.csv": "links",
    "train links purchases.csv": "recommending",
    "train graphs molecules": "graphs",
    "train malware reports --labels labels.csv": "malware",
    "train text reviews.csv": "text",
    "train ratings ratings.csv": "ratings",
    "train traffic speeds.csv --graph roads.csv": "traffic",
    "train bandit log.csv": "bandits",
    "train agent corridor": "README",
    "train agent maze --algorithm dqn --steps 2500": "README",
    "train agent inventory --data demand.csv": "inventory",
    "solve maze": "README",
    "solve delivery --data stops.csv --capacity 60": "delivery",
}


def cpu_seconds(command, folder):
    """Run a command in a new process, with its kernel cache inside `folder`."""
    words = [sys.executable, "-m", "hoplearn", *command.split(), "--quiet", "--jobs", "1"]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(Path(folder, "kernels"))}
    process = subprocess.Popen(words, cwd=folder, env=environment, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return usage.ru_utime + usage.ru_stime


def two_runs(command):
    with tempfile.TemporaryDirectory() as folder:
        import_module(f"tests.docs.samples.{COMMANDS[command]}").write(Path(folder))
        first, second = (cpu_seconds(command, folder) for _ in range(2))
    return {"Command": f"`{command}`", "First run, CPU seconds": first, "Second run": second}


def speed():
    with ThreadPoolExecutor(2) as pool:
        yield from pool.map(two_runs, COMMANDS)
