"""States and diagnoses in plain words."""

from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from functools import cache

from ..stats.diagnosis import Diagnosis, missed_side
from ..stats.rolling import FEWEST_ROWS
from ..stats.slices import ZERO_WIDTH, Slice, groups_among
from ..stats.states import RecentCoverage
from ..store.alerts import Alert
from ..times import instant_text
from .numbers import amount, level_words

_MONTHS = "January February March April May June July August September October November December"
_CAUSES = {
    "bias": "It looks like bias.",
    "width": "It looks like too little width.",
    "collapsed": "It looks like a data fault: the band has collapsed to zero width.",
    "crossed": "It looks like a data fault: the lower bound is above the upper one.",
    "stuck": "It looks like a data fault: the actual is stuck at one value.",
    "scale": "It looks like a data fault: the misses are many widths away, as with a wrong unit.",
}
_ONE_SIDED_CAUSES = {
    ("bias", 1): "It looks like bias: the forecast runs too low.",
    ("bias", -1): "It looks like bias: the forecast runs too high.",
    ("width", 1): "It looks like too little width on the upper side.",
    ("width", -1): "It looks like too little width on the lower side.",
}
_MOST_NAMED = 4
WHOLE_NUMBERS_NOTE = "The actuals are whole numbers, and counts over-cover by nature."


def pool_name(pool: str) -> str:
    return "The fleet" if pool == "fleet" else "All series"


def subject_name(labels: Mapping[str, str]) -> str:
    """Such as "North, gbm, day-ahead, 90%" or "All series, region=east, 90%"."""
    parts = [labels.get(key, "") for key in ("series", "model", "horizon")]
    if parts[2].lstrip("-").isdigit():
        parts[2] = f"horizon {parts[2]}"
    if pool := labels.get("pool"):
        parts[0] = pool_name(pool)
        parts += [f"{k}={v}" for k, v in labels.items() if pool == "group"][:1]
    if "level" in labels:
        parts.append(level_words(float(labels["level"])))
    return ", ".join(filter(None, parts))


@cache
def iso_day(day: int | None) -> str | None:
    return None if day is None else _date(day).isoformat()


def iso_time(instant: int | None) -> str | None:
    return None if instant is None else instant_text(instant)


@cache
def day_words(day: int) -> str:
    moment = _date(day)
    return f"{moment.day} {_MONTHS.split()[moment.month - 1]} {moment.year}"


def state_reason(
    coverage: RecentCoverage, level: float, floor: float, period_days: int, has_tails: bool
) -> str:
    """Why a monitor without an open alert is in its state."""
    state, rows, misses = coverage.state, coverage.rows, coverage.misses
    if not rows:
        return "No forecast with a band has been scored yet."
    if state == "thin":
        return f"Too little data: {rows - misses} of {rows} covered; it takes {FEWEST_ROWS} to say."
    if state in ("narrow", "wide"):
        return (
            f"Lastingly {'over' if state == 'wide' else 'under'} the {level_words(level)} target: "
            f"{coverage.lasting_picp:.1%} of {coverage.lasting_rows:,} covered over the last "
            f"{period_words(coverage.lasting_periods, period_days)} "
            f"(95% interval {coverage.lasting_low:.1%} to {coverage.lasting_high:.1%})."
        )
    if state == "ok":
        return _window_words(coverage, period_days)
    sentences = [_window_words(coverage, period_days, f", under the floor of {floor:.1%}")]
    if has_tails:
        sentences.append(f"{_sides(misses, coverage.above)}.")
    if coverage.as_bad == 0:
        sentences.append("No earlier stretch was this low.")
    elif coverage.as_bad > 0:
        sentences.append(f"It has been this low {coverage.as_bad:.1%} of the time.")
    return " ".join(sentences)


def alert_reason(coverage: RecentCoverage, alert: Alert, as_of: int, period_days: int) -> str:
    """Why a monitor is in alert on the day `as_of`: its newest window, and then the diagnosis."""
    words = alert.summary
    if alert.last_fired_on > as_of:  # a past day: the diagnosis tells of what came after it
        words = f"An alert had been open since {day_words(alert.fired_on)}."
    elif coverage.rows and alert.diagnosis:
        diagnosis = Diagnosis.from_json(alert.diagnosis)
        evidence = _evidence_words(diagnosis.rows, diagnosis.misses, diagnosis.until)
        if evidence == _evidence_words(coverage.rows, coverage.misses, as_of):  # not said twice
            words = diagnosis_words(diagnosis, alert.failing_slices, with_evidence=False)
    return f"{_window_words(coverage, period_days)} {words}".rstrip() if coverage.rows else words


