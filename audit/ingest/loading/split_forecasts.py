"""Refusing long-form rows that are the other half of bands which an earlier load began."""

from collections.abc import Sequence

import pandas as pd

from ... import frames
from ...errors import Command, OptionError
from ...series.stamps import BandSpec
from ...store.catalog import QUANTILE, Catalog
from ..mapping.bands import mirror

_FORECAST = ("series", "target_time", "issued_at")


def refuse_split_bands(
    catalog: Catalog, bands: Sequence[BandSpec], forecasts: pd.DataFrame, source: str
) -> None:
    """`forecasts` are the new entries and the stored ones of their days.

    Loaded apart, the quantiles q and 1 − q would count as two bounds and never as their band.
    """
    if forecasts.empty or forecasts["new"].all():
        return
    lone = pd.DataFrame(
        [(code, b.model, b.horizon, q) for code, b in enumerate(bands) if (q := _lone_quantile(b))],
        columns=["band", "model", "horizon", "quantile"],
    )
    if lone.empty:
        return
    rows = frames.only(forecasts, *_FORECAST, "band", "load", "new").merge(lone)
    new = rows[rows["new"]].drop(columns=["band", "load", "new"])
    stored = rows[~rows["new"]].drop(columns=["band", "new"])
    partners = new.assign(quantile=new["quantile"].map(mirror)).merge(stored)
    if partners.empty:
        return
    series, quantile, load = (partners[name][0] for name in ("series", "quantile", "load"))
    raise OptionError(
        f"{source} has the {mirror(quantile):g} quantile of a forecast of "
        f"{catalog.series[series].name!r} whose {quantile:g} quantile came alone in load {load}, "
        "so nothing was loaded.",
        "A band needs both in one load. Undo that one ({}), and load their rows together.",
        Command(f"loads undo {load}", quote=""),
    )


def _lone_quantile(band: BandSpec) -> float | None:
    """The quantile of a one-sided bound, or of a row that made no band. Not the median."""
    ends = {band.level} if band.kind == QUANTILE else {band.lower_quantile, band.upper_quantile}
    inner = ends - {None, 0, 1}
    return inner.pop() if len(inner) == 1 and inner != {0.5} else None
