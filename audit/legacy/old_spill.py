"""Setting rows aside, so that memory stays bounded however large a source is."""

import os
import pickle
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO

from ..columns import Columns
from ..errors import UnreachableError

_IN_MEMORY_BYTES = 128 * 2**20


class Scratch:
    """Keeps rows in memory up to a limit, and the rest in a temporary file."""

    def __init__(self, file: IO[bytes] | None = None) -> None:
        self._file = file
        self._held = 0

    def keep(self, rows: Columns) -> Callable[[], Columns]:
        if self._file is None or self._held < _IN_MEMORY_BYTES:
            self._held += sum(column.nbytes for column in rows.values())
            return lambda: rows
        try:
            offset = self._file.seek(0, os.SEEK_END)
            pickle.dump(rows, self._file, protocol=5)
        except OSError as error:
            raise UnreachableError(
                f"The temporary folder cannot hold this source: {error.strerror}. Nothing was "
                "loaded. Make room there, or name another folder in TMPDIR."
            ) from None
        return partial(_recall, self._file, offset)


def _recall(file: IO[bytes], offset: int) -> Columns:
    file.seek(offset)
    rows: Columns = pickle.load(file)  # written by `Scratch.keep` alone
    return rows


@contextmanager
def scratch_file() -> Iterator[Scratch]:
    with tempfile.TemporaryFile(buffering=0) as file:
        yield Scratch(file)
