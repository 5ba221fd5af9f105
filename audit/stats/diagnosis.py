"""What a stretch of misses looks like: which side, where, how far, and the likely cause."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..arrays import Array, Bools, Floats, run_starts
from . import outcomes

Cause = Literal["bias", "width", "collapsed", "crossed", "stuck", "scale"]

STUCK_ROWS = 6
ABSURD_WIDTHS = 10
ONE_SIDED = 0.8
# In widths from the band's middle. Rare spikes miss on one side too, but leave the median there.
OFF_CENTRE = 0.25
# Log likelihood ratio at which misses count as gathered in some hours or in a group.
GATHERED = 8.0

_FIRST, _LENGTH = (grid.ravel() for grid in np.mgrid[0:24, 1:13])
_SPANS = ((np.arange(24) - _FIRST[:, None]) % 24 < _LENGTH[:, None]).astype(float)


@dataclass(frozen=True)
class Diagnosis:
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


def gathered_hours(hour: Array, missed: Bools) -> tuple[int, int] | None:
    rows, misses = np.bincount(hour, minlength=24), np.bincount(hour, missed, 24)
    best = _gathered(_SPANS @ rows, _SPANS @ misses, missed, _LENGTH)
    return None if best is None else (int(_FIRST[best]), int(_FIRST[best] + _LENGTH[best]) % 24)


def gathered_group(codes: Array, missed: Bools) -> int | None:
    return _gathered(np.bincount(codes), np.bincount(codes, missed), missed)


def _gathered(rows: Array, misses: Array, missed: Bools, size: Array | int = 0) -> int | None:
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
    return int(score.argmax()) if score.max() >= GATHERED else None


def distances(lower: Array, upper: Array, actual: Array) -> Floats:
    """How far outside the band each miss fell."""
    distance = np.maximum(lower - actual, actual - upper)
    return np.asarray(distance[(distance > 0) & np.isfinite(distance)])


def likely_cause(lower: Array, upper: Array, actual: Array, alpha: float) -> Cause:
    """A data fault if most misses bear its mark; bias if the forecast as a whole is to one side.

    Bias need not be constant: in a heatwave it grows through the day, and no one shift mends it.
    """
    missed = ~outcomes.is_hit(lower, upper, actual)
    run = np.cumsum(run_starts(actual))
    with np.errstate(invalid="ignore"):
        absurd = np.maximum(lower - actual, actual - upper) > ABSURD_WIDTHS * (upper - lower)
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
