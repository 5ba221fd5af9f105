"""Answers kept until the store changes, and the fleet's status made before it is asked for."""

from collections.abc import Callable
from threading import BoundedSemaphore, Event, Lock, Thread
from typing import Any, TypeVar

from covaudit.errors import CovauditError
from covaudit.memory import release_memory

Answer = TypeVar("Answer")

_MOST_ANSWERS, _MOST_CELLS = 64, 4_000_000
_LOOK_SECONDS, _RETRY_SECONDS = 0.1, 10


class Memory:
    """Its answers hold while `revision()` stays the same. It works on `at_once` at a time, since
    more would only share the interpreter while each held its own memory."""

    def __init__(self, revision: Callable[[], object], *, at_once: int) -> None:
        self._present, self._revision = revision, object()
        self._answers: dict[str, tuple[Any, int]] = {}  # least recently used first
        self._lock, self._working = Lock(), BoundedSemaphore(at_once)

    def recall(
        self, question: str, work: Callable[[], Answer], cells: Callable[[Answer], int]
    ) -> Answer:
        revision = self._present()  # read first: an answer may be newer than its key, never older
        found = self._keep(revision, question, None)
        if found is None:
            with self._working:
                found = self._keep(revision, question, None)
                if found is None:
                    self._make_room()
                    answer = work()
                    self._keep(revision, question, found := (answer, cells(answer)))
                    release_memory()
        recalled: Answer = found[0]
        return recalled

    def _make_room(self) -> None:
        """An answer over the limit goes before the next is made, not after."""
        with self._lock:
            self._answers = {q: one for q, one in self._answers.items() if one[1] <= _MOST_CELLS}

    def _keep(
        self, revision: object, question: str, new: tuple[Any, int] | None
    ) -> tuple[Any, int] | None:
        with self._lock:
            if revision != self._revision:
                self._revision, self._answers = revision, {}
            answers = self._answers
            if found := answers.pop(question, new):
                answers[question] = found
            # The newest stays whatever its size, since its next page is likely to be asked for.
            while len(answers) > _MOST_ANSWERS or (
                len(answers) > 1 and sum(cells for _, cells in answers.values()) > _MOST_CELLS
            ):
                del answers[next(iter(answers))]
            return found


class Errand:
    """While entered, repeats a job in the background, from the time that one is given."""

    def __init__(self) -> None:
        self.job: Callable[[], object] | None = None
        self._stopped = Event()
        self._thread = Thread(target=self._run, daemon=True)

    def __enter__(self) -> None:
        self._thread.start()

    def __exit__(self, *_: object) -> None:
        self._stopped.set()
        self._thread.join(_RETRY_SECONDS)

    def _run(self) -> None:
        while not self._stopped.wait(_LOOK_SECONDS):
            try:
                if self.job:
                    self.job()
            except CovauditError:  # whoever asks next is told of it
                self._stopped.wait(_RETRY_SECONDS)
