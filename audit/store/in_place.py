"""What the store keeps of a source that is audited in place, beside its roll-ups."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import sqlalchemy as sa

from .. import frames
from ..array_types import Ints
from ..times import MINUTE
from . import bulk
from .catalog import Catalog, Series, Track
from .records import Records

_DAYS = sa.table("in_place_days", *map(sa.column, ("source", "day", "forecasts", "targets")))


@dataclass(frozen=True)
class Synced:
    """A source as the last sync saw it."""

    name: str
    definition: str = ""  # a digest of its settings: with other settings, everything is recomputed
    loads: list[int] = field(default_factory=list)
    digests: dict[str, str] = field(default_factory=dict)  # of each local day's rows
    shares: list[list[Any]] = field(default_factory=list)  # each spelling of a level and quantiles
    reach: list[int] = field(default_factory=list)  # its earliest and latest stamp of any kind
    edge: str | None = None  # of the watermark, as a SQL literal


@dataclass(frozen=True)
class Spelled:
    """The values by which the source names a track, so that its rows can be asked for."""

    track_id: int
    spellings: list[list[Any]]


sources = Records("in_place_sources", Synced)
spellings = Records("in_place_spellings", Spelled)


def last_sync(connection: sa.Connection, source: str) -> Synced:
    return next(iter(sources.get(connection, [source])), Synced(source))


def series_of(catalog: Catalog, source: str) -> list[Series]:
    return [item for item in catalog.series.values() if item.live and item.source == source]


def tracks_of(catalog: Catalog, source: str) -> list[Track]:
    return [t for t in catalog.tracks.values() if t.live and catalog.owner(t).source == source]


def each_minute(hours: pd.DataFrame) -> tuple[Ints, Ints]:
    """Targets travel as a `start` and one bit for each of the sixty `minutes` from it on.

    Returns each target's row, and the targets.
    """
    octets = hours["minutes"].to_numpy().astype("<u8").view(np.uint8)
    bits = np.flatnonzero(np.unpackbits(octets, bitorder="little").view(bool))
    return bits >> 6, hours["start"].to_numpy()[bits >> 6] + (bits & 63) * MINUTE


def save_targets(
    connection: sa.Connection, source: str, days: tuple[int, int], hours: pd.DataFrame
) -> None:
    """Replace which targets the days hold, from which schedules and skipped targets follow.

    A row is a `track`'s targets in one hour with their `count` of forecasts, or else a `series`
    with the `start` of the day's last actual.
    """
    connection.execute(_DAYS.delete().where(_DAYS.c.source == source, _DAYS.c.day.between(*days)))
    if len(hours):
        by_day = frames.sort_by(hours, ["day"]).groupby("day")
        rows = ((source, day, int(part["count"].sum()), bulk.to_blob(part)) for day, part in by_day)
        bulk.upsert(connection, _DAYS, ("source", "day"), rows)


def read_targets(connection: sa.Connection, source: str, days: tuple[int, int]) -> pd.DataFrame:
    query = sa.select(_DAYS.c.targets).where(_DAYS.c.source == source, _DAYS.c.day.between(*days))
    return frames.concat(map(bulk.from_blob, connection.scalars(query)))


def runs_of_days(
    connection: sa.Connection, source: str, days: tuple[int, int], rows: int
) -> list[tuple[int, int]]:
    """The days cut into runs of about so many forecasts."""
    own = (_DAYS.c.source == source, _DAYS.c.day.between(*days))
    query = sa.select(_DAYS.c.day, _DAYS.c.forecasts).where(*own).order_by(_DAYS.c.day)
    day, sizes = np.array(connection.execute(query).all(), np.int64).reshape(-1, 2).T
    starts = [days[0], *(int(day[part.start]) for part in frames.batch_slices(sizes, rows)[1:])]
    return list(zip(starts, [*(start - 1 for start in starts[1:]), days[1]], strict=True))
