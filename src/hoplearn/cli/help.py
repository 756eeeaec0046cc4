"""Help screens that list only the options that apply, the common ones first."""

import textwrap
from collections.abc import Mapping, Set
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cyclopts.help import HelpEntry, HelpPanel
    from rich.console import Console

_MAX_WIDTH, _INDENT = 100, 24
_VALUES = {"PATH": "FILE", "INT": "N", "FLOAT": "NUMBER"}


@dataclass(frozen=True)
class Scope:
    """Which of a command's options apply to one command line. Options are named as in ``--lead-time``.

    Attributes
    ----------
    subject
        What the command works on, for the message that refuses an option.
    unused
        Options that are left out of the help, and refused.
    hidden
        Options that are left out of the help, and passed on to code that accepts or refuses them.
    first
        Options to list first, each with its description for this subject. An empty one keeps the usual text.
    """

    subject: str = "this command"
    unused: Set[str] = frozenset()
    hidden: Set[str] = frozenset()
    first: Mapping[str, str] = field(default_factory=dict)


class HelpFormatter:
    """Prints each group of options under its heading. Cyclopts calls it."""

    def __init__(self, scope: Scope) -> None:
        self._first = scope.first
        self._skipped = {*scope.unused, *scope.hidden}

    def render_usage(self, console: "Console", _: object, usage: object) -> None:
        """Print the first line."""
        text = " ".join(str(usage).split())
        console.out(text if text.startswith("Usage:") else f"Usage: {text}", highlight=False)

    def render_description(self, console: "Console", _: object, description: object) -> None:
        """Print the command's docstring."""
        for paragraph in _text(description).split("\n\n"):
            console.out(f"\n{_wrapped(console, paragraph)}", highlight=False)

    def __call__(self, console: "Console", options: object, panel: "HelpPanel") -> None:
        entries = {_name(entry): entry for entry in reversed(panel.entries)}
        first = () if panel.entries and panel.entries[0].positional_label else self._first
        names = dict.fromkeys([*first, *map(_name, panel.entries)])
        shown = [name for name in names if name in entries and name not in self._skipped]
        self._skipped.update(shown)  # Two groups may share an option.
        if shown:
            console.out(f"\n{panel.title}:", style="bold", highlight=False)
        for name in shown:
            label, text = f"  {_label(entries[name])}  ", self._first.get(name) or _described(entries[name])
            indent = _INDENT if panel.format == "parameter" else _INDENT - 10
            if len(label) > indent:
                console.out(label.rstrip(), highlight=False)
                label = ""
            console.out(_wrapped(console, text, label.ljust(indent)), highlight=False)


def _name(entry: "HelpEntry") -> str:
    return entry.display_labels[0]


def _label(entry: "HelpEntry") -> str:
    if entry.positional_label:
        return entry.positional_label
    value = (entry.metavar or "").removesuffix("...")
    if value in ("STR", "CHOICE"):
        value = "|".join(entry.choices or [_name(entry).lstrip("-").rpartition("-")[2].upper()])
    names = ", ".join([*entry.positive_shorts, *entry.positive_names, *entry.negative_names])
    return f"{names} {_VALUES.get(value, value)}".rstrip()


def _described(entry: "HelpEntry") -> str:
    default = f" Default: {entry.default}." if entry.default else ""
    required = " Required." if entry.required and not entry.positional_label else ""
    return _text(entry.description) + default + required


def _text(description: object) -> str:
    return str(getattr(description, "primary_renderable", description) or "").strip()


def _wrapped(console: "Console", text: str, label: str = "") -> str:
    width, indent = min(console.width, _MAX_WIDTH) - 1, " " * len(label)
    words = " ".join(text.split())
    return textwrap.fill(words, width, initial_indent=label, subsequent_indent=indent, break_on_hyphens=False)
