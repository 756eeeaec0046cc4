"""Progress bars and announcements, on standard error."""

import contextlib
import sys
import threading
import time
from collections.abc import Callable, Iterator

# Control characters, marks that break a line or reverse the text after them, and codes that are no character.
_UNSAFE = [*range(0x20), *range(0x7F, 0xA0), *range(0x2028, 0x202F), *range(0x2066, 0x206A)]
_UNSAFE += [*range(0xD800, 0xE000), 0xFFFE, 0xFFFF]
_ESCAPES = {code: repr(chr(code))[1:-1] for code in _UNSAFE}
_SECONDS_BETWEEN_LINES = 10
#: Set this to have `announce_compiling` speak, once. Kernels may compile in any thread.
ANNOUNCES_COMPILING = threading.Event()


def printable(text: object) -> str:
    """Spell out the characters that a terminal would obey, so that users' text stays text."""
    return str(text).translate(_ESCAPES)


def announce(message: str, verbose: bool = True) -> None:
    """Say what is going on. What bears on the result is a `hoplearn.core.notes.note` instead."""
    if verbose:
        print(*map(printable, message.split("\n")), sep="\n", file=sys.stderr, flush=True)


def announce_compiling() -> None:
    """Explain the wait for a kernel that is not in the cache."""
    if ANNOUNCES_COMPILING.is_set():
        ANNOUNCES_COMPILING.clear()
        announce("Compiling for this machine. Later runs of this command start faster.")


class Bar:
    """How far a job has come."""

    def __init__(self, draw: Callable[[float, str], None]) -> None:
        self._draw = draw
        self._done = 0.0
        self._status = ""

    def advance(self, amount: float = 1, status: str | None = None) -> None:
        """Count work as done, and optionally replace the few words shown beside the bar."""
        self._done += amount
        self._status = self._status if status is None else status
        self._draw(self._done, self._status)


@contextlib.contextmanager
def progress(description: str, total: float | None, verbose: bool) -> Iterator[Bar]:
    """Show a bar on a terminal, or a line every few seconds in a log."""
    if not verbose:
        yield Bar(lambda done, status: None)
    elif sys.stderr.isatty():
        with _terminal_bar(description, total) as bar:
            yield bar
    else:
        yield _log_lines(description, total)


@contextlib.contextmanager
def _terminal_bar(description: str, total: float | None) -> Iterator[Bar]:
    from rich import progress as parts
    from rich.console import Console

    with parts.Progress(
        parts.TextColumn("{task.description}", markup=False),
        parts.BarColumn(),
        parts.TaskProgressColumn(),
        parts.TimeElapsedColumn(),
        parts.TextColumn("{task.fields[status]}", markup=False),
        console=Console(stderr=True),
        transient=True,
        refresh_per_second=4,
        redirect_stdout=False,
    ) as display:
        task = display.add_task(printable(description), total=total, status="")
        yield Bar(lambda done, status: display.update(task, completed=done, status=printable(status)))


def _log_lines(description: str, total: float | None) -> Bar:
    last = time.monotonic()

    def draw(done: float, status: str) -> None:
        nonlocal last
        if time.monotonic() - last >= _SECONDS_BETWEEN_LINES:
            last = time.monotonic()
            amount = f"{done / total:.0%}" if total else f"{done:,.0f}"
            announce(f"{description}: {amount} {status}".rstrip())

    return Bar(draw)
