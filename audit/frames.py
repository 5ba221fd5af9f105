"""The declared columns of the DataFrames that hold a log's rows, and joins that respect them.

A frame has a plain RangeIndex. It may leave out an optional column, which then counts as blank.
Each operation on a frame costs about as much as arithmetic on 100,000 numbers. So compute on a
frame's columns as arrays, and make or change the frame once.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple, TypeAlias

from . import key_codes
from .array_types import Array, Bools, Ints, Vector
from .deferred import np, pd
from .times import NO_OFFSET, NO_TIME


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
    "features": _TEXT,  # of a forecast or an actual: see store/features.py
    # Actuals
    "actual_features": _TEXT,  # in scored rows
    "actual": _NUMBER,
    "label": _TEXT,
    "version": _ID,
    "known_at": _INSTANT,  # as logged
    "known": _INSTANT,  # as logged, or else inferred
    # Where a row came from
    "load": _ID,
    "line": _ID,
    "other_line": ColumnType("int64", -1),  # the second row of a pair in long format
    # Entries: see series/stamps.py
    "entry": _ID,
    "spelling": _ID,
    "since_seq": _ID,
    "flags": _ID,
    "cleared": ColumnType("str", ""),  # see ingest/loading/codes.py
    "moment": _INSTANT,
    "moment_wall": _INSTANT,
    "moment_offset": ColumnType("int64", NO_OFFSET),
    "fate": ColumnType("uint8", 0),
    "used": ColumnType("bool", False),
    # Scored rows and roll-up cells
    "day": _ID,  # local, in days since 1970
    "hour": _ID,
    "outcome": ColumnType("uint8", 0),  # see stats/outcomes.py
}


# A frame, or numeric columns by name that are not yet one.
Table: TypeAlias = "pd.DataFrame | Mapping[str, Vector]"

# On `time_line`, each owner has room for the years 1425 to 2514.
TIME_BITS, TIME_ZERO = 35, 2**34


def empty(*names: str) -> pd.DataFrame:
    return pd.DataFrame({name: _blanks(name, 0) for name in names}, pd.RangeIndex(0))


def _blanks(name: str, length: int) -> Any:
    dtype, blank = COLUMNS.get(name, _NUMBER)
    if dtype == "str":
        return pd.Series(blank, range(length), dtype).array
    return np.full(length, blank, dtype)


def assign(rows: pd.DataFrame, columns: Mapping[str, Any]) -> pd.DataFrame:
    """`DataFrame.assign` in one step for all the columns, and without copying them."""
    added = {name: column for name, column in columns.items() if name not in rows}
    rows = rows.copy(deep=False)
    for name in columns.keys() - added.keys():
        rows[name] = pd.Series(columns[name], rows.index, copy=False)
    return pd.concat([rows, pd.DataFrame(added, rows.index, copy=False)], axis=1) if added else rows


def with_columns(rows: pd.DataFrame, *names: str) -> pd.DataFrame:
    """The rows, with a blank column for each name that they lack."""
    blanks = {name: _blanks(name, len(rows)) for name in names if name not in rows}
    return assign(rows, blanks) if blanks else rows


def select(rows: pd.DataFrame, *names: str) -> pd.DataFrame:
    """Exactly the named columns, blank where the rows lack them."""
    columns = {name: rows[name] if name in rows else _blanks(name, len(rows)) for name in names}
    return pd.DataFrame(columns, rows.index, copy=False)


def values(rows: pd.DataFrame, name: str) -> Array:
    """A numeric column as an array, blank if the rows lack it."""
    return np.asarray(rows[name].to_numpy() if name in rows else _blanks(name, len(rows)))


def finite(numbers: Vector) -> pd.Series:
    """The numbers, with NaN in place of each infinite one."""
    column = pd.Series(numbers, copy=False)
    return column.mask(np.isinf(column))


def arrays(rows: pd.DataFrame, *names: str) -> dict[str, Array]:
    """Those of the named columns that the rows have, as arrays."""
    return {name: rows[name].to_numpy() for name in names if name in rows}


def only(rows: pd.DataFrame, *names: str) -> pd.DataFrame:
    """Those of the named columns that the rows have."""
    return select(rows, *(name for name in names if name in rows))


def compact(rows: pd.DataFrame) -> pd.DataFrame:
    """The same rows, in which a number that fills a whole column is stored once."""
    shared = {}
    for name, column in rows.items():
        if len(rows) and isinstance(column.dtype, np.dtype) and column.dtype.kind in "if":
            numbers = column.to_numpy()
            if not varies(numbers.view(f"i{numbers.itemsize}")):  # by their bits, for NaN's sake
                shared[str(name)] = np.broadcast_to(numbers[0], len(rows))
    return assign(rows, shared)


def keep(rows: pd.DataFrame, mask: Vector) -> pd.DataFrame:
    """`rows[mask]`, numbered from 0 again."""
    mask = np.asarray(mask)
    return rows if mask.all() else take(rows, np.flatnonzero(mask))


def take(rows: pd.DataFrame, places: Ints) -> pd.DataFrame:
    return rows.take(places).reset_index(drop=True)


def concat(parts: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """One part after the other. A column that a part lacks is blank there."""
    parts = list(parts)
    filled = [part for part in parts if len(part)]
    if len(filled) < 2:
        return max(filled or parts or [empty()], key=lambda part: part.shape[1])
    present = dict.fromkeys(name for part in filled for name in part.columns.tolist())
    names = [name for name in present if name in COLUMNS]
    return pd.concat([with_columns(part, *names) for part in filled], ignore_index=True)


def join_pieces(pieces: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """One table from its pieces, with the types that it would have had if made at once."""
    tables = list(pieces)
    tables = [table for table in tables if len(table)] or tables[:1]
    # A key that one piece has only blanks for is not yet known there to be text.
    return tables[0] if len(tables) == 1 else pd.concat(tables, ignore_index=True).infer_objects()


def time_line(owner: Vector, instants: Vector) -> Ints:
    """One number for a track or series and an instant, which sorts as the pair does."""
    return np.asarray(np.asarray(owner, np.int64) * 2**TIME_BITS + TIME_ZERO + np.asarray(instants))


def split_time_line(line: Array) -> tuple[Ints, Ints]:
    return line >> TIME_BITS, (line & (2**TIME_BITS - 1)) - TIME_ZERO


def match(rows: Table, others: Table, on: Sequence[str]) -> Ints:
    """For each row, the position of the first of `others` with the same key, or -1."""
    key = [name for name in on if name in rows or name in others]
    if not (count := len(rows[key[0]])):
        return np.zeros(0, np.int64)
    codes = key_codes.combined([_stacked(name, key[0], rows, others) for name in key])[0]
    wanted, index = (pd.Index(part, copy=False) for part in np.split(codes, [count]))
    if index.is_unique:
        return np.asarray(index.get_indexer(wanted))
    firsts = np.flatnonzero(~index.duplicated())
    return np.append(firsts, -1)[index[firsts].get_indexer(wanted)]


def _stacked(name: str, required: str, *tables: Table) -> Any:
    """A column of one table after the other, blank where a table lacks it."""
    parts = [t[name] if name in t else _blanks(name, len(t[required])) for t in tables]
    if all(isinstance(part.dtype, np.dtype) for part in parts):
        return np.concatenate(parts)
    return pd.concat(map(pd.Series, parts))


def left_join(rows: pd.DataFrame, other: Table, on: Sequence[str]) -> pd.DataFrame:
    """The rows in their order, with the other columns of their match in `other`, or blanks."""
    positions = match(rows, other, on)
    joined = {n: matched(n, other[n], positions) for n in map(str, other) if n not in on}
    return assign(with_columns(rows, *(name for name in on if name in other)), joined)


def matched(name: str, column: Vector, positions: Ints) -> Any:
    """The column's values at the positions that `match` gave, or its blank."""
    values = column.values if isinstance(column, pd.Series) else column
    blank = COLUMNS.get(name, _NUMBER).blank
    return pd.api.extensions.take(values, positions, allow_fill=True, fill_value=blank)


