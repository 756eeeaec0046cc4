"""Agents from logs: their true returns in the simulators behind the logs, beside the estimates."""

import time
from functools import cache

import gymnasium as gym
import numpy as np
from gymnasium.envs.box2d.lunar_lander import heuristic
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import hoplearn as hl
from benchmarks.harness import SCRATCH
from hoplearn.envs.resolve import as_compiled
from hoplearn.rl.rollout import BatchPolicy, TablePolicy, rollout
from hoplearn.rl.training import standard_error

FRESH_SEED = 1_000


@cache
def optimal_actions(name):
    return hl.solve(name).policy


def optimal(env, state):
    return int(optimal_actions(env.spec.id)[state])


def swing_up(env, state):
    cosine, sine, speed = state
    if cosine > 0.85:
        return np.clip([-10 * sine - 2 * speed], -2, 2)
    return np.clip([speed * (15 - speed**2 / 2 - 15 * cosine)], -2, 2)


# The environment, its rule, the share of random actions, and the episodes to log.
LOGS = {
    "CartPole, noisy": ("CartPole-v1", lambda env, s: int(s[2] + 0.1 * s[3] > 0), 0.5, 300),
    "CartPole, poor rule": ("CartPole-v1", lambda env, s: int(s[2] > 0), 0.3, 1_000),
    "Taxi, noisy": ("Taxi-v4", optimal, 0.4, 1_000),
    "LunarLander, noisy": ("LunarLander-v3", heuristic, 0.3, 200),
    "CartPole, expert": ("CartPole-v1", lambda env, s: int(s @ [0.02, 0.1, 1, 0.4] > 0), 0, 60),
    "Taxi, expert": ("Taxi-v4", optimal, 0, 1_000),
    "LunarLander, expert": ("LunarLander-v3", heuristic, 0, 200),
    "Acrobot, noisy": ("Acrobot-v1", lambda env, s: 2 * int(s[5] > 0), 0.4, 200),
    # No default was chosen on these two.
    "Pendulum, noisy": ("Pendulum-v1", swing_up, 0.4, 200),
    "FrozenLake, noisy": ("FrozenLake-v1", optimal, 0.5, 3_000),
}


def logged(name, seed):
    """Play a rule with some random actions, and return the steps."""
    env_id, rule, noise, episodes = LOGS[name]
    env, rng, rows = gym.make(env_id, disable_env_checker=True), np.random.default_rng(seed), []
    env.action_space.seed(seed)
    for _ in range(episodes):
        state, over = env.reset(seed=int(rng.integers(2**31)))[0], False
        while not over:
            action = env.action_space.sample() if rng.random() < noise else rule(env.unwrapped, state)
            following, reward, terminated, truncated, _ = env.step(action)
            rows.append((state, action, reward, following, terminated, truncated))
            state, over = following, terminated or truncated
    return hl.Transitions(*zip(*rows, strict=True))


def as_table(env, actions):
    return TablePolicy.from_actions(as_compiled(env), actions)


def imitation(log, env):
    """Return the usual action in each state, as a table or a classifier learns it."""
    if isinstance(env.observation_space, gym.spaces.Discrete):
        counts = np.zeros((env.observation_space.n, env.action_space.n))
        np.add.at(counts, (log.observations["state"], log.actions["action"]), 1)
        return as_table(env, counts.argmax(axis=1))
    classifier = MLPClassifier((96, 96), tol=0.002, n_iter_no_change=3, random_state=0)
    network = make_pipeline(StandardScaler(), classifier).fit(
        log.observations.to_numpy(), log.actions["action"]
    )
    return BatchPolicy(lambda states, masks: network.predict(states))


def trial(name, seed):
    """Train with the defaults, reload the file, and play fresh episodes: whole, and as estimated."""
    log, env = logged(name, seed), gym.make(LOGS[name][0])
    is_table = isinstance(env.observation_space, gym.spaces.Discrete)
    start = time.process_time()
    agent, report = hl.train((hl.QLearning if is_table else hl.DQN)(random_state=seed), log)
    seconds = time.process_time() - start
    agent.save(SCRATCH / "from-log.hop")
    # An expert's agent and its imitation differ so little that they need more episodes.
    is_expert = not LOGS[name][2]
    agent, episodes = hl.load(SCRATCH / "from-log.hop"), 10_000 if is_table else 300 if is_expert else 100
    agent = as_table(env, agent.predict(np.arange(env.observation_space.n))) if is_table else agent
    played = within = rollout(env, agent, episodes, FRESH_SEED)
    if played.lengths.max() > report.details["max_steps"]:
        within = rollout(env, agent, episodes, FRESH_SEED, report.details["max_steps"])
    truth, (estimate, low, high) = within.returns.mean(), report.metrics.values()
    imitated = rollout(env, imitation(log, env), episodes, FRESH_SEED) if is_expert else None
    return {
        "Log": name,
        "Seed": seed,
        "Logged": log.rewards.sum() / len(log.starts),
        "Imitation": imitated and imitated.returns.mean(),
        "Agent": played.returns.mean(),
        "Standard error of its lead": imitated and standard_error(played.returns - imitated.returns),
        "At the estimate's length": truth,
        "Estimate": estimate,
        "Low": low,
        "High": high,
        "Covered": "yes" if low <= truth <= high else "no",
        "Can tell": "yes" if report.details["log_can_tell"] else "no",
        "CPU seconds": seconds,
    }


def quality():
    for name in LOGS:
        for seed in range(5):
            yield trial(name, seed)
