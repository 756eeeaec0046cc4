"""The thread pools of BLAS and OpenMP, which are shared with the program that calls the library."""

import contextlib
import functools
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Generic, TypeVar

from threadpoolctl import ThreadpoolController

Value = TypeVar("Value")

_OMP_PAUSE_SOFT = 1


class ProcessLock:
    """A reentrant lock that is free in a forked child, where the thread that held it does not exist."""

    def __init__(self) -> None:
        self._locks: dict[int, threading.RLock] = {}

    def held(self) -> AbstractContextManager[bool]:
        """Return a context that holds the lock."""
        return self._locks.setdefault(os.getpid(), threading.RLock())


class SharedContext(Generic[Value]):
    """A process-wide context that the first thread to come enters, and the last to leave exits.

    If each thread saved and restored a setting by itself, one could restore what another had set.
    """

    def __init__(self, context: Callable[[], AbstractContextManager[Value]]) -> None:
        self._context, self._exit = context, contextlib.ExitStack()
        self._lock, self._users = ProcessLock(), 0

    def __enter__(self) -> Value:
        with self._lock.held():
            if not self._users:
                self._value = self._exit.enter_context(self._context())
            self._users += 1
            return self._value

    def __exit__(self, *error: object) -> None:
        with self._lock.held():
            self._users -= 1
            if not self._users:
                self._exit.close()


@functools.lru_cache(maxsize=4)
def _find_pools(api: str, n_modules: int) -> ThreadpoolController:
    """The search takes longer than a small prediction, so it is repeated only after an import."""
    return ThreadpoolController().select(user_api=api)


def _pools(api: str) -> ThreadpoolController:
    return _find_pools(api, len(sys.modules))


#: Inside ``with one_blas_thread:`` the products of NumPy and SciPy run on the calling thread.
one_blas_thread = SharedContext(lambda: _pools("blas").limit(limits=1))


@contextlib.contextmanager
def openmp_threads(threads: int) -> Iterator[None]:
    """Give this many threads to the OpenMP code that this thread calls, such as LightGBM.

    Import the library first, and leave LightGBM's ``num_threads`` unset: that is one number for the whole
    process, and must not change while another thread trains.
    """
    with _pools("openmp").limit(limits=threads):
        yield


def release_openmp_threads() -> None:
    """End this thread's idle OpenMP workers, which start again when needed.

    Call it before a fork: GNU's runtime would wait for ever in the child, for workers that were not copied.
    """
    for pool in _pools("openmp").select(prefix="libgomp").lib_controllers:
        if pause := getattr(pool.dynlib, "omp_pause_resource_all", None):  # Since GCC 9.
            pause(_OMP_PAUSE_SOFT)
