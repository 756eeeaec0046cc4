"""Q-learning, SARSA and double Q-learning, on one loop."""

from hoplearn.rl.tabular.agent import QLearning

__all__ = ["QLearning"]
