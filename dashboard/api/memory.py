"""Answers kept until the store changes."""

from collections.abc import Callable
from threading import BoundedSemaphore, Lock
from typing import Any, TypeVar

from covaudit.actions.audit import Audit

Answer = TypeVar("Answer")

_MOST_ANSWERS, _MOST_CELLS = 64, 4_000_000
# More questions at once would only share the interpreter, while each held its own memory.
_AT_ONCE = 3


class Memory:
    def __init__(self) -> None:
        self._revision: object = None
        self._answers: dict[str, tuple[Any, int]] = {}  # least recently used first
        self._lock, self._working = Lock(), BoundedSemaphore(_AT_ONCE)

    def recall(
        self,
        audit: Audit,
        question: str,
        work: Callable[[], Answer],
        cells: Callable[[Answer], int],
    ) -> Answer:
        """`work()`, which must depend on the store alone and not on the clock."""
        revision = audit.revision()  # read first: an answer may be newer than its key, never older
        found = self._keep(revision, question, None)
        if found is None:
            with self._working:
                found = self._keep(revision, question, None)
                if found is None:
                    answer = work()
                    self._keep(revision, question, found := (answer, cells(answer)))
        recalled: Answer = found[0]
        return recalled

    def _keep(
        self, revision: object, question: str, new: tuple[Any, int] | None
    ) -> tuple[Any, int] | None:
        with self._lock:
            if revision != self._revision:
                self._revision, self._answers = revision, {}
            answers = self._answers
            if found := answers.pop(question, new):
                answers[question] = found
            while len(answers) > _MOST_ANSWERS or sum(n for _, n in answers.values()) > _MOST_CELLS:
                del answers[next(iter(answers))]
            return found
