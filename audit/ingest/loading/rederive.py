"""Giving series their facts, and reading their stored entries again when those change."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence

import pandas as pd

from ... import frames
from ...series import declarations
from ...series.evidence import CUTOFF_LEADS
from ...series.facts import settle_facts, settle_zones
from ...series.floating_dates import FURTHEST_MOVE
from ...series.horizon import horizons_differ
from ...series.stamps import Written, has
from ...store import facts
from ...store.catalog import DATING_FACTS, Series
from ...store.entries import ACTUALS, ALWAYS, FORECASTS, EntryTables, Window
from ...store.spans import NO_SPANS, Spans
from ...times import DAY
from .deduplicate import actual_fates, forecast_fates
from .entries import LogRows
from .resolve_keys import Fate, learn_times, learn_zones, resolve
from .spill import spill_file
from .writing import LogWriter, has_moved

NO_ENTRIES = LogRows(frames.empty(), frames.empty())


def declare(log: LogWriter, declaration: str, ids: Sequence[int], load_id: int | None) -> None:
    """Record a declaration. `update_facts` then acts on it."""
    facts.add_declaration(log.connection, declaration, ids, load_id)
    declarations.apply(log.catalog, declaration, ids)


def inherit_declarations(log: LogWriter, loaded: Iterable[Series]) -> None:
    """What `series set` declared outlives the undo of a series' every load."""
    new = {series.name: series.id for series in loaded if series.id not in log.before.series}
    gone = {s.name: s.id for s in log.before.series.values() if not s.live} if new else {}
    heirs = {gone[name]: new[name] for name in gone.keys() & new.keys()}
    for declaration, ids in list(facts.declared_apart(log.connection)) if heirs else ():
        # A migration's declaration tells how the rows that are gone had been read.
        if (ids := [heirs[i] for i in ids if i in heirs]) and '"upgraded"' not in declaration:
            declare(log, declarations.renamed(log.catalog, declaration), ids, None)


def update_facts(
    log: LogWriter,
    before: Sequence[Series],
    incoming: LogRows = NO_ENTRIES,
    *,
    afresh: Collection[int] = (),
) -> None:
    """Settle the facts of series, and move the stored rows that they now key otherwise.

    `before` has the series as they were when their rows got their keys. The `incoming` entries are
    evidence too. The stored evidence of the series in `afresh` no longer holds.
    """
    catalog, evidence, ids = log.catalog, log.evidence, [series.id for series in before]
    evidence.fetch(ids)
    unknown = {s.id for s in before if not evidence.sets[s.id]}
    with_rows = [s for s in before if s.id not in unknown or "upgraded" in s.declarations]
    # The evidence is on the series' clock, and holds for one way of reading its stamps.
    outdated = [
        s.id
        for s in with_rows
        if s.id in afresh
        or s.id in unknown
        or _conventions(s) != _conventions(catalog.series[s.id])
    ]
    _learn_again(log, outdated)
    learn_zones(catalog, log.bands, evidence, incoming)
    settle_zones(catalog, evidence, ids)
    if moved := [s.id for s in with_rows if s.zone != catalog.series[s.id].zone]:
        _learn_again(log, moved)
        learn_zones(catalog, log.bands, evidence, incoming)
    learn_times(catalog, log.bands, evidence, incoming)
    settle_facts(catalog, evidence, ids)
    _rekey(log, [s.id for s in with_rows if _keys_differ(s, catalog.series[s.id])])


def _conventions(series: Series) -> dict[str, object]:
    return {k: v for k, v in series.declarations.items() if v and ("stamps" in k or "utc" in k)}


def _keys_differ(old: Series, new: Series) -> bool:
    if old[3:] == new[3:]:
        return False
    fields = ("zone", "period", "period_changes", "actual_periods", *DATING_FACTS, "gate")
    return (
        any(getattr(old, field) != getattr(new, field) for field in fields)
        or horizons_differ(old, new)
        or _conventions(old) != _conventions(new)
        or old.declarations.get("missing") != new.declarations.get("missing")
    )


def _stored(
    log: LogWriter, ids: Sequence[int], window: Window = ALWAYS
) -> Iterator[tuple[EntryTables, pd.DataFrame]]:
    """The entries of series, in pieces."""
    tracks = [track.id for track in log.tracks_of(ids)] if ids else []
    for tables in (FORECASTS, ACTUALS) if ids else ():
        for used in (True, False):
            owners = tracks if used and not tables.are_actuals else ids
            for ranges in tables.whole(log.connection, owners, window, used=used):
                if len(rows := log.read(tables, ranges, used=used)):
                    yield tables, rows


