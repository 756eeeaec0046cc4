"""Set up a virtual environment and run a job in it, on any system: `python run.py demo`.

install, demo, test [PYTEST ARGUMENTS], lint
test-lowest     The tests, with each dependency at its declared lower bound.
bench [AREAS], quality [AREAS]

The environment is .venv, or the folder that the variable VENV names.
"""

import os
import re
import shutil
import subprocess
import sys
import venv
from itertools import chain
from pathlib import Path

if sys.version_info < (3, 11):  # noqa: UP036
    sys.exit("hoplearn needs Python 3.11 or later.")

import tomllib

ROOT = Path(__file__).resolve().parent
VENV = ROOT / os.environ.get("VENV", ".venv")
BIN = VENV / ("Scripts" if os.name == "nt" else "bin")

TEST = "python -m pytest --numprocesses auto --maxprocesses 4 --dist worksteal --quiet"
#: Each job's extra, and its commands.
JOBS = {
    "demo": (
        None,
        [
            "hoplearn embed karate --color club -o demo/karate.csv --plot demo/karate.png",
            "hoplearn embed les-miserables --method node2vec --plot demo/les-miserables.html",
            "python examples/made_up_bank.py demo/bank",
            "hoplearn train nodes demo/bank --label accounts.is_fraud -o demo/fraud.hop "
            "--report demo/fraud.html",
            "hoplearn predict demo/fraud.hop -o demo/queue.csv",
            "hoplearn train agent flappy -o demo/bird.hop --plot demo/learning.png",
            "hoplearn play demo/bird.hop --record demo/bird.gif",
        ],
    ),
    "test": ("test", [TEST]),
    "test-lowest": ("test", [TEST]),
    "install": (None, []),
    "lint": ("dev", ["ruff check .", "ruff format --check .", "mypy", "lint-imports"]),
    "bench": ("bench", ["python -m benchmarks speed"]),
    "quality": ("bench", ["python -m benchmarks quality"]),
}


def call(command: str, *arguments: object) -> None:
    """Run one of the environment's programs, and stop if it fails."""
    program, *words = command.split()
    path = shutil.which(program, path=BIN) or BIN / program  # On Windows its name ends in .exe.
    if status := subprocess.call([path, *words, *map(str, arguments)], cwd=ROOT):
        sys.exit(status)


def lowest_versions() -> str:
    """Return the lower bounds of pyproject.toml as pip's constraints."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    requirements = chain(project["dependencies"], *project["optional-dependencies"].values())
    bounds = (re.match(r"([\w.-]+).*>=([\w.]+)", requirement) for requirement in requirements)
    return "".join(f"{bound[1]}=={bound[2]}\n" for bound in bounds if bound)


def install(extra: str | None, constraints: str) -> None:
    """Install the project, unless it was last installed in just this way."""
    if not shutil.which("pip", path=BIN):
        venv.create(VENV, symlinks=os.name != "nt", with_pip=True)
    target, stamp, pins = f".[{extra}]" if extra else ".", VENV / "last-install", VENV / "constraints.txt"
    wanted = target + constraints + (ROOT / "pyproject.toml").read_text("utf-8")
    if not stamp.exists() or stamp.read_text("utf-8") != wanted:
        print(f"Installing into {VENV}", flush=True)
        stamp.unlink(missing_ok=True)
        pins.write_text(constraints, "utf-8")
        call("python -m pip install --quiet --editable", target, "--constraint", pins)
        stamp.write_text(wanted, "utf-8")


def main(job: str = "", *arguments: str) -> None:
    if job not in JOBS:
        sys.exit(__doc__)
    if os.name == "nt":
        os.environ["PYTHONUTF8"] = "1"  # The tests write their sample files in the default encoding.
    extra, commands = JOBS[job]
    install(
        extra, lowest_versions() if job == "test-lowest" else (ROOT / "constraints.txt").read_text("utf-8")
    )
    if job == "demo":
        (ROOT / "demo").mkdir(exist_ok=True)
    for command in commands:
        call(command, *arguments)
    if job == "demo":
        print(f"In {ROOT / 'demo'}, open fraud.html, a report on the risk of the accounts of a made-up bank.")
        print("The pictures are karate.png, les-miserables.html, learning.png and bird.gif.")


if __name__ == "__main__":
    main(*sys.argv[1:])
