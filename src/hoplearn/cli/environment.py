"""The options that say which problem an agent or the solver works on."""

import csv
import dataclasses
import sys
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from cyclopts import Group, Parameter

from hoplearn.cli.reading import GraphReading
from hoplearn.cli.settings import parse_value, split_setting
from hoplearn.core.errors import InputError

_ANY, _MAZE = Group("Environment", sort_key=1), Group("Corridor, maze and mdp", sort_key=2)
_STOCK, _PRICING = Group("Inventory", sort_key=3), Group("Pricing", sort_key=4)
_TRADING, _DELIVERY = Group("Trading", sort_key=5), Group("Delivery", sort_key=6)
_Delivery = Annotated[str | None, Parameter(group=_DELIVERY)]


@dataclass(kw_only=True)
class _Shared:
    """
    Parameters
    ----------
    column
        The column of demands, sales or prices, by name or number.
    time
        The column of dates in a history.
    env_option
        NAME=VALUE: any other argument of the environment, such as is_slippery=false. May be repeated.
    capacity
        What a vehicle carries (default: the file's, or the saved agent's), or the most in stock and on order.
    start
        The first node or state (default: a random one), or the earliest time for vehicles to leave.
    depot
        The depot's id. Default: the stop called depot, or else the first.
    vehicles
        How many vehicles there are, or a table that lists them. Default: as many as are needed.
    shift
        The longest time from leaving the depot to being back, such as 8h.
    max_distance
        The longest distance of one route.
    service_time
        The time spent at each stop, such as 10min.
    speed
        Distance per hour. Default: 30 km/h for longitudes and latitudes.
    times
        Travel times in minutes: a matrix with ids, or a table of from, to and time.
    distances
        Distances in place of straight lines, in the same forms.
    id
        The column of the stops' names. Like the next seven, it is needed only if its name is unusual.
    x
        The column of x coordinates.
    y
        The column of y coordinates.
    longitude
        The column of longitudes.
    latitude
        The column of latitudes.
    capacity_column
        The column that says what a vehicle carries.
    window
        The column of time windows such as 09:00-12:00, or the two of their ends, such as from,until.
    service_column
        The column of service times.
    ignore
        A column to leave out, though it looks like a constraint. May be repeated.
    """

    column: Annotated[str | None, Parameter(group=_ANY)] = None
    time: Annotated[str | None, Parameter(group=_ANY)] = None
    env_option: Annotated[list[str] | None, Parameter(group=_ANY)] = None
    capacity: Annotated[float | None, Parameter(group=_ANY)] = None
    start: Annotated[str | None, Parameter(group=_ANY)] = None
    depot: _Delivery = None
    vehicles: _Delivery = None
    shift: _Delivery = None
    max_distance: Annotated[float | None, Parameter(group=_DELIVERY)] = None
    service_time: _Delivery = None
    speed: Annotated[float | None, Parameter(group=_DELIVERY)] = None
    times: _Delivery = None
    distances: _Delivery = None
    id: _Delivery = None
    x: _Delivery = None
    y: _Delivery = None
    longitude: _Delivery = None
    latitude: _Delivery = None
    capacity_column: _Delivery = None
    window: _Delivery = None
    service_column: _Delivery = None
    ignore: Annotated[list[str] | None, Parameter(group=_DELIVERY)] = None

    def _given(self) -> dict[str, Any]:
        given = dataclasses.asdict(self)
        for setting in given.pop("env_option") or []:
            name, text = split_setting(setting, "--env-option")
            given[name] = parse_value(text)
        return given


@Parameter(name="*", group=_DELIVERY)
@dataclass(kw_only=True)
class Search:
    """Options of a search for routes.

    Parameters
    ----------
    done
        The stops visited so far, such as A,B,depot,C. The plan goes on from the last one.
    now
        The time at which the plan starts, such as 10:30.
    iterations
        How long to search. Default: what suits the number of stops.
    time_limit
        Search for this many seconds instead. The routes then depend on the machine.
    """

    done: str | None = None
    now: str | None = None
    iterations: int | None = None
    time_limit: float | None = None

    def search_options(self) -> dict[str, Any]:
        """Return those that were given."""
        given = {one.name: getattr(self, one.name) for one in dataclasses.fields(Search)}
        if self.done is not None:
            given["done"] = next(csv.reader([self.done], skipinitialspace=True))
        return {name: value for name, value in given.items() if value is not None}


@Parameter(name="*", group=_DELIVERY)
@dataclass(kw_only=True)
class Planning(Search, _Shared):
    """Options for today's decision: routes, orders, a price or a position.

    Parameters
    ----------
    data
        Sales since the agent was trained, or a longer export. Orders follow them.
    method
        Whose routes to start from. Default: the cheapest, or with --no-polish the agent's.
    polish
        Whether to improve them by search. Default: yes.
    stock
        Units left to sell. With --periods, gives today's price.
    periods
        Periods left to sell them in, counting this one.
    position
        What you hold now. Default: what the agent would hold, had it traded through the file's prices.
    """

    data: Annotated[str | None, Parameter(name=("--data", "--sales"), group=_STOCK)] = None
    method: Literal["agent", "savings", "nearest"] | None = None
    polish: Annotated[bool | None, Parameter(negative="--no-polish")] = None
    stock: Annotated[int | None, Parameter(group=_PRICING)] = None
    periods: Annotated[int | None, Parameter(group=_PRICING)] = None
    position: Annotated[Literal["flat", "long", "short"] | None, Parameter(group=_TRADING)] = None

    def options(self, reading: GraphReading) -> dict[str, Any]:
        """Return the options that were given, with the columns of the table of travel times."""
        given = self._given() | self.search_options()
        given |= {"source": reading.source, "target": reading.target, "weight": reading.weight}
        return {name: value for name, value in given.items() if value is not None}


