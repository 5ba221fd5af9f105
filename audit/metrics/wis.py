"""Each forecast's weighted interval score, on all its quantiles or on those that models share."""

import math
from collections.abc import Sequence

import pandas as pd

from .. import frames
from ..array_types import Bools, Ints, Vector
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
    forecast = frames.group_numbers([numbered, model, frames.values(rows, "issued_at")])[0]
    numbers = {"model": model, "target": numbered, "forecast": forecast}
    return frames.assign(rows, {"low": low, "high": high, **numbers})


def models_among(model: Vector, group: Vector) -> Ints:
    """For each row, how many models its group has. Groups are numbered from 0 on."""
    pairs = frames.sum_columns({"group": group, "model": model}, ["group", "model"], [])
    models: pd.Series = pd.Series(pairs["group"]).value_counts(sort=False)
    return models.to_numpy()[group]


def models_per_target(rows: pd.DataFrame) -> Ints:
    return models_among(rows["model"], rows["target"])


def shared_sides(rows: pd.DataFrame, models: Ints | int | None) -> Bools:
    """For each row's two sides, whether so many models, if given, have that quantile there."""
    quantiles = rows[["low", "high"]].to_numpy()
    shared = pd.concat([rows["low"] > 0, rows["high"] < 1], axis=1).to_numpy(copy=True)
    place = shared.nonzero()[0]
    quantile = pd.factorize(quantiles[shared].round(_DIGITS))[0]
    track, forecast = (rows[name].to_numpy()[place] for name in ("track", "forecast"))
    # One quantile may be a band's bound and a one-sided bound too. It counts once.
    given, example = frames.group_numbers([forecast, quantile])
    counts = track == track[example][given]
    if models is not None:
        target, model = (rows[name].to_numpy()[place] for name in ("target", "model"))
        givers = models_among(model, frames.group_numbers([target, quantile])[0])
        counts &= givers == (models if isinstance(models, int) else models[place])
    shared[shared] = counts
    return shared


def on_sides(rows: pd.DataFrame, kept: Bools) -> pd.DataFrame:
    """The rows with only these sides scored, and without those that have none."""
    sides = {"low": rows["low"].where(kept[:, 0], 0), "high": rows["high"].where(kept[:, 1], 1)}
    return frames.keep(frames.assign(rows, sides), kept[:, 0] | kept[:, 1])


def on_common_ground(rows: pd.DataFrame) -> pd.DataFrame:
    """Only the quantiles that all of a target's models gave."""
    return on_sides(rows, shared_sides(rows, models_per_target(rows)))


def forecast_scores(rows: pd.DataFrame, also: Sequence[str] = ()) -> pd.DataFrame:
    """One row per forecast with its TOTALS, from rows `with_quantiles`.

    From the cells of summed_days.py, one row for all the forecasts of a day.
    """
    low, high, actual = (rows[name].to_numpy() for name in ("low", "high", "actual"))
    losses = quantile_losses(*scoring.audited_bounds(rows), actual, low, high)
    forecast, example = frames.group_numbers([rows["forecast"]])
    forecasts = frames.only(rows, *CELL_KEY, "forecasts", *also).take(example)
    count, n = (rows["count"], forecasts.pop("forecasts").to_numpy()) if "count" in rows else (1, 1)
    of_rows = dict(zip(PARTS, losses, strict=True))
    of_rows |= {"quantiles": ((low > 0) * 1.0 + (high < 1)) * count}
    sums = frames.sum_by(of_rows | {"forecast": forecast}, ["forecast"], list(of_rows))
    quantiles = sums["quantiles"]
    parts = sums[list(PARTS)].div(quantiles / n, axis=0)
    scored = outcomes.is_scored(forecasts["outcome"].to_numpy())
    finite = scored & (parts.abs() < math.inf).all(axis=1).to_numpy()
    totals: dict[str, Vector] = {name: parts[name].where(finite, 0) for name in PARTS}
    totals |= {"n": scored * n, "pending": ~scored * n, "unbounded": (scored & ~finite) * n}
    return frames.assign(
        forecasts.reset_index(drop=True), totals | {"quantiles": quantiles * finite}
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
