"""LinUCB, and estimates of its policy's value from a log."""

from hoplearn.rl.bandits.linucb import LinUCB

__all__ = ["LinUCB"]
