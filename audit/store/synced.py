"""What each source held when `sync` last read it: a checksum per target, fingerprints per row."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import pandas as pd
import sqlalchemy as sa

from . import bulk
from .records import Records

_PAGES = sa.table("synced_rows", *map(sa.column, ("source", "page", "fingerprints")))


@dataclass(frozen=True)
class SyncedSource:
    name: str
    definition: str = ""  # a digest of its settings: with other settings, reading starts afresh
    revision: int = 0  # rises with each save, so that a sync knows when it was overtaken
    seq: int = 0  # the newest event that the last sync knew of
    edge: str = ""  # of the watermark
    lines: int = 0  # how many rows it has ever shown
    series_ids: list[int] = field(default_factory=list)
    paired: list[str] = field(default_factory=list)  # in long form, quantiles seen with a partner
    targets: bytes = (
        b""  # a blob of `target`, `checksum`, and the `page` and `first_line` of its rows
    )


sources = Records("synced_sources", SyncedSource)


def last_sync(connection: sa.Connection, source: str) -> SyncedSource:
    return next(iter(sources.get(connection, [source])), SyncedSource(source))


def read_pages(connection: sa.Connection, source: str, pages: Iterable[int]) -> list[pd.DataFrame]:
    query = sa.select(_PAGES.c.fingerprints).where(_PAGES.c.source == source)
    blobs = connection.scalars(query.where(_PAGES.c.page.in_(pages)))
    return [bulk.from_blob(blob) for blob in blobs]


def replace_pages(
    connection: sa.Connection, source: str, old: Iterable[int] | None, rows: pd.DataFrame
) -> None:
    """Drop the `old` pages, or all if None, and store the rows by their `page`."""
    chosen = sa.true() if old is None else _PAGES.c.page.in_(old)
    connection.execute(_PAGES.delete().where(_PAGES.c.source == source, chosen))
    pages = ((source, page, bulk.to_blob(part)) for page, part in rows.groupby("page"))
    bulk.upsert(connection, _PAGES, ("source", "page"), pages)
