"""The DQN beside Stable-Baselines3 and SBX, all stopped by the same evaluation and confirmation.

Every run has one core. Times cover building the agent, training and evaluating, and leave out imports.
"""

import os
import time

import gymnasium as gym
import joblib
import numpy as np

import hoplearn as hl
from benchmarks.harness import SCRATCH, command, timed, timing
from hoplearn.rl.dqn_plan import Plan
from hoplearn.rl.dqn_selection import assess, next_evaluation
from hoplearn.rl.episodes import run_episodes
from hoplearn.rl.training import validation_seed

TARGETS = {"CartPole-v1": 475, "Acrobot-v1": -100, "MountainCar-v0": -110}
PEER_SEEDS, PEER_SECONDS = int(os.environ.get("PEER_SEEDS", 3)), int(os.environ.get("PEER_SECONDS", 40))
# RL Zoo's tuned settings, each with its budget.
ZOO = {
    "CartPole-v1": (
        50_000,
        {"learning_rate": 2.3e-3, "batch_size": 64, "buffer_size": 100_000, "learning_starts": 1_000}
        | {"target_update_interval": 10, "train_freq": 256, "gradient_steps": 128}
        | {"exploration_fraction": 0.16, "exploration_final_eps": 0.04},
    ),
    "Acrobot-v1": (
        100_000,
        {"learning_rate": 6.3e-4, "batch_size": 128, "buffer_size": 50_000, "learning_starts": 0}
        | {"target_update_interval": 250, "train_freq": 4, "gradient_steps": 4}
        | {"exploration_fraction": 0.12, "exploration_final_eps": 0.1},
    ),
}


def speed():
    yield from solving()
    yield from using()


def quality():
    yield from seeds()
    yield from flappy()


def solving():
    for env in ZOO:
        jobs = [(peer, seed) for peer in ("stable_baselines3", "sbx") for seed in range(PEER_SEEDS)]
        jobs += [("hoplearn", seed) for seed in range(10)]
        results = joblib.Parallel(2, batch_size=1)(
            joblib.delayed(solve)(name, env, seed) for name, seed in jobs
        )
        ours = np.median([seconds for seconds, *_ in results[-10:]])
        for library in ("hoplearn", "stable_baselines3", "sbx"):
            seconds, steps, solved = np.array(
                [r for r, job in zip(results, jobs, strict=True) if job[0] == library]
            ).T
            yield {
                "Environment": env,
                "Library": library,
                "Solved": f"{solved.sum():.0f} of {len(solved)}",
                "Median seconds": np.median(seconds),
                "Range": f"{seconds.min():.1f} to {seconds.max():.1f}",
                "Median steps": int(np.median(steps)),
                "Ratio": f"{np.median(seconds) / ours:.1f}x",
            }


def solve(library, env, seed):
    """Return the seconds, the steps, and whether the target was confirmed."""
    if hasattr(os, "sched_setaffinity"):  # JAX has no setting for its threads.
        cores = sorted(os.sched_getaffinity(0))
        os.sched_setaffinity(0, [cores[int(joblib.parallel.mp.current_process().name[-1]) % len(cores)]])
    if library != "hoplearn":
        return solve_with_peer(library, env, seed)
    hl.DQN().fit(env, steps=1)
    seconds, agent = timed(lambda: hl.DQN(random_state=seed).fit(env, target_return=TARGETS[env]))
    return seconds, agent.steps_, agent.reached_target_


def solve_with_peer(library, env, seed):
    import torch

    peer, plan, (budget, settings) = __import__(library).DQN, Plan(), ZOO[env]
    torch.set_num_threads(1)
    torch.optim.Adam([torch.zeros(1)])  # Its imports are not training time.
    start, judged = time.perf_counter(), gym.make(env, disable_env_checker=True)
    model = peer("MlpPolicy", gym.make(env), policy_kwargs={"net_arch": [256, 256]}, seed=seed, **settings)
    due, solved = next_evaluation(plan, plan.warm_up), False

    def policy(features, masks):
        # JAX compiles for each size of batch, so it is given few sizes.
        size = 4 ** int(np.ceil(np.log2(max(len(features), 4)) / 2)) if library == "sbx" else len(features)
        padded = np.resize(features, (size, features.shape[1]))
        return model.predict(padded, deterministic=True)[0][: len(features)]

    def play(episodes, draw):
        return run_episodes(judged, policy, episodes, validation_seed(seed, draw and 4 * due + draw)).scores

    def go_on(*_):
        nonlocal due, solved
        if model.num_timesteps >= due:
            solved = assess(play, plan, due, TARGETS[env])[1]
            due = next_evaluation(plan, due)
        return not solved and time.perf_counter() - start < PEER_SECONDS

    model.learn(budget, callback=go_on)
    return time.perf_counter() - start, model.num_timesteps, solved


def using():
    from stable_baselines3 import DQN

    arguments = ("train", "agent", "CartPole-v1", "--algorithm", "dqn", "--target-return", 475)
    yield timing("`train agent CartPole-v1`, start to finish", command(*arguments, "-o", "pole.hop").seconds)
    path, observation = SCRATCH / "pole.hop", np.zeros(4, np.float32)
    agent, peer = hl.load(path), DQN("MlpPolicy", "CartPole-v1", policy_kwargs={"net_arch": [256, 256]})
    rows, masks = np.zeros((10_000, 4), np.float32), np.ones((10_000, 2), bool)
    for what, ours, theirs in (
        ("Save", lambda: agent.save(path), lambda: peer.save(SCRATCH / "pole.zip")),
        ("Load", lambda: hl.load(path), lambda: DQN.load(SCRATCH / "pole.zip")),
        (
            "One action",
            lambda: agent.predict(observation),
            lambda: peer.predict(observation, deterministic=True),
        ),
        ("10,000 actions", lambda: agent.choose(rows, masks), lambda: peer.predict(rows, deterministic=True)),
    ):
        yield timing(what, timed(ours, 20)[0], "Stable-Baselines3", timed(theirs, 20)[0])


def reloaded(env, seed, target, max_steps=None):
    """Train, save and load; return the CPU seconds, the steps and the mean score of 100 fresh episodes."""
    start = time.process_time()
    agent = hl.DQN(random_state=seed).fit(env, target_return=target)
    seconds, path = time.process_time() - start, SCRATCH / f"{env}-{seed}.hop"
    agent.save(path)
    report = hl.evaluate(hl.load(path), episodes=100, seed=1_000 + seed, max_steps=max_steps)
    return seconds, agent.steps_, next(iter(report.metrics.values()))


def over_seeds(env, count, floor, target, max_steps=None):
    runs = joblib.Parallel(-1)(
        joblib.delayed(reloaded)(env, seed, target, max_steps) for seed in range(count)
    )
    seconds, steps, scores = np.array(runs).T
    return {
        "Environment": env,
        "Floor": floor,
        "Seeds above it": f"{(scores >= floor).sum()} of {count}",
        "Worst": scores.min(),
        "Median": np.median(scores),
        "Median steps": int(np.median(steps)),
        "CPU seconds, median": np.median(seconds),
        "Longest": seconds.max(),
    }


def seeds():
    for env, target in TARGETS.items():
        yield over_seeds(env, 10, target, target)


def flappy():
    yield over_seeds(
        "flappy", 5, 950, None, gym.make("hoplearn/FlappyBird-v0").unwrapped.steps_for_score(1_000)
    )


def lander():
    """Needs Box2D."""
    yield over_seeds("LunarLander-v3", 3, 200, 200)
