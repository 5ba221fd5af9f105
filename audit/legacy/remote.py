"""Series that are audited in place: the store has their roll-ups, and a source has their rows."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, Protocol

import sqlalchemy as sa

from ..columns import Columns
from ..errors import InputError
from ..store.catalog import Catalog, Series, Spread, Track
from ..store.spans import Spans


class Remote(Protocol):
    """One source. `connection` is the store's."""

    def forecasts(self, connection: sa.Connection, catalog: Catalog, spans: Spans) -> Columns: ...

    def actuals(self, connection: sa.Connection, catalog: Catalog, spans: Spans) -> Columns: ...

    def rescore(self, connection: sa.Connection, days: tuple[int, int], seq: int) -> None:
        """Have the source compute these days' roll-ups again, and save what it shows."""


Remotes = Callable[[str], Remote]


def named(connection: sa.Connection, source: str) -> Remote:
    remotes: Remotes = connection.get_execution_options()["in_place_sources"]
    return remotes(source)


def by_source(
    connection: sa.Connection, catalog: Catalog, spans: Spans, owners: Spread[Any]
) -> Iterator[tuple[Remote, Spans]]:
    """Those of the spans that are audited in place."""
    for source, part in owners.split(lambda item: catalog.owner(item).source):
        if source is not None:
            yield named(connection, source), spans.take(part)


def refuse(catalog: Catalog, items: Iterable[Series | Track], what: str) -> None:
    """For what rests on the rows' history, which only the store keeps."""
    for series in map(catalog.owner, items):
        if series.source is not None:
            raise InputError(
                f"{series.name!r} is audited in place, and its source {series.source!r} shows "
                f"only its present rows, so {what} is not possible. Choose other series with "
                "--where, or load these rows into a store of their own with `covaudit ingest`."
            )
