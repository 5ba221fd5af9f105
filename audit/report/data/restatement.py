"""What has changed since the previous report of a period, and which rows changed it."""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass

import numpy as np
import sqlalchemy as sa

from ... import times
from ...arrays import Array, find, order_by
from ...columns import Columns
from ...legacy import history
from ...legacy.rows import FORECAST_KEY
from ...memory import release_memory
from ...stats import outcomes
from ...store import reports
from ...store.catalog import Track
from ...store.reports import Report
from ..seal.bundle import RESULTS
from ..seal.json_files import same_figure
from .audit_trail import data_changes
from .record import Restatement
from .results import Results
from .rows import words_of
from .schema import as_json
from .slices import Row
from .snapshot import Days, Snapshot
from .terms import Terms, TrackKey, key_of, title_of

RESTATED = (
    *("verdict", "floor", "due", "n", "covered", "below", "above", "picp", "n_active"),
    *("picp_active", "picp_low", "picp_high", "mpiw", "interval_score", "pending", "missing"),
    *("late", "excluded", "zero_width", "crossed", "unbounded", "smallest_shortfall"),
)
_UNLISTED = "design_effect"  # tells of a cause, but is not itself restated
_MOST_REVISIONS = 1000
Table = list
packed = unpacked = copy


@dataclass(frozen=True)
class PreviousReport:
    """Of the report that is restated, no more than is compared: both are in memory at once."""

    report: Report
    terms: Terms
    figures: dict[TrackKey, bytes]  # `_flat`, packed

    @staticmethod
    def read(connection: sa.Connection, report: Report) -> "PreviousReport":
        stated = json.loads(reports.files_of(connection, report.id).read(RESULTS).decode())
        terms = Terms.model_validate(stated["terms"])
        figures = (packed(_flat(track)) for track in stated["tracks"])
        return PreviousReport(report, terms, dict(zip(terms.numbers, figures, strict=True)))


def restate(now: Snapshot, results: Results, previous: PreviousReport) -> Restatement:
    connection, report = now.connection, previous.report
    new = dict(zip(now.terms.numbers, results.tracks, strict=True))

    def sides(names: TrackKey) -> tuple[Row, Row]:
        """A track's figures before and now; none where it is absent."""
        before = unpacked(previous.figures[names]) if names in previous.figures else {}
        return before, _flat(new[names]) if names in new else {}

    everyone = list(new | previous.figures)
    changed = {names for names in everyone if any(_changed(*sides(names)))}
    seqs, of_rows, revisions = _row_changes(now, previous, changed)
    release_memory()
    changes: Table = []
    causes: Table = []
    for names in (names for names in everyone if names in changed or names in of_rows):
        title, (before, after), own = title_of(names), sides(names), of_rows[names]
        changes += [
            {"track": title, "figure": name, "before": before.get(name), "after": after.get(name)}
            for name in _changed(before, after)
        ]
        others = _other_causes(before, after, explained=bool(own))
        causes += [{"track": title, "cause": c, "rows": n} for c, n in [*own.items(), *others]]
    return Restatement(
        report=report.id,
        issued_at=report.issued_at,
        manifest_sha256=report.manifest_sha256,
        changes=changes,
        causes=causes,
        revisions=revisions,
        events=data_changes(connection, report.seq, seqs),
    )


def _flat(content: bytes) -> Row:
    track = json.loads(json.dumps(content, default=as_json))
    tests = {name: track["backtests"][name] for name in ("kupiec_p", "independence_p", "zone")}
    months = {f"picp_active {month['from'][:7]}": month["picp_active"] for month in track["months"]}
    own = {name: track[name] for name in (*RESTATED, _UNLISTED)}
    return own | tests | (months if len(months) > 1 else {})


def _changed(before: Row, after: Row) -> Iterator[str]:
    for name in () if before == after else after | before:
        if name != _UNLISTED and not same_figure(before.get(name), after.get(name)):
            yield name


def _other_causes(before: Row, after: Row, *, explained: bool) -> Iterator[tuple[str, int | None]]:
    if not before or not after:
        yield ("track added" if after else "track no longer in the store"), (after or before)["due"]
        return
    if before["floor"] != after["floor"]:
        yield "tolerance changed", None
    if explained:
        return
    if not same_figure(before[_UNLISTED], after[_UNLISTED]):
        yield "rows outside the period changed the interval", None
    elif before["floor"] == after["floor"]:
        yield "policy or method changed", None


