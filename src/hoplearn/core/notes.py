"""Notes: what was left out or assumed on the way to a result.

Code that drops a row or makes a guess calls `note`. Whoever produces the result collects the notes, so
they reach the report, the JSON output and the model file without being passed from function to function.
"""

import contextlib
import logging
from collections.abc import Iterator
from contextvars import ContextVar
from typing import NamedTuple

from hoplearn.core.progress import announce


class _Collector(NamedTuple):
    notes: list[str]
    show: bool


_collectors: ContextVar[tuple[_Collector, ...]] = ContextVar("collectors", default=())


def note(sentence: str, *, file: object = None) -> None:
    """Record a note, once. It is also logged at level INFO: to ``hoplearn.io`` if it is about a file.

    Notes from other threads and processes are not collected, so a parallel job returns what it has to say.
    """
    if file is not None:
        sentence = f"{file}: {sentence}"
    logging.getLogger("hoplearn" if file is None else "hoplearn.io").info("%s", sentence)
    collectors = _collectors.get()
    if not any(sentence in collector.notes for collector in collectors):
        announce(sentence, any(collector.show for collector in collectors))
    for collector in collectors:
        if sentence not in collector.notes:
            collector.notes.append(sentence)


def is_collecting() -> bool:
    """Tell whether notes are being collected, for a check that is too slow to make for nobody."""
    return bool(_collectors.get())


@contextlib.contextmanager
def collect_notes(show: bool = False) -> Iterator[list[str]]:
    """Collect the notes made inside this block, after those that an enclosing block already has.

    Parameters
    ----------
    show
        Also print each note on standard error.

    Examples
    --------
    >>> with collect_notes() as notes:
    ...     note("left out 2 empty rows.", file="edges.csv")
    >>> notes
    ['edges.csv: left out 2 empty rows.']
    """
    enclosing = _collectors.get()
    notes = list(enclosing[-1].notes) if enclosing else []
    token = _collectors.set((*enclosing, _Collector(notes, show)))
    try:
        yield notes
    finally:
        _collectors.reset(token)