@Parameter(name="*")
@dataclass(kw_only=True)
class Problem(_Shared):
    """Options for an environment's constructor.

    Parameters
    ----------
    data
        The file behind a maze, mdp, inventory, pricing, trading or delivery problem.
    split
        The column that marks its latest rows as test, in place of --test-share.
    test_share
        The later share of a history to score on. Default: 0.25.
    pixels
        For flappy: observe small pictures of the game instead of its numbers.
    cells
        The corridor's length. Default: 6.
    goal
        A node or state that ends the episode. May be repeated.
    holding_cost
        For each unit left at the end of a period. Default: 1.
    shortage_cost
        For each unit of demand that is not met. Default: 10.
    order_cost
        For each order, whatever its size. Default: 20.
    lead_time
        Periods until an order arrives. Default: 1.
    backorders
        Unmet demand waits instead of being lost.
    unit
        The step between order sizes, such as the size of a case. Default: any whole number.
    season
        The length of the demand's cycle; 1 for none. Default: found in the history.
    period
        What sales are summed by. Costs and the lead time are per period. Default: a day, or the file's own.
    product_column
        The column of products. Repeat it to plan each combination, such as of a store and an item.
    product
        The only product to price or to order, of several.
    stock
        Units to sell. Default: 40.
    periods
        Periods to sell them in. Default: 20.
    prices
        The prices to choose from, such as 9.5,12,15. Default: the curve's, or up to 20 of the table's.
    curve
        Mean sales per period at each price, such as 10:8,15:5,20:2, instead of a table.
    price_column
        The column of prices in the table of sales.
    salvage
        The worth of an unsold unit. Default: 0.
    fee
        The share of a trade's value that it costs. Default: 0.001.
    short
        Allow short positions.
    """

    data: Annotated[str | None, Parameter(group=_ANY, allow_leading_hyphen=True)] = None
    split: Annotated[str | None, Parameter(group=_ANY)] = None
    test_share: Annotated[float | None, Parameter(group=_ANY)] = None
    pixels: Annotated[bool | None, Parameter(group=_ANY)] = None
    cells: Annotated[int | None, Parameter(group=_MAZE)] = None
    goal: Annotated[list[str] | None, Parameter(group=_MAZE)] = None
    holding_cost: Annotated[float | None, Parameter(group=_STOCK)] = None
    shortage_cost: Annotated[float | None, Parameter(group=_STOCK)] = None
    order_cost: Annotated[float | None, Parameter(group=_STOCK)] = None
    lead_time: Annotated[int | None, Parameter(group=_STOCK)] = None
    backorders: Annotated[bool | None, Parameter(group=_STOCK)] = None
    unit: Annotated[float | None, Parameter(group=_STOCK)] = None
    season: Annotated[int | None, Parameter(group=_STOCK)] = None
    period: Annotated[Literal["hour", "day", "week", "month"] | None, Parameter(group=_ANY)] = None
    product_column: Annotated[list[str] | None, Parameter(group=_ANY)] = None
    product: Annotated[str | None, Parameter(group=_ANY)] = None
    stock: Annotated[int | None, Parameter(group=_PRICING)] = None
    periods: Annotated[int | None, Parameter(group=_PRICING)] = None
    prices: Annotated[str | None, Parameter(group=_PRICING)] = None
    curve: Annotated[str | None, Parameter(group=_PRICING)] = None
    price_column: Annotated[str | None, Parameter(group=_PRICING)] = None
    salvage: Annotated[float | None, Parameter(group=_PRICING)] = None
    fee: Annotated[float | None, Parameter(group=_TRADING)] = None
    short: Annotated[bool | None, Parameter(group=_TRADING)] = None

    def options(self, env: str | None, reading: GraphReading, has_file: bool = False) -> dict[str, Any]:
        """Return the options that were given, with those for reading the file if there is one."""
        if env is not None and ":" in env and "" not in sys.path:
            sys.path.append("")  # A user's package may lie in the working folder.
        given = self._given()
        try:
            if self.prices is not None:
                given["prices"] = [float(price) for price in self.prices.split(",")]
            if self.curve is not None:
                points = [point.split(":") for point in self.curve.split(",")]
                given["curve"] = {float(price): float(sales) for price, sales in points}
        except ValueError:
            raise InputError("Write --prices as 9.5,12,15 and --curve as 10:8,15:5,20:2.") from None
        if self.data is not None or has_file:
            given |= reading.graph_options()
            given.pop("assume_header", None)
        return {name: value for name, value in given.items() if value is not None}
