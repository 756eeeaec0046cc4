"""Finding a database's keys and links, from the names and the values of its columns together.

docs/databases.md gives the rules. The order of rows, columns and tables plays no part in them.
"""

import difflib
import enum
import math
from collections import defaultdict

import numpy as np

from hoplearn.core.errors import InputError
from hoplearn.core.wording import examples
from hoplearn.graph import names
from hoplearn.io.database.columns import RawColumn, RawTables
from hoplearn.io.database.names import PEOPLE, RELATIVES, USERS, affinity, nouns, parse

#: What rows share even where no column calls it an id, and what is a category even where one does.
_SHARED = PEOPLE | {"device", "ip", "address", "email", "phone", "card", "merchant", "item", "product"}
_CATEGORIES = {"type", "status", "category", "kind", "class", "level", "gender", "method", "channel"}
_MIN_SHARED_IDS = 50
_MIN_LONG_NUMBER = 10**6
_MIN_ODDS = 20


class _Rank(enum.IntEnum):
    """How well a column's name suits the key of a table of transfers, from the best down."""

    OWN = enum.auto()  # transfer_id
    PLAIN = enum.auto()  # id
    SAME_INITIAL = enum.auto()  # txn_id
    OTHER_ID = enum.auto()  # payment_id, transfer_no
    IF_REFERRED = enum.auto()  # receipt
    NEVER = enum.auto()  # sender_id, account_id


class _Evidence(enum.IntEnum):
    """Why a column seems to refer to a table, from the weakest reason up."""

    NONE = 0
    NAME_ALONE = enum.auto()
    ROLE = enum.auto()
    ROLE_OF_PEOPLE = enum.auto()
    RELATIVE = enum.auto()
    VALUES = enum.auto()
    NAME_AND_VALUES = enum.auto()


def find_keys_and_links(
    tables: RawTables, keys: dict[str, RawColumn | None], links: dict[RawColumn, str | None]
) -> tuple[dict[str, RawColumn], dict[RawColumn, str]]:
    """Return the keys by table, and what each link refers to. The arguments are those that are stated."""
    finder = _Finder(tables, keys, links)
    # Of two tables with the same ids, the larger lists the things and the smaller refers to them.
    size = {table: (max(map(len, columns.values())), len(columns)) for table, columns in tables.items()}
    for table in sorted(sorted(tables.keys() - keys.keys()), key=size.__getitem__, reverse=True):
        if (key := finder.find_key(table)) is not None:
            finder.keys[table] = key
    found = {column: finder.checked(column, kind) for column, kind in links.items() if kind is not None}
    unused = [column for column in finder.open if column not in finder.keys.values()]
    for column in unused:
        if len(targets := finder.targets(column)) > 1:
            raise InputError(
                f"{column} may refer to any of {examples(targets, 8)}: its name and values fit them equally "
                f'well. Name one under [links], as "{column}" = "{targets[0]}", or "none".'
            )
        if targets:
            found[column] = targets[0]
    for kind, columns in _shared_ids([column for column in unused if column not in found]).items():
        found |= dict.fromkeys(columns, f"{kind}_id" if kind in tables else kind)
    return finder.keys, found


