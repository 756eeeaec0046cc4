"""Finding the columns that give the labels or the split away, so that no model reads them.

A copy holds the labels under another name or code. A trace exists only because of the outcome, as the date
on which an account was blocked does, or a row in a table of chargebacks.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from hoplearn.core.notes import note
from hoplearn.core.wording import examples
from hoplearn.evaluation.copies import find_copies, find_equal_numbers
from hoplearn.evaluation.features import Matrix
from hoplearn.evaluation.splits import stratified_sample
from hoplearn.evaluation.targets import Classes, Multilabel, Targets, encode_labels
from hoplearn.gcn.nodes.dataset import LabelledNodes
from hoplearn.gcn.relational.graph import RelationalGraph
from hoplearn.graph.ids import locate
from hoplearn.io.kinds import split_part

KEEP_COPIES = "If they are known before the label is, keep them with --set keep_copies=true."

_MAX_ROWS_PER_TABLE = 100_000
# A trace marks at least half of an outcome's rows, nearly no others, and is not there by chance.
_MIN_RECALL, _MIN_PRECISION, _MAX_CHANCE = 0.5, 0.98, 1e-6
# A cell that is filled for the majority is the normal case. A date records an event, however common.
_MAX_OUTCOME_SHARE, _MAX_OUTCOME_SHARE_FOR_DATES = 0.4, 0.75
_MIN_DISTINCT_AMOUNTS = 10


class _Rows(NamedTuple):
    """`rows` of a `table`, the `cases` that they are about, and whether a model can see them there."""

    table: str
    rows: np.ndarray
    cases: np.ndarray
    are_visible: bool = True


def leaking_features(data: LabelledNodes, table: pd.DataFrame | Matrix, rows: np.ndarray) -> list[int]:
    """Return the positions of the copies and traces. `rows` are those of the labelled nodes, or -1."""
    copies = _copies(data, table, rows)
    if not isinstance(table, pd.DataFrame):
        return copies
    gapped = table.loc[:, table.isna().any()].drop(columns=table.columns[copies], errors="ignore")
    traces = _traces(data, gapped, rows[rows >= 0], np.flatnonzero(rows >= 0))
    return [*copies, *table.columns.get_indexer(traces).tolist()]


def leaking_columns(data: LabelledNodes, graph: RelationalGraph) -> defaultdict[str, set[str]]:
    """Return the copies and traces by table: in the nodes' rows, and in those that are about them."""
    found, strata = defaultdict[str, set[str]](set), data.strata()
    for name, rows, cases, are_visible in _rows_about(data, graph):
        table = graph.database.columns(name)
        for link in (link for link in graph.database.edges if link.table == name):
            ends = graph.database.references(link)
            table[link.column] = np.where(ends < 0, np.float32("nan"), ends + np.float32(1))
        groups = np.zeros(len(cases)) if strata is None else strata[cases]
        kept = stratified_sample(groups, _MAX_ROWS_PER_TABLE)
        # A link to the nodes themselves would match labels that follow the order of their rows.
        plain = table.drop(columns=[one.column for one in graph.links_in if one.table == name])
        found[name] |= {*plain.columns[_copies(data.take(cases[kept]), plain, rows[kept], f"{name}.")]}
        if are_visible:
            found[name] |= {*_traces(data, table.drop(columns=[*found[name]]), rows, cases, f"{name}.")}
    return found


def is_trace(filled: np.ndarray, outcome: np.ndarray, max_share: float) -> bool:
    """Tell whether cells are filled for most rows with an outcome, and nearly only for those."""
    hits, n_filled = np.count_nonzero(filled & outcome), np.count_nonzero(filled)
    if not hits or hits < max(_MIN_RECALL * outcome.sum(), _MIN_PRECISION * n_filled):
        return False
    return bool(outcome.mean() <= max_share and bdtrc(hits - 1, n_filled, outcome.mean()) < _MAX_CHANCE)


