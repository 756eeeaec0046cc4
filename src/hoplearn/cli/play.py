"""``hoplearn play``."""

import os
import sys
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from pathlib import Path

from hoplearn.cli.environment import Problem
from hoplearn.cli.help import Scope
from hoplearn.cli.options import Options
from hoplearn.cli.printing import print_json
from hoplearn.cli.reading import GraphReading
from hoplearn.cli.running import Command
from hoplearn.cli.scopes import for_saved
from hoplearn.cli.settings import open_agent
from hoplearn.core.errors import InputError
from hoplearn.core.progress import announce

_RECORDED_STEPS, _WATCHED_STEPS = 600, 10_000
_OWN = {"--record", "--max-steps"}  # Unlike those of training, these apply to every environment.


@dataclass
class Play(Command):
    """Watch one episode of a saved agent: in the terminal, in a window, or as a GIF.

    Parameters
    ----------
    agent
        A file that `train agent` saved.
    record
        Write the episode to this .gif file instead of showing it.
    env
        If the agent was trained on your own environment, name it again, as package:Id.
    max_steps
        Stop the episode after this many steps. Default: 600 in a GIF, and otherwise 10,000.
    terminal
        Draw the episode as text in the terminal, if the environment can.
    network
        If the agent was trained with your own network, name it again, as package:name.
    """

    unused = "--cluster --plot"
    agent: Path
    _: KW_ONLY
    record: Path | None = None
    env: str | None = None
    max_steps: int | None = None
    terminal: bool = False
    network: str | None = None
    problem: Problem = field(default_factory=Problem)
    reading: GraphReading = field(default_factory=GraphReading)
    options: Options = field(default_factory=Options)

    @classmethod
    def scope(cls, arguments: Sequence[str]) -> Scope:
        scope = for_saved(super().scope(arguments), arguments)
        return replace(scope, unused=scope.unused - _OWN, hidden=scope.hidden - _OWN)

    def run(self) -> None:
        from hoplearn.rl.playing import Game, has_display

        record, options, max_steps = self.record, self.options, self.max_steps
        if record is not None and record.suffix.lower() != ".gif":
            raise InputError("An episode is recorded as a GIF: --record game.gif", file=record)
        if max_steps is None:
            max_steps = _WATCHED_STEPS if record is None else _RECORDED_STEPS
        if record is not None:  # Others' environments draw through SDL, which would look for a screen.
            os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
        text = self.terminal or (record is None and not has_display())
        agent = open_agent(self.agent, self.network, options)
        env_options = self.problem.options(self.env, self.reading)
        game = Game(agent, self.env, options.seed, max_steps, text, **env_options)
        if record is not None:
            game.record(record)
            announce(f"Recorded {record}", options.verbose)
        elif game.is_text:
            game.print(sys.stderr if options.json else sys.stdout)
        else:
            game.show()
        if options.json:
            print_json({"ended": game.ended, "metrics": game.scores})
        else:
            ending = "" if game.ended else " (stopped before the episode ended; see --max-steps)"
            print(", ".join(f"{name} {value:,.6g}" for name, value in game.scores.items()) + ending)
