"""The names that series and models have had. The event log is their only record."""

from collections.abc import Iterable
from typing import NamedTuple

import sqlalchemy as sa

from ..labels import Where
from . import events

RENAMED = "series.renamed"


class Rename(NamedTuple):
    seq: int
    key: str  # "series" or "model"
    old: str
    new: str


def read(connection: sa.Connection) -> list[Rename]:
    """Oldest first."""
    logged = events.read(connection, kinds=[RENAMED])
    return [Rename(e.seq, e.data["key"], e.data["old"], e.data["new"]) for e in logged]


def current_names(renames: Iterable[Rename]) -> dict[tuple[str, str], str]:
    """By key and former name. A name that was given anew is no former one."""
    names: dict[tuple[str, str], str] = {}
    for _, key, old, new in renames:
        names |= {former: new for former, name in names.items() if (former[0], name) == (key, old)}
        names[key, old] = new
        names.pop((key, new), None)
    return names


def follow(where: Where, renames: Iterable[Rename]) -> Where:
    """The conditions, with the names that the renames gave."""
    values = dict(where.values)
    for _, key, old, new in renames:
        if key in values:
            values[key] = tuple(new if value == old else value for value in values[key])
    return Where(values)
