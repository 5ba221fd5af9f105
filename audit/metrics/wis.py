"""Each forecast's weighted interval score, on all its quantiles or on those that models share."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from .. import frames
from ..array_types import Bools, Ints
from ..stats import outcomes
from ..stats.scores import quantile_losses
from ..store.catalog import QUANTILE, Catalog
from ..store.rollups import CELL_KEY
from . import scoring
from .aggregate import has_one_unit, share
from .keys import KeyEncoder

PARTS = ("wis_width", "wis_over", "wis_under")
TOTALS = ("n", *PARTS, "quantiles", "pending", "unbounded")
_DIGITS = 8  # to which two quantiles must agree


def key_codes(catalog: Catalog, rows: pd.DataFrame, *keys: str) -> list[pd.Series]:
    """The rows' values of some of their tracks' keys, their target and their case."""
    encoder = KeyEncoder(catalog, keys)
    codes = frames.only(encoder.encode(rows), *encoder.columns, "target_time", "case")
    return [column for _, column in codes.items()]


def with_quantiles(catalog: Catalog, rows: pd.DataFrame) -> pd.DataFrame:
    """Add the quantiles `low` and `high`, and numbers for the `model`, `target` and `forecast`.

    A forecast's levels and lone quantiles are separate rows. A side at 0 or 1 is not scored.
    """
    # A lone quantile is scored as the upper bound of a one-sided interval. The quantile 1 would
    # be an open side there, so it is scored as the lower bound.
    low = catalog.per_track(
        rows["track"], lambda t: t.level // 1 if t.kind == QUANTILE else t.lower_quantile, float
    )
    high = catalog.per_track(rows["track"], lambda track: track.upper_quantile, float)
    model, *target = key_codes(catalog, rows, "model", "series", "horizon")
    numbered = pd.Series(frames.group_numbers(target)[0], rows.index)
    forecast = frames.group_numbers([numbered, model, rows["issued_at"]])[0]
    numbers = {"model": model, "target": numbered, "forecast": forecast}
    return frames.assign(rows, {"low": low, "high": high, **numbers})


def models_per_target(rows: pd.DataFrame) -> Ints:
    return rows.groupby("target")["model"].transform("nunique").to_numpy(np.int64)


def shared_sides(rows: pd.DataFrame, models: Ints | int | None) -> Bools:
    """For each row's two sides, whether so many models, if given, have that quantile there."""
    quantiles = rows[["low", "high"]].to_numpy()
    place, side = np.nonzero(np.column_stack([quantiles[:, 0] > 0, quantiles[:, 1] < 1]))
    given = rows[["target", "model", "forecast"]].take(place).reset_index(drop=True)
    given["quantile"] = quantiles[place, side].round(_DIGITS)
    # One quantile may be a band's bound and a one-sided bound too. It counts once.
    counts = ~given.duplicated(["forecast", "quantile"])
    if models is not None:
        givers = given.groupby(["target", "quantile"], sort=False)["model"].transform("nunique")
        counts &= givers == np.broadcast_to(models, len(rows))[place]
    shared = np.zeros(quantiles.shape, bool)
    shared[place, side] = counts
    return shared


def on_sides(rows: pd.DataFrame, kept: Bools) -> pd.DataFrame:
    """The rows with only these sides scored, and without those that have none."""
    sides = {"low": rows["low"].where(kept[:, 0], 0), "high": rows["high"].where(kept[:, 1], 1)}
    return frames.keep(frames.assign(rows, sides), kept.any(axis=1))


def on_common_ground(rows: pd.DataFrame) -> pd.DataFrame:
    """Only the quantiles that all of a target's models gave."""
    return on_sides(rows, shared_sides(rows, models_per_target(rows)))


def forecast_scores(rows: pd.DataFrame, also: Sequence[str] = ()) -> pd.DataFrame:
    """One row per forecast with its TOTALS, from rows `with_quantiles`."""
    low, high, actual = (rows[name].to_numpy() for name in ("low", "high", "actual"))
    losses = quantile_losses(*scoring.audited_bounds(rows), actual, low, high)
    parts = pd.DataFrame(dict(zip(PARTS, losses, strict=True)), copy=False)
    parts["quantiles"] = (low > 0) * 1.0 + (high < 1)
    by_forecast = parts.groupby(rows["forecast"].to_numpy(), sort=False)
    sums = by_forecast.sum(skipna=False).reset_index(drop=True)
    forecasts = frames.keep(frames.only(rows, *CELL_KEY, *also), by_forecast.cumcount() == 0)
    means = sums[list(PARTS)].div(sums["quantiles"], axis=0)
    scored = outcomes.is_scored(forecasts["outcome"])
    finite = scored & np.isfinite(means.to_numpy()).all(axis=1)
    return forecasts.assign(
        **{name: means[name].where(finite, 0) for name in PARTS},
        n=scored * 1,
        pending=~scored * 1,
        unbounded=(scored & ~finite) * 1,
        quantiles=sums["quantiles"] * finite,
    )


def mean_scores(
    totals: pd.DataFrame, keys: Sequence[str], also: Sequence[str], *, common: bool
) -> pd.DataFrame:
    """From TOTALS by keys and `unit_code`: the keys, `n`, `wis`, its parts, and the sums `also`."""
    table = frames.sum_by(totals, keys, [*TOTALS, *also])
    measured = table["n"] - table["unbounded"]
    if common:  # a mean over the finite bands alone would be on other targets than its rivals'
        measured = measured.where(table["unbounded"] == 0, 0)
    parts = {name: share(table[name], measured * has_one_unit(totals, keys)) for name in PARTS}
    table = table.assign(
        **parts, wis=sum(parts.values()), quantiles=share(table["quantiles"], measured)
    )
    return table[[*keys, "n", "wis", *TOTALS[1:], *also]]
