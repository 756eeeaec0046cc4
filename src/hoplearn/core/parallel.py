"""Spreading independent jobs over local processes or a Dask cluster, through joblib."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from typing import TypeVar

import joblib

from hoplearn.core.errors import InputError
from hoplearn.core.progress import progress
from hoplearn.core.threads import resolve_jobs

Item = TypeVar("Item")
Result = TypeVar("Result")

_on_cluster: ContextVar[bool] = ContextVar("on_cluster", default=False)


@contextlib.contextmanager
def cluster(address: str | None) -> Iterator[None]:
    """Send the trials, seeds, folds and reports started inside this block to a Dask cluster.

    Parameters
    ----------
    address
        The scheduler, such as ``"tcp://127.0.0.1:8786"``. None keeps the work on this machine.
    """
    if address is None:
        yield
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError('A cluster needs Dask. Install hoplearn with its "cluster" extra.') from None
    try:
        client = Client(address, timeout=10)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address!r}. Check the address.") from error
    token = _on_cluster.set(True)
    try:
        with client, joblib.parallel_config(backend="dask"):
            yield
    finally:
        _on_cluster.reset(token)


def parallel_map(
    work: Callable[[Item], Result],
    items: Iterable[Item],
    *,
    n_jobs: int | None = None,
    description: str = "Working",
    verbose: bool = False,
) -> list[Result]:
    """Return ``[work(item) for item in items]``, computed by other processes where that is allowed.

    For results that do not depend on where they ran, ``work`` should use one thread and a fixed seed.
    """
    items = list(items)
    workers = -1 if _on_cluster.get() else max(1, min(resolve_jobs(n_jobs), len(items)))
    # joblib scatters large arguments to one Dask worker, and they are lost if it dies. A job that
    # carries its own data can be run again by any other.
    jobs: Iterator[tuple] = ((_Job(work, item), (), {}) for item in items)
    results = []
    with progress(description, len(items), verbose) as bar:
        for result in joblib.Parallel(n_jobs=workers, return_as="generator")(jobs):
            results.append(result)
            bar.advance()
    return results


class _Job:
    def __init__(self, work: Callable[..., object], item: object) -> None:
        self.work = work
        self.item = item

    def __call__(self) -> object:
        return self.work(self.item)
