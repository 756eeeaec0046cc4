"""The settings of a DQN's training."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Plan:
    """How to train. These defaults serve every environment that is not hoplearn's own.

    A pair is a schedule, from its first value towards its second. Schedules follow the steps taken and
    not the budget, so a run that is extended equals one that was longer from the start.
    """

    #: The budget.
    steps: int = 500_000
    #: Copies of the environment that are stepped together.
    n_envs: int = 16
    #: Steps collected between two bouts of learning. The target network is still during a bout.
    phase: int = 256
    #: Steps of pure exploration, which also show the size of the rewards.
    warm_up: int = 2_048
    #: The step at which schedules are half way.
    settling: int = 20_000
    hidden: int = 96
    batch_size: int = 128
    memory: int = 200_000
    learning_rate: tuple[float, float] = (3e-3, 2e-4)
    #: Gradient updates a step: few while almost any update helps, more once the problem proves hard.
    updates_per_step: tuple[float, float] = (1 / 16, 1 / 6)
    #: Long returns carry rewards back quickly, and short ones are less biased by older policies.
    n_steps: tuple[float, float] = (20, 3)
    #: The lasting share of exploring steps, in the least and the most adventurous copy.
    epsilon: tuple[float, float] = (0.01, 0.3)
    #: Steps over which exploration falls to that share.
    exploring: int = 3_000
    #: The longest run of exploring steps. 1 is plain epsilon-greedy.
    longest_burst: int = 100
    #: How far the target network, and the averaged one that is evaluated, follow after each bout.
    target_rate: float = 1.0
    average_rate: float = 0.4
    #: The size of a typical value. With 0 it is estimated from the first rewards.
    value_unit: float = 0.0
    #: The fewest steps between evaluations, and the fewest episodes in one.
    evaluation_gap: int = 2_048
    episodes: int = 4
    #: Fresh episodes that confirm a target. A near thing gets four times as many.
    confirming: int = 32

    def at(self, schedule: tuple[float, float], steps: int) -> float:
        """Return a schedule's value after some steps."""
        first, last = schedule
        return last + (first - last) / (1 + steps / self.settling)
