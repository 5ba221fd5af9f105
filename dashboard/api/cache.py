"""Answers that are kept until the store changes."""

from collections.abc import Callable
from threading import BoundedSemaphore, Lock
from typing import Generic, TypeVar

from cachetools import LRUCache

from covaudit.memory import release_memory

Answer = TypeVar("Answer")

_MOST_ANSWERS, _MOST_CELLS = 64, 4_000_000


class AnswerCache(Generic[Answer]):
    """Its answers hold while `revision()` stays the same. `cells` measures an answer.

    It computes `at_once` at a time: more would only share the interpreter, each with its own
    peak of memory.
    """

    def __init__(
        self, revision: Callable[[], object], cells: Callable[[Answer], int], *, at_once: int
    ) -> None:
        def weight(answer: Answer) -> int:
            # One over the limit is kept by itself, since its next page is likely to be asked for.
            return min(max(cells(answer), _MOST_CELLS // _MOST_ANSWERS), _MOST_CELLS)

        self._answers: LRUCache[str, Answer] = LRUCache(_MOST_CELLS, weight)
        self._read_revision, self._revision = revision, object()
        self._lock, self._computing = Lock(), BoundedSemaphore(at_once)

    def get(self, key: str, compute: Callable[[], Answer]) -> Answer:
        revision = self._read_revision()  # first, so that no answer is older than its revision
        if (answer := self._look_up(revision, key)) is not None:
            return answer
        with self._computing:
            if (answer := self._look_up(revision, key)) is None:
                with self._lock:
                    if len(self._answers) == 1 and self._answers.currsize == _MOST_CELLS:
                        self._answers.clear()  # before the next is made, not after
                answer = compute()
                with self._lock:
                    if revision == self._revision:
                        self._answers[key] = answer
                release_memory()
        return answer

    def _look_up(self, revision: object, key: str) -> Answer | None:
        with self._lock:
            if revision != self._revision:
                self._revision = revision
                self._answers.clear()
            return self._answers.get(key)
