"""One pull from a live table: the rows that are new or changed since the last one.

The watermark narrows what is read, and fingerprints of the rows read last time drop what is
unchanged. Totals of the rows under the watermark catch what it should have shown and did not.
"""

import hashlib
import json
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd
import sqlalchemy as sa

from ...actors import Actor
from ...array_types import Array, Bools
from ...settings.load_options import LoadOptions
from ...settings.routes import from_environment
from ...settings.sources import SourceSettings
from ...store import watermarks
from ...store.catalog import Catalog
from ...store.engine import Store
from ...store.watermarks import Watermark
from ...times import parse_duration
from ..loading.pipeline import load_sources
from ..loading.result import LoadResult, Progress
from ..readers.batches import RawTable
from ..readers.header import require
from ..sources import result_source
from .connection import Database, RowFilter, Values, fetched, read_query
from .watermark import SourceTable

_FINGERPRINT = np.dtype("<u8")
# A stored format: never add to it.
_ALWAYS_DIGESTED = (
    *("map", "set", "group", "timezone", "utc", "unit", "period", "stamps", "forecast_stamps"),
    *("actual_stamps", "nowcasts", "date_order", "decimal", "strict"),
)


class _NothingNewError(Exception):
    """Ends a pull before it becomes a load."""


def open_database(entry: SourceSettings) -> Database:
    return Database(
        entry.url or from_environment(entry.url_env or ""),
        table=entry.table,
        query=entry.query,
        password=entry.password_env and from_environment(entry.password_env),
    )


def definition_of(entry: SourceSettings, database: Database) -> str:
    """A digest of the settings that decide which rows are read, and how.

    Stores keep it, and a source whose digest changes is read afresh. So an option that is at its
    default is left out, unless it was there in 0.2.0, which digested those too.
    """
    defaults = vars(LoadOptions())
    options = {
        name: value
        for name, value in entry.declarations.items()
        if name in _ALWAYS_DIGESTED or value != defaults[name]
    }
    meaning = [database.name, entry.query, entry.watermark, options]
    return hashlib.sha256(json.dumps(meaning, sort_keys=True).encode()).hexdigest()


def sync_source(
    store: Store, entry: SourceSettings, *, actor: Actor, now: Callable[[], int], progress: Progress
) -> LoadResult | None:
    """Load what is new in a source, and record how far it was read. None if nothing is new."""

    def record(connection: sa.Connection, _: Catalog, result: LoadResult) -> None:
        # A sync that finished meanwhile may have read newer values than this one did.
        if watermarks.position(connection, entry.name) != (newest_load, last):
            raise _NothingNewError
        watermarks.record(connection, entry.name, result.load.id, pull.watermark)

    options, newest_load, last = entry.options, None, None
    if store.exists():
        with store.read() as connection:
            newest_load, last = watermarks.position(connection, entry.name)
    pull = Pull(entry, options, last)
    try:
        return load_sources(
            store, [pull.source], options, actor=actor, now=now, progress=progress, after=record
        )[0]
    except _NothingNewError:
        return None


class Pull:
    """One reading of a source. Once `source` is read to its end, `watermark` is the next one."""

    def __init__(self, entry: SourceSettings, options: LoadOptions, last: Watermark | None) -> None:
        self._entry, self._options = entry, options
        self._database = open_database(entry)
        definition = definition_of(entry, self._database)
        self._last = last if last and last.definition == definition else Watermark(definition)
        self._seen = np.frombuffer(self._last.seen or b"", _FINGERPRINT)
        self._fingerprints_read: list[Array] = []
        self._new_rows = 0
        self.watermark = self._last
        name = f"{entry.name}: {self._database.name}"
        self.source = result_source(name, self._changed_rows(), options, may_be_empty=True)

    @contextmanager
    def _changed_rows(self) -> Iterator[RawTable]:
        with self._database.connected() as connection:
            query = self._database.select(connection)
            table = SourceTable(connection, query, self._options)
            self.source.reading.changes_only = self._last.seen is not None
            if self._entry.watermark and not self._last.unreliable:
                query = self._narrowed(table, self._entry.watermark) or query
            if self.watermark.unreliable:
                self.source.reading.notes.append(
                    f"Rows have changed without a rise in {self._entry.watermark}, so every sync "
                    "reads all of them. For a quicker one, name a column that rises with "
                    "each change."
                )
            with read_query(connection, query, self._filter(table, query)) as rows:
                yield rows
        if not self._new_rows:
            raise _NothingNewError
        seen = np.sort(np.concatenate(self._fingerprints_read)).astype(_FINGERPRINT, copy=False)
        self.watermark = replace(self.watermark, seen=seen.tobytes())

    def _narrowed(self, table: SourceTable, name: str) -> str | None:
        """The query for the rows from the last edge on, unless those under it have changed."""
        last, verify = self._last, self._entry.verify
        column = table.column(require(name, table.mapping.header, "watermark"))
        edge = table.edge(column, timedelta(seconds=parse_duration(self._entry.overlap)))
        totals = table.totals(column, edge) if edge and verify else []
        self.watermark = Watermark(last.definition, edge, totals)
        if last.edge and verify and last.totals:
            current = totals if edge == last.edge else table.totals(column, last.edge)
            # Fewer rows are usual: a row that is changed moves up, and old ones are deleted.
            added = int(current[0]) > int(last.totals[0])
            edited = current[0] == last.totals[0] and not _same_totals(current, last.totals)
            if added or edited:
                self.watermark = replace(self.watermark, unreliable=edited)
                self.source.reading.changes_only = False
                return None
        return table.since(column, last.edge) if last.edge else None

    def _filter(self, table: SourceTable, query: str) -> RowFilter:
        if not len(self._seen) or table.long_form_target is None:
            return self._unseen
        # A quantile is paired with its partner, changed or not, so whole targets are kept.
        position, changed = table.long_form_target, set[Any]()
        for values in fetched(table.connection, query):
            changed.update(values[position][row] for row in np.flatnonzero(self._unseen(values)))
        return lambda values: np.array([target in changed for target in values[position]], bool)

    def _unseen(self, values: Values) -> Bools:
        """Which rows the last sync did not read as they are now. Notes their fingerprints."""
        texts = np.array(list(map(repr, zip(*values, strict=True))), object)
        fingerprints = pd.util.hash_array(texts, categorize=False)
        self._fingerprints_read.append(fingerprints)
        unseen = np.ones(len(fingerprints), bool)
        if len(self._seen):
            nearest = self._seen.take(np.searchsorted(self._seen, fingerprints), mode="clip")
            unseen = nearest != fingerprints
        self._new_rows += int(unseen.sum())
        return unseen


def _same_totals(totals: list[str], others: list[str]) -> bool:
    """A parallel sum differs in its last digits from one run to the next."""
    pairs = zip(totals, others, strict=False)
    return all(a == b or math.isclose(float(a), float(b), rel_tol=1e-13) for a, b in pairs)
