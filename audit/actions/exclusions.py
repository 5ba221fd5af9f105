"""Declaring and revoking outages."""

from datetime import date, datetime

import pandas as pd
import sqlalchemy as sa

from .. import times
from ..actors import Role
from ..errors import InputError
from ..legacy import rollups
from ..legacy.keys import Selection, group_keys
from ..legacy.selection import TRACK_KEYS, Conditions, Where
from ..store import events, exclusions
from ..store.catalog import Catalog
from ..store.exclusions import Exclusion
from ..store.spans import Spans
from .base import Actions


class ExclusionActions(Actions):
    def exclude(
        self,
        *,
        since: datetime | date | str,
        until: datetime | date | str,
        reason: str,
        where: Conditions = None,
    ) -> int:
        """Leave targets out of every figure, hits and misses alike. Both ends are included."""
        self._require(Role.OPERATOR, "add an exclusion")
        starts, ends = times.moment_text(since), times.moment_text(until)
        first, last = exclusions.window(starts, ends, "UTC")
        if first > last:
            raise InputError(f"--since {starts} is after --until {ends}. Swap them.")
        if not reason.strip():
            raise InputError("An exclusion needs a reason. Add --reason.")
        scope = Where.parse(where)
        with self._changing() as (connection, catalog):
            Selection(scope).tracks(catalog)
            if others := scope.values.keys() - {*TRACK_KEYS, *group_keys(catalog)}:
                raise InputError(
                    f"An exclusion cannot select on {min(others)}. Give its times with --since "
                    "and --until, and its tracks or groups with --where."
                )
            added = exclusions.add(
                connection,
                scope,
                starts=starts,
                ends=ends,
                reason=reason,
                actor=self.actor,
                now=self.now(),
            )
            _rescore(connection, catalog, added)
        return added.id

    def revoke_exclusion(self, exclusion: int, *, reason: str = "") -> None:
        self._require(Role.OPERATOR, "revoke an exclusion")
        with self._changing() as (connection, catalog):
            revoked = exclusions.revoke(
                connection, int(exclusion), reason=reason, actor=self.actor, now=self.now()
            )
            _rescore(connection, catalog, revoked)

    def exclusions(self) -> pd.DataFrame:
        with self.store.read() as connection:
            found = exclusions.read(connection)
        return pd.DataFrame(
            [
                (
                    *(item.id, str(item.scope) or None, item.starts, item.ends, item.reason),
                    *(item.author, times.instant_text(item.created_at)),
                    "standing" if item.revoked_seq is None else "revoked",
                )
                for item in found
            ],
            columns=["id", "scope", "since", "until", "reason", "author", "created_at", "status"],
        )


def _rescore(connection: sa.Connection, catalog: Catalog, exclusion: Exclusion) -> None:
    first, last = (instant // times.DAY for instant in exclusion.window("UTC"))
    tracks = [track for track in catalog.audited_tracks() if exclusion.scope.admits(catalog, track)]
    spans = Spans.of(catalog, tracks, first - 1, last + 1)
    rollups.rebuild(connection, catalog, spans, events.head(connection)[0])
