"""The DQN beside Stable-Baselines3 and SBX, all stopped by the same evaluation and confirmation.

Every run has one core. Its CPU time covers building the agent, training and evaluating, and leaves out
imports and a first, short run that warms each library up. A run that fails counts with the time that it took.
"""

import functools
import importlib.util
import multiprocessing
import os
import time

import gymnasium as gym
import joblib
import numpy as np

import hoplearn as hl
from benchmarks.harness import SCRATCH, command, cpu_seconds, timed, timing
from hoplearn.envs.defaults import DQNConfig
from hoplearn.rl.dqn.learner import validation_for
from hoplearn.rl.rollout import BatchPolicy, rollout
from hoplearn.rl.training import confirm, screen

TARGETS = {"CartPole-v1": 475, "Acrobot-v1": -100, "MountainCar-v0": -110}
CONTINUOUS = {"Pendulum-v1": -200, "MountainCarContinuous-v0": 90, "LunarLanderContinuous-v3": 200}
# RL Zoo's tuned settings, each with its budget.
ZOO = {
    "CartPole-v1": (
        50_000,
        {"learning_rate": 2.3e-3, "batch_size": 64, "buffer_size": 100_000, "learning_starts": 1_000}
        | {"target_update_interval": 10, "train_freq": 256, "gradient_steps": 128}
        | {"exploration_fraction": 0.16, "exploration_final_eps": 0.04},
    ),
    "Pendulum-v1": (20_000, {"learning_rate": 1e-3, "learning_starts": 100}),  # For SAC.
}


def speed():
    yield from cartpole()
    yield from pendulum()
    yield from using()


def quality():
    for part in (seeds, continuous, flappy, unseen, cheetah):
        yield from part()


def cartpole():
    return race("CartPole-v1", {"hoplearn": 9, "stable_baselines3": 9, "sbx": 4})


def pendulum():
    """The peers use SAC."""
    return race("Pendulum-v1", {"hoplearn": 9, "stable_baselines3": 2, "sbx": 4})


def race(env, seed_counts):
    runs = {
        library: on_one_core_each(solve, [(library, env, seed) for seed in range(count)]).T
        for library, count in seed_counts.items()
    }
    for library, (seconds, steps, solved) in runs.items():
        yield {
            "Environment": env,
            "Library": library,
            "Solved": f"{solved.sum():.0f} of {len(solved)}",
            "Median seconds": np.median(seconds),
            "Range": f"{seconds.min():.1f} to {seconds.max():.1f}",
            "Median steps": int(np.median(steps)),
            "Ratio": f"{np.median(seconds) / np.median(runs['hoplearn'][0]):.1f}x",
        }


def on_one_core_each(function, jobs):
    context = multiprocessing.get_context("spawn")
    cores, used = context.Queue(), sorted(os.sched_getaffinity(0))[:2]
    for core in used:
        cores.put(core)
    with context.Pool(len(used), take_core, (cores,)) as pool:
        return np.array(pool.starmap(function, jobs, chunksize=1))


def take_core(cores):
    os.sched_setaffinity(0, [cores.get()])  # JAX has no setting for its threads.


def solve(library, env, seed):
    """Return the seconds, the steps, and whether the target was confirmed."""
    warm_up(library, env)
    if library != "hoplearn":
        return solve_with_peer(library, env, seed)
    seconds, agent = cpu_seconds(
        lambda: hl.DQN(random_state=seed).fit(env, target_return=(TARGETS | CONTINUOUS)[env])
    )
    return seconds, agent.steps_, agent.reached_target_


@functools.cache
def warm_up(library, env):
    if library == "hoplearn":
        hl.DQN().fit(env, steps=2_304)
    else:
        solve_with_peer(library, env, 0, steps=ZOO[env][1]["learning_starts"] + 100)


def solve_with_peer(library, env, seed, steps=None):
    import torch

    peer = getattr(__import__(library), "SAC" if env in CONTINUOUS else "DQN")
    validation, (budget, settings), target = (
        validation_for(DQNConfig()),
        ZOO[env],
        (TARGETS | CONTINUOUS)[env],
    )
    torch.set_num_threads(1)
    start, judged = time.process_time(), gym.make(env, disable_env_checker=True)
    model = peer("MlpPolicy", gym.make(env), policy_kwargs={"net_arch": [256, 256]}, seed=seed, **settings)
    due, solved = validation.first, False

    def policy(features, masks):
        # JAX compiles for each size of batch, so it is given few sizes.
        size = 4 ** int(np.ceil(np.log2(max(len(features), 4)) / 2)) if library == "sbx" else len(features)
        padded = np.resize(features, (size, features.shape[1]))
        return model.predict(padded, deterministic=True)[0][: len(features)]

    play = functools.partial(rollout, judged, BatchPolicy(policy))

    def go_on(*_):
        nonlocal due, solved
        if model.num_timesteps >= due:
            if screen(None, play, validation, due, seed).score >= target:
                solved = confirm(play, target, validation, due, seed)[1]
            due = validation.next_after(due)
        return not solved

    model.learn(steps or budget, callback=go_on)
    return time.process_time() - start, model.num_timesteps, solved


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
    seconds, agent = cpu_seconds(lambda: hl.DQN(random_state=seed).fit(env, target_return=target))
    agent.save(path := SCRATCH / f"{env}-{seed}.hop")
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


