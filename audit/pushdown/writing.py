"""Replacing a source's days in the store: roll-ups, schedules and skipped targets."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import sqlalchemy as sa

from ..arrays import batches, combine, find, number, order_by, run_starts
from ..columns import Columns
from ..legacy import in_place, rollups, schedule, scoring
from ..stats import outcomes
from ..store.catalog import QUANTILE, Catalog, Track
from ..store.exclusions import Exclusion
from ..store.spans import FIRST_DAY, LAST_DAY, Spans
from ..times import DAY
from .checksums import PART_ROWS

_CELLS_AT_ONCE = 400_000


class Writer:
    def __init__(
        self,
        connection: sa.Connection,
        catalog: Catalog,
        source: str,
        standing: Sequence[Exclusion],
        seq: int,
    ) -> None:
        self._connection, self._catalog, self._source = connection, catalog, source
        self._standing, self._seq = standing, seq
        self._before = [track for track in self._tracks() if track.rows]
        self._schedules = {t.id: schedule.schedule_of(catalog, t) for t in self._before}
        self._written: list[tuple[int, int]] = []
        # Schedules are added to as targets come. If one goes, they are derived afresh.
        self._shrunk = False

    def _tracks(self) -> list[Track]:
        return in_place.tracks_of(self._catalog, self._source)

    def write(self, days: tuple[int, int], cells: Columns, hours: Columns) -> None:
        connection, source = self._connection, self._source
        old = in_place.read_targets(connection, source, days)
        in_place.save_targets(connection, source, days, hours)
        targets = _targets(hours)
        if old.size:
            was, key = _targets(old), ("track", "target_time")
            self._shrunk |= bool((find(was.key(*key), targets.key(*key)) < 0).any())
            newest = _last_actuals(hours)
            self._shrunk |= any(newest.get(s, at - 1) < at for s, at in _last_actuals(old).items())
        self._observe(hours, targets, less=_row_counts(old))
        both = Columns.concat([hours, old])
        self._replace(_extents(both.take(both["track"] > 0)), cells)
        self._written.append(days)

    def finish(self, *, also: Sequence[tuple[int, int]]) -> None:
        """`also` are days whose skipped targets are counted again, even if they have no rows."""
        catalog = self._catalog
        self._written += also
        if self._shrunk:
            in_place.forget(catalog, self._source)
            for days in self._runs(FIRST_DAY, LAST_DAY):
                hours = in_place.read_targets(self._connection, self._source, days)
                self._observe(hours, _targets(hours), less=Counter())
        gone = [t for t in self._before if not catalog.tracks[t.id].rows]
        rollups.clear(self._connection, _days_of(catalog, gone), self._seq)
        in_place.retire_empty(catalog, self._source)
        spans = self._may_have_other_gaps()
        if len(spans):
            for days in self._runs(int(spans.first.min()), int(spans.last.max())):
                self._count_skipped(spans.within(*days), days)
        catalog.save(self._connection)

    def _runs(self, first: int, last: int) -> list[tuple[int, int]]:
        return in_place.runs_of_days(self._connection, self._source, (first, last), PART_ROWS)

    def _observe(self, hours: Columns, targets: Columns, *, less: Counter[int]) -> None:
        catalog, counts = self._catalog, _row_counts(hours)
        rows = {
            t: catalog.tracks[t].rows + counts[t] - less[t] for t in counts.keys() | less.keys()
        }
        schedule.observe(catalog, targets)
        for track, count in rows.items():  # a target may have several vintages or cases
            catalog.update(catalog.tracks[track], rows=count)
        for series_id, target in _last_actuals(hours).items():
            series = catalog.series[series_id]
            if series.last_actual is None or series.last_actual < target:
                catalog.update(series, last_actual=target)

    def _replace(self, spans: Spans, cells: Columns) -> None:
        if not len(spans):
            return
        cells = cells.take(order_by([cells["track"]]))
        # Writing a day reads and writes its whole block, which is what takes the memory.
        owners, codes = np.unique(spans.owner, return_inverse=True)
        days = np.bincount(codes, spans.last - spans.first + 2 * rollups.BLOCK_DAYS)
        per_day = self._catalog.of_tracks(owners)(_cells_per_day)
        for lot in batches((days * per_day).astype(np.int64), _CELLS_AT_ONCE):
            some = owners[lot]
            own = cells.take(slice(*np.searchsorted(cells["track"], [some[0], some[-1] + 1])))
            part = spans.take(np.isin(spans.owner, some))
            rollups.replace(self._connection, self._catalog, part, own, self._seq)

    def _may_have_other_gaps(self) -> Spans:
        """The days just written, those that a track's ends moved over, and new schedules whole."""
        catalog = self._catalog
        now = {track.id: track for track in self._tracks() if track.kind != QUANTILE}
        before = [track for track in self._before if track.id in now]
        own, old = Spans.of(catalog, list(now.values())), _days_of(catalog, before)
        new = own.take(np.searchsorted(own.owner, old.owner))
        same = [self._schedules[t.id] == schedule.schedule_of(catalog, now[t.id]) for t in before]
        moved = (
            Spans(old.owner, np.minimum(*ends), np.maximum(*ends)).take(ends[0] != ends[1])
            for ends in ((old.first, new.first), (old.last, new.last))
        )
        return Spans.union(
            own.take(~np.isin(own.owner, old.owner[np.array(same, bool)])),
            *(spans.within(*days) for days in self._written for spans in (own, old)),
            *moved,
        )

    def _count_skipped(self, spans: Spans, days: tuple[int, int]) -> None:
        if not len(spans):
            return
        connection, catalog = self._connection, self._catalog
        targets = _targets(in_place.read_targets(connection, self._source, days))
        gaps = schedule.skipped_targets(catalog, spans, targets)
        gaps["outcome"] = np.full(gaps.size, outcomes.MISSING | outcomes.PENDING, np.uint8)
        gaps |= {
            "count": np.ones(gaps.size),
            **dict.fromkeys(("width", "score"), np.zeros(gaps.size)),
        }
        scoring.mark_day_and_exclusions(catalog, gaps, self._standing)
        daily = rollups.read_cells(connection, spans)
        had_gaps = daily["track"][daily["outcome"] & outcomes.MISSING > 0]
        spans = spans.take(np.isin(spans.owner, np.append(had_gaps, gaps["track"])))
        if len(spans):
            cells = rollups.read_cells(connection, spans, hourly=True)
            cells = cells.take(cells["outcome"] & outcomes.MISSING == 0)
            self._replace(spans, Columns.concat([cells, gaps.only(*cells)]))


