"""The first run of each main command, with an empty kernel cache, on the manual's small sample files."""

import os
import resource
import subprocess
import sys
import tempfile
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
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    words = [sys.executable, "-m", "hoplearn", *command.split(), "--quiet", "--jobs", "1"]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(Path(folder, "kernels"))}
    subprocess.run(words, cwd=folder, env=environment, check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def speed():
    for command, page in COMMANDS.items():
        with tempfile.TemporaryDirectory() as folder:
            import_module(f"tests.docs.samples.{page}").write(Path(folder))
            first, second = (cpu_seconds(command, folder) for _ in range(2))
        yield {"Command": f"`{command}`", "First run, CPU seconds": first, "Second run": second}
