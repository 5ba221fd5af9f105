"""Signs that actuals do not belong with their bands: another scale, a shift, or a placeholder."""

from typing import NamedTuple

import numpy as np

from ..array_types import Array, Floats, Ints
from .outcomes import is_hit


class ShiftedFit(NamedTuple):
    """How some bands fit other actuals than their own."""

    error: float  # from the bands' centres, as a share of that of their own actuals
    covered: float
    covered_before: float


class Peaks(NamedTuple):
    """For each series, of its values by size."""

    first: Ints  # the place of the largest
    repeats: Ints  # how many are as large
    others: Ints  # how many are not
    largest: Floats
    runner_up: Floats  # NaN without others


def centres(lower: Floats, upper: Floats) -> Floats:
    """Of a one-sided band, its one bound."""
    ends = np.where(np.isinf(lower), upper, lower), np.where(np.isinf(upper), lower, upper)
    return np.asarray((ends[0] + ends[1]) / 2)


def scale_ratio(lower: Floats, upper: Floats, actual: Floats) -> float:
    """How many times as large as the bands' centres the actuals are, by their medians."""
    sizes = np.median(abs(actual)), np.median(abs(centres(lower, upper)))
    return float(sizes[0] / sizes[1]) if min(sizes) > 0 else 1.0


def shifted_fit(lower: Floats, upper: Floats, actual: Floats, shifted: Floats) -> ShiftedFit:
    """Over the bands that have a `shifted` actual."""
    lower, upper, actual, shifted = np.array([lower, upper, actual, shifted])[:, ~np.isnan(shifted)]
    both = np.array([shifted, actual])
    error, error_before = abs(both - centres(lower, upper)).mean(axis=1)
    covered = is_hit(lower, upper, both).mean(axis=1)
    return ShiftedFit(error / error_before if error_before else np.inf, *covered)


def peaks(starts: Array, values: Floats) -> Peaks:
    """`starts` marks the first value of each series."""
    starts, size = np.flatnonzero(starts), abs(values)
    lengths, largest = np.diff(starts, append=len(size)), np.maximum.reduceat(size, starts)
    places = np.flatnonzero(size == largest.repeat(lengths))
    firsts = places.searchsorted(starts)
    size[places], repeats = np.nan, np.diff(firsts, append=len(places))
    runner_up = np.fmax.reduceat(size, starts)
    return Peaks(places[firsts], repeats, lengths - repeats, largest, runner_up)
