"""The keys that figures can be split by: a track's, a row's time or width, and the groups."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from .. import frames, times
from ..array_types import Array, Floats, Ints
from ..deferred import pd
from ..errors import InputError
from ..labels import TRACK_KEYS, natural
from ..schedules.calendar import DAY_TYPE
from ..stats import outcomes
from ..stats.width_bins import WidthEdges
from ..store.catalog import Catalog, Track
from ..store.id_columns import map_ids
from . import features
from .definitions import METRICS
from .groups import calendar_keys, group_keys, group_values

DATE_KEYS = ("day", "week", "month", "quarter", "year")


def tracks_and_widths(rows: pd.DataFrame) -> tuple[Ints, Floats]:
    width = rows["width"].mask((rows["outcome"] & outcomes.SHAPE) == outcomes.UNBOUNDED, math.inf)
    return rows["track"].to_numpy(), width.to_numpy()


def _width_bins(rows: pd.DataFrame) -> Ints:
    """Fifths of each track's bands, from 1 (narrowest) to 5; 0 for zero width."""
    if "width_bin" in rows:  # those of the bands from which these rows were selected
        return rows["width_bin"].to_numpy()
    widths = tracks_and_widths(rows)
    return WidthEdges.of([widths]).bins(*widths)


class RowKey(NamedTuple):
    """A key that the row itself settles."""

    codes: Callable[[pd.DataFrame], Ints]  # which sort as the labels should
    labels: Callable[[Ints], Array]
    example: str
    form: str = ""  # a pattern for its labels


Bins = Mapping[str, RowKey]  # by feature


def labels_at(labels: Iterable[Any], codes: Ints) -> Array:
    return pd.Series([*labels], dtype=object).to_numpy()[codes]


def _quarter_labels(quarters: Ints) -> Array:
    return pd.PeriodIndex.from_ordinals(quarters, freq="Q").strftime("%Y-Q%q").to_numpy(object)


def _week_labels(mondays: Ints) -> Array:
    """ISO weeks, such as 2024-W05."""
    return pd.DatetimeIndex(mondays.astype("datetime64[D]")).strftime("%G-W%V").to_numpy(object)


ROW_KEYS = {
    "hour": RowKey(lambda rows: rows["hour"].to_numpy(), lambda codes: codes, "17"),
    "weekday": RowKey(
        lambda rows: times.weekday(rows["day"]),
        lambda codes: labels_at(times.WEEKDAYS, codes),
        "Mon",
    ),
    "day": RowKey(lambda rows: rows["day"].to_numpy(), times.day_text, "2024-01-31"),
    "month": RowKey(
        lambda rows: times.month_number(rows["day"]),
        lambda codes: times.day_text(times.month_start(codes)).astype("U7"),
        "2024-01",
        r"\d{4}-\d\d",
    ),
    "width_bin": RowKey(_width_bins, lambda codes: codes, "5"),
}
# Logs often have a column of such a name. A group that was loaded under it takes the key's place.
_LONGER_DATES = {
    "week": RowKey(
        lambda rows: rows["day"].to_numpy() - times.weekday(rows["day"]),
        _week_labels,
        "2024-W05",
        r"\d{4}-W\d\d",
    ),
    "quarter": RowKey(
        lambda rows: times.month_number(rows["day"]) // 3,
        _quarter_labels,
        "2024-Q1",
        r"\d{4}-Q[1-4]",
    ),
    "season": RowKey(
        lambda rows: features.season(rows["day"]),
        lambda codes: labels_at(features.CYCLES["season"], codes),
        "Dec-Feb",
        "|".join(features.CYCLES["season"]),
    ),
    "year": RowKey(
        lambda rows: times.month_number(rows["day"]) // 12,
        lambda codes: (1970 + codes).astype(str),
        "2024",
        r"\d{4}",
    ),
}
_BUILT_IN = (*TRACK_KEYS, *ROW_KEYS, *_LONGER_DATES)
# No group may have one of these names.
RESERVED_NAMES = frozenset((*TRACK_KEYS, *ROW_KEYS, *METRICS, "wis"))


def row_key(catalog: Catalog, key: str) -> RowKey | None:
    """None for a track's key or a group."""
    if key in _LONGER_DATES and key not in group_keys(catalog):
        return _LONGER_DATES[key]
    return ROW_KEYS.get(key)


def parse_keys(by: str | Iterable[str] | None, default: Sequence[str]) -> list[str]:
    """From "series,hour" or a list of keys."""
    if by is None:
        return list(default)
    parts = [by] if isinstance(by, str) else by
    return list(dict.fromkeys(k.strip() for part in parts for k in part.split(",") if k.strip()))


