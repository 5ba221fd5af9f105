"""Keeping the stored rows, and all that is derived from them, equal to what the entries give.

A load, an undo and a new fact all come down to `merge`: read the entries of some days, add any
others, give them keys and fates, and write the difference.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import pandas as pd
import sqlalchemy as sa

from ... import frames, threads
from ...array_types import Bools
from ...metrics import rollups, scoring
from ...metrics.medians import median_tracks, with_bands, with_medians
from ...metrics.rollups import Backlog
from ...metrics.versions import ordered_versions
from ...schedules.due import skipped_targets
from ...series import history, listing, schedule
from ...series.evidence import Evidence
from ...series.remaining import observe_remaining
from ...store import entries, exclusions, facts, loads
from ...store.catalog import Catalog, Track
from ...store.entries import ACTUALS, FORECASTS, EntryTables, Ranges
from ...store.exclusions import Exclusion
from ...store.rollups import note_changes
from ...store.rows import ACTUAL_KEY, last_actuals
from ...store.spans import FIRST_DAY, LAST_DAY, NO_SPANS, Spans
from .deduplicate import NO_ROW
from .encoding import BandSpecs
from .entries import LogRows
from .resolve_keys import Fate, with_keys, with_targets
from .spellings import Spellings

Judge = Callable[[pd.DataFrame], pd.DataFrame]  # gives resolved entries their fates
_FEW_ROWS = 60_000  # reading so many back costs less than a pass of scoring for them alone


@dataclass(frozen=True)
class Merged:
    """The entries of some days, with their fates. `place` is a row's place in `stored`, or -1."""

    tables: EntryTables
    rows: pd.DataFrame
    stored: pd.DataFrame