def _as_log(tables: EntryTables, rows: pd.DataFrame) -> LogRows:
    return NO_ENTRIES._replace(**{"actuals" if tables.are_actuals else "forecasts": rows})


def _learn_again(log: LogWriter, ids: list[int]) -> None:
    """The evidence of series, and which of their tracks are nowcasts, from their stored entries."""
    log.evidence.forget(ids)
    nowcasts = _learn(log, ids, ALWAYS)
    for track in log.tracks_of(ids) if ids else ():
        log.catalog.update(track, nowcasts=track.id in nowcasts)


def learn_days_again(log: LogWriter, ids: list[int], first: int, last: int) -> set[int]:
    """For series that lost entries on some days of their clocks, and still have their facts.

    Returns those of which only all the entries can tell: the rows nearby do not bear out a cutoff
    or a nowcast that the series had.
    """
    evidence = log.evidence
    evidence.fetch(ids)
    had = {id_: evidence.sets[id_] for id_ in ids if evidence.sets[id_]}
    first, last = evidence.forget_days([*had], first, last)
    nowcasts = _learn(log, [*had], targets_near(log, [*had], first, last))
    unsure = {t.series_id for t in log.tracks_of(had) if t.nowcasts and t.id not in nowcasts}
    return unsure | {
        i for i in had if had[i].get(CUTOFF_LEADS) != evidence.sets[i].get(CUTOFF_LEADS)
    }


def targets_near(log: LogWriter, ids: Iterable[int], first: int, last: int) -> Window:
    """Where series store the entries of some days of their clocks, which may end their periods."""
    calendars = {log.catalog.series[id_].calendar for id_ in ids}
    longest = max((period.days for c in calendars for _, period in c.timeline), default=0)
    moved = FURTHEST_MOVE * any(not period.is_fixed for c in calendars for _, period in c.timeline)
    return (first - longest - moved - 1) * DAY, (last + moved + 2) * DAY


def _learn(log: LogWriter, ids: list[int], window: Window) -> set[int]:
    """Add stored entries to the evidence. Returns the tracks that have nowcasts among them."""
    nowcasts = set[int]()
    for tables, rows in _stored(log, ids, window):
        for learn in (learn_zones, learn_times):
            learn(log.catalog, log.bands, log.evidence, _as_log(tables, rows))
        if not tables.are_actuals:
            nowcasts.update(rows["track"][has(rows["flags"].to_numpy(), Written.NOWCAST)].unique())
    return nowcasts


def _rekey(log: LogWriter, ids: list[int]) -> None:
    """Take out the rows that move and those that do not count, and then merge them back."""
    catalog, moving = log.catalog, list[tuple[EntryTables, Callable[[], pd.DataFrame]]]()
    with spill_file() as spill:
        for tables, stored in _stored(log, ids):
            rows = resolve(catalog, log.bands, stored, are_actuals=tables.are_actuals)
            moves = has_moved(rows.assign(used=rows["fate"] == Fate.USED), stored) | ~stored["used"]
            if len(movers := frames.keep(stored, moves)):
                log.remove(tables, movers)
                moving.append((tables, spill.keep(movers.assign(new=False))))
                if not tables.are_actuals:
                    _carry_retirements(
                        log, zip(stored["track"][moves], rows["track"][moves], strict=True)
                    )
        log.stale_tracks.update(track.id for track in log.tracks_of(log.lost_actuals & {*ids}))
        for tables, recall in moving:
            merge_back(log, _as_log(tables, recall()))


def _carry_retirements(log: LogWriter, moves: Iterable[tuple[int, int]]) -> None:
    """A new track whose rows all come from tracks that were retired alike is retired too."""
    tracks, sources = log.catalog.tracks, defaultdict(set)
    for old, new in set(moves):
        sources[new].add(tracks[old].retirements)
    for new, retirements in sources.items():
        if len(retirements) == 1 and not tracks[new].rows:
            log.catalog.update(tracks[new], retirements=retirements.pop())


def merge_back(
    log: LogWriter, entries: LogRows, forecast_days: Spans = NO_SPANS, actual_days: Spans = NO_SPANS
) -> None:
    """Store entries that are not new, and judge those on some days of their series again."""
    log.write(
        log.merge(FORECASTS, entries.forecasts, forecast_fates, forecast_days),
        log.merge(ACTUALS, entries.actuals, actual_fates, actual_days),
    )
