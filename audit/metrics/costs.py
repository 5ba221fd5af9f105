"""Energy and cost: sums of rows or cells, weighted by how long they lasted and by their prices.

Neither is stored, so a new price or unit holds at once for the whole log.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

import pandas as pd
import sqlalchemy as sa

from .. import frames
from ..array_types import Array, Floats, Vector
from ..periods import Calendar
from ..store.catalog import Catalog, Track
from ..times import DAY, HOUR, from_wall
from ..units import energy_unit
from . import features
from .definitions import COUNTS, WEIGHTED_METRICS, Format, Weights

if TYPE_CHECKING:
    from ..settings.costs import Cost

Costs = Sequence["Cost"]

WEIGHT_COLUMNS = tuple(f"weight:{name}" for name in Weights._fields)


def costs_of(connection: sa.Connection) -> Costs:
    """The settings' `[[costs]]`, which come with the store's connections."""
    costs: Costs = connection.get_execution_options().get("costs", tuple)()
    return costs


def track_cost(catalog: Catalog, costs: Costs, track: Track) -> "Cost | None":
    if not costs:
        return None
    from ..settings.costs import cost_for

    return cost_for(costs, catalog.labels(track))


def needs_features(catalog: Catalog, costs: Costs, tracks: Iterable[Track]) -> bool:
    """Whether a price changes from row to row, so that roll-ups cannot give the cost."""
    return any(cost.features for cost in costs) and any(
        (cost := track_cost(catalog, costs, track)) and cost.features for track in tracks
    )


def currency_of(catalog: Catalog, costs: Costs, track: Track) -> str | None:
    return ((cost := track_cost(catalog, costs, track)) and cost.currency) or None


def with_totals(catalog: Catalog, rows: pd.DataFrame, costs: Costs) -> pd.DataFrame:
    """Scored rows or cells with WEIGHTED_METRICS, but for those that must be blank throughout."""
    if not (costs or any(energy_unit(series.unit) for series in catalog.series.values())):
        return rows
    names = [name for name, m in WEIGHTED_METRICS.items() if costs or m.format is not Format.MONEY]
    return frames.assign(rows, totals(rows, weights(catalog, rows, costs), rows["outcome"], names))


def with_miss_totals(catalog: Catalog, rows: pd.DataFrame, costs: Costs) -> pd.DataFrame:
    """Add how far each row lay `outside`, for a rate over time, and the `cost` of that alone."""
    rows = frames.assign(rows, totals(rows.assign(width=0.0), weights(catalog, rows, costs)))
    energy = rows["shortfall_energy"] + rows["surplus_energy"]
    return rows.assign(outside=energy.fillna(rows["shortfall"] + rows["surplus"]))


def with_weights(catalog: Catalog, rows: pd.DataFrame, costs: Costs) -> pd.DataFrame:
    """With WEIGHT_COLUMNS, for rows that will be scored again under other bounds."""
    columns = zip(WEIGHT_COLUMNS, weights(catalog, rows, costs), strict=True)
    return frames.assign(rows, dict(columns))


def totals(
    sums: Mapping[str, Array] | pd.DataFrame,
    weights: Weights,
    outcome: Vector | None = None,
    names: Iterable[str] = WEIGHTED_METRICS,
) -> dict[str, Floats]:
    """Where the `outcome` shows an infinite band, a price on width leaves the cost blank."""
    amounts = {
        name: pd.Series(sums[name], copy=False) for name in ("shortfall", "surplus", "width")
    }
    if outcome is not None and weights.width.any():
        amounts["width"] = amounts["width"].mask(
            COUNTS["unbounded"][outcome] & (weights.width != 0)
        )
    arrays = {name: column.to_numpy() for name, column in amounts.items()}
    return {name: WEIGHTED_METRICS[name].formula(arrays, weights) for name in names}


def weights(catalog: Catalog, rows: pd.DataFrame, costs: Costs) -> Weights:
    """A price that names a feature is blank where the rows lack that."""
    hours = _rate_hours(catalog, rows)
    priced, *prices = (pd.Series(blank, rows.index) for blank in (math.nan, 0.0, 0.0, 0.0))
    if costs:
        entries: dict[int, Cost | None] = {}

        def entry(track: Track) -> int:
            cost = track_cost(catalog, costs, track)
            entries[place := -1 if cost is None else costs.index(cost)] = cost
            return place

        places = catalog.per_track(rows["track"], entry)
        used = {place: cost for place, cost in entries.items() if cost}
        names = list({name for cost in used.values() for name in cost.features})
        logged = features.known_afterwards(rows).reindex(columns=names) if names else rows[[]]
        for place, cost in used.items():
            chosen = places == place
            priced[chosen] = hours[chosen].fillna(1)
            for column, price in zip(prices, cost.prices.values(), strict=True):
                column[chosen] = logged[price][chosen] if isinstance(price, str) else price
    return Weights(*(column.to_numpy() for column in (hours, priced, *prices)))


def _rate_hours(catalog: Catalog, rows: pd.DataFrame) -> pd.Series:
    """How long each row's period lasted, if its unit is a rate."""
    key = ["track", "target_time" if "target_time" in rows else "day"]
    is_first = ~frames.repeats_previous(rows, key)
    track, start = (rows[name].to_numpy()[is_first] for name in key)
    hours = pd.Series(math.nan, range(len(track)))
    is_rate = catalog.per_track(track, lambda t: bool(energy_unit(catalog.owner(t).unit)), bool)
    if is_rate.any():
        track, start = track[is_rate], start[is_rate]
        calendars = catalog.track_calendars(track)
        if "day" in key:  # a day's rows last equally long, and a daily track keeps its time of day
            newest = catalog.per_track(track, lambda t: t.last_target)
            start = calendars.apply(_instants, start * DAY + calendars.wall(newest) % DAY)
        hours[is_rate] = (calendars.period_end(start) - start) / HOUR
    return pd.Series(hours.to_numpy()[is_first.cumsum() - 1], rows.index, copy=False)


def _instants(calendar: Calendar, wall: Array) -> Array:
    return from_wall(wall, calendar.zone)
