"""Checking and mending the store."""

import json
from collections.abc import Sequence

import pandas as pd

from .. import times
from ..actors import Role
from ..metrics import integrity
from ..store import events
from .base import Actions

_NAMED_TRACKS = 5


class UpkeepActions(Actions):
    def check_store(self) -> pd.DataFrame:
        """Whether the event chain holds, and whether the roll-ups equal the rows."""
        with self._reading() as (connection, catalog):
            broken, (count, head) = events.first_break(connection), events.head(connection)
            faulty = integrity.faulty_tracks(connection, catalog)
        chain = f"{count:,} events; head {head}"
        if broken is not None:
            chain = f"Event {broken} was changed or removed. Restore the store from a backup."
        in_place = [catalog.owner(track).source is not None for track in catalog.audited_tracks()]
        rolled = f"{in_place.count(False):,} tracks equal their rows"
        if any(in_place):
            rolled += f"; {sum(in_place):,} audited in place add up to their last sync's counts"
        if faulty:
            names = (catalog.track_keys(track).values() for track in faulty[:_NAMED_TRACKS])
            examples = "; ".join(" ".join(str(key) for key in name if key) for name in names)
            rolled = (
                f"{len(faulty):,} differ from their rows ({examples}). "
                "Run `covaudit store rebuild`."
            )
        return pd.DataFrame(
            [("event chain", broken is None, chain), ("roll-ups", not faulty, rolled)],
            columns=["check", "ok", "detail"],
        )

    def rebuild_store(self) -> int:
        """Recompute every roll-up from the rows. Returns the number of tracks."""
        self._require(Role.OPERATOR, "rebuild the store")
        with self._changing() as (connection, catalog):
            seq = events.append(connection, "store.rebuilt", {}, actor=self.actor, now=self.now())
            return integrity.rebuild_all(connection, catalog, seq)

    def events(self, *, kinds: Sequence[str] = (), after: int = 0) -> pd.DataFrame:
        """The event log. A kind that ends in a dot, such as "alert.", stands for all under it."""
        with self.store.read() as connection:
            logged = events.read(connection, kinds=kinds, after=after)
            rows = [vars(event).copy() for event in logged]
        for row in rows:
            row["at"] = times.instant_text(row["at"])
            row["identity"] = "signed in" if row["actor_verified"] else "self-declared"
            row["data"] = json.dumps(row["data"], ensure_ascii=False)
        columns = ["seq", "at", "type", "actor", "identity", "data", "hash"]
        return pd.DataFrame(rows, columns=columns)
