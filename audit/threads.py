"""Using a second core. numpy, Arrow and SQLite let go of Python's lock while they work."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent import futures
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# More would mostly wait for Python's lock, and each holds a batch in memory.
_AHEAD = 2


def start(job: Callable[[], Result]) -> Callable[[], Result]:
    """Start a job in another thread. Returns the function that waits for its result."""
    try:
        pool = futures.ThreadPoolExecutor(1)
        future = pool.submit(job)
    except RuntimeError:  # Python gives out no pool threads once its main thread has ended
        return job
    pool.shutdown(wait=False)
    return future.result


def mapped(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map`, working a little ahead. The items are drawn in the caller's thread."""
    results: deque[Callable[[], Result]] = deque()
    for item in items:
        results.append(start(partial(function, item)))
        if len(results) > _AHEAD:
            yield results.popleft()()
    while results:
        yield results.popleft()()


def ahead(items: Iterator[Item]) -> Iterator[Item]:
    """The items, each drawn in another thread while the caller works on the one before."""
    draw = start(lambda: list(islice(items, 1)))
    try:
        while drawn := draw():
            draw = start(lambda: list(islice(items, 1)))
            yield drawn.pop()
    finally:
        with suppress(Exception):  # a caller that stops early may then close the items' source
            draw()
