"""The margins around the point forecast that a reliability needed, against those the band held."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import sqlalchemy as sa

from .. import frames
from ..errors import InputError
from ..labels import TRACK_KEYS
from ..stats import outcomes
from ..store.catalog import SET, Catalog
from . import scoring
from .comparison import no_rows
from .keys import KeyEncoder, check_keys
from .scoring import Viewpoint
from .selection import Selection

_MEANS = ("up_held", "down_held", "up_coverage", "down_coverage")
_COLUMNS = ("n", "up_needed", "down_needed", *_MEANS, "from_middle", "thin")
_ROUNDING = 1e-9


def reserve(
    connection: sa.Connection,
    catalog: Catalog,
    reliability: float,
    by: Sequence[str],
    selection: Selection,
    viewpoint: Viewpoint,
) -> pd.DataFrame:
    """One row per track and combination of the other keys."""
    if reliability < 0.5:
        raise InputError(
            f"A reliability of {reliability:.1%} would fail more often than hold. Give the share "
            "of actuals that a margin must hold, such as 0.99."
        )
    check_keys(catalog, by, "--by")
    tracks = selection.tracks(catalog)
    if tracks and not (tracks := [track for track in tracks if track.kind != SET]):
        raise InputError("Prediction sets have no margins. Choose tracks with bands.")
    encoder = KeyEncoder(catalog, [*dict.fromkeys((*TRACK_KEYS, *by))])

    def of_batch(rows: pd.DataFrame) -> pd.DataFrame:
        rows = selection.filter(catalog, rows)
        if viewpoint.raw:
            rows = rows.drop(columns=["served_lower", "served_upper"], errors="ignore")
        rows = frames.keep(encoder.encode(rows), outcomes.is_scored(rows["outcome"]))
        return _margins(rows, encoder.columns, reliability)

    spans = selection.spans(catalog, tracks)
    batches = scoring.scan(connection, catalog, spans, viewpoint, whole_series=True)
    table = frames.concat([*map(of_batch, batches)] or [of_batch(no_rows().assign(width=0.0))])
    units = catalog.per_track(table.pop("track"), lambda track: catalog.owner(track).unit, object)
    return encoder.decode(table.assign(unit=pd.array(units, "str")))


def _margins(rows: pd.DataFrame, keys: list[str], reliability: float) -> pd.DataFrame:
    """Without a point forecast or a median, margins are from the band's middle."""
    (lower, upper), actual = scoring.audited_bounds(rows), rows["actual"].to_numpy()
    point = scoring.point_forecasts(frames.values(rows, "point"), frames.values(rows, "median"))
    with np.errstate(invalid="ignore"):
        centre = np.where(np.isnan(point), (lower + upper) / 2, point)
    centre = np.where(np.isfinite(centre), centre, np.nan)
    has_upper, has_lower = np.isfinite(upper), np.isfinite(lower)
    parts = frames.only(rows, *keys, "track").assign(
        error=actual - centre,
        up_held=np.where(has_upper, upper, np.nan) - centre,
        down_held=centre - np.where(has_lower, lower, np.nan),
        up_coverage=np.where(has_upper, actual <= upper, np.nan),
        down_coverage=np.where(has_lower, actual >= lower, np.nan),
        from_middle=np.isnan(point) & ~np.isnan(centre),
    )
    parts = parts.sort_values([*keys, "error"])
    table = parts.groupby(keys, as_index=False).agg(
        track=("track", "first"),
        rows=("track", "size"),
        n=("error", "count"),
        from_middle=("from_middle", "sum"),
        **{name: (name, "mean") for name in _MEANS},
    )
    # Each group's errors ascend, with the blank ones last.
    errors, n = parts["error"].to_numpy(), table["n"].to_numpy()
    first = (table["rows"].cumsum() - table["rows"]).to_numpy()
    rank = np.ceil(n * reliability - _ROUNDING).astype(np.int64).clip(min=1)
    table = table.assign(
        up_needed=errors[first + rank - 1],
        down_needed=0 - errors[first + (n - rank).clip(min=0)],
        thin=n * (1 - reliability) < 1 - _ROUNDING,
    )
    return table[[*keys, "track", *_COLUMNS]]
