"""The two rules that planners use, tuned on the past: a base stock from recent quantiles, and (s, S)."""

import itertools
from typing import NamedTuple

import numpy as np
import pandas as pd

from hoplearn.apps.inventory.problem import Terms
from hoplearn.apps.inventory.simulation import OUTCOMES, Orders, play, play_into
from hoplearn.core.compiled import lean_kernel

# A rule's settings are chosen on at most this many products, which share them.
_MAX_TUNED_PRODUCTS = 40
_RECENT_PERIODS = (84, 56, 28, 364)
_TUNINGS, _MAX_PAST = 6, 1_000
# The periods that s and S may be tuned on. Few must be clearly cheaper, as they often win by luck.
_PAIR_WINDOWS = {_MAX_PAST: 1, 182: 1.02, 56: 1.04}
_COARSE_PAIRS = np.array([*itertools.combinations_with_replacement(range(-1, 9), 2)], float)
_NEARBY_PAIRS = np.array([*itertools.product((0, -1, 1, -2, 2), repeat=2)], float)


class Rules(NamedTuple):
    """The baselines, with the settings that were cheapest in the later half of the periods before `cut`.

    Attributes
    ----------
    demands
        For each product, from its first sale to the end of the back-test. They all end in the same period.
    days
        The day of the cycle in each period.
    """

    demands: list[np.ndarray]
    days: np.ndarray
    cut: int
    terms: Terms

    def base_stock(self) -> tuple[str, list[Orders]]:
        """Order up to a quantile of recent demand over the lead time and a period: from this day, or any."""
        holding, shortage, *_ = self.terms
        ratios = [
            round(shortage / (shortage + holding * times + 1e-12), 2) for times in (1, 0.2, 0.5, 2, 4, 8)
        ]
        settings = itertools.product(_RECENT_PERIODS, dict.fromkeys(ratios), {False, bool(self.days.any())})

        def cost(setting: tuple[int, float, bool]) -> float:
            return sum(
                self._cost(self._base_stock(past, days, *setting), past) for past, days in self._pasts()
            )

        window, ratio, by_day = best = min(settings, key=cost)
        name = f"base-stock rule, {ratio:.0%} quantile of {window} periods{' by day' * by_day}"
        return name, [
            self._base_stock(one, self.days[len(self.days) - len(one) :], *best) for one in self.demands
        ]

    def reorder_point(self) -> tuple[str, list[Orders]]:
        """At s or below, order up to S (Scarf, 1960), with the pair that was cheapest lately."""

        def cost(window: int) -> float:
            return sum(
                self._cost(self._retuned(past, self.cut // 2, window), past) for past, _ in self._pasts()
            )

        window = min(_PAIR_WINDOWS, key=lambda window: _PAIR_WINDOWS[window] * cost(window))
        return "(s, S) rule", [self._retuned(one, len(self.days) - self.cut, window) for one in self.demands]

    def _pasts(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Return the demands and days before the cut, for an even sample of the products."""
        pasts = [one[: max(len(one) - len(self.days) + self.cut, 0)] for one in self.demands]
        pasts = sorted((past[-2 * _MAX_PAST :] for past in pasts if past.any()), key=np.sum, reverse=True)
        stride = len(pasts) // _MAX_TUNED_PRODUCTS + 1
        return [(past, self.days[self.cut - len(past) : self.cut]) for past in pasts[stride // 2 :: stride]]

    def _cost(self, table: Orders, demands: np.ndarray) -> float:
        later = slice(max(len(demands) - self.cut // 2, 0), None)
        return play(Orders(*(part[later] for part in table)), demands[later], 0.0, self.terms)[:, 0].sum()

    def _base_stock(
        self, demands: np.ndarray, days: np.ndarray, window: int, ratio: float, by_day: bool
    ) -> Orders:
        periods, days, sold = self.terms.lead_time + 1, days * by_day, np.append(0, demands.cumsum())
        levels = periods * sold[:-1] / np.maximum(np.arange(len(demands)), 1)  # Until there is a total.
        for day in np.unique(days):
            now = np.flatnonzero(days == day)
            starts = now[now + periods < len(sold)]
            totals = pd.Series(sold[starts + periods] - sold[starts])
            quantiles = totals.rolling(max(window // (days.max() + 1), 3), 1).quantile(ratio).to_numpy()
            latest = np.searchsorted(starts + periods, now, "right") - 1
            levels[now[latest >= 0]] = quantiles[latest[latest >= 0]]
        return Orders.up_to(levels, levels)

    def _retuned(self, demands: np.ndarray, n_periods: int, window: int) -> Orders:
        """Tune the pair several times in the last periods, and more often while a product is new."""
        first, pairs = max(len(demands) - n_periods, 1), np.zeros((2, len(demands)))
        while first < len(demands):
            pairs[:, first:] = _best_pair(demands[max(first - window, 0) : first], self.terms)[:, None]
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
