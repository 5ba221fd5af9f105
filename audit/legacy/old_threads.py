"""Using a second core. numpy, Arrow and the database drivers let go of Python's lock.

`ThreadPoolExecutor` is of no use here: it refuses work once a program's main thread has ended.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from functools import partial
from threading import Thread
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# More would mostly wait for Python's lock, and each holds a batch in memory.
_AHEAD = 2


def _start(
    future: Future[Result], job: Callable[[], Result], after: Sequence[Future[Any]] = ()
) -> None:
    """A job that is to come after a failed or cancelled one fails in the same way."""

    def run() -> None:
        try:
            for earlier in after:
                earlier.result()
            if future.set_running_or_notify_cancel():
                future.set_result(job())
        except BaseException as error:
            if future.running() or future.set_running_or_notify_cancel():
                future.set_exception(error)

    try:
        Thread(target=run).start()
    except RuntimeError:  # no thread is to be had, as while Python shuts down
        run()


def mapped(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map`, working a little ahead. The items are drawn in the caller's thread."""
    pending: deque[Future[Result]] = deque()
    for item in items:
        pending.append(Future())
        _start(pending[-1], partial(function, item))
        if len(pending) > _AHEAD:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


class Backlog:
    """Jobs done one after another, beside the caller. After one fails, no later one runs."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._pending: deque[Future[None]] = deque()

    def add(self, job: Callable[..., None], *arguments: Any) -> None:
        self.wait(leaving=self._limit - 1)
        earlier = list(self._pending)
        self._pending.append(Future())
        _start(self._pending[-1], partial(job, *arguments), earlier)

    def wait(self, *, leaving: int = 0) -> None:
        """Raises what a job raised."""
        while len(self._pending) > leaving:
            self._pending[0].result()
            self._pending.popleft()

    def close(self) -> None:
        """Drop the jobs that have not begun, and wait for the one that has.

        Not even Ctrl-C ends the wait: a write that outlived its transaction would be committed.
        """
        interruption = None
        while self._pending:
            try:
                if not self._pending[-1].cancel():
                    self._pending[-1].exception()
                self._pending.pop()
            except BaseException as error:
                interruption = error
        if interruption:
            raise interruption
