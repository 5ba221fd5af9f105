"""What a stretch of misses looks like: which side, where, how far, and the likely cause."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from ..array_types import Array, Bools
from ..times import day_number, day_text
from . import outcomes
from .rolling import onset
from .scores import distance_outside
from .slices import Slice

Cause = Literal["bias", "width", "collapsed", "crossed", "stuck", "scale"]

STUCK_ROWS = 6
ABSURD_WIDTHS = 10
ONE_SIDED = 0.8
# In widths from the band's middle. Rare spikes miss on one side too, but leave the median there.
OFF_CENTRE = 0.25
# Log likelihood ratio at which misses count as concentrated in some hours or in a group.
CONCENTRATED = 8.0
# A slice fails mildly if its excess of misses is under this share of the worst slice's.
MILD = 0.25
FEWEST_RECENT_MISSES = 20

_DAYS = ("began", "until", "lately_from")
# Every run of 1 to 12 hours, as a row of 24 flags.
_FIRST, _LENGTH = (grid.ravel() for grid in np.mgrid[0:24, 1:13])
_HOUR_RUNS = ((np.arange(24) - _FIRST[:, None]) % 24 < _LENGTH[:, None]).astype(float)


@dataclass(frozen=True)
class Diagnosis:
    """The rows from a fault's onset to its latest firing. The fields' names are stored."""

    began: int
    until: int
    rows: int
    misses: int
    # A fault may change as it lasts. If given, the rest is of the misses from this day on.
    lately_from: int | None = None
    lately_misses: int | None = None
    # What does not apply, as tails and distances for prediction sets, is None.
    above: int | None = None
    hours: tuple[int, int] | None = None  # first, and last + 1
    groups: tuple[str, ...] = ()
    slices: tuple[str, ...] = ()  # if given, every figure is of these slices alone
    typical_distance: float | None = None
    largest_distance: float | None = None
    cause: Cause | None = None
    unit: str | None = None  # of the distances

    def to_json(self) -> dict[str, Any]:
        """As an alert keeps it and a webhook sends it."""
        fields = vars(self)
        days = {k: str(day_text(np.asarray(fields[k]))) for k in _DAYS if fields[k] is not None}
        return fields | days | {k: list(v) for k, v in fields.items() if isinstance(v, tuple)}

    @staticmethod
    def from_json(stored: Mapping[str, Any]) -> "Diagnosis":
        fields: dict[str, Any] = {
            k: tuple(v) if isinstance(v, list) else v for k, v in stored.items()
        }
        fields |= {k: day_number(stored[k]) for k in _DAYS if stored.get(k)}
        return Diagnosis(**fields)


def fault_rows(
    rows: pd.DataFrame, lower: Array, upper: Array, groups: Mapping[str, pd.Categorical]
) -> tuple[Array, dict[str, list[str]]]:
    """Scored rows as a structured array, which is cheap to cut for each of a fleet's faults.

    The field "weather=" holds 0 for no value, or else 1 + a position in the values of `weather`,
    which are returned too.
    """
    codes = {f"{key}=": values.codes.astype(np.int64) + 1 for key, values in groups.items()}
    table = rows[["day", "hour", "outcome", "actual"]].assign(lower=lower, upper=upper, **codes)
    values = {key: list(values.categories) for key, values in groups.items()}
    return np.asarray(table.to_records(index=False)), values


def diagnose_rows(
    rows: Array,
    groups: Mapping[str, Sequence[str]],
    slices: Sequence[Slice],
    *,
    whole: bool,
    fired_on: int,
    until: int,
    alpha: float,
    recent_days: int | None,
    hourly: bool,
    has_tails: bool,
) -> Diagnosis:
    """Describe one fault of a `whole` track or of its `slices`, from `fault_rows` in order of time.

    If a whole track's fault has lasted twice `recent_days`, its misses in those are described.
    """
    worst: list[Slice] = []
    # An alert that a person resolved may be reopened by zero-width rows alone.
    if whole and (active := outcomes.is_active(rows["outcome"])).any():
        rows = rows[active]
    else:
        worst, rows = _worst_slices(rows, groups, slices, alpha)
        rows = _since_onset(rows, fired_on, alpha)
    missed, began = outcomes.is_miss(rows["outcome"]), int(rows["day"][0])
    result = Diagnosis(began, until, len(rows), int(missed.sum()), slices=tuple(map(str, worst)))
    if whole and recent_days and until - began >= 2 * recent_days:
        recent = rows["day"] > until - recent_days
        if missed[recent].sum() >= FEWEST_RECENT_MISSES:
            rows, missed = rows[recent], missed[recent]
            result = replace(
                result, lately_from=int(rows["day"][0]), lately_misses=int(missed.sum())
            )
    if whole:
        codes = {key: _concentrated_group(rows[f"{key}="], missed) for key in groups}
        result = replace(
            result,
            hours=_concentrated_hours(rows["hour"], missed) if hourly else None,
            groups=tuple(str(Slice(k, groups[k][code - 1])) for k, code in codes.items() if code),
        )
    if not has_tails:
        return result
    band = (rows["lower"], rows["upper"], rows["actual"])
    outside = distance_outside(*band)
    outside = outside[(outside > 0) & np.isfinite(outside)]
    return replace(
        result,
        above=int(((rows["outcome"] & outcomes.SIDE) == outcomes.ABOVE).sum()),
        typical_distance=float(np.median(outside)) if len(outside) else None,
        largest_distance=float(outside.max()) if len(outside) else None,
        cause=likely_cause(*band, alpha),
    )


def _worst_slices(
    rows: Array, groups: Mapping[str, Sequence[str]], slices: Sequence[Slice], alpha: float
) -> tuple[list[Slice], Array]:
    """The slices that fail badly, and their rows. A large one that fails mildly would hide them."""
    active, missed = outcomes.is_active(rows["outcome"]), outcomes.is_miss(rows["outcome"])
    members = {}
    for part in slices:
        if part.value is None:  # the zero-width rows
            members[part] = ~active
        elif part.hour is not None:
            members[part] = active & (rows["hour"] == part.hour)
        elif part.value in groups.get(part.key, ()):
            members[part] = active & (
                rows[f"{part.key}="] == 1 + groups[part.key].index(part.value)
            )
    excess = {part: missed[mask].mean() - alpha for part, mask in members.items() if mask.any()}
    largest = max(excess.values())
    worst = [part for part in excess if excess[part] >= min(largest, largest * MILD)]
    return worst, rows[np.any([members[part] for part in worst], axis=0)]


def _since_onset(rows: Array, fired_on: int, alpha: float) -> Array:
    lead_up = rows[rows["day"] <= max(fired_on, rows["day"][0])]
    days, period = np.unique(lead_up["day"], return_inverse=True)
    misses = np.bincount(period, outcomes.is_miss(lead_up["outcome"]))
    return np.asarray(rows[rows["day"] >= days[onset(np.bincount(period), misses, alpha)]])


def _concentrated_hours(hour: Array, missed: Bools) -> tuple[int, int] | None:
    """The run of up to 12 hours in which the misses concentrate, if there is one."""
    rows, misses = np.bincount(hour, minlength=24), np.bincount(hour, missed, 24)
    best = _concentrated(_HOUR_RUNS @ rows, _HOUR_RUNS @ misses, missed, _LENGTH)
    return None if best is None else (int(_FIRST[best]), int(_FIRST[best] + _LENGTH[best]) % 24)


def _concentrated_group(codes: Array, missed: Bools) -> int | None:
    """The code of the group's value in which the misses concentrate, if there is one."""
    return _concentrated(np.bincount(codes), np.bincount(codes, missed), missed)


