"""Likely mistakes in what was just loaded, judged together with what the store already held."""

from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from functools import partial

import numpy as np
import sqlalchemy as sa

from .. import times
from ..arrays import Array, Bools, Floats, combine, find, run_starts
from ..columns import Columns
from ..ingest.parsed import Finding
from ..periods import Calendar
from ..stats import outcomes
from ..store.catalog import INTERVAL, Catalog, Series, Track
from ..store.spans import Spans
from ..times import HOUR
from . import rows as stored
from . import scoring
from .old_loader import Outcome
from .versions import newest_versions

SAMPLE_ROWS = 3
_MOST_SUSPECTS = 20  # tracks that are tried for a cause; a mistake seldom hits only the later ones
_FEWEST_ROWS, _ENOUGH_ROWS = 5, 24
_SHORTFALL = 0.05
# Half-hourly energy against power is a factor of 2. A few poor forecasts can be off by as much.
_OTHER_SCALE, _OTHER_SCALE_OF_FEW = 1.8, 50
_BETTER_FIT = 0.8


def examine(
    connection: sa.Connection, catalog: Catalog, loaded: Sequence[Outcome], *, most_rows: int
) -> list[Finding]:
    """Look at the series and days that the loads touched, or at about `most_rows` of them."""
    days = [day for one in loaded for day in (one.first_day, one.last_day) if day is not None]
    if not days:
        return []
    series = {item.id: item for one in loaded for item in one.series}
    tracks = [track for track in catalog.audited_tracks() if track.series_id in series]
    touched = Spans.of(catalog, tracks, min(days), max(days))
    forecast = set(touched.by_series(catalog).owner.tolist())
    alone = [item for item in series.values() if item.id not in forecast and item.last_actual]
    findings = [_strangers(connection, catalog, alone, days, only=not forecast)] if alone else []
    parts = touched.in_batches(catalog, rows=most_rows)
    spans = next(parts, None)
    if spans is None:
        return findings
    rows = scoring.scored_rows(connection, catalog, spans)
    rows = rows.take((rows["outcome"] & outcomes.MISSING) == 0)
    owners = np.unique(spans.by_series(catalog).owner)
    rest = next(parts, None)
    reach = (min(days), max(days)) if rest is None else (spans.first.min(), spans.last.max())
    around = Spans(owners, *(np.full(len(owners), day) for day in reach))
    actuals = newest_versions(scoring.actual_versions(connection, catalog, around))

    own = rows.take(np.isin(rows["track"], [track.id for one in loaded for track in one.tracks]))
    findings += _misfits(catalog, rows, actuals)
    findings += _odd_forecasts(catalog, own)
    findings += _finer_actuals(catalog, rows, actuals)
    findings += _unmatched(catalog, rows, actuals, [one.load.id for one in loaded])
    if rest is not None:
        findings.append(Finding("sample", f"Only {rows.size:,} of the forecasts were examined."))
    return findings


def _samples(catalog: Catalog, rows: Columns) -> list[str]:
    lines = []
    for row in range(min(rows.size, SAMPLE_ROWS)):
        track = catalog.tracks[rows["track"][row]] if "track" in rows else None
        series = catalog.series[track.series_id if track else rows["series"][row]]
        at = partial(times.instant_text, zone_name=series.zone)
        facts = [
            f"{name} {rows[name][row]:.7g}"
            for name in rows.only("lower", "upper", "actual")
            if not np.isnan(rows[name][row])
        ]
        if rows.optional("issued_at")[row] != times.NO_TIME:
            facts.append(f"issued {at(rows['issued_at'][row])}")
        name = _name(catalog, track) if track else series.name
        lines.append(f"{name} at {at(rows['target_time'][row])}: {', '.join(facts)}")
    return lines


def _name(catalog: Catalog, track: Track) -> str:
    model = "" if track.model == "default" else track.model
    parts = (catalog.series[track.series_id].name, model, track.horizon, f"{track.level * 100:g}%")
    return " ".join(filter(None, parts))