def _rows_about(data: LabelledNodes, graph: RelationalGraph) -> Iterator[_Rows]:
    """Match a row that has a time with the label of that time, and any other with the node's last label."""
    database = graph.database
    own = locate(database.ids(graph.kind), graph.nodes[data.rows])
    labelled = pd.DataFrame({"node": own, "case": np.arange(len(data))})
    last = labelled.drop_duplicates("node", keep="last")
    yield _Rows(graph.kind, own, labelled["case"].to_numpy())
    if len(last) < len(labelled):
        yield _Rows(graph.kind, last["node"].to_numpy(), last["case"].to_numpy(), are_visible=False)
    for link in (link for link in database.edges if link.table == graph.kind != link.kind):
        ends = database.references(link)
        if pd.Index(ends[ends >= 0]).is_unique:  # A row that belongs to one node alone is a part of it.
            linked = last[ends[last["node"]] >= 0]
            yield _Rows(link.kind, ends[linked["node"]], linked["case"].to_numpy(), are_visible=False)
    for link in graph.links_in:
        order, cases = database.order(link.table), last
        referring = pd.DataFrame({"node": database.references(link)[order], "row": order})
        if data.times is not None and (times := database.link_times(link)) is not None:
            referring["time"] = times[order].astype(np.float32)
            cases = labelled.assign(time=data.times.astype(np.float32)).drop_duplicates(["node", "time"])
        joined, are_visible = referring.merge(cases), cases is last or graph.timing == "own"
        yield _Rows(link.table, joined["row"].to_numpy(), joined["case"].to_numpy(), are_visible)


def _copies(
    data: LabelledNodes, table: pd.DataFrame | Matrix, rows: np.ndarray, owner: str = ""
) -> list[int]:
    def copies_of(targets: Targets, chosen: np.ndarray, exact: bool = False) -> list[int]:
        at = np.flatnonzero(chosen & (rows >= 0))
        values = table.iloc[rows[at]] if isinstance(table, pd.DataFrame) else table[rows[at]]
        if not len(at) or values.ndim != 2 or not values.shape[1]:
            return []
        if isinstance(chosen_targets := targets[at], Classes):
            return find_copies(values, chosen_targets, exact)
        return find_equal_numbers(values, chosen_targets.values.ravel())

    what = "classes" if isinstance(data.targets, Classes) else "labels"
    found = {what: copies_of(data.targets, _is_learned(data)), "split": _split_words(table)}
    if data.marks is not None and data.times is None:  # A split by time is as good as a copy of the year.
        parts = encode_labels(data.marks, len(data))
        found["split"] += copies_of(parts, np.ones(len(data), bool), exact=True)
    names = list(table.columns) if isinstance(table, pd.DataFrame) else None
    for copied, columns in found.items():
        if copies := sorted({f"{owner}{names[at]}" if names else f"column {at + 1}" for at in columns}):
            note(f"Features not used, as they are a copy of the {copied}: {examples(copies, 8)}.")
    return [at for columns in found.values() for at in columns]


def _traces(
    data: LabelledNodes, table: pd.DataFrame, rows: np.ndarray, cases: np.ndarray, owner: str = ""
) -> list[str]:
    """Return the columns that are filled, in any of a case's rows, for one outcome only."""
    if isinstance(data.targets, Multilabel) or not (learned := _is_learned(data)).any():
        return []
    labels = pd.Series(data.targets.values.ravel()[learned])
    is_usual, traces = (labels == labels.mode()[0]).to_numpy(), []
    for name, column in table.items():
        filled = np.bincount(cases[_is_filled(column)[rows]], minlength=len(data))[learned] > 0
        max_share = _MAX_OUTCOME_SHARE_FOR_DATES if column.dtype.kind == "M" else _MAX_OUTCOME_SHARE
        if any(is_trace(filled, outcome, max_share) for outcome in (~is_usual, is_usual)):
            traces.append(str(name))
    if traces:
        named = examples([owner + name for name in traces], 8)
        note(f"Features not used, as they are filled in for one class only (a likely leak): {named}.")
        note(KEEP_COPIES)
    return traces


def _is_filled(column: pd.Series) -> np.ndarray:
    """Among amounts, such as losses, 0 is as good as a gap."""
    if column.dtype.kind in "if" and column.head(_MAX_ROWS_PER_TABLE).nunique() >= _MIN_DISTINCT_AMOUNTS:
        return np.asarray(column.fillna(0) != 0)
    return np.asarray(column.notna())


def _is_learned(data: LabelledNodes) -> np.ndarray:
    return np.ones(len(data), bool) if data.marks is None else np.asarray(data.marks != "test")


def _split_words(table: pd.DataFrame | Matrix) -> list[int]:
    """Return the columns that hold nothing but words such as train and test."""
    if not isinstance(table, pd.DataFrame):
        return []
    texts = [at for at, dtype in enumerate(table.dtypes) if dtype.kind == "O"]
    parts = {at: set(map(split_part, table.iloc[:, at].dropna().unique()[:20])) for at in texts}
    return [at for at, found in parts.items() if {"train", "test"} <= found and None not in found]
