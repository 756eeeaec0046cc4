"""The commands' arguments for a bandit."""

from dataclasses import KW_ONLY, asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

import hoplearn as hl
from hoplearn.cli import commands
from hoplearn.cli.commands import Answers
from hoplearn.cli.options import RUNNING, Column, Input, Options, Setting
from hoplearn.cli.printing import chart
from hoplearn.cli.reading import Reading
from hoplearn.cli.settings import configure, save_model

if TYPE_CHECKING:
    from hoplearn.io.schema import Names
    from hoplearn.rl.bandits.task import BanditTask, Rounds


@Parameter(name="*")
@dataclass(kw_only=True)
class LogColumns:
    """
    Parameters
    ----------
    arm
        The column of the arm that was shown, such as an ad's id.
    reward
        The column of rewards, such as clicks.
    propensity
        The column of the probability with which the logging policy chose that arm.
    time
        The column of times. The rows are sorted by it.
    available
        The column of the available arms, written like a|b|c.
    split
        The column that marks each row as train, validation or test. Default: test on the end of the log.
    """

    arm: Column = None
    reward: Column = None
    propensity: Column = None
    time: Column = None
    available: Column = None
    split: Column = None


@dataclass
class Train(commands.Train):
    """Learn which arm to show from a log, and estimate the new policy's value on the log's later part.

    Parameters
    ----------
    log
        A table with a row for each round: its context, the arm shown and the reward.
    output
        Save the bandit to this file. It is trained on all rows, except any that are marked test.
    context
        The columns that were known before the decision, separated by commas, or none. Default: all other
        columns, except ids and those that seem to depend on the decision.
    categorical
        Numeric columns to treat as categories, separated by commas.
    alpha
        How much the saved bandit explores, in standard deviations. Default: it adapts to the rewards.
    half_life
        Forget old rewards: their weight halves after this many rounds.
    arm_features
        A table with a row for each arm: its name and features. A new arm starts from the rewards of
        similar arms.
    test_share
        The fraction of the log, at its end, on which the value is estimated.
    """

    name = "bandit"
    unused = "--cluster --device"
    log: Input
    _: KW_ONLY
    context: Annotated[str | None, Parameter(metavar="COLUMNS")] = None
    categorical: Annotated[str, Parameter(metavar="COLUMNS")] = "none"
    alpha: Setting[float | None] = None
    half_life: Setting[float | None] = None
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
        A table of contexts, arms and rewards. With no input, the scores from training are shown.
    save
        Also learn from those rounds, except any marked test, and save the bandit to this file.
    arm_features
        A table of new or changed arms, with their features.
    """

    name = "bandit"
    unused = "--cluster --device"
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
        The random seed for --propensity. Default: a new one in each run, which correct propensities need.
    """

    seed: Annotated[int | None, Parameter(group=RUNNING)] = None  # type: ignore[assignment]


@dataclass
class Predict(commands.Predict):
    """Choose an arm for each row of a table of contexts.

    Parameters
    ----------
    requests
        A table with the columns of context that the bandit learned from. Columns of ids are copied to the
        output.
    explore
        Favour uncertain arms too, as the bandit does online. Default: the highest expected reward.
    available
        The column of the available arms, written like a|b|c.
    positions
        Fill this many positions with different arms, and write a row for each.
    propensity
        Make some choices at random, and write each choice's probability. Keep that column in your log.
    epsilon
        For --propensity: the probability of a random choice. Default: 0.05.
    arm_features
        A table of new or changed arms, with their features.
    """

    unused = "--cluster --device"
    requests: Input
    _: KW_ONLY
    explore: bool = False
    available: Column = None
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
        configure(model, self.options, epsilon=self.epsilon)
        _describe_arms(model, self.arm_features, model.columns_)
        asked = self.available, self.explore, self.positions, self.propensity
        choices = decisions_for(model, self.requests, *asked, **self.reading.options())
        return Answers(choices, chart("bandit:choices_chart", choices))


def _describe_arms(model: "hl.LinUCB", source: str | None, columns: "Names") -> None:
    from hoplearn.rl.bandits.reading import read_arm_features

    if source is not None:
        model.describe_arms(read_arm_features(source, columns))


def _names(listed: str) -> list[str]:
    return [] if listed.lower() == "none" else [name.strip() for name in listed.split(",")]
