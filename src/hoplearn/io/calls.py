"""Samples, their API calls and their labels, from sandbox reports or from a table."""

import functools
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Unpack

import numpy as np
import pandas as pd

from hoplearn.core.errors import InputError, examples
from hoplearn.core.files import PathLike
from hoplearn.core.spread import spread
from hoplearn.graph.names import find_name
from hoplearn.io.call_labels import join_labels, tidy_labels
from hoplearn.io.call_tables import read_call_table
from hoplearn.io.options import ReadOptions
from hoplearn.io.reports import NotAReport, SandboxRun, read_run
from hoplearn.io.sources import read_text, tell
from hoplearn.io.tables import Column, TableSource
from hoplearn.io.traces import ApiNames, Traces, api_name, as_traces

_REPORT = re.compile(r"\.json(\.gz)?$", re.IGNORECASE)
_PACKED = re.compile(r"\.json\.(zip|7z|bz2|xz|zst|lz4)$", re.IGNORECASE)
_PART_FOLDER = re.compile(r"^(train(ing)?|test(ing)?|val(id(ation)?)?)/", re.IGNORECASE)
# Less than this is read before other processes would have started.
_WORTH_SPREADING = 2**30


@dataclass
class Samples:
    """What `read_calls` found.

    Attributes
    ----------
    ids
        A table's ids or row numbers from 1; for reports, their paths inside the folder.
    calls
        One sequence a sample.
    labels
        One text a sample, None where it has no label. None if there are no labels at all.
    problems
        Why a report could not be read, by its id. Such a sample has no calls.
    """

    ids: pd.Index
    calls: Traces
    labels: np.ndarray | None = None
    problems: dict[str, str] = field(default_factory=dict)

    def labelled(self) -> "Samples":
        """Return the samples that have a label and could be read."""
        if self.labels is None:
            raise InputError(
                "There are no labels. Give a file of them with --labels, name their column with --label, "
                "or sort the reports into one folder a class."
            )
        rows = pd.notna(self.labels) & ~self.ids.isin(list(self.problems))
        if not rows.all():
            left = f"{(~rows).sum():,} of {len(rows):,} are unlabelled or unreadable, and are left out"
            tell("Samples", [f"{left}: {examples(self.ids[~rows])}."])
        return Samples(self.ids[rows], self.calls[rows], self.labels[rows])


def read_calls(
    source: TableSource,
    labels: TableSource | None = None,
    *,
    api_names: ApiNames | None = None,
    sample: Column | None = None,
    label: Column | None = None,
    calls: Column | None = None,
    max_calls: int | None = None,
    n_jobs: int | None = None,
    verbose: bool = False,
    **options: Unpack[ReadOptions],
) -> Samples:
    """Read a report, a folder of reports, or a table of calls.

    Parameters
    ----------
    labels
        A table of ids and labels, or one label a line in the order of a table's rows. A report is found
        by its path, its name, its folder's name, or its sample's hash or name. Without this, labels come
        from the table's own column, or from the names of the subfolders.
    api_names
        Replace ids by these names; see `read_api_names`.
    sample, label, calls
        The columns, by name or number from 1, where their names are unusual.
    max_calls
        Keep only so many calls of each report. Reports always have consecutive repeats collapsed.
    """
    path = Path(source).expanduser() if isinstance(source, str | os.PathLike) else None
    if path is not None and (path.is_dir() or is_report(path)):
        ids, runs, problems = _read_reports(path, max_calls, n_jobs, verbose)
        traces, found = Traces.joined([run.trace for run in runs]), _folder_labels(ids)
        if labels is not None:
            aliases = [_aliases(name, run) for name, run in zip(ids, runs, strict=True)]
            found = join_labels(labels, aliases, label, False, options)
    else:
        named, traces, found = read_call_table(
            source, sample, label if labels is None else None, calls, options
        )
        ids, problems = pd.RangeIndex(1, len(traces) + 1) if named is None else named, {}
        if labels is not None:
            found = join_labels(labels, [[str(one)] for one in ids.tolist()], label, True, options)
    return Samples(ids, traces.named(api_names), None if found is None else tidy_labels(found), problems)


def is_report(source: object) -> bool:
    """Tell whether this is the path of one report."""
    return isinstance(source, str | os.PathLike) and bool(_REPORT.search(os.fspath(source)))