def continuous():
    """The lander needs Box2D. The defaults were chosen on seeds from 100."""
    for env, target in CONTINUOUS.items():
        if "Lander" not in env or importlib.util.find_spec("Box2D"):
            yield over_seeds(env, 5, target, target)


def flappy():
    yield over_seeds(
        "flappy", 5, 950, None, gym.make("hoplearn/FlappyBird-v0").unwrapped.steps_for_score(1_000)
    )


def lander():
    """Needs Box2D."""
    yield over_seeds("LunarLander-v3", 3, 200, 200)


def cheetah(env="HalfCheetah-v5", steps=200_000):
    """Six action dimensions. SAC, with the Zoo's settings, gets as much CPU time as hoplearn took."""
    seconds, returns, random = on_one_core_each(run_for_steps, [(env, seed, steps) for seed in range(5)]).T
    results = {"hoplearn": (steps, returns), "random": (0, random)}
    for library in ("stable_baselines3", "sbx"):
        runs = on_one_core_each(run_sac, [(library, env, seed, np.median(seconds)) for seed in range(2)])
        results[library] = int(runs[:, 0].mean()), runs[:, 1]
    for name, (taken, scores) in results.items():
        each = ", ".join(f"{score:,.0f}" for score in scores)
        yield {env: name, "CPU seconds": np.median(seconds), "Steps": taken, "Return of each seed": each}


def run_for_steps(env, seed, steps):
    seconds, agent = cpu_seconds(lambda: hl.DQN(random_state=seed).fit(env, steps))
    agent.save(path := SCRATCH / f"{env}-{seed}.hop")
    report = hl.evaluate(hl.load(path), episodes=10, seed=1_000 + seed)
    return seconds, report.metrics["mean_return"], report.baselines["random"]["mean_return"]


def run_sac(library, env, seed, seconds):
    import torch

    torch.set_num_threads(1)
    model = __import__(library).SAC("MlpPolicy", gym.make(env), learning_starts=10_000, seed=seed)
    model.learn(10_010)  # The random steps and any compiling are not counted.
    end = time.process_time() + seconds
    model.learn(10**6, lambda *_: time.process_time() < end, reset_num_timesteps=False)
    policy = BatchPolicy(lambda features, _: model.predict(features, deterministic=True)[0])
    return model.num_timesteps, rollout(gym.make(env), policy, 10, 1_000 + seed).returns.mean()


class Rooms(gym.Env):
    """A 9 x 9 grid cut by a wall with one door. Only the far corner pays, and blocked moves are masked."""

    observation_space, action_space = gym.spaces.MultiDiscrete([9, 9]), gym.spaces.Discrete(4)
    moves = np.array([(0, 1), (1, 0), (0, -1), (-1, 0)])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = np.zeros(2, np.int64)
        return self.place, self.info()

    def step(self, action):
        assert self.info()["action_mask"][action]
        self.place = self.place + self.moves[action]
        arrived = tuple(self.place) == (8, 0)
        return self.place, float(arrived), arrived, False, self.info()

    def info(self):
        after = (self.place + self.moves).tolist()
        free = [0 <= row < 9 and 0 <= column < 9 and (row != 4 or column == 7) for row, column in after]
        return {"action_mask": np.array(free, np.int8)}


class Thermostat(gym.Env):
    """Never ends. Each step costs `fixed`, plus the distance from 20 degrees, all times `scale`."""

    observation_space, action_space = gym.spaces.Box(-np.inf, np.inf, (1,)), gym.spaces.Discrete(3)

    def __init__(self, fixed=0.0, scale=1.0):
        self.fixed, self.scale = fixed, scale

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.degrees = self.np_random.uniform(15, 25)
        return np.float32([self.degrees]), {}

    def step(self, action):
        self.degrees += 0.05 * (15 - self.degrees) + 0.5 * (action - 1) + self.np_random.normal(0, 0.2)
        cost = self.scale * (self.fixed + abs(self.degrees - 20))
        return np.float32([self.degrees]), -cost, False, False, {}


def unequal_pole():
    scales, space = np.float32([1e4, 1, 1e-4, 1e2]), gym.spaces.Box(-np.inf, np.inf, (4,))
    return gym.wrappers.TransformObservation(
        gym.make("CartPole-v1"), lambda seen: seen * scales + np.float32([1e5, 0, 0, 0]), space
    )


def unseen():
    """One run each of 50,000 steps, on environments that the defaults were not tuned on."""
    for name, env, episodes, max_steps in (
        ("Blackjack-v1", gym.make("Blackjack-v1"), 20_000, None),
        ("FrozenLake-v1", gym.make("FrozenLake-v1"), 1_000, None),
        ("Two rooms, masks, one reward", gym.wrappers.TimeLimit(Rooms(), 100), 100, None),
        ("CartPole, observations times 1e-4 to 1e4", unequal_pole(), 50, None),
        ("Thermostat that never ends", Thermostat(), 20, 500),
        ("The same, costs times 5,000", Thermostat(scale=5_000), 20, 500),
        ("The same, plus 10,000 a step", Thermostat(fixed=10_000), 20, 500),
    ):
        agent = hl.DQN(random_state=0).fit(env, 50_000)
        report = hl.evaluate(agent, env, episodes=episodes, max_steps=max_steps)
        scores = {"DQN": report.metrics, "Random": report.baselines["random"]}
        yield {"Environment": name} | {who: f"{side['mean_return']:,.3f}" for who, side in scores.items()}
