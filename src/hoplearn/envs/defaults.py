"""What an environment tells an agent about how to learn on it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from hoplearn.core.packing import record
from hoplearn.envs.discretizer import Discretizer


@dataclass(frozen=True)
class TabularConfig:
    """How a table learns. `hoplearn.QLearning` chooses whatever is None."""

    #: The budget.
    steps: int | None = None
    episodes: int | None = None
    learning_rate: float | None = None
    epsilon: float | None = None
    #: The number of updates after which a value's step size has halved.
    step_size_decay: float | None = None
    #: Hold updates back until the episode ends, then apply them from last to first. Not with masks.
    backward: bool = False
    #: Take one step from each state in turn. For environments whose whole state is its row in the table.
    sweep: bool = False
    #: Unless the user sets a budget or a way to learn, take no steps, and solve the model instead.
    solve: bool = False
    #: In place of the environment's own.
    discretizer: Discretizer | None = None
    #: Turns the best action of each row into the one to take, with what the model does not know.
    adjust: Callable[[np.ndarray], np.ndarray] | None = None


@record("dqn config")
@dataclass(frozen=True)
class DQNConfig:
    """How a DQN learns. These values serve every environment that brings none of its own.

    A pair is a schedule, from its first value towards its second. Schedules follow the steps taken and
    not the budget, so a run that is extended equals one that was longer from the start.
    """

    #: The budget, and the score that ends it early, unless the user gives either.
    steps: int = 500_000
    target: float | None = None
    #: Copies of the environment that are stepped together.
    n_envs: int = 16
    #: Steps collected between two rounds of updates. The target network is fixed during a round.
    train_frequency: int = 256
    #: Steps of pure exploration, which also show the size of the rewards.
    warm_up: int = 2_048
    schedule_half_life: int = 20_000
    hidden: int = 96
    batch_size: int = 128
    memory: int = 200_000
    learning_rate: tuple[float, float] = (3e-3, 2e-4)
    #: Few while almost any update helps, and more once the problem proves hard.
    updates_per_step: tuple[float, float] = (1 / 16, 1 / 6)
    #: Long returns carry rewards back quickly, and short ones are less biased by older policies.
    n_steps: tuple[float, float] = (20, 3)
    #: The lasting share of exploring steps in the copies that explore least and most.
    epsilon: tuple[float, float] = (0.01, 0.3)
    #: Steps over which exploration falls to that share.
    exploration_steps: int = 3_000
    #: The most steps that explore in a row. 1 is plain epsilon-greedy.
    max_exploration_length: int = 100
    #: Polyak rates per round: of the target network, and of the moving average that is the agent.
    target_rate: float = 1.0
    ema_rate: float = 0.4
    #: The size of a typical value. With 0 it is estimated from the first rewards.
    value_unit: float = 0.0
    #: See `hoplearn.rl.training.Validation`.
    min_evaluation_gap: int = 2_048
    min_episodes: int = 4
    confirming_episodes: int = 32
    #: The evenly spaced values that stand for each dimension of a continuous action.
    action_levels: int = 5
    #: The latest images that make one input. With 0, random play decides.
    frames: int = 0

    def at(self, schedule: tuple[float, float], steps: int) -> float:
        """Return a schedule's value after some steps."""
        first, last = schedule
        return last + (first - last) / (1 + steps / self.schedule_half_life)


#: Compiled episodes are cheap, so more of them can steady the choice of the best agent.
COMPILED_DQN = DQNConfig(min_episodes=32, confirming_episodes=128)


@dataclass(frozen=True)
class AgentDefaults:
    """All that agents need to know about one kind of environment, so that they never ask for its name.

    Code from a higher layer is named as ``"package.module:name"`` within hoplearn, and imported on first
    use. A table therefore never loads PyTorch.
    """

    #: What ``hoplearn train agent`` uses.
    algorithm: Literal["q", "dqn"] = "q"
    tabular: TabularConfig = TabularConfig()
    #: For ``as_taught``: the tutorials' settings, and the constructor's options that give their problem.
    taught: TabularConfig | None = None
    taught_options: Mapping[str, object] = field(default_factory=dict)
    #: The action that wins ties in a table, or -1 for none.
    tie_break_action: int = -1
    dqn: DQNConfig = COMPILED_DQN
    #: Names a `hoplearn.rl.dqn.observers.Observer`, which brings a DQN's inputs and network.
    observer: str | None = None
    #: False where validation scores are not returns, so that a ``target_return`` would mislead.
    takes_target: bool = True
    #: True where the user's data may describe any problem, so that an agent can act in that problem too.
    describes_others: bool = False
    scoring_episodes: int = 100
    #: Names a `hoplearn.rl.benchmark.Benchmark`, which brings baselines and a report of its own.
    scoring: str | None = None
    #: Names a function that ``solve`` calls in place of the exact solver. See `hoplearn.rl.solvers.plans`.
    solver: str | None = None
    #: The constructor's options that ``solve`` uses unless given others.
    solver_options: Mapping[str, object] = field(default_factory=dict)
    #: Names a function of the environment, its exact solution and their table, which returns a fuller table.
    solution_table: str | None = None
    #: Names a function of the environment and its exact solution, which returns a chart.
    solution_chart: str | None = None
    #: Names a function of the environment, its exact solution and the solution's report, which adds to that.
    solution_report: str | None = None
