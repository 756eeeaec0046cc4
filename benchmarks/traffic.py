"""Traffic forecasts, beside boosted trees with neighbours' readings."""

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor

import hoplearn as hl
from benchmarks.harness import DATA, SCRATCH, command, timed, timing
from hoplearn.charts.saving import save_chart
from hoplearn.charts.traffic import report_chart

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


def against_trees():
    hl.TrafficForecaster(epochs=1).fit(*made_up(1, 5))
    speeds, roads = hl.read_series(SPEEDS), hl.read_graph(ROADS)
    peer_seconds, error = timed(lambda: boosted_trees(speeds.to_numpy(), roads.adjacency.toarray()))
    for what, epochs in (("one epoch", 1), ("default", None)):
        model = hl.TrafficForecaster(epochs=epochs, random_state=0)
        seconds, report = timed(
            lambda one=model: hl.evaluate(one.fit(speeds[: int(0.8 * len(speeds))], roads), speeds)
        )
        row = timing(f"Los-loop: fit and score, {what}", seconds, "scikit-learn boosted trees", peer_seconds)
        yield row | {"RMSE": report.metrics["rmse"], "Peer's RMSE": error}
    return model


def speed():
    model = yield from against_trees()
    seconds, speeds = timed(lambda: hl.read_series(SPEEDS), 2)
    scoring, report = timed(lambda: hl.evaluate(model, speeds))
    yield timing("Los-loop: read", seconds)
    yield timing("Los-loop: forecast from 402 times, and score", scoring)
    path, (counts, ring) = SCRATCH / "traffic.hop", made_up()
    counts.stack().rename_axis(["time", "sensor"]).rename("count").to_frame().to_parquet(
        SCRATCH / "counts.parquet"
    )
    for what, (work, repeat) in {
        "Los-loop: one forecast": (lambda: model.predict(speeds[-WINDOW:]), 20),
        "Los-loop: save": (lambda: model.save(path), 1),
        "Los-loop: load": (lambda: hl.load(path), 1),
        "Los-loop: plot": (lambda: save_chart(report_chart(model, report), SCRATCH / "traffic.png"), 1),
        "2.4 million made-up counts: read a long Parquet table": (
            lambda: hl.read_series(SCRATCH / "counts.parquet"),
            1,
        ),
        "2.4 million made-up counts: fit": (
            lambda: hl.TrafficForecaster(random_state=0).fit(counts, ring),
            1,
        ),
    }.items():
        yield timing(what, timed(work, repeat)[0])
    for what, arguments in {
        "Los-loop: train traffic (three fits)": ("train", "traffic", SPEEDS, "--graph", ROADS, "-o", path),
        "Los-loop: predict": ("predict", path, SPEEDS, "-o", "traffic.csv"),
    }.items():
        finished = command(*arguments)
        yield {"Command": what, "Seconds": finished.seconds, "MB": finished.megabytes}
