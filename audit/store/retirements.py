"""The days on which a retired track owes nothing.

A track keeps them as a JSON list of [first, last] days. Until it is reinstated, last is LAST_DAY.
"""

import json
from collections.abc import Sequence
from functools import lru_cache

from ..deferred import pd
from .catalog import Catalog, Track
from .spans import LAST_DAY, Spans


@lru_cache(maxsize=1024)
def _parsed(text: str) -> tuple[tuple[int, int], ...]:
    return tuple(map(tuple, json.loads(text)))


def breaks_of(track: Track) -> tuple[tuple[int, int], ...]:
    return _parsed(track.retirements)


def retired_on(track: Track) -> int | None:
    """The last day that it owes, if it is retired."""
    return next((first - 1 for first, last in breaks_of(track) if last == LAST_DAY), None)


def retired_tracks(catalog: Catalog, now: int) -> dict[int, int]:
    """By track id, the last day that it owes, where that day has begun."""
    days = {t.id: day for t in catalog.tracks.values() if (day := retired_on(t)) is not None}
    tracks = pd.Series([*days], dtype="int64")
    today = catalog.track_calendars(tracks).local_day(pd.Series(now, tracks.index))
    return {id_: day for (id_, day), local in zip(days.items(), today, strict=True) if day <= local}


def retired_days(tracks: Sequence[Track]) -> Spans:
    return Spans.listed((track.id, *days) for track in tracks for days in breaks_of(track))


def with_retirement(track: Track, day: int) -> str:
    """Its `retirements` once nothing is due after a day, in place of any day declared before."""
    ended = [(a, min(b, day)) for a, b in breaks_of(track) if b < LAST_DAY and a <= day]
    return json.dumps([*ended, (day + 1, LAST_DAY)])


def with_reinstatement(track: Track, day: int | None) -> str:
    """Its `retirements` once it is due again from a day, or else as if it had never stopped."""
    *ended, (first, _) = breaks_of(track)
    return json.dumps([*ended, (first, day - 1)] if day is not None and day > first else ended)
