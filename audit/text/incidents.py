"""Tables of states or alerts, read one incident at a time."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ..deferred import pd
from .export import json_values
from .names import some_of
from .numbers import counted


def incident_places(alerts: Iterable[tuple[int | None, int | None]]) -> list[list[int]]:
    """The places of each incident's rows, its leader first, in the order of first appearance.

    A row is its alert's id and its incident. One without an incident stands alone.
    """
    incidents: dict[int, list[int]] = {}
    leaders = set()
    for place, (alert, incident) in enumerate(alerts):
        incidents.setdefault(-1 - place if incident is None else incident, []).append(place)
        if alert == incident:
            leaders.add(place)
    return [sorted(places, key=lambda at: at not in leaders) for places in incidents.values()]


def by_incident(rows: pd.DataFrame, alert_id: str) -> Iterator[pd.DataFrame]:
    """The rows of each incident, as in `incident_places`. `alert_id` names the column of ids."""
    ids, incidents = (json_values(rows[name]) for name in (alert_id, "incident"))
    return map(rows.reset_index(drop=True).take, incident_places(zip(ids, incidents, strict=True)))


def followers_words(series: Iterable[object]) -> str:
    """Such as "With it: 12 tracks (north, south) and 1 pool". A pool has no series."""
    followers = list(series)
    names = [name for name in followers if isinstance(name, str)]
    parts = [f"{counted(len(names), 'track')} ({some_of(names)})"] * bool(names)
    if pools := len(followers) - len(names):
        parts.append(counted(pools, "pool"))
    return f"With it: {' and '.join(parts)}."
