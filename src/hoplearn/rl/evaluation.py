"""Scoring an agent on fresh episodes, beside a random policy."""

from hoplearn.rl.episodes import Episodes, run_episodes

__all__ = ["Episodes", "run_episodes"]
