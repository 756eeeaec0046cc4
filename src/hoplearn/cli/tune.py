"""``hoplearn tune TASK ...``: the task's own ``train`` command, with a search in place of its one fit."""

import argparse
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

from hoplearn.cli.app import TASKS, new_app
from hoplearn.cli.fitting import parse_value, split_setting
from hoplearn.cli.options import TrainingOptions
from hoplearn.cli.printing import print_table
from hoplearn.cli.running import run
from hoplearn.core.errors import InputError, check_choice
from hoplearn.core.progress import note

_COMMANDS = {task: (f"tasks.{task}", "train") for task in TASKS} | {"embed": ("embed", "embed")}
_HELP = f"""Usage: hoplearn tune TASK ARGUMENTS... [--try NAME=A,B,...] [--trials N]

Search settings on validation data, then score and save the best model.

  TASK              {", ".join(_COMMANDS)}
  ARGUMENTS         Those of `hoplearn train TASK` or `hoplearn embed`.
  --try NAME=A,B    Values to try for a parameter of the model's Python class. May be repeated.
                    Default: the parameters that matter most for the task.
  --trials N        At most this many trials; a larger grid is sampled. Default: 20.
  --cluster ADDRESS Run the trials on a Dask cluster, and not in local processes.
"""


@dataclass
class _Searcher:
    """Stands in for the fit, as ``options.search``."""

    values: list[str]
    trials: int
    summary: dict[str, Any] = field(default_factory=dict)

    def __call__(self, model: Any, experiment: Any, options: TrainingOptions) -> Any:
        from hoplearn.tuning import search_settings

        settings = (split_setting(text, "--try") for text in self.values)
        grid = {name: _parse_values(text) for name, text in settings}
        search = search_settings(model, grid, experiment.fit, self.trials, options.jobs, options.verbose)
        self.summary = {"best": search.settings, "trials": search.trials.to_dict("records")}
        if not options.json:
            shown = search.trials.fillna({"error": ""}).map(str)
            shown["validation_score"] = search.trials["validation_score"]
            print_table(list(shown.columns), shown.itertuples(index=False))
            print()
        changes = " ".join(f"--set {name}={value}" for name, value in search.settings.items())
        note(f"Best: {changes or 'the settings that were given'}", options.verbose)
        return search.model


def tune(*tokens: str) -> None:
    """Search a task's settings on validation data, and save the best model."""
    if not tokens or {"--help", "-h"} & set(tokens):
        print(_HELP)
        if len(tokens) < 2:
            return
    check_choice("The task", tokens[0], _COMMANDS)
    own = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    own.add_argument("--try", dest="values", action="append", default=[])
    own.add_argument("--trials", type=int, default=20)
    try:
        search_options, rest = own.parse_known_args(tokens[1:])
    except argparse.ArgumentError as error:
        raise InputError(f"{error}.") from error
    searcher = _Searcher(search_options.values, search_options.trials)

    def add_search(arguments: dict[str, Any]) -> None:
        arguments.setdefault("options", TrainingOptions()).search = searcher

    module, name = _COMMANDS[tokens[0]]
    app = new_app(f"hoplearn tune {tokens[0]}")
    app.default(getattr(import_module(f"hoplearn.cli.{module}"), name))
    run(app, rest, add_search)


def _parse_values(text: str) -> list[Any]:
    as_list = parse_value(f"[{text}]")  # So that a value may itself be a list.
    return as_list if isinstance(as_list, list) else [parse_value(part.strip()) for part in text.split(",")]
