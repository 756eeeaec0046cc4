"""A database as a node model keeps it: the kind that has labels, with all the tables behind it."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
import scipy.sparse as sp

from hoplearn.core.errors import InputError
from hoplearn.core.packing import record
from hoplearn.evaluation.columns import TableEncoder
from hoplearn.evaluation.features import FeatureEncoder, FeaturesLike
from hoplearn.evaluation.ranges import TrainingRanges
from hoplearn.gcn.attributed import AttributedGraph, Cases
from hoplearn.gcn.relational import tables
from hoplearn.gcn.relational.typed import Path, TypedGraph
from hoplearn.gcn.relational.walks import Walker
from hoplearn.graph.graph import Graph
from hoplearn.graph.ids import locate
from hoplearn.io.database import Database, Link

#: When a node is judged: now, at the time given beside its id, or at its own time, as an event is.
Timing = Literal["present", "given", "own"]

# Beyond this many nodes, trees alone are nearly as good, and a network would take most of the time.
_MAX_PROJECTED_NODES = 30_000
_MAX_NEIGHBOURS = {1: 1024, 2: 16}
_NODES_AT_ONCE = 2000
_MAX_SHARE_WITH_SEQUELS = 0.05


@record("relational graph")
@dataclass(frozen=True, kw_only=True)
class RelationalGraph(AttributedGraph):
    """The nodes of one `kind` in a `database`.

    Where they are judged in the present, they also form a plain graph for the networks to read: two nodes are
    joined if a row links them or, where no row can, if they refer to the same thing.

    Attributes
    ----------
    encoders, ranges
        What the columns of each table hold, and held in training.
    epoch
        The present at training.
    projected
        Whether there is such a plain graph. If not, there are no edges and no features.
    """

    database: Database
    kind: str
    timing: Timing
    encoders: dict[str, TableEncoder]
    ranges: TrainingRanges
    epoch: float = 0.0
    projected: bool = False

    @classmethod
    def unencoded(cls, database: Database, kind: str, timing: Timing) -> "RelationalGraph":
        """Return the nodes alone, for labels to be joined to."""
        nodes, ranges = vars(_without_edges(database.ids(kind))), TrainingRanges.fit([])
        return cls(**nodes, database=database, kind=kind, timing=timing, encoders={}, ranges=ranges)

    def encoded(self, limit: float) -> "RelationalGraph":
        """Learn how to encode the tables, from their rows before a time."""
        database, kind = self.database, self.kind
        samples = {name: tables.sample_before(database, name, kind, limit) for name in database.kinds}
        encoders = {
            name: TableEncoder.fit(rows if len(rows) else rows[[]], name) for name, rows in samples.items()
        }
        columns = (tables.named_columns(name, encoders[name], sample) for name, sample in samples.items())
        graph = replace(
            self,
            encoders=encoders,
            ranges=TrainingRanges.fit(column for named in columns for column in named),
            epoch=tables.present(database, limit),
            projected=self.timing == "present" and len(self.nodes) <= _MAX_PROJECTED_NODES,
        )
        if not graph.projected:
            return graph
        plain = AttributedGraph.join(graph._projection())
        if not encoders[kind].columns:
            return graph.with_plain(plain)
        own = graph._own_columns()
        encoder = FeatureEncoder.fit_table(own, encoders[kind])
        return graph.with_plain(replace(plain, encoder=encoder, features=encoder.transform(own)))

    @cached_property
    def typed(self) -> TypedGraph:
        return tables.typed_graph(
            self.database, self.encoders, self.kind, self._in_database, self.epoch, self.timing == "given"
        )

    @property
    def links_in(self) -> list[Link]:
        """The links that lead to these nodes."""
        return [link for link in self.database.edges if link.kind == self.kind]

    def locate(self, ids: pd.Index) -> Cases:
        """Return the rows and times of some ids, or of pairs of an id and a time."""
        if isinstance(ids, pd.MultiIndex):
            if self.timing == "present":
                raise InputError(
                    "This model learned from labels without times. Give ids alone, or train by (id, time)."
                )
            if ids.nlevels != 2 or np.isnan(times := self.database.as_times(ids.get_level_values(1))).any():
                raise InputError("Each row needs an id and then a time, and no time may be blank.")
            return Cases(locate(self.nodes, ids.get_level_values(0)), np.array(times))
        rows = locate(self.nodes, ids)
        if self.timing != "own":
            return Cases(rows, None if self.timing == "present" else np.full(len(ids), np.inf))
        # An event sees the rows of the same instant, such as the lines of an order.
        own = np.asarray(self.database.row_times(self.kind))[self._in_database[rows]]
        return Cases(rows, np.nextafter(np.nan_to_num(own, nan=np.inf), np.inf))

    def changed(self, graph: object = None, features: FeaturesLike | None = None) -> "RelationalGraph":
        """Return the database with further or newer rows. Its `given_nodes` are those that they mention."""
        if features is not None:
            raise InputError(f"This model reads its features from the table {self.kind!r}. Give them there.")
        if graph is None:
            return self
        if not isinstance(graph, Database | dict):
            raise InputError(
                "This model was trained on a database. Give a Database, or new rows by table name."
            )
        newer = self.database.like(graph)
        for name, rows in newer.tables.items():
            table = tables.describing_columns(newer, name, self.kind, np.arange(len(rows)))
            self.ranges.check(tables.named_columns(name, self.encoders[name], table), newer.ids(name))
        database = self.database.updated(newer)
        other = replace(self, database=database, **vars(_without_edges(database.ids(self.kind))))
        if self.projected:
            given = None if self.encoder is None else self.encoder.transform(other._own_columns())
            rows = np.arange(len(other.nodes))
            other = other.with_plain(self._carried_to(AttributedGraph.join(other._projection()), given, rows))
        has_ids = self.kind in database.keys or self.kind not in database.tables
        mentioned = newer.ids(self.kind) if has_ids else database.ids(self.kind)[len(self.nodes) :]
        if not len(mentioned):
            return other
        return other.with_plain(replace(other, positions=locate(other.nodes, mentioned)))

    def with_plain(self, plain: AttributedGraph) -> "RelationalGraph":
        """Return a copy with another plain graph over the same nodes."""
        parts = {field.name: getattr(plain, field.name) for field in fields(AttributedGraph)}
        return self._sharing_typed(replace(self, **parts))

    def find_in(self, other: AttributedGraph) -> np.ndarray:
        """Return each node's position in a newer database, where a key makes the same node."""
        return np.arange(len(self.nodes)) if other is self else locate(other.nodes, self.nodes)

    def summary(self) -> dict[str, object]:
        rows = {name: len(table) for name, table in self.database.tables.items()}
        return {"table": self.kind, "nodes": len(self.nodes), "rows": rows, "links": self.database.links}

    @cached_property
    def _in_database(self) -> np.ndarray:
        return locate(self.database.ids(self.kind), self.nodes)

    def _own_columns(self) -> pd.DataFrame:
        return tables.describing_columns(self.database, self.kind, self.kind, self._in_database)

    def _projection(self) -> Graph:
        typed, size = self.typed, len(self.nodes)
        returning = _returning_paths(typed)
        matrix = sp.csr_array((size, size), dtype=np.float32)
        for path in returning:
            parts = []
            for origins in np.array_split(typed.places, 1 + size // _NODES_AT_ONCE):
                never, width = np.full(len(origins), np.inf), _MAX_NEIGHBOURS[max(typed.hops(path), 1)]
                walker = Walker(self.kind, origins, never, never, np.empty(0), width)
                parts.append(walker.follow(typed.relations[name] for name in path).matrix(size))
            matrix += sp.vstack(parts, "csr")[:, typed.places]
        given = self.positions
        return Graph.trusted((matrix + matrix.T).sign()[given][:, given].tocsr(), self.given_nodes, False)


def timing_of(database: Database, kind: str, ids: pd.Index) -> Timing:
    """Tell when to judge labelled nodes. Events have a time, refer to others, and have no history."""
    if isinstance(ids, pd.MultiIndex):
        if not database.times:
            raise InputError(
                "The labels have times, but no table has. State the tables' times, or label by id."
            )
        return "given"
    refers = any(link.table == kind for link in database.edges)
    if kind not in database.times or not refers:
        return "present"
    later = (link for link in database.edges if link.kind == kind and link.table in database.times)
    return "present" if any(_is_history(database.references(link)) for link in later) else "own"


def _is_history(ends: np.ndarray) -> bool:
    """Tell rows that go on referring to a node, as transfers do, from one sequel, such as a chargeback."""
    counts = np.bincount(ends[ends >= 0])
    return bool(np.count_nonzero(counts > 1) > _MAX_SHARE_WITH_SEQUELS * np.count_nonzero(counts))


def _without_edges(ids: pd.Index) -> AttributedGraph:
    return AttributedGraph.join(Graph.trusted(sp.csr_array((len(ids), len(ids))), ids, False))


def _returning_paths(graph: TypedGraph) -> list[Path]:
    """Return the paths from the subject back to it with one hop at most or, failing any, the shortest."""
    found: list[Path] = []
    paths = graph.extensions(())
    while paths and len(paths[0]) <= 4:
        found += [path for path in paths if graph.end_of(path) == graph.subject]
        onward = (graph.extensions(path) for path in paths if graph.end_of(path) != graph.subject)
        paths = [path for longer in onward for path in longer if graph.hops(path) in (0, *_MAX_NEIGHBOURS)]
    near = [path for path in found if graph.hops(path) <= 1]
    return near or [path for path in found if len(path) == len(found[0])]
