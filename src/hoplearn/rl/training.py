"""What training any agent involves: progress, logs, Ctrl-C, validation and targets."""

import contextlib
import signal
import threading
import time
from pathlib import Path
from types import TracebackType
from typing import Any, Self

import numpy as np

import hoplearn
from hoplearn.core.errors import InputError, check_count, check_number
from hoplearn.core.files import PathLike
from hoplearn.core.modelfile import read_version
from hoplearn.core.progress import progress

#: A count of steps or episodes that is never reached.
UNLIMITED = 2**62
_SECONDS_BETWEEN_CHECKPOINTS = 60


class Monitor:
    """Show progress, write TensorBoard logs, and hold Ctrl-C back until the agent is in one piece.

    Inside the ``with`` block, Ctrl-C only sets `interrupted`; ``KeyboardInterrupt`` is raised on
    leaving it. A second Ctrl-C raises at once.
    """

    def __init__(self, label: str, total: int | None, verbose: bool, log_dir: PathLike | None = None) -> None:
        self.interrupted = False
        self._progress = progress(label, total, verbose)
        self._log_dir = log_dir
        self._writer: Any = None
        self._saved_at = time.monotonic()

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as stack:
            if self._log_dir is not None:
                self._writer = _open_log(self._log_dir)
                stack.callback(self._writer.close)
            self._bar = stack.enter_context(self._progress)
            is_default = signal.getsignal(signal.SIGINT) is signal.default_int_handler
            if is_default and threading.current_thread() is threading.main_thread():
                stack.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, self._interrupt))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        self._stack.close()
        if self.interrupted and error is None:
            raise KeyboardInterrupt

    def advance(self, steps: int) -> None:
        """Count steps as done."""
        self._bar.advance(steps)

    def log(self, row: dict[str, float]) -> None:
        """Report an evaluation: a row of ``history_``, with ``steps`` and ``evaluation_score``."""
        self._bar.advance(0, f"score {row['evaluation_score']:,.6g}")
        if self._writer is not None:
            for name, value in row.items():
                if name != "steps" and np.isfinite(value):
                    self._writer.add_scalar(name, float(value), int(row["steps"]))

    def checkpoint_due(self) -> bool:
        """Answer true once a minute."""
        if due := time.monotonic() - self._saved_at > _SECONDS_BETWEEN_CHECKPOINTS:
            self._saved_at = time.monotonic()
        return due

    def _interrupt(self, *_: object) -> None:
        if self.interrupted:
            raise KeyboardInterrupt
        self.interrupted = True


def check_training(steps: int | None, target_return: float | None, checkpoint: PathLike | None) -> None:
    """Refuse bad arguments of an agent's ``fit``, before any work can be lost to them."""
    if steps is not None:
        check_count("steps", steps, at_most=UNLIMITED)
    if target_return is not None:
        check_number("target_return", target_return)
    if checkpoint is not None and not Path(checkpoint).parent.is_dir():
        raise InputError("its folder does not exist. Create it first.", file=checkpoint)


def take_up(agent: Any, checkpoint: PathLike | None) -> None:
    """Make an agent the one in a checkpoint, settings included. Without one, it must be fitted already."""
    if checkpoint is not None:
        if (kind := read_version(checkpoint).kind) != agent.kind:
            raise InputError(
                f"holds a {kind} model, so a {type(agent).__name__} cannot resume from it.", file=checkpoint
            )
        own = agent.get_params(deep=False)
        unsaved = {name: own[name] for name in ("network", "device", "n_jobs", "verbose") if name in own}
        vars(agent).update(vars(hoplearn.load(checkpoint, **unsaved)))
    elif not agent.__sklearn_is_fitted__():
        raise InputError("There is nothing to resume. Load a saved agent, or give its file as checkpoint.")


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


def validation_seed(seed: int, round: int = 0) -> int:
    """Return a seed for episodes that steer training. No seed that a user can score with is as large."""
    return (round + 1) << 32 | seed


def standard_error(values: np.ndarray) -> float:
    """Return the standard error of a mean; 0 for a single value."""
    return float(np.std(values, ddof=1) / np.sqrt(len(values))) if len(values) > 1 else 0.0


def legal_mask(action_mask: Any, n_actions: int) -> np.ndarray:
    """Return a caller's mask as booleans, refusing one of another size or with no legal action."""
    if action_mask is None:
        return np.ones(n_actions, dtype=bool)
    mask = np.array(action_mask, dtype=bool)
    if mask.shape != (n_actions,) or not np.count_nonzero(mask):
        raise InputError(
            f"action_mask must mark at least one of {n_actions} actions as legal: {action_mask!r:.80}"
        )
    return mask
