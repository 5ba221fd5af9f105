"""Which rules each zone's local days were counted by, so that an update of tzdata is noticed."""

import hashlib

import sqlalchemy as sa

from .. import zones
from . import bulk

_RULES = sa.table("zone_rules", sa.column("zone"), sa.column("digest"))
_SERIES = sa.table("series", sa.column("zone"))


def outdated(connection: sa.Connection) -> dict[str, str]:
    """The series' zones whose installed rules are not those noted, with the digests of these."""
    used = zones.names() & {*connection.scalars(sa.select(_SERIES.c.zone).distinct())} - {"UTC"}
    noted = {*map(tuple, connection.execute(sa.select(_RULES)))} if used else set()
    return dict({(name, hashlib.sha256(zones.rules(name)).hexdigest()) for name in used} - noted)


def note(connection: sa.Connection) -> None:
    bulk.upsert(connection, _RULES, ["zone"], outdated(connection).items())
