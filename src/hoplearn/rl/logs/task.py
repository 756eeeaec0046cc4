"""A log on the shared protocol. Its rows are episodes, and an agent's score on them is an estimate."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from hoplearn.core.errors import InputError, check_count
from hoplearn.core.report import OWN, LeadingCases, Predictions, Report
from hoplearn.core.wording import count
from hoplearn.evaluation.comparison import describe_lead
from hoplearn.evaluation.dataset import Dataset, Rows, as_marks
from hoplearn.evaluation.keys import Keys
from hoplearn.evaluation.task import Task
from hoplearn.rl.agent import Agent
from hoplearn.rl.bandits.off_policy import effective_sample_size
from hoplearn.rl.logs.fields import Fields, choose_codes
from hoplearn.rl.logs.reading import as_transitions
from hoplearn.rl.logs.simulation import Simulated, Simulation
from hoplearn.rl.logs.steps import Steps
from hoplearn.rl.logs.transitions import Transitions
from hoplearn.rl.training import standard_error

LOGGED = "logged policy"
_REPLICAS, _EPISODES = 12, 100
# With fewer episodes, or a smaller share of the agent's within what the log covers, the log cannot tell.
_MIN_EPISODES, _MIN_COVERAGE = 10, 0.5


@dataclass(frozen=True, kw_only=True)
class LoggedEpisodes(Dataset):
    """Some episodes of a log, and the other arguments of an agent's ``fit``."""

    per_row = ("rows", "episode_keys")

    log: Transitions
    rows: Rows
    episode_keys: Keys
    training: dict[str, Any]

    def keys(self) -> Keys:
        return self.episode_keys

    def transitions(self) -> Transitions:
        """Return the steps of these episodes."""
        return self.log.take_episodes(self.rows)


@dataclass(kw_only=True)
class Estimates(Predictions):
    """The logged returns, and the agent's simulated episodes."""

    simulation: Simulation
    simulated: Simulated


