"""What has changed since the previous report of a period, and which rows changed it."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from io import TextIOWrapper
from typing import Any

import pandas as pd

from ... import frames, times
from ...memory import release_memory
from ...metrics.definitions import COUNTS
from ...stats import outcomes
from ...store import renames, reports
from ...store.catalog import Track
from ...store.in_place import Days
from ...store.reports import Report
from ...store.rows import FORECAST_KEY
from ..seal.bundle import RESULTS
from ..seal.json_files import same_figure
from ..seal.json_pieces import parse_results
from .audit_trail import data_changes
from .discretion import Discretion
from .record import ChangeCause, FigureChange, Restatement, RevisedActual
from .results import Results, TrackResult
from .rows import differs, outcome_words
from .snapshot import Snapshot
from .terms import Terms, TrackKey, TrackTerms, key_of, title_of

# Which of the declared figures are compared, in the order in which changes are listed.
_RESTATED = (
    *("delivered", "verdict", "floor", "due", "n", "covered", "below", "above", "picp", "n_active"),
    *("picp_active", "picp_low", "picp_high", "mpiw", "interval_score", "pending", "missing"),
    *("late", "excluded", "zero_width", "crossed", "unbounded", "smallest_shortfall"),
)
_BOUNDS = ("lower", "upper", "served_lower", "served_upper", "prediction_set")
_FACTS = {"zone": "time zone", "resample": "resampling"}
_FACTS |= {name: name for name in ("period", "unit", "gate", "calendar")}
_MOST_REVISIONS = 1000


def _present_key(key: TrackKey, since: Sequence[renames.Rename]) -> TrackKey:
    """The key of an earlier report's track, after the renames since."""
    names = {"series": key[0], "model": key[1]}
    for rename in since:
        if names[rename.key] == rename.old:
            names[rename.key] = rename.new
    return names["series"], names["model"], *key[2:]


def restate(now: Snapshot, results: Results, report: Report, discretion: Discretion) -> Restatement:
    """How the results differ from those of an earlier report of the same period and selection."""
    release_memory()  # for a large fleet, parsing the earlier results takes hundreds of MB
    with reports.files_of(now.connection, report.id).open(RESULTS) as file:
        earlier = Results.model_validate(parse_results(TextIOWrapper(file, "utf-8")))
    renamed = renames.read(now.connection, after=report.seq)
    names = [_present_key(key, renamed) for key in earlier.terms.numbers]
    old = dict(zip(names, earlier.tracks, strict=True))
    new = dict(zip(results.terms.numbers, results.tracks, strict=True))
    changes = {key: [*_figure_changes(key, old.get(key), new.get(key))] for key in new | old}
    changed = {key for key in changes if changes[key]}
    rows = _row_changes(now, earlier.terms, names, report.seq, changed)
    old_series = {key[0]: terms for key, terms in zip(names, earlier.terms.tracks, strict=True)}
    new_terms, causes = {terms.key: terms for terms in now.terms.tracks}, []
    for key in (key for key in changes if changes[key] or key in rows.causes):
        of_rows, facts = rows.causes[key], _fact_changes(old_series.get(key[0]), new_terms.get(key))
        others = _other_causes(old.get(key), new.get(key), explained=bool(of_rows or facts))
        for cause, count in [*facts, *of_rows.items(), *others]:
            causes.append(ChangeCause(track=title_of(key), cause=cause, rows=count))
    return Restatement(
        report=report.id,
        issued_at=report.issued_at,
        manifest_sha256=report.manifest_sha256,
        changes=[change for of_track in changes.values() for change in of_track],
        causes=causes,
        revisions=rows.revisions,
        events=data_changes(now.connection, discretion, report.seq, rows.event_seqs),
    )


def _figure_changes(
    key: TrackKey, old: TrackResult | None, new: TrackResult | None
) -> Iterator[FigureChange]:
    """A metric that only one of the two reports holds has not changed."""
    sides = [track.later_metrics for track in (old, new) if track]
    later = [name for name in sides[0] if name in sides[-1]]
    before, after, title = _compared(old, later), _compared(new, later), title_of(key)
    for name in after | before:
        if name == "delivered" and old and old.exception_count is None:  # format 1 did not say
            continue
        if not same_figure(was := before.get(name), now := after.get(name)):
            yield FigureChange(track=title, figure=name, before=was, after=now)


def _compared(track: TrackResult | None, later_metrics: Collection[str]) -> dict[str, Any]:
    if track is None:
        return {}
    figures = {name: getattr(track, name) for name in _RESTATED}
    figures["delivered"] = {True: "yes", False: "no", None: None}[track.delivered]
    figures |= {name: track.later_metrics[name] for name in later_metrics}
    figures |= {n: getattr(track.backtests, n) for n in ("kupiec_p", "independence_p", "zone")}
    if len(months := track.by_month) > 1:
        figures |= {f"picp_active {m.from_!s:.7}": m.picp_active for m in months}
    return figures


def _fact_changes(old: TrackTerms | None, new: TrackTerms | None) -> list[tuple[str, int | None]]:
    """`old` is any track of the same series, since a gate is part of a track's name."""
    return [
        (f"the series' {words} changed", None)
        for name, words in _FACTS.items()
        if old and new and getattr(old, name) != getattr(new, name)
    ]


