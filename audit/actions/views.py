"""What the overview and the track page ask, beyond what the commands print. Nothing here writes."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from .. import times
from ..arrays import order_by
from ..coverage.cells import judged_cells
from ..coverage.keys import Day, Selection
from ..coverage.trails import trails
from ..store import monitors, rollups, scoring
from ..store.alerts import alerts
from ..store.selection import TRACK_KEYS, Conditions, Where
from ..store.spans import Spans
from .base import Actions

_NOT_GROUPS = (*TRACK_KEYS, "pool")


@dataclass(frozen=True)
class Fleet:
    """`tracks` and `pools` are as `status` gives them, and each has its "key=value" `groups`."""

    tracks: pd.DataFrame
    pools: pd.DataFrame
    alerts: pd.DataFrame  # all of them, past and open
    checked_at: int | None
    unchecked: bool  # figures have changed since the last check, so nobody has been told


class ViewActions(Actions):
    def fleet(self, day: Day = None) -> Fleet:
        """What `check` would find now, or would have on a past day, whenever it last ran."""
        from ..monitor.hindsight import states_on
        from ..monitor.survey import survey
        from ..monitor.tables import alert_table, status_table

        policy, everything = self.settings.policy, Where()
        with self.store.read() as connection:
            last = monitors.last_check(connection)
            unchecked = bool(rollups.changed_since(connection, last.seq if last else 0))
            found = survey(connection, policy, self.now())
            known = {alert.id: alert for alert in (*alerts.read(connection), *found.alerts)}
            states = list(found.states.values())
            if day is not None:
                number = times.day_number(day)
                states = [
                    state
                    for pooled in (False, True)
                    for state in states_on(
                        connection, number, policy, everything, pooled=pooled, found=found
                    )
                ]
        checked_at = last.started_at if last else None
        groups = {
            state.track_id or state.name: frozenset(
                [
                    *state.groups,
                    *(f"{k}={v}" for k, v in state.labels.items() if k not in _NOT_GROUPS),
                ]
            )
            for state in states
        }
        tracks, pools = (
            status_table(states, everything, pooled=pooled, checked_at=checked_at)
            for pooled in (False, True)
        )
        return Fleet(
            tracks.assign(groups=tracks["track_id"].astype(object).map(groups).astype(object)),
            pools.assign(groups=pools["name"].astype(object).map(groups).astype(object)),
            alert_table(list(known.values()), ()),
            checked_at,
            unchecked,
        )

    def series_by_group(self) -> dict[str, list[str]]:
        """For each "key=value" that is part of some series' names, those series."""
        found: dict[str, list[str]] = {}
        with self._reading() as (_, catalog):
            for series in catalog.series.values():
                for key, value in series.labels.items() if series.live else ():
                    found.setdefault(f"{key}={value}", []).append(series.name)
        return found

    def trails(self, ends: Mapping[int, str]) -> pd.DataFrame:
        """Daily counts of the newest periods of each track, given by id with its last day."""
        days = {track: times.day_number(day) for track, day in ends.items()}
        with self._reading() as (connection, catalog):
            return trails(connection, catalog, days)

    def judged_cells(
        self, key: str, *, where: Conditions = None, since: Day = None, until: Day = None
    ) -> pd.DataFrame:
        """Coverage by one key, with a verdict on each cell that allows for their number."""
        with self._reading() as (connection, catalog):
            return judged_cells(connection, catalog, key, Selection.parse(where, since, until))

    def episodes(self, track: int, *, since: Day = None, until: Day = None) -> pd.DataFrame:
        """A track's longest and largest runs of misses, as a report lists them."""
        from ..report.sequences import worst_episodes

        days = Selection.parse(None, since, until)
        with self._reading() as (connection, catalog):
            spans = Spans.of(catalog, [catalog.tracks[track]], days.first, days.last)
            rows = scoring.scored_rows(connection, catalog, spans)
            rows = rows.take(order_by(rows.key("target_time")))
            return pd.DataFrame(worst_episodes(catalog, rows) if rows.size else [])

    def class_count(self, track: int) -> int:
        """How many classes a track of prediction sets has named: the size of a full set."""
        from ..monitor.correction_log import read_logs

        with self._reading() as (connection, catalog):
            (log,) = read_logs(connection, catalog, [catalog.tracks[track]])
            return len(log.sets.classes)
