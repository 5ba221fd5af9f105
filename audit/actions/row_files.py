"""Writing corrected forecasts to a CSV."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from ..arrays import Array
from ..errors import InputError
from ..explain.tables import to_csv

_ROWS_PER_WRITE = 100_000


class RowFile:
    """Tables with the same columns, one after another under one header."""

    def __init__(self, file: IO[str]) -> None:
        self._file, self._begun = file, False

    def write(self, table: pd.DataFrame) -> None:
        for start in range(0, len(table), _ROWS_PER_WRITE):
            part = iso_times(table.iloc[start : start + _ROWS_PER_WRITE])
            self._file.write(to_csv(part, header=not self._begun))
            self._begun = True


@contextmanager
def row_file(path: str | Path, *, spare: list[str | Path | None]) -> Iterator[RowFile]:
    """It takes the place of an older file only once it is whole, and never of one in `spare`."""
    path, partial = Path(path).expanduser(), None
    try:
        if path.exists() and any(
            one and Path(one).exists() and path.samefile(one) for one in spare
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


def iso_times(table: pd.DataFrame) -> pd.DataFrame:
    """Local times as ISO text with their offsets, which pandas would write ten times slower."""

    def text(stamps: "pd.Series[Any]") -> Array:
        if stamps.dtype == object:  # series in several zones
            return np.array([stamp.isoformat() if pd.notna(stamp) else "" for stamp in stamps])
        wall = stamps.dt.tz_localize(None).to_numpy("datetime64[s]")
        offsets = (wall - stamps.dt.tz_convert(None).to_numpy("datetime64[s]")).astype(np.int64)
        _, firsts, which = np.unique(offsets, return_index=True, return_inverse=True)
        suffixes = np.array([stamps.iloc[first].isoformat()[19:] for first in firsts.tolist()], str)
        return np.where(
            np.isnat(wall), "", np.char.add(np.datetime_as_string(wall), suffixes[which])
        )

    return table.assign(**{n: text(table[n]) for n in ("target_time", "issued_at") if n in table})