def read_api_names(path: PathLike, encoding: str | None = None) -> dict[str, str]:
    """Return API names by id, from names in order from id 0, or from pairs such as ``name=7``."""
    lines = [
        re.findall(r"[^\s,;=:|\"'\[\]{}]+", line.replace("::", "."))
        for line in read_text(path, encoding).splitlines()
    ]
    lines = [words for words in lines if words and not words[0].startswith("#")]
    if (
        lines
        and len(lines[0]) <= 3
        and find_name(lines[0], ("api", "name", "api name", "id", "index", "call")) is not None
    ):
        lines = lines[1:]
    words = [word for line in lines for word in line]
    numbers, names = (
        [word for word in words if word.isdecimal()],
        [word for word in words if not word.isdecimal()],
    )
    table = dict(zip(map(api_name, numbers or range(len(names))), names, strict=False))
    paired = all(
        first.isdecimal() != second.isdecimal()
        for first, second in zip(words[::2], words[1::2], strict=False)
    )
    if not names or (numbers and not (paired and len(numbers) == len(names) == len(table))):
        message = "expected API names in the order of their ids, or each name beside an id of its own."
        raise InputError(message, file=path)
    return table


def _read_reports(
    source: Path, max_calls: int | None, n_jobs: int | None, verbose: bool
) -> tuple[pd.Index, list[SandboxRun], dict[str, str]]:
    if not source.is_dir():
        return pd.Index([source.name]), [read_run(source, True, max_calls)], {}
    found = [Path(folder, name) for folder, _, names in os.walk(source.resolve()) for name in names]
    paths = sorted(path for path in found if is_report(path) and not path.name.startswith("._"))
    if packed := sorted(path.name for path in found if _PACKED.search(path.name)):
        tell(str(source), [f"left out {examples(packed)}. Unpack them, or pack them with gzip."])
    # Gzip shrinks a report about twentyfold.
    size = sum(path.stat().st_size * (20 if path.suffix == ".gz" else 1) for path in paths if path.is_file())
    work, n_jobs = functools.partial(_try_run, max_calls=max_calls), n_jobs if size > _WORTH_SPREADING else 1
    results = spread(work, paths, n_jobs=n_jobs, description="Reading reports", verbose=verbose)
    names = [
        os.fsencode(path.relative_to(source.resolve()).as_posix()).decode(errors="backslashreplace")
        for path in paths
    ]
    runs = {name: result for name, result in zip(names, results, strict=True) if result is not None}
    if not runs:
        raise InputError("this folder holds no Cuckoo or CAPE reports (.json or .json.gz).", file=source)
    if others := [name for name in names if name not in runs]:
        tell(str(source), [f"left out JSON files that are not reports: {examples(others)}."])
    problems = {name: result for name, result in runs.items() if isinstance(result, str)}
    for name, problem in problems.items():
        tell(str(source / name), [problem])
    nothing = SandboxRun(as_traces([[]]), [])
    return pd.Index(list(runs)), [nothing if isinstance(run, str) else run for run in runs.values()], problems


def _try_run(path: Path, max_calls: int | None) -> SandboxRun | str | None:
    """Return a report's run, what is wrong with it, or None for other JSON."""
    try:
        return read_run(path, True, max_calls) if path.is_file() else "this is not a regular file."
    except NotAReport:
        return None
    except InputError as error:
        return str(error).removeprefix(str(path)).lstrip(",: ")


def _aliases(path: str, run: SandboxRun) -> list[str]:
    """Return what a file of labels may call a report, the most specific first."""
    *folders, name = path.split("/")
    names = [name, name.removesuffix(".gz"), _REPORT.sub("", name)]
    return [path, _REPORT.sub("", path), *names, *run.aliases, *folders[::-1]]


def _folder_labels(paths: pd.Index) -> np.ndarray | None:
    """Return each report's top folder, below any train and test, unless those hold single analyses."""
    paths = paths.str.replace(_PART_FOLDER, "", regex=True)
    folders = np.array([path.partition("/")[0] if "/" in path else "" for path in paths], object)
    names = set(folders) - {""}
    return folders if 1 < len(names) <= (folders != "").sum() / 2 else None
