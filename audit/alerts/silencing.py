"""What the silences in force mute, and silences as every interface shows them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import sqlalchemy as sa

from ..deferred import pd
from ..labels import Where, matches, natural
from ..store.alerts import COVERAGE, Silence, alerts, silences_in_force
from ..store.monitors import IS_POOL, states
from ..text.dates import iso_time
from ..text.listings import typed_table
from ..text.names import some_of
from .listing import silence_of


class SilenceRow(NamedTuple):
    id: int
    matcher: str
    starts_at: str
    ends_at: str
    in_force: bool
    author: str
    reason: str
    series: str | None  # the first of those that it covers


def muting(connection: sa.Connection, now: int) -> list[Silence]:
    """The silences in force, and copies of them for the pools that only what they mute drags down.

    That is the few tracks that carry a pool's alert, or the narrower pool that leads its incident.
    """
    silences = [_following(connection, one) for one in silences_in_force(connection, now)]
    if not silences:
        return []
    pools = {alert.id: alert for alert in alerts.read(connection, alerts.c.pool.is_not(None))}
    carriers = {key: alert.diagnosis.get("carried_by", []) for key, alert in pools.items()}
    labels = labels_of_tracks(connection, set().union(*carriers.values()))
    copies = []
    for key, alert in pools.items():
        tracks = [labels.get(track, {}) for track in carriers[key]]
        leader = pools.get(alert.incident or key, alert)
        if silence := silence_of(tracks, silences) or silence_of(leader.label_sets, silences):
            copies.append(replace(silence, matcher={"id": [str(key)]}))
    return silences + copies


def labels_of_tracks(connection: sa.Connection, ids: set[int]) -> dict[int | None, dict[str, str]]:
    """By track id, what a silence may name it by, its open alert included."""
    return {
        state.track_id: state.labels | {"kind": COVERAGE, "id": str(state.alert_id)}
        for state in states.read(connection, states.c.track_id.in_(ids))
    }


def _following(connection: sa.Connection, silence: Silence) -> Silence:
    """An incident goes by the alert that leads it, and another may have taken the lead."""
    if not (named := silence.matcher.get("incident")):
        return silence
    former = alerts.read(connection, sa.cast(alerts.c.id, sa.Text).in_(named))
    leaders = [str(alert.incident or alert.id) for alert in former]
    return replace(silence, matcher=silence.matcher | {"incident": [*named, *leaders]})


def silence_table(connection: sa.Connection, silences: Sequence[Silence], now: int) -> pd.DataFrame:
    return typed_table(
        SilenceRow,
        silences,
        matcher=[str(Where(silence.matcher)) for silence in silences],
        starts_at=[iso_time(silence.starts_at) for silence in silences],
        ends_at=[iso_time(silence.ends_at) for silence in silences],
        in_force=[silence.ends_at > now for silence in silences],
        series=[some_of(names) if names else None for names in _series(connection, silences)],
    )


def _series(connection: sa.Connection, silences: Sequence[Silence]) -> list[list[str]]:
    """For each silence, the series of the alerts that it names, or else of the tracks."""
    if not silences:
        return []
    of_alerts = [labels for alert in alerts.read(connection) for labels in alert.label_sets]
    of_tracks = [state.labels for state in states.read(connection, ~IS_POOL)]
    covered = []
    for silence in silences:
        wanted = {key: values for key, values in silence.matcher.items() if key != "kind"}
        candidates = of_alerts if wanted.keys() & {"id", "incident"} else of_tracks
        names = {ls["series"] for ls in candidates if "series" in ls and matches(wanted, ls)}
        covered.append(sorted(names or wanted.get("series", ()), key=natural))
    return covered
