"""Running kernels on several threads.

Kernels release the GIL, so a plain pool serves. Numba's own ``parallel=True`` would change
PyTorch's thread count and break after a fork.
"""

import functools
import itertools
import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

import joblib

from hoplearn.core.errors import InputError, check_count

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_THREADS = 1024


@functools.cache
def _cores() -> int:
    # joblib's workers and torchrun's ranks are told their share of the machine through this variable.
    share = os.environ.get("OMP_NUM_THREADS", "")
    return int(share) if share.isdecimal() and int(share) else joblib.cpu_count()


def resolve_jobs(n_jobs: int | None) -> int:
    """Return the number of threads: every core for None or -1, all but one for -2, and so on."""
    if n_jobs is None:
        return _cores()
    check_count("n_jobs (--jobs)", n_jobs, at_least=-_MOST_THREADS, at_most=_MOST_THREADS)
    if n_jobs == 0:
        raise InputError("n_jobs (--jobs) cannot be 0. Give a number of threads, or -1 for every core.")
    return int(n_jobs) if n_jobs > 0 else max(1, _cores() + 1 + n_jobs)


@functools.cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_MOST_THREADS, thread_name_prefix="hoplearn")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def run_threads(work: Callable[[Item], Result], items: Iterable[Item], threads: int) -> list[Result]:
    """Return ``[work(item) for item in items]``, computed on up to ``threads`` threads.

    The caller's thread takes part, so Ctrl-C is answered as soon as the items in hand are done.
    """
    queue = list(enumerate(items))[::-1]
    if threads == 1 or len(queue) <= 1:
        return [work(item) for _, item in reversed(queue)]
    results: dict[int, Result] = {}

    def drain() -> None:
        try:
            while True:
                try:
                    position, item = queue.pop()
                except IndexError:
                    return
                results[position] = work(item)
        finally:
            queue.clear()

    others = [_pool().submit(drain) for _ in range(min(threads, len(queue)) - 1)]
    try:
        drain()
    finally:
        wait(others)
    for other in others:
        other.result()
    return [results[position] for position in range(len(results))]


def run_ranges(work: Callable[[int, int], Result], count: int, threads: int, size: int) -> list[Result]:
    """Call ``work(start, stop)`` on ranges of ``size`` that cover ``0..count``.

    The ranges do not depend on the number of threads, so neither does the result.
    """
    bounds = itertools.pairwise([*range(0, count, size), count])
    return run_threads(lambda pair: work(*pair), bounds, threads)