def sort_by(rows: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """A stable sort by those of the named columns that the rows have."""
    keys = [_sort_key(rows[name]) for name in names if name in rows]
    if _ascend(keys):
        return rows
    return take(rows, key_codes.stable_order([*filter(varies, keys)]))


def _ascend(keys: Sequence[Array], *, strictly: bool = False) -> bool:
    """Whether the rows are sorted by the keys. Most logs are, and this costs a tenth of a sort."""
    tied: Any = np.True_  # the neighbours that the keys so far do not tell apart
    for place, key in enumerate(keys, 1):
        is_last = place == len(keys)
        rises = key[1:] > key[:-1] if strictly and is_last else key[1:] >= key[:-1]
        if not (rises.all() or (place > 1 and (rises >= tied).all())):
            return False
        if is_last or not (tied := tied & (key[1:] == key[:-1])).any():
            break
    return True


def repeats_previous(rows: pd.DataFrame, key: Sequence[str]) -> Bools:
    """`duplicated` for rows that are sorted by the key, at a tenth of its cost."""
    keys = [rows[name].values for name in key if name in rows]
    return ~key_codes.starts_run(*keys or [np.zeros(len(rows), bool)])


def _sort_key(column: pd.Series) -> Array:
    if column.name != "case":
        return column.to_numpy()
    # Cases have no order of their own. Replays and sealed reports rest on this one.
    cases = column.to_numpy(object)
    return np.where(cases == "", 0, pd.util.hash_array(cases) >> np.uint64(2))


def sum_by(rows: Table, keys: Sequence[str], values: Sequence[str]) -> pd.DataFrame:
    """`groupby(keys, as_index=False)[values].sum(skipna=False)`, for numeric keys."""
    return pd.DataFrame(sum_columns(rows, keys, values), copy=False)


def sum_columns(rows: Table, keys: Sequence[str], values: Sequence[str]) -> dict[str, Array]:
    """`sum_by`, for sums that are computed on further before they become a frame.

    The rows are added in their order, so the same rows always give the same digits.
    """
    columns = {name: np.asarray(rows[name]) for name in (*keys, *values)}
    for name in values:
        wide = np.promote_types(columns[name].dtype, np.int64)
        columns[name] = columns[name].astype(wide, copy=False)
    varying = [key for key in keys if varies(columns[key])] or [keys[0]]
    if _ascend([columns[key] for key in varying], strictly=True):
        return columns
    numbers, examples = group_numbers([columns[key] for key in varying])
    sums = {name: np.zeros(len(examples), columns[name].dtype) for name in values}
    with np.errstate(all="ignore"):
        for name in (name for name in values if columns[name].any()):
            np.add.at(sums[name], numbers, columns[name])
    return {key: columns[key][examples] for key in keys} | sums


def varies(key: Any) -> bool:
    """Whether a key has several values. Most optional ones do not, and a grouping skips those."""
    return bool(len(key) and ((key[-1:] != key[0]).any() or (key != key[0]).any()))


def group_numbers(keys: Sequence[Any]) -> tuple[Ints, Ints]:
    """`groupby(keys).ngroup()`, and the position of one row of each group."""
    arrays = (key.values if isinstance(key, pd.Series) else key for key in keys)
    if not (varying := list(filter(varies, arrays))):
        return np.zeros(len(keys[0]), np.int64), np.arange(min(1, len(keys[0])))
    numbers, count = key_codes.consecutive(*key_codes.combined(varying))
    examples = np.empty(count, np.int64)
    examples[numbers] = np.arange(len(numbers))
    return numbers, examples


def expand_ranges(first: Vector, last: Vector) -> tuple[Ints, Ints]:
    """Every integer from each `first` to its `last`: the position of its range, and itself."""
    first, counts = np.asarray(first), np.asarray(last - first + 1).clip(min=0)
    integers = np.arange(counts.sum()) + np.repeat(first - counts.cumsum() + counts, counts)
    return np.repeat(np.arange(len(counts)), counts), integers


def batch_slices(sizes: Vector, limit: int) -> list[slice]:
    """Cut consecutive items into batches whose sizes add up to about `limit`."""
    starts = np.unique((np.cumsum(sizes) - sizes) // limit, return_index=True)[1]
    return [slice(*ends) for ends in pairwise([*starts.tolist(), len(sizes)])]
