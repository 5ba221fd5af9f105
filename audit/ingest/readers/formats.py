"""Telling a file's format by its content, and the two formats that are typed already."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ...errors import InputError
from ...settings.load_options import LoadOptions
from .batches import Batch, Column, Grid, batch_rows, cell_text, check_width, from_series, is_text
from .content import MAX_TEXT_BYTES, Content, check_expansion
from .csv import delimited_grid
from .json import json_grid

_OTHER_FORMATS = {
    b"SQLite format 3": "is a SQLite database. Give it as sqlite:///PATH with --table NAME.",
    b"\xd0\xcf\x11\xe0": "is an old or password-protected workbook. Save it as plain xlsx or CSV.",
}


def file_grid(content: Content, options: LoadOptions, path: str) -> Grid:
    head = content.head()
    if head.startswith(b"PAR1"):
        return _parquet_grid(content)
    if head.startswith(b"PK\x03\x04"):
        from .excel import workbook_grid

        return workbook_grid(content, options)
    for magic, message in _OTHER_FORMATS.items():
        if head.startswith(magic):
            raise InputError(message)
    start = content.start()
    if re.search(r"\.(nd)?jsonl?(\.gz)?$", path, re.I) or re.match(r"\s*(\{|\[\s*[\[{\]])", start):
        return json_grid(content, start)
    return delimited_grid(content, start, options)


def frame_columns(frame: pd.DataFrame) -> tuple[list[str], list["pd.Series[Any]"]]:
    """The header and the columns, with an index that means something among them."""
    check_width(frame.shape[1])
    index = [
        (name, frame.index.get_level_values(level).to_series())
        for level, name in enumerate(frame.index.names)
        if name not in frame.columns
        and (name is not None or isinstance(frame.index, pd.DatetimeIndex | pd.PeriodIndex))
    ]
    named = [*index, *frame.items()]
    return [cell_text(name) for name, _ in named], [series for _, series in named]


def frame_column(series: "pd.Series[Any]") -> Column:
    return _plain(from_series(series))


def frame_grid(frame: pd.DataFrame) -> Grid:
    header, given = frame_columns(frame)
    step = batch_rows(len(header))

    def batches() -> Iterator[Batch]:
        for at in range(0, len(frame), step):
            columns = [frame_column(series.iloc[at : at + step]) for series in given]
            yield Batch(columns, np.arange(at + 1, min(at + step, len(frame)) + 1))

    return Grid(header, batches)


def _plain(cells: Column) -> Column:
    """In a type that Arrow's own functions take."""
    if isinstance(cells.type, pa.BaseExtensionType):
        return from_series(pd.Series(pa.table([cells], ["cells"]).to_pandas()["cells"]))
    if pa.types.is_string_view(cells.type):
        return cells.cast(pa.large_string())
    return cells.cast(pa.float32()) if pa.types.is_float16(cells.type) else cells


@contextmanager
def _parquet(content: Content, texts: Sequence[str] = ()) -> Iterator[Any]:
    from pyarrow.parquet import ParquetFile

    try:
        with content.open() as raw:
            yield ParquetFile(raw, read_dictionary=texts, pre_buffer=False, buffer_size=2**20)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise InputError(
            f"is a truncated or damaged Parquet file ({str(error).strip()}). "
            "Copy or export it again."
        ) from None


def _parquet_grid(content: Content) -> Grid:
    with _parquet(content) as file:
        header, about = file.schema_arrow.names, file.metadata
        # Text stays coded as it was stored, since a long value repeated would otherwise swell.
        texts = [column.name for column in file.schema_arrow if is_text(column)]
    check_width(len(header))
    size = sum(about.row_group(group).total_byte_size for group in range(about.num_row_groups))
    check_expansion(max(size, about.num_rows), content.size, MAX_TEXT_BYTES)

    def batches() -> Iterator[Batch]:
        done = 0
        with _parquet(content, texts) as file:
            for batch in file.iter_batches(batch_rows(len(header)), use_threads=False):
                batch.validate(full=True)
                content.share_read = (done + len(batch)) / about.num_rows
                yield Batch(list(map(_plain, batch.columns)), np.arange(len(batch)) + done + 1)
                done += len(batch)

    return Grid(header, batches)
