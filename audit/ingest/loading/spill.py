"""Setting rows aside, so that memory stays bounded however large a source is."""

import os
import pickle
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO

import pandas as pd

from ...errors import UnreachableError

_IN_MEMORY_BYTES = 128 * 2**20


class Spill:
    """Keeps tables in memory up to a limit and the rest in a file, or all in memory without one."""

    def __init__(self, file: IO[bytes] | None = None) -> None:
        self._file = file
        self._bytes_in_memory = 0

    @property
    def has_room(self) -> bool:
        """Whether the next table stays in memory."""
        return self._file is None or self._bytes_in_memory < _IN_MEMORY_BYTES

    def keep(self, rows: pd.DataFrame) -> Callable[[], pd.DataFrame]:
        """Set the rows aside. Returns the function that brings them back."""
        if self._file is None:
            return lambda: rows
        if self.has_room:
            self._bytes_in_memory += sum(column.nbytes for _, column in rows.items())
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


def _recall(file: IO[bytes], offset: int) -> pd.DataFrame:
    file.seek(offset)
    rows: pd.DataFrame = pickle.load(file)  # written by `Spill.keep` alone
    return rows


@contextmanager
def spill_file() -> Iterator[Spill]:
    with tempfile.TemporaryFile(buffering=0) as file:
        yield Spill(file)