def _other_causes(
    old: TrackResult | None, new: TrackResult | None, *, explained: bool
) -> Iterator[tuple[str, int | None]]:
    """`explained` says that the track's facts, or some of its rows in the period, changed."""
    if new and not old:
        yield "track added", new.due
    elif old and not new:
        yield "track no longer in the store", old.due
    elif old and new:
        if old.floor != new.floor:
            yield "tolerance changed", None
        if not explained and not same_figure(old.design_effect, new.design_effect):
            yield "rows outside the period changed the interval", None
        elif not explained and old.floor == new.floor:
            yield "policy or method changed", None


@dataclass
class _RowChanges:
    event_seqs: set[int] = field(default_factory=set)  # the events that touched the tracks since
    causes: dict[TrackKey, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    revisions: list[RevisedActual] = field(default_factory=list)


def _row_changes(
    now: Snapshot, old_terms: Terms, old_keys: Sequence[TrackKey], seq: int, changed: set[TrackKey]
) -> _RowChanges:
    """Compare the rows of each track whose figures changed, or that an event has touched."""
    connection = now.connection
    touches = reports.changes_after(connection, seq, now.terms.last)
    if not touches and not changed:
        return _RowChanges()
    then = Snapshot.at(connection, old_terms, seq)
    old_tracks = dict(zip(old_keys, then.tracks, strict=True))
    keys = {track.id: key for key, track in old_tracks.items()}
    keys |= {track.id: key_of(now.catalog, track) for track in now.tracks}
    touches = [(seq, track) for seq, track in touches if track in keys]
    suspects = (changed | {keys[track] for _, track in touches}) & old_tracks.keys()
    places = {id_: now.terms.numbers.get(key, -1) for id_, key in keys.items()}
    changes = _RowChanges({seq for seq, _ in touches})
    for tracks, days in now.in_batches([t for t in now.tracks if keys[t.id] in suspects]):
        old = _rows(then, [old_tracks[keys[track.id]] for track in tracks], days, places)
        new = _rows(now, tracks, days, places)
        _compare_rows(old, new, now.terms, changes)
    return changes


def _rows(
    snapshot: Snapshot, tracks: Sequence[Track], days: Days, places: dict[int, int]
) -> pd.DataFrame:
    """With `track` as a place in the terms, since a track that is loaded anew gets a new id."""
    catalog, rows = snapshot.catalog, snapshot.rows(tracks, days)
    outcome, columns = rows["outcome"], [*FORECAST_KEY, *_BOUNDS, "actual", "label"]
    rows = frames.with_columns(rows, *columns)[columns].assign(
        track=catalog.per_track(rows["track"], lambda track: places[track.id]),
        word=outcome_words(catalog, rows),
        logged=outcome < outcomes.MISSING,
        has_actual=(outcome & outcomes.SIDE) != outcomes.PENDING,
        excluded=COUNTS["excluded"][outcome],
    )
    return frames.sort_by(rows, ["track", "target_time"])


def _compare_rows(old: pd.DataFrame, new: pd.DataFrame, terms: Terms, changes: _RowChanges) -> None:
    key, target = list(FORECAST_KEY), ["track", "target_time"]
    gone, fresh = old.merge(new[key], "left_anti"), new.merge(old[key], "left_anti")
    old_gaps, new_gaps = gone[~gone["logged"]], fresh[~fresh["logged"]]
    after, before = new.merge(old[key]), new[key].merge(old)
    # Without issue times, a forecast has the same key as the gap that it fills.
    logged, was_logged = after["logged"], before["logged"]
    has_actual, had_actual = after["has_actual"], before["has_actual"]

    def differ(*names: str) -> pd.Series:
        return pd.concat([differs(before[n], after[n]) for n in names], axis=1).any(axis=1)

    both = logged & was_logged
    revised = both & had_actual & has_actual & differ("actual", "label")
    for cause, rows in (
        ("actuals revised", after[revised]),
        ("actuals arrived", after[both & ~had_actual & has_actual]),
        ("actuals withdrawn", after[both & had_actual & ~has_actual]),
        ("forecasts added", fresh[fresh["logged"]]),
        ("forecasts added", after[logged & ~was_logged]),
        ("forecasts withdrawn", gone[gone["logged"]]),
        ("forecasts withdrawn", after[was_logged & ~logged]),
        ("forecasts replaced", after[both & differ(*_BOUNDS)]),
        ("rows excluded", after[after["excluded"] & ~before["excluded"]]),
        ("rows no longer excluded", after[before["excluded"] & ~after["excluded"]]),
        ("targets fell due without a forecast", new_gaps.merge(old[target], "left_anti")),
        ("targets no longer due", old_gaps.merge(new[target], "left_anti")),
    ):
        for number, count in Counter(rows["track"]).items():
            changes.causes[terms.tracks[number].key][cause] += count
    room = _MOST_REVISIONS - len(changes.revisions)
    pairs = zip(*(rows[revised].head(room).itertuples() for rows in (before, after)), strict=True)
    changes.revisions += [_revised_actual(terms, *pair) for pair in pairs]


def _revised_actual(terms: Terms, before: Any, after: Any) -> RevisedActual:
    def value(row: Any) -> str:
        return str(row.label) if pd.isna(row.actual) else f"{row.actual:.15g}"

    track = terms.tracks[after.track]
    return RevisedActual(
        track=track.title,
        target=times.instant_text(after.target_time, track.zone),
        before=value(before),
        after=value(after),
        was=before.word,
        now=after.word,
    )
