"""The margins around the point forecast that a reliability needed, against those the band held."""

from collections.abc import Sequence

import pandas as pd
import sqlalchemy as sa

from .. import frames
from ..errors import InputError
from ..labels import TRACK_KEYS
from ..stats import outcomes
from ..stats.reserve import needed_margins
from ..store.catalog import SET, Catalog
from ..store.spans import Spans
from . import scoring
from .comparison import no_rows
from .keys import KeyEncoder, check_keys
from .scoring import Viewpoint
from .selection import Selection
from .width_scan import scan_for_keys

_MEANS = ("up_held", "down_held", "up_coverage", "down_coverage")
_COLUMNS = ("n", "up_needed", "down_needed", *_MEANS, "from_middle", "thin")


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

    def of_batch(rows: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
        rows = selection.filter(catalog, rows)
        if viewpoint.raw:
            rows = rows.drop(columns=["served_lower", "served_upper"], errors="ignore")
        rows = frames.keep(encoder.encode(rows), outcomes.is_scored(rows["outcome"]))
        return _sums_and_errors(rows, encoder.columns)

    def of_series(spans: Spans) -> pd.DataFrame:
        """A long series is read in batches, of which only the errors are held."""
        batches = scan_for_keys(connection, catalog, spans, selection, by, viewpoint)
        parts = [*map(of_batch, batches)] or [of_batch(no_rows().assign(width=0.0))]
        sums, errors = map(frames.concat, zip(*parts, strict=True))
        parts.clear()
        return _margins(sums, errors, encoder.columns, reliability)

    spans = selection.spans(catalog, tracks)
    table = frames.concat(
        [*map(of_series, [*spans.in_batches(catalog, whole_series=True)] or [spans])]
    )
    units = catalog.per_track(table.pop("track"), lambda track: catalog.owner(track).unit, object)
    return encoder.decode(table.assign(unit=pd.array(units, "str")))


def _sums_and_errors(rows: pd.DataFrame, keys: list[str]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Without a point forecast or a median, margins are from the band's middle."""
    lower, upper = map(frames.finite, scoring.audited_bounds(rows))
    logged = scoring.point_forecasts(frames.values(rows, "point"), frames.values(rows, "median"))
    point, actual = pd.Series(logged), rows["actual"]
    centre = frames.finite(point.fillna((lower + upper) / 2))
    parts = frames.only(rows, *keys, "track").assign(
        error=actual - centre,
        up_held=upper - centre,
        down_held=centre - lower,
        up_coverage=(actual <= upper).astype(float).where(upper.notna()),
        down_coverage=(actual >= lower).astype(float).where(lower.notna()),
        from_middle=point.isna() & centre.notna(),
    )
    sums = parts.groupby([*keys, "track"], as_index=False).agg(
        rows=("track", "size"),
        n=("error", "count"),
        from_middle=("from_middle", "sum"),
        **{name: (name, "sum") for name in _MEANS},
        **{f"{name}_n": (name, "count") for name in _MEANS},
    )
    codes = {key: pd.to_numeric(parts[key], downcast="integer") for key in keys}
    return sums, pd.DataFrame(codes | {"error": parts["error"]})


def _margins(
    sums: pd.DataFrame, rows: pd.DataFrame, keys: list[str], reliability: float
) -> pd.DataFrame:
    totals = dict.fromkeys(sums.columns.drop(keys), "sum") | {"track": "first"}
    table = sums.groupby(keys, as_index=False).agg(totals)
    table = table.assign(**{name: table[name] / table[f"{name}_n"] for name in _MEANS})
    up, down, thin = needed_margins(
        rows["error"], [rows[key] for key in keys], table["rows"], table["n"], reliability
    )
    table = table.assign(up_needed=up, down_needed=down, thin=thin)
    return table[[*keys, "track", *_COLUMNS]]
