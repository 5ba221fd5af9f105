"""One pull from a live table: the rows that are new or changed since the last one.

1. scan (scan.py): find the targets whose rows may have changed, and read those rows
2. compare (fingerprints.py): tell which of them are new, changed, or have lost their actual
3. load those (changed_rows.py), and in the same transaction remember what the table held
"""

import hashlib
import json
import math
from collections import Counter
from collections.abc import Callable
from dataclasses import replace

import pandas as pd
import sqlalchemy as sa

from ...actors import Actor
from ...settings.load_options import LoadOptions
from ...settings.routes import from_environment
from ...settings.sources import SourceSettings
from ...store import bulk, events, load_faults, loads, synced
from ...store.catalog import Catalog
from ...store.engine import Store
from ...store.synced import SyncedSource
from ..faults import Feed
from ..loading.entries import InSettings
from ..loading.pipeline import load_sources
from ..loading.result import LoadResult, Progress
from ..loading.spill import Spill, spill_file
from ..sources import naming
from .changed_rows import ChangedRows
from .connection import Database
from .fingerprints import NO_ROWS, compare
from .scan import NO_TARGETS, scan
from .table import SourceTable

_ROWS_PER_PAGE = 20_000
# After one of these, a row that was rejected may be fit.
_RETRY_AFTER = ("load.undone", "series.")
# A stored format: never add to it.
_ALWAYS_DIGESTED = (
    *("map", "set", "group", "timezone", "utc", "unit", "period", "stamps", "forecast_stamps"),
    *("actual_stamps", "nowcasts", "date_order", "decimal", "strict"),
)


class _OvertakenError(Exception):
    """Another sync finished meanwhile, and may have read newer values than this one did."""


def open_database(entry: SourceSettings) -> Database:
    return Database(
        entry.url or from_environment(entry.url_env or ""),
        table=entry.table,
        query=entry.query,
        password=entry.password_env and from_environment(entry.password_env),
    )


def definition_of(entry: SourceSettings, database: Database) -> str:
    """A digest of the settings that decide which rows are read, and how.

    Stores keep it, and a source whose digest changes is read afresh. So an option that is at its
    default is left out, unless it was there in 0.2.0, which digested those too.
    """
    defaults = vars(LoadOptions())
    options = {
        name: value
        for name, value in entry.declarations.items()
        if name in _ALWAYS_DIGESTED or value != defaults[name]
    }
    meaning = [database.name, entry.query, entry.watermark, options]
    return hashlib.sha256(json.dumps(meaning, sort_keys=True).encode()).hexdigest()


def sync_source(
    store: Store,
    entry: SourceSettings,
    *,
    actor: Actor,
    now: Callable[[], int],
    progress: Progress,
    in_settings: InSettings,
) -> LoadResult | None:
    """Load what is new in a source. None if nothing is."""
    with spill_file() as spill:
        pull = _Pull(store, entry, spill, progress)

        def remember(connection: sa.Connection, _: Catalog, result: LoadResult) -> None:
            pull.remember(connection, result)

        try:
            if pull.rows["sent"].any():
                sources, options = [pull.changed.source], entry.options
                return load_sources(
                    store,
                    sources,
                    options,
                    actor=actor,
                    now=now,
                    progress=progress,
                    after=remember,
                    in_settings=in_settings,
                )[0]
            if pull.is_worth_remembering:
                with store.write() as connection:
                    pull.remember(connection, None)
        except _OvertakenError:
            pass
    return None


