"""Central bands from an ensemble's members, or from a normal distribution.

The k-th lowest of m exchangeable members is the quantile k/(m+1). Other rules, numpy's default
among them, make a perfect small ensemble look too narrow.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np

from ..array_types import Floats, Ints
from ..levels import DIGITS, central_quantiles


@dataclass(frozen=True)
class Spread:
    """The bounds have a row for each level and a column for each forecast."""

    lower: Floats
    upper: Floats
    mean: Floats
    deviation: Floats


def members_needed(level: float) -> int:
    """The lowest and highest of m members hold (m − 1)/(m + 1) of the outcomes."""
    level -= 10**-DIGITS / 2  # it was rounded
    return max(2, math.ceil((1 + level) / (1 - level)))


def can_give(size: Any, level: float) -> Any:
    return size >= members_needed(level)


def of_members(members: Floats, sizes: Ints, levels: Sequence[float]) -> Spread:
    """`members` holds one ensemble after the other. A band that one cannot give is NaN."""
    quantiles = np.transpose([central_quantiles(level) for level in levels])
    bounds = np.full((2, len(levels), len(sizes)), np.nan)
    mean, deviation = np.full((2, len(sizes)), np.nan)
    starts = np.cumsum(sizes) - sizes
    for size in np.unique(sizes[sizes > 1]).tolist():
        alike = sizes == size
        # Sorted, so that the order of the members changes no digit of their mean.
        table = np.sort(members[starts[alike, None] + np.arange(size)])
        bounds[..., alike] = _at_ranks(table.T, quantiles * (size + 1))
        mean[alike], deviation[alike] = table.mean(axis=1), table.std(axis=1, ddof=1)
    bounds[:, ~np.array([can_give(sizes, level) for level in levels])] = np.nan
    return Spread(bounds[0], bounds[1], mean, deviation)


def _at_ranks(ordered: Floats, ranks: Floats) -> Floats:
    """A whole rank gives that very member, so that a count can tie with it.

    numpy's `method="weibull"` makes 90.00000000000001 of the members 1 to 99.
    """
    places = np.clip(ranks.round(DIGITS + 2), 1, len(ordered)) - 1
    below, above = ordered[np.floor(places).astype(int)], ordered[np.ceil(places).astype(int)]
    return np.asarray(below + (places % 1)[..., None] * (above - below))


def of_normal(mean: Floats, deviation: Floats, levels: Sequence[float]) -> Spread:
    half_widths = np.outer([NormalDist().inv_cdf((1 + level) / 2) for level in levels], deviation)
    return Spread(mean - half_widths, mean + half_widths, mean, deviation)
