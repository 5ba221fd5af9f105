"""Parquet files."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import pandas as pd
import pyarrow as pa
from pyarrow.parquet import ParquetFile

from ...errors import InputError
from .batches import RawBatch, RawTable, batch_rows, check_width, is_text
from .content import MAX_TEXT_BYTES, MEGABYTE, Content, check_expansion
from .dataframe import plain_type


def read_parquet(content: Content) -> RawTable:
    with _opened(content) as file:
        header, metadata = file.schema_arrow.names, file.metadata
        # Text stays dictionary-encoded, since a long value repeated would otherwise swell.
        text_columns = [column.name for column in file.schema_arrow if is_text(column)]
    check_width(len(header))
    size = sum(metadata.row_group(n).total_byte_size for n in range(metadata.num_row_groups))
    check_expansion(max(size, metadata.num_rows), content.size, MAX_TEXT_BYTES)

    def batches() -> Iterator[RawBatch]:
        rows_read = 0
        with _opened(content, text_columns) as file:
            for batch in file.iter_batches(batch_rows(len(header)), use_threads=False):
                batch.validate(full=True)
                lines = pd.RangeIndex(len(batch)) + rows_read + 1
                rows_read += len(batch)
                content.share_read = rows_read / metadata.num_rows
                yield RawBatch(list(map(plain_type, batch.columns)), lines)

    return RawTable(header, batches)


@contextmanager
def _opened(content: Content, encoded: Sequence[str] = ()) -> Iterator[ParquetFile]:
    try:
        with content.open() as raw:
            yield ParquetFile(raw, read_dictionary=encoded, pre_buffer=False, buffer_size=MEGABYTE)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise InputError(
            f"is a truncated or damaged Parquet file ({str(error).strip()}). "
            "Copy or export it again."
        ) from None
