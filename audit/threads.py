"""Using a second core. numpy and Arrow let go of Python's lock while they work."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent import futures
from functools import partial
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# More would mostly wait for Python's lock, and each holds a batch in memory.
_AHEAD = 2


def mapped(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map` on a thread pool, a little ahead. The items are drawn in the caller's thread.

    Once a program's main thread has ended, Python gives out no pool threads, and the caller's
    thread does the work.
    """
    try:
        pool = futures.ThreadPoolExecutor(_AHEAD)
    except RuntimeError:
        yield from map(function, items)
        return
    results: deque[Callable[[], Result]] = deque()
    with pool:
        for item in items:
            try:
                results.append(pool.submit(function, item).result)
            except RuntimeError:
                results.append(partial(function, item))
            if len(results) > _AHEAD:
                yield results.popleft()()
        while results:
            yield results.popleft()()
