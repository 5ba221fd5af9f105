"""What an action would touch, for asking first. Nothing here is written."""

from datetime import date, datetime

import sqlalchemy as sa

from .. import times
from ..actors import Role
from ..errors import InputError
from ..labels import Conditions, Where
from ..metrics.reach import Reach, exclusion_reach
from ..metrics.selection import Selection
from ..store import exclusions, schema
from ..store.catalog import Catalog
from ..store.exclusions import Exclusion
from .base import Actions

__all__ = ["Reach", "ReachActions"]


class ReachActions(Actions):
    def exclusion_reach(
        self,
        *,
        since: datetime | date | str,
        until: datetime | date | str,
        where: Conditions = None,
    ) -> Reach:
        """The scored forecasts that `exclude` would take out of the figures."""
        scope, ends = Where.parse(where), (times.moment_text(since), times.moment_text(until))
        with self._reading() as (connection, catalog):
            Selection(scope).tracks(catalog)
            return exclusion_reach(connection, catalog, Exclusion(0, 0, scope, *ends, "", "", 0, 0))

    def revocation_reach(self, exclusion: int) -> Reach:
        """The scored forecasts that `revoke_exclusion` would bring back."""
        with self._reading() as (connection, catalog):
            for standing in exclusions.standing(connection):
                if standing.id == exclusion:
                    return exclusion_reach(connection, catalog, standing)
        raise InputError(f"No exclusion {exclusion} is in force.")

    def exclusions_on(self, track: int, since: date, until: date) -> list[Exclusion]:
        """The standing exclusions that reach into these days of a track."""
        from ..report.data.scope import bears_on

        days = times.day_number(since), times.day_number(until)
        with self._reading() as (connection, catalog):
            standing, tracks = exclusions.standing(connection), [catalog.tracks[track]]
            return [item for item in standing if bears_on(catalog, item, tracks, *days)]

    def undo_reach(self, load: int) -> tuple[int, int]:
        """How many forecasts and actuals `undo` would remove, found by trying it."""
        from ..ingest.loading.undo import undo_load

        self._require(Role.OPERATOR, "undo a load")
        with self.store.rehearse() as connection:
            forecasts, actuals = _stored_rows(connection)
            undo_load(connection, int(load), reason="", actor=self.actor, now=self.now())
            forecasts_left, actuals_left = _stored_rows(connection)
        return forecasts - forecasts_left, actuals - actuals_left


def _stored_rows(connection: sa.Connection) -> tuple[int, int]:
    forecasts = sum(track.rows for track in Catalog.read(connection).tracks.values() if track.live)
    actuals = connection.execute(sa.select(sa.func.count()).select_from(schema.actuals))
    return forecasts, actuals.scalar_one()
