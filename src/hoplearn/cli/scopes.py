"""Which options apply to which environment, the common ones first.

An option that no table here names applies to all. One that several environments share has a text for each.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from hoplearn.cli.help import Scope
from hoplearn.cli.options import flags
from hoplearn.cli.reading import GraphReading, Reading

Table = Mapping[str, Mapping[str, str]]

LOG, OTHER = "a log", "this environment"


def _listed(names: str) -> dict[str, str]:
    return dict.fromkeys(names.split(), "")


_FILE = dict.fromkeys(flags(Reading), "")
_WATCHING = _listed("--watch --record")
_DATES = {"--time": "The column of dates."}
_HISTORY = _DATES | _listed("--test-share --split") | _FILE
_PRODUCTS = _listed("--product --product-column --period")
_DELIVERY = {
    "--capacity": "The capacity of each vehicle. Default: that of the file, or of the saved agent.",
    **_listed("--vehicles --depot --shift --speed --service-time --max-distance --times --distances"),
    "--start": "The earliest time at which vehicles may leave, such as 08:00.",
    **_listed("--time-limit --iterations --done --now --id --x --y --longitude --latitude"),
    "--column": "The column of demands.",
    **_listed("--window --service-column --capacity-column --ignore"),
    "--source": "In --times or --distances: the column of the stops where a trip starts.",
    "--target": "In --times or --distances: the column of the stops where a trip ends.",
    "--weight": "In --times or --distances: the column of the values.",
    **_FILE,
}

#: For ``train``, ``evaluate``, ``solve`` and ``play``.
PROBLEMS: Table = {
    "corridor": _listed("--cells --as-taught") | _WATCHING,
    "maze": {
        "--data": "A graph of rooms and the doors between them. Default: the built-in maze.",
        "--goal": "A room that ends the episode. May be repeated.",
        "--start": "The room where each episode starts. Default: a random one.",
        **_listed("--as-taught --directed --source --target --weight --format --node-id"),
        **_WATCHING,
        **_FILE,
    },
    "mdp": {
        "--data": "A table of state, action, next_state, probability and reward.",
        "--goal": "A state that ends the episode. May be repeated.",
        "--start": "The state where each episode starts. Default: a random one.",
        **_WATCHING,
        **_FILE,
    },
    "flappy": _listed("--pixels --as-taught"),
    "inventory": {
        "--data": "A table of the demand in each period, or of invoice lines.",
        **_listed("--holding-cost --shortage-cost --order-cost --lead-time --costs"),
        "--capacity": "The max number of units in stock and on order.",
        **_listed("--backorders --unit --season"),
        "--column": "The column of demands or sales.",
        **_PRODUCTS,
        **_HISTORY,
    },
    "pricing": {
        "--data": "A table of past prices and sales, or of invoice lines.",
        **_listed("--stock --periods --prices --curve --salvage --price-column"),
        "--column": "The column of sales.",
        **_PRODUCTS,
        **_DATES,
        **_FILE,
    },
    "trading": {
        "--data": "A table of the prices of one asset.",
        **_listed("--fee --short"),
        "--column": "The column of prices.",
        **_HISTORY,
    },
    "delivery": {"--data": "A table of stops, or a TSPLIB, CVRPLIB or Solomon file.", **_DELIVERY},
    LOG: {
        **_listed("--state --action --reward --next-state --episode"),
        "--time": "The column that orders the steps of an episode.",
        **_listed("--terminated --truncated --propensity --bins"),
        "--split": "The column that marks each episode as train, validation or test.",
        **_FILE,
    },
    OTHER: {"--env-option": "", "--bins": "", **_WATCHING},
}

#: For ``predict``.
ANSWERS: Table = {
    "inventory": {
        "OBSERVATIONS": "A table of today's stock for each product. Default: write the whole policy.",
        "--data": "",
        "--column": "The column of sales in --data.",
        "--time": "The column of dates in --data.",
    },
    "pricing": {
        "OBSERVATIONS": "A table of periods_left and stock. Default: write the whole policy.",
        **_listed("--stock --periods"),
    },
    "trading": {
        "OBSERVATIONS": "A table of the latest prices. Default: write the whole policy.",
        "--position": "",
        "--env-option": "keep_wild=true accepts prices that look like errors.",
        "--column": "The column of prices.",
        **_DATES,
    },
    "delivery": {
        "OBSERVATIONS": "A table of stops. Default: the stops that the agent was trained with.",
        **_DELIVERY,
        **_listed("--method --polish --env-option"),
    },
}


def narrowed(scope: Scope, table: Table, environment: str | None, strict: bool = True) -> Scope:
    """Leave out the options of other environments.

    If not `strict`, they are only hidden: a user's own environment may take any of them.
    """
    own = table.get(environment or "", {})
    others = {name for options in table.values() for name in options} | set(flags(GraphReading))
    others -= own.keys()
    if table is ANSWERS:  # Any agent reads a table of observations.
        others -= {*_FILE, "OBSERVATIONS"}
    elif environment != LOG:
        others.discard("--env-option")
    if "--test-share" in own:  # A history is back-tested once, from start to end.
        others |= {"--episodes", "--max-steps"}
    if strict:
        return replace(
            scope, subject=environment or scope.subject, unused={*scope.unused, *others}, first=own
        )
    return replace(scope, hidden=others, first=own)


def for_named(scope: Scope, arguments: Sequence[str]) -> Scope:
    """Narrow a scope to the environment or the log that the first argument names."""
    name = arguments[0] if arguments else None
    if name is None or name in PROBLEMS:
        return narrowed(scope, PROBLEMS, name)
    from hoplearn.rl.logs.learning import is_log

    return narrowed(scope, PROBLEMS, LOG) if is_log(name) else narrowed(scope, PROBLEMS, OTHER, strict=False)


def for_saved(scope: Scope, arguments: Sequence[str], table: Table = PROBLEMS) -> Scope:
    """Narrow a scope to the environment of the saved agent that the first argument names."""
    from hoplearn.core.modelfile import is_model_file
    from hoplearn.describing import describe

    if not arguments or not is_model_file(arguments[0]):
        return narrowed(scope, table, None, strict=False)
    facts = describe(arguments[0])
    name = LOG if "state" in facts else facts.get("environment")
    name = str(name) if name in PROBLEMS else OTHER
    # These agents may also play in an environment that is not their own.
    return narrowed(scope, table, name, strict=table is ANSWERS or name not in (LOG, OTHER, "mdp"))
