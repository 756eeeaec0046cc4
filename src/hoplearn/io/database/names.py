"""What the names of a database's tables and columns say."""

import functools
import re
from typing import NamedTuple

from hoplearn.graph import names

_ID = {"id", "uuid", "guid", "key", "pk", "fk"}
_LOOSE_ID = {"no", "nr", "num", "number", "code", "ref", "name"}
_PLURALS = {"ies?": "y", "(ss|us|x|ch|sh)es?": r"\1", "(?<![su])s": ""}
#: The two ends of a transfer, a message or a match.
_ENDS = {
    *("from", "to", "source", "target", "src", "dst", "orig", "origin", "dest", "destination", "sender"),
    *("receiver", "recipient", "payer", "payee", "beneficiary", "caller", "callee", "follower", "followee"),
    *("followed", "citing", "cited", "home", "away", "winner", "loser", "counterparty"),
}
_MARKS = {"1", "2", "a", "b"}
#: Other rows of the same table.
RELATIVES = {"parent", "manager", "supervisor", "boss", "mentor", "report", "referrer", "reply", "answer"}
_OTHER_ROLES = {"by", "owner", "author", "creator", "buyer", "seller", "friend", "assignee", "rep"}
_ROLES = _ENDS | RELATIVES | _OTHER_ROLES
#: Names for one and the same thing, and the tables that a column such as sender is likeliest to mean.
USERS = {"user", "customer", "client", "member", "person"}
PEOPLE = {*USERS, "account", "employee", "player", "node"}


class Name(NamedTuple):
    """A column's name, taken apart.

    Attributes
    ----------
    stem, thing
        Its nouns, without such as "id" and "code"; and also without such as "from" and "2".
    is_id, is_end, has_role
        Whether it has a word such as "id"; such as "from" or "2"; such as "from", "owner" or "parent".
    """

    stem: tuple[str, ...]
    thing: tuple[str, ...]
    is_id: bool
    is_end: bool
    has_role: bool
    is_plural: bool

    @property
    def is_only_role(self) -> bool:
        """Whether it is like sender or created_by, and not like sender_age."""
        return self.has_role and (_ROLES.issuperset(self.stem) or self.stem[-1] == "by")


@functools.lru_cache(2**14)
def nouns(name: str) -> tuple[str, ...]:
    """Return the words of a name, each in the singular.

    Examples
    --------
    >>> nouns("OrderCategories"), nouns("customerid"), nouns("user2")
    (('order', 'category'), ('customer', 'id'), ('user', '2'))
    """
    text = " ".join(names.words(name)).replace("people", "person")
    text = re.sub(r"(?<=[^\W\d])(?=\d)|(?<=\w{3})(?<!val)(?<!pa)(?<!hybr)(?<!andro)(?=(id|key)\b)", " ", text)
    text = re.sub(r"^[c-z] (?=\w+ key$)", "", text)  # The initial of the table, as in o_custkey.
    for plural, singular in _PLURALS.items():
        text = re.sub(rf"(?<=\w\w){plural}\b", singular, text)
    return tuple(text.split())


@functools.lru_cache(2**14)
def parse(name: str) -> Name:
    """Take a column's name apart."""
    words = nouns(name)
    stem = tuple(word for word in words if word not in _ID | _LOOSE_ID)
    thing = tuple(word for word in stem if word not in _ENDS | _MARKS)
    is_plural = name.lower().endswith("s") and not "".join(words).endswith("s")
    return Name(stem, thing, bool(_ID & {*words}), thing != stem, bool(_ROLES & {*stem}), is_plural)


def affinity(column: str, table: str) -> float:
    """Say how well a column's name names a table.

    Examples
    --------
    >>> [affinity(column, "users") for column in ("user_id", "owner_user_id", "user_age")]
    [3, 2.5, 0]
    >>> affinity("user_id", "shop_users_export")
    1.25
    """
    name, own = parse(column), nouns(table)
    if not own or not name.thing:
        return 3 * (bool(own) and name.stem == own)
    if "".join(name.stem) == "".join(own):
        return 3
    if not column.isascii() and "".join(name.thing).endswith("".join(own)):
        return 2.9  # Chinese and Japanese put a role before the thing, without a space.
    if name.thing[-len(own) :] == own:
        return 3 - 1 / (1 + len(own))
    return 1 + len(name.thing) / (1 + len(own)) if mention(name.thing, own) is not None else 0


def mention(part: tuple[str, ...], whole: tuple[str, ...]) -> int | None:
    """Return where some words first stand in a row among others, or None."""
    return next((start for start in range(len(whole)) if whole[start : start + len(part)] == part), None)
