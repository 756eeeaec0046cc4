import gymnasium as gym
import numpy as np

import hoplearn as hl


def make(env, steps):
    agent = hl.DQN(hidden=8, batch_size=16, random_state=0).fit(env, steps)
    agent._complete = True  # As after a finished run, the file holds no replay memory.
    return agent


def ask_cartpole(agent):
    return np.array([agent.q_values(row) for row in np.linspace(-0.1, 0.1, 12).reshape(3, 4)])


def ask_delivery(agent):
    env = gym.make("hoplearn.envs:hoplearn/Delivery-v0")
    env.reset()
    return agent.q_values(env.step(1)[0]).sort_index().to_numpy()


MODELS = {
    "dqn": (lambda: make("CartPole-v1", 3_000), ask_cartpole),
    "dqn-delivery": (lambda: make("delivery", 6_000), ask_delivery),
}
