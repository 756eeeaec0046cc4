"""Finding a database's keys, links and times, from the names and the values of its columns together.

docs/databases.md gives the rules. The order of rows, columns and tables plays no part in them.
"""

import difflib
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeVar

import numpy as np

from hoplearn.core.errors import InputError, check_choice
from hoplearn.core.notes import note
from hoplearn.core.wording import examples
from hoplearn.graph import names
from hoplearn.io.clock import is_clock
from hoplearn.io.database_columns import RawColumn

Value = TypeVar("Value")
Stated = Mapping[str, Value | None] | Literal["none"] | None
Columns = dict[str, RawColumn]

_ID = {"id", "uuid", "guid", "key", "pk", "fk"}
_LOOSE_ID = {"no", "nr", "num", "number", "code", "ref", "name"}
# The two ends of a transfer or a message; other parts that people play; rows of the column's own table.
_ENDS = {
    *("from", "to", "source", "target", "src", "dst", "orig", "origin", "dest", "destination", "sender"),
    *("receiver", "recipient", "payer", "payee", "beneficiary", "caller", "callee", "follower", "followee"),
    *("followed", "citing", "cited", "home", "away", "winner", "loser", "1", "2", "a", "b"),
}
_PARTS = {"by", "owner", "author", "creator", "buyer", "seller", "friend", "assignee", "rep", "reviewer"}
_RELATIVES = {"parent", "manager", "supervisor", "boss", "mentor", "report", "referrer", "reply", "answer"}
_PEOPLE = {"user", "account", "customer", "client", "member", "person", "employee", "player", "node"}
_SHARED = _PEOPLE | {"device", "ip", "address", "email", "phone", "card", "merchant", "item", "product"}
_CATEGORIES = {"type", "status", "category", "kind", "class", "level", "gender", "reason", "method"}
# Dates on which a row came to be, dates of what befell it later, and dates that are neither.
_CREATION = r"creat|sign ?up|regist|join|open|insert|added|posted|placed|purchase"
_LATER = r"last|updat|modif|edit|clos|end|delet|cancel|churn|ship|deliver|resol|return|finish|complet|paid"
_NEVER = r"birth|born|dob|death|expir|exp\b|due|valid|until|deadline|matur|next|planned|estimat|renew"
_PLAIN_TIME = {"date", "time", "timestamp", "datetime", "ts", "at", "on", "event", "utc"}
_STEPS = ("timestamp", "timestep", "step", "time", "ts", "t", "tick", "year", "period", "day", "week")
_MIN_SHARED_IDS = 50


@dataclass
class Schema:
    """The fields of a `Database` beside its tables."""

    keys: dict[str, str] = field(default_factory=dict)
    links: dict[str, str] = field(default_factory=dict)
    times: dict[str, str] = field(default_factory=dict)
    clocks: dict[str, str] = field(default_factory=dict)


def find_schema(
    tables: dict[str, Columns], keys: Stated[str], links: Stated[str], times: Stated[str | Sequence[str]]
) -> Schema:
    """Check what is stated, and find the rest."""
    columns = {f"{table}.{name}": column for table in tables for name, column in tables[table].items()}
    finder = _Finder(tables, _checked(links, "links", columns))
    finder.find_keys(_checked(keys, "keys", tables))
    finder.find_links()
    finder.find_times(_checked(times, "times", tables))
    return finder.schema


def nouns(name: str) -> tuple[str, ...]:
    """Return the words of a name, each in the singular.

    Examples
    --------
    >>> nouns("OrderCategories"), nouns("customerid"), nouns("user2")
    (('order', 'category'), ('customer', 'id'), ('user', '2'))
    """
    text = re.sub(r"(?<=[^\W\d])(?=\d)", " ", " ".join(names.words(name))).replace("people", "person")
    text = re.sub(r"(?<=\w{3})(?<!val)(?<!pa)(?<!hybr)(?<!andro)(?<!liqu)(id|key)\b", r" \1", text)
    for plural, singular in (("ies?", "y"), ("(ss|us|x|ch|sh)es?", r"\1"), ("(?<![su])s", "")):
        text = re.sub(rf"(?<=\w\w){plural}\b", singular, text)
    return tuple(text.split())


