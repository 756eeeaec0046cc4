"""The commands' arguments for a bandit."""

from dataclasses import KW_ONLY, asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from cyclopts import Group, Parameter

import hoplearn as hl
from hoplearn.cli import commands
from hoplearn.cli.commands import Answers
from hoplearn.cli.options import Input
from hoplearn.cli.printing import chart
from hoplearn.cli.reading import Reading
from hoplearn.cli.settings import configure, save_model

if TYPE_CHECKING:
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
        How much the saved bandit explores. Default: 1.
    test_share
        The share of the log, at its end, on which the value is estimated.
    """

    name = "bandit"
    log: Input
    _: KW_ONLY
    context: str | None = None
    categorical: str = "none"
    alpha: float | None = None
    test_share: float = 0.3
    columns: LogColumns = field(default_factory=LogColumns)
    reading: Reading = field(default_factory=Reading)

    def task_settings(self) -> dict[str, object]:
        return {"test_share": self.test_share}

    def estimator(self) -> "hl.LinUCB":
        return configure(hl.LinUCB(), self.options, alpha=self.alpha)

    def read(self, model: "hl.LinUCB", task: "BanditTask") -> "Rounds":
        context = None if self.context is None else _names(self.context)
        categorical, columns = _names(self.categorical), asdict(self.columns)
        log = hl.read_log(
            self.log, context=context, categorical=categorical, **columns, **self.reading.options()
        )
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
    """

    name = "bandit"
    log: Input | None = None
    _: KW_ONLY
    save: Path | None = None
    columns: LogColumns = field(default_factory=LogColumns)
    reading: Reading = field(default_factory=Reading)

    def read(self, model: "hl.LinUCB", task: "BanditTask") -> "Rounds | None":
        if self.log is None:
            if self.save is not None:
                raise hl.InputError("--save needs a log to learn from. Name one.")
            return None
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
    """

    requests: Input
    _: KW_ONLY
    explore: bool = False
    available: str | None = None
    reading: Reading = field(default_factory=Reading)

    def answer(self, model: "hl.LinUCB") -> Answers:
        from hoplearn.rl.bandits.reading import decisions_for

        choices = decisions_for(model, self.requests, self.available, self.explore, **self.reading.options())
        return Answers(choices, chart("bandit:choices_chart", choices))


def _names(listed: str) -> list[str]:
    return [] if listed.lower() == "none" else [name.strip() for name in listed.split(",")]
