"""One training run of a table: learning in stretches, scoring between them, and keeping the best."""

from typing import Any, NamedTuple

import numpy as np

from hoplearn.core.errors import InputError
from hoplearn.core.streams import random_below
from hoplearn.envs.batch import episode_seeds
from hoplearn.envs.foreign import Foreign, copy_env
from hoplearn.envs.grid import View
from hoplearn.rl.episodes import Episodes, Rules, run_table
from hoplearn.rl.solvers import Solution, solve
from hoplearn.rl.tabular.loop import EPISODES, FINISHED, LENGTH, Memory, Settings, learn, new_memory
from hoplearn.rl.tabular.start import first_value
from hoplearn.rl.training import Monitor, standard_error, validation_seed

_EVALUATIONS = 20
_FEWEST_EPISODES, _MOST_EPISODES, _CONFIRMING_EPISODES = 10, 2_560, 100
# Steps between looks at Ctrl-C and the progress bar: about a twentieth of a second.
_COMPILED_STRETCH, _PYTHON_STRETCH = 1_000_000, 5_000
# Where episodes have no limit, validation in Python cannot afford the full cap.
_PYTHON_VALIDATION_CAP = 1_000


class Candidate(NamedTuple):
    """A table as it was evaluated. The higher its rank, the better."""

    table: np.ndarray
    row: dict[str, float]
    rank: list[float]


