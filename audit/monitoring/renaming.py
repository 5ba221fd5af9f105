"""Renaming a series or a model, along with what the monitors have recorded under its name.

Rows and corrections refer to tracks by number, and exclusions are renamed as they are read.
"""

import difflib
from dataclasses import replace

import sqlalchemy as sa

from ..actors import Actor
from ..errors import InputError
from ..ingest.loading.declaring import follow_model_names
from ..labels import Labels, shared_labels
from ..metrics import rollups
from ..settings.policy import Policy
from ..store import events, exclusions, renames
from ..store.alerts import alerts, silences, silences_in_force
from ..store.catalog import Catalog
from ..store.monitors import State, checkpoints, states
from ..store.renames import Rename
from ..text.names import subject_name
from .monitors import Monitor, pool_monitors, recorded_groups, track_monitors


def rename(
    connection: sa.Connection,
    catalog: Catalog,
    policy: Policy,
    key: str,
    old: str,
    new: str,
    *,
    actor: Actor,
    now: int,
) -> int:
    """`key` is "series" or "model". Returns how many tracks have the new name."""
    _refuse_unfit(catalog, key, old, new)
    recorded = states.read(connection)
    before = _pools(catalog, recorded, policy)
    ids = renames.bearers(catalog, key, old)
    renames.give_name(catalog, key, ids, new)
    catalog.save(connection)
    waiting = [e for e in exclusions.standing(connection) if new in e.scope.values.get(key, ())]
    facts = {"key": key, "old": old, "new": new, "ids": ids}
    seq = events.append(connection, renames.RENAMED, facts, actor=actor, now=now)
    if key == "model":
        series_ids = sorted({catalog.tracks[id_].series_id for id_ in ids})
        follow_model_names(connection, Catalog.read(connection), series_ids)

    after = _pools(catalog, recorded, policy)
    keys = {
        pool.key: after[same].key for same, pool in before.items() if pool.key != after[same].key
    }
    _rename_records(connection, recorded, Rename(seq, key, old, new, ids), keys)
    # Messages that wait to be sent have the old name, so a silence keeps that too.
    muting = [s for s in silences_in_force(connection, now) if old in s.matcher.get(key, ())]
    silences.save(
        connection, [replace(s, matcher=s.matcher | {key: [*s.matcher[key], new]}) for s in muting]
    )
    for exclusion in waiting:  # it was made for an earlier bearer of the name
        rollups.rescore_exclusion(connection, catalog, exclusion)
    return sum(catalog.labels(track)[key] == new for track in catalog.audited_tracks())


def _refuse_unfit(catalog: Catalog, key: str, old: str, new: str) -> None:
    names = {series.name for series in catalog.series.values() if series.live}
    if key == "model":
        names = {track.model for track in catalog.tracks.values() if track.live}
    if old not in names:
        if (current := catalog.current_name(key, old)) in names:
            raise InputError(f"The {key} {old!r} has been renamed, and is now called {current!r}.")
        close = difflib.get_close_matches(old, sorted(names)[:5000]) or sorted(names)[:5]
        raise InputError(f"No {key} is called {old!r}. There are, for example: {', '.join(close)}.")
    if new == old:
        raise InputError(f"That {key} is already called {new!r}.")
    if new in names:
        raise InputError(
            f"There is a {key} called {new!r} already. If it carries on from {old!r}, retire that "
            f"one. To have one history, undo the loads of {new!r}, rename, and load them again."
        )


def _pools(catalog: Catalog, recorded: list[State], policy: Policy) -> dict[object, Monitor]:
    """By what they count, which no name changes. A model's pool has the name in its key."""
    groups = recorded_groups(recorded)
    tracks = track_monitors(catalog, catalog.audited_tracks(), groups, policy)
    return {(p.members, p.group): p for p in pool_monitors(catalog, tracks, groups, policy)}


def _rename_records(
    connection: sa.Connection, recorded: list[State], change: Rename, keys: dict[str, str]
) -> None:
    """States, checkpoints and alerts. `keys` are the monitors' new keys, by their old ones."""
    key, old, new = change.key, change.old, change.new

    def renamed(labels: Labels) -> dict[str, str]:
        return {**labels, key: new} if labels.get(key) == old else dict(labels)

    moved = [replace(c, key=keys[c.key]) for c in checkpoints.get(connection, [*keys])]
    for table in (states, checkpoints):
        table.delete(connection, [*keys])
    checkpoints.save(connection, moved)
    named = [state for state in recorded if state.labels.get(key) == old]
    for state in named:
        state.key, state.labels = keys.get(state.key, state.key), renamed(state.labels)
        state.name, state.rules = subject_name(state.labels), ""  # other rules may match it now
        setattr(state, key, new)
    states.save(connection, named)

    changed = []
    for alert in alerts.read(connection):
        if (labels := [*map(renamed, alert.labels)]) != alert.labels:
            shared = shared_labels(labels)
            has_one_subject = len({ls.get("series") for ls in labels}) == 1
            changed.append(
                replace(
                    alert,
                    labels=labels,
                    monitor=keys.get(alert.monitor, alert.monitor),
                    name=subject_name(shared) if has_one_subject else alert.name,
                    series=alert.series and shared.get("series"),
                    model=alert.model and shared.get("model"),
                )
            )
    alerts.save(connection, changed)
