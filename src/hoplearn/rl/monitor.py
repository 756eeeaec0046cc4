"""Watching over training: progress, logs, the clock for checkpoints, and Ctrl-C."""

import contextlib
import signal
import threading
import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from hoplearn.core.errors import InputError
from hoplearn.core.files import PathLike
from hoplearn.core.progress import Bar, progress

_SECONDS_BETWEEN_CHECKPOINTS = 60


class Monitor:
    """What the training loop reports to, and asks whether to stop or to save. See `monitoring`."""

    def __init__(self, bar: Bar, writer: Any = None) -> None:
        self.interrupted = False
        self._bar, self._writer = bar, writer
        self._saved_at = time.monotonic()

    def advance(self, steps: int) -> None:
        """Count steps as done."""
        self._bar.advance(steps)

    def log(self, row: dict[str, float]) -> None:
        """Report an evaluation: a row of ``history_``."""
        self._bar.advance(0, f"score {row['evaluation_score']:,.6g}")
        if self._writer is not None:
            for name, value in row.items():
                if name != "steps" and np.isfinite(value):
                    self._writer.add_scalar(name, float(value), int(row["steps"]))

    def checkpoint_due(self) -> bool:
        """Answer true once per minute."""
        if due := time.monotonic() - self._saved_at > _SECONDS_BETWEEN_CHECKPOINTS:
            self._saved_at = time.monotonic()
        return due

    def interrupt(self, *_: object) -> None:
        """Ask training to stop. A second request raises at once."""
        if self.interrupted:
            raise KeyboardInterrupt
        self.interrupted = True


@contextlib.contextmanager
def monitoring(label: str, total: int | None, verbose: bool, log_dir: PathLike | None) -> Iterator[Monitor]:
    """Show progress, write TensorBoard logs, and hold Ctrl-C back until the end of the block."""
    with contextlib.ExitStack() as stack:
        writer = None if log_dir is None else stack.enter_context(contextlib.closing(_open_log(log_dir)))
        monitor = Monitor(stack.enter_context(progress(label, total, verbose)), writer)
        is_default = signal.getsignal(signal.SIGINT) is signal.default_int_handler
        if is_default and threading.current_thread() is threading.main_thread():
            stack.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, monitor.interrupt))
        yield monitor
    if monitor.interrupted:
        raise KeyboardInterrupt


def _open_log(folder: PathLike) -> Any:
    try:
        from tensorboard.summary import Writer
    except ImportError:
        raise InputError(
            'These logs need TensorBoard. Install hoplearn with its "tensorboard" extra.'
        ) from None
    try:
        return Writer(str(folder))
    except OSError as error:
        raise InputError(f"logs cannot be written here: {error.strerror}.", file=folder) from error