def _odd_forecasts(catalog: Catalog, rows: Columns) -> Iterator[Finding]:
    crossed = (rows["outcome"] & outcomes.SHAPE) == outcomes.CROSSED
    late = (rows["outcome"] & outcomes.LATE) > 0
    for kind, found, meaning in (
        (
            "crossed",
            crossed,
            "have the lower bound above the upper, and count as misses. If the columns are the "
            "wrong way round, swap them with --map lower=COLUMN --map upper=COLUMN.",
        ),
        (
            "late",
            late,
            "were issued after their period had ended, and are not scored. Check the zone and "
            "the column taken as issued_at, or add --nowcasts if that is what they are.",
        ),
    ):
        if count := int(found.sum()):
            message = f"{count:,} of {rows.size:,} forecasts {meaning}"
            yield Finding(kind, message, _samples(catalog, rows.take(found)), 4 * count > rows.size)


def _strangers(
    connection: sa.Connection,
    catalog: Catalog,
    alone: Sequence[Series],
    days: Sequence[int],
    *,
    only: bool,
) -> Finding:
    """Series that got actuals, and have no forecast on any of those days."""
    first = alone[0]
    known = {catalog.series[track.series_id].name for track in catalog.audited_tracks()}
    misnamed = only and bool(known) and first.name not in known
    hint = "They are kept for forecasts that come later."
    if misnamed:
        close = get_close_matches(first.name, sorted(known)[:2000], 1, 0)[0]
        hint = f"If it is {close!r}, name it so with --set series=NAME or --map series=COLUMN."
    until = min(max(days), (first.last_actual or 0) // times.DAY + 1)
    spans = Spans(*(np.array([n]) for n in (first.id, max(min(days), until - 366), until)))
    return Finding(
        "unmatched",
        f"The actuals of {len(alone):,} series, such as {first.name!r}, match no forecast. {hint}",
        _samples(catalog, stored.read_actuals(connection, catalog, spans)),
        grave=misnamed,
    )


def _unmatched(
    catalog: Catalog, rows: Columns, actuals: Columns, loads: Sequence[int]
) -> Iterator[Finding]:
    new = actuals.take(np.isin(actuals["load"], loads))
    series = catalog.of_tracks(rows["track"])(lambda track: track.series_id)
    keys = [series, *rows.key("target_time", "case")]
    alone = find(new.key(*stored.ACTUAL_KEY), keys) < 0
    if alone.any():
        waiting = (rows["outcome"] & outcomes.SIDE) == outcomes.PENDING
        yield Finding(
            "unmatched",
            f"{alone.sum():,} of {new.size:,} actuals match no forecast, and {waiting.sum():,} of "
            f"{rows.size:,} forecasts have no actual. If they belong together, check --timezone, "
            "--stamps and that both have the same spacing.",
            _samples(catalog, new.take(alone)),
            grave=bool(alone.all() and waiting.all()),
        )


def _finer_actuals(catalog: Catalog, rows: Columns, actuals: Columns) -> Iterator[Finding]:
    """A meter that is read more often than it is forecast: only a period's first reading counts."""
    keys = [catalog.of_tracks(rows["track"])(lambda track: track.series_id), rows["target_time"]]
    actuals = actuals.take(find(actuals.key("series", "target_time"), keys) < 0)
    rows = rows.take(outcomes.is_scored(rows["outcome"]))
    tracks = catalog.of_tracks(rows["track"])
    series = tracks(lambda track: track.series_id)
    starts, ends = rows["target_time"], tracks.period_end(rows["target_time"])
    # A day with a clock change may end an hour from where its stamps put it.
    ends = ends - tracks(lambda track: not catalog.owner(track).calendar.period.sub_daily) * HOUR
    owners = np.concatenate([actuals["series"], series, series])
    line = combine([owners, np.concatenate([actuals["target_time"], starts, ends])])
    measured, starts, ends = np.split(line, [actuals.size, actuals.size + rows.size])
    following = np.searchsorted(measured, starts, side="right")
    split = np.searchsorted(measured, ends) > following
    if 2 * split.sum() > max(rows.size, _FEWEST_ROWS):
        period = catalog.series[series[split][0]].period
        yield Finding(
            "finer",
            f"{split.sum():,} of {rows.size:,} forecasts have several actuals within their period "
            f"of {period}, and are scored against the first alone. If they forecast the period's "
            f"mean or sum, load actuals that are averaged or added up by {period} instead. If "
            "they forecast that first reading, give its own spacing with --period.",
            _samples(catalog, actuals.take(following[split])),
            grave=True,
        )


def _misfits(catalog: Catalog, rows: Columns, actuals: Columns) -> Iterator[Finding]:
    """Why tracks cover too little, where a mistake in loading would explain it: one per cause."""
    usable = outcomes.is_active(rows["outcome"]) & (rows["lower"] < rows["upper"])
    rows = rows.take(usable & (np.isfinite(rows["lower"]) | np.isfinite(rows["upper"])))
    edges = [*np.flatnonzero(run_starts(rows["track"])).tolist(), rows.size]
    if not rows.size:
        return
    counts = np.diff(edges)
    covered = np.add.reduceat(~outcomes.is_miss(rows["outcome"]), edges[:-1], dtype=int) / counts
    tracks = [catalog.tracks[track] for track in rows["track"][edges[:-1]].tolist()]
    shortfall = np.array([track.level for track in tracks]) - covered
    shortfall[counts < _FEWEST_ROWS] = 0
    found: dict[str, Finding] = {}
    for place in np.argsort(-shortfall, kind="stable")[:_MOST_SUSPECTS].tolist():
        track, own = tracks[place], rows.take(slice(edges[place], edges[place + 1]))
        if shortfall[place] <= _SHORTFALL or track.kind != INTERVAL:
            continue
        measured = actuals.take(actuals["series"] == track.series_id)
        if cause := _cause(catalog.series[track.series_id].calendar, track, own, measured):
            message = (
                f"{_name(catalog, track)} covers {covered[place]:.1%} of {own.size:,}. {cause[1]}"
            )
            missed = _samples(catalog, own.take(outcomes.is_miss(own["outcome"])))
            found.setdefault(cause[0], Finding(cause[0], message, missed, grave=True))
    yield from found.values()


def _centre(rows: Columns) -> Floats:
    lower, upper = rows["lower"], rows["upper"]
    ends = np.where(np.isinf(lower), upper, lower), np.where(np.isinf(upper), lower, upper)
    return np.asarray((ends[0] + ends[1]) / 2)


def _hits(rows: Columns, actual: Array) -> Bools:
    return np.asarray(outcomes.is_hit(rows["lower"], rows["upper"], actual))


def _cause(
    calendar: Calendar, track: Track, rows: Columns, actuals: Columns
) -> tuple[str, str] | None:
    covered = _hits(rows, rows["actual"]).mean()
    sizes = np.median(np.abs(rows["actual"])), np.median(np.abs(_centre(rows)))
    ratio = sizes[0] / sizes[1] if min(sizes) > 0 else 1
    rescaled = _hits(rows, rows["actual"] / ratio).mean()
    telling = _OTHER_SCALE if rows.size >= _ENOUGH_ROWS else _OTHER_SCALE_OF_FEW
    if max(ratio, 1 / ratio) > telling and covered < track.level / 3 and rescaled > covered:
        return "unit", (
            f"Its actuals are about {float(f'{ratio:.2g}'):,g} times its forecasts, as if in "
            "another unit. Convert one of them, or check the column taken as actual."
        )
    if shift := _better_shift(calendar, rows, actuals):
        return "shift", shift
    if covered < track.level / 4 and rows.size >= _ENOUGH_ROWS:
        return "uncovered", "Check that the bounds and the actuals measure the same thing."
    return None


def _better_shift(calendar: Calendar, rows: Columns, actuals: Columns) -> str | None:
    """A forecast that repeats the last value also fits better shifted, but covers its level."""
    target, centre = rows["target_time"], _centre(rows)
    shifts = {}
    for sign, way in ((1, "later"), (-1, "earlier")):
        shifts[f"one period ({calendar.period}) {way}"] = calendar.shift(target, sign)
        for hours in range(1, 15) if calendar.period.sub_daily else ():
            shifts[f"{hours}h {way}"] = target + sign * hours * HOUR
    best, verdict = _BETTER_FIT, None
    for name, moved in shifts.items():
        match = find([moved, *rows.key("case")], actuals.key("target_time", "case"))
        both, other = rows.take(match >= 0), actuals["actual"][match[match >= 0]]
        if both.size < max(_ENOUGH_ROWS, rows.size / 2):
            continue
        error, shifted = (np.abs(y - centre[match >= 0]).mean() for y in (both["actual"], other))
        covered = _hits(both, other).mean()
        if shifted < best * error and covered > _hits(both, both["actual"]).mean() + _SHORTFALL:
            best = shifted / error
            cure = (
                "If one side's stamps end their periods, add --forecast-stamps end or "
                "--actual-stamps end"
                if "period" in name
                else "If one side's stamps are in another zone, give --timezone or their offsets"
            )
            verdict = f"Against the actuals stamped {name} it would cover {covered:.1%}. {cure}."
    return verdict
