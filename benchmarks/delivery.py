"""Delivery routes beside published optima and the classic rules."""

import time

import joblib
import numpy as np
import pandas as pd

import hoplearn as hl
from benchmarks.harness import DATA, SCRATCH, command, timed, timing
from hoplearn.apps.delivery.features import Column
from hoplearn.apps.delivery.observer import drive
from hoplearn.apps.delivery.planning import Routes, construct
from hoplearn.apps.delivery.reading import read_stops

OPTIMA = {
    "cvrplib/A-n32-k5.vrp": 784,
    "cvrplib/P-n16-k8.vrp": 450,
    "tsplib/berlin52.tsp": 7_542,
    "tsplib/eil51.tsp": 426,
    "tsplib/kroA100.tsp": 21_282,
}
# Training never sees a file's map, so every tour of 50 stops or more gives the same agent.
TRAINED = list(OPTIMA)[:3]


def town(count, seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(1_000 * random.random((count, 2)), columns=["x", "y"])
    return frame.assign(demand=[0, *random.integers(1, 25, count - 1)])


def tree_rule(graphs, masks):
    """With no network: go where the spanning trees most often start, and to the depot only if forced."""
    votes = graphs[:, :, Column.FIRST_SHARE] - (np.arange(masks.shape[1]) == 0)
    return np.where(masks, votes, -np.inf).argmax(axis=1)


def saved(name):
    return SCRATCH / f"{name.split('/')[-1]}-0.hop"


def train(name):
    """Save the agent of a default training on one file, and return the CPU seconds."""
    start = time.process_time()
    hl.DQN(random_state=0).fit("delivery", data=DATA / name).save(saved(name))
    return time.process_time() - start


def quality():
    seconds = joblib.Parallel(-1, batch_size=1)(joblib.delayed(train)(name) for name in TRAINED)
    yield from (
        {"Trained for": name, "CPU seconds": spent} for name, spent in zip(TRAINED, seconds, strict=True)
    )
    yield from published()
    yield from unseen()


def published():
    """Agents that `quality` saved, on the library files."""
    for name, optimum in OPTIMA.items():
        agent, stops = hl.load(saved(name if name in TRAINED else TRAINED[-1])), read_stops(DATA / name)
        report = hl.evaluate(agent, data=DATA / name)
        costs = {"Greedy agent": report.metrics, "Polished": report.parts["polished"]}
        costs |= {rule.capitalize(): report.baselines[rule] for rule in ("savings", "nearest neighbour")}
        costs["Tree rule"] = {"cost": Routes(stops, drive(tree_rule, stops)).cost}
        gaps = {label: f"{scores['cost'] / optimum - 1:.1%}" for label, scores in costs.items()}
        yield {"Above the optimum": name.split("/")[1], **gaps}


def unseen():
    """Agents that `quality` saved, on random towns of other sizes."""
    for file, capacity in (("berlin52.tsp", np.inf), ("A-n32-k5.vrp", 100)):
        agent = hl.load(saved(file))
        for count, towns in ((50, 30), (200, 6), (1_000, 1)):
            ratios = []
            for seed in range(towns):
                stops = read_stops(town(count, seed), capacity)
                ours, ruled = construct(agent, stops, "agent"), Routes(stops, drive(tree_rule, stops))
                costs = [ours.cost, ours.polished().cost, ruled.cost, construct(agent, stops, "nearest").cost]
                ratios.append(np.divide(costs, construct(agent, stops, "savings").cost))
            names = ("Greedy agent", "Polished", "Tree rule", "Nearest neighbour")
            means = dict(zip(names, np.mean(ratios, axis=0), strict=True))
            yield {"Cost / savings, trained for": file, "Stops": count, "Towns": towns, **means}


def speed():
    path = SCRATCH / "vans.hop"
    agent = hl.DQN(random_state=0).fit("delivery", steps=20_000)
    yield timing("Save", timed(lambda: agent.save(path, resumable=False), 5)[0])
    yield timing("Load", timed(lambda: hl.load(path), 5)[0])
    for count in (100, 1_000):
        town(count).to_csv(file := SCRATCH / f"town-{count}.csv", index=False)
        seconds, stops = timed(lambda file=file: read_stops(file, 100), 2)
        yield timing(f"Read {count:,} stops", seconds)
        seconds, routes = timed(lambda stops=stops: construct(agent, stops, "agent"), 2)
        yield timing(f"Plan {count:,} stops", seconds)
        yield timing(f"Polish {count:,} stops", timed(routes.polished, 1 + (count == 100))[0])
        arguments = ("predict", path, file, "-o", "routes.csv")
        yield timing(f"`predict`, {count:,} stops, with baselines", command(*arguments).seconds)
    arguments = ("predict", path, "town-100.csv", "-o", "routes.csv", "--plot", "map.png")
    yield timing("`predict --plot map.png`, 100 stops", command(*arguments).seconds)