class _Finder:
    """The keys that are settled so far, and the columns that are open to be keys or links."""

    def __init__(
        self, tables: RawTables, keys: dict[str, RawColumn | None], links: dict[RawColumn, str | None]
    ) -> None:
        self.tables, self.stated = tables, links
        self.keys = {table: key for table, key in keys.items() if key is not None}
        columns = (one for own in tables.values() for one in own.values() if links.get(one) is None)
        self.may_be_ids = sorted((one for one in columns if one.form in ("text", "whole", "empty")), key=str)
        self.open = [column for column in self.may_be_ids if column not in links]

    def find_key(self, table: str) -> RawColumn | None:
        """Return the unique column that others refer to, or else the one with the best name."""
        ranks = {column: self._rank(column) for column in self.may_be_ids if column.owner == table}
        ranked = sorted((column for column in ranks if ranks[column] < _Rank.NEVER), key=ranks.__getitem__)
        for column in ranked:
            is_unique = column.is_unique or (ranks[column] <= _Rank.PLAIN and self._should_be_unique(column))
            if is_unique and self._is_referred(column):
                return column
        named = [column for column in ranked if ranks[column] < _Rank.IF_REFERRED]
        faulty = (one for one in named if ranks[one] <= _Rank.PLAIN and self._should_be_unique(one))
        return next((column for column in named if column.is_unique), None) or next(faulty, None)

    def _rank(self, column: RawColumn) -> _Rank:
        name, own = parse(column.name), affinity(column.name, column.owner)
        other = max(
            (affinity(column.name, table) for table in self.tables if table != column.owner), default=0
        )
        if (column.form == "empty" and len(column)) or 2 < own < 3 or (name.has_role and not own):
            return _Rank.NEVER
        if name.is_id and own > other:
            return _Rank.OWN
        if other > max(own, 2) or self.targets(column):
            return _Rank.NEVER
        if name.is_id and not name.stem:
            return _Rank.PLAIN
        # A long table on its own, such as export.csv, lists the customers whose ids do not repeat in it.
        is_alone = len(self.tables) == 1 and len(column) >= _MIN_SHARED_IDS
        if name.is_id and not (_SHARED - PEOPLE if is_alone else _SHARED).intersection(name.thing[-1:]):
            return _Rank.SAME_INITIAL if name.stem[0][0] == column.owner[0].lower() else _Rank.OTHER_ID
        return _Rank.OTHER_ID if own == 3 and "name" not in nouns(column.name) else _Rank.IF_REFERRED

    def _should_be_unique(self, column: RawColumn) -> bool:
        """Tell a list of things with a faulty key from pairs or events, in which an id rightly repeats."""
        others = [one for one in self.tables[column.owner].values() if one is not column]
        tables = self.tables.keys() - {column.owner}
        links = [
            one
            for one in others
            if self.stated.get(one)
            or parse(one.name).is_id
            or any(affinity(one.name, to) > 2 for to in tables)
        ]
        if not links or not parse(column.name).stem:
            return 2 * len(column.distinct) >= len(column)
        return len(others) > 1 and self._is_referred(column)

    def _is_referred(self, key: RawColumn) -> bool:
        stated = (column for column, kind in self.stated.items() if kind == key.owner)
        others = (column for column in self.open if column.owner != key.owner or not column.is_unique)
        return any(column.share_in(key) >= 0.5 for column in stated) or any(
            _evidence(column, key)[0] and column.share_in(key) >= 0.5 for column in others
        )

    def targets(self, column: RawColumn) -> list[str]:
        """Return the tables for which the evidence is strongest that a column refers to them."""
        evidence = {key: _evidence(column, key) for _, key in sorted(self.keys.items())}
        best = [key for key, found in evidence.items() if found[0] and found == max(evidence.values())]
        # Drawn at random, k ids all fall in a table of n rows with a chance in proportion to n ** -k.
        fit = {key: len(column.distinct) * (20 * column.share_in(key) - math.log1p(len(key))) for key in best}
        return [key.owner for key in best if fit[key] > max(fit.values()) - math.log(_MIN_ODDS)]

    def checked(self, column: RawColumn, kind: object) -> str:
        """Return what a link is stated to refer to, unless it cannot be so."""
        if not isinstance(kind, str) or not kind:
            raise InputError(f"The link {column} must name a table or a kind of node, not {kind!r}.")
        if kind not in self.tables:
            for table in difflib.get_close_matches(kind, self.keys.keys() - {column.owner}, 1, 0.8):
                if column.share_in(self.keys[table]):
                    raise InputError(
                        f"{column} refers to {kind!r}, which is not a table. Did you mean {table!r}?"
                    )
        elif (key := self.keys.get(kind)) is None:
            raise InputError(
                f"{column} refers to {kind}, which has no key. Name its column of ids under [keys]."
            )
        elif not column.share_in(key) and not _are_alike(column, key):
            raise InputError(
                f"{column} cannot refer to {kind}: it holds {examples(column.coded.categories[:3])}, and "
                f"the key {key.name!r} holds {examples(key.ids[:3])}."
            )
        return kind


def _are_alike(column: RawColumn, key: RawColumn) -> bool:
    return column.form == key.form or "empty" in (column.form, key.form)


