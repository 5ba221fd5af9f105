"""What is monitored: each track, and pools of tracks by model, by group and for the fleet."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

from .. import times
from ..settings.policy import Policy, Rules
from ..stats.slices import Slice
from ..store.alerts import subject_of
from ..store.catalog import SET, Catalog, Track
from ..text.states import subject_name

# With fewer, a pool's alert would only repeat that of one of its series.
FEWEST_POOLED_SERIES = 3
# Each pool has a false-alert budget of its own, so a group of countless values gets none.
MOST_POOLED_VALUES = 200
_DATE = re.compile(r"\d{4}-\d\d-\d\d")

# The level, the days in a period, and then any (key, value) that the pool's tracks share.
_PoolIdentity = tuple[Any, ...]


@dataclass(frozen=True)
class Monitor:
    """A track, or a pool of tracks whose counts are added up."""

    key: str
    name: str
    labels: dict[str, str]
    tracks: Sequence[Track]
    period_days: int  # a period is a day, or the series' own period if that is longer
    rules: Rules
    pool: str | None = None  # "model", "fleet" or "group"
    group: Slice | None = None  # where a pool holds only such rows of its tracks

    @property
    def level(self) -> float:
        return self.tracks[0].level

    @property
    def floor(self) -> float:
        return self.rules.floor_for(self.level)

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
        """A fingerprint of what it counts. When that changes, its checkpoint is void."""
        if not self.pool:
            return str(self.period_days)
        return sha256(repr([track.id for track in self.tracks]).encode()).hexdigest()[:16]

    @property
    def grace(self) -> int:
        """Seconds from a period's end until its data is overdue."""
        return self.rules.overdue_for(self.period_days * times.DAY)

    @property
    def same_fault_days(self) -> int:
        """Firings within two windows of each other are taken for one fault."""
        return 2 * self.rules.window * self.period_days


def track_key(track: Track) -> str:
    return f"track {track.id}"


def track_labels(catalog: Catalog, track: Track, groups: Sequence[str] = ()) -> dict[str, str]:
    """`groups` name the slices of its rows. A group that has had one value labels the track."""
    slices = [Slice.parse(name) for name in groups]
    values = Counter(key for key, _ in slices) if slices else {}
    constant = {key: value or "" for key, value in slices if values[key] == 1}
    return constant | catalog.labels(track)


def track_monitor(catalog: Catalog, track: Track, groups: Sequence[str], policy: Policy) -> Monitor:
    labels, days = track_labels(catalog, track, groups), catalog.owner(track).calendar.period.days
    name = subject_name(labels)
    return Monitor(track_key(track), name, labels, [track], days, policy.rules(labels))


def monitored_groups(catalog: Catalog) -> list[str]:
    """The rows' group keys, except those that hold dates: their values never come back."""
    pairs = (pair for group in catalog.groups for pair in catalog.group_labels(group).items())
    return sorted({key for key, value in pairs if not _DATE.match(value)})


def pooled_tracks(catalog: Catalog) -> set[int]:
    """The ids of the tracks that are part of a model's pool."""
    pools = defaultdict(list)
    for track in catalog.audited_tracks():
        days = catalog.owner(track).calendar.period.days
        pools[track.model, track.horizon, track.level, days].append(track.id)
    return {track for pool in pools.values() if len(pool) >= FEWEST_POOLED_SERIES for track in pool}


def pool_monitors(
    catalog: Catalog, tracks: Sequence[Monitor], groups: Mapping[str, Sequence[str]], policy: Policy
) -> list[Monitor]:
    """The distinct pools of these tracks, whose `groups` are given by their keys."""
    pools: dict[tuple[str, Slice | None], Monitor] = {}
    for kind, candidates in _candidate_pools(catalog, tracks, groups).items():
        for identity, members in sorted(candidates.items()):
            if len({member.tracks[0].series_id for member in members}) >= FEWEST_POOLED_SERIES:
                pool = _pool_monitor(kind, identity, members, policy)
                pools.setdefault((pool.members, pool.group), pool)
    return list(pools.values())


def _candidate_pools(
    catalog: Catalog, tracks: Sequence[Monitor], groups: Mapping[str, Sequence[str]]
) -> dict[str, dict[_PoolIdentity, list[Monitor]]]:
    """By kind of pool. Levels are never pooled, nor are periods of different lengths."""
    by_model, fleet, by_group = defaultdict(list), defaultdict(list), defaultdict(list)
    for monitor in tracks:
        track, alike = monitor.tracks[0], (monitor.labels["level"], monitor.period_days)
        by_model[*alike, ("model", track.model), ("horizon", track.horizon)].append(monitor)
        fleet[alike].append(monitor)
        for pair in {*map(Slice.parse, groups[monitor.key]), *catalog.owner(track).labels.items()}:
            by_group[*alike, pair].append(monitor)
    values = Counter(key for key, _ in {identity[-1] for identity in by_group})
    few_valued = {k: v for k, v in by_group.items() if values[k[-1][0]] <= MOST_POOLED_VALUES}
    return {"model": by_model, "fleet": fleet, "group": few_valued}


def _pool_monitor(
    kind: str, identity: _PoolIdentity, members: Sequence[Monitor], policy: Policy
) -> Monitor:
    level, period_days, *shared = identity
    labels = dict(shared) | {"level": level, "pool": kind}
    varies = any(member.labels.get(key) != value for member in members for key, value in shared)
    return Monitor(
        f"{kind} {sha256(json.dumps(identity).encode()).hexdigest()[:16]}",
        subject_name(labels),
        labels,
        [member.tracks[0] for member in members],
        period_days,
        policy.rules(labels),
        pool=kind,
        group=Slice(*shared[0]) if varies else None,
    )