class _Pull:
    """One reading of a source. Its connection is closed before the store is written."""

    def __init__(
        self, store: Store, entry: SourceSettings, spill: Spill, progress: Progress
    ) -> None:
        options, database = entry.options, open_database(entry)
        self._feed, title = Feed.of_source(entry.name), f"{entry.name}: {database.name}"
        last, undone = _starting_point(store, entry.name, definition_of(entry, database))
        known = bulk.from_blob(last.targets).set_index("target") if last.targets else NO_TARGETS
        known = known.reindex(columns=NO_TARGETS.columns, fill_value=0)

        progress(f"Reading {title}", None)
        with naming(title), database.connected() as connection:
            table = SourceTable(connection, database.select(connection), options)
            found = scan(table, entry, known, last.edge, spill, whole=undone is not None)

        # The newest page is read too, since new targets fill it up.
        pages = known["page"][found.stale].tolist()
        self._pages = sorted({*pages, last.lines // _ROWS_PER_PAGE})
        paged = [NO_ROWS.assign(page=0)]
        if last.lines and (len(found.rows) or pages):
            with store.read() as connection:
                paged += synced.read_pages(connection, entry.name, self._pages)
        paged = [page.reindex(columns=paged[0].columns, fill_value=False) for page in paged]
        remembered = pd.concat(paged, ignore_index=True)
        is_stale = remembered["target"].isin(found.stale)
        self._before, self._others = remembered[is_stale], remembered[~is_stale]
        samples = table.mapping.has("sample") or bool(table.mapping.output_type)
        oldest = min(known["first_line"].drop(found.stale).nsmallest(1), default=math.inf)
        comparison = compare(
            found.rows,
            self._before,
            last.lines,
            undone,
            oldest_unread=oldest,
            may_hold_samples=samples,
        )

        self._last, self.rows = last, comparison.rows
        self._targets = _with_pages(known, found.stale, self.rows, found.checksums, last.lines)
        self._next = replace(
            last, revision=last.revision + 1, edge=found.edge, lines=comparison.lines
        )
        self.changed = ChangedRows(title, database, table, options, found, self.rows, last)
        has_moved = found.edge != last.edge or not self._targets.equals(known)
        self.is_worth_remembering = bool(last.revision) and (
            comparison.differs or has_moved or undone is not None
        )

    def remember(self, connection: sa.Connection, result: LoadResult | None) -> None:
        last, rows, state = self._last, self.rows, self._next
        if synced.last_sync(connection, last.name).revision != last.revision:
            raise _OvertakenError
        newly_rejected = None
        if result:
            is_rejected = rows["line"].isin(result.rejected["line"])
            is_first = is_rejected & (rows["rejected_in"] == 0)
            newly_rejected = result.rejected[result.rejected["line"].isin(rows["line"][is_first])]
            rejected_in = rows["rejected_in"].mask(rows["sent"] & ~is_rejected, 0)
            rows = rows.assign(
                load=rows["load"].mask(rows["sent"], result.load.id),
                rejected_in=rejected_in.mask(is_first, result.load.id),
                withdrawn_in=rows["withdrawn_in"].mask(rows["withdraws"], result.load.id)
                * rows["blank"],
            )
            series_ids = sorted({*last.series_ids, *(series.id for series in result.series)})
            state = replace(state, series_ids=series_ids, paired=sorted(self.changed.paired))
        mended = _rejections(self._before) - _rejections(rows)
        load_faults.recount(connection, self._feed.name, mended if last.lines else None)
        if result:
            self._feed.note_rejections(connection, result, newly_rejected)

        rows = rows[NO_ROWS.columns].assign(page=self._targets["page"][rows["target"]].to_numpy())
        old_pages = self._pages if last.lines else None
        synced.replace_pages(connection, last.name, old_pages, pd.concat([self._others, rows]))
        targets = bulk.to_blob(self._targets.reset_index())
        synced.sources.save(connection, [replace(state, targets=targets)])


def _starting_point(
    store: Store, name: str, definition: str
) -> tuple[SyncedSource, list[int] | None]:
    """What the last sync left, as of the newest event; and the undone loads, if it must retry."""
    if not store.exists():
        return SyncedSource(name, definition), None
    with store.read() as connection:
        last, (seq, _) = synced.last_sync(connection, name), events.head(connection)
        if last.definition != definition:
            return SyncedSource(name, definition, last.revision, seq), None
        if not list(events.read(connection, kinds=_RETRY_AFTER, after=last.seq)):
            return replace(last, seq=seq), None
        undone = [load.id for load in loads.read(connection) if load.undone_seq is not None]
        return replace(last, seq=seq), undone


def _with_pages(
    known: pd.DataFrame,
    stale: pd.Index,
    rows: pd.DataFrame,
    checksums: "pd.Series[int]",
    lines: int,
) -> pd.DataFrame:
    """The targets after this sync. New ones, which are the ones that change, share a page."""
    sizes = rows.groupby("target", sort=False).size()
    added = sizes[~sizes.index.isin(known.index)]
    pages = pd.concat([known["page"], (lines + added.cumsum() - added) // _ROWS_PER_PAGE])
    pages = pages[pages.index.isin(sizes.index) | ~pages.index.isin(stale)]
    sums = pd.concat([checksums, known["checksum"].drop(stale)])
    sums = sums[~sums.index.duplicated()].reindex(pages.index, fill_value=0)
    firsts = pd.concat([known["first_line"].drop(stale), rows.groupby("target")["line"].min()])
    firsts = firsts.groupby(level=0).min().reindex(pages.index)
    return pd.DataFrame({"checksum": sums, "page": pages, "first_line": firsts})


def _rejections(rows: pd.DataFrame) -> Counter[int]:
    """How many of the rows each load was the first to reject."""
    return Counter(rows.loc[rows["rejected_in"] > 0, "rejected_in"].tolist())
