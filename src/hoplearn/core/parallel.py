"""Spreading independent jobs over local processes or a Dask cluster."""

import contextlib
import multiprocessing
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextvars import ContextVar
from functools import partial
from typing import TYPE_CHECKING, TypeVar

import joblib
from joblib.externals.loky.process_executor import TerminatedWorkerError

from hoplearn.core.errors import InputError
from hoplearn.core.progress import progress
from hoplearn.core.threads import resolve_jobs

if TYPE_CHECKING:
    from hoplearn.core.clusters import Cluster

Item = TypeVar("Item")
Result = TypeVar("Result")

_cluster: ContextVar["Cluster | None"] = ContextVar("cluster", default=None)
_IMPORTING_PROCESS = os.getpid()


@contextlib.contextmanager
def cluster(address: str | None) -> Iterator[None]:
    """Send the trials, seeds, folds and reports started inside this block to a Dask cluster.

    Parameters
    ----------
    address
        The scheduler, such as ``"tcp://127.0.0.1:8786"``. None keeps the work on this machine.
    """
    with contextlib.ExitStack() as stack:
        if address is not None:
            try:
                from hoplearn.core.clusters import Cluster
            except ImportError:
                raise InputError('A cluster needs Dask. Install hoplearn with its "cluster" extra.') from None
            connected = stack.enter_context(contextlib.closing(Cluster(address)))
            stack.callback(_cluster.reset, _cluster.set(connected))
        yield


def as_finished(
    work: Callable[[Item], Result],
    items: Iterable[Item],
    *,
    n_jobs: int | None = None,
    description: str = "Working",
    verbose: bool = False,
) -> Iterator[tuple[int, Result]]:
    """Yield each item's position and ``work(item)``, as other processes finish them.

    For results that do not depend on where they ran, ``work`` should use one thread and a fixed seed.
    """
    jobs = [partial(_numbered, position, work, item) for position, item in enumerate(items)]
    remote = _cluster.get()
    with progress(description, len(jobs), verbose) as bar:
        for result in remote.run(jobs) if remote else _run_locally(jobs, resolve_jobs(n_jobs)):
            bar.advance()
            yield result


def parallel_map(
    work: Callable[[Item], Result],
    items: Iterable[Item],
    *,
    n_jobs: int | None = None,
    description: str = "Working",
    verbose: bool = False,
) -> list[Result]:
    """Return ``[work(item) for item in items]``, computed as by `as_finished`."""
    results = dict(as_finished(work, items, n_jobs=n_jobs, description=description, verbose=verbose))
    return [results[position] for position in range(len(results))]


def _numbered(position: int, work: Callable[[Item], Result], item: Item) -> tuple[int, Result]:
    return position, work(item)


def _run_locally(jobs: Sequence[Callable[[], Result]], processes: int) -> Iterator[Result]:
    # A daemon may have no children, and a forked process would wait for ever for its parent's workers.
    alone = multiprocessing.current_process().daemon or os.getpid() != _IMPORTING_PROCESS
    processes = 1 if alone else max(1, min(processes, len(jobs)))
    try:
        yield from joblib.Parallel(processes, return_as="generator_unordered")((job, (), {}) for job in jobs)
    except TerminatedWorkerError as error:
        raise InputError(
            "A worker process died, perhaps for lack of memory. Use fewer processes (--jobs, n_jobs)."
        ) from error
