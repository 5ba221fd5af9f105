"""Each logged quantile against the share of actuals that fell under it.

A quantile τ is right if P(y < q) ≤ τ ≤ P(y ≤ q). The two shares differ by ties, as in counts.
"""

import math
from collections.abc import Sequence
from typing import Any

import pandas as pd
import sqlalchemy as sa

from .. import frames
from ..stats import outcomes
from ..stats.design_effect import wilson
from ..stats.scores import pinball
from ..store.catalog import QUANTILE, Catalog, Track
from ..store.rows import FORECAST_KEY
from ..store.side_bounds import with_logged_models
from . import aggregate, scoring
from .comparison import compared_rows, no_rows, tracks_with_quantiles, unit_codes
from .keys import DATE_KEYS, KeyEncoder, code_column
from .scoring import Viewpoint
from .selection import Selection

_SCALE = 10**8  # a quantile times this is a whole number, to group by
_FALSE_CALLS = 0.05
_SHARES = ("under", "at_most")
_TOTALS = ("n", *_SHARES, "finite", "pinball")


def quantiles(
    connection: sa.Connection,
    catalog: Catalog,
    by: Sequence[str],
    selection: Selection,
    viewpoint: Viewpoint,
    *,
    common: bool,
) -> pd.DataFrame:
    """One row for each combination of keys and each quantile that has a scored forecast."""
    catalog = with_logged_models(catalog, selection.where.values.get("model", ()))
    tracks = tracks_with_quantiles(catalog, by, selection)
    encoder, units = KeyEncoder(catalog, by), dict[str | None, int]()
    keys = [*encoder.columns, "quantile"]
    # One day or month says too little about runs of misses, so it borrows from all of them.
    undated = [*(code_column(key) for key in by if key not in DATE_KEYS), "quantile"]

    def reduced(rows: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
        rows = encoder.encode(frames.keep(rows, outcomes.is_scored(rows["outcome"])))
        if viewpoint.raw:
            rows = rows.drop(columns=["served_lower", "served_upper"], errors="ignore")
        unit_code = unit_codes(catalog, rows, units)
        bounds = _bounds(catalog, rows.assign(unit_code=unit_code), encoder.columns)
        daily = frames.sum_by(bounds, [*undated, "day"], ["n", *_SHARES])
        totals = frames.sum_by(bounds, [*keys, "unit_code"], _TOTALS)
        return totals, daily

    def with_effects(some: Sequence[Track]) -> tuple[pd.DataFrame, pd.DataFrame]:
        batches = compared_rows(connection, catalog, some, by, selection, viewpoint, common=common)
        parts = [*map(reduced, batches)] or [reduced(no_rows())]
        totals, daily = map(frames.concat, zip(*parts, strict=True))
        if len(parts) > 1:
            daily = frames.sum_by(daily, [*undated, "day"], ["n", *_SHARES])
        return totals, _design_effects(daily, undated)

    # By series, a few series' days at a time are enough, and a fleet's are never all held.
    apart = selection.spans(catalog, tracks).in_batches(catalog, whole_series=True)
    groups = [catalog.tracks_in(spans.owner) for spans in apart] if "series" in by else []
    totals, effects = map(frames.concat, zip(*map(with_effects, groups or [tracks]), strict=True))
    table = frames.left_join(frames.sum_by(totals, keys, _TOTALS), effects, undated)
    low, high = _intervals(table, encoder.columns)
    quantile = table["quantile"] / _SCALE
    measured = table["finite"] * aggregate.has_one_unit(totals, keys)
    figures: dict[str, Any] = {
        "quantile": quantile,
        "n": table["n"],
        **{name: aggregate.share(table[name], table["n"]) for name in _SHARES},
        "under_low": low,
        "at_most_high": high,
        "pinball": aggregate.share(table["pinball"], measured),
        "off": (quantile < low) | (quantile > high),
    }
    return encoder.decode(frames.only(table, *encoder.columns).assign(**figures))


def _ends(track: Track) -> tuple[int, int]:
    """The quantiles of a track's lower and upper bound, times _SCALE. -1 where it has none."""
    low, high = (round((q or 0) * _SCALE) for q in (track.lower_quantile, track.upper_quantile))
    if track.kind == QUANTILE:
        return -1, high
    return low or -1, high if high < _SCALE else -1


def _bounds(catalog: Catalog, rows: pd.DataFrame, key_columns: Sequence[str]) -> pd.DataFrame:
    """One row for each of the rows' quantiles, with the keys and _TOTALS."""
    ends = catalog.per_track(rows["track"], _ends).reshape(-1, 2).T
    kept = frames.only(rows, *key_columns, *FORECAST_KEY, "unit_code", "day", "actual")
    bounds = frames.concat(
        frames.keep(frames.assign(kept, {"quantile": quantile, "bound": bound}), quantile >= 0)
        for quantile, bound in zip(ends, scoring.audited_bounds(rows), strict=True)
    )
    if _share_quantiles(catalog.tracks_in(rows["track"])):
        encoder = KeyEncoder(catalog, ["series", "model", "horizon"])
        identity = (*encoder.columns, "target_time", "issued_at", "case", "quantile")
        bounds = frames.keep(bounds, ~frames.only(encoder.encode(bounds), *identity).duplicated())
    actual, bound, finite = bounds["actual"], bounds["bound"], frames.finite(bounds["bound"])
    loss = pinball(finite.fillna(actual), actual, bounds["quantile"] / _SCALE)
    counts = {"n": True, "under": actual < bound, "at_most": actual <= bound}
    return frames.assign(bounds, counts | {"finite": finite.notna(), "pinball": loss})


def _share_quantiles(tracks: Sequence[Track]) -> bool:
    """Whether a forecast may give one quantile twice: as a band's end, and as a reserve."""
    ends = [(t.series_id, t.model, t.horizon, end) for t in tracks for end in _ends(t) if end >= 0]
    return len(set(ends)) < len(ends)


def _design_effects(daily: pd.DataFrame, by: Sequence[str]) -> pd.DataFrame:
    """Of each of the two shares, as `under_effect`, `under_freedom` and so on."""
    effects: dict[str, Any] = {}
    for name in _SHARES:
        table = aggregate.design_effects(daily.assign(rows=daily["n"], misses=daily[name]), by)
        effects |= {f"{name}_{figure}": table[figure] for figure in ("effect", "freedom")}
    return table[list(by)].assign(**effects)


def _intervals(table: pd.DataFrame, key_columns: Sequence[str]) -> tuple[pd.Series, pd.Series]:
    """The least that `under` and the most that `at_most` can be, but for chance.

    Among 23 right quantiles, one 95% interval often misses. So the intervals are Bonferroni's,
    and those of one combination of keys all hold 19 times in 20.
    """
    siblings = table.groupby([*key_columns] or table["n"] * 0)["n"].transform("size")
    limits = pd.DataFrame(math.nan, table.index, _SHARES)
    for count in siblings.unique().tolist():
        rows, confidence = table[siblings == count], 1 - _FALSE_CALLS / count
        for end, name in enumerate(_SHARES):
            inputs = rows[[name, "n", f"{name}_effect", f"{name}_freedom"]].to_numpy().T
            limits.loc[rows.index, name] = wilson(*inputs, confidence=confidence)[end]
    return limits["under"], limits["at_most"]