def _checked(stated: Stated[Value], what: str, choices: Iterable[str]) -> dict[str, Value | None]:
    """Return what is stated under the tables' own names, with None for "none"."""
    if stated == "none":
        return dict.fromkeys(choices)
    if not isinstance(stated, Mapping | None):
        raise InputError(f"{what} must be a dictionary or 'none', not {stated!r}.")
    return {
        _chosen(name, f"Each name in {what}", choices): None if value in ("none", False) else value
        for name, value in (stated or {}).items()
    }


def _chosen(name: object, what: str, choices: Iterable[str]) -> str:
    alike = [choice for choice in choices if choice.casefold() == str(name).casefold()]
    if len(alike) != 1:
        check_choice(what, name, choices)
    return alike[0] if len(alike) == 1 else str(name)


def _stem(name: str) -> tuple[str, ...]:
    """Return what a column's name says beside "id"."""
    return tuple(word for word in nouns(name) if word not in _ID | _LOOSE_ID)


def _is_id(name: str) -> bool:
    return not _ID.isdisjoint(nouns(name))


def _affinity(column: str, table: str) -> float:
    """Say how well a column names a table: 3 for user_id, over 2 for owner_user_id, 0 for user_age."""
    stem, own = _stem(column), nouns(table)
    plain = tuple(word for word in stem if word not in _ENDS)
    if "".join(stem) == "".join(own):
        return 3
    if plain[-len(own) :] == own:
        return 3 - 1 / (1 + len(own))
    return 1 + len(plain) / (1 + len(own)) if plain and f" {' '.join(plain)} " in f" {' '.join(own)} " else 0