def _known_keys(catalog: Catalog) -> list[str]:
    return [*_BUILT_IN, *group_keys(catalog), *calendar_keys(catalog)]


def unknown_keys(catalog: Catalog, keys: Iterable[str]) -> list[str]:
    return [key for key in keys if key not in _BUILT_IN and key not in _known_keys(catalog)]


def check_keys(
    catalog: Catalog, keys: Iterable[str], option: str, features: Sequence[str] = ()
) -> None:
    """`features` are keys too, where figures can be split by them."""
    for key in unknown_keys(catalog, keys):
        known = [*_known_keys(catalog), *features]
        if key == DAY_TYPE and key not in known:
            raise InputError(
                f"{option} {key} needs a calendar, and no series has one. Give it as in "
                "`covaudit series set NAME --calendar BE`, or load with --calendar."
            )
        if key not in known:
            raise InputError(
                f"{option} has no key {key!r}. The keys are {', '.join(known)}. "
                "Another column becomes one when it is loaded with --group, and a number one for "
                "`coverage --by` when it is loaded with --feature."
            )


def with_level(by: Sequence[str]) -> list[str]:
    """Levels are never pooled. The level follows the track's other keys."""
    if "level" in by:
        return list(by)
    place = max((i + 1 for i, key in enumerate(by) if key in TRACK_KEYS), default=len(by))
    return [*by[:place], "level", *by[place:]]


def code_column(key: str) -> str:
    """Where a key's codes go. A user's group may share its name with any other column."""
    return f"key:{key}"


class KeyEncoder:
    """Dictionary-encodes keys, so that their codes agree across batches of rows or cells."""

    def __init__(self, catalog: Catalog, keys: Sequence[str], bins: Bins | None = None) -> None:
        self._catalog = catalog
        self._codes: dict[str, dict[Any, int]] = {key: {} for key in keys}
        self._row_keys = {key: of_row for key in keys if (of_row := row_key(catalog, key))}
        self._row_keys |= bins or {}
        self.columns = [code_column(key) for key in keys]

    def encode(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The rows with `columns` added."""
        return frames.assign(rows, {code_column(k): self._encode(rows, k) for k in self._codes})

    def decode(self, table: pd.DataFrame) -> pd.DataFrame:
        """The table with each key's labels in place of its codes, in the labels' natural order."""
        for key in self._codes.keys() & set(table.columns):
            raise InputError(
                f"{key!r} names both a group and a figure, so the table cannot be split by it. "
                "Rename that column and load it again, or select on it with --where."
            )
        ranks = {f"rank:{key}": self._ranks(key, table[code_column(key)]) for key in self._codes}
        table = frames.sort_by(frames.assign(table, ranks), list(ranks)).reset_index(drop=True)
        labels = {key: self._labels(key, table[code_column(key)]) for key in self._codes}
        figures = table.drop(columns=[*self.columns, *ranks])
        return pd.DataFrame(labels | dict(figures.items()), table.index, copy=False)

    def _encode(self, rows: pd.DataFrame, key: str) -> Ints:
        catalog, codes = self._catalog, self._codes[key]
        if key in self._row_keys:
            return self._row_keys[key].codes(rows)
        if key in TRACK_KEYS:

            def code(track: Track) -> int:
                label = catalog.owner(track).name if key == "series" else getattr(track, key)
                return codes.setdefault(label or None, len(codes))

            return catalog.per_track(rows["track"], code)
        values = group_values(catalog, rows, key)
        labels = [None, *values.categories]
        return map_ids(
            values.codes.astype("int64") + 1,
            lambda code: codes.setdefault(labels[code], len(codes)),
        )

    def _ranks(self, key: str, codes: pd.Series) -> Array:
        if key in self._row_keys:
            return codes.to_numpy()
        labels = list(self._codes[key])
        in_order = sorted(range(len(labels)), key=lambda code: natural(labels[code]))
        return pd.Index(in_order, dtype="int64").argsort()[codes]

    def _labels(self, key: str, codes: pd.Series) -> pd.Series:
        places, distinct = pd.factorize(codes.to_numpy())
        if key in self._row_keys:
            labels = self._row_keys[key].labels(distinct)
        else:
            labels = labels_at(self._codes[key], distinct).astype(
                float if key == "level" else object
            )
        return pd.Series(labels).take(places).reset_index(drop=True)
