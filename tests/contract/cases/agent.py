"""Agents that learn from a history. Those on simulators are in tests/contract/test_simulators.py."""

from dataclasses import replace

import numpy as np
import pandas as pd

import hoplearn as hl
from tests.contract.case import Case

RANDOM, DAYS = np.random.default_rng(0), pd.date_range("2023-01-01", periods=400)


def scramble(data, rows):
    values = data.history.values.copy()
    values[rows] = 2 * values[rows[::-1]]
    env = type(data.env)(pd.Series(values, DAYS))
    return replace(data, env=env, history=env.history)


def case(env, column, values):
    return Case(
        task="agent",
        tables={"history.csv": pd.DataFrame({"date": DAYS, column: values})},
        model=lambda: hl.QLearning(random_state=0),
        read=lambda: ((env,), {"data": "history.csv"}),
        train=[env, "--data", "history.csv"],
        evaluate=["history.csv"],
        answers=lambda agent: agent.q_table_,
        scramble=scramble,
        near_copies=[
            lambda rows: rows.assign(date=rows["date"].dt.strftime("%Y%m%d"))[::-1],
            lambda rows: rows.assign(**{column: 100 * rows[column]})[30:],
            lambda rows: rows[[column]][50:250],
        ],
    )


CASES = {
    "inventory": case("inventory", "demand", RANDOM.poisson(0.5, 400)),
    "trading": case("trading", "close", (50 * np.exp(RANDOM.normal(0, 0.01, 400).cumsum())).round(2)),
}
