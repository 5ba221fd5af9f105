"""What `--where`, `--since` and `--until` select."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date

from .. import frames, times
from ..array_types import Ints, Vector
from ..deferred import pd
from ..errors import InputError, Message
from ..labels import TRACK_KEYS, Conditions, Where, natural
from ..schedules.calendar import DAY_TYPE, DAY_TYPES
from ..stats.design_effect import HISTORY_PERIODS
from ..store.catalog import Catalog, Track
from ..store.spans import Spans
from .groups import in_groups
from .keys import RowKey, check_keys, row_key
from .written_dates import AS_STORED, stored_range, stored_ranges, written_days

Day = date | str | None


@dataclass(frozen=True)
class Selection:
    """Some tracks, conditions on their rows, and a range of local days with both ends included."""

    where: Where
    first: int | None = None
    last: int | None = None
    as_written: bool = True  # the days mean periods as they were dated: see written_dates.py

    @staticmethod
    def parse(where: Conditions | Where = None, since: Day = None, until: Day = None) -> Selection:
        first, last = (None if day is None else times.day_number(day) for day in (since, until))
        if first is not None and last is not None and first > last:
            raise InputError(Message("{since} {} is after {until} {}. Swap them.", since, until))
        return Selection(Where.parse(where), first, last)

    def tracks(self, catalog: Catalog, among: Iterable[Track] | None = None) -> list[Track]:
        """The tracks that it admits. A value that no track has is refused as a likely typo."""
        check_keys(catalog, self.where.values, "--where")
        tracks = list(catalog.audited_tracks() if among is None else among)
        if not self.where.values:
            return tracks
        likely = tracks
        if names := set(self.where.values.get("series", ())):  # spares a fleet's other tracks
            likely = [track for track in tracks if catalog.series[track.series_id].name in names]
        for key, values in self.where.values.items():
            if row_key(catalog, key):
                continue
            if {*values} - {"", *_known_values(catalog, likely, key)}:
                _refuse_unknown(catalog, tracks, key, values)
        return [track for track in likely if self.where.allows(catalog.labels(track))]

    def days(self, catalog: Catalog, tracks: Vector) -> tuple[Ints, Ints]:
        """The first and the last stored day that it selects, for each row's track."""
        if self.as_written and (self.first, self.last) != (None, None):
            return stored_ranges(catalog, tracks, self.first, self.last)
        first, last = stored_range(AS_STORED, self.first, self.last)
        return catalog.per_track(tracks, lambda _: first), catalog.per_track(tracks, lambda _: last)

    def spans(self, catalog: Catalog, tracks: Sequence[Track] | None = None) -> Spans:
        """The selected days of its tracks, or of those given."""
        tracks = self.tracks(catalog) if tracks is None else tracks
        ids = pd.Index(sorted(track.id for track in tracks), dtype="int64").to_numpy()
        return Spans(ids, *self.days(catalog, ids)).logged(catalog)

    def spans_with_history(
        self, catalog: Catalog, tracks: Sequence[Track] | None = None, *, days_before: int = 0
    ) -> Spans:
        """`spans`, and the trailing periods before them that the confidence intervals rest on."""
        spans = self.spans(catalog, tracks)
        if self.first is None:
            return spans
        days = catalog.per_track(spans.owner, lambda t: catalog.period_of(t).days)
        history = (spans.first - days_before).clip(max=spans.last + 1 - HISTORY_PERIODS * days)
        return Spans(spans.owner, history, spans.last).logged(catalog)

    def without_history(self, catalog: Catalog, rows: pd.DataFrame) -> pd.DataFrame:
        """The rows or cells from its first day on."""
        if self.first is None:
            return rows
        return frames.keep(rows, rows["day"] >= self.days(catalog, rows["track"])[0])

    @property
    def row_keys(self) -> list[str]:
        """The keys of the conditions that a track may not settle."""
        return [key for key in self.where.values if key not in TRACK_KEYS]

    def filter(self, catalog: Catalog, rows: pd.DataFrame) -> pd.DataFrame:
        """The rows or cells that meet the conditions on `row_keys`."""
        for key in self.row_keys:
            if of_row := row_key(catalog, key):
                if key == "width_bin":
                    rows = rows.assign(width_bin=of_row.codes(rows))
                places, codes = pd.factorize(of_row.codes(rows))
                wanted = [_as_label(key, of_row, value) for value in self.where.values[key]]
                meets = pd.Index(of_row.labels(codes).astype(str)).isin(wanted)[places]
                if key == "day" and self.as_written:
                    written = written_days(catalog, rows["track"], rows["day"])
                    meets |= pd.Index(written).isin([*map(times.day_number, wanted)])
            else:
                meets = in_groups(catalog, rows, self.where, [key])
            rows = frames.keep(rows, meets)
        return rows


def _as_label(key: str, of_row: RowKey, value: str) -> str:
    if key == "weekday" and value[:3].title() in times.WEEKDAYS:
        return value[:3].title()
    if key in ("hour", "width_bin") and value.isdecimal():
        return str(int(value))
    if key == "day":
        return str(times.date_of(times.day_number(value)))
    if of_row.form and re.fullmatch(of_row.form, value):
        return value
    raise InputError(f"{value!r} is not a value of {key}. Write it as {key}={of_row.example}.")


def _known_values(catalog: Catalog, tracks: Sequence[Track], key: str) -> set[str]:
    labels = [*map(catalog.labels, tracks), *map(catalog.group_labels, catalog.groups)]
    known = {value for values in labels if (value := values.get(key))}
    return known | {*DAY_TYPES} if key == DAY_TYPE else known


def _refuse_unknown(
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
