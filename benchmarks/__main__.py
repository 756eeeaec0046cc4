"""``python -m benchmarks speed|quality [AREA[:FUNCTION] ...]`` prints Markdown tables.

An area is a module of this package with ``speed()`` and ``quality()``, generators of dicts. Each
dict is a row, and a new table starts whenever the keys change.
"""

import importlib
import pkgutil
import subprocess
import sys
import time
from pathlib import Path


def cell(value):
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    return f"{value:,}" if isinstance(value, int) else "" if value is None else str(value)


def print_rows(rows):
    header = None
    for row in rows:
        if list(row) != header:
            header = list(row)
            print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
        print(f"| {' | '.join(map(cell, row.values()))} |", flush=True)


def main(part, *areas):
    if len(areas) == 1:
        area, _, function = areas[0].partition(":")
        measure = getattr(importlib.import_module(f"benchmarks.{area}"), function or part, None)
        if measure is not None:
            print(f"\n## {area}: {function or part}")
            start = time.perf_counter()
            print_rows(measure())
            print(f"\nThis took {time.perf_counter() - start:,.0f} s.", flush=True)
        return 0
    found = [module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)])]
    areas = areas or [name for name in found if name not in ("__main__", "harness")]
    # A process each, so that one area's imports and threads do not touch another's timings.
    return max(subprocess.call([sys.executable, "-m", "benchmarks", part, area]) for area in areas)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