class LogWriter:
    """Makes the changes of one event. Make it before the catalog changes, and `finish` it.

    A caller that gives it a `backlog` of roll-ups must rebuild that afterwards.
    """

    def __init__(
        self, connection: sa.Connection, catalog: Catalog, seq: int, backlog: Backlog | None = None
    ) -> None:
        self.connection, self.catalog, self.seq = connection, catalog, seq
        self.evidence = Evidence(partial(facts.read_evidence, connection))
        self.bands = BandSpecs()
        self.before = catalog.copy()
        self.stale_tracks: set[int] = set()  # to be recomputed whole, having lost rows or facts
        self.stale_days = self.lost_forecasts = NO_SPANS  # of tracks, whose other days stand
        self.rows_left: dict[int, int] = {}  # to the tracks that lost forecasts
        self.lost_actuals: set[int] = set()  # series
        self._spellings = Spellings(connection)
        self._backlog, self._shares_backlog = backlog or Backlog(), backlog is not None

    def read(self, tables: EntryTables, ranges: Ranges, *, used: bool) -> pd.DataFrame:
        """Stored rows as entries."""
        rows = tables.read(self.connection, ranges, used=used)
        return (
            self._spellings.entries(self.catalog, self.bands, rows) if len(rows) else frames.empty()
        )

    def tracks_of(self, series_ids: Iterable[int]) -> list[Track]:
        wanted = set(series_ids)
        return [t for t in self.catalog.tracks.values() if t.series_id in wanted and t.rows]

    def merge(
        self, tables: EntryTables, added: pd.DataFrame, judge: Judge, days: Spans = NO_SPANS
    ) -> Merged:
        """Judge entries together with the stored ones of their days, and of these `days`."""
        placed = partial(with_targets, self.catalog, self.bands, are_actuals=tables.are_actuals)
        rows = placed(added)
        stored = self._read_days(
            tables,
            Spans.union(days, days_of(self.catalog, rows, "series")),
            added,
            all_models=bool(len(days)),
        )
        if len(stored):
            both = [stored.assign(place=range(len(stored)), new=False), added.assign(place=NO_ROW)]
            rows = placed(frames.concat(both))
        elif len(rows):
            rows = frames.assign(rows, {"place": NO_ROW})
        rows = with_keys(self.catalog, self.bands, rows, are_actuals=tables.are_actuals)
        return Merged(tables, judge(rows) if len(rows) else rows, stored)

    def _read_days(
        self, tables: EntryTables, days: Spans, added: pd.DataFrame, *, all_models: bool
    ) -> pd.DataFrame:
        catalog = self.catalog
        if not len(days):
            return frames.empty()
        used = of_series = (days.owner, *days.instants(catalog.calendars(days.owner)))
        unused = self.read(tables, of_series, used=False)
        if not tables.are_actuals:
            tracks = self.tracks_of(days.owner.tolist())
            if not all_models:
                # A rejected row is judged again too, and so needs the row that stands in its way.
                bands = (rows["band"].unique() for rows in (added, unused) if len(rows))
                models = {self.bands[band].model for of_rows in bands for band in of_rows}
                tracks = [track for track in tracks if track.model in models]
            spans = days.by_track(tracks)
            used = (spans.owner, *spans.instants(catalog.track_calendars(spans.owner)))
        return frames.concat([self.read(tables, used, used=True), unused])

    def write(self, forecasts: Merged, actuals: Merged) -> LogRows:
        """Store what has changed, and recompute its days. Returns the rows that now count."""
        catalog = self.catalog
        changes = [self._changes(merged) for merged in (forecasts, actuals)]
        (gone_forecasts, new_forecasts), (gone_actuals, new_actuals) = changes
        counting = LogRows(
            *(
                frames.keep(rows, frames.values(rows, "used"))
                for rows in (new_forecasts, new_actuals)
            )
        )
        self.remove(FORECASTS, gone_forecasts)
        self.remove(ACTUALS, gone_actuals)
        stored_days, new_days = self._days_to_recompute(counting, gone_actuals)
        if (len(stored_days) or len(self._backlog.spans)) and sum(map(len, counting)) < _FEW_ROWS:
            stored_days, new_days = Spans.union(stored_days, new_days), NO_SPANS
        # Only this thread uses the connection, so no write can outlive the transaction.
        context = loads.load_times(self.connection), exclusions.standing(self.connection)
        rolled_up = (
            threads.start(lambda: _roll_up(catalog, new_days, counting, *context))
            if len(new_days)
            else None
        )
        self._insert(FORECASTS, new_forecasts)
        self._insert(ACTUALS, new_actuals)
        if rolled_up:
            rolled_up().save(self.connection, catalog)
            note_changes(self.connection, new_days, self.seq)
        self._backlog.add(self.connection, catalog, stored_days, self.seq)
        return counting

    def remove(self, tables: EntryTables, stored: pd.DataFrame) -> None:
        tables.remove(self.connection, stored, self.seq)
        if len(stored) and tables.are_actuals:
            self.lost_actuals.update(stored["series"][stored["used"]].unique().tolist())
        elif len(stored):
            self.stale_tracks.update(stored["track"][stored["used"]].unique().tolist())

    def _changes(self, merged: Merged) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The stored rows to remove, and the rows to insert, with whether they are `used`."""
        rows, stored = merged.rows, merged.stored
        if rows.empty:
            return frames.empty(), frames.empty()
        place, fate = rows["place"].to_numpy(), rows["fate"].to_numpy()
        rows = frames.assign(rows, {"used": fate == Fate.USED})
        not_kept = (rows["twin"].to_numpy() != NO_ROW) | (fate == Fate.OTHER_QUANTILES)
        differs = (place == NO_ROW) & ~(rows["new"].to_numpy() & not_kept)
        if len(stored):
            was_there = place != NO_ROW
            differs[was_there] = has_moved(
                frames.keep(rows, was_there), stored.take(place[was_there])
            )
        changed = frames.keep(rows, differs)
        if merged.tables.are_actuals and len(changed):
            changed = _with_versions(changed, stored)
        gone = place[differs & (place != NO_ROW)]
        return stored.take(gone) if len(gone) else frames.empty(), changed

    def _insert(self, tables: EntryTables, rows: pd.DataFrame) -> None:
        if rows.empty:
            return
        entry = frames.values(rows, "entry").copy()
        unnumbered = (entry == 0).nonzero()[0]
        by_line = unnumbered[rows["line"].to_numpy()[unnumbered].argsort(kind="stable")]
        entry[by_line] = entries.take_numbers(self.connection, len(by_line))
        spelling = self._spellings.numbers(self.bands, rows)
        rows = frames.assign(rows, {"entry": entry, "spelling": spelling, "since_seq": self.seq})
        for used in (True, False):
            if (these := rows["used"].to_numpy() == used).any():
                tables.insert(self.connection, frames.keep(rows, these), used=used)

    def _days_to_recompute(self, new: LogRows, gone_actuals: pd.DataFrame) -> tuple[Spans, Spans]:
        """Spans of tracks: those that have stored rows, and those after all of their series'."""
        catalog = self.catalog
        with_forecasts = _forecast_days(catalog, new.forecasts)
        with_actuals = Spans.union(
            *(days_of(catalog, rows, "series") for rows in (new.actuals, gone_actuals))
        )
        touched = {*catalog.series_ids(with_forecasts.owner).tolist(), *with_actuals.owner.tolist()}
        newest = {id_: catalog.series[id_].last_actual for id_ in touched}
        for track in self.tracks_of(touched):
            newest[track.series_id] = max(
                track.last_target, newest[track.series_id] or track.last_target
            )
        schedule.observe(catalog, new.forecasts)
        self._note_last_actuals(new.actuals)
        spans = Spans.union(
            with_forecasts, forecasts_of(catalog, with_actuals, self.tracks_of(touched))
        )
        spans = with_bands(catalog, spans).without(self.stale_tracks)
        spans = spans.take(catalog.are_audited(spans.owner)).logged(catalog)
        last = catalog.per_track(spans.owner, lambda t: newest[t.series_id] or 0)
        last = catalog.track_calendars(spans.owner).local_day(last)
        is_new = catalog.per_track(spans.owner, lambda t: newest[t.series_id] is None, bool)
        has_lost = catalog.per_track(spans.owner, lambda t: t.series_id in self.lost_actuals, bool)
        last[is_new], last[has_lost] = FIRST_DAY, LAST_DAY
        before = Spans(spans.owner, spans.first, spans.last.clip(max=last))
        after = Spans(spans.owner, spans.first.clip(min=last + 1), spans.last)
        return before.take(before.first <= before.last), after.take(after.first <= after.last)

    def _note_last_actuals(self, actuals: pd.DataFrame) -> None:
        if actuals.empty:
            return
        self.lost_actuals.update(actuals["series"][is_blank(actuals)].tolist())
        is_newest = actuals["series"] != actuals["series"].shift(-1, fill_value=0)
        newest = frames.keep(frames.only(actuals, "series", "target_time"), is_newest)
        for id_, target in newest.itertuples(index=False):
            series = self.catalog.series[id_]
            if series.last_actual is None or target > series.last_actual:
                self.catalog.update(series, last_actual=target)

    def _reschedule(self) -> None:
        """Derive the catalog's `unscheduled`, and count again the days on which they differ."""
        connection, catalog = self.connection, self.catalog
        moved = schedule.derive(connection, catalog).logged(catalog)
        for source, spans in moved.by_source(catalog).items():
            recount = rollups.recount_skipped if source else self._backlog.add
            recount(connection, catalog, spans, self.seq)

    def changed_facts(self) -> list[listing.FactChange]:
        return listing.changes(self.before, self.catalog)

    def finish(self) -> None:
        """Recompute what lost rows or changed its facts, and save the catalog."""
        connection, catalog = self.connection, self.catalog
        replaced = history.replaced_facts(self.before, catalog)
        stale = self.stale_tracks | history.rescored_tracks(catalog, replaced)
        if stale:
            medians = median_tracks(catalog, catalog.audited_tracks())
            stale |= {band for band, median in medians.items() if median in stale}
        lost, stale_days = self.lost_forecasts.without(stale), self.stale_days.without(stale)
        rows_left = {
            id_: rows
            for id_, rows in self.rows_left.items()
            if catalog.tracks[id_].rows == self.before.tracks[id_].rows
        }
        stale_days = Spans.union(
            stale_days.logged(catalog), observe_remaining(connection, catalog, lost, rows_left)
        )
        if tracks := [
            track for track in map(catalog.tracks.__getitem__, sorted(stale)) if track.rows
        ]:
            rollups.recompute_tracks(connection, catalog, tracks, self.seq)
        rollups.rebuild_remaining(connection, catalog, stale_days, self.seq)
        self._reschedule()
        if not self._shares_backlog:
            self._backlog.rebuild(connection, catalog)
        for track in list(catalog.tracks.values()):
            if track.live and not track.rows and not catalog.owner(track).source:
                catalog.update(track, live=False)
        for series_id, last_actual in last_actuals(connection, sorted(self.lost_actuals)).items():
            catalog.update(catalog.series[series_id], last_actual=last_actual)
        facts.note_replaced(connection, self.seq, replaced)
        facts.save_evidence(connection, self.evidence.changed_texts())
        catalog.save(connection)


