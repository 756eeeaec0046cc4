"""Evaluating a DQN as it trains, keeping its best weights, and deciding that a target is met."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hoplearn.rl.dqn.networks import QFunction
from hoplearn.rl.dqn.plan import Plan
from hoplearn.rl.training import standard_error

#: ``play(episodes, draw)`` returns the scores of episodes, which are new for each number ``draw``.
Play = Callable[[int, int], np.ndarray]

_STEPS_AN_EPISODE, _MOST_EPISODES = 8_000, 50


def next_evaluation(plan: Plan, steps: int) -> int:
    """Return when to evaluate again. Gaps grow, so that evaluating stays a small part of the work."""
    return steps + max(plan.evaluation_gap, min(steps // 6, 10 * plan.evaluation_gap))


def screening_episodes(plan: Plan, steps: int) -> int:
    """Return how many episodes screen an agent: more as training goes on, and differences shrink."""
    return max(plan.episodes, min(steps // _STEPS_AN_EPISODE, _MOST_EPISODES))


def assess(play: Play, plan: Plan, steps: int, target: float | None) -> tuple[float, bool]:
    """Return a policy's mean score, and whether it is confirmed to reach the target.

    A few episodes screen the policy. If they reach the target, fresh ones must do so by several
    standard errors, because many policies are tried and one of them would pass by luck.
    """
    scores = play(screening_episodes(plan, steps), 0)
    if target is None or scores.mean() < target:
        return float(scores.mean()), False
    scores = np.empty(0)
    # Each stage plays more episodes, and gives up unless the mean clears the target by its margin.
    for draw, (share, margin) in enumerate(((0.25, 0), (0.75, 1.5), (3, 4)), start=1):
        scores = np.append(scores, play(int(share * plan.confirming), draw))
        lead, error = scores.mean() - target, standard_error(scores)
        if lead < margin * error:
            return float(scores.mean()), False
        if len(scores) >= plan.confirming and lead >= 6 * error:
            break
    return float(scores.mean()), True


@dataclass
class Selection:
    """The evaluations so far, and the agent that did best in them."""

    due: int
    rows: list[dict[str, float]] = field(default_factory=list)
    best: dict[str, Any] | None = None
    score: float = -np.inf
    #: How many episodes screened that agent.
    episodes: int = 0

    def is_stale(self, score: float, episodes: int) -> bool:
        """Whether the kept agent would win on far fewer episodes, which may just have been easy ones."""
        return score < self.score and episodes >= 1.5 * self.episodes

    def offer(self, agent: QFunction, row: dict[str, float], confirmed: bool, episodes: int) -> None:
        """Record an evaluation. Ties go to the later agent, which has learned from more."""
        self.rows = [*self.rows, row]
        if confirmed or row["evaluation_score"] >= self.score:
            self.score, self.episodes = row["evaluation_score"], episodes
            self.best = agent.state()
