"""Tabular agents, beside a loop over Gymnasium and NumPy."""

import gymnasium as gym
import numpy as np

import hoplearn as hl
from benchmarks.harness import SCRATCH, command, timed, timing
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


def steps():
    """Steps per second of a whole `fit`, evaluations included."""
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
            what = f"fit {name}, {agent.steps_:,} steps ({agent.steps_ / seconds / 1e6:.0f}M per second)"
            yield timing(
                what,
                seconds,
                f"NumPy loop on {peer}, {peers[peer]:,.0f} per second",
                agent.steps_ / peers[peer],
            )


def commands():
    """Whole commands, start-up included, and what a saved agent does."""
    for words in (
        "train agent flappy -o bird.hop --plot learning.png",
        "evaluate bird.hop",
        "play bird.hop --record bird.gif",
        "train agent Taxi-v4 -o taxi.hop",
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
    yield from commands()


def row(what, result, beside=""):
    return {"What": what, "hoplearn": result, "Beside": beside}


def quality():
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