def _row_changes(
    now: Snapshot, previous: PreviousReport, changed: set[TrackKey]
) -> tuple[set[int], dict[TrackKey, Counter[str]], Table]:
    """The events that touched the tracks since, what became of each one's rows, and revisions."""
    connection, seq = now.connection, previous.report.seq
    causes: dict[TrackKey, Counter[str]] = defaultdict(Counter)
    revisions: Table = []
    touches = reports.changes_after(connection, seq, now.terms.last)
    if not touches and not changed:
        return set(), causes, revisions
    release_memory()
    then = Snapshot(connection, history.catalog_at(connection, seq), previous.terms, seq)
    known = {t.id: key_of(one.catalog, t) for one in (then, now) for t in one.tracks}
    suspects = changed | {known[track] for _, track in touches if track in known}
    suspects &= previous.figures.keys()
    for tracks, days in now.in_batches([t for t in now.tracks if known[t.id] in suspects]):
        revisions += _compare(then, now, tracks, days, causes)[: _MOST_REVISIONS - len(revisions)]
    return {seq for seq, track in touches if track in known}, causes, revisions


def _compare(
    then: Snapshot,
    now: Snapshot,
    tracks: Sequence[Track],
    days: Days,
    causes: dict[TrackKey, Counter[str]],
) -> Table:
    """Count what happened to some tracks' rows, and return their revised actuals."""
    names = [key_of(now.catalog, track) for track in tracks]
    old = _named_rows(then, [then.tracks[then.terms.numbers[one]] for one in names], days, names)
    new = _named_rows(now, tracks, days, names)
    match = find(new.key(*FORECAST_KEY), old.key(*FORECAST_KEY))
    gone = old.take(find(old.key(*FORECAST_KEY), new.key(*FORECAST_KEY)) < 0)
    fresh, before, after = new.take(match < 0), old.take(match[match >= 0]), new.take(match >= 0)
    # Without issue times, a forecast has the same key as the gap that it fills.
    logged, was_logged = after["logged"], before["logged"]
    both = logged & was_logged
    revised = both & before["known"] & after["known"] & _differ(before, after, "actual", "label")
    bounds = ("lower", "upper", "served_lower", "served_upper", "prediction_set")
    still_due = find(gone.key("track", "target_time"), new.key("track", "target_time")) >= 0
    was_due = find(fresh.key("track", "target_time"), old.key("track", "target_time")) >= 0
    for cause, rows, which in (
        ("actuals revised", after, revised),
        ("actuals arrived", after, both & ~before["known"] & after["known"]),
        ("actuals withdrawn", after, both & before["known"] & ~after["known"]),
        ("forecasts added", fresh, fresh["logged"]),
        ("forecasts added", after, logged & ~was_logged),
        ("forecasts withdrawn", gone, gone["logged"]),
        ("forecasts withdrawn", after, was_logged & ~logged),
        ("forecasts replaced", after, both & _differ(before, after, *bounds)),
        ("rows excluded", after, after["excluded"] & ~before["excluded"]),
        ("rows no longer excluded", after, before["excluded"] & ~after["excluded"]),
        ("targets fell due without a forecast", fresh, ~fresh["logged"] & ~was_due),
        ("targets no longer due", gone, ~gone["logged"] & ~still_due),
    ):
        for place, count in zip(*np.unique(rows["track"][which], return_counts=True), strict=True):
            causes[names[place]][cause] += int(count)
    shown = np.flatnonzero(revised)[:_MOST_REVISIONS]
    return [
        {
            "track": title_of(names[after["track"][i]]),
            "target": times.instant_text(
                after["target_time"][i], now.catalog.owner(tracks[after["track"][i]]).zone
            ),
            "before": _value(before, i),
            "after": _value(after, i),
            "was": before["word"][i],
            "now": after["word"][i],
        }
        for i in shown.tolist()
    ]


def _named_rows(
    snapshot: Snapshot, tracks: Sequence[Track], days: Days, names: Sequence[TrackKey]
) -> Columns:
    """With `track` as a place in `names`, since a track that is loaded anew gets a new id."""
    rows = snapshot.rows(tracks, days)
    place = {one: i for i, one in enumerate(names)}
    outcome = rows["outcome"]
    rows |= {
        "word": words_of(snapshot.catalog, rows),
        "logged": outcome & outcomes.MISSING == 0,
        "known": outcome & outcomes.SIDE != outcomes.PENDING,
        "excluded": outcome & outcomes.EXCLUDED > 0,
        "track": snapshot.catalog.of_tracks(rows["track"])(
            lambda t: place[key_of(snapshot.catalog, t)]
        ),
    }
    return rows.take(order_by(rows.key("track", "target_time")))


def _differ(before: Columns, after: Columns, *names: str) -> Array:
    differ = np.zeros(after.size, bool)
    for name in names:
        kind = object if name in ("label", "prediction_set") else float
        old, new = before.optional(name, kind), after.optional(name, kind)
        differ |= (old != new) & ((old == old) | (new == new))  # two NaNs are alike
    return differ


def _value(rows: Columns, row: int) -> str:
    actual = float(rows["actual"][row])
    return str(rows["label"][row]) if math.isnan(actual) else f"{actual:.15g}"
