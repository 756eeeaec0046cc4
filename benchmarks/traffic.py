"""Traffic forecasts, beside boosted trees with neighbours' readings."""

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor

import hoplearn as hl
from benchmarks.harness import DATA, SCRATCH, command_row, timed, timing

SPEEDS, ROADS = DATA / "los-loop/los_speed.csv", DATA / "los-loop/los_adj.csv"
WINDOW = 12


def made_up(days=28, sensors=300):
    """Five-minute counts on a ring road: rush hours, quiet weekends, surges that travel, and 3% gaps."""
    random, times = np.random.default_rng(0), pd.date_range("2024-01-01", periods=288 * days, freq="5min")
    hours = (times.hour + times.minute / 60).to_numpy()[:, None]
    peaks = sum(random.random(sensors) * np.exp(-(((hours - hour) / 1.5) ** 2)) for hour in (8, 17))
    usual = 0.1 + np.sin(np.pi * hours / 24) ** 2 + 2 * peaks * (times.dayofweek < 5)[:, None]
    surges = random.normal(size=usual.shape) * 0.06
    for step in range(1, len(surges)):
        surges[step] += 0.5 * surges[step - 1] + 0.47 * np.roll(surges[step - 1], 1)
    counts = random.poisson(usual * np.exp(surges) * random.lognormal(4.5, 0.6, sensors))
    return pd.DataFrame(counts, times).mask(random.random(usual.shape) < 0.03), np.roll(
        np.eye(sensors), 1, axis=1
    )


def boosted_trees(values, adjacency, horizon=3):
    """One model per step, on a sensor's window, its neighbours' mean window and the time; return the RMSE."""
    around = values @ (adjacency / adjacency.sum(axis=1, keepdims=True)).T
    origins = np.arange(WINDOW - 1, len(values) - horizon)
    past = origins[:, None] - np.arange(WINDOW)
    clock = np.broadcast_to((origins % 288)[:, None, None], (len(origins), 1, values.shape[1]))
    features = np.concatenate([values[past], around[past], clock], axis=1).transpose(0, 2, 1)
    cut, errors = int(0.8 * len(values)), []
    train, test = origins + horizon < cut, origins + 1 >= cut
    for step in range(1, horizon + 1):
        change = values[origins + step] - values[origins]
        trees = HistGradientBoostingRegressor(max_iter=300, random_state=0)
        trees.fit(np.vstack(features[train]), change[train].ravel())
        errors.append(trees.predict(np.vstack(features[test])) - change[test].ravel())
    return float(np.sqrt(np.mean(np.square(errors))))


def quality():
    los_loop = hl.read_series(SPEEDS), hl.read_graph(ROADS)
    for name, data, horizon in (
        ("Los-loop", los_loop, 3),
        ("Los-loop", los_loop, 12),
        ("Daily restaurant demand, no graph", (hl.read_series(DATA / "yaz-demand/yaz_target.csv"),), 7),
        ("Made-up counts", made_up(21, 50), 12),
    ):
        report = hl.evaluate(hl.TrafficForecaster(horizon, random_state=0), *data)
        found = {"hoplearn": report.metrics, "without the graph": report.metrics} | report.parts
        found |= dict(zip(("last value", "a cycle earlier", "ridge"), report.baselines.values(), strict=True))
        for steps, metric in (
            (f"1 to {horizon} pooled", "rmse"),
            (f"{horizon} alone", f"rmse_at_step_{horizon}"),
        ):
            errors = {part: scores[metric] for part, scores in found.items()}
            yield {
                "RMSE": name,
                "Steps": steps,
                **errors,
                "90% interval held": report.details["interval"]["held"],
            }


def speed():
    hl.TrafficForecaster(epochs=1).fit(*made_up(1, 5))
    speeds, roads = hl.read_series(SPEEDS), hl.read_graph(ROADS)
    peer_seconds, error = timed(lambda: boosted_trees(speeds.to_numpy(), roads.adjacency.toarray()), 2)
    model, past = hl.TrafficForecaster(random_state=0), speeds[: int(0.8 * len(speeds))]
    seconds, report = timed(lambda: hl.evaluate(model.fit(past, roads), speeds), 2)
    row = timing("Los-loop: fit and score", seconds, "scikit-learn boosted trees", peer_seconds)
    yield row | {"RMSE": report.metrics["rmse"], "Peer's RMSE": error}


def commands():
    for days, sensors in ((7, 100), (28, 250)):
        counts, ring = made_up(days, sensors)
        counts.add_prefix("s").to_csv(SCRATCH / "counts.csv", index_label="time")
        np.savetxt(SCRATCH / "ring.csv", ring, "%d", ",")
        inputs = "counts.csv", "--graph", "ring.csv"
        yield command_row(
            f"train traffic, {counts.size:,} counts", "train", "traffic", *inputs, "-o", "traffic.hop"
        )
        yield command_row("predict", "predict", "traffic.hop", "counts.csv", "-o", "traffic.csv")
