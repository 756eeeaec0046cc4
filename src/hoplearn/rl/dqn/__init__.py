"""Deep Q-learning."""

from hoplearn.rl.dqn.agent import DQN

__all__ = ["DQN"]