def _window_words(coverage: RecentCoverage, period_days: int, remark: str = "") -> str:
    periods = period_words(coverage.periods, period_days)
    text = f"{coverage.picp:.1%} of {coverage.rows:,} covered over the last {periods}{remark}"
    if coverage.usual_low >= 0:
        ends = dict.fromkeys(f"{end:.1%}" for end in (coverage.usual_low, coverage.usual_high))
        text += f"; {' to '.join(ends)} is usual here"
    return f"{text}."


def diagnosis_words(
    diagnosis: Diagnosis, failing: Sequence[Slice], *, with_evidence: bool = True
) -> str:
    """An alert's summary. `failing` are all the slices of an alert on slices."""
    scope = f" {slice_words(diagnosis.slices)}" if diagnosis.slices else ""
    text = f"Coverage{scope} has been low since about {day_words(diagnosis.began)}"
    evidence = _evidence_words(diagnosis.rows, diagnosis.misses, diagnosis.until)
    text += f"{evidence}." if with_evidence else "."
    misses = diagnosis.lately_misses or diagnosis.misses
    where = [_hour_range(*diagnosis.hours)] if diagnosis.hours else []
    where += [f"where {group}" for group in diagnosis.groups]
    if diagnosis.above is not None:
        if diagnosis.lately_from is not None:
            text += f" From {day_words(diagnosis.lately_from)},"
        text += f" {_sides(misses, diagnosis.above)}"
        text += f", mostly {' and '.join(where)}." if where else "."
    elif where:
        text += f" The misses were mostly {' and '.join(where)}."
    if diagnosis.typical_distance is not None and diagnosis.largest_distance is not None:
        text += (
            f" They were typically {amount(diagnosis.typical_distance, diagnosis.unit)} outside, "
            f"and at most {amount(diagnosis.largest_distance, diagnosis.unit)}."
        )
    if diagnosis.cause:
        side = missed_side(misses, diagnosis.above or 0)
        text += f" {_ONE_SIDED_CAUSES.get((diagnosis.cause, side)) or _CAUSES[diagnosis.cause]}"
    if milder := [name for name in map(str, failing) if name not in diagnosis.slices]:
        text += f" It has also been low, by less, {slice_words(milder)}."
    return text


def _evidence_words(rows: int, misses: int, until: int) -> str:
    return f": {1 - misses / rows:.1%} of {rows:,} up to {day_words(until)}"


def slice_words(names: Sequence[str]) -> str:
    """Such as "at 17:00-20:00 and where weather=hot"."""
    hours = {hour for name in names if (hour := Slice.parse(name).hour) is not None}
    runs = []
    for first in sorted(hour for hour in hours if (hour - 1) % 24 not in hours):
        length = next(n for n in range(1, 25) if (first + n) % 24 not in hours)
        runs.append(_hour_range(first, (first + length) % 24))
    parts = [f"at {', '.join(runs) or 'every hour'}"] if hours else []
    parts += ["on zero-width rows"] * (ZERO_WIDTH in names)
    if groups := groups_among(names):
        parts.append(f"where {some_of(groups)}")
    return " and ".join(parts)


def some_of(names: Sequence[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {more:,} more" if more > 0 else "")


def members_words(tracks: int, failing: Sequence[str]) -> str:
    """Whether a pool's fault is shared, or that of a few series. `failing` has one per track."""
    if not failing:
        return f"None of its {tracks:,} tracks is in alert by itself."
    series = some_of(sorted(set(failing)))
    return f"In alert by themselves: {len(failing):,} of its {tracks:,} tracks ({series})."


def outage_words(what: str, since: int, waiting: Sequence[str], tracks: int) -> str:
    """`waiting` names the series of each track that is still overdue, of the alert's `tracks`."""
    text, series = overdue_words(what, since), some_of(sorted(set(waiting)))
    if len(waiting) < tracks:
        return f"{text} Still overdue: {len(waiting):,} of {tracks:,} tracks ({series})."
    return f"{text} This affects {tracks:,} tracks of {series}." if tracks > 1 else text


def overdue_words(what: str, since: int) -> str:
    return f"{what.capitalize()} are overdue, from {day_words(since)} on."


def _sides(misses: int, above: int) -> str:
    side, count = ("above", above) if 2 * above >= misses else ("below", misses - above)
    return f"{count:,} of {misses:,} misses were {side} the band"


def period_words(count: int, period_days: int) -> str:
    word = {1: "day", 7: "week", 31: "month"}.get(period_days, "period")
    return word if count == 1 else f"{count} {word}s"


def _date(day: int) -> date:
    return date(1970, 1, 1) + timedelta(days=day)


def _hour_range(first: int, end: int) -> str:
    return f"{first:02}:00-{end or 24:02}:00"
