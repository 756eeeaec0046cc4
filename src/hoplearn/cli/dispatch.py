"""``predict`` and ``evaluate``: the model file decides which task's command runs, with which options."""

from importlib import import_module

from hoplearn.cli.app import new_app
from hoplearn.cli.running import run
from hoplearn.core.errors import InputError
from hoplearn.core.modelfile import is_model_file
from hoplearn.loading import kind_of


def predict(*tokens: str) -> None:
    """Apply a saved model to new data."""
    _relay("predict", list(tokens), "MODEL [INPUT] [-o FILE]")


def evaluate(*tokens: str) -> None:
    """Score a saved model or agent beside its baselines."""
    _relay("evaluate", list(tokens), "MODEL [INPUT]")


def _relay(verb: str, tokens: list[str], usage: str) -> None:
    if not tokens or tokens[0] in ("--help", "-h"):
        print(f"Usage: hoplearn {verb} {usage} [OPTIONS]\n")
        print(f"The options depend on the kind of model. See them with: hoplearn {verb} MODEL --help")
        return
    path = next(filter(is_model_file, tokens), tokens[0]) if tokens[0].startswith("-") else tokens[0]
    kind = kind_of(path)
    command = getattr(import_module(f"hoplearn.cli.tasks.{kind.task}"), verb, None)
    if command is None:
        raise InputError(f"`hoplearn {verb}` does not apply to a {kind.name}.", file=path)
    app = new_app(f"hoplearn {verb}")
    app.default(command)
    run(app, tokens)
