"""States and diagnoses in plain words."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta

from ..stats.diagnosis import Diagnosis, missed_side
from ..stats.rolling import FEWEST_ROWS
from ..stats.states import Standing
from .numbers import amount, level_words

# The names of slices. A group's is "key=value".
HOURS = tuple(f"hour={hour}" for hour in range(24))
ZERO_WIDTH = "zero_width"
# Empty sets miss by definition, and calibrated sets are sometimes empty. So it is no finding.
EMPTY_SETS = "set_size=0"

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
COUNTS_NOTE = "The actuals are whole numbers, and counts over-cover by nature."


@dataclass(frozen=True)
class Wording:
    """What a unit's sentences depend on, besides its figures."""

    level: float
    floor: float
    span: int
    tails: bool


def subject_name(labels: Mapping[str, str]) -> str:
    """Such as "North, gbm, day-ahead, 90%" or "All series, region=east, 90%"."""
    parts = [labels.get(key, "") for key in ("series", "model", "horizon")]
    if parts[2].lstrip("-").isdigit():
        parts[2] = f"horizon {parts[2]}"
    if pool := labels.get("pool"):
        parts[0] = "The fleet" if pool == "fleet" else "All series"
        parts += [f"{k}={v}" for k, v in labels.items() if pool == "group"][:1]
    if "level" in labels:
        parts.append(level_words(float(labels["level"])))
    return ", ".join(filter(None, parts))


def day_words(day: int) -> str:
    moment = date(1970, 1, 1) + timedelta(days=day)
    return f"{moment.day} {_MONTHS.split()[moment.month - 1]} {moment.year}"


def state_reason(now: Standing, unit: int, wording: Wording, alert: str | None) -> str:
    """Why a unit is in its state. `alert` tells of its open alert."""
    state, rows, misses = now.state[unit], int(now.rows[unit]), int(now.misses[unit])
    if not rows:
        return alert or "No forecast with a band has been scored yet."
    if state == "thin":
        return f"Too little data: {rows - misses} of {rows} covered; it takes {FEWEST_ROWS} to say."
    if state in ("narrow", "wide"):
        return _lasting(now, unit, wording)
    text = (
        f"{now.picp[unit]:.1%} of {rows:,} covered over the last "
        f"{period_words(int(now.periods[unit]), wording.span)}"
    )
    if state == "slip":
        text += f", under the floor of {wording.floor:.1%}"
    if known := now.usual_low[unit] >= 0:
        ends = dict.fromkeys(f"{end[unit]:.1%}" for end in (now.usual_low, now.usual_high))
        text += f"; {' to '.join(ends)} is usual here"
    if state != "slip":
        return f"{text}. {alert or ''}".rstrip()
    if wording.tails:
        text += f". {_sides(misses, int(now.above[unit]))}"
    if not known:
        return f"{text}."
    if not now.as_bad[unit]:
        return f"{text}. No earlier stretch was this low."
    return f"{text}. It has been this low {now.as_bad[unit]:.1%} of the time."


def _lasting(now: Standing, unit: int, wording: Wording) -> str:
    wide = now.state[unit] == "wide"
    return (
        f"Lastingly {'over' if wide else 'under'} the {level_words(wording.level)} target: "
        f"{now.lasting_picp[unit]:.1%} of {now.lasting_rows[unit]:,} covered over the last "
        f"{period_words(int(now.lasting_periods[unit]), wording.span)} "
        f"(95% interval {now.lasting_low[unit]:.1%} to {now.lasting_high[unit]:.1%})."
    )


def diagnosis_words(found: Diagnosis, slices: Sequence[str], unit: str | None) -> str:
    """`slices` are all that fail in an alert on slices."""
    scope = f" {slice_words(found.slices)}" if found.slices else ""
    evidence = evidence_words(found.rows, found.misses, found.until)
    text = f"Coverage{scope} has been low since about {day_words(found.began)}{evidence}."
    where = [_hour_range(*found.hours)] if found.hours else []
    where += [f"where {group}" for group in found.groups]
    if found.above is not None:
        text += "" if found.lately_from is None else f" From {day_words(found.lately_from)},"
        text += f" {_sides(found.lately_misses or found.misses, found.above)}"
        text += f", mostly {' and '.join(where)}." if where else "."
    elif where:
        text += f" The misses were mostly {' and '.join(where)}."
    if found.typical_distance is not None and found.largest_distance is not None:
        text += (
            f" They were typically {amount(found.typical_distance, unit)} outside, "
            f"and at most {amount(found.largest_distance, unit)}."
        )
    if found.cause:
        side = missed_side(found.lately_misses or found.misses, found.above or 0)
        text += f" {_ONE_SIDED_CAUSES.get((found.cause, side)) or _CAUSES[found.cause]}"
    if milder := [name for name in slices if name not in found.slices]:
        text += f" It has also been low, by less, {slice_words(milder)}."
    return text


def evidence_words(rows: int, misses: int, until: int) -> str:
    return f": {1 - misses / rows:.1%} of {rows:,} up to {day_words(until)}"


def slice_words(slices: Sequence[str]) -> str:
    """Such as "at 17:00-20:00 and where weather=hot"."""
    hours = {HOURS.index(name) for name in slices if name in HOURS}
    runs = []
    for first in sorted(hour for hour in hours if (hour - 1) % 24 not in hours):
        length = next(n for n in range(1, 25) if (first + n) % 24 not in hours)
        runs.append(_hour_range(first, (first + length) % 24))
    parts = [f"at {', '.join(runs) or 'every hour'}"] if hours else []
    parts += ["on zero-width rows"] * (ZERO_WIDTH in slices)
    if groups := [name for name in slices if name not in (*HOURS, ZERO_WIDTH)]:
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


def period_words(count: int, span: int) -> str:
    word = {1: "day", 7: "week", 31: "month"}.get(span, "period")
    return word if count == 1 else f"{count} {word}s"


def _hour_range(first: int, end: int) -> str:
    return f"{first:02}:00-{end or 24:02}:00"
