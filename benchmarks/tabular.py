"""Tabular agents and the exact solver, beside a Gymnasium-and-NumPy loop and QuantEcon."""

import gymnasium as gym
import numpy as np
import pandas as pd
import scipy.sparse as sp

import hoplearn as hl
from benchmarks.harness import DATA, SCRATCH, command, timed, timing
from hoplearn.envs.resolve import make_env

TOY_TEXT = ("Taxi-v4", "FrozenLake-v1", "CliffWalking-v1")


def gymnasium_loop(name, steps):
    """Textbook Q-learning over Gymnasium and NumPy, without the checking wrapper."""
    env, random = gym.make(name, disable_env_checker=True), np.random.default_rng(0)
    table = np.zeros((env.observation_space.n, env.action_space.n))
    state, _ = env.reset(seed=0)
    for _ in range(steps):
        action = int(random.integers(table.shape[1]) if random.random() < 0.1 else table[state].argmax())
        following, reward, terminated, truncated, _ = env.step(action)
        target = reward + 0.99 * table[following].max() * (not terminated)
        table[state, action] += 0.1 * (target - table[state, action])
        state = env.reset()[0] if terminated or truncated else following


def random_process(states, outcomes, reach=None):
    """Four actions whose outcomes lie anywhere, or within `reach` states along a ring."""
    random, rows = np.random.default_rng(0), 4 * states
    jumps = random.integers(-(reach or states), (reach or states) + 1, (rows, outcomes))
    columns = (np.arange(rows)[:, None] // 4 + jumps) % states
    layout = (
        random.dirichlet(np.ones(outcomes), rows).ravel(),
        columns.ravel(),
        np.arange(rows + 1) * outcomes,
    )
    return sp.csr_matrix(layout, (rows, states)), random.random((states, 4))


def slippery_grid(side):
    """Each move costs 1, and slips sideways one time in five. The last cell is the goal."""
    states = side * side
    row, column = np.divmod(np.arange(states), side)
    moves = [
        np.clip(row + down, 0, side - 1) * side + np.clip(column + right, 0, side - 1)
        for down, right in ((0, 1), (1, 0), (0, -1), (-1, 0))
    ]
    columns = (
        np.array([[moves[a], moves[(a + 1) % 4], moves[a - 1]] for a in range(4)]).transpose(2, 0, 1).copy()
    )
    rewards = -np.ones((states, 4))
    columns[-1], rewards[-1] = states - 1, 0
    layout = np.tile([0.8, 0.1, 0.1], 4 * states), columns.ravel(), np.arange(4 * states + 1) * 3
    return sp.csr_matrix(layout, (4 * states, states)), rewards


def steps():
    """Steps a second of a whole `fit`, evaluations included."""
    peers = {
        name: 100_000 / timed(lambda name=name: gymnasium_loop(name, 100_000), 2)[0] for name in TOY_TEXT
    }
    for name in ("flappy", *TOY_TEXT):
        hl.QLearning(random_state=0).fit(name, 1_000)
        for budget in (None, 20_000_000) if name in ("Taxi-v4", "CliffWalking-v1") else (None,):
            seconds, agent = timed(
                lambda name=name, budget=budget: hl.QLearning(random_state=0).fit(name, budget)
            )
            peer = name if name in peers else "Taxi-v4"
            what = f"fit {name}, {agent.steps_:,} steps ({agent.steps_ / seconds / 1e6:.0f}M a second)"
            yield timing(
                what,
                seconds,
                f"NumPy loop on {peer}, {peers[peer]:,.0f} a second",
                agent.steps_ / peers[peer],
            )


def solver():
    """To 1e-6 at discount 0.99. Of QuantEcon's methods, modified policy iteration is the fastest."""
    from quantecon.markov import DiscreteDP

    problems = {
        "100k states, 5 random outcomes": lambda: random_process(100_000, 5),
        "100k states, 3 random outcomes": lambda: random_process(100_000, 3),
        "100k states, 10 random outcomes": lambda: random_process(100_000, 10),
        "100k states, deterministic": lambda: random_process(100_000, 1),
        "100k states on a ring": lambda: random_process(100_000, 5, reach=10),
        "316 x 316 slippery grid": lambda: slippery_grid(316),
        "1M states, 5 random outcomes": lambda: random_process(1_000_000, 5),
    }
    for name, make in problems.items():
        transitions, rewards = make()
        mdp, pairs = hl.MDP(transitions, rewards), np.divmod(np.arange(rewards.size), 4)
        peer, repeat = (
            DiscreteDP(rewards.ravel(), transitions, 0.99, *pairs),
            3 if len(rewards) < 10**6 else 1,
        )
        seconds, ours = timed(lambda mdp=mdp: hl.solve(mdp, 0.99), repeat)
        # Its epsilon is twice the bound on the values.
        peer_seconds, theirs = timed(
            lambda peer=peer: peer.solve("mpi", epsilon=2e-6, max_iter=10_000), repeat
        )
        assert np.abs(ours.values - theirs.v).max() < 2e-6
        yield timing(f"solve, {name}", seconds, "QuantEcon, modified policy iteration", peer_seconds)


def commands():
    """Whole commands, start-up included, and what a saved agent does."""
    transitions, rewards = random_process(100_000, 3)
    entries = transitions.tocoo()
    columns = {"state": entries.row // 4, "action": entries.row % 4, "next_state": entries.col}
    table = pd.DataFrame(columns | {"probability": entries.data, "reward": rewards.ravel()[entries.row]})
    table.to_csv(SCRATCH / "transitions.csv", index=False)
    for words in (
        "train agent flappy -o bird.hop --plot learning.png",
        "evaluate bird.hop",
        "play bird.hop --record bird.gif",
        "train agent Taxi-v4 -o taxi.hop",
        "solve maze",
        "solve mdp --data transitions.csv -o policy.csv",
    ):
        yield timing(f"hoplearn {words}", command(*words.split()).seconds)
    seconds, bird = timed(lambda: hl.load(SCRATCH / "bird.hop"), 3)
    yield timing("load the FlappyBird agent", seconds)
    yield timing("save it", timed(lambda: bird.save(SCRATCH / "bird.hop"), 3)[0])
    observation = make_env("flappy").reset()[0]
    yield timing(
        "10,000 calls of predict", timed(lambda: [bird.predict(observation) for _ in range(10_000)], 2)[0]
    )


def speed():
    yield from steps()
    yield from solver()
    yield from commands()


def row(what, result, beside=""):
    return {"What": what, "hoplearn": result, "Beside": beside}


def games():
    full = []
    for seed in range(5):
        hl.QLearning(random_state=seed).fit("flappy").save(SCRATCH / "bird.hop")
        full.append(hl.evaluate(hl.load(SCRATCH / "bird.hop"), seed=seed).details["capped"])
    yield row("FlappyBird, games of 100 that reach 10,000 pipes, 5 seeds", str(full))
    for name in (*TOY_TEXT, "FrozenLake8x8-v1", "CliffWalkingSlippery-v1"):
        agents = [hl.QLearning(random_state=seed).fit(name) for seed in range(3)]
        report = hl.evaluate(worst := max(agents, key=lambda agent: agent.gap_), episodes=5_000)
        yield row(
            f"{name}, mean return of the worst of 3 seeds",
            f"{report.metrics['mean_return']:.3f} (exact gap {worst.gap_:.2g})",
            f"optimal policy {report.baselines['optimal policy']['mean_return']:.3f}",
        )


def business():
    demand = DATA / "yaz-demand" / "yaz_target.csv"
    for column in pd.read_csv(demand):
        report = hl.evaluate(hl.QLearning(random_state=0).fit("inventory", data=demand, column=column))
        rule, scores = next(iter(report.baselines.items()))
        yield row(
            f"Inventory of {column}, back-test cost a day",
            f"{report.metrics['cost_per_period']:.2f} (gap {report.details['relative_gap']:.2%})",
            f"{rule} {scores['cost_per_period']:.2f}",
        )
    for stock, periods in ((40, 20), (10, 50), (150, 60)):
        report = hl.evaluate(hl.QLearning(random_state=0).fit("pricing", stock=stock, periods=periods))
        rule, scores = next(iter(report.baselines.items()))
        yield row(
            f"Pricing {stock} units over {periods} periods, revenue",
            f"{report.metrics['mean_revenue']:.1f} (gap {report.details['relative_gap']:.2%})",
            f"{rule}: {scores['mean_revenue']:.1f}",
        )
    for name, drift in (("a planted drift of 0.4% that turns every 40 days", 0.004), ("a random walk", 0)):
        statistics = []
        for seed in range(20):
            random = np.random.default_rng(seed)
            returns = random.normal(0, 0.01, 4_000) + np.repeat(random.choice([-drift, drift], 100), 40)
            agent = hl.QLearning(random_state=0).fit("trading", data=100 * np.exp(returns.cumsum()))
            statistics.append(hl.evaluate(agent).details["timing_t"])
        found = f"{np.sum(np.array(statistics) >= 2)} of 20 (mean t {np.mean(statistics):.1f})"
        yield row(f"Trading {name}, series with timing better than chance", found)
    report = hl.evaluate(hl.QLearning(random_state=0).fit("trading", data=DATA / "prices" / "aapl.csv"))
    sides = (report.metrics, report.baselines["buy and hold"])
    ours, held = (f"{side['total_return']:.0%}, {side['sharpe_ratio']:.2f}" for side in sides)
    yield row("Trading Apple, 2002 to 2008, return and Sharpe ratio", ours, f"buy and hold {held}")


def quality():
    yield from games()
    yield from business()
