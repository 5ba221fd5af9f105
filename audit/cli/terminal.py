"""Text and progress for people at a terminal."""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """A name from a file must not be able to move the cursor or recolour the screen."""
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], text)


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float | None], None]]:
    """Drawn on stderr, and only for a person."""
    if not sys.stderr.isatty():
        yield lambda what, share: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Starting", total=None)
        yield lambda what, share: bar.update(
            task, description=printable(what), total=None if share is None else 1, completed=share
        )
