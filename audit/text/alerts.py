"""Alerts in plain words: the evidence that fired one, over one stretch of days, and its size."""

from collections.abc import Sequence

from ..stats.diagnosis import Diagnosis, missed_side
from ..stats.episodes import WHOLE
from ..stats.state_names import SHORT_STATES
from ..stats.states import RecentCoverage
from ..store.alerts import Alert
from ..store.monitors import State
from ..times import date_of
from ..units import energy_unit
from .dates import MONTHS, day_words, hour_range
from .numbers import amount, level_words
from .states import side_words, slice_words

_DATA_FAULTS = {
    "collapsed": "the band has collapsed to zero width",
    "crossed": "the lower bound is above the upper one",
    "stuck": "the actual is stuck at one value",
    "scale": "the misses are many widths away, as with a wrong unit",
}
# By the cause, and the side on which nearly all misses lie.
_CAUSES = {
    ("bias", 1): "The forecast runs too low.",
    ("bias", -1): "The forecast runs too high.",
    ("width", 1): "The upper bound is too low.",
    ("width", -1): "The lower bound is too high.",
    ("width", 0): "The band is too narrow.",
}
_NAMED_SERIES = 3


def diagnosis_words(diagnosis: Diagnosis, level: float) -> str:
    """An alert's summary."""
    evidence = _evidence_words(diagnosis, level)
    if diagnosis.cause in _DATA_FAULTS:
        return f"{evidence} It looks like a data fault: {_DATA_FAULTS[diagnosis.cause]}."
    places = [hour_range(*diagnosis.hours)] if diagnosis.hours else []
    places += [f"where {group}" for group in diagnosis.groups]
    mostly = f"mostly {' and '.join(places)}" if places else ""
    if diagnosis.above is None:
        return f"{evidence} The misses were {mostly}." if places else evidence
    misses = diagnosis.lately_misses or diagnosis.misses
    facts = [("Lately " if diagnosis.lately_misses else "") + side_words(misses, diagnosis.above)]
    if diagnosis.typical_distance is not None:
        facts.append(f"typically by {amount(diagnosis.typical_distance, diagnosis.unit)}")
    cause = _CAUSES.get((diagnosis.cause or "", missed_side(misses, diagnosis.above)), "")
    sentences = evidence, f"{', '.join(filter(None, [*facts, mostly]))}."
    spot = diagnosis.weak_spot and f"Most misses lie in a weak spot. {diagnosis.weak_spot}"
    return " ".join(filter(None, [*sentences, _total_words(diagnosis), cause, spot]))


def _total_words(diagnosis: Diagnosis) -> str:
    if not diagnosis.outside:
        return ""
    size = amount(diagnosis.outside, energy_unit(diagnosis.unit) or diagnosis.unit)
    cost = f", costing {amount(diagnosis.cost, diagnosis.currency)}" * (diagnosis.cost is not None)
    return f"That is {size} in all{cost}."


def alert_reason(coverage: RecentCoverage, alert: Alert, as_of: int, level: float) -> str:
    """Why a monitor is in alert on the day `as_of`."""
    diagnosis = Diagnosis.from_json(alert.diagnosis) if alert.diagnosis else None
    until = diagnosis.until if diagnosis else alert.last_fired_on
    if until > as_of:  # a past day: the diagnosis tells of what came after it
        return f"An alert had been open since {day_words(alert.fired_on)}."
    if alert.whole and diagnosis and until < as_of and coverage.picp >= level:
        evidence = _evidence_words(diagnosis, level)
        return f"{evidence} It is back at its level, but too briefly to be sure."
    return alert.summary


def members_words(members: Sequence[State]) -> str:
    """Whether a pool's fault is shared among its tracks, or that of a few series."""
    low = [state for state in members if state.state in SHORT_STATES]
    if not low:
        return f"None of its {len(members):,} tracks is in alert by itself."
    low.sort(key=lambda state: (-(state.size or 0), state.name))
    worst = [*dict.fromkeys(state.labels["series"] for state in low)][:_NAMED_SERIES]
    return f"Low: {len(low):,} of {len(members):,} tracks, led by {', '.join(worst)}."


def small_misses_words(slices: Sequence[str]) -> str:
    scope = "" if WHOLE in slices else f" {slice_words(slices)}"
    return f"It often misses{scope}, but by too little to page anybody."


def _evidence_words(diagnosis: Diagnosis, level: float) -> str:
    share = f"{1 - diagnosis.misses / diagnosis.rows:.1%} of {diagnosis.rows:,} covered"
    scope = f" {slice_words(diagnosis.slices)}" if diagnosis.slices else ""
    days = _days_words(diagnosis.began, diagnosis.until)
    return f"{share}{scope} {days}, against {level_words(level)}."


def _days_words(first: int, last: int) -> str:
    """Such as "from 13 to 16 January 2014"."""
    start, end = date_of(first), date_of(last)
    if start == end:
        return f"on {day_words(last)}"
    if start.year != end.year:
        return f"from {day_words(first)} to {day_words(last)}"
    month = f" {MONTHS[start.month - 1]}" if start.month != end.month else ""
    return f"from {start.day}{month} to {day_words(last)}"
