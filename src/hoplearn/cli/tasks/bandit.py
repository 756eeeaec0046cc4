"""``train bandit``, and ``predict`` and ``evaluate`` for a bandit."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from cyclopts import Group, Parameter

import hoplearn as hl
from hoplearn.cli.fitting import configure, open_model, save_model, train_and_save
from hoplearn.cli.options import Input, Options, Output, TrainingOptions
from hoplearn.cli.printing import draw, show_report, show_rows
from hoplearn.cli.reading import Reading
from hoplearn.core.report import Report


@Parameter(name="*", group=Group("Columns of the log (by name or number; usual names are found)"))
@dataclass(kw_only=True)
class Columns:
    """The columns of a log.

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
    """

    arm: str | None = None
    reward: str | None = None
    propensity: str | None = None
    time: str | None = None
    available: str | None = None


def train(
    log: Input,
    /,
    *,
    output: Output = None,
    context: str | None = None,
    categorical: str | None = None,
    alpha: float | None = None,
    test_share: float = 0.3,
    columns: Columns = Columns(),
    reading: Reading = Reading(),
    options: TrainingOptions = TrainingOptions(),
) -> None:
    """Learn which arm to show from a log, and estimate the new policy's value on the log's later part.

    Parameters
    ----------
    log
        A table with a row for each decision: its context, the arm shown and the reward.
    output
        Save the bandit, trained on the whole log, to this file.
    context
        The columns known before the decision, separated by commas, or none. Default: all that may be.
    categorical
        Columns of numbers that are codes, separated by commas.
    alpha
        How much the saved bandit explores. Default: 1.
    test_share
        The share of the log, at its end, on which the value is estimated.
    """
    from hoplearn.rl.bandits.experiment import BanditExperiment

    bandit = configure(hl.LinUCB(), options, alpha=alpha)
    chosen: dict[str, Any] = {"context": _names(context), "categorical": _names(categorical) or ()}
    rows = hl.read_log(log, **chosen, **asdict(columns), **reading.options())
    train_and_save(
        bandit, BanditExperiment(rows, test_share), output, options, lambda _, report: _chart(report)
    )


def predict(
    model: Path,
    requests: Input,
    /,
    *,
    output: Output = None,
    explore: bool = False,
    available: str | None = None,
    reading: Reading = Reading(),
    options: Options = Options(),
) -> None:
    """Choose an arm for each row of a table of contexts.

    Parameters
    ----------
    model
        A saved bandit.
    requests
        A table with the columns of context that the bandit learned from. Columns of ids are passed on.
    output
        Write the table to this .csv, .tsv, .parquet or .xlsx file.
    explore
        Favour uncertain arms too, as the bandit does online. Default: the best guess.
    available
        The column of the arms on offer, like a|b|c.
    """
    from hoplearn.rl.bandits.reading import read_requests

    bandit = open_model(model, options)
    numbers, categories = bandit.context_names_
    contexts, offers, ids = read_requests(
        requests, numbers, categories, bandit.arms_, available, **reading.options()
    )
    choices = bandit.decisions(contexts, offers, explore)

    def chart() -> Any:
        from hoplearn.charts.bandit import share_chart

        return share_chart(choices["arm"].value_counts(normalize=True).to_frame("LinUCB"))

    draw(chart, options)
    show_rows(ids.join(choices), output, options)


def evaluate(
    model: Path,
    log: Input,
    /,
    *,
    save: Path | None = None,
    columns: Columns = Columns(),
    reading: Reading = Reading(),
    options: Options = Options(),
) -> None:
    """Estimate a saved bandit's value on a log that it has not learned from.

    Parameters
    ----------
    model
        A saved bandit.
    log
        A table of contexts, arms and rewards.
    save
        Afterwards learn from this log too, and save the bandit to this file.
    """
    bandit = open_model(model, options)
    numbers, categories = bandit.context_names_
    # A bandit that learned from plain vectors knows its columns only by their order.
    chosen = {} if "0" in numbers else {"context": numbers + categories, "categorical": categories}
    rows = hl.read_log(log, **chosen, **asdict(columns), **reading.options())
    report = hl.evaluate_policy(bandit, rows)
    if save is not None:
        from hoplearn.rl.bandits.experiment import unseen_rows

        rows = unseen_rows(bandit, rows)
        bandit.update_many(rows.contexts, rows.arms, rows.rewards)
        save_model(bandit, save, options)
    draw(lambda: _chart(report), options)
    show_report(report, options)


def _names(listed: str | None) -> list[str] | None:
    if listed is None:
        return None
    return [] if listed.lower() == "none" else [name.strip() for name in listed.split(",")]


def _chart(report: Report) -> Any:
    from hoplearn.charts.bandit import policy_chart

    return policy_chart(report)