def _cells_per_day(track: Track) -> int:
    """Roughly: an hour seldom has more than two kinds of outcome."""
    return min(48, 1 + track.rows // ((track.last_target - track.first_target) // DAY + 1))


def _days_of(catalog: Catalog, tracks: Sequence[Track]) -> Spans:
    """Like `Spans.of`, for tracks as they were and not as the catalog now has them."""
    return Spans.of(Catalog(list(catalog.series.values()), tracks), tracks)


def _extents(hours: Columns) -> Spans:
    if not hours.size:
        return Spans(*[np.zeros(0, np.int64)] * 3)
    return Spans.merged(hours["track"], hours["day"], hours["day"], gap=LAST_DAY - FIRST_DAY)


def _targets(hours: Columns) -> Columns:
    """In key order."""
    if not hours.size:
        return Columns(dict.fromkeys(("track", "target_time"), np.zeros(0, np.int64)))
    row, target = in_place.each_minute(hours)
    targets = Columns(track=hours["track"][row], target_time=target)
    return targets.take(order_by(list(targets.values())))


def _row_counts(hours: Columns) -> Counter[int]:
    counts = np.bincount(hours["track"], hours["count"]).tolist() if hours.size else []
    return Counter({track: int(count) for track, count in enumerate(counts) if count})


def _last_actuals(hours: Columns) -> dict[int, int]:
    if not hours.size:
        return {}
    actuals = hours.take(hours["series"] > 0)
    actuals = actuals.take(number(combine(actuals.key("series", "start")))[1])
    actuals = actuals.take(np.roll(run_starts(actuals["series"]), -1))
    return dict(zip(actuals["series"].tolist(), actuals["start"].tolist(), strict=True))
