"""Exact solvers for finite decision processes, on one Bellman operator."""

from hoplearn.rl.solvers.solution import Solution, solve, with_model

__all__ = ["Solution", "solve", "with_model"]
