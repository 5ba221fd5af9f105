"""What is monitored: each track, and pools of tracks by model, by group and for the fleet."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

from .. import times
from ..settings.policy import Policy, Rules
from ..stats.slices import Slice
from ..stats.states import Promise
from ..store.alerts import subject_of
from ..store.catalog import SET, Catalog, Track
from ..store.monitors import State
from ..text.names import subject_name

# With fewer, a pool's alert would only repeat that of one of its series.
FEWEST_POOLED_SERIES = 3
# Each pool has a false-alert budget of its own, so a group of countless values gets none.
MOST_POOLED_VALUES = 200
_DATE = re.compile(r"\d{4}-\d\d-\d\d")


@dataclass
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

    def __post_init__(self) -> None:
        self.track_id = None if self.pool else self.tracks[0].id
        self.level = self.tracks[0].level
        self.floor = self.rules.floor_for(self.level)
        self.has_tails = all(track.kind != SET for track in self.tracks)
        # Seconds from a period's end until its data is overdue.
        self.grace = self.rules.overdue_for(self.period_days * times.DAY)
        # Firings within two windows of each other are taken for one fault.
        self.same_fault_days = 2 * self.rules.window * self.period_days
        # A fingerprint of what it counts. When that changes, its checkpoint is void.
        self.members = str(self.period_days)
        if self.pool:
            self.members = _fingerprint(repr([track.id for track in self.tracks]))

    def retired_on(self, retired: Mapping[int, int]) -> int | None:
        """Its last day, if all its tracks are among these `retired_tracks`."""
        if all(track.id in retired for track in self.tracks):
            return max(retired[track.id] for track in self.tracks)
        return None

    @property
    def promise(self) -> Promise:
        upper_tail = 1 - max(track.upper_quantile or 1 for track in self.tracks)
        return Promise(self.level, upper_tail, self.floor, self.rules.window)

    @property
    def subject(self) -> dict[str, Any]:
        return subject_of(self.labels, self.track_id, self.pool)


def _fingerprint(text: str) -> str:
    return sha256(text.encode()).hexdigest()[:16]


def track_key(track: Track) -> str:
    return f"track {track.id}"


def track_labels(catalog: Catalog, track: Track, groups: Sequence[str] = ()) -> dict[str, str]:
    """`groups` name the slices of its rows. A group that has had one value labels the track."""
    if not groups:
        return catalog.labels(track)
    slices = [Slice.parse(name) for name in groups]
    values = Counter(key for key, _ in slices)
    constant = {key: value or "" for key, value in slices if values[key] == 1}
    return constant | catalog.labels(track)


def track_monitor(catalog: Catalog, track: Track, groups: Sequence[str], policy: Policy) -> Monitor:
    labels, days = track_labels(catalog, track, groups), catalog.period_of(track).days
    name = subject_name(labels)
    return Monitor(track_key(track), name, labels, [track], days, policy.rules(labels))


def recorded_groups(states: Iterable[State]) -> defaultdict[str, list[str]]:
    """By a monitor's key, the "key=value" groups that its rows have had."""
    return defaultdict(list, {state.key: state.groups for state in states})


def track_monitors(
    catalog: Catalog, tracks: Iterable[Track], groups: Mapping[str, Sequence[str]], policy: Policy
) -> list[Monitor]:
    return [track_monitor(catalog, track, groups[track_key(track)], policy) for track in tracks]


def monitored_groups(catalog: Catalog) -> list[str]:
    """The rows' group keys, except those that hold dates: their values never come back."""
    pairs = (pair for group in catalog.groups for pair in catalog.group_labels(group).items())
    return sorted({key for key, value in pairs if not _DATE.match(value)})


def pooled_tracks(catalog: Catalog) -> set[int]:
    """The ids of the tracks that are part of a model's pool."""
    pools = defaultdict(list)
    for track in catalog.audited_tracks():
        days = catalog.period_of(track).days
        pools[track.model, track.horizon, track.level, days].append(track.id)
    return {track for pool in pools.values() if len(pool) >= FEWEST_POOLED_SERIES for track in pool}


def pool_monitors(
    catalog: Catalog, tracks: Sequence[Monitor], groups: Mapping[str, Sequence[str]], policy: Policy
) -> list[Monitor]:
    """The distinct pools of these tracks, whose `groups` are given by their keys.

    A pool's identity is the level and the days in a period, which are never mixed, and then any
    (key, value) that its tracks share.
    """
    by_model, fleet, by_group = defaultdict(list), defaultdict(list), defaultdict(list)
    for monitor in tracks:
        track, alike = monitor.tracks[0], (monitor.labels["level"], monitor.period_days)
        by_model[*alike, ("model", track.model), ("horizon", track.horizon)].append(monitor)
        fleet[alike].append(monitor)
        for pair in {*map(Slice.parse, groups[monitor.key]), *catalog.owner(track).labels.items()}:
            by_group[*alike, pair].append(monitor)
    values = Counter(key for key, _ in {identity[-1] for identity in by_group})
    few_valued = {k: v for k, v in by_group.items() if values[k[-1][0]] <= MOST_POOLED_VALUES}

    pools: dict[tuple[str, Slice | None], Monitor] = {}
    kinds: dict[str, dict[Any, Any]] = {"model": by_model, "fleet": fleet, "group": few_valued}
    for kind, candidates in kinds.items():
        for identity, members in sorted(candidates.items()):
            if len({member.tracks[0].series_id for member in members}) >= FEWEST_POOLED_SERIES:
                pool = _pool_monitor(kind, identity, members, policy)
                pools.setdefault((pool.members, pool.group), pool)
    return list(pools.values())


def _pool_monitor(
    kind: str, identity: tuple[Any, ...], members: Sequence[Monitor], policy: Policy
) -> Monitor:
    level, period_days, *shared = identity
    labels = dict(shared) | {"level": level, "pool": kind}
    varies = any(member.labels.get(key) != value for member in members for key, value in shared)
    return Monitor(
        f"{kind} {_fingerprint(json.dumps(identity))}",
        subject_name(labels),
        labels,
        [member.tracks[0] for member in members],
        period_days,
        policy.rules(labels),
        pool=kind,
        group=Slice(*shared[0]) if varies else None,
    )
