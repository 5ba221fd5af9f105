"""Using the other cores for work that holds Python's lock."""

import gc
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from typing import Any, Generic, Self, TypeVar

from .memory import reuse_memory

Result = TypeVar("Result")

MOST_HELPERS = 3  # each holds its own libraries and a batch in memory
FEWEST_JOBS = 3  # fewer are done before a helper has started
_IDLE_SECONDS = 60  # after which a helper ends, as it must if this process was killed
_AHEAD = 2  # jobs per helper, so that it need not wait while the next one is sent
_ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1"}  # each core has its process


class Workers(Generic[Result]):
    """This process and some helpers, which share about `expected` jobs without side effects.

    Helpers take the jobs as they come free. A job on which one fails is done again here, which
    raises its error in full. So is every job where no process can be started.
    """

    def __init__(self, expected: int) -> None:
        self._jobs: dict[int, Callable[[], Result]] = {}  # each holds its rows, until it is done
        self._open: dict[int, Future[Result]] = {}
        self._results: dict[int, Result] = {}
        self._pool: Any = None
        if helpers := _helpers() if expected >= FEWEST_JOBS else 0:
            # Unlike the standard library's, these neither fork nor run the user's script again.
            from joblib.externals.loky import ProcessPoolExecutor

            with suppress(OSError, NotImplementedError):  # a system without shared semaphores
                self._pool = ProcessPoolExecutor(
                    helpers, timeout=_IDLE_SECONDS, initializer=_prepare, env=_ONE_THREAD
                )
        # A job that waits for one of these threads can still be taken back.
        self._senders = ThreadPoolExecutor(_AHEAD * helpers or 1)
        self._spare = (_AHEAD + 1) * helpers

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._senders.shutdown(wait=False, cancel_futures=True)
        if self._pool:
            self._pool.shutdown(kill_workers=bool(self._open))

    def add(self, job: Callable[[], Result]) -> None:
        number = len(self._open) + len(self._results)
        self._jobs[number], self._open[number] = job, Future()
        if self._pool:
            with suppress(RuntimeError):  # there are no new threads once the main one has ended
                self._open[number] = self._senders.submit(self._send, number)

    def _send(self, number: int) -> Result:
        result: Result = self._pool.submit(_run, self._jobs[number]).result()
        del self._jobs[number]
        return result

    def catch_up(self) -> None:
        """Do the jobs that the helpers have no room for, so that few are held in memory."""
        self._work(self._spare)

    def results(self) -> list[Result]:
        """In the order of their jobs."""
        self._work(0)
        for number in [*self._open]:
            self._finish(number)
        return [self._results[number] for number in sorted(self._results)]

    def _work(self, left: int) -> None:
        for number, future in [*self._open.items()]:
            if future.done() or (len(self._open) > left and future.cancel()):
                self._finish(number)

    def _finish(self, number: int) -> None:
        future = self._open[number]
        failed = future.cancelled() or future.exception()
        self._results[number] = self._jobs.pop(number)() if failed else future.result()
        del self._open[number]


def _prepare() -> None:
    """A helper manages its memory as a command does."""
    gc.set_threshold(500_000)
    reuse_memory()


@cache
def _freeze_imports() -> None:
    """Else loky's collection after each job would search all the modules again."""
    gc.freeze()


def _run(job: Callable[[], Result]) -> Result:
    _freeze_imports()
    return job()


def _helpers() -> int:
    """It heeds a container's quota, and LOKY_MAX_CPU_COUNT."""
    from joblib import cpu_count

    return int(min(cpu_count() - 1, MOST_HELPERS))
