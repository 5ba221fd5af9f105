"""Keeping the bands of one forecast inside each other, once some of them have been corrected."""

import numpy as np
import pandas as pd

from ..array_types import Bools, Floats, Ints


def nest_served(
    forecast: Ints,
    quantiles: Floats,
    raw: Floats,
    bounds: Floats,
    *,
    has_rule: Bools,
    counts: Bools,
) -> tuple[Floats, Ints]:
    """`bounds` with each forecast's levels nested, and whole where its rule is one for `counts`.

    Also gives each row the position of the row whose rule decided its bounds, or -1.
    A forecast none of whose levels has a rule stays as it is, and so does a set, which has no
    quantiles.
    """
    is_band, decided_by = ~np.isnan(quantiles[0]), np.full(len(forecast), -1)
    decided_by[forecast[has_rule & is_band]] = np.flatnonzero(has_rule & is_band)
    decided_by = np.where(is_band, decided_by[forecast], -1)
    at, bounds = np.flatnonzero(decided_by >= 0), bounds.copy()
    corrected, whole = (bounds != raw).any(axis=0), at[counts[decided_by[at]]]
    bounds[:, whole] = whole_numbers(bounds[:, whole])
    bounds[:, at] = nest(forecast[at], quantiles[:, at], bounds[:, at], corrected[at])
    moved = np.where((bounds != raw).any(axis=0), decided_by, -1)
    return bounds, np.where(has_rule, np.arange(len(forecast)), moved)


def nest(forecast: Ints, quantiles: Floats, bounds: Floats, corrected: Bools) -> Floats:
    """`quantiles` and `bounds` have a row of lower and a row of upper ends, one column per band.

    A forecast's corrected bounds are sorted among themselves, which never raises their pinball
    loss (Chernozhukov, Fernández-Val and Galichon 2010). Its other bounds give way to them, since
    sorting those in too would take back part of what was approved.
    """
    forecast, corrected = np.tile(forecast, 2), np.tile(corrected, 2)
    quantile, value = quantiles.ravel(), bounds.flatten()
    by_quantile = np.lexsort((value, quantile, corrected, forecast))
    value[by_quantile] = value[np.lexsort((value, corrected, forecast))]
    order = np.lexsort((value, quantile, forecast))
    fixed = pd.Series(np.where(corrected, value, np.nan)[order]).groupby(forecast[order])
    value[order] = np.fmin(np.fmax(value[order], fixed.ffill()), fixed.bfill())
    return value.reshape(bounds.shape)


def whole_numbers(bounds: Floats) -> Floats:
    """The narrowest bounds that hold the same counts, or the nearest count if they hold none."""
    lower, upper = np.ceil(bounds[0]), np.floor(bounds[1])
    holds_none = lower > upper
    lower[holds_none] = upper[holds_none] = bounds[:, holds_none].mean(axis=0).round()
    return np.array([lower + 0.0, upper + 0.0])  # which turns -0.0 into 0.0
