"""Tasks without a peer, from a made-up file to a scored model: small and large, in Python and by command."""

import numpy as np
import pandas as pd

import hoplearn as hl
from benchmarks import graphs, purchases, risk
from benchmarks.harness import SCRATCH, command, timed, timing


def machine_log(rows, length=50):
    """Machines wear out and earn less, until they are repaired. The log's rule is half random."""
    random, wear, steps = np.random.default_rng(0), np.zeros(rows // length), []
    for step in range(length):
        repair = random.random(len(wear)) < np.where(wear > 6, 0.7, 0.2)
        reward = np.where(repair, -5, 10 - wear) + random.normal(size=len(wear))
        action = np.where(repair, "repair", "run")
        steps.append(pd.DataFrame({"step": step, "wear": wear, "action": action, "reward": reward}))
        wear = np.where(repair, 0, np.minimum(wear + random.exponential(1, len(wear)), 20))
    return pd.concat(steps).reset_index(names="episode").round(2)


def invoice_lines(rows, days=1000):
    random, dates = np.random.default_rng(0), pd.date_range("2022-01-03", periods=days)
    prices = random.choice([8, 10, 12, 15, 20], days)
    demand = np.exp(-prices / 6)
    day = np.sort(random.choice(days, rows, p=demand / demand.sum()))
    return pd.DataFrame({"date": dates[day], "price": prices[day], "quantity": random.geometric(0.7, rows)})


def prices(rows):
    closes = 100 * np.exp(np.random.default_rng(0).normal(0, 0.003, rows).cumsum())
    return pd.DataFrame({"time": pd.date_range("2000-01-03", periods=rows, freq="h"), "close": closes})


def written(table):
    table.to_csv(path := SCRATCH / "workflow.csv", index=False)
    return path


def graphs_with_numbers(count):
    folder = graphs.molecules(count, seed=1)
    sizes = np.bincount(np.loadtxt(folder / "M_graph_indicator.txt", int))[1:]
    np.savetxt(folder / "M_graph_labels.txt", sizes**0.5 + np.random.default_rng(0).random(count), "%.3f")
    return folder


def fitted_and_scored(env, **options):
    return hl.evaluate(hl.QLearning(random_state=0).fit(env, **options))


#: The sizes, what writes a file of a size, the command that reads it last, and the same work in Python.
TASKS = {
    "A table from a log, rows": (
        (10_000, 1_000_000),
        lambda size: written(machine_log(size).astype({"wear": int})),
        "train agent",
        lambda path: hl.train(hl.QLearning(random_state=0), path),
    ),
    "A DQN from a log, rows": (
        (10_000, 200_000),
        lambda size: written(machine_log(size)),
        "train agent",
        lambda path: hl.train(hl.DQN(random_state=0), path),
    ),
    "Inventory of one product, invoice lines": (
        (10_000, 1_000_000),
        lambda size: written(invoice_lines(size).drop(columns="price")),
        "train agent inventory --data",
        lambda path: fitted_and_scored("inventory", data=path),
    ),
    "Pricing, invoice lines": (
        (10_000, 1_000_000),
        lambda size: written(invoice_lines(size)),
        "solve pricing --stock 500 --periods 30 --data",
        lambda path: hl.solve("pricing", data=path, stock=500, periods=30).report(),
    ),
    "Trading, prices": (
        (2_000, 100_000),
        lambda size: written(prices(size)),
        "train agent trading --data",
        lambda path: fitted_and_scored("trading", data=path),
    ),
    "Recommending, purchases": (
        (30_000, 300_000),
        lambda size: written(purchases.made_up(size // 10, size // 30, size)),
        "train links",
        lambda path: hl.train(hl.LinkPredictor(random_state=0), hl.read_graph(path)),
    ),
    "Numbers for whole graphs, molecules": (
        (200, 2_000),
        graphs_with_numbers,
        "train graphs",
        lambda path: hl.train(hl.GraphRegressor(random_state=0), *hl.read_graphs(path)),
    ),
    "Reading a database, accounts": ((10_000, 100_000), risk.write_bank, "info", hl.read_database),
}


def tasks():
    for name, (sizes, write, words, work) in TASKS.items():
        for size in sizes:
            path = write(size)
            if size == sizes[0]:
                work(path)  # Loads the kernels and libraries.
            finished = command(*words.split(), path)
            yield {
                "Task, and the unit of size": name,
                "Size": size,
                "Python, seconds": timed(lambda work=work, path=path: work(path))[0],
                "Command, seconds": finished.seconds,
                "Peak MiB": round(finished.megabytes),
            }


def outputs():
    command("train", "agent", "maze", "--algorithm", "dqn", "--steps", 2_500, "-o", "maze.hop")
    for words in (
        "export maze.hop -o maze.onnx",
        "train agent maze",
        "train agent maze --report maze.html",
        "train agent maze --record maze.gif",
    ):
        yield timing(f"`{words}`", command(*words.split()).seconds)


def speed():
    yield from tasks()
    yield from outputs()
