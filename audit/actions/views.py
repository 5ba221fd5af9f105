"""What the pages ask, beyond what the commands print. Nothing here writes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd
import sqlalchemy as sa

from .. import times
from ..arrays import order_by
from ..legacy import rollups, scoring
from ..legacy.cells import judged_cells
from ..legacy.keys import Day, Selection
from ..legacy.selection import TRACK_KEYS, Conditions, Where
from ..legacy.trails import trails
from ..store import events, monitors
from ..store.alerts import alerts
from ..store.spans import Spans
from .base import Actions

if TYPE_CHECKING:
    from ..conformal.methods import Recipe
    from ..monitoring.check import Findings

# Data falls overdue by the clock alone, so states are worked out afresh this often.
FRESH_SECONDS = 15 * times.MINUTE
_NOT_GROUPS = (*TRACK_KEYS, "pool")
# Events that cannot move a state: what a check logs itself, and what people do about alerts.
_INERT = (
    *("alert.fired", "alert.escalated", "alert.reopened", "alert.revised", "alert.resolved"),
    *("alert.acknowledged", "correction.", "silence.", "message.", "policy.", "report.", "token."),
)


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
        from ..monitoring.check import survey
        from ..monitoring.rehearsal import states_on
        from ..monitoring.status import alert_table, status_table

        policy, everything = self.settings.policy, Where()
        with self._reading() as (connection, catalog):
            last = monitors.last_check(connection)
            unchecked = bool(rollups.changed_since(connection, last.seq if last else 0))
            found = None if unchecked else self._still_standing(connection, last)
            found = found or survey(connection, policy, self.now(), catalog=catalog)
            known = {alert.id: alert for alert in (*alerts.read(connection), *found.alerts)}
            states = list(found.states.values())
            if day is not None:
                number = times.day_number(day)
                states = [
                    state
                    for pooled in (False, True)
                    for state in states_on(
                        connection,
                        number,
                        policy,
                        everything,
                        pooled=pooled,
                        found=found,
                        catalog=catalog,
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

    def _still_standing(
        self, connection: sa.Connection, last: monitors.Check | None
    ) -> "Findings | None":
        """What a check of the last few minutes found, unless something has happened since."""
        from ..monitoring.check import Findings

        if not last or not 0 <= self.now() - last.started_at < FRESH_SECONDS:
            return None
        if not all(one.type.startswith(_INERT) for one in events.read(connection, after=last.seq)):
            return None
        policy, states = self.settings.policy, monitors.states.read(connection)
        if any(one.rules != policy.rules(one.labels).signature for one in states):
            return None
        by_key = {one.key: one for one in states}
        return Findings(last.seq, by_key, by_key)

    def has_tracks(self) -> bool:
        with self._reading() as (_, catalog):
            return bool(catalog.audited_tracks())

    def alerting(self) -> pd.DataFrame:
        """`status` of only the tracks and pools that have an alert, each kind ranked by itself."""
        from ..monitoring.status import status_table

        with self.store.read() as connection:
            states = monitors.states.read(connection, monitors.states.c.alert_id.is_not(None))
        return pd.concat(
            status_table(states, Where(), pooled=pooled, checked_at=None)
            for pooled in (False, True)
        )

    def newest_day(self) -> str | None:
        """The newest scored day that the last check saw."""
        from ..monitoring.status import day_text

        day = monitors.states.c.as_of
        with self.store.read() as connection:
            found = monitors.states.read(connection, day.is_not(None), order=day.desc(), limit=1)
        return day_text(found[0].as_of) if found else None

    def usual_recipe(self, track: int) -> "Recipe":
        """What `recalibrate` replays on a track when it is given no options."""
        from ..corrections.auto_propose import default_recipe
        from ..corrections.lifecycle import labels_of

        with self._reading() as (connection, catalog):
            own = catalog.tracks[track]
            labels = labels_of(connection, catalog, [own])[track]
        return default_recipe(own, self.settings.corrections.rules(labels))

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
        from ..report.data.backtests import worst_episodes

        days = Selection.parse(None, since, until)
        with self._reading() as (connection, catalog):
            spans = Spans.of(catalog, [catalog.tracks[track]], days.first, days.last)
            rows = scoring.scored_rows(connection, catalog, spans)
            rows = rows.take(order_by(rows.key("target_time")))
            return pd.DataFrame(worst_episodes(catalog, rows) if rows.size else [])

    def class_count(self, track: int) -> int:
        """How many classes a track of prediction sets has named: the size of a full set."""
        from ..corrections.track_log import read_logs

        with self._reading() as (connection, catalog):
            (log,) = read_logs(connection, catalog, [catalog.tracks[track]])
            return len(log.sets.classes)

    def revision(self) -> tuple[object, ...]:
        """A key for caches. It changes with every event, and with every check, which logs none
        if it finds nothing new."""
        with self.store.read() as connection:
            check = monitors.last_check(connection)
            return (*events.head(connection), check and (check.id, check.finished_at))

    def last_check(self, *, finished: bool = False) -> monitors.Check | None:
        checks = monitors.checks
        with self.store.read() as connection:
            conditions = [checks.c.finished_at.is_not(None)] * finished
            found = checks.read(connection, *conditions, order=checks.c.id.desc(), limit=1)
        return next(iter(found), None)
