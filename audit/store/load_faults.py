"""What syncs and POSTs rejected, doubted or refused. `check` turns these into data alerts."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import sqlalchemy as sa

from .records import Records

REFUSED, REJECTED, DOUBTED = "refused", "rejected", "doubted"


@dataclass(frozen=True)
class LoadFault:
    id: int
    feed: str  # a source, or the token that posts
    kind: str
    topic: str  # while a fault lasts, another of its kind and topic takes its place
    at: int
    ends_at: int | None  # None where a sync will see it mended
    reason: str
    samples: list[str]
    series_ids: list[int]
    load_id: int | None = None
    row_count: int = 0  # of rejected rows
    mended: bool = False

    def lasts(self, now: int) -> bool:
        return not self.mended and (self.ends_at is None or now < self.ends_at)


faults = Records("load_faults", LoadFault)
_UNMENDED = faults.c.mended == sa.false()


def add(connection: sa.Connection, fault: LoadFault) -> None:
    """Save a fault, in place of a lasting one of the same feed, kind and topic."""
    alike = (faults.c[name] == getattr(fault, name) for name in ("feed", "kind", "topic"))
    lasting = [old for old in faults.read(connection, _UNMENDED, *alike) if old.lasts(fault.at)]
    if lasting:
        faults.save(connection, [replace(fault, id=lasting[0].id, at=lasting[0].at)])
    else:
        faults.save(connection, [replace(fault, id=faults.next_id(connection))])


def awaiting_repair(connection: sa.Connection, feed: str, kind: str) -> list[LoadFault]:
    of_feed = faults.c.feed == feed, faults.c.kind == kind
    return faults.read(connection, _UNMENDED, faults.c.ends_at.is_(None), *of_feed)


def recount(connection: sa.Connection, feed: str, gone_by_load: Mapping[int, int] | None) -> None:
    """Take rejected rows that are mended or gone off their loads' counts. None takes them all."""
    recounted = []
    for fault in awaiting_repair(connection, feed, REJECTED):
        gone = fault.row_count if gone_by_load is None else gone_by_load.get(fault.load_id or 0)
        if gone:
            left = fault.row_count - gone
            recounted.append(replace(fault, row_count=left, mended=left <= 0))
    faults.save(connection, recounted)
