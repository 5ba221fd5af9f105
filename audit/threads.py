"""Using a second core. numpy, Arrow and the database drivers let go of Python's lock."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# More would mostly wait for Python's lock, and each holds a batch in memory.
_WORKERS = 2


def mapped(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map`, working a little ahead. The items are drawn in the caller's thread."""
    with ThreadPoolExecutor(_WORKERS) as pool:
        pending: deque[Future[Result]] = deque()
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > _WORKERS:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


class Backlog:
    """Jobs done one after another on another thread. After one fails, no later one runs."""

    def __init__(self, limit: int) -> None:
        self._pool, self._limit = ThreadPoolExecutor(1), limit
        self._pending: deque[Future[None]] = deque()

    def add(self, job: Callable[..., None], *arguments: Any) -> None:
        self.wait(leaving=self._limit - 1)
        earlier = list(self._pending)

        def run() -> None:
            while earlier:
                earlier.pop().result()
            job(*arguments)

        self._pending.append(self._pool.submit(run))

    def wait(self, *, leaving: int = 0) -> None:
        """Raises what a job raised."""
        while len(self._pending) > leaving:
            self._pending[0].result()
            self._pending.popleft()

    def close(self) -> None:
        """Drop the jobs that have not begun, and wait for the one that has."""
        self._pool.shutdown(cancel_futures=True)
