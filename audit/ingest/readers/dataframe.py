"""pandas DataFrames."""

from collections.abc import Iterator
from typing import Any

import pandas as pd
import pyarrow as pa

from .batches import Column, RawBatch, RawTable, batch_rows, cell_text, check_width, from_values


def read_dataframe(frame: pd.DataFrame) -> RawTable:
    """Rows are numbered from 1. An index that is named, or holds times, counts as a column."""
    check_width(frame.shape[1])
    index = [
        (name, frame.index.get_level_values(level).to_series())
        for level, name in enumerate(frame.index.names)
        if name not in frame.columns
        and (name is not None or isinstance(frame.index, pd.DatetimeIndex | pd.PeriodIndex))
    ]
    columns = [*index, *frame.items()]
    step = batch_rows(len(columns))

    def batches() -> Iterator[RawBatch]:
        for start in range(0, len(frame), step):
            stop = min(start + step, len(frame))
            cells = [plain_type(_to_arrow(series.iloc[start:stop])) for _, series in columns]
            yield RawBatch(cells, pd.RangeIndex(start + 1, stop + 1))

    return RawTable([cell_text(name) for name, _ in columns], batches)


def plain_type(cells: Column) -> Column:
    """The column in a type that Arrow's compute functions take."""
    if isinstance(cells.type, pa.BaseExtensionType):
        return _to_arrow(pd.Series(pa.table([cells], ["cells"]).to_pandas()["cells"]))
    if pa.types.is_string_view(cells.type):
        return cells.cast(pa.large_string())
    return cells.cast(pa.float32()) if pa.types.is_float16(cells.type) else cells


def _to_arrow(series: "pd.Series[Any]") -> Column:
    if isinstance(series.dtype, pd.PeriodDtype):
        series = series.dt.to_timestamp()
    if isinstance(getattr(series.dtype, "categories", None), pd.IntervalIndex):  # from pd.cut
        series = series.cat.rename_categories(str)
    if series.dtype.kind in "fiu" and not pd.api.types.is_extension_array_dtype(series):
        return pa.array(series.to_numpy())  # NaN stays NaN, as a load's checksum has it
    if series.dtype != object and not isinstance(series.dtype, pd.IntervalDtype):
        try:
            return pa.array(series)
        except (pa.ArrowException, TypeError):
            pass  # categories of mixed types, sparse or complex values
    return from_values(series.tolist())