def is_blank(actuals: pd.DataFrame) -> Bools:
    """Such an actual takes back the one before it."""
    blank = actuals["actual"].isna()
    return (blank & (actuals["label"].fillna("") == "") if "label" in actuals else blank).to_numpy()


def has_moved(rows: pd.DataFrame, stored: pd.DataFrame) -> Bools:
    """Which entries have another key than the one stored, or have begun or ceased to count."""

    def differs(name: str) -> Bools:
        unequal: Bools = frames.values(rows, name) != frames.values(stored, name)
        return unequal

    moved = differs("used") | differs("target_time") | ("cleared" in rows and differs("cleared"))
    rekeyed = differs("track") | differs("issued_at") | differs("known_at")
    is_used: Bools = stored["used"].to_numpy()
    return moved | (rekeyed & is_used)


def days_of(catalog: Catalog, rows: pd.DataFrame, owner: str) -> Spans:
    if rows.empty:
        return NO_SPANS
    return Spans.around(
        rows[owner], catalog.calendars(rows["series"]).local_day(rows["target_time"])
    )


def forecasts_of(catalog: Catalog, actual_days: Spans, tracks: list[Track]) -> Spans:
    """The days of tracks whose forecasts take the actuals on some days of their series."""
    reach = catalog.per_series(actual_days.owner, lambda series: series.days_resampled)
    return Spans.merged(actual_days.owner, actual_days.first - reach, actual_days.last).by_track(
        tracks
    )


