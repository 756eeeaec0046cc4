"""What ``train agent`` does for ``--watch`` and ``--record``."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import hoplearn as hl
from hoplearn.cli.options import Options
from hoplearn.core.errors import InputError
from hoplearn.core.progress import announce

if TYPE_CHECKING:
    import gymnasium as gym


def new_lesson(model: object, env: "gym.Env", record: Path | None, is_one_run: bool) -> "hl.Lesson":
    """Return the callback, or refuse before training what cannot be shown."""
    if record is not None and record.suffix.lower() != ".gif":
        raise InputError("Learning is recorded as a GIF: --record lesson.gif", file=record)
    if not is_one_run:
        raise InputError("--watch and --record show one run, so they cannot be used with --seeds.")
    lesson = hl.Lesson(env)
    if not isinstance(model, hl.QLearning):
        raise InputError("--watch and --record show a Q-table, and a DQN has none. Use --algorithm q.")
    return lesson


def show_lesson(
    lesson: "hl.Lesson", model: "hl.QLearning", watch: bool, record: Path | None, options: Options
) -> None:
    """End the lesson on the table that was kept, and show it."""
    lesson.add(model.q_table_, "The final Q-table")
    if watch:
        lesson.print(sys.stderr if options.json else sys.stdout)
    if record is not None:
        lesson.record(record, options.verbose)
        announce(f"Recorded {record}", options.verbose)
