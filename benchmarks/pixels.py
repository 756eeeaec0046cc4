"""Learning from images: FlappyBird, and three MinAtar games beside Stable-Baselines3's DQN.

The peer has the network of MinAtar's authors (Young and Tian, 2019), the settings of Obando-Ceron and
Castro (2021), and one thread.
"""

import gymnasium as gym
import joblib
import numpy as np

import hoplearn as hl
from benchmarks.harness import SCRATCH, cpu_seconds

GAMES = ("breakout", "asterix", "freeway")
STEPS, PEER_STEPS, SEEDS = 250_000, 1_000_000, 5


def speed():
    """Both sides take the same time for each step, so a part of each run is timed and scaled."""
    for name in GAMES:
        ours = cpu_seconds(lambda name=name: hl.DQN(random_state=0).fit(game(name), STEPS // 10))[0] * 10
        theirs = cpu_seconds(lambda name=name: peer(name).learn(PEER_STEPS // 50))[0] * 50
        yield {
            "Game": name,
            "CPU seconds": ours,
            "Stable-Baselines3's": theirs,
            "Ratio": f"{theirs / ours:.1f}x",
        }


def quality():
    yield from flappy()
    yield from minatar()


def flappy():
    yield over_seeds("flappy", flappy_run)


def minatar():
    for name in GAMES:
        yield over_seeds(name, minatar_run)


def over_seeds(name, run):
    seconds, scores = np.array(
        joblib.Parallel(-1)(joblib.delayed(run)(name, seed) for seed in range(SEEDS))
    ).T
    return {
        "Game": name,
        "Mean score of each seed": ", ".join(f"{score:,.1f}" for score in scores),
        "CPU seconds, median": np.median(seconds),
        "Longest": seconds.max(),
    }


def flappy_run(name, seed):
    """Score 20 fresh games, which stop at 1,000 pipes."""
    seconds, agent = cpu_seconds(lambda: hl.DQN(random_state=seed).fit(name, pixels=True))
    cap = gym.make("hoplearn/FlappyBird-v0").unwrapped.steps_for_score(1_000)
    report = hl.evaluate(reloaded(agent, name, seed), episodes=20, seed=1_000 + seed, max_steps=cap)
    return seconds, next(iter(report.metrics.values()))


def minatar_run(name, seed):
    seconds, agent = cpu_seconds(lambda: hl.DQN(random_state=seed).fit(game(name), STEPS))
    return seconds, mean_return(reloaded(agent, name, seed).predict, name)


def reloaded(agent, name, seed):
    agent.save(path := SCRATCH / f"pixels-{name}-{seed}.hop")
    return hl.load(path)


def game(name):
    from minatar.gym import BaseEnv

    return gym.wrappers.TimeLimit(BaseEnv(name, use_minimal_action_set=True), 10_000)


def mean_return(act, name, episodes=100):
    """Play fresh episodes side by side, in a plain loop."""
    envs = [game(name) for _ in range(episodes)]
    playing = {env: env.reset(seed=1_000 + at)[0] for at, env in enumerate(envs)}
    total = 0.0
    while playing:
        for env, action in zip(list(playing), act(np.array(list(playing.values()))), strict=True):
            playing[env], reward, terminated, truncated, _ = env.step(action)
            total += reward
            if terminated or truncated:
                del playing[env]
    return total / episodes


def peer(name, seed=0):
    import torch
    from stable_baselines3 import DQN
    from stable_baselines3.common.torch_layers import BaseFeaturesExtractor

    class Convolution(BaseFeaturesExtractor):
        def __init__(self, space):
            super().__init__(space, 16 * 8 * 8)
            self.layer = torch.nn.Conv2d(space.shape[2], 16, 3)

        def forward(self, images):
            return self.layer(images.permute(0, 3, 1, 2)).relu().flatten(1)

    torch.set_num_threads(1)
    network = {
        "features_extractor_class": Convolution,
        "net_arch": [128],
        "optimizer_kwargs": {"eps": 3.125e-4},
    }
    settings = {"learning_rate": 2.5e-4, "batch_size": 32, "buffer_size": 100_000, "learning_starts": 1_000}
    settings |= {"train_freq": 4, "target_update_interval": 1_000}
    settings |= {"exploration_fraction": 0.25, "exploration_final_eps": 0.01}
    return DQN("CnnPolicy", game(name), policy_kwargs=network, seed=seed, **settings)


def peer_returns(games=GAMES):
    """This takes over ten minutes per game."""
    for name in games:
        seconds, model = cpu_seconds(lambda name=name: peer(name).learn(PEER_STEPS))
        score = mean_return(lambda images, model=model: model.predict(images, deterministic=True)[0], name)
        yield {"Game": name, "Stable-Baselines3's return": score, "CPU seconds": seconds}