def _forecast_days(catalog: Catalog, forecasts: pd.DataFrame) -> Spans:
    """The days that forecasts touch, and any gap between them and their track's stored days."""
    touched = days_of(catalog, forecasts, "track")
    hulls = touched.hulls()
    stored = Spans.of(catalog, [track for track in catalog.tracks_in(touched.owner) if track.rows])
    beside = hulls.only(stored.owner)
    before = Spans(stored.owner, beside.first, stored.first)
    after = Spans(stored.owner, stored.last, beside.last)
    gaps = (gap.take(gap.first <= gap.last) for gap in (before, after))
    return Spans.union(touched, hulls.without(stored.owner), *gaps)


def _with_versions(actuals: pd.DataFrame, stored: pd.DataFrame) -> pd.DataFrame:
    """Number each key's new versions on from its stored ones."""
    place = pd.Series(range(len(actuals)), actuals.index)
    version = place - (place * ~frames.repeats_previous(actuals, ACTUAL_KEY)).cummax()
    if len(stored):
        stored = frames.with_columns(stored, "version").sort_values("version", ascending=False)
        version += frames.matched(
            "version", stored["version"] + 1, frames.match(actuals, stored, ACTUAL_KEY)
        )
    return frames.assign(actuals, {"version": version})


def score_rows(
    catalog: Catalog,
    spans: Spans,
    rows: LogRows,
    load_times: Mapping[int, int],
    in_force: Sequence[Exclusion],
) -> pd.DataFrame:
    """Score spans of tracks from rows in memory, which are all that lie in them."""
    forecasts = frames.only(rows.forecasts, *scoring.FORECAST_COLUMNS)
    forecasts = frames.with_columns(forecasts, "track", "target_time", "lower", "upper")
    days = catalog.track_calendars(forecasts["track"]).local_day(forecasts["target_time"])
    bands = frames.keep(forecasts, spans.holds(forecasts["track"], days))
    forecasts = with_medians(catalog, bands, forecasts)
    actuals = frames.with_columns(
        frames.only(rows.actuals, *scoring.ACTUAL_COLUMNS), "series", "target_time", "actual"
    )
    versions = ordered_versions(catalog, actuals, load_times)
    skipped = skipped_targets(catalog, spans, forecasts)
    return scoring.score(catalog, forecasts, versions, in_force, skipped=skipped)


def _roll_up(
    catalog: Catalog,
    spans: Spans,
    rows: LogRows,
    load_times: Mapping[int, int],
    in_force: Sequence[Exclusion],
) -> rollups.Rollups:
    return rollups.Rollups.of(
        catalog, spans, score_rows(catalog, spans, rows, load_times, in_force)
    )
