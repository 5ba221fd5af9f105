"""Each model against a baseline, on the targets and quantiles that the two share."""

from collections.abc import Iterable, Sequence
from functools import partial

import pandas as pd
import sqlalchemy as sa

from .. import frames
from ..array_types import Bools
from ..stats import outcomes
from ..stats.differences import margins
from ..store.catalog import Catalog
from . import summed_days, wis
from .aggregate import share
from .comparison import baseline_name, compared_rows, no_rows, tracks_with_quantiles, unit_codes
from .keys import KeyEncoder, parse_keys
from .scoring import Viewpoint
from .selection import Selection

BETTER, WORSE, UNCLEAR = "better", "worse", "unclear"
_PAIRED = ("against", "gap", "paired")
_ROUNDING = 1e-9  # equal scores differ by this share at most, having been added in another order


def compare_against(
    connection: sa.Connection,
    catalog: Catalog,
    by: Sequence[str],
    selection: Selection,
    viewpoint: Viewpoint,
    model: str,
    *,
    common: bool,
) -> pd.DataFrame:
    """`against_table` of the stored rows."""
    by = parse_keys([*by, "model"], ())
    tracks = tracks_with_quantiles(catalog, by, selection)
    baseline = baseline_name(catalog, tracks, model)
    summed = partial(summed_days.scan, across_models=True, by_day=True)
    batches = compared_rows(
        connection, catalog, tracks, by, selection, viewpoint, common=common, summed=summed
    )
    return against_table(catalog, batches, by, baseline, common=common)


def against_table(
    catalog: Catalog,
    batches: Iterable[pd.DataFrame],
    by: Sequence[str],
    against: str,
    *,
    common: bool = False,
) -> pd.DataFrame:
    """`compare --against`, from batches of scored rows in which a target's models are together.

    `by` includes the model. `common` also drops the quantiles that a third model lacks.
    """
    encoder, units = KeyEncoder(catalog, by), dict[str | None, int]()
    keys = encoder.columns

    def daily(rows: pd.DataFrame) -> pd.DataFrame:
        rows = wis.with_quantiles(catalog, frames.keep(rows, rows["outcome"] < outcomes.LATE))
        forecasts = _paired(catalog, wis.on_common_ground(rows) if common else rows, against)
        forecasts = encoder.encode(forecasts).assign(
            unit_code=unit_codes(catalog, forecasts, units)
        )
        days = frames.sum_by(forecasts, [*keys, "unit_code", "day"], [*wis.TOTALS, *_PAIRED])
        return days.assign(
            gap=days["gap"].mask(days["gap"].abs() <= _ROUNDING * days["against"], 0)
        )

    totals = frames.concat([*map(daily, batches)] or [daily(no_rows())])
    table = wis.mean_scores(totals, keys, _PAIRED, common=True)
    days = frames.sum_by(totals, [*keys, "day"], ["paired", "gap"])
    days = frames.keep(days, days["paired"] > 0).assign(days=1)
    cells = frames.sum_by(days, keys, ["days"])
    cells["margin"] = margins(*(c.to_numpy() for c in (cells["days"], days["paired"], days["gap"])))
    table = encoder.decode(_concluded(frames.left_join(table, cells, keys)))
    return table.assign(verdict=table["verdict"].mask(table["model"] == against))


def _paired(catalog: Catalog, rows: pd.DataFrame, against: str) -> pd.DataFrame:
    """Each rival's forecasts beside the baseline's, then those of the baseline that took part."""
    is_baseline = catalog.per_track(rows["track"], lambda track: track.model == against, bool)
    took_part, parts = pd.DataFrame(False, rows.index, ["low", "high"]).to_numpy(copy=True), []
    for rival in rows["model"][~is_baseline].unique():
        in_pair = is_baseline | (rows["model"] == rival).to_numpy()
        pair = frames.keep(rows, in_pair)
        shared = wis.shared_sides(pair, 2)
        took_part[in_pair] |= shared
        scores = wis.forecast_scores(wis.on_sides(pair, shared), also=["target", "model"])
        parts.append(_beside_baseline(scores, (scores["model"] == rival).to_numpy()))
    baseline = wis.forecast_scores(wis.on_sides(rows, took_part & is_baseline[:, None]))
    return frames.concat([*parts, baseline.assign(against=0.0, gap=0.0, paired=0)])


def _beside_baseline(scores: pd.DataFrame, is_rival: Bools) -> pd.DataFrame:
    """A baseline with several vintages for one target and horizon counts with their mean."""
    score = scores[list(wis.PARTS)].sum(axis=1).mask(scores["unbounded"] > 0)
    baseline = score[~is_rival].groupby(scores["target"][~is_rival]).mean(skipna=False)
    against = scores["target"].map(baseline)
    return frames.keep(
        scores.assign(against=against, gap=score - against, paired=scores["n"]), is_rival
    )


def _concluded(table: pd.DataFrame) -> pd.DataFrame:
    baseline, gap, paired, margin = map(table.pop, (*_PAIRED, "margin"))
    paired = paired.where(table["wis"].notna(), 0)
    against, difference = share(baseline, paired), share(gap, paired)
    low, high = difference - margin, difference + margin
    return table.assign(
        wis_against=against,
        difference=difference,
        difference_low=low,
        difference_high=high,
        skill=share(0 - difference, against),
        days=table.pop("days").astype("Int64"),
        verdict=pd.Series(UNCLEAR, table.index, "str").mask(low > 0, WORSE).mask(high < 0, BETTER),
    )