def _concentrated(rows: Array, misses: Array, missed: Bools, size: Array | int = 0) -> int | None:
    """The smallest candidate subset that holds most misses, at twice the rate of the other rows."""
    from scipy.special import rel_entr

    overall = missed.mean()
    other_rows, other_misses = len(missed) - rows, missed.sum() - misses
    ratio = sum(
        rel_entr(m, n * overall) + rel_entr(n - m, n * (1 - overall))
        for n, m in ((rows, misses), (other_rows, other_misses))
    )
    fits = (misses > other_misses) & (misses * other_rows > 2 * other_misses * rows)
    score = np.where(fits, ratio - 1e-6 * size, 0)
    return int(score.argmax()) if score.max() >= CONCENTRATED else None


def likely_cause(lower: Array, upper: Array, actual: Array, alpha: float) -> Cause:
    """A data fault if most misses bear its mark; bias if the forecast as a whole is to one side.

    Bias need not be constant: in a heatwave it grows through the day, and no one shift mends it.
    """
    missed = ~outcomes.is_hit(lower, upper, actual)
    run = np.cumsum(np.append(True, actual[1:] != actual[:-1]))  # numbers runs of equal actuals
    with np.errstate(invalid="ignore"):
        absurd = distance_outside(lower, upper, actual) > ABSURD_WIDTHS * (upper - lower)
        error = actual - (lower + upper) / 2
    marks: dict[Cause, Bools] = {
        "collapsed": lower == upper,
        "crossed": lower > upper,
        "stuck": np.bincount(run)[run] >= STUCK_ROWS,
        "scale": absurd,
    }
    for cause, mark in marks.items():
        if 2 * (mark & missed).sum() > missed.sum():
            return cause
    above = (actual > upper) & (actual >= lower)
    side, bounded = missed_side(int(missed.sum()), int(above.sum())), np.isfinite(error)
    if not side or not bounded.any():
        return "width"
    shift = np.median(error[bounded])
    moved = ~outcomes.is_hit(lower, upper, actual - shift)
    mended = moved.mean() - alpha < (missed.mean() - alpha) / 2
    off_centre = side * shift > OFF_CENTRE * np.median((upper - lower)[bounded])
    return "bias" if mended or off_centre else "width"


def missed_side(misses: int, above: int) -> int:
    """1 if nearly all misses are above the band, -1 if below, else 0."""
    return (above >= ONE_SIDED * misses) - (misses - above >= ONE_SIDED * misses)
