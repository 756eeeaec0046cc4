import numpy as np
import pandas as pd

import hoplearn as hl

DAYS = pd.date_range("2024-01-01", periods=160)
DEMAND = pd.Series(np.random.default_rng(0).poisson(np.where(DAYS.day_of_week >= 5, 5, 1)), DAYS, name="sold")
PRICES = 100 * np.exp(np.random.default_rng(0).normal(0, 0.01, 160).cumsum())


def make(env, **options):
    return hl.QLearning(random_state=0).fit(env, 20_000, **options)


def ask(agent):
    """Score it on the part of its history that was held out, or on fresh episodes."""
    return np.array([*hl.evaluate(agent).metrics.values(), *np.nan_to_num(agent.q_table_).max(axis=1)[:20]])


MODELS = {
    "q-learning-inventory": (lambda: make("inventory", data=DEMAND, capacity=10), ask),
    "q-learning-pricing": (lambda: make("pricing", curve={10: 2, 15: 1}, stock=6, periods=4), ask),
    "q-learning-trading": (lambda: make("trading", data=PRICES, short=True), ask),
}
