import tempfile
from functools import partial

import gymnasium as gym
import numpy as np
from torch import nn

import hoplearn as hl
from hoplearn.envs.flappy import FlappyBird


class Marked(gym.Env):
    """A path of four nodes. The right action is the marked node or, with two actions, its parity."""

    observation_space = gym.spaces.Graph(gym.spaces.Discrete(2, start=1), None)

    def __init__(self, actions):
        self.action_space = gym.spaces.Discrete(actions)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.mark, links = self.np_random.integers(4), np.array([[0, 1], [1, 2], [2, 3]])
        self.graph = gym.spaces.GraphInstance(1 + (np.arange(4) == self.mark), None, links)
        return self.graph, {}

    def step(self, action):
        return self.graph, float(action == self.mark % self.action_space.n), True, False, {}


def narrow(n_features, n_actions):
    return nn.Sequential(nn.Linear(n_features, 4), nn.BatchNorm1d(4), nn.Linear(4, n_actions))


def finished(env, steps):
    agent = hl.DQN(hidden=8, batch_size=16, random_state=0).fit(env, steps)
    with tempfile.TemporaryDirectory() as folder:
        agent.save(f"{folder}/agent.hop", resumable=False)  # As after a finished run: no replay memory.
        return hl.load(f"{folder}/agent.hop")


def resumable(env, steps, **settings):
    agent = hl.DQN(hidden=4, batch_size=16, memory=128, n_envs=4, random_state=0, **settings).fit(env, steps)
    agent.save = partial(agent.save, resumable=True)
    return agent


def ask_cartpole(agent):
    return np.array([agent.q_values(row) for row in np.linspace(-0.1, 0.1, 12).reshape(3, 4)])


def ask_delivery(agent):
    env = gym.make("hoplearn.envs:hoplearn/Delivery-v0")
    env.reset()
    return agent.q_values(env.step(1)[0]).sort_index().to_numpy()


def asking(env):
    def ask(agent):
        made = gym.make(f"hoplearn.envs:hoplearn/{env}-v0") if isinstance(env, str) else env
        return np.array([agent.q_values(made.reset(seed=seed)[0]) for seed in range(3)])

    return ask


MODELS = {
    "dqn": (lambda: finished("CartPole-v1", 3_000), ask_cartpole),
    "dqn-delivery": (lambda: finished("delivery", 6_000), ask_delivery),
    "dqn-continuous": (lambda: resumable("Pendulum-v1", 2_400), asking(gym.make("Pendulum-v1"))),
    "dqn-maze": (lambda: resumable("maze", 4_400), asking("Maze")),
    "dqn-flappy": (lambda: resumable("flappy", 9_000), asking("FlappyBird")),
    "dqn-pixels": (
        lambda: finished(FlappyBird(pixels=True), 9_000),
        asking(FlappyBird(pixels=True)),
    ),
    "dqn-inventory": (lambda: resumable("inventory", 2_400), asking("Inventory")),
    "dqn-graph-nodes": (lambda: resumable(Marked(4), 2_400), asking(Marked(4))),
    "dqn-graph-pooled": (lambda: resumable(Marked(2), 2_400), asking(Marked(2))),
    "dqn-own-network": (
        lambda: resumable("CartPole-v1", 2_400, network=narrow),
        lambda agent: ask_cartpole(agent.set_params(network=narrow)),
    ),
}
