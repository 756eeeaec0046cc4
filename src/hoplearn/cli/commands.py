"""``train``, ``predict`` and ``evaluate``, each written once.

A task's module in `hoplearn.cli.tasks` has a subclass of each, under the same name. Its fields are the task's
arguments and options, and its methods turn them into a model and a dataset.
"""

import shlex
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from hoplearn.cli.options import Options, Output, PageOutput, TrainingOptions, flags
from hoplearn.cli.printing import draw, show_report, show_rows
from hoplearn.cli.running import Command, check_same_sort, is_helping_rank
from hoplearn.cli.settings import open_model, save_model
from hoplearn.core.errors import InputError
from hoplearn.core.files import checkpoint_path, input_files, is_stream
from hoplearn.core.names import resolve
from hoplearn.core.notes import collect_notes
from hoplearn.core.progress import announce
from hoplearn.tasks import TASKS

if TYPE_CHECKING:
    import altair as alt
    import pandas as pd

    from hoplearn.core.report import Report
    from hoplearn.evaluation.dataset import Dataset
    from hoplearn.evaluation.protocol import Result
    from hoplearn.evaluation.task import Task

# What still applies when ``evaluate`` repeats the scores from training.
_WITHOUT_INPUT = {*flags(Options), "--report", "--top", "--network"}


@dataclass(kw_only=True)
class Reporting(Command):
    """
    Parameters
    ----------
    page_output
        Write a report to this .html file, with the scores, charts and example predictions.
    """

    page_output: PageOutput = None

    def write_page(self, report: "Report") -> None:
        """Write the page if ``--report`` asks for one. Call this last, as drawing can fail."""
        if self.page_output is None or is_helping_rank():
            return
        from hoplearn.charts.page import save_page

        sys.stdout.flush()  # The renderer is native code, which ends the process if it fails.
        save_page(report, self.page_output, shlex.join(["hoplearn", *self.command_line]), input_files())
        announce(f"Wrote {self.page_output}", self.options.verbose)


class Scoring(Reporting):
    """What ``train`` and ``evaluate`` share."""

    name: ClassVar[str]

    def task(self) -> "Task":
        """Return the task, with the protocol's settings."""
        return resolve(TASKS[self.name].task)(seed=self.options.seed, **self.task_settings())

    def task_settings(self) -> dict[str, object]:
        """Return the task's own settings, such as ``folds``."""
        return {}

    def show(self, model: Any, report: "Report") -> None:
        """Print the report, and draw it."""
        show_report(report, self.options)
        draw(lambda: resolve(TASKS[self.name].chart)(model, report), self.options)


@dataclass(kw_only=True)
class Train(Scoring):
    """Train a model, score it on held-out data beside the baselines, and save it.

    Parameters
    ----------
    output
        Save the model to this file. It is first refitted on all rows, except any that are marked test.
    """

    output: Output = None
    options: TrainingOptions = field(default_factory=TrainingOptions)
    _unfinished = None

    @abstractmethod
    def estimator(self) -> Any:
        """Return the model, as `hoplearn.cli.settings.configure` sets it up."""

    @abstractmethod
    def read(self, model: Any, task: Any) -> "Dataset":
        """Read the inputs, and return ``task.dataset`` of them."""

    def search(self) -> Callable[[Any, Callable[[Any], Any]], Any] | None:
        """Return the search that ``tune`` adds."""
        return None

    def model_file(self) -> Path | None:
        """Return the file for the model, beside which an unfinished run is kept."""
        return self.output

    def write_outputs(self, result: "Result") -> None:
        """Save the model, and write the task's other files."""
        save_model(result.model, self.output, self.options)

    def keep(self, model: Any, state: str = "scored, but not refitted") -> None:
        """Hold a model, to save it if the run gets no further. None lets go of it."""
        self._unfinished = None if model is None else (model, state)

    def save_unfinished(self) -> None:
        if self._unfinished is None or (output := self.model_file()) is None or is_stream(output):
            return
        model, state = self._unfinished
        model.notes_ = [*model.notes_, f"This model is {state}."]
        model.save(checkpoint_path(output))
        announce(f"Saved {checkpoint_path(output)}, which is {state}.")

    def run(self) -> None:
        if str(self.output) == "-":
            raise InputError("A model cannot go to standard output. Name a file, such as -o model.hop.")
        result = self.train(refit=self.output is not None)
        self.show(result.scored, result.report)
        self.write_page(result.report)

    def train(self, refit: bool) -> "Result":
        """Read the inputs, run the protocol, and write the model and the task's other files."""
        from hoplearn.evaluation.protocol import run

        task, model = self.task(), self.estimator()
        data = self.read(model, task)
        self.check_output()
        result = run(task, model, data, refit=refit, search=self.search(), keep=self.keep)
        self.keep(None)
        self.write_outputs(result)
        return result

    def check_output(self) -> None:
        """Refuse to put the model in the place of data."""
        check_same_sort(self.output, is_model=True)


@dataclass
class _OnSavedModel(Command):
    """
    Parameters
    ----------
    model
        A model file that `hoplearn train` saved.
    """

    model: Path
    options: Options = field(default_factory=Options, kw_only=True)

    def open(self) -> Any:
        """Load the model."""
        return open_model(self.model, self.options)


@dataclass
class Evaluate(_OnSavedModel, Scoring):
    """Score a saved model beside its baselines, on rows that it was not trained on."""

    @abstractmethod
    def read(self, model: Any, task: Any) -> "Dataset | None":
        """Return ``task.dataset`` of the inputs, or None to repeat the scores from training."""

    def run(self) -> None:
        from hoplearn.evaluation.protocol import evaluate

        task, model = self.task(), self.open()
        if (data := self.read(model, task)) is None:
            self._refuse_options_of_input()
        report = evaluate(task, model, data)
        self.show(model, report)
        self.write_page(report)

    def _refuse_options_of_input(self) -> None:
        if needless := [name for name in self.given if name not in _WITHOUT_INPUT]:
            remedy = "Name a file, or leave it out."
            raise InputError(f"{needless[0]} applies to new data, and none is given. {remedy}")


@dataclass
class Answers:
    """What ``predict`` writes: a table, facts for the JSON object, and a function that draws them."""

    rows: "pd.DataFrame"
    chart: Callable[[], "alt.TopLevelMixin"] | None = None
    facts: dict[str, object] = field(default_factory=dict)


@dataclass
class Predict(_OnSavedModel, ABC):
    """Apply a saved model to new data.

    Parameters
    ----------
    output
        Write the results to this .csv, .tsv, .parquet or .xlsx file. Default: print them.
    """

    output: Output = field(default=None, kw_only=True)

    @abstractmethod
    def answer(self, model: Any) -> Answers:
        """Read the inputs, and apply the model to them."""

    def check_output(self) -> None:
        """Refuse a file that `write` has no format for."""
        from hoplearn.io.writing import check_table_path

        check_table_path(self.output)

    def write(self, answers: Answers) -> None:
        """Write the table, or print it."""
        show_rows(answers.rows, self.output, self.options, **answers.facts)

    def run(self) -> None:
        self.check_output()
        with collect_notes() as notes:
            model = self.open()
            check_same_sort(self.output, is_model=False)
            answers = self.answer(model)
        answers.facts["notes"] = notes
        self.write(answers)
        draw(answers.chart, self.options)
