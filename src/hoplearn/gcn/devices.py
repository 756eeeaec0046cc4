"""Where networks run: the device, the threads and the random state, all put back afterwards."""

import contextlib
import os
from collections.abc import Iterator
from contextvars import ContextVar

import torch

from hoplearn.core.errors import InputError
from hoplearn.core.native import SharedContext
from hoplearn.core.threads import resolve_jobs
from hoplearn.gcn.randomness import seeded

#: The device of the innermost `running` block.
DEVICE: ContextVar[torch.device] = ContextVar("device", default=torch.device("cpu"))  # noqa: B039
_THREADS: ContextVar[int | None] = ContextVar("threads", default=None)
# A new thread inherits the count that was set last, which may be another fit's and not the caller's.
_CALLERS_THREADS = SharedContext(lambda: contextlib.nullcontext(torch.get_num_threads()))


def resolve_device(device: str | torch.device | None) -> torch.device:
    """Return the CPU for None, or the device named: "cpu", "cuda", "cuda:N" or "auto".

    Under `torchrun`, "cuda" is each process's own card.
    """
    if device == "auto":
        device = "cuda" if torch.cuda.is_available() else "cpu"
    kind, _, number = str(device or "cpu").lower().partition(":")
    if kind not in ("cpu", "cuda") or (number and not number.isdecimal()):
        raise InputError(f"device must be cpu, cuda, cuda:N or auto, not {device!r}.")
    if kind == "cpu":
        return torch.device("cpu")
    index = int(number or os.environ.get("LOCAL_RANK", "0"))
    if index >= (cards := torch.cuda.device_count()):
        raise InputError(f"device {device!r} is not available: PyTorch finds {cards} CUDA cards. Use cpu.")
    return torch.device("cuda", index)


@contextlib.contextmanager
def running(
    device: str | torch.device | None = None, n_jobs: int | None = None, seed: int | None = None
) -> Iterator[torch.device]:
    """Yield the device, with PyTorch on `n_jobs` threads and `hoplearn.gcn.randomness` seeded.

    The caller's thread count is as before when the block ends.

    Examples
    --------
    >>> from hoplearn.gcn.layers import Linear
    >>> with running("cpu", n_jobs=1, seed=0) as device:
    ...     network = Linear(3, 2).to(device)
    """
    chosen, threads = resolve_device(device), resolve_jobs(n_jobs)
    with _CALLERS_THREADS as callers_threads, contextlib.ExitStack() as stack:
        if seed is not None:
            stack.enter_context(seeded(seed))
        torch.get_num_threads()  # A thread's first such call overwrites its count.
        stack.callback(torch.set_num_threads, _THREADS.get() or callers_threads)
        torch.set_num_threads(threads)
        stack.callback(_THREADS.reset, _THREADS.set(threads))
        stack.callback(DEVICE.reset, DEVICE.set(chosen))
        try:
            yield chosen
        except torch.OutOfMemoryError as error:
            raise InputError(f"This job does not fit in the memory of {chosen}. Use cpu.") from error
