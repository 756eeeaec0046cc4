"""The DQN beside Stable-Baselines3 and SBX, all stopped by the same evaluation and confirmation.

Every run has one core. Times cover building the agent, training and evaluating, and leave out imports
and a first, short run that warms each library up. A run that fails counts with the time that it was given.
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
from benchmarks.harness import SCRATCH, command, timed, timing
from hoplearn.envs.defaults import DQNConfig
from hoplearn.rl.dqn.learner import validation_for
from hoplearn.rl.rollout import BatchPolicy, rollout
from hoplearn.rl.training import confirm, screen

TARGETS = {"CartPole-v1": 475, "Acrobot-v1": -100, "MountainCar-v0": -110}
CONTINUOUS = {"Pendulum-v1": -200, "MountainCarContinuous-v0": 90, "LunarLanderContinuous-v3": 200}
PEER_SEEDS, PEER_SECONDS = int(os.environ.get("PEER_SEEDS", 3)), int(os.environ.get("PEER_SECONDS", 35))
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
    "Pendulum-v1": (20_000, {"learning_rate": 1e-3, "learning_starts": 100}),  # For SAC.
}


def speed():
    yield from solving()
    yield from using()


def quality():
    yield from seeds()
    yield from continuous()
    yield from flappy()


def solving():
    yield from cartpole()
    yield from acrobot()
    yield from pendulum()


def cartpole():
    return race("CartPole-v1")


def acrobot():
    return race("Acrobot-v1")


def pendulum():
    """The peers use SAC, which needs longer than the usual limit: set PEER_SECONDS=180."""
    return race("Pendulum-v1")


def race(env):
    jobs = [(peer, env, seed) for peer in ("stable_baselines3", "sbx") for seed in range(PEER_SEEDS)]
    jobs += [("hoplearn", env, seed) for seed in range(10)]
    context = multiprocessing.get_context("spawn")
    cores = context.Queue()
    for core in sorted(os.sched_getaffinity(0))[:2]:
        cores.put(core)
    with context.Pool(2, take_core, (cores,)) as pool:
        results = pool.starmap(solve, jobs, chunksize=1)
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


def take_core(cores):
    os.sched_setaffinity(0, [cores.get()])  # JAX has no setting for its threads.


def solve(library, env, seed):
    """Return the seconds, the steps, and whether the target was confirmed."""
    warm_up(library, env)
    if library != "hoplearn":
        return solve_with_peer(library, env, seed)
    seconds, agent = timed(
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
    start, judged = time.perf_counter(), gym.make(env, disable_env_checker=True)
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
        return not solved and time.perf_counter() - start < PEER_SECONDS

    model.learn(steps or budget, callback=go_on)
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
