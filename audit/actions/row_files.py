"""Writing corrected forecasts to a CSV."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import pandas as pd

from ..errors import InputError
from ..paths import user_path
from ..text.export import csv_pieces


class RowFile:
    """Tables with the same columns, one after another under one header."""

    def __init__(self, file: IO[str]) -> None:
        self._file, self._begun = file, False

    def write(self, table: pd.DataFrame) -> None:
        if len(table):
            self._file.writelines(csv_pieces(table, header=not self._begun))
            self._begun = True


@contextmanager
def row_file(path: str | Path, *, spare: list[str | Path | None]) -> Iterator[RowFile]:
    """Write a CSV. It replaces an older file only once it is whole, and never one of `spare`."""
    path, partial = user_path(path), None
    try:
        if path.exists() and any(
            other and Path(other).exists() and path.samefile(other) for other in spare
        ):
            raise InputError(f"{path} is being read, and would be lost. Name another file.")
        if path.is_file() or not path.exists():  # not a pipe or a device
            target = path.resolve()
            partial = target.parent / f".{target.name}.partial"
        with (partial or path).open("w", encoding="utf-8", newline="") as file:
            yield RowFile(file)
        if partial:
            partial.replace(target)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}. Check the path.") from None
    finally:
        if partial:
            with suppress(OSError):
                partial.unlink()
