"""Delivery routes beside published optima, OR-Tools and the classic rules."""

import time

import joblib
import numpy as np
import pandas as pd

import hoplearn as hl
from benchmarks.harness import DATA, SCRATCH, command, timed, timing
from hoplearn.apps.delivery.features import Column
from hoplearn.apps.delivery.observer import drive
from hoplearn.apps.delivery.planning import construct
from hoplearn.apps.delivery.reading import read_stops
from hoplearn.apps.delivery.routes import Routes
from hoplearn.apps.delivery.trip import Trip

# These best known costs cut each distance to one decimal. Exact distances add 0.2 to 0.3%.
SOLOMON = {"C101": 827.3, "R101": 1_637.7, "RC101": 1_619.8}
PEER_SECONDS, PEER_STARTS = 12, ("PARALLEL_CHEAPEST_INSERTION", "PATH_CHEAPEST_ARC")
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


def solomon_file(name):
    return DATA / "solomon" / f"{name}.txt"


def rechecked_cost(name, visits):
    """Return the cost of written routes, once they keep every constraint of the file itself."""
    vehicles, capacity = np.loadtxt(solomon_file(name), skiprows=4, max_rows=1)
    places, cost = np.loadtxt(solomon_file(name), skiprows=9), 0
    stops = visits["stop"].astype(int)
    assert sorted(stops[stops > 0]) == list(range(1, 101)) and visits["vehicle"].nunique() <= vehicles
    for _, route in stops.groupby(visits["vehicle"]):
        _, x, y, demand, ready, due, service = places[route].T
        legs, clock = np.hypot(np.diff(x), np.diff(y)), 0
        assert route.iloc[0] == route.iloc[-1] == 0 and demand.sum() <= capacity
        for at, leg in enumerate(legs, 1):
            clock = max(clock + service[at - 1] + leg, ready[at])
            assert clock <= due[at]
        cost += legs.sum()
    return cost


def solomon(seeds=3):
    for name, best in SOLOMON.items():
        plans = [hl.solve("delivery", data=solomon_file(name), random_state=seed) for seed in range(seeds)]
        gaps = [rechecked_cost(name, plan.to_frame()) / best - 1 for plan in plans]
        yield {"Above the best known": name, "Seed 0": f"{gaps[0]:.2%}", "Worst seed": f"{max(gaps):.2%}"}


def searched():
    """The default search without an agent, on the library files and on one random town of each size."""
    for name, optimum in OPTIMA.items():
        cost = hl.solve("delivery", data=DATA / name).cost
        yield {"Above the optimum": name.split("/")[1], "`solve`": f"{cost / optimum - 1:.1%}"}
    for count in (50, 200, 1_000):
        plans = {size: hl.solve("delivery", data=town(count), capacity=size) for size in (np.inf, 100)}
        ratios = {f"Capacity {size}": one.cost / one.baselines["savings"].cost for size, one in plans.items()}
        yield {"Cost / savings, stops": count, **ratios}


def or_tools(name, first_solution, seconds):
    """Return the cost that OR-Tools reaches with guided local search, and the CPU seconds until it did."""
    from ortools.constraint_solver import pywrapcp, routing_enums_pb2

    stops, scale, start = read_stops(solomon_file(name)), 1_000, time.process_time()
    manager = pywrapcp.RoutingIndexManager(len(stops), stops.fleet[0].count, 0)
    model = pywrapcp.RoutingModel(manager)

    def matrix(values):  # Matrices spare it a Python callback for each leg.
        return model.RegisterTransitMatrix(np.ceil(values * scale).astype(int).tolist())

    model.SetArcCostEvaluatorOfAllVehicles(matrix(stops.times))
    demands = model.RegisterUnaryTransitVector(stops.demands.astype(int).tolist())
    model.AddDimension(demands, 0, int(stops.capacity), True, "load")
    horizon = int(stops.hours[0, 1] * scale)
    model.AddDimension(matrix(stops.times + stops.hours[:, 2:]), horizon, horizon, False, "time")
    for stop, window in enumerate((stops.hours[1:, :2] * scale).astype(int).tolist(), 1):
        model.GetDimensionOrDie("time").CumulVar(manager.NodeToIndex(stop)).SetRange(*window)
    settings, found = pywrapcp.DefaultRoutingSearchParameters(), []
    settings.first_solution_strategy = getattr(routing_enums_pb2.FirstSolutionStrategy, first_solution)
    settings.local_search_metaheuristic = routing_enums_pb2.LocalSearchMetaheuristic.GUIDED_LOCAL_SEARCH
    settings.time_limit.seconds = seconds
    model.AddAtSolutionCallback(
        lambda: found.append((model.CostVar().Max() / scale, time.process_time() - start))
    )
    model.SolveWithParameters(settings)
    return min(found, default=(np.inf, np.inf))


