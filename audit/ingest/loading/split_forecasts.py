"""Refusing forecasts whose quantiles or samples are cut between loads."""

from collections.abc import Mapping, Sequence

import pandas as pd

from ... import frames, times
from ...errors import Command, Message, Option, OptionError
from ...series.stamps import BandSpec
from ...store.catalog import QUANTILE, Catalog
from ..mapping.bands import mirror
from ..parsing.long_format import TOO_FEW_MEMBERS
from .deduplicate import NO_ROW
from .resolve_keys import Fate
from .staging import StagedSource

_FORECAST = ("series", "target_time", "issued_at")
_ROUNDING = 1e-6


def refuse_split_bands(
    catalog: Catalog,
    bands: Sequence[BandSpec],
    forecasts: pd.DataFrame,
    source: str,
    same_command: Mapping[int, str],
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
        f"{catalog.series[series].name!r} whose {quantile:g} quantile came alone in "
        f"{same_command.get(load, f'load {load}')}, so nothing was loaded.",
        "A band needs both in one load: {}. If each is a bound of its own, add {}.",
        _joining(load, same_command),
        Option("set", "model", "NAME"),
    )


def refuse_split_ensembles(
    catalog: Catalog, forecasts: pd.DataFrame, source: StagedSource, same_command: Mapping[int, str]
) -> None:
    """Members are not stored, so more of them cannot be added to a band, nor told from others."""
    if forecasts.empty or forecasts["new"].all() or "scale" not in forecasts:
        return
    again = forecasts[forecasts["new"] & (forecasts["rival"] != NO_ROW)]
    earlier = forecasts.take(again["rival"].to_numpy()).set_axis(again.index)
    were_members = ~earlier["new"] & earlier["scale"].notna() & again["scale"].notna()
    differs = (again["scale"] - earlier["scale"]).abs() > _ROUNDING * earlier["scale"]
    differs = (differs | (again["fate"] == Fate.CONFLICT))[were_members]
    # A file that is cut between its columns differs in every row. A few such rows were rewritten.
    if not (differs.mean() > 0.5 if "members" in source.reading.taken else differs.any()):
        return
    these = differs.index[differs]
    row, load = again.loc[these].iloc[0], earlier["load"][these].iloc[0]
    series = catalog.series[row["series"]]
    raise OptionError(
        f"{source.name} has other members than {same_command.get(load, f'load {load}')} for the "
        f"forecast of {series.name!r} at {times.instant_text(row['target_time'], series.zone)}, "
        "so nothing was loaded.",
        "If they are more of one ensemble, {}. If they are a later vintage or another model, "
        "add {} or {}. If they rewrite it, add {revise}: the first band then stands.",
        _joining(load, same_command),
        Option("map", "issued_at"),
        Option("set", "model", "NAME"),
    )


def refuse_cut_ensemble(source: StagedSource, rejected: pd.DataFrame) -> None:
    """A source's first or last few samples make no band, and another load's would lack them."""
    few = rejected["line"][rejected["reason"].str.startswith(TOO_FEW_MEMBERS)]
    if few.empty or not source.followers:
        return
    followers = pd.concat(source.followers)
    if (~few.isin(followers["line"])).sum() > 2:  # so many are no cut, but a model with few samples
        return
    lines = pd.concat([few, followers.stack()])
    if len(cut := few[few.isin([lines.min(), lines.max()])]):
        raise OptionError(
            f"{source.name} starts or ends with too few samples for a band, at line {cut.iloc[0]}, "
            "so nothing was loaded.",
            "If that ensemble goes on in another source, load all its samples in one, and undo any "
            "load that has some. If it does not, leave them out.",
        )


def _joining(load: int, same_command: Mapping[int, str]) -> str:
    if load in same_command:
        return "join the two files"
    undo = Command(f"loads undo {load}", quote="")
    return Message("undo that load ({}), and load their rows together", undo)


def _lone_quantile(band: BandSpec) -> float | None:
    """The quantile of a one-sided bound, or of a row that made no band. Not the median."""
    ends = {band.level} if band.kind == QUANTILE else {band.lower_quantile, band.upper_quantile}
    inner = ends - {None, 0, 1}
    return inner.pop() if len(inner) == 1 and inner != {0.5} else None
