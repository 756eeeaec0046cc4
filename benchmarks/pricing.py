"""Prices that are chosen on made-up sales, and then valued under the demand that made those sales."""

import itertools
from types import SimpleNamespace

import numpy as np
import pandas as pd
from scipy import special, stats

import hoplearn as hl
from hoplearn.apps.pricing.environment import Pricing
from hoplearn.apps.pricing.revenue import expected_revenue, revenues

PERIODS = 8
#: Relative demand at prices p from 6 to 20. The edge is a price from 9 to 16, and u is from 0 to 1.
SHAPES = {
    "exponential": lambda p, edge, u: np.exp((8 - p) / (4 + 6 * u)),
    "logistic": lambda p, edge, u: special.expit((edge - p) / (0.7 + 1.8 * u)),
    "cliff": lambda p, edge, u: np.where(p < edge, 1, 0.03 + 0.47 * u) * np.exp((8 - p) / 40),
    "plateau": lambda p, edge, u: np.interp(p, [6, edge - 2, edge + 2, 20], [1.3, 0.7, 0.68, 0.1]),
}
#: These had no part in choosing the shapes of the fit, or its constants.
OTHER_SHAPES = {
    "staircase": lambda p, edge, u: 0.65 ** np.floor((p - 6) / (2.5 + 2 * u)),
    "two kinds of buyer": lambda p, edge, u: (
        stats.norm.sf(p, 9, 1) + (0.2 + u / 3) * stats.norm.sf(p, edge + 3, 1.5)
    ),
    "concave to zero": lambda p, edge, u: np.maximum(1 - (p / (edge + 5)) ** (2 + 3 * u), 0),
    "power": lambda p, edge, u: (p / 8) ** -(1.2 + 2 * u),
    "flat": lambda p, edge, u: np.ones(len(p)),
    "bump": lambda p, edge, u: np.exp((8 - p) / 8) * (1 + 0.4 * np.exp(-((p - edge) ** 2) / 2)),
}


def demand_chances(noise, means, largest=400):
    """Return prices x demands. Baskets are no member of the family that hoplearn simulates."""
    counts, means = np.arange(largest), means[:, None]
    if noise == "Poisson":
        return stats.poisson.pmf(counts, means)
    if noise == "negative binomial":
        return stats.nbinom.pmf(counts, 4, 4 / (4 + means))
    basket = np.fft.rfft([0, 0.6, 0.3, 0, 0, 0, 0.1], largest)  # It holds 1.8 units on average.
    return np.fft.irfft(np.exp(means / 1.8 * (basket - 1))).clip(0)


def trial(name, many_prices, days, seed):
    """Return the share of the true optimum that is lost, and how the interval compares with the truth."""
    shape, random = (SHAPES | OTHER_SHAPES)[name], np.random.default_rng([seed, days, *name.encode()])
    edge, u, level = random.uniform(9, 16), random.random(), random.choice([2, 6, 15])
    noise, stock = (
        random.choice(["Poisson", "negative binomial", "baskets"]),
        level * random.choice([2, 4, 7]),
    )
    menu = np.arange(6, 20.01, 0.05).round(2) if many_prices else np.array([8.0, 10, 12, 15, 18])
    chances = demand_chances(noise, level * shape(menu, edge, u))
    asked, sales = random.integers(len(menu), size=days), np.zeros(days)
    for at, row in enumerate(chances):
        sales[asked == at] = random.choice(len(row), np.sum(asked == at), p=row / row.sum())
    try:
        env = Pricing(pd.DataFrame({"price": menu[asked], "sales": sales}), stock=stock, periods=PERIODS)
    except hl.InputError:
        return {"refused": True}
    chances = np.column_stack([chances[:, :stock], chances[:, stock:].sum(axis=1)])
    _, policy = expected_revenue(env, env.chances)
    earned, _ = expected_revenue(env, chances[np.searchsorted(menu, env.prices)], policy)
    best, _ = expected_revenue(SimpleNamespace(prices=menu, stock=stock, periods=PERIODS, salvage=0), chances)
    _, lower, upper = revenues(env, [policy])[0].scores().values()
    held, width = lower <= earned <= upper, (upper - lower) / earned
    return {"refused": False, "loss": 1 - earned / best, "held": float(held), "width": width}


def trials(seeds=range(100, 120)):
    designs = [(False, 60), (False, 365), (False, 5_000), (True, 60), (True, 365), (True, 50_000)]
    for name, (many, days), seed in itertools.product(SHAPES | OTHER_SHAPES, designs, seeds):
        facts = {"Shape": name, "Prices": "another each day" if many else "five", "Days": days}
        yield facts | trial(name, many, days, seed)


def summary(found):
    return {
        "Trials": len(found),
        "Refused": int(found["refused"].sum()),
        "Mean loss": f"{found['loss'].mean():.2%}",
        "Loss within 1%": f"{(found['loss'].dropna() <= 0.01).mean():.0%}",
        "Interval holds": f"{found['held'].mean():.0%}",
        "Its width": f"{found['width'].median():.1%}",
    }


def quality():
    found = pd.DataFrame(trials())
    for (prices, days), part in found.groupby(["Prices", "Days"], sort=False):
        yield {"Prices": prices, "Days": int(days), **summary(part)}
    for name, part in found.groupby("Shape", sort=False):
        ample = part.loc[part["Days"] >= 5_000, "loss"]
        losses = {"Mean loss, ample data": f"{ample.mean():.2%}", "Worst": f"{ample.max():.2%}"}
        yield {"Shape": name, **losses, "Interval holds, all trials": summary(part)["Interval holds"]}
