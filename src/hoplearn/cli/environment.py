"""The options that say which problem an agent or the solver works on."""

import csv
import dataclasses
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from hoplearn.cli.options import Column, Columns, File
from hoplearn.cli.reading import GraphReading
from hoplearn.cli.settings import allow_local_imports, parse_value, refuse, split_setting
from hoplearn.core.errors import InputError


@dataclass(kw_only=True)
class _Shared:
    """Options that mean one thing for each environment are described in `hoplearn.cli.scopes`.

    Parameters
    ----------
    env_option
        Set any argument of the environment, such as is_slippery=false for FrozenLake-v1. May be
        repeated.
    depot
        The depot's id. Default: the stop called depot, or else the first.
    vehicles
        The number of vehicles, or a table that lists them. Default: as many as are needed.
    shift
        The max duration of a route, such as 8h.
    max_distance
        The max length of a route.
    service_time
        The time spent at each stop, such as 10min.
    speed
        Distance per hour. Default: 30 km/h for longitudes and latitudes.
    times
        Travel times in minutes: a matrix with ids, or a table of from, to and time.
    distances
        Road distances, in the same forms as --times. Default: straight lines.
    id
        The column of the stops' ids.
    x
        The column of x coordinates.
    y
        The column of y coordinates.
    longitude
        The column of longitudes.
    latitude
        The column of latitudes.
    capacity_column
        The column of the vehicles' capacity.
    window
        The column of time windows such as 09:00-12:00, or two columns, such as from,until.
    service_column
        The column of service times.
    ignore
        A column to ignore, even though it looks like a constraint. May be repeated.
    """

    column: Column = None
    time: Column = None
    env_option: Annotated[list[str] | None, Parameter(metavar="NAME=VALUE")] = None
    capacity: float | None = None
    start: str | None = None
    depot: Annotated[str | None, Parameter(metavar="ID")] = None
    vehicles: Annotated[str | None, Parameter(metavar="N|FILE")] = None
    shift: Annotated[str | None, Parameter(metavar="DURATION")] = None
    max_distance: float | None = None
    service_time: Annotated[str | None, Parameter(metavar="DURATION")] = None
    speed: float | None = None
    times: File = None
    distances: File = None
    id: Column = None
    x: Column = None
    y: Column = None
    longitude: Column = None
    latitude: Column = None
    capacity_column: Column = None
    window: Column = None
    service_column: Column = None
    ignore: Columns = None

    def _given(self) -> dict[str, Any]:
        given = dataclasses.asdict(self)
        for setting in given.pop("env_option") or []:
            name, text = split_setting(setting, "--env-option")
            given[name] = parse_value(text)
        return given


@Parameter(name="*")
@dataclass(kw_only=True)
class Search:
    """Options of a search for routes.

    Parameters
    ----------
    done
        The stops visited so far, such as A,B,depot,C. The plan continues from the last one.
    now
        With --done: the current time, such as 10:30.
    iterations
        The number of search iterations. Default: it depends on the number of stops.
    time_limit
        Search for this long. The routes then depend on the machine's speed.
    """

    done: Annotated[str | None, Parameter(metavar="STOPS")] = None
    now: Annotated[str | None, Parameter(metavar="TIME")] = None
    iterations: int | None = None
    time_limit: Annotated[float | None, Parameter(metavar="SECONDS")] = None

    def search_options(self) -> dict[str, Any]:
        """Return those that were given."""
        given = {one.name: getattr(self, one.name) for one in dataclasses.fields(Search)}
        if self.done is not None:
            given["done"] = next(csv.reader([self.done], skipinitialspace=True))
        return {name: value for name, value in given.items() if value is not None}


@Parameter(name="*")
@dataclass(kw_only=True)
class Planning(Search, _Shared):
    """Options for today's decision: routes, orders, a price or a position.

    Parameters
    ----------
    data
        Newer sales, to update the forecast before ordering. They may overlap the training data.
    method
        The method that builds the first routes. Default: the best, or agent with --no-polish.
    polish
        Whether to improve the routes by local search. Default: yes.
    stock
        The number of units left to sell. With --periods, this gives today's price.
    periods
        The number of periods left, including this one.
    position
        Your current position. Default: the position that the agent reaches by trading on the file's prices.
    """

    data: Annotated[str | None, Parameter(name=("--data", "--sales"), metavar="FILE")] = None
    method: Literal["agent", "savings", "nearest"] | None = None
    polish: Annotated[bool | None, Parameter(negative="--no-polish")] = None
    stock: int | None = None
    periods: int | None = None
    position: Literal["flat", "long", "short"] | None = None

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
    split
        The column that marks the latest rows as test, instead of --test-share.
    test_share
        The fraction of the periods, at the end, to hold out for testing. Default: 0.25.
    pixels
        Learn from small images of the game, instead of positions and speeds.
    cells
        The length of the corridor. Default: 6.
    holding_cost
        The cost per unit left at the end of a period. Default: 1.
    shortage_cost
        The cost per unit of unmet demand. Default: 10.
    order_cost
        The fixed cost per order. Default: 20.
    lead_time
        The number of periods until an order arrives. Default: 1.
    costs
        A table with each product's own costs, lead time and limits.
    backorders
        Fill unmet demand later. By default it is lost.
    unit
        Order in multiples of this quantity, such as the size of a case.
    season
        The number of periods in the demand's cycle, such as 7, or 1 for no cycle. Default: detected.
    period
        Sum the sales by this period. Other options count in the same periods. Default: day, or the file's
        own period.
    product_column
        The column of products. Repeat it to combine columns, such as store and item.
    product
        Use only this product, if the table has several.
    stock
        The number of units to sell. Default: 40.
    periods
        The number of periods to sell them in. Default: 20.
    prices
        The prices to choose from, such as 9.5,12,15. Default: those of --curve, or up to 20 from --data.
    curve
        Mean sales per period at each price, such as 10:8,15:5,20:2, instead of --data.
    price_column
        The column of prices.
    salvage
        The value of each unit that is unsold at the end. Default: 0.
    fee
        The transaction cost, as a fraction of a trade's value. Default: 0.001.
    short
        Allow short positions.
    """

    data: Annotated[str | None, Parameter(allow_leading_hyphen=True, metavar="FILE")] = None
    split: Column = None
    test_share: float | None = None
    pixels: bool | None = None
    cells: int | None = None
    goal: list[str] | None = None
    holding_cost: float | None = None
    shortage_cost: float | None = None
    order_cost: float | None = None
    lead_time: int | None = None
    costs: str | None = None
    backorders: bool | None = None
    unit: float | None = None
    season: int | None = None
    period: Literal["hour", "day", "week", "month"] | None = None
    product_column: Columns = None
    product: str | None = None
    stock: int | None = None
    periods: int | None = None
    prices: str | None = None
    curve: str | None = None
    price_column: Column = None
    salvage: float | None = None
    fee: float | None = None
    short: bool | None = None

    def options(self, env: str | None, reading: GraphReading, has_file: bool = False) -> dict[str, Any]:
        """Return the options that were given, with those for reading the file if there is one."""
        if env is not None and ":" in env:
            allow_local_imports()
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
            given = {**reading.graph_options(), **given}
            given.pop("assume_header", None)
        else:
            refuse(vars(reading), "a command that reads no data file")
        return {name: value for name, value in given.items() if value is not None}
