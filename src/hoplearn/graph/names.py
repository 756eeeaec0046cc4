"""The usual names of columns, and how names are compared.

Case, spaces and punctuation never count. Nor does a closing unit or type, as in ``Price (EUR)``,
``price_eur`` or ``item_id:token``. Chinese words count as their English ones. A usual name such as
``* date`` stands for any name that ends in that word.
"""

import functools
import itertools
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence

# Pairs that name the ends of edges only when nothing plainer does: "start" may be a time.
_LOOSE_ENDS = (("u", "v"), ("i", "j"), ("head", "tail"), ("parent", "child"), ("start", "end"))
_PLAIN_SOURCE = (
    *("source", "from", "src", "source id", "source node", "from id", "from node", "from node id"),
    *("node 1", "node a", "id 1", "node id 1", "vertex 1", "numeric id 1", "start id"),
    *("start node", "origin", "sender", "user 1", "protein 1", "gene 1", "citing", "follower"),
)
_PLAIN_TARGET = (
    *("target", "to", "dst", "target id", "target node", "to id", "to node", "to node id"),
    *("node 2", "node b", "id 2", "node id 2", "vertex 2", "numeric id 2", "end id", "end node"),
    *("destination", "dest", "tgt", "receiver", "recipient", "user 2", "protein 2", "gene 2"),
    *("cited", "followee", "followed"),
)
SOURCE = (*_PLAIN_SOURCE, *(first for first, _ in _LOOSE_ENDS))
TARGET = (*_PLAIN_TARGET, *(second for _, second in _LOOSE_ENDS))
_MARKS = (*itertools.product(("source", "from", "src"), ("target", "to", "dst")), ("1", "2"), ("a", "b"))
#: Columns that date, sort or number the edges.
NOT_ENDS = (
    *("time", "timestamp", "date", "year", "type", "relation", "key"),
    *("edge", "edge id", "index", "row", "no", "nr", "unnamed 0"),
)
WEIGHT = (
    *("weight", "weights", "edge weight", "w", "value", "strength", "count", "frequency", "freq"),
    *("score", "combined score", "similarity"),
)
COST = ("cost", "length", "distance", "time", "travel time", "duration")
NODE = ("node", "node id", "id", "vertex", "name", "node name", "user id", "user", "paper id")
LABEL = (
    *("label", "labels", "class", "classes", "class label", "category", "categories", "target"),
    *("y", "group", "community", "type", "tag", "tags"),
)
SPLIT = ("split", "set", "subset", "partition")
TIME = (
    *("timestamp", "datetime", "date", "time", "created at", "ts", "ds"),
    *("* timestamp", "* datetime", "* date"),
)
#: Names of a time that may be a plain count, and may as well be a feature.
PERIOD = ("step", "timestep", "period", "day", "week", "month", "year")
_USERS = (
    *("user", "customer", "reviewer", "member", "client", "visitor", "shopper", "household", "listener"),
    *("viewer", "reader", "subscriber", "cust", "session"),
)
_ITEMS = (
    *("item", "movie", "product", "book", "track", "song", "business", "article", "artist", "album", "film"),
    *("video", "game", "anime", "recipe", "course", "venue", "merchant", "listing", "prod"),
)
_ID_ENDINGS = (" id", "", " code", " no", " key", " name")
USER = (*(noun + ending for ending in _ID_ENDINGS for noun in _USERS), "uid")
ITEM = (
    *(noun + ending for ending in _ID_ENDINGS for noun in _ITEMS),
    *("iid", "isbn", "asin", "sku", "sku id", "stock code"),
)
LATITUDE = ("latitude", "lat", "* latitude", "* lat")
LONGITUDE = ("longitude", "lon", "lng", "long", "* longitude", "* lon", "* lng", "* long")
#: What ids stand for. These names give a column no role, but they show that a row is a header.
THINGS = (
    *("id", "name", "node", "vertex", "col", "column", "var", "first", "second", "left", "right", "von"),
    *("nach", "source", "target", "subject", "predicate", "object", "relation", "label", "class", "group"),
    *("person", "people", "user", "member", "friend", "follows", "follower", "ego", "alter", "contact"),
    *("caller", "callee", "employee", "manager", "customer", "client", "supplier", "buyer", "seller"),
    *("payer", "payee", "account", "company", "department", "item", "product", "author", "paper", "actor"),
    *("movie", "character", "player", "team", "club", "student", "teacher", "course", "gene", "protein"),
    *("drug", "disease", "city", "country", "station", "airport", "page", "link", "url", "word"),
)
#: What pandas, R, databases and people call the numbers of rows.
ROW_NUMBER = ("", "unnamed 0", "index", "row", "row id", "no", "nr", "id")

