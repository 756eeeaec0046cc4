from dataclasses import replace

import numpy as np
import pandas as pd

import hoplearn as hl
from tests.contract.case import Case


def log(rows=600):
    """So few kinds of round that each recurs many times."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"timestamp": pd.date_range("2024-01-13", periods=rows, freq="h", tz="UTC")})
    frame["device"], frame["visits"] = random.choice(["phone", "desk"], rows), random.integers(3, size=rows)
    frame["ad"] = random.choice(["hats", "shoes", "socks"], rows)
    suits = frame["ad"] == frame["device"].map({"phone": "shoes", "desk": "hats"})
    return frame.assign(click=1 * (random.random(rows) < 0.1 + 0.5 * suits))


def scramble(data, rows):
    rewards = data.log.rewards.copy()
    rewards[rows] = 1 - rewards[rows]
    return replace(data, log=replace(data.log, rewards=rewards))


def answers(bandit):
    return np.array([bandit.scores({"device": one, "visits": 1}).sort_index() for one in ("phone", "desk")])


CASES = {
    "bandit": Case(
        task="bandit",
        tables={"log.csv": log()},
        model=lambda: hl.LinUCB(random_state=0),
        read=lambda: ((hl.read_log("log.csv"),), {}),
        train=["log.csv"],
        evaluate=["log.csv"],
        answers=answers,
        scramble=scramble,
        near_copies=[
            lambda rows: rows[::7],
            lambda rows: rows.drop(columns="timestamp")[30:],
            lambda rows: rows.assign(timestamp=rows["timestamp"].dt.tz_convert("-08:00"))[::3],
            lambda rows: rows.assign(device=rows["device"].str.upper()),
        ],
    )
}
