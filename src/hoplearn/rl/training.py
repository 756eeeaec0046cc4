"""The one training loop of agents: learn, evaluate, keep the best policy, confirm a target, save."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from hoplearn.core.packing import record
from hoplearn.envs.simulator import Simulator
from hoplearn.rl.monitor import Monitor
from hoplearn.rl.rollout import Episodes

#: A copy of a learner's policy, and of its whole state. A model file can hold both.
Snapshot = TypeVar("Snapshot")
State = TypeVar("State")
#: ``play(episodes, seed)`` plays one policy.
Play = Callable[[int, int], Episodes]

#: The first columns of ``history_``. The learner's `diagnostics` follow, and any exact ``gap``.
HISTORY = ("steps", "episodes", "training_return", "evaluation_score", "steps_per_episode")
#: A count of steps or episodes that is never reached.
UNLIMITED = 2**62
# The stages of confirming a target: episodes so far, as a multiple of `Validation.confirming_episodes`,
# and the standard errors by which their mean must clear the target to go on.
_STAGES = ((0.25, 0.0), (1, 1.5), (4, 4.0))
_CERTAIN_MARGIN = 6.0
# An episode that scores this many times any other is played again.
_WILD_RATIO = 1_000


@record("training goal")
@dataclass(frozen=True)
class Goal:
    """Training stops at the first of these: total steps, total episodes, or a confirmed mean score."""

    steps: int = UNLIMITED
    episodes: int = UNLIMITED
    target: float | None = None


@dataclass(frozen=True)
class Validation:
    """When policies are evaluated, and on how many episodes.

    Nothing here depends on the goal, so a run that is extended equals one that was longer from the start.
    """

    #: The step of the first evaluation. The gap to the next is `growth` times the steps taken, within limits.
    first: int
    growth: float
    min_gap: int
    max_gap: int
    #: Episodes double, from the minimum to the maximum, while they have taken fewer steps than `budget`.
    min_episodes: int
    max_episodes: int
    min_budget: int
    budget_share: float
    confirming_episodes: int

    def next_after(self, steps: int) -> int:
        """Return when to evaluate again. In a very long run, the gaps widen again."""
        gap = min(max(int(self.growth * steps), self.min_gap), max(self.max_gap, steps // 20))
        return max(steps + gap, self.first)

    def wants_more(self, episodes: int, played_steps: int, steps: int) -> bool:
        """Tell whether a policy would be played further, after this many steps of training."""
        return episodes < self.max_episodes and played_steps <= max(
            self.min_budget, self.budget_share * steps
        )


class Learner(Protocol[Snapshot, State]):
    """What `train_agent` needs of an algorithm and its environment.

    Attributes
    ----------
    simulator
        What it trains on.
    steps, episodes, total_return
        Steps taken, episodes finished, and the sum of their returns.
    unfinished_steps
        Those of the episodes under way.
    stride
        Training resumes exactly only after a multiple of this many steps.
    """

    simulator: Simulator
    steps: int
    episodes: int
    total_return: float
    stride: int
    validation: Validation

    @property
    def unfinished_steps(self) -> int: ...

    def learn(self, steps: int, episodes: int) -> None:
        """Take up to ``steps`` more steps, or until ``episodes`` have finished in all. Return soon."""

    def policy(self) -> Snapshot:
        """Return the greedy policy so far."""

    def play(self, policy: Snapshot, episodes: int, seed: int) -> Episodes:
        """Play validation episodes."""

    def gap(self, policy: Snapshot) -> float | None:
        """Return exactly how far a policy falls short of the optimum, where that can be computed."""

    def diagnostics(self) -> dict[str, float]:
        """Return ``loss``, ``mean_value`` and ``epsilon`` as they stand. Asking changes nothing."""

    def state(self) -> State:
        """Return all that is needed to go on."""

    def restore(self, state: State, new_episodes: bool) -> None:
        """Go on from a `state`: in the episodes under way where that is possible, or in new ones."""


@record("evaluated policy")
@dataclass(frozen=True)
class Candidate(Generic[Snapshot]):
    """A policy, its mean score, its exact gap if known, and the episodes and steps that scored it."""

    policy: Snapshot
    score: float
    gap: float | None = None
    episodes: int = 0
    played_steps: int = 0

    def rank(self) -> tuple[float, float]:
        """Return a key that is higher for better policies. An exact gap outranks any sampled score."""
        if self.gap is None or np.isinf(self.gap):
            return -np.inf, self.score
        return -float(f"{self.gap:.6g}"), 0.0


@record("training progress")
@dataclass(frozen=True)
class Progress(Generic[Snapshot]):
    """The evaluations so far, the best policy in them, and the learner's totals at the last one."""

    history: list[dict[str, float]] = field(default_factory=list)
    best: Candidate[Snapshot] | None = None
    reached_target: bool = False
    steps: int = 0
    episodes: int = 0
    total_return: float = 0.0
    unfinished_steps: int = 0


