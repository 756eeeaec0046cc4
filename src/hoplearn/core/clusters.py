"""Running jobs on a Dask cluster."""

import logging
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from functools import partial
from itertools import chain, islice
from typing import TypeVar

from distributed import Client, Future, KilledWorker, wait

from hoplearn.core.errors import InputError

Result = TypeVar("Result")

_SECONDS_FOR_SCHEDULER, _SECONDS_FOR_WORKERS = 10, 30
_MAX_BATCHES_PER_THREAD = 64
# Each batch carries its own data, so that any worker can take over from a dead one. So few are sent ahead.
_BATCHES_SENT_PER_THREAD = 2


class Cluster:
    """A connection to a scheduler, which fails with a clear error where Dask would wait for ever."""

    def __init__(self, address: str) -> None:
        self._address = address
        try:
            self._client = Client(address, timeout=_SECONDS_FOR_SCHEDULER, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"No Dask scheduler answers at {address!r}. Check the address.") from error

    def close(self) -> None:
        """Disconnect, which cancels the jobs that are left."""
        log = logging.getLogger("distributed.client")
        was_disabled, log.disabled = log.disabled, True  # It prints tracebacks if the scheduler is gone.
        try:
            self._client.close()
        finally:
            log.disabled = was_disabled

    def run(self, jobs: Sequence[Callable[[], Result]]) -> Iterator[Result]:
        """Yield the jobs' results as they finish."""
        try:
            threads, running = self._threads(), set[Future]()
            size = 1 + len(jobs) // (_MAX_BATCHES_PER_THREAD * threads)
            batches = (partial(_run_batch, jobs[at : at + size]) for at in range(0, len(jobs), size))
            futures = (self._client.submit(batch, pure=False) for batch in batches)
            while True:
                running.update(islice(futures, max(0, _BATCHES_SENT_PER_THREAD * threads - len(running))))
                if not running:
                    return
                try:
                    with self._client.as_current():
                        finished, running = wait(running, timeout=1, return_when="FIRST_COMPLETED")
                except TimeoutError:
                    threads = self._threads()
                else:
                    yield from chain.from_iterable(self._client.gather(list(finished)))
        except KilledWorker as error:
            raise InputError("Every Dask worker that ran a job died, perhaps for lack of memory.") from error
        except Exception as error:
            if self._client.status == "running" and not isinstance(error, CancelledError):
                raise
            raise InputError(f"The Dask scheduler at {self._address!r} has stopped answering.") from error

    def _threads(self) -> int:
        """Return the number of threads of all workers, waiting a while if there are none."""
        if threads := sum(self._client.nthreads().values()):
            return threads
        try:
            self._client.wait_for_workers(1, timeout=_SECONDS_FOR_WORKERS)
        except TimeoutError as error:
            raise InputError(
                f"The Dask scheduler at {self._address!r} has had no workers for {_SECONDS_FOR_WORKERS} "
                f"seconds. Start some: dask worker {self._address}"
            ) from error
        return 1


def _run_batch(jobs: Sequence[Callable[[], Result]]) -> list[Result]:
    return [job() for job in jobs]
