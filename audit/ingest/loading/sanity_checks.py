"""Likely mistakes in what was just loaded, judged together with what the store already held.

They are findings, but for a lasting shift between two sources, which refuses the load.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from difflib import get_close_matches

import pandas as pd
import sqlalchemy as sa

from ... import frames, times
from ...array_types import Array
from ...errors import Command, Message, Option, OptionError
from ...metrics import scoring
from ...metrics.series_rules import resampled
from ...metrics.versions import newest_versions
from ...periods import Calendar
from ...series.declarations import ACTUALS_ALONE, models_loaded
from ...stats import misfit, outcomes
from ...store.catalog import INTERVAL, Catalog, Series, Track
from ...store.row_source import read_actuals
from ...store.rows import ACTUAL_KEY
from ...store.spans import Spans
from ...times import DAY, HOUR, NO_TIME
from ..parsed import Finding
from .result import LoadResult
from .writing import is_blank

_SAMPLE_ROWS = 3
_MOST_SUSPECTS = 20  # tracks that are tried for a cause; a mistake seldom hits only the later ones
_FEWEST_ROWS, _ENOUGH_ROWS = 5, 24
_SHORTFALL = 0.05
# Half-hourly energy against power is a factor of 2. A few poor forecasts can be off by as much.
_OTHER_SCALE, _OTHER_SCALE_OF_FEW = 1.8, 50
_BETTER_FIT = 0.8  # the share of its error that a shifted forecast must get under
_REPEATED = 0.01  # under this share, the forecast is the earlier actual itself

_CROSSED = Message(
    "have the lower bound above the upper, and count as misses. If the columns are the "
    "wrong way round, swap them with {} {}.",
    *(Option("map", side) for side in ("lower", "upper")),
)
_LATE = Message(
    "were issued after their period had ended, and are not scored. Check the zone, {period} and "
    "the column taken as issued_at, or add {nowcasts} if that is what they are."
)
_OTHER_STAMPS = Message(
    "If one side's stamps end their periods, add {} or {}",
    *(Option(side, value="end") for side in ("forecast_stamps", "actual_stamps")),
)
_OTHER_ZONE = Message(
    "If one side's stamps are in UTC, load it with {utc} and the other with {local}; if in another "
    "zone, give {timezone}"
)


def find_mistakes(
    connection: sa.Connection, catalog: Catalog, loads: Sequence[LoadResult], *, most_rows: int
) -> list[Finding]:
    """Look at the series and days that the loads touched, or at about `most_rows` of them."""
    days = [day for load in loads for day in (load.first_day, load.last_day) if day is not None]
    if not days:
        return []
    first_day, last_day = min(days), max(days)
    series = {series.id: series for load in loads for series in load.series}
    tracks = [track for track in catalog.audited_tracks() if track.series_id in series]
    touched = Spans.of(catalog, tracks, first_day, last_day)
    forecast = set(catalog.series_ids(touched.owner).tolist())
    findings = [_repeated_content(loads[-1])] if loads[-1].outdated else []
    if unforecast := [s for s in series.values() if s.id not in forecast and s.last_actual]:
        findings.append(_unforecast(connection, catalog, unforecast, days, all_are=not forecast))
    batches = touched.in_batches(catalog, rows=most_rows)
    if (spans := next(batches, None)) is None:
        return findings
    if is_sample := next(batches, None) is not None:
        first_day, last_day = spans.first.min(), spans.last.max()

    rows = scoring.scored_rows(connection, catalog, spans)
    rows = frames.keep(rows, (rows["outcome"].to_numpy() & outcomes.MISSING) == 0)
    rows = rows.assign(series=catalog.series_ids(rows["track"]))
    series_days = _series_days(catalog.series_ids(spans.owner), first_day, last_day)
    actuals = newest_versions(scoring.actual_versions(connection, catalog, series_days))
    loaded_tracks = [track.id for load in loads for track in load.tracks]
    actuals = resampled(catalog, rows, frames.keep(actuals, ~is_blank(actuals)))
    unmatched = actuals[frames.match(actuals, rows, ACTUAL_KEY) < 0]

    findings += _poor_coverage(catalog, rows, actuals)
    findings += _crossed_or_late(catalog, frames.keep(rows, rows["track"].isin(loaded_tracks)))
    if len(unmatched):
        is_new = actuals["load"].isin([load.load.id for load in loads])
        findings += _unmatched_actuals(
            catalog, rows, unmatched[is_new[unmatched.index]], is_new.sum()
        )
    if is_sample:
        findings.append(Finding("sample", f"Only {len(rows):,} of the forecasts were examined."))
    return findings


def _series_days(series_ids: Iterable[int], first: int, last: int) -> Spans:
    return Spans.listed((id_, first, last) for id_ in series_ids)


def _samples(catalog: Catalog, rows: pd.DataFrame) -> list[str]:
    """The first few forecasts or actuals, in words."""
    samples = []
    for row in rows.head(_SAMPLE_ROWS).to_dict("records"):
        series = catalog.series[row["series"]]
        given = [name for name in ("lower", "upper", "actual") if pd.notna(row.get(name))]
        facts = [f"{name} {row[name]:.7g}" for name in given]
        if row.get("issued_at", NO_TIME) != NO_TIME:
            facts.append(f"issued {times.instant_text(row['issued_at'], series.zone)}")
        name = _track_name(catalog, catalog.tracks[row["track"]]) if "track" in row else series.name
        target = times.instant_text(row["target_time"], series.zone)
        samples.append(f"{name} at {target}: {', '.join(facts)}")
    return samples


def _track_name(catalog: Catalog, track: Track) -> str:
    model = "" if track.model == "default" else track.model
    parts = (catalog.owner(track).name, model, track.horizon, f"{track.level * 100:g}%")
    return " ".join(filter(None, parts))


def _crossed_or_late(catalog: Catalog, rows: pd.DataFrame) -> Iterator[Finding]:
    outcome = rows["outcome"].to_numpy()
    crossed, late = (outcome & outcomes.SHAPE) == outcomes.CROSSED, (outcome & outcomes.LATE) > 0
    for kind, affected, meaning in (("crossed", crossed, _CROSSED), ("late", late, _LATE)):
        if count := int(affected.sum()):
            message = Message("{:,} of {:,} forecasts {}", count, len(rows), meaning)
            yield Finding(kind, message, _samples(catalog, rows[affected]), 4 * count > len(rows))


def _repeated_content(result: LoadResult) -> Finding:
    message = Message(
        "This repeats load {}, so it changed nothing, but later loads have revised {} of its "
        "actuals. If they were wrong, undo them ({}).",
        result.same_as,
        f"{result.outdated:,}",
        Command("loads undo ID", quote=""),
    )
    return Finding("outdated", message, grave=True)


def _unforecast(
    connection: sa.Connection,
    catalog: Catalog,
    series: Sequence[Series],
    days: Sequence[int],
    *,
    all_are: bool,
) -> Finding:
    """Series that got actuals, and have no forecast on any of those days."""
    example = series[0]
    known = {catalog.owner(track).name for track in catalog.audited_tracks()}
    misnamed = all_are and bool(known) and example.name not in known
    hint = "They are kept for forecasts that come later."
    if misnamed:
        close = get_close_matches(example.name, sorted(known)[:2000], 1, 0)[0]
        ways = Option("set", "series", "NAME"), Option("map", "series")
        hint = Message("If it is {!r}, name it so with {} or {}.", close, *ways)
    until = min(max(days), (example.last_actual or 0) // DAY + 1)
    last_year = _series_days([example.id], max(min(days), until - 366), until)
    cause = f"The actuals of {len(series):,} series, such as {example.name!r}, match no forecast."
    return Finding(
        "unmatched",
        Message("{} {}", cause, hint),
        _samples(catalog, read_actuals(connection, catalog, last_year)),
        grave=misnamed,
    )


def _unmatched_actuals(
    catalog: Catalog, rows: pd.DataFrame, unmatched: pd.DataFrame, loaded: int
) -> Iterator[Finding]:
    """`unmatched` are those of the `loaded` new actuals that have no forecast."""
    if len(unmatched):
        pending = (rows["outcome"] & outcomes.SIDE) == outcomes.PENDING
        yield Finding(
            "unmatched",
            Message(
                "{:,} of {:,} actuals match no forecast, and {:,} of {:,} forecasts have no "
                "actual. If they belong together, check {timezone}, {stamps} and that both have "
                "the same spacing.",
                *(len(unmatched), loaded, pending.sum(), len(rows)),
            ),
            _samples(catalog, unmatched),
            grave=bool(len(unmatched) == loaded and pending.all()),
        )


def _poor_coverage(catalog: Catalog, rows: pd.DataFrame, actuals: pd.DataFrame) -> list[Finding]:
    """Tracks that cover too little where a mistake in loading would explain it, one per cause."""
    lower, upper, outcome = frames.arrays(rows, "lower", "upper", "outcome").values()
    has_bound = (lower > -math.inf) | (upper < math.inf)
    rows = rows.assign(is_hit=~outcomes.is_miss(outcome))
    by_track = rows[outcomes.is_active(outcome) & (lower < upper) & has_bound].groupby("track")
    covered = by_track["is_hit"].mean()[by_track.size() >= _FEWEST_ROWS]
    shortfall = catalog.per_track(covered.index.to_numpy(), lambda t: t.level, float) - covered
    findings: dict[str, Finding] = {}
    worst = shortfall[shortfall > _SHORTFALL].sort_values(ascending=False, kind="stable")
    for track_id in worst.index[:_MOST_SUSPECTS].tolist():
        track, track_rows = catalog.tracks[track_id], by_track.get_group(track_id)
        series_actuals = actuals[actuals["series"] == track.series_id]
        if track.kind == INTERVAL and (cause := _cause(catalog, track, track_rows, series_actuals)):
            kind, advice = cause
            name = _track_name(catalog, track)
            message = Message(
                "{} covers {:.1%} of {:,}. {}", name, covered[track_id], len(track_rows), advice
            )
            misses = _samples(catalog, track_rows[~track_rows["is_hit"]])
            findings.setdefault(kind, Finding(kind, message, misses, grave=True))
    return list(findings.values())


def _cause(
    catalog: Catalog, track: Track, rows: pd.DataFrame, actuals: pd.DataFrame
) -> tuple[str, str] | None:
    """The kind of mistake that would explain a track's misses, and what to do about it."""
    lower, upper, actual = frames.arrays(rows, "lower", "upper", "actual").values()
    covered = outcomes.is_hit(lower, upper, actual).mean()
    ratio = misfit.scale_ratio(lower, upper, actual)
    rescaled = outcomes.is_hit(lower, upper, actual / ratio).mean()
    suspicious = _OTHER_SCALE if len(rows) >= _ENOUGH_ROWS else _OTHER_SCALE_OF_FEW
    if max(ratio, 1 / ratio) > suspicious and covered < track.level / 3 and rescaled > covered:
        return "unit", (
            f"Its actuals are about {float(f'{ratio:.2g}'):,g} times its forecasts, as if in "
            "another unit. Convert one of them, or check the column taken as actual."
        )
    if len(rows) < _ENOUGH_ROWS:
        return None
    if shift := _better_shift(catalog.owner(track).calendar, rows, actuals):
        advice, fit = shift
        if fit.covered > track.level - _SHORTFALL and _may_be_misread(catalog.owner(track), rows):
            raise OptionError(
                f"{_track_name(catalog, track)} would cover {covered:.1%} of {len(rows):,}, so "
                "nothing was loaded.",
                "{} If the times are right, as they are of a model that merely lags, add {}.",
                advice,
                Option("stamps", value="start"),
            )
        return "shift", advice
    if covered < track.level / 4:
        return "uncovered", "Check that the bounds and the actuals measure the same thing."
    return None


