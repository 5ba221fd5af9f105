"""People's explanations of misses. The event log is their only record, so none is overwritten."""

import pandas as pd
import sqlalchemy as sa

from ..actors import Actor
from ..labels import TRACK_KEYS, Where
from . import events, renames
from .catalog import Catalog

EXPLAINED = "exception.explained"
_COLUMNS = {"track": "int64", "first": "int64", "last": "int64", "explanation": "str"}
_COLUMNS |= {"explained_by": "str", "signed_in": "bool", "explained_at": "int64"}


def add(
    connection: sa.Connection,
    catalog: Catalog,
    exceptions: pd.DataFrame,
    note: str,
    *,
    actor: Actor,
    now: int,
) -> None:
    """For each `id`'s `track`, from its `first` target to its `last`.

    A track is named by its keys, since one that is undone and loaded again has a new id.
    """
    lines = exceptions[["id", "track", "first", "last"]].to_numpy(object).tolist()
    entries = (
        {"id": id_, **catalog.track_keys(catalog.tracks[track])}
        | {"first": first, "last": last, "note": note}
        for id_, track, first, last in lines
    )
    events.append_all(connection, ((EXPLAINED, data) for data in entries), actor=actor, now=now)


def read(connection: sa.Connection, catalog: Catalog) -> pd.DataFrame:
    """Those of the present tracks, oldest first."""
    logged, rows = list(events.read(connection, kinds=[EXPLAINED])), []
    tracks = catalog.audited_tracks() if logged else []
    ids = {str(Where.parse(catalog.track_keys(track))): track.id for track in tracks}
    renamed = renames.read(connection)
    for event in logged:
        keys = Where.parse({key: event.data[key] for key in TRACK_KEYS})
        keys = renames.follow(keys, (rename for rename in renamed if rename.seq > event.seq))
        if track := ids.get(str(keys)):
            said = (event.data[name] for name in ("first", "last", "note"))
            rows.append((track, *said, event.actor, event.actor_verified, event.at))
    return pd.DataFrame(rows, columns=list(_COLUMNS)).astype(_COLUMNS)
