"""The keys that figures can be split by or selected on."""

import difflib
import re
from collections.abc import Callable, Iterable, Sequence
from datetime import date
from typing import Any

import numpy as np

from .. import times
from ..arrays import Array, Ints, order_by, run_starts
from ..columns import Columns
from ..errors import InputError
from ..metrics.selection import Selection as Selection
from ..stats import outcomes
from ..store.catalog import Catalog, Track
from .selection import (
    TRACK_KEYS,
    row_group_keys,
    series_group_keys,
    track_value,
    where_rows,
)

WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
DATE_KEYS = ("day", "month")
WIDTH_BINS = 5
_NUMBER, _DIGITS = re.compile(r"-?\d+(\.\d+)?"), re.compile(r"(\d{1,30})")

Day = date | str | None


def _width_bins(rows: Columns) -> Ints:
    """Fifths of each track's bands, from 1 (narrowest) to 5; 0 for zero width."""
    shape = rows["outcome"] & outcomes.SHAPE
    width = np.where(shape == outcomes.UNBOUNDED, np.inf, rows["width"])
    wide = np.flatnonzero(width > 0)
    track, rank = rows["track"][wide], np.unique(width[wide], return_inverse=True)[1]
    order = np.arange(len(wide))[order_by([track, rank])]
    track, rank = track[order], rank[order]
    place = np.arange(len(wide))
    track_start = np.maximum.accumulate(np.where(run_starts(track), place, 0))
    tie_start = np.maximum.accumulate(np.where(run_starts(track, rank), place, 0))
    bins = np.zeros(rows.size, np.int64)
    bins[wide[order]] = 1 + WIDTH_BINS * (tie_start - track_start) // np.bincount(track)[track]
    return bins


# For each key that the row itself settles: its integer codes, and their labels.
ROW_KEYS: dict[str, tuple[Callable[[Columns], Array], Callable[[Ints], Array]]] = {
    "hour": (lambda rows: rows["hour"], lambda codes: codes),
    "weekday": (
        lambda rows: times.weekday(rows["day"]),
        lambda codes: np.array(WEEKDAYS, object)[codes],
    ),
    "day": (lambda rows: rows["day"], times.day_text),
    "month": (
        lambda rows: times.month_number(rows["day"]),
        lambda codes: np.datetime_as_string(codes.astype("datetime64[M]")),
    ),
    "width_bin": (_width_bins, lambda codes: codes),
}


def filter_rows(self: Selection, catalog: Catalog, rows: Columns) -> Columns:
    """The rows or cells that meet the conditions which their track does not settle."""
    for key in self.row_keys:
        if key in ROW_KEYS:
            code, label = ROW_KEYS[key]
            distinct, which = np.unique(code(rows), return_inverse=True)
            wanted = [_spelled(key, value) for value in self.where.values[key]]
            rows = rows.take(np.isin(label(distinct).astype(str), wanted)[which])
        else:
            rows = rows.take(where_rows(self.where, catalog, rows, [key]))
    return rows


def _spelled(key: str, value: str) -> str:
    if key == "weekday" and value[:3].title() in WEEKDAYS:
        return value[:3].title()
    if key in ("hour", "width_bin") and value.isdecimal():
        return str(int(value))
    if key == "day":
        return str(times.day_text(np.array(times.day_number(value))))
    if key == "month" and re.fullmatch(r"\d{4}-\d\d", value):
        return value
    example = {"weekday": "Mon", "month": "2024-01", "hour": "17", "width_bin": "5"}[key]
    raise InputError(f"{value!r} is not a value of {key}. Write it as {key}={example}.")


def _known_values(catalog: Catalog, tracks: Sequence[Track], key: str) -> set[str]:
    known = {track_value(catalog, track, key) for track in tracks}
    known |= {catalog.group_labels(group).get(key) for group in catalog.groups}
    return {str(value) for value in known if value}


def _check_values(
    catalog: Catalog, tracks: Sequence[Track], key: str, values: Sequence[str]
) -> None:
    known = _known_values(catalog, tracks, key)
    for value in values:
        if value and value not in known and tracks:
            names = sorted(known, key=natural)
            close = difflib.get_close_matches(value, names[:5000], n=5) or names[:8]
            raise InputError(
                f"No {key} is called {value!r}. There are, for example: {', '.join(close)}."
            )


def parse_keys(by: str | Iterable[str] | None, default: Sequence[str]) -> list[str]:
    """From "series,hour" or a list of keys."""
    if by is None:
        return list(default)
    parts = [by] if isinstance(by, str) else by
    return list(dict.fromkeys(k.strip() for part in parts for k in part.split(",") if k.strip()))


def group_keys(catalog: Catalog) -> list[str]:
    return sorted(row_group_keys(catalog) | series_group_keys(catalog))


def check_keys(catalog: Catalog, keys: Iterable[str], option: str) -> None:
    unknown = [key for key in keys if key not in TRACK_KEYS and key not in ROW_KEYS]
    known = [*TRACK_KEYS, *ROW_KEYS, *group_keys(catalog)] if unknown else []
    for key in unknown:
        if key not in known:
            raise InputError(
                f"{option} has no key {key!r}. The keys are {', '.join(known)}. "
                "Another column becomes one when it is loaded with --group."
            )


def natural(label: object) -> tuple[Any, ...]:
    """A sort key that puts 2 before 10, and None last."""
    if label is None:
        return (2,)
    if _NUMBER.fullmatch(text := str(label)):
        return (0, float(text), text)
    parts: list[Any] = _DIGITS.split(text)
    parts[1::2] = map(int, parts[1::2])
    return (1, parts, text)
