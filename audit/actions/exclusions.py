"""Declaring and revoking outages."""

from datetime import date, datetime

import pandas as pd

from .. import times
from ..actors import Role
from ..errors import InputError, Message
from ..labels import TRACK_KEYS, Conditions, Where
from ..metrics import rollups
from ..metrics.groups import group_keys
from ..metrics.selection import Selection
from ..store import exclusions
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
            raise InputError(Message("{since} {} is after {until} {}. Swap them.", starts, ends))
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
            actor, now = self.actor, self.now()
            added = exclusions.add(
                connection, scope, starts=starts, ends=ends, reason=reason, actor=actor, now=now
            )
            rollups.rescore_exclusion(connection, catalog, added)
        return added.id

    def revoke_exclusion(self, exclusion: int, *, reason: str = "") -> None:
        self._require(Role.OPERATOR, "revoke an exclusion")
        with self._changing() as (connection, catalog):
            revoked = exclusions.revoke(
                connection, int(exclusion), reason=reason, actor=self.actor, now=self.now()
            )
            rollups.rescore_exclusion(connection, catalog, revoked)

    def exclusions(self) -> pd.DataFrame:
        """Each exclusion, with how many `rows` it covers at present if it stands."""
        with self._reading() as (connection, catalog):
            made = exclusions.read(connection)
            counts = [
                None if e.revoked_seq else rollups.excluded_rows(connection, catalog, e)
                for e in made
            ]
        rows = [vars(exclusion).copy() for exclusion in made]
        for row in rows:
            row.update(scope=str(row["scope"]) or None, since=row["starts"], until=row["ends"])
            row["created_at"] = times.instant_text(row["created_at"])
            row["status"] = "standing" if row["revoked_seq"] is None else "revoked"
        columns = ["id", "scope", "since", "until", "reason", "author", "created_at", "status"]
        return pd.DataFrame(rows, columns=columns).assign(rows=pd.array(counts, "Int64"))
