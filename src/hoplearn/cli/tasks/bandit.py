"""The commands' arguments for a bandit."""

from dataclasses import KW_ONLY, asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from cyclopts import Group, Parameter

import hoplearn as hl
from hoplearn.cli import commands
from hoplearn.cli.commands import Answers
from hoplearn.cli.options import Input, Options
from hoplearn.cli.printing import chart
from hoplearn.cli.reading import Reading
from hoplearn.cli.settings import configure, save_model

if TYPE_CHECKING:
    from hoplearn.io.schema import Names
    from hoplearn.rl.bandits.task import BanditTask, Rounds


@Parameter(name="*", group=Group("Columns of the log (by name or number; usual names are found)"))
@dataclass(kw_only=True)
class LogColumns:
    """
    Parameters
    ----------
    arm
        What was shown, such as an ad's id.
    reward
        What it earned, such as a click.
    propensity
        The chance that the logging policy gave to the arm that it showed.
    time
        When. The rows are sorted by it.
    available
        The arms on offer, like a|b|c.
    split
        Your own split: train, validation or test. Default: the end of the log is the test.
    """

    arm: str | None = None
    reward: str | None = None
    propensity: str | None = None
    time: str | None = None
    available: str | None = None
    split: str | None = None


@dataclass
class Train(commands.Train):
    """Learn which arm to show from a log, and estimate the new policy's value on the log's later part.

    Parameters
    ----------
    log
        A table with a row for each round: its context, the arm shown and the reward.
    output
        Save the bandit, trained on all but the rows marked test, to this file.
    context
        The columns known before the decision, separated by commas, or none. Default: all that may be.
    categorical
        Columns of numbers that are codes, separated by commas.
    alpha
        How much the saved bandit explores, in standard deviations. Default: it adapts to the rewards.
    half_life
        Forget: after this many further rounds, a reward counts half.
    arm_features
        A table with a row for each arm: its name and features. An arm starts from what similar arms earned.
    test_share
        The share of the log, at its end, on which the value is estimated.
    """

    name = "bandit"
    log: Input
    _: KW_ONLY
    context: str | None = None
    categorical: str = "none"
    alpha: float | None = None
    half_life: float | None = None
    arm_features: Input | None = None
    test_share: float = 0.3
    columns: LogColumns = field(default_factory=LogColumns)
    reading: Reading = field(default_factory=Reading)

    def task_settings(self) -> dict[str, object]:
        return {"test_share": self.test_share}

    def estimator(self) -> "hl.LinUCB":
        return configure(hl.LinUCB(), self.options, alpha=self.alpha, half_life=self.half_life)

    def read(self, model: "hl.LinUCB", task: "BanditTask") -> "Rounds":
        context = None if self.context is None else _names(self.context)
        categorical, columns = _names(self.categorical), asdict(self.columns)
        log = hl.read_log(
            self.log, context=context, categorical=categorical, **columns, **self.reading.options()
        )
        _describe_arms(model, self.arm_features, log.columns)
        return task.dataset(model, log)


@dataclass
class Evaluate(commands.Evaluate):
    """Estimate a saved bandit's value on the rounds of a log that it has not learned from.

    Parameters
    ----------
    log
        A table of contexts, arms and rewards. Default: the scores from training.
    save
        Also learn from those rounds, except any marked test, and save the bandit to this file.
    arm_features
        A table of new or changed arms, with their features.
    """

    name = "bandit"
    log: Input | None = None
    _: KW_ONLY
    save: Path | None = None
    arm_features: Input | None = None
    columns: LogColumns = field(default_factory=LogColumns)
    reading: Reading = field(default_factory=Reading)

    def read(self, model: "hl.LinUCB", task: "BanditTask") -> "Rounds | None":
        if self.log is None:
            if self.save is not None or self.arm_features is not None:
                raise hl.InputError("--save and --arm-features need a log. Name one.")
            return None
        _describe_arms(model, self.arm_features, model.columns_)
        encoder = model.encoder_
        log = hl.read_log(
            self.log,
            context=None if encoder.by_position else encoder.names,
            categorical=[] if encoder.by_position else [*encoder.categories],
            columns=model.columns_,
            **asdict(self.columns),
            **self.reading.options(),
        )
        self._rounds = task.dataset(model, log)
        return self._rounds

    def show(self, model: "hl.LinUCB", report: "hl.Report") -> None:
        from hoplearn.evaluation.keys import is_known

        if self.save is not None:
            learned = ~is_known(self._rounds.keys(), model.row_keys_)
            learned[self._rounds.marked("test")] = False
            new = self._rounds.log[learned]
            model.update_many(new.contexts, new.arms, new.rewards, new.times)
            save_model(model, self.save, self.options)
        super().show(model, report)


@dataclass(kw_only=True)
class PredictOptions(Options):
    """
    Parameters
    ----------
    seed
        Repeat the random choices of --propensity. Default: new ones in each run, as true propensities need.
    """

    seed: int | None = None  # type: ignore[assignment]


@dataclass
class Predict(commands.Predict):
    """Choose an arm for each row of a table of contexts.

    Parameters
    ----------
    requests
        A table with the columns of context that the bandit learned from. Columns of ids are passed on.
    explore
        Favour uncertain arms too, as the bandit does online. Default: the best guess.
    available
        The column of the arms on offer, like a|b|c.
    positions
        Fill this many positions with different arms, and write a row for each.
    propensity
        Choose at random now and then, and write the chance that each choice had. Keep it in your log.
    epsilon
        The chance of such a random choice. Default: 0.05.
    arm_features
        A table of new or changed arms, with their features.
    """

    requests: Input
    _: KW_ONLY
    explore: bool = False
    available: str | None = None
    positions: int | None = None
    propensity: bool = False
    epsilon: float | None = None
    arm_features: Input | None = None
    reading: Reading = field(default_factory=Reading)
    options: PredictOptions = field(default_factory=PredictOptions)

    def answer(self, model: "hl.LinUCB") -> Answers:
        from hoplearn.rl.bandits.reading import decisions_for

        if self.epsilon is not None and not self.propensity:
            raise hl.InputError("--epsilon is used only with --propensity. Add that, or leave it out.")
        _describe_arms(
            configure(model, self.options, epsilon=self.epsilon), self.arm_features, model.columns_
        )
        asked = self.available, self.explore, self.positions, self.propensity
        choices = decisions_for(model, self.requests, *asked, **self.reading.options())
        return Answers(choices, chart("bandit:choices_chart", choices))


def _describe_arms(model: "hl.LinUCB", source: str | None, columns: "Names") -> None:
    from hoplearn.rl.bandits.reading import read_arm_features

    if source is not None:
        model.describe_arms(read_arm_features(source, columns))


def _names(listed: str) -> list[str]:
    return [] if listed.lower() == "none" else [name.strip() for name in listed.split(",")]