class Run:
    """Training that can stop anywhere and go on with the same result.

    Evaluations fall at steps that do not depend on the budget. The one at the end of a budget is
    therefore kept apart, in `last`, and forgotten if training goes on.
    """

    def __init__(self, rules: Rules, view: View, settings: Settings, seed: int, usual_steps: int) -> None:
        self.rules, self.view, self.settings, self.seed = rules, view, settings, seed
        self.memory = new_memory(rules, view.n_cells, settings, seed)
        self.steps, self.reached_target, self.threads = 0, False, 1
        self.rows: list[dict[str, float]] = []
        self.best: Candidate | None = None
        self.last: Candidate | None = None
        self._interval = max(usual_steps // _EVALUATIONS, 1)
        self._returns_so_far = 0.0
        model = rules.model()
        self.optimum: Solution | None = None if model is None else solve(model, settings.discount)
        self._legal = None if model is None else model.mask | model.terminal[:, None]
        self._judge = rules
        if not isinstance(rules, Foreign):
            self.rules, self._judge = rules.for_training(), rules.for_validation()
        elif (spare := copy_env(rules.env)) is not None:
            self._judge = Foreign(spare)
        if start := first_value(self._judge, settings.discount, seed):
            self.memory.values[:] = start

    def train(
        self, steps: int, episodes: int, target: float | None, monitor: Monitor, checkpoint: Any
    ) -> None:
        """Go on up to these totals, the target or Ctrl-C. ``checkpoint()`` is called after evaluations."""
        stretch = _PYTHON_STRETCH if isinstance(self.rules, Foreign) else _COMPILED_STRETCH
        self.reached_target, self.last = False, None
        self._restart_foreign()
        while self.steps < steps and self.memory.place[EPISODES] < episodes and not monitor.interrupted:
            due = self._next_evaluation()
            wanted = min(stretch, due - self.steps, steps - self.steps)
            taken = learn(self.rules, self.view.bins, self.memory, self.settings, wanted, episodes)
            self.steps += taken
            monitor.advance(taken)
            if self.steps == due:
                candidate = self._evaluate(target, monitor)
                self.rows.append(candidate.row)
                self._returns_so_far = float(self.memory.returns[FINISHED])
                if self.reached_target or self.best is None or candidate.rank >= self.best.rank:
                    self.best = candidate
                if self.reached_target:
                    return
                checkpoint()
        if not self.rows or self.rows[-1]["steps"] < self.steps:
            self.last = self._evaluate(target, monitor)

    def kept(self) -> Candidate:
        """Return the best table evaluated: of equals, the latest."""
        if self.last and (self.reached_target or self.best is None or self.last.rank >= self.best.rank):
            return self.last
        assert self.best is not None
        return self.best

    def state(self) -> dict[str, Any]:
        """Return what `restore` needs, besides the arguments of the constructor."""
        return {
            "memory": self.memory._asdict(),
            "rows": self.rows,
            "best": self.best and self.best._asdict(),
            "returns_so_far": self._returns_so_far,
        }

    def restore(self, state: dict[str, Any], steps: int) -> None:
        """Stand where an earlier run stood after these steps."""
        for name in Memory._fields:
            array, saved = getattr(self.memory, name), state["memory"][name]
            if array.shape != saved.shape:
                raise InputError("Training cannot go on with other settings or bins. Start a new agent.")
            array[:] = saved
        self.steps, self.rows, self._returns_so_far = steps, list(state["rows"]), state["returns_so_far"]
        self.best = state["best"] and Candidate(**state["best"])

    def _next_evaluation(self) -> int:
        """Space evaluations closely at first, then evenly, and more widely in a very long run."""
        done = int(self.rows[-1]["steps"]) if self.rows else 0
        gap = min(max(done, self._interval // 16, 1), max(self._interval, done // _EVALUATIONS))
        return max(done + gap, self.steps + 1)

    def _restart_foreign(self) -> None:
        if isinstance(self.rules, Foreign):
            self.rules.next_seed = random_below(self.memory.rng, 2**31)
            self.memory.place[LENGTH] = 0

    def _table(self) -> np.ndarray:
        """Return the action values so far, with minus infinity for illegal actions."""
        shape = (-1, self.view.n_cells, self.rules.n_actions)
        table = self.memory.values.reshape(shape).mean(axis=0)
        if not np.isfinite(table).all():
            raise InputError("The values have overflowed. Use a discount below 1, or smaller rewards.")
        tried = self.memory.visits.reshape(shape).sum(axis=0) > 0
        met = tried.any(axis=1, keepdims=True)
        table[~met[:, 0]] = 0  # Such as the states that end an episode, wherever the table started.
        if self._legal is not None:
            table[~self._legal] = -np.inf
        elif self.rules.masked:  # All that is known of the masks is which actions were taken.
            table[~tried & met] = -np.inf
        return table

    def _evaluate(self, target: float | None, monitor: Monitor) -> Candidate:
        table, previous = self._table(), self.rows[-1] if self.rows else {"episodes": 0}
        episodes = int(self.memory.place[EPISODES])
        finished = episodes - previous["episodes"]
        gained = float(self.memory.returns[FINISHED]) - self._returns_so_far
        score = self._validate(table, in_full=target is not None)
        row = {
            "steps": self.steps,
            "episodes": episodes,
            "training_return": gained / finished if finished else np.nan,
            "evaluation_score": score,
        }
        rank = [score]
        if self.optimum is not None:  # The exact worth of the policy outranks any sample of it.
            row["gap"] = self.optimum.gap(table.argmax(axis=1))
            rank = [-float(f"{row['gap']:.6g}"), score if np.isinf(row["gap"]) else 0.0]
        if target is not None and score >= target:
            fresh = episode_seeds(validation_seed(self.seed, len(self.rows) + 1), _CONFIRMING_EPISODES)
            scores = self._play(table, fresh).scores
            self.reached_target = bool(scores.mean() - 2 * standard_error(scores) >= target)
        if self._judge is self.rules:
            self._restart_foreign()
        monitor.log(row)
        return Candidate(table, row, rank)

    def _validate(self, table: np.ndarray, in_full: bool) -> float:
        """Return the mean score, on as many episodes as a fifth of the training time allows."""
        unlimited = isinstance(self.rules, Foreign) and self.rules.time_limit is None
        cap = _PYTHON_VALIDATION_CAP if unlimited and not in_full else None
        seeds = episode_seeds(validation_seed(self.seed), _MOST_EPISODES if self.optimum is None else 160)
        scores, spent = np.empty(0), 0
        while len(scores) < len(seeds) and spent <= self._interval // 10:
            played = self._play(table, seeds[len(scores) : max(2 * len(scores), _FEWEST_EPISODES)], cap)
            scores, spent = np.append(scores, played.scores), spent + played.lengths.sum()
        return float(scores.mean())

    def _play(self, table: np.ndarray, seeds: np.ndarray, cap: int | None = None) -> Episodes:
        return run_table(self._judge, table, self.view.bins, seeds, cap, self.threads)