@record("training checkpoint")
@dataclass(frozen=True)
class Checkpoint(Generic[Snapshot, State]):
    """A point from which training goes on as if it had never stopped."""

    progress: Progress[Snapshot]
    learner: State


class Watcher(NamedTuple, Generic[Snapshot]):
    """A function to call after each evaluation, or else ``every`` so many episodes. True stops training."""

    call: Callable[[Progress[Snapshot]], bool]
    #: A count, or a function from the episodes so far to those until the next call.
    every: int | Callable[[int], int] | None = None

    def next_episode(self, episodes: int) -> int:
        """Return the count of episodes at which the next call is due."""
        if callable(self.every):
            return episodes + max(self.every(episodes), 1)
        return UNLIMITED if self.every is None else (episodes // self.every + 1) * self.every


def train_agent(
    learner: Learner[Snapshot, State],
    goal: Goal,
    seed: int,
    progress: Progress[Snapshot],
    monitor: Monitor,
    save: Callable[[Progress[Snapshot], Checkpoint[Snapshot, State]], None] | None = None,
    watcher: Watcher[Snapshot] = Watcher(lambda progress: False),
) -> tuple[Progress[Snapshot], Checkpoint[Snapshot, State]]:
    """Train until the goal, the watcher or Ctrl-C ends it. Return the progress, and a point to resume from.

    ``save`` is called with the same two, once per minute.
    """
    progress, stopped = replace(progress, reached_target=False), False

    def goes_on(steps: int) -> bool:
        within_budget = learner.steps + steps <= goal.steps and learner.episodes < goal.episodes
        return within_budget and not (progress.reached_target or stopped or monitor.interrupted)

    monitor.advance(learner.steps)
    while goes_on(learner.stride):
        before, due = learner.steps, learner.validation.next_after(progress.steps)
        watched = watcher.next_episode(learner.episodes)
        learner.learn(max(min(due, goal.steps) - before, learner.stride), min(goal.episodes, watched))
        monitor.advance(learner.steps - before)
        if learner.steps >= due:
            progress = _evaluate(learner, progress, goal.target, seed, monitor)
        if learner.episodes >= watched or (learner.steps >= due and watcher.every is None):
            stopped = watcher.call(progress)
        if save is not None and monitor.checkpoint_due():
            save(progress, Checkpoint(progress, learner.state()))

    # A longer run would do neither of the following here, so the checkpoint must not show them.
    checkpoint = Checkpoint(progress, learner.state())
    if goes_on(1):
        learner.learn(goal.steps - learner.steps, goal.episodes)
    if (progress.steps < learner.steps or progress.best is None) and not monitor.interrupted:
        progress = _evaluate(learner, progress, goal.target, seed, monitor)
        if watcher.every is None and not stopped:
            watcher.call(progress)
    return progress, checkpoint


def _evaluate(
    learner: Learner[Snapshot, State],
    progress: Progress[Snapshot],
    target: float | None,
    seed: int,
    monitor: Monitor,
) -> Progress[Snapshot]:
    """Score the latest policy, and keep the better of it and the best so far. Ties go to the latest."""
    validation, best, reached = learner.validation, progress.best, False
    play = partial(learner.play, policy := learner.policy())
    latest = replace(screen(policy, play, validation, learner.steps, seed), gap=learner.gap(policy))
    if target is not None and latest.score >= target:
        score, reached = confirm(play, target, validation, learner.steps, seed)
        latest = replace(latest, score=score)
    # An early policy was played on fewer episodes, which may just have been easy ones.
    wins_by_sample = not reached and best is not None and best.gap is None and best.score > latest.score
    if best and wins_by_sample and validation.wants_more(best.episodes, best.played_steps, learner.steps):
        best = screen(best.policy, partial(learner.play, best.policy), validation, learner.steps, seed)
    if reached or best is None or latest.rank() >= best.rank():
        best = latest

    finished, gained = learner.episodes - progress.episodes, learner.total_return - progress.total_return
    spent = learner.steps - learner.unfinished_steps - (progress.steps - progress.unfinished_steps)
    mean_return, mean_steps = (gained / finished, spent / finished) if finished else (np.nan, np.nan)
    row = dict(
        zip(HISTORY, (learner.steps, learner.episodes, mean_return, latest.score, mean_steps), strict=True)
    )
    row |= learner.diagnostics()
    if latest.gap is not None:
        row["gap"] = latest.gap
    monitor.log(row)
    history = [*progress.history, row]
    totals = learner.steps, learner.episodes, learner.total_return, learner.unfinished_steps
    return Progress(history, best, reached, *totals)


def screen(
    policy: Snapshot, play: Play, validation: Validation, steps: int, seed: int
) -> Candidate[Snapshot]:
    """Score a policy. The episodes are always the same, which makes policies comparable."""
    scores, played_steps = np.empty(0), 0
    while validation.wants_more(len(scores), played_steps, steps):
        batch = max(len(scores), validation.min_episodes), validation_seed(seed, len(scores))
        played = play(*batch)
        second, largest = np.sort(np.abs(np.append(0, played.scores)))[-2:]
        if largest > _WILD_RATIO * second > 0:  # A glitch must not choose the policy.
            played = play(*batch)
        scores, played_steps = np.append(scores, played.scores), played_steps + int(played.lengths.sum())
    return Candidate(policy, float(scores.mean()), None, len(scores), played_steps)


def confirm(play: Play, target: float, validation: Validation, steps: int, seed: int) -> tuple[float, bool]:
    """Return a policy's mean score on fresh episodes, and whether they confirm that it reaches the target.

    Many policies are tried, and one of them would pass by luck. So the confirming episodes must clear
    the target by six standard errors, or four times as many by four. A hopeless attempt is given up early.
    """
    scores = np.empty(0)
    for stage, (multiple, margin) in enumerate(_STAGES):
        count = int(multiple * validation.confirming_episodes) - len(scores)
        fresh = validation_seed(seed, validation.max_episodes + len(_STAGES) * steps + stage)
        scores = np.append(scores, play(count, fresh).scores)
        lead, error = scores.mean() - target, standard_error(scores)
        if lead < margin * error:
            return float(scores.mean()), False
        if multiple >= 1 and lead >= _CERTAIN_MARGIN * error:
            break
    return float(scores.mean()), True


def validation_seed(seed: int, draw: int) -> int:
    """Return a seed for episodes that steer training. No seed that a user can score with is as large."""
    return (draw + 1) << 32 | seed


def standard_error(values: np.ndarray) -> float:
    """Return the standard error of a mean; 0 for a single value."""
    return float(np.std(values, ddof=1) / np.sqrt(len(values))) if len(values) > 1 else 0.0