@dataclass(frozen=True, kw_only=True)
class LogTask(Task[Agent, LoggedEpisodes]):
    """An agent from a log is scored in a simulation that is built from held-out episodes alone.

    Attributes
    ----------
    max_steps
        Where to stop a simulated episode. By default at the length of the longest held-out one.
    """

    subject, unit = "Estimated return", "episodes"

    max_steps: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.folds is not None:
            raise InputError("An agent is not scored in folds. Leave them out.")
        if self.max_steps is not None:
            check_count("max_steps", self.max_steps, at_most=2**31)

    def dataset(
        self, model: Agent, env: Any = None, steps: int | None = None, **options: Any
    ) -> LoggedEpisodes:
        """Take a log as the agent's ``fit`` does. A ``split`` may also be a mark for each step."""
        if env is None:
            raise InputError("This agent learned from a log. Give it a newer log, or an environment to play.")
        if not isinstance(model, Agent) or (model.__sklearn_is_fitted__() and model._run.fields is None):
            raise InputError("Only an agent that was trained on a log is scored on one.")
        if "against" in options:
            raise InputError("On a log, agents are scored one at a time. Leave out against.")
        if model.columns_ and not isinstance(env, Transitions):
            options.setdefault("columns", model.columns_)
        training = {name: options.pop(name, None) for name in ("log_dir", "callback")} | {"steps": steps}
        by_step = options.pop("split") if np.ndim(options.get("split", 0)) else None
        log = as_transitions(env, **options)
        marks = log.marks if (given := as_marks(by_step, len(log))) is None else given[log.positions]
        if marks is not None and (marks != marks[log.starts].repeat(log.lengths)).any():
            raise InputError("The split cuts through an episode. Give all of its steps the same mark.")
        return LoggedEpisodes(
            log=log,
            rows=np.arange(len(log.starts)),
            episode_keys=log.episode_keys(),
            training=training,
            marks=None if marks is None else marks[log.starts],
            columns=log.columns,
        )

    def fit(self, model: Agent, train: LoggedEpisodes, validation: LoggedEpisodes | None) -> Agent:
        """The agent holds out validation episodes of its own."""
        rows = train.rows if validation is None else np.append(train.rows, validation.rows)
        return model.fit(train.log.take_episodes(rows), **train.training)

    def refits(self, model: Agent) -> bool:
        """A table gains states by it. A network would come out as another policy than the estimated one."""
        return model._table_policy() is not None

    def predict(self, model: Agent, test: LoggedEpisodes) -> Estimates:
        log, fields = test.transitions(), _fields(model)
        steps = Steps.of(log, fields)
        fields.note_unusual(log.observations)
        simulation = Simulation(steps, _REPLICAS, self.seed, self.max_steps)
        simulated = simulation.play(partial(choose_codes, model), _EPISODES, self.seed)
        within = log.places < simulation.horizon
        logged = np.add.reduceat(steps.rewards * within, steps.starts)
        estimates = Estimates(logged, logged, {}, simulation=simulation, simulated=simulated)
        if log.propensities is not None and not any(one.is_amount for one in fields.actions):
            agrees = (choose_codes(model, steps.states, steps.masks) == steps.actions).all(axis=1)
            ratios = pd.Series(np.where(within, agrees / log.propensities, 1))
            weights = ratios.groupby(log.episodes, sort=False).prod()
            estimates.parts["importance sampling"] = weights.to_numpy()
        return estimates

    def score(self, model: Agent, test: LoggedEpisodes, predictions: Any, title: str) -> Report:
        simulation, simulated, logged = predictions.simulation, predictions.simulated, predictions.truth
        details = {"algorithm": model.description()[0], "log_can_tell": False}
        if not simulation.steps.has_episodes:  # Without them, there are no returns to compare.
            doubt = "its rows cannot be joined into episodes. Add columns for the episode and the step"
            return Report(self.subject, {}, verdict=_verdict({}, {}, doubt), details=details)
        value, coverage = float(simulated.returns.mean()), float(simulated.covered.mean())
        quantile = stdtrit(min(len(logged), _REPLICAS) - 1, 0.975)
        noise = quantile * float(simulated.returns.mean(axis=1).std(ddof=1))
        # An outcome that none of these episodes met may still occur in about one of so many.
        extremes = simulation.extremes(np.array([simulation.horizon]))[:, 0]
        worst, best = (extremes - value) / len(logged)
        own = _scores(
            value, simulated.low.mean() - noise + min(worst, 0), simulated.high.mean() + noise + max(best, 0)
        )
        margin = stdtrit(len(logged) - 1, 0.975) * standard_error(logged)
        usual = _scores(logged.mean(), logged.mean() - margin, logged.mean() + margin)
        report = Report(title, own, {LOGGED: usual})
        report.margins = {OWN: max(value - own["low"], own["high"] - value), LOGGED: float(margin)}
        for name, weights in predictions.parts.items():
            if effective_sample_size(weights) >= 3 * _MIN_EPISODES:
                mean = np.average(logged, weights=weights)
                spread = quantile * standard_error(weights / weights.mean() * (logged - mean))
                report.parts[name] = _scores(mean, mean - spread, mean + spread)
        report.details |= details | {"coverage": coverage, "max_steps": simulation.horizon}
        report.notes.append(
            f"The agent's return is its total reward in up to {count(simulation.horizon, 'step')}, in a "
            "simulation built from these episodes. Low and high are the ends of a 95% interval. They assume "
            "that the states hold all that decided the logged actions and their outcomes."
        )
        mostly_end = simulation.steps.terminated.sum() > 0.9 * len(logged)
        if mostly_end and (capped := simulated.capped.mean()) > 0.1:
            report.notes.append(
                f"{capped:.0%} of the agent's episodes had not ended by then, so longer ones have another "
                "return. --max-steps sets the length."
            )
        if coverage < 0.995:
            report.notes.append(
                f"{1 - coverage:.0%} of the agent's episodes reach a state or an action that these episodes "
                "do not cover. From there on, the interval allows for the worst and the best logged outcome."
            )
        doubt = _doubt(simulation.steps, coverage, own["high"] - own["low"] > np.ptp(extremes))
        report.verdict, report.details["log_can_tell"] = _verdict(own, usual, doubt), not doubt
        return report

    def leading_cases(self, model: Agent, test: LoggedEpisodes, predictions: Any) -> LeadingCases:
        log, steps, fields = test.transitions(), predictions.simulation.steps, _fields(model)
        chosen = choose_codes(model, steps.states, steps.masks)
        table = log.observations.assign(
            **{f"logged {name}": column.to_numpy() for name, column in log.actions.items()},
            **{f"agent's {name}": column.to_numpy() for name, column in fields.action_table(chosen).items()},
        )
        differs = table[(chosen != steps.actions.round()).any(axis=1)]
        caption = (
            f"The agent chooses a different action in {len(differs) / len(table):.0%} of the held-out steps."
        )
        counted = differs.value_counts(dropna=False).rename("times").reset_index(allow_duplicates=True)
        return LeadingCases(f"{caption} The most frequent come first.", counted)


def _fields(agent: Agent) -> Fields:
    assert agent._run.fields is not None
    return agent._run.fields


def _scores(value: float, low: float, high: float) -> dict[str, float]:
    return {"mean_return": float(value), "low": float(low), "high": float(high)}


def _doubt(steps: Steps, coverage: float, is_wide: bool) -> str:
    """Return why a log cannot tell how good the agent is, or nothing if it can."""
    if len(steps.starts) < _MIN_EPISODES:
        return f"only {count(len(steps.starts), 'episode')} could be held out, and {_MIN_EPISODES} are needed"
    if coverage < _MIN_COVERAGE:
        return "the agent mostly goes where the held-out episodes did not. Log more, or more varied, episodes"
    return "the interval is wider than the range of all logged outcomes. Log more episodes" if is_wide else ""


def _verdict(own: dict[str, float], logged: dict[str, float], doubt: str) -> str:
    if doubt:
        return f"No winner can be named, as the log is not enough: {doubt}."
    lead = own["mean_return"] - logged["mean_return"]
    reach = own["mean_return"] - own["low"] if lead > 0 else own["high"] - own["mean_return"]
    margin = partial(np.hypot, reach, logged["high"] - logged["mean_return"])
    return describe_lead(
        "estimated mean return", "the agent", f"the {LOGGED}", own["mean_return"], lead, margin
    )
