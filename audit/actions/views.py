"""What the pages and the HTTP routes ask, beyond what the commands print. Nothing here writes."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from .. import times
from ..labels import Conditions
from ..metrics.conditional import conditional_coverage
from ..metrics.recent_days import recent_days
from ..metrics.selection import Day, Selection
from ..metrics.series_groups import series_by_group
from ..store import events, monitors
from .base import Actions


@dataclass(frozen=True)
class Fleet:
    """`tracks` and `pools` are as `status` gives them, and each has its "key=value" `groups`."""

    tracks: pd.DataFrame
    pools: pd.DataFrame
    retired: (
        pd.DataFrame
    )  # the tracks that are retired today, with the day that each was `retired_on`
    alerts: pd.DataFrame  # on coverage, past and open
    checked_at: int | None
    unchecked: bool  # figures have changed since the last check, so nobody has been told
    most_group_values: int  # of each group, only so many are monitored on a track


class ViewActions(Actions):
    def fleet(self, day: Day = None) -> Fleet:
        """What `check` would find now, or would have on a past day, whenever it last ran."""
        from ..monitoring import fleet
        from ..stats.slices import MOST_SLICES_PER_KEY

        policy, past = self.settings.policy, None if day is None else times.day_number(day)
        with self._reading() as (connection, catalog):
            check = monitors.last_check(connection)
            evaluation = fleet.current_evaluation(connection, catalog, policy, self.now())
            tracks, pools = (
                fleet.fleet_status(connection, catalog, policy, evaluation, day=past, pooled=pooled)
                for pooled in (False, True)
            )
            return Fleet(
                tracks,
                pools,
                retired=fleet.retired_status(catalog, evaluation),
                alerts=fleet.coverage_alerts(connection, evaluation),
                checked_at=check.started_at if check else None,
                unchecked=fleet.has_unchecked_rows(connection, check),
                most_group_values=MOST_SLICES_PER_KEY,
            )

    def alerting(self) -> pd.DataFrame:
        """`status` of only the tracks and pools that have an alert, ranked apart."""
        from ..monitoring.fleet import alerting_status

        with self.store.read() as connection:
            return alerting_status(connection)

    def newest_day(self) -> str | None:
        """The newest scored day that the last check saw."""
        from ..monitoring.fleet import newest_scored_day

        with self.store.read() as connection:
            return newest_scored_day(connection)

    def last_check(self, *, finished: bool = False) -> monitors.Check | None:
        """The newest check, or the newest that ran to its end."""
        from ..monitoring.fleet import last_finished_check

        with self.store.read() as connection:
            return (last_finished_check if finished else monitors.last_check)(connection)

    def revision(self) -> tuple[object, ...]:
        """A key for caches. It changes with every event, and with checks that log no event."""
        with self.store.read() as connection:
            check = monitors.last_check(connection)
            return (*events.head(connection), check and (check.id, check.finished_at))

    def status_revision(self) -> tuple[object, ...]:
        """A key for caches of `status`, which once a check has run changes only with the next."""
        if check := self.last_check():
            return "checked", check.id, check.started_at
        return self.version(), self.freshness_period()

    def freshness_period(self) -> int:
        """A key for caches of `fleet`. It grows as often as data may have fallen overdue."""
        from ..monitoring.fleet import freshness_period

        return freshness_period(self.last_check(), self.now())

    def has_tracks(self) -> bool:
        with self._reading() as (_, catalog):
            return bool(catalog.audited_tracks())

    def series_by_group(self) -> dict[str, list[str]]:
        """For each "key=value" that is part of some series' names, those series."""
        with self._reading() as (_, catalog):
            return series_by_group(catalog)

    def trails(self, ends: Mapping[int, str]) -> pd.DataFrame:
        """Daily counts of the newest periods of each track, given by id with its last day."""
        days = {track: times.day_number(day) for track, day in ends.items()}
        with self._reading() as (connection, catalog):
            return recent_days(connection, catalog, days)

    def judged_cells(
        self,
        key: str,
        *,
        where: Conditions = None,
        since: Day = None,
        until: Day = None,
        zero_width: bool = False,
    ) -> pd.DataFrame:
        """Coverage by one key, with a verdict on each value that allows for their number."""
        selection = Selection.parse(where, since, until)
        with self._reading() as (connection, catalog):
            return conditional_coverage(connection, catalog, key, selection, zero_width=zero_width)

    def episodes(self, track: int, *, since: Day = None, until: Day = None) -> pd.DataFrame:
        """A track's longest and largest runs of misses, as a report lists them."""
        from ..report.data.episodes import track_episodes

        days = Selection.parse(None, since, until)
        with self._reading() as (connection, catalog):
            return track_episodes(connection, catalog, track, days.first, days.last)