class _Finder:
    def __init__(self, tables: dict[str, Columns], links: dict[str, str | None]) -> None:
        self.tables, self.stated_links, self.schema = tables, links, Schema()
        #: The columns that may turn out to be links, each with its table.
        self.open = [
            (table, column)
            for table in sorted(tables)
            for name, column in sorted(tables[table].items())
            if f"{table}.{name}" not in links and column.form in ("text", "whole", "empty")
        ]

    def find_keys(self, stated: dict[str, str | None]) -> None:
        """Give each table the key that others refer to, or else the one with the best name."""
        for table, name in stated.items():
            if name is not None:
                self.schema.keys[table] = _chosen(name, f"The key of {table}", self.tables[table])
        # Of two tables with the same ids, the larger holds the things and the smaller refers to them.
        size = {table: (len(next(iter(own.values())).table), len(own)) for table, own in self.tables.items()}
        for table in sorted(sorted(self.tables.keys() - stated.keys()), key=size.__getitem__, reverse=True):
            ranked = sorted((self._key_rank(table, one), one.name) for one in self.tables[table].values())
            named = [self.tables[table][name] for rank, name in ranked if rank < 4]
            others = [self.tables[table][name] for rank, name in ranked if rank == 4]
            unique = [column for column in named if column.is_unique]
            if named and not unique and ranked[0][0] < 2 and self._needs_key(table, named[0]):
                unique = named[:1]  # Its repeats are dropped or refused when the table is built.
            used = (one for one in (*unique, *others) if one in unique or one.is_unique)
            if key := next((one for one in used if self._is_referred(table, one)), next(iter(unique), None)):
                self.schema.keys[table] = key.name

    def _key_rank(self, table: str, column: RawColumn) -> int:
        """Return 0 to 3 for the names of a key, the best first; 4 if it may be one; 5 if not."""
        name, stem = column.name, _stem(column.name)
        affinity = _affinity(name, table)
        is_own = affinity > max((_affinity(name, one) for one in self.tables if one != table), default=0)
        if (table, column) not in self.open or (column.form == "empty" and len(column.table)):
            return 5
        if (_ENDS | _PARTS | _RELATIVES) & set(stem) - set(nouns(table)):
            return 5
        if is_own and _is_id(name) and not 2 < affinity < 3:
            return 0
        if self._targets(table, column) or (
            not is_own and any(_affinity(name, one) > 2 for one in self.tables)
        ):
            return 5
        if _is_id(name):
            return 1 if not stem else 2 if stem[0][0] == table[0].lower() else 3
        return 3 if affinity == 3 and nouns(name)[-1] != "name" else 4

    def _needs_key(self, table: str, column: RawColumn) -> bool:
        """Tell a list of things with a faulty key from pairs or events, in which an id rightly repeats."""
        others = [one for one in self.tables[table].values() if one is not column]
        if not _stem(column.name):
            return True
        if not any(_is_id(one.name) or self._names_other(table, one) for one in others):
            return 2 * len(column.distinct) >= len(column.table)
        return len(others) > 1 and self._is_referred(table, column)

    def _names_other(self, table: str, column: RawColumn) -> bool:
        return any(_affinity(column.name, other) > 2 for other in self.tables if other != table)

    def _is_referred(self, table: str, key: RawColumn) -> bool:
        stated = [
            column
            for own, columns in self.tables.items()
            for name, column in columns.items()
            if self.stated_links.get(f"{own}.{name}") == table
        ]
        others = ((own, column) for own, column in self.open if own != table or not column.is_unique)
        return any(column.share_in(key) >= 0.5 for column in stated) or any(
            _evidence(own, column, table, key) and column.share_in(key) >= 0.5
            for own, column in others
            if column is not key
        )

    def _targets(self, table: str, column: RawColumn) -> list[str]:
        """Return the tables that a column may refer to, judged by the strongest evidence that any has."""
        keys = {other: self.tables[other][key] for other, key in self.schema.keys.items()}
        scores = {other: _evidence(table, column, other, key) for other, key in sorted(keys.items())}
        best = [other for other, score in scores.items() if score and score == max(scores.values())]
        if len(best) < 2:
            return best
        # Drawn at random, k ids all fall in a table of n rows with a chance in proportion to n ** -k.
        fit = {
            other: -len(column.distinct)
            * (np.log(len(keys[other].table)) - 20 * column.share_in(keys[other]))
            for other in best
        }
        return [other for other in best if fit[other] > max(fit.values()) - np.log(20)]

    def find_links(self) -> None:
        """Link columns to the tables whose keys they hold, and then to kinds of node that have no table."""
        for name, kind in self.stated_links.items():
            if kind is not None:
                self.schema.links[name] = self._checked_kind(name, kind)
        unlinked = []
        for table, column in self.open:
            if column.name == self.schema.keys.get(table):
                continue
            name, targets = f"{table}.{column.name}", self._targets(table, column)
            if len(targets) > 1:
                raise InputError(
                    f"{name} may refer to any of {examples(targets, 8)}: its name and values fit them alike. "
                    f'State which under links, as "{name}" = "{targets[0]}", or "none".'
                )
            if targets:
                self.schema.links[name] = targets[0]
            elif column.form != "empty":
                unlinked.append((table, column))
        self._link_shared_ids(unlinked)

    def _checked_kind(self, name: str, kind: object) -> str:
        [column] = [
            one for table, own in self.tables.items() for one in own.values() if f"{table}.{one.name}" == name
        ]
        if not isinstance(kind, str) or not kind:
            raise InputError(f"The link {name} must name a table or a kind of node, not {kind!r}.")
        if kind in self.tables and kind not in self.schema.keys:
            raise InputError(
                f"{name} refers to {kind}, which has no key. State its column of ids under keys."
            )
        for table in difflib.get_close_matches(kind.lower(), self.schema.keys, 1, 0.8):
            is_shared = column.share_in(self.tables[table][self.schema.keys[table]]) > 0
            if kind not in self.tables and is_shared and not name.startswith(f"{table}."):
                raise InputError(f"{name} refers to {kind!r}, which is no table. Did you mean {table!r}?")
        if kind in self.tables and not column.share_in(key := self.tables[kind][self.schema.keys[kind]]):
            if column.form != key.form and "empty" not in (column.form, key.form):
                raise InputError(
                    f"{name} cannot refer to {kind}: it holds {examples(column.coded.categories[:3])}, and "
                    f"the key {key.name!r} holds {examples(key.ids[:3])}."
                )
        return kind

    def _link_shared_ids(self, columns: list[tuple[str, RawColumn]]) -> None:
        """Make a kind of node of ids that several rows share, such as device_id, or sender and receiver."""
        groups: dict[str, list[tuple[str, RawColumn]]] = defaultdict(list)
        for table, column in columns:
            stem = _stem(column.name)
            thing = [word for word in stem if word not in _ENDS]
            ends = [
                one
                for own, one in columns
                if own == table
                and _ENDS.intersection(_stem(one.name))
                and {*_stem(one.name)} - _ENDS == {*thing}
            ]
            is_thing = bool(thing) and thing[-1] in _SHARED and names.words(column.name)[-1][-1] != "s"
            is_end = len(ends) > 1 and column in ends and not {"a", "b", "1", "2"} >= {*nouns(column.name)}
            if (
                (_is_id(column.name) and stem and stem[-1] not in _CATEGORIES)
                or (is_end and (is_thing or not thing) and max(len(one.distinct) for one in ends) > 2)
                or (is_thing and len(column.distinct) >= _MIN_SHARED_IDS and column.form == "text")
            ):
                groups["_".join(thing) or ("node" if is_end else "_".join(stem))].append((table, column))
        for kind in sorted(groups, key=lambda kind: (kind in _PEOPLE - {"node"}, kind != "node", kind)):
            texts = [column for _, column in groups[kind] if column.form == "text"]
            same = (
                other
                for other in sorted(groups)
                if other != kind and any(a.share_in(b) >= 0.5 for a in texts for _, b in groups[other])
            )
            if (other := next(same, None)) is not None:
                groups[other] += groups.pop(kind)
        for kind, members in groups.items():
            if len(members) > 1 or len(members[0][1].distinct) < (~members[0][1].gaps).sum():
                name = f"{kind}_id" if kind in self.tables else kind
                self.schema.links |= {f"{table}.{column.name}": name for table, column in members}

    def find_times(self, stated: dict[str, str | Sequence[str] | None]) -> None:
        """Find when each table's rows came to be: all in dates, or all in steps."""
        schema, tables = self.schema, self.tables
        for table, given in stated.items():
            parts = given if isinstance(given, list | tuple) else [] if given is None else [given]
            for found, name in zip((schema.times, schema.clocks), parts, strict=False):
                found[table] = _chosen(name, f"The time of {table}", tables[table])
        unstated = sorted(tables.keys() - stated.keys())
        for table in unstated:
            self._find_date(table)
        units = {_unit(tables[table][name]) for table, name in schema.times.items()}
        if {"date", "step"} <= units:
            both = examples((f"{table}.{name}" for table, name in schema.times.items()), 8)
            raise InputError(f"The times {both} mix dates and steps, which cannot be compared. Use one kind.")
        counted = {table: self._counter(table) for table in unstated if table not in schema.times}
        units |= {_unit(column) for column in counted.values() if column}
        for table, column in counted.items():
            if column is None:
                continue
            is_event = table not in schema.links.values()
            if _unit(column) == "year" and (is_event if "date" in units else "step" not in units):
                schema.times[table] = column.name
            elif _unit(column) == "step" and "date" not in units:
                schema.times[table] = column.name
            else:
                note(f"{table}.{column.name} is a plain number: the other tables count time in another way.")

    def _plain_columns(self, table: str) -> list[RawColumn]:
        ids = [f"{table}.{self.schema.keys.get(table)}", *self.schema.links]
        return [one for name, one in sorted(self.tables[table].items()) if f"{table}.{name}" not in ids]

    def _find_date(self, table: str) -> None:
        ranks = {}
        for column in (one for one in self._plain_columns(table) if one.form == "date"):
            rest = set(nouns(column.name)) - _PLAIN_TIME - set(nouns(table))
            text, is_filled = " ".join(names.words(column.name)), column.values.notna().mean() >= 0.9
            if rest and re.search(rf"\b({_NEVER})", text):
                continue
            if rest and re.search(rf"\b({_LATER})", text):
                ranks[column] = 2 if table not in self.schema.links.values() and is_filled else 3
            else:
                ranks[column] = 0 if not rest or re.search(_CREATION, text) else 1 if is_filled else 3
        best = [column for column, rank in ranks.items() if rank == min(*ranks.values(), 2)]
        if not best:
            return
        date = max(best, key=lambda column: column.values.median())
        self.schema.times[table] = date.name
        if len(best) > 1:
            others = examples(column.name for column in best if column is not date)
            note(
                f"The time of {table} is {date.name!r}: it is later than {others}, so no row is seen too early."
            )
        clock_name = [word for word in nouns(date.name) if word != "date"] + ["time"]
        for column in self._plain_columns(table):
            if [*nouns(column.name)] in (clock_name, ["time"]) and is_clock(
                column.table.take(~column.gaps), 0
            ):
                if (date.values.dropna() == date.values.dropna().dt.normalize()).all():
                    self.schema.clocks[table] = column.name

    def _counter(self, table: str) -> RawColumn | None:
        """Return a column that counts time in steps or years."""
        numbers = [one for one in self._plain_columns(table) if one.form in ("whole", "number")]
        at = names.find_name([column.name for column in numbers], _STEPS)
        return None if at is None else numbers[at]


