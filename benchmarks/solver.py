"""The exact solver beside QuantEcon, and on problems that mix slowly."""

import numpy as np
import pandas as pd
import scipy.sparse as sp

import hoplearn as hl
from benchmarks.harness import SCRATCH, command, timed, timing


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


def beside_quantecon():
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


def slow_mixing():
    grid = hl.MDP(*slippery_grid(316))
    for discount in (0.9999, 1):
        seconds = timed(lambda discount=discount: hl.solve(grid, discount), 2)[0]
        yield timing(f"solve, 316 x 316 slippery grid, discount {discount}", seconds)
    yield timing("solve, corridor of 100k cells", timed(lambda: hl.solve("corridor", cells=100_000), 2)[0])


def commands():
    """Whole commands, start-up included."""
    transitions, rewards = random_process(100_000, 3)
    entries = transitions.tocoo()
    columns = {"state": entries.row // 4, "action": entries.row % 4, "next_state": entries.col}
    table = pd.DataFrame(columns | {"probability": entries.data, "reward": rewards.ravel()[entries.row]})
    table.to_csv(SCRATCH / "transitions.csv", index=False)
    for words in ("solve maze", "solve mdp --data transitions.csv -o policy.csv"):
        yield timing(f"hoplearn {words}", command(*words.split()).seconds)


def speed():
    yield from beside_quantecon()
    yield from slow_mixing()
    yield from commands()
