"""Undoing a load: its entries and declarations go, and all that came of them is derived again."""

from collections.abc import Iterator

import sqlalchemy as sa

from ...actors import Actor
from ...errors import InputError
from ...series import declarations, in_place
from ...store import events, facts, loads
from ...store.catalog import Catalog
from ...store.entries import ACTUALS, ALWAYS, FORECASTS, EntryTables, Window
from ...store.in_place import sources
from ...store.spans import NO_SPANS, Spans
from ...times import DAY
from .rederive import NO_ENTRIES, learn_days_again, merge_back, targets_near, update_facts
from .writing import LogWriter, forecasts_of

_CLOCKS_APART = 2  # days, between a stamp as written and its series' clock


def undo_load(
    connection: sa.Connection, load_id: int, *, reason: str, actor: Actor, now: int
) -> None:
    """Void a load. Rows that another standing load supplied too stay."""
    load = loads.get(connection, load_id)
    if load.undone_seq is not None:
        raise InputError(f"Load {load_id} is already undone. To restore it, load its source again.")
    source = next((source for source in sources.read(connection) if load_id in source.loads), None)
    if source and load_id != source.loads[0]:
        raise InputError(
            f"Load {load_id} is a sync of {source.name!r}, which is audited in place, so its "
            "earlier rows were never kept. Mend the rows there and sync again. To remove the "
            f"whole source from the store, undo its first load, {source.loads[0]}."
        )
    event = {"id": load_id, "source": load.source, "reason": reason}
    seq = events.append(connection, "load.undone", event, actor=actor, now=now)
    loads.mark_undone(connection, source.loads if source else [load_id], seq)
    if source:
        in_place.remove(connection, source.name, seq)
        return

    catalog = Catalog.read(connection)
    log = LogWriter(connection, catalog, seq)
    ids = {
        id_ for _, of_series in facts.declarations(connection, of_load=load_id) for id_ in of_series
    }
    # Only the days that the load had rows for are read, if it noted them.
    stamps = loads.stamps(connection, load_id)
    days = stamps and (stamps[0] // DAY - _CLOCKS_APART, stamps[1] // DAY + _CLOCKS_APART)
    window = targets_near(log, ids, *days) if days else ALWAYS
    forecast_days, actual_days = (
        _withdraw(log, tables, load_id, window) for tables in (FORECASTS, ACTUALS)
    )
    ids |= {*forecast_days.owner.tolist(), *actual_days.owner.tolist()}
    before = [catalog.series[id_] for id_ in sorted(ids) if catalog.series[id_].live]
    unsure = learn_days_again(log, [series.id for series in before], *days) if days else ids
    _declare_again(log, ids)
    update_facts(log, before, afresh=unsure)
    # What the load's rows stood in the way of may count now.
    for part in _in_parts(log, forecast_days):
        merge_back(log, NO_ENTRIES, forecast_days=part)
    for part in _in_parts(log, actual_days):
        merge_back(log, NO_ENTRIES, actual_days=part)
    log.stale_days = forecasts_of(catalog, actual_days, log.tracks_of(ids))
    log.finish()
    with_tracks = {track.series_id for track in log.tracks_of(ids)}
    for series in (catalog.series[series.id] for series in before):
        catalog.update(series, live=series.id in with_tracks or series.last_actual is not None)
    catalog.save(connection)


def _withdraw(log: LogWriter, tables: EntryTables, load_id: int, window: Window) -> Spans:
    """Returns the days of series in which the load had entries, and a day to spare."""
    spans = NO_SPANS
    for used in (True, False):
        owner, first, last = tables.of_load(log.connection, load_id, window, used=used)
        first, last = first // DAY - 1, last // DAY + 1
        if used and tables.are_actuals:
            log.lost_actuals.update(owner.tolist())
        elif used:
            log.lost_forecasts = Spans(owner, first, last)
            owner = log.catalog.series_ids(owner)
        spans = Spans.union(spans, Spans(owner, first, last))
    lost = tables.withdraw(log.connection, load_id, window, log.seq)
    if not tables.are_actuals:
        tracks = log.catalog.tracks_in(log.lost_forecasts.owner)
        log.rows_left = {track.id: track.rows - lost.get(track.id, 0) for track in tracks}
    return spans


def _in_parts(log: LogWriter, days: Spans) -> Iterator[Spans]:
    """Days of series, in parts of bounded size."""
    catalog = log.catalog
    spans = days.by_track(log.tracks_of(days.owner.tolist()))
    yield from (part.by_series(catalog) for part in spans.in_batches(catalog))
    if len(untracked := days.without(catalog.series_ids(spans.owner))):
        yield untracked


def _declare_again(log: LogWriter, ids: set[int]) -> None:
    declared = dict.fromkeys(ids, "{}")
    for declaration, of_series in facts.declarations(log.connection):
        declaration = declarations.renamed(log.catalog, declaration)
        for id_ in ids.intersection(of_series):
            declared[id_] = declarations.combined(declared[id_], declaration)
    for id_, text in declared.items():
        log.catalog.update(log.catalog.series[id_], declared=text)
