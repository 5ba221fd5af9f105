"""Features as columns of numbers, for rows that were read with `details` or `features`."""

from __future__ import annotations

from .. import frames, times
from ..array_types import Ints, Vector
from ..deferred import pd
from ..schedules.calendar import DAY_TYPE, DAY_TYPES, day_type_codes
from ..store.catalog import Catalog
from ..store.features import decode
from ..store.spans import Spans

LEVEL = "forecast_level"
# The built-in features that count round, and their values.
CYCLES: dict[str, tuple[str, ...]] = {
    "hour": tuple(map(str, range(24))),
    "weekday": times.WEEKDAYS,
    "season": ("Dec-Feb", "Mar-May", "Jun-Aug", "Sep-Nov"),
    DAY_TYPE: DAY_TYPES,
}
OF_THE_BAND = (LEVEL, "ramp", "width")
_LONGEST_RAMP = 1.5  # steps


def logged(rows: pd.DataFrame) -> pd.DataFrame:
    """Those that came with the forecasts, and so were known at issue. NaN where a row lacks one."""
    return decode(frames.select(rows, "features")["features"])


def observed(rows: pd.DataFrame) -> pd.DataFrame:
    """Those that came with the actuals. They may explain, and must never predict."""
    return decode(frames.select(rows, "actual_features")["actual_features"])


def known_afterwards(rows: pd.DataFrame) -> pd.DataFrame:
    """Both kinds. Where a row has a feature both ways, the forecast's value counts."""
    return logged(rows).combine_first(observed(rows))


def season(days: Vector) -> Ints:
    return (times.month_number(days) + 1) % 12 // 3


def step_seconds(catalog: Catalog, tracks: Vector) -> Ints:
    """From one target of each track to its next."""
    return catalog.per_track(tracks, lambda t: max(t.step, 1) * catalog.period_of(t).seconds)


def with_lead_in(catalog: Catalog, spans: Spans) -> Spans:
    """Each span begins a little early, since a ramp needs the forecast before it."""
    days = _LONGEST_RAMP * step_seconds(catalog, spans.owner) // times.DAY + 1
    return Spans.merged(spans.owner, spans.first - days.astype("int64"), spans.last)


def built_in(catalog: Catalog, rows: pd.DataFrame) -> pd.DataFrame:
    """Those that need no input, for forecasts in key order that have their `day` and `hour`.

    Each of CYCLES is a place among its values. The others are of the raw band.
    """
    track, day = rows["track"].to_numpy(), rows["day"].to_numpy()
    band = frames.select(rows, "lower", "upper", "issued_at")
    lower, upper = frames.finite(band["lower"]), frames.finite(band["upper"])
    level = (lower.fillna(upper) + upper.fillna(lower)) / 2  # or the one bound that there is
    gap = rows["target_time"].diff().where(rows["track"].diff() == 0)
    follows = (gap > 0) & (gap <= _LONGEST_RAMP * step_seconds(catalog, track))
    follows &= band["issued_at"].diff() >= 0
    day_type = pd.Series(day_type_codes(catalog, track, day), rows.index)
    columns = {
        "hour": rows["hour"].to_numpy(),
        "weekday": times.weekday(day),
        "season": season(day),
        DAY_TYPE: day_type.mask(day_type < 0),
        LEVEL: level,
        "ramp": level.diff().where(follows),
        "width": (upper - lower).astype("float32"),  # without the subtraction's noise
    }
    return pd.DataFrame(columns, index=rows.index, dtype=float)
