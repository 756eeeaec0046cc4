"""Refusing, before it starts, a job that cannot fit in memory."""

import contextlib
from pathlib import Path

import psutil

from hoplearn.core.errors import InputError

_ALWAYS_FITS = 64 * 2**20


def available_memory() -> int:
    """Return the bytes that this process can still take, under a container's or a shell's limit too."""
    process = psutil.Process()
    used = process.memory_info()
    room = [psutil.virtual_memory().available]
    with contextlib.suppress(OSError, ValueError):  # Absent or "max" where there is no container limit.
        room.append(int(Path("/sys/fs/cgroup/memory.max").read_text()) - used.rss)
    if hasattr(process, "rlimit") and (limit := process.rlimit(psutil.RLIMIT_AS)[0]) >= 0:
        room.append(limit - used.vms)
    return max(0, min(room))


def require_memory(needed: float, job: str, remedy: str) -> None:
    """Raise `InputError`, with the estimate, unless ``needed`` more bytes are free."""
    if needed > _ALWAYS_FITS and needed > (free := available_memory()):
        raise InputError(
            f"{job} needs about {needed / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB are free. {remedy}"
        )
