"""Taking one source into the store, batch by batch, as one load."""

import math
from collections.abc import Sequence
from dataclasses import replace

import pandas as pd
import sqlalchemy as sa

from ... import frames
from ...actors import Actor
from ...metrics.rollups import Backlog
from ...metrics.versions import newest_versions, ordered_versions
from ...series.stamps import Written
from ...settings.load_options import LoadOptions
from ...store import loads
from ...store.catalog import QUANTILE, Catalog
from ...store.entries import ACTUALS, FORECASTS
from ...store.rows import ACTUAL_KEY
from ...times import DAY, NO_TIME
from . import questions
from .code_questions import ask_about_codes
from .deduplicate import NO_ROW, actual_fates, forecast_fates
from .entries import InSettings, LogRows, SourceEntries, with_passes_of_lines
from .rederive import declare, inherit_declarations, update_facts
from .rejections import LineTracker
from .resolve_keys import Fate, series_of
from .result import LoadResult
from .split_forecasts import refuse_cut_ensemble, refuse_split_bands, refuse_split_ensembles
from .staging import StagedBatch, StagedSource
from .writing import LogWriter, Merged, is_blank


class Loader:
    """`earlier` are the results of the sources that were given together with this one."""

    def __init__(
        self,
        connection: sa.Connection,
        catalog: Catalog,
        source: StagedSource,
        options: LoadOptions,
        *,
        in_settings: InSettings,
        earlier: Sequence[LoadResult],
        backlog: Backlog,
        actor: Actor,
        now: int,
    ) -> None:
        self._source, self._options, self._actor = source, options, actor
        self._in_settings = in_settings
        self._same_command = {result.load.id: result.load.source for result in earlier}
        # A table that is read again says how things are now. A file says how they were.
        self._same_content = (
            None if source.reading.is_live else loads.standing_with(connection, source.checksum())
        )
        self._same_source = (
            loads.of_source(connection, source.name) if source.reading.is_live else []
        )
        self._load = loads.begin(connection, source.name, source.checksum(), actor=actor, now=now)
        self.log = LogWriter(connection, catalog, self._load.seq, backlog)
        self._entries = SourceEntries(catalog, source, options, self.log.bands)
        self._lines = LineTracker(catalog, source)
        self._series_ids: set[int] = set()
        self._track_ids: set[int] = set()
        self._days: list[int] = []
        self._stamps: list[int] = []
        self._new_forecasts = self._new_actuals = self._revised = self._outdated = 0

    def add(self, batch: StagedBatch) -> None:
        log, catalog, name = self.log, self.log.catalog, self._source.name
        entries = self._entries.of(batch, self._load.id)
        before = [catalog.series[id_] for id_ in series_of(entries)]
        undeclared = [series for series in before if series.id not in self._series_ids]
        inherit_declarations(log, undeclared)
        for declaration, ids in self._entries.declarations(undeclared, self._in_settings):
            declare(log, declaration, ids, self._load.id)
        questions.ask_about_zone(before, self._options.timezone, log.evidence, entries, name)
        self._series_ids.update(series.id for series in before)
        for stamps in (rows["stamp"].to_numpy() for rows in entries if len(rows)):
            self._stamps += [int(stamps.min()), int(stamps.max())]
        update_facts(log, before, entries)

        forecasts = log.merge(FORECASTS, entries.forecasts, forecast_fates)
        actuals = log.merge(
            ACTUALS, self._placed(entries.actuals, forecasts.rows), self._actual_fates
        )
        judged = LogRows(forecasts.rows, actuals.rows)
        ask_about_codes(catalog, log.evidence, judged, name)
        reading = self._source.reading
        if "label" not in reading.taken:
            questions.ask_about_words(catalog, entries.actuals, name)
        refuse_split_bands(catalog, log.bands, forecasts.rows, name, self._same_command)
        has_members = self._source.followers or "members" in reading.taken
        if has_members and not (reading.withdraws or self._options.revise):
            refuse_split_ensembles(catalog, forecasts.rows, self._source, self._same_command)
        if not self._options.revise:
            loads_before = {"same_command": self._same_command, "same_source": self._same_source}
            questions.ask_about_revisions(catalog, log.bands, judged, source=name, **loads_before)  # type: ignore[arg-type]
        for merged in (forecasts, actuals):
            self._count(merged)
        self._revised += _revised(log, actuals)
        if self._same_content:
            self._outdated += _outdated(log, actuals)
        log.write(forecasts, actuals)

    def _placed(self, actuals: pd.DataFrame, forecasts: pd.DataFrame) -> pd.DataFrame:
        """New actuals, with what the forecasts on their lines tell of them."""
        if actuals.empty or forecasts.empty:
            return actuals
        forecasts = frames.keep(forecasts, forecasts["new"])
        actuals = with_passes_of_lines(actuals, forecasts, "passes")
        # A live table that rewrites its bounds is still believed on its actuals.
        doubted = [Fate.CLASH] if self._source.reading.is_live else [Fate.CLASH, Fate.CONFLICT]
        if not (refused := forecasts["fate"].isin(doubted)).any():
            return actuals
        lines = actuals["line"]
        suspect = lines.isin(forecasts["line"][refused]) & ~lines.isin(forecasts["line"][~refused])
        return actuals.assign(flags=actuals["flags"] | suspect * int(Written.SUSPECT))

    def _actual_fates(self, rows: pd.DataFrame) -> pd.DataFrame:
        if self._source.reading.withdraws:
            rows = self._with_withdrawals(rows)
        return actual_fates(rows, seen_before=bool(self._same_content)) if len(rows) else rows

    def _with_withdrawals(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Keep a new blank only where no new row has a value, and this source gave the last one.

        It takes that one's `known_at`, so that it ranks just after it and hides no later one. A
        code for no value makes such a blank too.
        """
        is_new, is_empty = rows["new"].to_numpy(), is_blank(rows)
        blank = is_empty | (rows["fate"].to_numpy() == Fate.NO_VALUE)
        if not (blank & is_new).any():
            return rows
        others, blanks = frames.keep(rows, ~(is_empty & is_new)), frames.keep(rows, blank & is_new)
        blanks = blanks.assign(
            actual=math.nan,
            fate=blanks["fate"].mask(blanks["fate"] == Fate.NO_VALUE, int(Fate.USED)),
        )
        current = _newest(self.log, frames.keep(rows, ~is_new & frames.values(rows, "used")))
        if current.empty:
            return others
        current = frames.keep(current, current["load"].isin(self._same_source) & ~is_blank(current))
        place = frames.match(blanks, current, ACTUAL_KEY)
        place[frames.match(blanks, frames.keep(rows, is_new & ~blank), ACTUAL_KEY) >= 0] = NO_ROW
        dated = frames.only(current, "known_at", "moment", "moment_offset").take(place[place >= 0])
        blanks = frames.assign(
            frames.keep(blanks, place >= 0), {str(n): c.to_numpy() for n, c in dated.items()}
        )
        return frames.concat([others, blanks])

    def _count(self, merged: Merged) -> None:
        rows, tables = merged.rows, merged.tables
        if rows.empty:
            return
        self._lines.note_fates(rows)
        is_new, twin = rows["new"].to_numpy(), rows["twin"].to_numpy()
        repeated = frames.values(rows, "entry")[twin[is_new & (twin != NO_ROW)]]
        tables.add_repeats(self.log.connection, self._load.id, repeated[repeated > 0])
        if not len(wall := rows["wall"].to_numpy()[is_new]):
            return
        series, targets = (rows[name].to_numpy()[is_new] for name in ("series", "target_time"))
        ends = [targets.argmin(), targets.argmax(), wall.argmin(), wall.argmax()]
        self._days += (self.log.catalog.calendars(series[ends]).wall(targets[ends]) // DAY).tolist()
        counting = int((is_new & (rows["fate"].to_numpy() == Fate.USED)).sum())
        if tables.are_actuals:
            self._new_actuals += counting
        else:
            self._new_forecasts += counting
            self._track_ids.update(rows["track"][is_new].unique().tolist())

    def finish(self) -> LoadResult:
        """Save the catalog and record the load."""
        log, catalog, source, lines = self.log, self.log.catalog, self._source, self._lines
        lines.refuse_if_unfit(strict=self._options.strict)
        rejected, loaded = lines.rejected(), lines.loaded()
        if not source.reading.withdraws:  # a sync reads an ensemble again when it grows
            refuse_cut_ensemble(source, rejected)
        log.finish()
        counts = {"loaded": loaded, "rejected": len(rejected), "revised": self._revised}
        load = replace(self._load, duplicate=source.rows - loaded - len(rejected), **counts)  # type: ignore[arg-type]
        if self._stamps:
            loads.note_stamps(log.connection, load.id, min(self._stamps), max(self._stamps))
        changes = log.changed_facts()
        loads.finish(log.connection, load, rejected, actor=self._actor, changes=changes)
        tracks = (catalog.tracks[track_id] for track_id in sorted(self._track_ids - {0}))
        return LoadResult(
            load=load,
            reading=source.reading,
            skipped=source.skipped,
            rejected=rejected,
            regrouped=lines.regrouped,
            series=[catalog.series[series_id] for series_id in sorted(self._series_ids)],
            tracks=[track for track in tracks if track.live and track.kind != QUANTILE],
            forecasts=self._new_forecasts,
            actuals=self._new_actuals,
            first_day=min(self._days, default=None),
            last_day=max(self._days, default=None),
            changes=changes,
            same_as=self._same_content,
            outdated=self._outdated,
        )


def _newest(log: LogWriter, versions: pd.DataFrame) -> pd.DataFrame:
    load_times = loads.load_times(log.connection)
    return newest_versions(ordered_versions(log.catalog, versions, load_times))


def _revised(log: LogWriter, merged: Merged) -> int:
    """How many stored actuals get another value."""
    rows = merged.rows
    if merged.stored.empty or not (rows["new"] & (rows["fate"] == Fate.USED)).any():
        return 0
    used = _used(rows)
    old = _newest(log, frames.keep(used, ~used["new"]))
    if old.empty:
        return 0
    return _count_differing(frames.keep(old, ~is_blank(old)), _newest(log, used))


def _outdated(log: LogWriter, merged: Merged) -> int:
    """How many repeated actuals have been revised since. Those with a `known_at` are history."""
    rows = merged.rows
    if merged.stored.empty:
        return 0
    is_undated = frames.values(rows, "known_at") == NO_TIME
    repeated = frames.keep(rows, rows["new"] & (rows["fate"] == Fate.DUPLICATE) & is_undated)
    if repeated.empty:
        return 0
    repeated = frames.keep(repeated, ~frames.only(repeated, *ACTUAL_KEY).duplicated())
    return _count_differing(repeated, _newest(log, _used(rows)))


def _used(rows: pd.DataFrame) -> pd.DataFrame:
    return frames.keep(rows, rows["fate"] == Fate.USED).assign(version=lambda t: range(len(t)))


def _count_differing(old: pd.DataFrame, new: pd.DataFrame) -> int:
    new = frames.only(new, "actual", "label").take(frames.match(old, new, ACTUAL_KEY))
    old, new = old[new.columns], new.reset_index(drop=True)
    return int((old.ne(new) & (old.notna() | new.notna())).any(axis=1).sum())