def _evidence(column: RawColumn, key: RawColumn) -> tuple[_Evidence, float]:
    """Say why a column seems to refer to a key, and how well its name does."""
    if column is key:
        return _Evidence.NONE, 0
    name, key_stem = parse(column.name), parse(key.name).stem
    named = max(affinity(column.name, key.owner), min(2.9, affinity(column.name, " ".join(key_stem))))
    if names.key(column.name) == names.key(key.name) and key_stem:
        named = max(named, 2.9)
    are_numbers = "whole" in (column.form, key.form)
    may_count = are_numbers and not name.is_id and (name.is_plural or (named < 2.9 and not name.has_role))
    if named <= 2 or may_count or (column.owner == key.owner and named >= 2.9):
        named = 0  # Such as orders, first_order, or order_number beside order_id.
    share, is_marked = column.share_in(key), name.is_id or name.has_role
    if named and share > (0 if is_marked else 0.5):
        return _Evidence.NAME_AND_VALUES, named
    if named >= 2.9 and name.is_id and _are_alike(column, key):
        return _Evidence.NAME_ALONE, named
    if are_numbers:
        return _evidence_of_numbers(column, key, share), 0
    is_enough = share >= 0.1 if is_marked else share >= 0.8 and len(column.distinct) > 2
    return (_Evidence.VALUES if is_enough else _Evidence.NONE), 0


def _evidence_of_numbers(column: RawColumn, key: RawColumn, share: float) -> _Evidence:
    """Judge whole numbers that lie among a table's keys, as any small numbers do among 1, 2, 3 and so on."""
    if column.form != key.form or share < 0.5:
        return _Evidence.NONE
    name, numbers = parse(column.name), column.values.dropna().unique()
    low, high = numbers.min(), numbers.max()
    # Numbers are keys by chance if those next to them, or the next round ones, are keys too.
    chance = max(np.isin(numbers + step, key.values).mean() for step in (1, 10, 100, 1000))
    are_rare = chance < 0.2 * share or min(low, key.values.min()) >= _MIN_LONG_NUMBER
    if are_rare and len(numbers) >= 5 and (name.stem or not name.is_id):
        return _Evidence.VALUES
    is_spread = high > 1 and high >= key.values.median()  # A flag or a code lies among the lowest keys.
    is_likely, is_own = is_spread and not name.is_plural, column.owner == key.owner
    has_role = name.has_role if name.is_id else name.is_only_role and is_likely
    if has_role and is_own and RELATIVES.intersection(name.stem) and share >= 0.8:
        return _Evidence.RELATIVE
    is_user = is_likely and not is_own and len(name.thing) == 1 and name.thing[0] in USERS
    if (has_role or is_user) and PEOPLE.intersection(nouns(key.owner)):
        return _Evidence.ROLE_OF_PEOPLE
    return _Evidence.ROLE if has_role and not is_own and share >= 0.8 else _Evidence.NONE


def _is_shared(kind: str, column: RawColumn) -> bool:
    """Tell whether a column's ids repeat, or are of a kind that later rows may well share."""
    may_be_shared = kind in _SHARED - PEOPLE and parse(column.name).is_id
    return may_be_shared or len(column.distinct) < int((~column.gaps).sum())


def _shared_ids(columns: list[RawColumn]) -> dict[str, list[RawColumn]]:
    """Group the columns of ids that have no table, such as device_id, or sender and receiver, by kind."""
    kinds, ends = defaultdict(list), defaultdict(list)
    for column in columns:
        if parse(column.name).is_end and column.form != "empty":
            ends[column.owner, parse(column.name).thing].append(column)
    for column in columns:
        name = parse(column.name)
        pair = ends[column.owner, name.thing] if name.is_end else []
        is_pair = len(pair) > 1 and max(len(one.distinct) for one in pair) > 2
        is_thing = _SHARED.intersection(name.thing[-1:]) and not name.is_plural
        if (
            (name.is_id and name.stem and name.stem[-1] not in _CATEGORIES)
            or (is_pair and (is_thing or (name.has_role and not name.thing)))
            or (is_thing and column.form == "text" and len(column.distinct) >= _MIN_SHARED_IDS)
        ):
            kinds["_".join(name.thing) or ("node" if is_pair else "_".join(name.stem))].append(column)
    # Columns with the same text ids are one kind, which takes the most telling of their names.
    for kind in sorted(kinds, key=lambda kind: (kind != "node", kind in PEOPLE, kind)):
        texts = [column for column in kinds[kind] if column.form == "text"]
        for other in sorted(kinds.keys() - {kind}):
            if any(column.share_in(one) >= 0.5 for column in texts for one in kinds[other]):
                kinds[other] += kinds.pop(kind)
                break
    return {kind: group for kind, group in kinds.items() if len(group) > 1 or _is_shared(kind, group[0])}