def _unit(time: RawColumn) -> str | None:
    if time.form in ("whole", "number"):
        is_year = time.values.dropna().between(1000, 2200).all() and "step" not in time.name.lower()
        return "year" if is_year else "step"
    return None if time.form == "empty" else "date"


def _evidence(own: str, column: RawColumn, table: str, key: RawColumn) -> float:
    """Say how strongly a column of the table `own` seems to refer to a key. 0 is not at all."""
    if column is key:
        return 0
    name, stem = column.name, set(_stem(column.name))
    affinity = max(
        _affinity(name, table), _affinity(name, " ".join(_stem(key.name))) - 0.1 if _stem(key.name) else 0
    )
    if names.key(name) == names.key(key.name) and nouns(name)[0] not in _ID:
        affinity = max(affinity, 2.9 if _is_id(name) or column.form == "text" or stem else 0)
    if own == table and not 2 < affinity < 2.9:
        affinity = 0
    if _is_id(name) and affinity >= 2.9 and (column.form in (key.form, "empty") or column.share_in(key)):
        return 10 * bool(column.share_in(key)) + affinity
    has_role = bool(stem & (_ENDS - {"1", "2", "a", "b"} | _PARTS | _RELATIVES))
    are_numbers = "whole" in (column.form, key.form)
    if are_numbers and not _is_id(name):  # It may be a count, as orders or first_order is.
        is_plural = names.words(name)[-1:] != nouns(name)[-1:] and name[-1:] in "sS"
        affinity *= not is_plural and (affinity >= 2.9 or (affinity > 2 and has_role))
        has_role &= not is_plural and stem <= _ENDS | _PARTS | _RELATIVES or "by" in stem
    share = column.share_in(key)
    if affinity > 2 and share >= (0.01 if _is_id(name) or has_role else 0.5):
        return 10 + affinity
    if not are_numbers:
        return (
            9
            if share >= (0.1 if has_role or _is_id(name) else 0.8) and (has_role or len(column.distinct) > 2)
            else 0
        )
    if share < 0.8 or key.form != column.form:
        return 0
    low, high = column.values.min(), column.values.max()
    is_sparse = key.values.between(low, high).sum() < 0.2 * (high - low) or key.values.min() >= 1e5
    if is_sparse and len(column.distinct) >= 5:
        return 9
    # A flag or a small code lies among the lowest keys, whatever it is called.
    if not has_role or not (_is_id(name) or (high >= key.values.median() and high > 1)):
        return 0
    if stem & _RELATIVES and own == table:
        return 8
    return 7 if _PEOPLE.intersection(nouns(table)) else 6 if own != table else 0
