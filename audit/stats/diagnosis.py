"""What a stretch of misses looks like: which side, where, how far, and the likely cause."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd

from ..array_types import Array, Bools, Ints
from ..times import day_number, day_text
from . import outcomes
from .likelihood import log_ratio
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

MOST_CARRIERS = 20
FEWEST_RECENT_MISSES = 20

_DAYS = ("began", "until", "lately_from")
# Every run of 1 to 12 hours, as a row of 24 flags.
_FIRST, _LENGTH = (grid.ravel() for grid in np.mgrid[0:24, 1:13])
_HOUR_RUNS = ((np.arange(24) - _FIRST[:, None]) % 24 < _LENGTH[:, None]).astype(float)


@dataclass
class Diagnosis:
    """The rows from a fault's onset to its latest bad period. The fields' names are stored."""

    began: int
    until: int
    rows: int
    misses: int
    # A fault may change as it lasts. If given, the rest is of the misses from this day on.
    lately_from: int | None = None
    lately_misses: int | None = None
    # What does not apply, as tails and distances for prediction sets, is None.
    above: int | None = None
    hours: list[int] | None = None  # first, and last + 1
    groups: list[str] = field(default_factory=list)
    slices: list[str] = field(default_factory=list)  # if given, every figure is of these alone
    typical_distance: float | None = None
    largest_distance: float | None = None
    outside: float | None = None  # the sum of the distances; for a rate, over time
    cost: float | None = None  # of those misses, without the band's own
    currency: str | None = None
    cause: Cause | None = None
    unit: str | None = None  # of the distances
    weak_spot: str | None = None  # the one that holds most misses, in words; "" if none does
    carried_by: list[int] = field(default_factory=list)  # of a pool: the few tracks, if any, by id

    def to_json(self) -> dict[str, Any]:
        """As an alert keeps it and a webhook sends it."""
        fields = vars(self)
        days = {k: str(day_text(np.asarray(fields[k]))) for k in _DAYS if fields[k] is not None}
        return fields | days

    @staticmethod
    def from_json(stored: Mapping[str, Any]) -> "Diagnosis":
        return Diagnosis(**{**stored, **{k: day_number(stored[k]) for k in _DAYS if stored.get(k)}})

    def describe_misses(self, rows: Array, alpha: float) -> None:
        """Fill in the side, the distances and the cause."""
        band = (rows["lower"], rows["upper"], rows["actual"])
        self.above = _above(rows)
        self.cause = likely_cause(*band, alpha)
        outside = distance_outside(*band)
        if len(outside := outside[(outside > 0) & np.isfinite(outside)]):
            self.typical_distance = float(np.median(outside))
            self.largest_distance = float(outside.max())
            self.outside, cost = float(rows["outside"].sum()), float(rows["cost"].sum())
            self.cost = cost if np.isfinite(cost) else None


def fault_rows(
    rows: pd.DataFrame, lower: Array, upper: Array, groups: Mapping[str, pd.Categorical]
) -> Array:
    """Scored rows as a structured array, which is cheap to cut for each of a fleet's faults.

    The field "weather=" holds the code of the row's value in `groups["weather"]`.
    """
    codes = {f"{key}=": values.codes.astype(np.int64) for key, values in groups.items()}
    columns = ["day", "hour", "outcome", "actual", "outside", "cost"]
    table = rows.reindex(columns=columns).assign(lower=lower, upper=upper, **codes)
    return np.asarray(table.assign(missed=outcomes.is_miss(rows["outcome"])).to_records(False))


def worst_slices(
    rows: Array, groups: Mapping[str, pd.Categorical], names: Sequence[str], alpha: float
) -> tuple[list[str], Array]:
    """The slices that fail badly, and their rows. A large one that fails mildly would hide them."""
    active, members = outcomes.is_active(rows["outcome"]), {}
    for name in names:
        key, value = part = Slice.parse(name)
        if value is None:  # the zero-width rows
            members[name] = ~active
        elif part.hour is not None:
            members[name] = active & (rows["hour"] == part.hour)
        elif key in groups and value in groups[key].categories:
            members[name] = active & (rows[f"{key}="] == groups[key].categories.get_loc(value))
    rates = {name: rows["missed"][mask].mean() for name, mask in members.items() if mask.any()}
    largest = max(rates.values()) - alpha
    worst = [name for name, rate in rates.items() if rate - alpha >= min(largest, largest * MILD)]
    return worst, rows[np.any([members[name] for name in worst], axis=0)]


def since_onset(rows: Array, fired_on: int, alpha: float) -> Array:
    lead_up = rows[rows["day"] <= max(fired_on, rows["day"][0])]
    days, period = np.unique(lead_up["day"], return_inverse=True)
    began = days[onset(np.bincount(period), np.bincount(period, lead_up["missed"]), alpha)]
    return np.asarray(rows[rows["day"] >= began])


def changed_lately(rows: Array, window_days: int, alpha: float) -> Array | None:
    """The newest rows of a lasting fault, if their misses have another side or cause than all.

    A band that is too narrow has one-sided weeks by chance, so these are the newest quarter. One
    window counts only if it looks like a data fault, or has most of that quarter's distance.
    """

    def pattern(part: Array) -> tuple[Cause, int]:
        side = missed_side(int(part["missed"].sum()), _above(part))
        return likely_cause(part["lower"], part["upper"], part["actual"], alpha), side

    def distance(part: Array) -> float:
        outside = distance_outside(part["lower"], part["upper"], part["actual"])
        return float(outside[(outside > 0) & np.isfinite(outside)].sum())

    age = rows["day"][-1] - rows["day"]
    window, lately = rows[age < window_days], rows[age < max(window_days, age[0] / 4)]
    if window["missed"].sum() >= FEWEST_RECENT_MISSES and (
        pattern(window)[0] not in ("bias", "width") or 2 * distance(window) > distance(lately)
    ):
        lately = window
    has_lasted = age[0] >= 2 * window_days and lately["missed"].sum() >= FEWEST_RECENT_MISSES
    return lately if has_lasted and pattern(lately) != pattern(rows) else None


def _above(rows: Array) -> int:
    return int(((rows["outcome"] & outcomes.SIDE) == outcomes.ABOVE).sum())


def carriers(rows: Array, misses: Array, alpha: float, floor: float) -> Ints:
    """The positions of the few tracks that carry a pool's fault, or none if it is widely shared.

    They are its worst, until they have over half of its excess and the rest reach the floor.
    """
    excess = misses - alpha * rows
    order = np.argsort(-excess, kind="stable")[:MOST_CARRIERS]
    rest_rows, rest_misses = (counts.sum() - counts[order].cumsum() for counts in (rows, misses))
    enough = (rest_misses <= (1 - floor) * rest_rows) & (2 * excess[order].cumsum() > excess.sum())
    return order[: (enough.argmax() + 1) * enough.any()]


def concentrated_hours(rows: Array) -> list[int] | None:
    """The run of up to 12 hours in which the misses concentrate, if there is one."""
    counts, misses = (np.bincount(rows["hour"], weights, 24) for weights in (None, rows["missed"]))
    best = _concentrated(_HOUR_RUNS @ counts, _HOUR_RUNS @ misses, rows["missed"], _LENGTH)
    return None if best is None else [int(_FIRST[best]), int(_FIRST[best] + _LENGTH[best]) % 24]


def concentrated_groups(rows: Array, groups: Mapping[str, pd.Categorical]) -> list[str]:
    """Of each group, the slice in which the misses concentrate, if there is one."""
    names, missed = [], rows["missed"]
    for key, values in groups.items():
        codes = rows[f"{key}="] + 1  # 0 is for the rows without a value
        if best := _concentrated(np.bincount(codes), np.bincount(codes, missed), missed):
            names.append(str(Slice(key, values.categories[best - 1])))
    return names


def _concentrated(rows: Array, misses: Array, missed: Bools, size: Array | int = 0) -> int | None:
    """The smallest candidate subset that holds most misses, at twice the rate of the other rows."""
    overall = missed.mean()
    other_rows, other_misses = len(missed) - rows, missed.sum() - misses
    ratio = log_ratio(rows, misses, overall) + log_ratio(other_rows, other_misses, overall)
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
