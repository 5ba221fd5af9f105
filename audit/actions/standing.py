"""What stands now: states, open alerts and the corrections in force.

Scripts poll these, so their commands open this group alone, and wait for no array library.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from .. import times
from ..deferred import pd
from ..errors import InputError
from ..labels import TRACK_KEYS, Conditions, Where
from ..store.catalog import Catalog
from .base import Actions

if TYPE_CHECKING:
    from ..alerts.listing import ListedAlert
    from ..metrics.selection import Day
    from ..monitoring.status import CheckRow, ListedStatus
    from ..text.listings import Listing


class StandingActions(Actions):
    def status(
        self, *, where: Conditions = None, day: Day = None, pooled: bool = False
    ) -> pd.DataFrame:
        """Each track, or each pooled monitor, as the last check found it, worst first.

        Before the first check, as one would find it. With `day`, as it stood at that day's end.
        """
        return self.list_status(where=where, day=day, pooled=[pooled])[0].frame()

    def status_and_pools(self, *, where: Conditions = None, day: Day = None) -> list[pd.DataFrame]:
        """`status` of the tracks and of the pools, from one look at the store."""
        return [listing.frame() for listing in self.list_status(where=where, day=day)]

    def list_status(
        self, *, where: Conditions = None, day: Day = None, pooled: Sequence[bool] = (False, True)
    ) -> list[Listing[ListedStatus]]:
        """For each of `pooled`, the rows of `status` as named tuples."""
        from ..monitoring.status import read_status

        with self.store.read() as connection:
            return read_status(
                connection,
                lambda: self.settings.policy,
                parse_labels(connection, where, also=["pool"]),
                day=None if day is None else times.day_number(day),
                pooled=pooled,
                now=self.now(),
            )

    def checks(self, *, limit: int | None = None) -> pd.DataFrame:
        """The runs of `check`, newest first. One that was cut short has no `finished_at`."""
        return self.list_checks(limit=limit).frame()

    def list_checks(self, *, limit: int | None = None) -> Listing[CheckRow]:
        """The rows of `checks` as named tuples."""
        from ..monitoring.status import read_checks

        with self.store.read() as connection:
            return read_checks(connection, limit)

    def alerts(self, *, where: Conditions = None, all: bool = False) -> pd.DataFrame:
        """Open alerts, or `all`. A data alert matches `where` if any of its tracks does."""
        return self.list_alerts(where=where, all=all).frame()

    def list_alerts(self, *, where: Conditions = None, all: bool = False) -> Listing[ListedAlert]:
        """The rows of `alerts` as named tuples."""
        from ..alerts.listing import alert_listing
        from ..alerts.silencing import muting
        from ..store.alerts import IS_OPEN, alerts

        with self.store.read() as connection:
            return alert_listing(
                alerts.read(connection, *[] if all else [IS_OPEN]),
                muting(connection, self.now()),
                parse_alert_labels(connection, where),
            )

    def current_corrections(self, *, where: Conditions = None) -> list[dict[str, Any]]:
        """For polling: each approved correction with its newest rule, as webhooks carry it."""
        from ..corrections import listing
        from ..store.corrections import APPROVED, newest_revisions

        with self._reading() as (connection, catalog):
            approved = listing.select_corrections(connection, catalog, where, APPROVED, self.now())
            pairs = zip(approved, newest_revisions(connection, approved), strict=True)
            return [listing.document(catalog, *pair) for pair in pairs]


def parse_alert_labels(connection: sa.Connection, where: Conditions) -> Where:
    from ..store.alerts import COVERAGE, DATA

    chosen = parse_labels(connection, where, also=["kind", "id", "incident", "pool"])
    if not {*chosen.values.get("kind", ())} <= {COVERAGE, DATA}:
        raise InputError(f"An alert's kind is {COVERAGE} or {DATA}.")
    return chosen


def parse_labels(connection: sa.Connection, where: Conditions, also: Sequence[str] = ()) -> Where:
    """Conditions on the tracks' labels, or on those named in `also`. Typos are refused."""
    chosen = Where.parse(where)
    if named := {key: values for key, values in chosen.values.items() if key not in also}:
        from ..metrics.groups import group_keys
        from ..metrics.selection import Selection

        catalog = Catalog.read(connection)
        keys = [*TRACK_KEYS, *group_keys(catalog), *also]
        if unknown := [key for key in named if key not in keys]:
            raise InputError(f"There is no label {unknown[0]!r}. Use {', '.join(keys)}.")
        Selection(Where(named)).tracks(catalog)
    return chosen
