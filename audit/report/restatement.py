"""What has changed since the previous report of a period, and which rows changed it."""

import json
import math
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from .. import times
from ..arrays import Array, find, order_by
from ..columns import Columns
from ..stats import outcomes
from ..store import events, history, reports
from ..store.catalog import Track
from ..store.reports import Report
from ..store.rows import FORECAST_KEY
from .bundle import RESULTS
from .conduct import data_changes
from .manifest import Restatement, Table
from .results import Results
from .rows import words_of
from .slices import Row
from .snapshot import Snapshot
from .terms import Names, Terms, names_of, title_of

RESTATED = (
    *("verdict", "floor", "due", "n", "covered", "below", "above", "picp", "n_active"),
    *("picp_active", "picp_low", "picp_high", "mpiw", "interval_score", "pending", "missing"),
    *("late", "excluded", "zero_width", "crossed", "unbounded", "smallest_shortfall"),
)
_MOST_REVISIONS = 1000


def restate(now: Snapshot, results: Results, previous: Report) -> Restatement:
    connection = now.connection
    stated = json.loads(reports.files_of(connection, previous.id).read(RESULTS))
    catalog = history.catalog_at(connection, previous.seq)
    then = Snapshot(connection, catalog, Terms.model_validate(stated["terms"]), previous.seq)
    old, new = (
        dict(zip(one.terms.numbers, found["tracks"], strict=True))
        for one, found in ((then, stated), (now, results))
    )
    changes = {names: _changes(old.get(names), new.get(names)) for names in new | old}

    known = {t.id: names_of(one.catalog, t) for one in (then, now) for t in one.tracks}
    touches = reports.changes_after(connection, previous.seq, now.terms.last)
    seqs = {seq for seq, track in touches if track in known}
    suspects = {known[track] for _, track in touches if track in known}
    suspects |= {names for names, found in changes.items() if found}

    causes: dict[Names, Counter[str]] = {names: Counter() for names in changes}
    revisions: Table = []
    both = [track for track in now.tracks if known[track.id] in suspects and known[track.id] in old]
    for tracks in now.in_batches(both):
        revisions += _compare(then, now, tracks, causes)[: _MOST_REVISIONS - len(revisions)]
    later = events.read(connection, kinds=["load.", "exclusion."], after=previous.seq)
    return Restatement(
        report=previous.id,
        issued_at=previous.issued_at,
        manifest_sha256=previous.manifest_sha256,
        changes=[{"track": title_of(n), **one} for n, found in changes.items() for one in found],
        causes=[
            {"track": title_of(names), "cause": cause, "rows": rows}
            for names, found in changes.items()
            for cause, rows in [
                *causes[names].items(),
                *_other_causes(old.get(names), new.get(names), found, causes[names]),
            ]
        ],
        revisions=revisions,
        events=data_changes(event for event in later if event.seq in seqs),
    )


def _changes(old: Row | None, new: Row | None) -> Table:
    before, after = _flat(old), _flat(new)
    return [
        {"figure": name, "before": before.get(name), "after": after.get(name)}
        for name in after | before
        if not same_figure(before.get(name), after.get(name))
    ]


def _flat(track: Row | None) -> Row:
    if track is None:
        return {}
    tests = {name: track["backtests"][name] for name in ("kupiec_p", "independence_p", "zone")}
    months = {f"picp_active {month['from'][:7]}": month["picp_active"] for month in track["months"]}
    return {name: track[name] for name in RESTATED} | tests | (months if len(months) > 1 else {})


def same_figure(one: object, other: object) -> bool:
    """Two machines may round the last digits of a sum differently."""
    if isinstance(one, float) and isinstance(other, float):
        return math.isclose(one, other, rel_tol=1e-9, abs_tol=1e-300)
    return one == other and isinstance(one, bool) == isinstance(other, bool)


def _other_causes(
    old: Row | None, new: Row | None, changes: Table, of_rows: Counter[str]
) -> Iterator[tuple[str, int | None]]:
    if old is None or new is None:
        yield ("track added" if new else "track no longer in the store"), (new or old or {})["due"]
        return
    if old["floor"] != new["floor"]:
        yield "tolerance changed", None
    if of_rows or not changes:
        return
    if not same_figure(old["design_effect"], new["design_effect"]):
        yield "rows outside the period changed the interval", None
    elif old["floor"] == new["floor"]:
        yield "policy or method changed", None


def _compare(
    then: Snapshot, now: Snapshot, tracks: Sequence[Track], causes: dict[Names, Counter[str]]
) -> Table:
    """Count what happened to some tracks' rows, and return their revised actuals."""
    names = [names_of(now.catalog, track) for track in tracks]
    old = _named_rows(then, [then.tracks[then.terms.numbers[one]] for one in names], names)
    new = _named_rows(now, tracks, names)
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


def _named_rows(snapshot: Snapshot, tracks: Sequence[Track], names: Sequence[Names]) -> Columns:
    """With `track` as a place in `names`, since a track that is loaded anew gets a new id."""
    rows = snapshot.rows(tracks)
    place = {one: i for i, one in enumerate(names)}
    outcome = rows["outcome"]
    rows |= {
        "word": words_of(snapshot.catalog, rows),
        "logged": outcome & outcomes.MISSING == 0,
        "known": outcome & outcomes.SIDE != outcomes.PENDING,
        "excluded": outcome & outcomes.EXCLUDED > 0,
        "track": snapshot.catalog.of_tracks(rows["track"])(
            lambda t: place[names_of(snapshot.catalog, t)]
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
