"""The names that series and models have had. The event log is their only record."""

import json
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

import sqlalchemy as sa

from ..labels import Where
from . import events

if TYPE_CHECKING:
    from .catalog import Catalog

RENAMED = "series.renamed"


class Rename(NamedTuple):
    seq: int
    key: str  # "series" or "model"
    old: str
    new: str
    ids: list[int]  # of the series, or of the model's tracks


def read(connection: sa.Connection, *, after: int = 0) -> list[Rename]:
    """Oldest first."""
    logged = events.read(connection, kinds=[RENAMED], after=after)
    return [Rename(event.seq, **event.data) for event in logged]


def current_names(renames: Iterable[Rename]) -> dict[tuple[str, str], str]:
    """The present name for each key and former name, unless that name is in use again."""
    names: dict[tuple[str, str], str] = {}
    for _, key, old, new, _ in renames:
        names |= {former: new for former, name in names.items() if (former[0], name) == (key, old)}
        names[key, old] = new
        names.pop((key, new), None)
    return names


def follow(where: Where, renames: Iterable[Rename]) -> Where:
    """The conditions, with the names that the renames gave."""
    values = dict(where.values)
    for _, key, old, new, _ in renames:
        if key in values:
            values[key] = tuple(new if value == old else value for value in values[key])
    return Where(values)


def bearers(catalog: "Catalog", key: str, name: str) -> list[int]:
    """The ids of the series with a name, or of the tracks of the model with it."""
    if key == "series":
        return [item.id for item in catalog.series.values() if item.live and item.name == name]
    return [track.id for track in catalog.tracks.values() if track.live and track.model == name]


def give_name(catalog: "Catalog", key: str, ids: Iterable[int], name: str) -> None:
    for id_ in ids:
        if key == "series":
            catalog.update(catalog.series[id_], name=name)
        else:
            track = catalog.tracks[id_]
            catalog.update(track, model=name)
            schemes = json.loads((series := catalog.owner(track)).horizon_schemes)
            if track.model in schemes:  # rows may come under either name
                schemes[name] = schemes[track.model]
                catalog.update(series, horizon_schemes=json.dumps(schemes))
