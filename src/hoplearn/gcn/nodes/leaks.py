"""Finding the columns that give the labels or the split away, so that no model reads them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from hoplearn.core.notes import note
from hoplearn.core.wording import examples
from hoplearn.evaluation.copies import find_copies, find_equal_numbers
from hoplearn.evaluation.features import Matrix
from hoplearn.evaluation.splits import stratified_sample
from hoplearn.evaluation.targets import Classes, Targets, encode_labels
from hoplearn.gcn.nodes.dataset import LabelledNodes
from hoplearn.graph.ids import locate
from hoplearn.io.database import Database
from hoplearn.io.kinds import split_part

_MAX_ROWS_PER_TABLE = 100_000


def leaking_features(
    data: LabelledNodes, table: pd.DataFrame | Matrix, rows: np.ndarray, owner: str = ""
) -> list[int]:
    """Return the positions of the features that are copies. `rows` are those of the labelled nodes, or -1."""

    def copies_of(targets: Targets, chosen: np.ndarray, exact: bool = False) -> list[int]:
        at = np.flatnonzero(chosen & (rows >= 0))
        values = table.iloc[rows[at]] if isinstance(table, pd.DataFrame) else table[rows[at]]
        if not len(at) or values.ndim != 2:
            return []
        if isinstance(chosen_targets := targets[at], Classes):
            return find_copies(values, chosen_targets, exact)
        return find_equal_numbers(values, chosen_targets.values.ravel())

    marks = np.full(len(data), "none") if data.marks is None else data.marks
    what = "classes" if isinstance(data.targets, Classes) else "labels"
    found = {what: copies_of(data.targets, marks != "test"), "split": _split_words(table)}
    if data.marks is not None and data.times is None:  # A split by time is as good as a copy of the year.
        found["split"] += copies_of(encode_labels(marks, len(data)), np.ones(len(data), bool), exact=True)
    names = pd.Series(owner + table.columns) if isinstance(table, pd.DataFrame) else pd.Series()
    for copied, columns in found.items():
        if copies := sorted({names.get(at, f"column {at + 1}") for at in columns}):
            note(f"Features not used, as they are a copy of the {copied}: {examples(copies, 8)}.")
    return [at for columns in found.values() for at in columns]


def leaking_columns(data: LabelledNodes, database: Database, kind: str) -> dict[str, Sequence[str]]:
    """Return the copies by table: among the nodes' own columns, and those of the rows that refer to them.

    Where labels have times, a row that refers to a node is compared with its label at the row's own time.
    """
    own = locate(database.ids(kind), data.graph.nodes[data.rows])
    pairs = [(kind, np.arange(len(data)), own)]
    for link in (link for link in database.edges if link.kind == kind):
        labelled = pd.DataFrame({"node": own, "case": np.arange(len(data))})
        order = database.order(link.table)
        referring = pd.DataFrame({"node": database.references(link)[order], "row": order})
        if data.times is not None and (times := database.row_times(link.table)) is not None:
            labelled["time"], referring["time"] = (
                data.times.astype(np.float32),
                times[order].astype(np.float32),
            )
        joined = referring.merge(labelled.drop_duplicates(labelled.columns.drop("case")))
        pairs.append((link.table, joined["case"].to_numpy(), joined["row"].to_numpy()))
    found: dict[str, Sequence[str]] = {}
    for name, cases, rows in pairs:
        strata, table = data.strata(), database.columns(name)
        kept = stratified_sample(
            np.zeros(len(cases)) if strata is None else strata[cases], _MAX_ROWS_PER_TABLE
        )
        positions = leaking_features(data.take(cases[kept]), table, rows[kept], f"{name}.")
        found[name] = sorted({*found.get(name, ()), *table.columns[positions]})
    return found


def _split_words(table: pd.DataFrame | Matrix) -> list[int]:
    """Return the columns that hold nothing but words such as train and test."""
    if not isinstance(table, pd.DataFrame):
        return []
    texts = [at for at, dtype in enumerate(table.dtypes) if dtype.kind == "O"]
    parts = {at: set(map(split_part, table.iloc[:, at].dropna().unique()[:20])) for at in texts}
    return [at for at, found in parts.items() if {"train", "test"} <= found and None not in found]