def _may_be_misread(series: Series, rows: pd.DataFrame) -> bool:
    """Two sources' clocks were only assumed to agree. For a day or two, weather too comes early."""
    is_declared = any("_stamps" in key for key in series.declarations)
    is_long = rows["target_time"].max() - rows["target_time"].min() > 6 * DAY
    are_apart = ACTUALS_ALONE in models_loaded(series)
    return bool(series.calendar.period.sub_daily and are_apart and is_long and not is_declared)


def _shifts(calendar: Calendar, target: Array) -> Iterator[tuple[str, Array, str]]:
    """Each shift of the targets that a mistake could cause: its name, the targets and the cure."""
    for sign, way in ((1, "later"), (-1, "earlier")):
        yield f"one period ({calendar.period}) {way}", calendar.shift(target, sign), _OTHER_STAMPS
        for hours in range(1, 15) if calendar.period.sub_daily else ():
            yield f"{hours}h {way}", target + sign * hours * HOUR, _OTHER_ZONE


def _better_shift(
    calendar: Calendar, rows: pd.DataFrame, actuals: pd.DataFrame
) -> tuple[str, misfit.ShiftedFit] | None:
    """Any forecast fits the values that it was made from. If those fit best, it merely lags."""
    has_cases = "case" in rows and "case" in actuals
    measured = actuals.set_index(["target_time", "case"] if has_cases else "target_time")["actual"]
    lower, upper, actual = frames.arrays(rows, "lower", "upper", "actual").values()
    targets, issued = (frames.values(rows, name) for name in ("target_time", "issued_at"))
    best, found = _BETTER_FIT, None
    for name, target, cure in _shifts(calendar, targets):
        key = pd.MultiIndex.from_arrays([target, rows["case"]]) if has_cases else pd.Index(target)
        shifted = frames.matched("actual", measured, measured.index.get_indexer(key))
        if pd.notna(shifted).sum() < max(_ENOUGH_ROWS, len(rows) / 2):
            continue
        fit = misfit.shifted_fit(lower, upper, actual, shifted)
        repeats_it = (target < targets).all() and fit.error < _REPEATED
        if fit.error < best and fit.covered > fit.covered_before + _SHORTFALL:
            advice = Message(
                "Against the actuals stamped {} it would cover {:.1%}. {}.", name, fit.covered, cure
            )
            lags = repeats_it or (target <= issued).mean() > 0.5
            best, found = fit.error, None if lags else (advice, fit)
    return found