_CHINESE = {
    "id": "编号 编码 代码",
    "no": "序号",
    "name": "名称 姓名",
    "date": "日期 交易日 交易日期",
    "time": "时间",
    "timestamp": "时间戳",
    "node": "节点",
    "source": "源 源节点 起点",
    "target": "目标 目标节点 终点",
    "weight": "权重",
    "distance": "距离",
    "label": "标签",
    "class": "类别 分类",
    "split": "划分",
    "user": "用户",
    "customer": "客户 顾客",
    "account": "账户 帐户 账号",
    "payer": "付款 转出",
    "payee": "收款 转入",
    "device": "设备",
    "order": "订单",
    "item": "物品 商品",
    "product": "产品",
    "movie": "电影",
    "rating": "评分",
    "text": "文本 正文",
    "content": "内容",
    "review": "评论",
    "price": "价格 单价 售价",
    "open": "开盘 开盘价",
    "close": "收盘 收盘价",
    "volume": "成交量",
    "demand": "需求 需求量",
    "sales": "销量 销售量",
    "quantity": "数量",
    "latitude": "纬度",
    "longitude": "经度",
    "sensor": "传感器 检测器",
    "station": "站点",
    "speed": "速度 车速",
    "flow": "流量",
    "value": "数值",
    "state": "状态",
    "action": "动作",
    "reward": "奖励",
    "click": "点击",
    "probability": "概率",
}
_ENGLISH = {word: english for english, words in _CHINESE.items() for word in words.split()}
_CHINESE_WORD = re.compile("|".join(sorted(_ENGLISH, key=len, reverse=True)))
_UNIT_OR_TYPE = re.compile(
    r"(?i)(?<=\S)(?:\s*[(\[][^()\[\]]*[)\]]"
    r"|:(?:token|float|int|long|double|string)(?:_seq)?"
    r"|(?: in)?[ _/](?:usd|eur|gbp|cny|kg|km|kmh|mph|deg|utc|ms))\s*$"
)


@functools.lru_cache(2**14, typed=True)
def key(name: object) -> str:
    """Return a column's name without what varies freely: case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", str(name)).casefold())


@functools.lru_cache(2**14, typed=True)
def words(name: object) -> tuple[str, ...]:
    """Return the words of a column's name, in English and without its unit or type.

    Examples
    --------
    >>> words("unitPrice (EUR)"), words("用户编号")
    (('unit', 'price'), ('user', 'id'))
    """
    text = _UNIT_OR_TYPE.sub("", unicodedata.normalize("NFKC", str(name)[:200]))
    text = _CHINESE_WORD.sub(lambda word: f" {_ENGLISH[word[0]]} ", text)
    return tuple(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).casefold()))


def bare_key(name: object) -> str:
    """Return the `key` of a name's `words`."""
    return "".join(words(name))


def find_names(columns: Sequence[object], usual: Iterable[str]) -> Iterator[int]:
    """Yield the positions of the columns with usual names, in the order of those names.

    A name such as ``* date`` counts only if exactly one column ends so.
    """
    positions = {bare_key(name): at for at, name in reversed(list(enumerate(columns)))}
    positions |= {key(name): at for at, name in reversed(list(enumerate(columns)))}
    for name in usual:
        if name.startswith("* "):
            ending = [at for at, column in enumerate(columns) if words(column)[-1:] == words(name)]
            if len(ending) == 1:
                yield ending[0]
        elif key(name) in positions:
            yield positions[key(name)]


def find_name(columns: Sequence[object], usual: Iterable[str]) -> int | None:
    """Return the position of the column that has the earliest of the usual names."""
    return next(find_names(columns, usual), None)


def find_ends(columns: Sequence[object], loosely: bool = True) -> tuple[int | None, int | None]:
    """Return the columns of source and target: by usual names, or as a pair such as Author A, Author B."""
    ends = find_name(columns, _PLAIN_SOURCE), find_name(columns, _PLAIN_TARGET)
    if None not in ends:
        return ends
    keys = [bare_key(name) for name in columns[:100]]
    marked = [
        pair
        for name in keys
        for first, second in _MARKS
        for rest in (name.removeprefix(first), name.removesuffix(first))
        if len(rest) > 1 and rest != name and not rest.isdecimal()
        for pair in ((name, second + rest), (name, rest + second))
    ]
    for first, second in (*marked, *(_LOOSE_ENDS if loosely and ends[0] is None else ())):
        if first in keys and second in keys:
            return keys.index(first), keys.index(second)
    return ends
