"""Giving a model the command line's settings, and opening and saving it."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hoplearn.cli.options import Options
from hoplearn.cli.running import is_helping_rank
from hoplearn.core.errors import InputError, check_choice
from hoplearn.core.files import check_training_files, input_keys
from hoplearn.core.progress import announce


def configure(model: Any, options: Options, **chosen: Any) -> Any:
    """Give a model the shared options, the ``chosen`` parameters that are not None, and ``--set``'s."""
    known = model.get_params(deep=False)
    settings = _machine_settings(model, options) | {"random_state": options.seed}
    settings |= {name: value for name, value in chosen.items() if value is not None}
    for setting in getattr(options, "settings", None) or []:
        name, text = split_setting(setting, "--set")
        settings[name] = parse_value(text)
    refuse({name: value for name, value in chosen.items() if name not in known}, type(model).__name__)
    for name in settings:
        check_choice(f"A setting of {type(model).__name__}", name, known)
    return model.set_params(**settings)


def open_model(path: Path | str, options: Options, **settings: Any) -> Any:
    """Load a saved model, to run as the shared options say."""
    from hoplearn.workflow import load

    model = load(path, **settings)
    check_training_files(model.file_keys_)
    return model.set_params(**_machine_settings(model, options))


def save_model(model: Any, output: Path | None, options: Options, **how: bool) -> None:
    """Save a model where ``-o`` says, and tell the user."""
    if output is None:
        announce("The model was not saved. Add -o model.hop to keep it.", options.verbose)
    elif not is_helping_rank():
        model.file_keys_ = tuple(sorted({*model.file_keys_, *input_keys()}))
        model.save(output, **how)
        announce(f"Saved {output}", options.verbose)


def refuse(options: Mapping[str, object], subject: str) -> None:
    """Name the first of these fields whose option was given."""
    for name, value in options.items():
        if value is not None:
            flag = name.removeprefix("n_").replace("_", "-")
            raise InputError(f"--{flag} does not apply to {subject}. Leave it out.")


def split_setting(setting: str, option: str) -> tuple[str, str]:
    """Split ``learning-rate=0.1`` into a parameter's name and the text of its value."""
    name, equals, text = setting.partition("=")
    if not equals:
        raise InputError(f"{option} takes NAME=VALUE, not {setting!r}.")
    return name.strip().replace("-", "_"), text.strip()


def parse_value(text: str) -> Any:
    """Read a setting's value: a number, true, false, none or a JSON list; anything else is text."""
    words = {"true": True, "false": False, "none": None}
    try:
        return words[text.lower()] if text.lower() in words else json.loads(text)
    except ValueError:
        return text


def _machine_settings(model: Any, options: Options) -> dict[str, Any]:
    known = model.get_params(deep=False)
    if options.device not in (None, "cpu", "auto") and "device" not in known:
        raise InputError(f"--device does not apply to {type(model).__name__}, which runs on the CPU.")
    settings = {"n_jobs": options.jobs, "device": options.device, "verbose": options.verbose}
    return {name: value for name, value in settings.items() if value is not None and name in known}
