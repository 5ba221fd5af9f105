"""What is monitored: each track, and pools of tracks by model, by group and for the fleet."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from hashlib import sha256
from typing import Any

from .. import times
from ..settings.matching import Labels, label_text
from ..settings.policy import Policy, Rules
from ..store.catalog import SET, Catalog, Track
from ..text.states import subject_name

# With fewer, a pool's alert would only repeat that of one of its series.
FEWEST_POOLED_SERIES = 3
# Each pool has a false-alert budget of its own, so a group of countless values gets none.
MOST_POOLED_VALUES = 200
_label_text = cache(label_text)
_DATE = re.compile(r"\d{4}-\d\d-\d\d")


@dataclass(frozen=True)
class Unit:
    key: str
    name: str
    labels: dict[str, str]
    tracks: Sequence[Track]
    span: int  # days in a monitoring period
    rules: Rules
    pool: str | None = None
    group: str | None = None  # "key=value", where a pool holds only such rows of its tracks

    @property
    def level(self) -> float:
        return self.tracks[0].level

    @property
    def track_id(self) -> int | None:
        return None if self.pool else self.tracks[0].id

    @property
    def subject(self) -> dict[str, Any]:
        return subject_of(self.labels, self.track_id, self.pool)

    @property
    def has_tails(self) -> bool:
        return all(track.kind != SET for track in self.tracks)

    @property
    def members(self) -> str:
        """Changes when the history that the unit has seen is no longer its own."""
        if not self.pool:
            return str(self.span)
        return sha256(repr([track.id for track in self.tracks]).encode()).hexdigest()[:16]

    @property
    def overdue(self) -> int:
        return self.rules.overdue_for(self.span * times.DAY)


def subject_of(labels: Labels, track_id: int | None, pool: str | None = None) -> dict[str, Any]:
    """The columns that say what a state or an alert is about."""
    names = {key: labels.get(key) or None for key in ("series", "model", "horizon")}
    level = float(labels["level"]) if "level" in labels else None
    return {**names, "level": level, "track_id": track_id, "pool": pool}


def track_key(track: Track) -> str:
    return f"track {track.id}"


def track_labels(catalog: Catalog, track: Track, groups: Sequence[str] = ()) -> dict[str, str]:
    """`groups` are the "key=value" of its rows. A key that has had one value labels the track."""
    series = catalog.owner(track)
    labels = {}
    if groups:
        pairs = [group.partition("=")[::2] for group in groups]
        values = Counter(key for key, _ in pairs)
        labels = {key: value for key, value in pairs if values[key] == 1}
    own = {"series": series.name, "model": track.model, "horizon": track.horizon}
    return {**labels, **series.labels, **own, "level": _label_text("level", track.level)}


def track_unit(catalog: Catalog, track: Track, groups: Sequence[str], policy: Policy) -> Unit:
    labels, span = track_labels(catalog, track, groups), catalog.owner(track).calendar.period.days
    return Unit(track_key(track), subject_name(labels), labels, [track], span, policy.rules(labels))


def carried_tracks(catalog: Catalog) -> set[int]:
    """The tracks that are part of a model's pool."""
    pools = defaultdict(list)
    for track in catalog.audited_tracks():
        span = catalog.owner(track).calendar.period.days
        pools[track.model, track.horizon, track.level, span].append(track.id)
    return {track for pool in pools.values() if len(pool) >= FEWEST_POOLED_SERIES for track in pool}


def monitored_groups(catalog: Catalog) -> list[str]:
    """The rows' group keys, except those that hold dates: their values never come back."""
    labels = [catalog.group_labels(group) for group in catalog.groups]
    return sorted({key for own in labels for key, value in own.items() if not _DATE.match(value)})


def pool_units(
    catalog: Catalog, tracks: Sequence[Unit], groups: Mapping[str, Sequence[str]], policy: Policy
) -> list[Unit]:
    """Levels are never pooled, nor are periods of different lengths."""
    pools: list[dict[tuple[Any, ...], list[Unit]]] = [defaultdict(list) for _ in range(3)]
    by_model, fleet, by_group = pools
    for unit in tracks:
        track, kind = unit.tracks[0], (unit.labels["level"], unit.span)
        by_model[*kind, ("model", track.model), ("horizon", track.horizon)].append(unit)
        fleet[kind].append(unit)
        own = {group.partition("=")[::2] for group in groups[unit.key]}
        for pair in own | catalog.owner(track).labels.items():
            by_group[*kind, pair].append(unit)

    values = Counter(key for key, _ in {identity[-1] for identity in by_group})
    for identity in [one for one in by_group if values[one[-1][0]] > MOST_POOLED_VALUES]:
        del by_group[identity]

    found, taken = [], set()
    for name, candidates in zip(("model", "fleet", "group"), pools, strict=True):
        for identity in sorted(candidates):
            members = candidates[identity]
            if len({unit.tracks[0].series_id for unit in members}) < FEWEST_POOLED_SERIES:
                continue
            pool = _pool(name, identity, members, policy)
            if (pool.members, pool.group) not in taken:
                taken.add((pool.members, pool.group))
                found.append(pool)
    return found


def _pool(kind: str, identity: tuple[Any, ...], members: Sequence[Unit], policy: Policy) -> Unit:
    own: dict[str, str] = dict(identity[2:])
    labels = own | {"level": members[0].labels["level"], "pool": kind}
    varies = any(unit.labels.get(key) != value for unit in members for key, value in own.items())
    return Unit(
        f"{kind} {sha256(json.dumps(identity).encode()).hexdigest()[:16]}",
        subject_name(labels),
        labels,
        [unit.tracks[0] for unit in members],
        members[0].span,
        policy.rules(labels),
        pool=kind,
        group=next(f"{key}={value}" for key, value in own.items()) if varies else None,
    )
