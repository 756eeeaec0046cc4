"""The agent loop, on a learner whose policies have scripted scores."""

import numpy as np
import pytest

from hoplearn.rl.monitor import monitoring
from hoplearn.rl.rollout import Episodes
from hoplearn.rl.training import Goal, Progress, Validation, confirm, train_agent


def validation(budget_share=0.0):
    return Validation(
        first=10,
        growth=0,
        min_gap=10,
        max_gap=10,
        min_episodes=4,
        max_episodes=64,
        min_budget=0,
        budget_share=budget_share,
        confirming_episodes=32,
    )


def episodes_of(scores):
    return Episodes(scores, scores, np.ones(len(scores), int), np.zeros(len(scores), bool), [])


class Scripted:
    """Its policy is the number of steps taken, and scores ``score(policy, episodes, seed)``."""

    episodes, total_return, unfinished_steps = 0, 0.0, 0

    def __init__(self, score, gaps=None, stride=1, budget_share=0.0):
        self.score, self.gaps, self.stride, self.steps = score, gaps or {}, stride, 0
        self.validation = validation(budget_share)

    def learn(self, steps, episodes):
        self.steps += min(steps, self.stride)

    def policy(self):
        return self.steps

    state = policy

    def play(self, policy, episodes, seed):
        return episodes_of(np.full(episodes, self.score(policy, seed), float))

    def gap(self, policy):
        return self.gaps.get(policy)

    def diagnostics(self):
        return {}


def train(learner, goal, progress=Progress()):
    with monitoring("", None, False, None) as monitor:
        return train_agent(learner, goal, 0, progress, monitor)


def test_the_best_policy_is_kept_and_of_equals_the_latest():
    progress, _ = train(Scripted(lambda policy, _: {10: 1, 20: 5, 30: 5, 40: 2}[policy]), Goal(40))
    assert (progress.best.policy, progress.best.score) == (30, 5)
    assert [row["evaluation_score"] for row in progress.history] == [1, 5, 5, 2]


def test_a_glitch_in_validation_does_not_choose_the_policy():
    glitches = [1e9]

    class Glitching(Scripted):
        def play(self, policy, episodes, seed):
            played = super().play(policy, episodes, seed)
            played.scores[0] += glitches.pop() if glitches else 0
            return played

    assert train(Glitching(lambda policy, _: policy), Goal(20))[0].best.policy == 20


def test_an_exact_gap_outranks_sampled_scores():
    progress, _ = train(Scripted(lambda policy, _: policy, gaps={10: np.inf, 20: 0.1, 30: 0.2}), Goal(30))
    assert (progress.best.policy, progress.best.gap) == (20, 0.1)


def test_an_early_policy_is_not_kept_for_having_had_easy_episodes():
    def score(policy, seed):
        is_easy = seed >> 32 == 1  # The first four episodes.
        return {10: (9, 1), 20: (8, 4)}[policy][not is_easy]

    progress, _ = train(Scripted(score, budget_share=0.25), Goal(20))
    assert [row["evaluation_score"] for row in progress.history] == [9, 6]
    assert progress.best.policy == 20


def test_the_steps_and_the_evaluation_at_the_end_of_a_budget_leave_no_trace_in_the_checkpoint():
    learner = Scripted(lambda policy, _: policy, stride=5)
    progress, checkpoint = train(learner, Goal(17))
    assert (learner.steps, progress.best.policy) == (17, 17)
    assert (checkpoint.learner, checkpoint.progress.best.policy, len(checkpoint.progress.history)) == (
        15,
        10,
        1,
    )


def test_training_stops_only_when_fresh_episodes_confirm_the_target():
    def score(policy, seed):
        is_fresh = seed >> 32 > 64
        return 0 if is_fresh and policy < 30 else 100

    learner = Scripted(score)
    progress, _ = train(learner, Goal(1_000, target=50))
    assert progress.reached_target and learner.steps == 30
    assert [row["evaluation_score"] for row in progress.history] == [0, 0, 100]


@pytest.mark.parametrize(
    ("mean", "spread", "confirmed", "played"),
    [
        (90, 0, False, 8),
        (102, 20, False, 32),
        (106, 20, False, 128),
        (115, 20, True, 128),
        (125, 20, True, 32),
    ],
)
def test_a_target_must_be_cleared_by_several_standard_errors(mean, spread, confirmed, played):
    counts = {}

    def play(episodes, seed):
        counts[seed] = episodes
        return episodes_of(mean + spread * (-1.0) ** np.arange(episodes))

    assert confirm(play, 100, validation(), steps=0, seed=0) == (mean, confirmed)
    assert sum(counts.values()) == played
