"""Using the other cores for work that holds Python's lock."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from itertools import chain, islice
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

MOST_HELPERS = 3  # each holds its own libraries and a batch in memory
FEWEST_ITEMS = 3  # fewer are done before a helper has started
_IDLE_SECONDS = 60  # after which a helper ends, as it must if this process was killed
_AHEAD = 2  # items per helper, so that it need not wait while this process works on one


def mapped(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map` of a function without side effects, shared between this process and some helpers.

    An item on which a helper fails is done again here, which raises its error in full. So it is
    where no process can be started.
    """
    items = iter(items)
    first = deque(islice(items, FEWEST_ITEMS))
    helpers = _helpers() if len(first) == FEWEST_ITEMS else 0
    items = chain((first.popleft() for _ in range(len(first))), items)
    if not helpers:
        yield from map(function, items)
        return
    # Unlike the standard library's, these neither fork nor run the user's script again.
    from joblib.externals.loky import ProcessPoolExecutor

    try:
        pool = ProcessPoolExecutor(helpers, timeout=_IDLE_SECONDS)
    except (OSError, NotImplementedError):  # a system without shared semaphores
        yield from map(function, items)
        return
    queue: deque[tuple[Future[Result], list[Item]]] = deque()

    def result() -> Result:
        future, sent = queue.popleft()
        return function(*sent) if future.exception() else future.result()

    try:
        for item in items:
            future: Future[Result] | None = None
            if sum(not waiting.done() for waiting, _ in queue) < _AHEAD * helpers:
                with suppress(OSError, RuntimeError, AssertionError):
                    future = pool.submit(function, item)
            if future:
                queue.append((future, [item]))
            else:
                queue.append((Future(), []))
                queue[-1][0].set_result(function(item))
            while queue and queue[0][0].done():
                yield result()
        while queue:
            yield result()
    finally:
        pool.shutdown(kill_workers=bool(queue))


def _helpers() -> int:
    """It heeds a container's quota, and LOKY_MAX_CPU_COUNT."""
    from joblib import cpu_count

    return int(min(cpu_count() - 1, MOST_HELPERS))
