"""The two rules that planners use, tuned on the past: a base stock from recent quantiles, and (s, S)."""

import itertools
from typing import NamedTuple

import numpy as np
import pandas as pd

from hoplearn.apps.inventory.costs import Terms
from hoplearn.apps.inventory.simulation import OUTCOMES, Orders, play, play_into
from hoplearn.core.compiled import lean_kernel

# A rule's settings are chosen on at most this many products, which share them.
_MAX_TUNED_PRODUCTS = 40
_RECENT_PERIODS = (84, 56, 28, 364)
# An order cost or lost sales move the best quantile, as another holding cost would.
_HOLDING_FACTORS = (1, 0.2, 0.5, 2, 4, 8)
_TUNINGS, _MAX_PAST = 6, 1_000
# The periods that s and S may be tuned on. Few must be clearly cheaper, as they often win by luck.
_PAIR_WINDOWS = {_MAX_PAST: 1, 182: 1.02, 56: 1.04}
_COARSE_PAIRS = np.array([*itertools.combinations_with_replacement(range(-1, 9), 2)], float)
_NEARBY_PAIRS = np.array([*itertools.product((0, -1, 1, -2, 2), repeat=2)], float)


class Product(NamedTuple):
    """A product's terms, and its demands from its first sale on, with the day of the cycle of each."""

    demands: np.ndarray
    days: np.ndarray
    terms: Terms


class Rules(NamedTuple):
    """The baselines, with the settings that were cheapest in the later half of the periods before `cut`.

    The demands of all products end together, `n_scored` periods after the cut.
    """

    products: list[Product]
    cut: int
    n_scored: int

    def base_stock(self) -> tuple[str, list[Orders]]:
        """Order up to a quantile of recent demand over the lead time and a period: from this day, or any."""
        has_cycle, pasts = any(one.days.any() for one in self.products), self._pasts()
        settings = itertools.product(_RECENT_PERIODS, _HOLDING_FACTORS, {False, has_cycle})
        window, factor, by_day = best = min(
            settings, key=lambda setting: sum(self._cost(_base_stock(past, *setting), past) for past in pasts)
        )
        ratios = sorted({_critical_ratio(one.terms, factor) for one in self.products})
        quantile = " to ".join(dict.fromkeys(f"{ratio:.0%}" for ratio in (ratios[0], ratios[-1])))
        name = f"base-stock rule, {quantile} quantile of {window} periods{' by day' * by_day}"
        return name, [_base_stock(one, *best) for one in self.products]

    def reorder_point(self) -> tuple[str, list[Orders]]:
        """At s or below, order up to S (Scarf, 1960), with the pair that was cheapest lately."""

        def cost(window: int) -> float:
            return sum(self._cost(_retuned(past, self.cut // 2, window), past) for past in self._pasts())

        window = min(_PAIR_WINDOWS, key=lambda window: _PAIR_WINDOWS[window] * cost(window))
        return "(s, S) rule", [_retuned(one, self.n_scored, window) for one in self.products]

    def _pasts(self) -> list[Product]:
        """Return an even sample of the products, up to the cut."""
        before = slice(-self.n_scored - 2 * _MAX_PAST, -self.n_scored)
        pasts = [Product(demands[before], days[before], terms) for demands, days, terms in self.products]
        pasts = sorted((past for past in pasts if past.demands.any()), key=lambda past: -past.demands.sum())
        stride = len(pasts) // _MAX_TUNED_PRODUCTS + 1
        return pasts[stride // 2 :: stride]

    def _cost(self, table: Orders, past: Product) -> float:
        later = slice(-(self.cut // 2), None)
        outcomes = play(Orders(*(part[later] for part in table)), past.demands[later], 0.0, past.terms)
        return outcomes[:, OUTCOMES.index("cost")].sum()


def _critical_ratio(terms: Terms, factor: float) -> float:
    return round(terms.shortage_cost / (terms.shortage_cost + terms.holding_cost * factor + 1e-12), 2)


def _base_stock(product: Product, window: int, factor: float, by_day: bool) -> Orders:
    periods, days = product.terms.lead_time + 1, product.days * by_day
    sold, n_totals = np.append(0, product.demands.cumsum()), max(window // (days.max(initial=0) + 1), 3)
    levels = periods * sold[:-1] / np.maximum(np.arange(len(days)), 1)  # Until there is a total.
    for day in np.unique(days):
        now = np.flatnonzero(days == day)
        starts = now[now + periods < len(sold)]
        totals = pd.Series(sold[starts + periods] - sold[starts]).rolling(n_totals, min_periods=1)
        quantiles = totals.quantile(_critical_ratio(product.terms, factor)).to_numpy()
        latest = np.searchsorted(starts + periods, now, "right") - 1
        levels[now[latest >= 0]] = quantiles[latest[latest >= 0]]
    return Orders.up_to(levels, levels)


def _retuned(product: Product, n_periods: int, window: int) -> Orders:
    """Tune the pair several times in the last periods, and more often while a product is new."""
    demands, _, terms = product
    first, pairs = max(len(demands) - n_periods, 1), np.zeros((2, len(demands)))
    while first < len(demands):
        pairs[:, first:] = _best_pair(demands[max(first - window, 0) : first], terms)[:, None]
        first += min(first, max(n_periods // _TUNINGS, 28))
    return Orders.up_to(*pairs)


def _best_pair(demands: np.ndarray, terms: Terms) -> np.ndarray:
    """Return the cheapest s and S for some demands, from a grid that narrows around the best pair."""
    periods, mean = terms.lead_time + 1, demands.mean()
    batch = min(np.sqrt(2 * terms.order_cost * mean / max(terms.holding_cost, 1e-9)), 365 * mean)
    step = min(periods * mean + 3 * np.sqrt(periods) * demands.std() + batch + terms.unit, terms.capacity) / 8
    pairs, demands = step * _COARSE_PAIRS, demands.copy()
    outcomes = np.empty((len(demands), len(OUTCOMES)))
    for _ in range(4):
        costs = np.zeros(len(pairs))
        _add_costs(Orders.up_to(*pairs.T), demands, periods * mean, terms, outcomes, costs)
        best, step = pairs[costs.argmin()], step / 2.5
        pairs = best + step * _NEARBY_PAIRS
    return best


@lean_kernel
def _add_costs(
    rules: Orders, demands: np.ndarray, stock: float, terms: Terms, outcomes: np.ndarray, costs: np.ndarray
) -> None:
    for at in range(len(costs)):
        one = Orders(rules.orders[at : at + 1], rules.lowest[at : at + 1], rules.step[at : at + 1])
        costs[at] = play_into(one, demands, stock, terms, outcomes)
