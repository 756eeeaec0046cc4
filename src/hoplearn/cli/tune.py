"""``tune``: a task's ``train``, with a search of settings before its fit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from hoplearn.cli.commands import Train
from hoplearn.cli.help import Scope
from hoplearn.cli.printing import print_table
from hoplearn.cli.settings import as_option, parse_value, split_setting
from hoplearn.core.progress import announce

if TYPE_CHECKING:
    from hoplearn.core.model import Model
    from hoplearn.evaluation.dataset import Dataset
    from hoplearn.evaluation.protocol import Result
    from hoplearn.evaluation.task import Task


@dataclass(kw_only=True)
class Tune(Train):
    """Search for the best hyperparameters on validation data, then score and save the best model.

    Parameters
    ----------
    values
        The values to try for a parameter of the model's Python class. May be repeated.
        Default: the parameters that matter most for the task.
    trials
        The max number of trials. If there are more combinations, a random sample is tried.
    """

    values: Annotated[list[str] | None, Parameter(name="--try", metavar="NAME=A,B")] = None
    trials: int = 20

    @classmethod
    def scope(cls, arguments: Sequence[str]) -> Scope:
        scope = super().scope(arguments)
        for_one_run = {"--folds", "--resume", "--seeds", "--watch", "--record"}
        first = {**scope.first, "--try": "", "--trials": ""}
        return replace(scope, unused={*scope.unused, *for_one_run} - {"--cluster"}, first=first)

    def read(self, model: "Model", task: "Task") -> "Dataset":
        data = super().read(model, task)  # type: ignore[safe-super]  # That of the task's own class.
        self._columns = dict(data.columns)
        return data

    def search(self) -> Callable[[Any, Callable[[Any], Any]], Any]:
        return self._search

    def write_outputs(self, result: "Result") -> None:
        result.report.details["search"] = self._summary
        result.report.page.settings |= {"trials": self._n_trials, "best_trial": self._summary["best"]}
        self.keep(None)
        super().write_outputs(result)

    def _keep_trial(self, trial: "Model") -> None:
        trial.columns_ = self._columns
        self.keep(trial, "the best trial of an unfinished search: neither tested nor refitted")

    def _search(self, model: Any, fit: Callable[[Any], Any]) -> Any:
        from hoplearn.evaluation.tuning import search_settings

        options, settings = self.options, (split_setting(text, "--try") for text in self.values or [])
        grid = {name: _parse_values(text) for name, text in settings}
        search = search_settings(
            model,
            grid,
            lambda trial: float(fit(trial).validation_score_),
            self.trials,
            options.jobs,
            options.verbose,
            keep=None if self.model_file() is None else self._keep_trial,
        )
        self._summary = {"best": search.settings, "trials": search.trials.to_dict("records")}
        self._n_trials = len(search.trials)
        if not options.json:
            shown = search.trials.fillna({"error": ""}).map(str)
            shown["validation_score"] = search.trials["validation_score"]
            print_table(list(shown.columns), shown.itertuples(index=False))
            print()
        changes = " ".join(as_option(name, value) for name, value in search.settings.items())
        announce(f"Best: {changes or 'the settings that were given'}", options.verbose)
        return search.model


def with_search(train: type[Train]) -> type[Train]:
    """Return a task's ``train`` command as its ``tune``."""
    return dataclass(kw_only=True)(type("Tune", (Tune, train), {"__doc__": Tune.__doc__}))


def _parse_values(text: str) -> list[object]:
    as_list = parse_value(f"[{text}]")  # So that a value may itself be a list.
    return as_list if isinstance(as_list, list) else [parse_value(part.strip()) for part in text.split(",")]