def race():
    """CPU seconds until the same cost: the lowest that OR-Tools reaches from either start."""
    hl.solve("delivery", iterations=1)
    for name in SOLOMON:
        cost, peer_seconds = min(or_tools(name, start, PEER_SECONDS) for start in PEER_STARTS)
        for iterations in (round(25 * 2**step) for step in range(11)):
            start = time.process_time()
            plan = hl.solve("delivery", data=solomon_file(name), iterations=iterations)
            if plan.cost <= cost:
                yield timing(
                    f"{name}, until {cost:,.1f}", time.process_time() - start, "OR-Tools", peer_seconds
                )
                break
        else:
            yield timing(f"{name}, {cost:,.1f} not reached", np.nan, "OR-Tools", peer_seconds)


def quality():
    yield from solomon()
    yield from searched()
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
        costs = {"Greedy agent": report.metrics}
        costs |= {rule.capitalize(): report.baselines[rule] for rule in ("savings", "nearest neighbour")}
        costs["Tree rule"] = {"cost": drive(tree_rule, Trip(Routes(stops))).cost}
        gaps = {label: f"{scores['cost'] / optimum - 1:.1%}" for label, scores in costs.items()}
        yield {"Above the optimum": name.split("/")[1], **gaps}


def unseen():
    """Agents that `quality` saved, on random towns of other sizes."""
    for file, capacity in (("berlin52.tsp", np.inf), ("A-n32-k5.vrp", 100)):
        agent = hl.load(saved(file))
        for count, towns in ((50, 30), (200, 6), (1_000, 1)):
            ratios = []
            for seed in range(towns):
                past = Routes(read_stops(town(count, seed), capacity))
                ours, savings, nearest = (
                    construct(agent, past, one) for one in ("agent", "savings", "nearest")
                )
                plans = ours, drive(tree_rule, Trip(past)), nearest
                ratios.append([plan.cost / savings.cost for plan in plans])
            names = ("Greedy agent", "Tree rule", "Nearest neighbour")
            means = dict(zip(names, np.mean(ratios, axis=0), strict=True))
            yield {"Cost / savings, trained for": file, "Stops": count, "Towns": towns, **means}


def speed():
    yield from race()
    for name in SOLOMON:
        arguments = ("solve", "delivery", "--data", solomon_file(name), "-o", "routes.csv")
        yield timing(f"`solve`, {name}", command(*arguments).seconds)
    agent = hl.DQN(random_state=0).fit("delivery", steps=5_000)
    for count in (30, 100, 1_000):
        town(count).to_csv(file := SCRATCH / f"town-{count}.csv", index=False)
        seconds = timed(lambda file=file: hl.plan_routes(agent, file, polish=False), 2)[0]
        yield timing(f"The agent alone, {count:,} stops", seconds)
        arguments = ("solve", "delivery", "--data", file, "--capacity", 100, "-o", "routes.csv")
        yield timing(f"`solve`, {count:,} stops", command(*arguments).seconds)
