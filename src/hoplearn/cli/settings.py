"""Giving a model the command line's settings, and opening and saving it."""

import json
import pkgutil
import shlex
import sys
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


def open_agent(path: Path, network: str | None, options: Options) -> Any:
    """Load an agent, with its owner's network if one is named."""
    from hoplearn.describing import kind_of

    if (kind := kind_of(path)).task != "agent":
        remedy = "Train one with `hoplearn train agent`."
        raise InputError(f"holds a {kind.class_name}, not an agent. {remedy}", file=path)
    return open_model(path, options, **({} if network is None else {"network": import_network(network)}))


def import_network(name: str | None) -> object:
    """Return what ``--network`` names."""
    if name is None:
        return None
    allow_local_imports()
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"--network {name} cannot be found: {error}. Write package:name.") from error


def allow_local_imports() -> None:
    """Let a user's own package lie in the working folder."""
    if "" not in sys.path:
        sys.path.append("")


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


def as_option(name: str, value: object) -> str:
    """Return the ``--set`` that gives a parameter this value, ready to paste into a shell."""
    text = value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))
    return shlex.join(["--set", f"{name}={'none' if value is None else text}"])


def _machine_settings(model: Any, options: Options) -> dict[str, Any]:
    known = model.get_params(deep=False)
    if options.device not in (None, "cpu", "auto") and "device" not in known:
        raise InputError(f"--device does not apply to {type(model).__name__}, which runs on the CPU.")
    settings = {"n_jobs": options.jobs, "device": options.device, "verbose": options.verbose}
    return {name: value for name, value in settings.items() if value is not None and name in known}
