"""The declared columns of the DataFrames that hold a log's rows, and joins that respect them.

A frame has a plain RangeIndex. It may leave out an optional column, which then counts as blank.
"""

from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from .array_types import Array, Bools, Vector
from .times import NO_TIME


class ColumnType(NamedTuple):
    dtype: Any
    blank: Any = np.nan


_ID = ColumnType("int64", 0)
_INSTANT = ColumnType("int64", NO_TIME)  # seconds since 1970, UTC
_NUMBER = ColumnType("float64")
_TEXT = ColumnType("str")

COLUMNS = {
    # Ids in the catalog
    "series": _ID,
    "track": _ID,
    "group": _ID,
    "actual_group": _ID,
    # Forecasts
    "target_time": _INSTANT,  # the start of the period
    "issued_at": _INSTANT,
    "case": ColumnType("str", ""),  # tells apart several forecasts for one time
    "lower": _NUMBER,
    "upper": _NUMBER,
    "served_lower": _NUMBER,
    "served_upper": _NUMBER,
    "point": _NUMBER,
    "scale": _NUMBER,
    "correction": _TEXT,
    "prediction_set": _TEXT,  # a sorted JSON list
    "probabilities": _TEXT,  # a JSON object
    # Actuals
    "actual": _NUMBER,
    "label": _TEXT,
    "version": _ID,
    "known_at": _INSTANT,  # as logged
    "known": _INSTANT,  # as logged, or else inferred
    # Where a row came from
    "load": _ID,
    "line": _ID,
    "other_line": ColumnType("int64", -1),  # the second row of a pair in long format
    # Scored rows and roll-up cells
    "day": _ID,  # local, in days since 1970
    "hour": _ID,
    "outcome": ColumnType("uint8", 0),  # see stats/outcomes.py
}


def empty(*names: str) -> pd.DataFrame:
    return with_columns(pd.DataFrame(index=pd.RangeIndex(0)), *names)


def with_columns(rows: pd.DataFrame, *names: str) -> pd.DataFrame:
    """The rows, with a blank column for each name that they lack."""
    absent = {name: COLUMNS.get(name, _NUMBER) for name in names if name not in rows}
    blanks = {name: pd.Series(of.blank, rows.index, of.dtype) for name, of in absent.items()}
    return rows.assign(**blanks) if blanks else rows


def only(rows: pd.DataFrame, *names: str) -> pd.DataFrame:
    """Those of the named columns that the rows have."""
    # By position, since pandas looks up a list of names five times as slowly.
    return rows.take([rows.columns.get_loc(name) for name in names if name in rows], axis=1)


def keep(rows: pd.DataFrame, mask: Vector) -> pd.DataFrame:
    return rows if mask.all() else rows[np.asarray(mask)].reset_index(drop=True)


def concat(parts: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """One part after the other. A column that a part lacks is blank there."""
    parts = list(parts)
    filled = [part for part in parts if len(part)]
    if len(filled) < 2:
        return max(filled or parts, key=lambda part: part.shape[1], default=empty())
    names = dict.fromkeys(name for part in filled for name in part.columns if name in COLUMNS)
    return pd.concat([with_columns(part, *names) for part in filled], ignore_index=True)


def join_pieces(pieces: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """One table from its pieces, with the types that it would have had if made at once."""
    tables = list(pieces)
    tables = [table for table in tables if len(table)] or tables[:1]
    # A key that one piece has only blanks for is not yet known there to be text.
    return tables[0] if len(tables) == 1 else pd.concat(tables, ignore_index=True).infer_objects()


def left_join(rows: pd.DataFrame, other: pd.DataFrame, on: Sequence[str]) -> pd.DataFrame:
    """The rows in their order, with the other columns of their match in `other`, or blanks."""
    key = [name for name in on if name in rows or name in other]
    joined = with_columns(rows, *key).merge(with_columns(other, *key), "left", on=key)
    for name in other.columns.intersection(list(COLUMNS)).difference(key):
        if joined[name].hasnans:
            joined[name] = joined[name].fillna(COLUMNS[name].blank).astype(COLUMNS[name].dtype)
    return joined


def anti_join(rows: pd.DataFrame, keys: pd.DataFrame) -> pd.DataFrame:
    """The rows that equal none of the `keys` in the columns that those have."""
    return rows.merge(keys, "left_anti", on=list(keys.columns)).reset_index(drop=True)


def sort_by(rows: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """A stable sort by those of the named columns that the rows have."""
    keys = [_sort_key(rows[name]) for name in names if name in rows]
    return rows if _ascend(keys) else rows.take(np.lexsort(keys[::-1])).reset_index(drop=True)


def _ascend(keys: Sequence[Array], *, strictly: bool = False) -> bool:
    """Logs mostly come in order, and seeing that costs a tenth of a sort or a grouping."""
    in_order: Any = np.bool_(not strictly)
    for key in reversed(keys):
        in_order = (key[1:] > key[:-1]) | ((key[1:] == key[:-1]) & in_order)
    return bool(in_order.all())


def repeats_previous(rows: pd.DataFrame, key: Sequence[str]) -> Bools:
    """`duplicated` for rows that are sorted by the key, at a tenth of its cost."""
    repeats = np.arange(len(rows)) > 0
    for column in (rows[name].array for name in key if name in rows):
        repeats[1:] &= column[1:] == column[:-1]
    return repeats


def _sort_key(column: pd.Series) -> Array:
    if column.name != "case":
        return column.to_numpy()
    # Cases have no order of their own. Replays and sealed reports rest on this one.
    cases = column.to_numpy(object)
    return np.where(cases == "", 0, pd.util.hash_array(cases) >> np.uint64(2))


def sum_by(
    rows: pd.DataFrame | Mapping[str, Vector], keys: Sequence[str], values: Sequence[str]
) -> pd.DataFrame:
    """Sums for each distinct combination of numeric keys, in the keys' order. NaN is not skipped.

    Arrow is three times as quick as pandas here. On one thread it adds in the rows' order, so the
    same rows always give the same digits.
    """
    columns = {name: np.asarray(rows[name]) for name in (*keys, *values)}
    for value in values:
        columns[value] = columns[value].astype(
            np.promote_types(columns[value].dtype, np.int64), copy=False
        )
    if not _ascend([columns[key] for key in keys], strictly=True):
        groups = pa.table(columns).group_by(list(keys), use_threads=False)
        sums = groups.aggregate([(value, "sum") for value in values])
        order = np.lexsort([sums[key].to_numpy() for key in reversed(keys)])
        columns = {key: sums[key].to_numpy()[order] for key in keys}
        columns |= {value: sums[f"{value}_sum"].to_numpy()[order] for value in values}
    return pd.DataFrame(columns, copy=False)


def explode_ranges(rows: pd.DataFrame, first: Vector, last: Vector, name: str) -> pd.DataFrame:
    """Each row once for every integer from its `first` to its `last`, which goes in `name`."""
    counts = np.asarray(last - first + 1).clip(min=0)
    values = np.arange(counts.sum()) + np.repeat(first - counts.cumsum() + counts, counts)
    repeated = rows.take(np.repeat(np.arange(len(rows)), counts)).reset_index(drop=True)
    return repeated.assign(**{name: np.asarray(values)})


def batch_slices(sizes: Vector, limit: int) -> list[slice]:
    """Cut consecutive items into batches whose sizes add up to about `limit`."""
    starts = np.unique((np.cumsum(sizes) - sizes) // limit, return_index=True)[1]
    return [slice(*ends) for ends in pairwise([*starts.tolist(), len(sizes)])]
