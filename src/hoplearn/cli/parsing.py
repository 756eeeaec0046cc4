"""From a command line to a command, or to its help. An option that does not apply is refused by name."""

import difflib
from collections.abc import Mapping, Sequence
from typing import cast

from cyclopts import App, Argument, CycloptsError, MissingArgumentError, UnusedCliTokensError

from hoplearn.cli.help import HelpFormatter
from hoplearn.cli.running import Command
from hoplearn.core.errors import InputError
from hoplearn.core.wording import examples

HELP = frozenset({"--help", "-h"})


def parse(app: App, tokens: list[str]) -> Command | None:
    """Return the command that the tokens name. If they ask for help or the version, print that instead."""
    names, apps, rest = app.parse_commands([token for token in tokens if token not in HELP])
    advice = f"See `{' '.join(['hoplearn', *names])} --help`."
    given: list[str] = []
    if isinstance(command_class := apps[-1].default_command, type):
        known = {name: one for one in apps[-1].assemble_argument_collection() for name in one.names}
        arguments, given = _split(rest, known)
        scope = cast(type[Command], command_class).scope(arguments)
        apps[-1].help_formatter = HelpFormatter(scope)
        for name in given if HELP.isdisjoint(tokens) else ():
            if name not in known:
                usable = (one for one in known if _long_name(known[one]) not in scope.unused)
                near = difflib.get_close_matches(name, usable, n=1, cutoff=0.75)
                hint = f"Did you mean {near[0]}?" if near else advice
                raise InputError(f"This command has no option {name}. {hint}")
            if _long_name(known[name]) in scope.unused:
                raise InputError(f"{name} does not apply to {scope.subject}. Leave it out.")
    try:
        function, bound, _ = app.parse_args(tokens, print_error=False, exit_on_error=False)
    except CycloptsError as error:
        raise InputError(f"{_reason(error)} {advice}") from None
    command = function(*bound.args, **bound.kwargs)
    if not isinstance(command, Command):
        return None
    command.command_line, command.given = tokens, [_long_name(known[name]) for name in given]
    return command


def _split(tokens: Sequence[str], known: Mapping[str, Argument]) -> tuple[list[str], list[str]]:
    """Return the positional arguments, and the names of the options."""
    arguments: list[str] = []
    options, remaining = [], iter(tokens)
    for token in remaining:
        name = token.partition("=")[0].replace("_", "-")
        if token == "--":
            arguments += remaining
        elif name.startswith("--") or (name.startswith("-") and name in known):
            options.append(name)
            if name in known and "=" not in token and known[name].token_count()[0]:
                next(remaining, None)
        else:
            arguments.append(token)
    return arguments, options


def _long_name(argument: Argument) -> str:
    return next((name for name in argument.names if name.startswith("--")), argument.name)


def _reason(error: CycloptsError) -> str:
    if isinstance(error, UnusedCliTokensError):
        return f"There are too many arguments: {examples(error.unused_tokens or ())}."
    if isinstance(error, MissingArgumentError) and error.argument is not None:
        name = error.keyword or error.argument.name
        return f"{name} needs a value." if error.keyword else f"{name} is required."
    return str(error)
