"""One pull from a live table: the rows that are new or changed since the last one.

The watermark narrows what is read, and fingerprints of the rows read last time drop what is
unchanged. Totals of the rows under the watermark catch what it should have shown and did not.
"""

import hashlib
import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd

from ...arrays import Array, Bools
from ...settings.load_options import LoadOptions
from ...settings.routes import from_environment
from ...settings.sources import SourceSettings
from ...store.watermarks import Watermark
from ...times import parse_duration
from ..parsed import Chunk, Source
from ..readers.batches import Grid
from ..readers.header import require
from ..sources import grid_source
from .connection import Database, RowFilter, Values, fetched, query_grid
from .watermark import SourceTable

_FINGERPRINT = np.dtype("<u8")
# A stored format: never add to it.
_ALWAYS_DIGESTED = (
    *("map", "set", "group", "timezone", "utc", "unit", "period", "stamps", "forecast_stamps"),
    *("actual_stamps", "nowcasts", "date_order", "decimal", "strict"),
)


class NothingNewError(Exception):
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


class Pull:
    """Read `source` to its end; `watermark` is then the one to record with the load."""

    def __init__(self, entry: SourceSettings, options: LoadOptions, last: Watermark | None) -> None:
        self._entry, self._options = entry, options
        self._database = open_database(entry)
        definition = definition_of(entry, self._database)
        self._last = last if last and last.definition == definition else Watermark(definition)
        self._seen = np.frombuffer(self._last.seen or b"", _FINGERPRINT)
        self._read: list[Array] = []
        self._news = 0
        self.watermark = self._last
        name = f"{entry.name}: {self._database.name}"
        self._source = grid_source(name, self._grid, options, may_be_empty=True)
        self.source: Source = replace(self._source, chunks=self._chunks())

    def _chunks(self) -> Iterator[Chunk]:
        yield from self._source.chunks
        if not self._news:
            raise NothingNewError
        seen = np.sort(np.concatenate(self._read)).astype(_FINGERPRINT, copy=False)
        self.watermark = replace(self.watermark, seen=seen.tobytes())

    @contextmanager
    def _grid(self) -> Iterator[Grid]:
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
            with query_grid(connection, query, self._filter(table, query)) as grid:
                yield grid

    def _narrowed(self, table: SourceTable, name: str) -> str | None:
        """The query for the rows from the last edge on, unless those under it have changed."""
        last, verify = self._last, self._entry.verify
        column = table.column(require(name, table.plan.header, "watermark"))
        edge = table.edge(column, timedelta(seconds=parse_duration(self._entry.overlap)))
        totals = table.totals(column, edge) if edge and verify else []
        self.watermark = Watermark(last.definition, edge, totals)
        if last.edge and verify and last.totals:
            now = totals if edge == last.edge else table.totals(column, last.edge)
            # Fewer rows are usual: a row that is changed moves up, and old ones are deleted.
            added = int(now[0]) > int(last.totals[0])
            edited = now[0] == last.totals[0] and not all(map(_close, now, last.totals))
            if added or edited:
                self.watermark = replace(self.watermark, unreliable=edited)
                self.source.reading.changes_only = False
                return None
        return table.since(column, last.edge) if last.edge else None

    def _filter(self, table: SourceTable, query: str) -> RowFilter:
        if not len(self._seen) or table.long_form_target is None:
            return self._unseen
        # A quantile is paired with its partner, changed or not, so whole targets are kept.
        place, changed = table.long_form_target, set[Any]()
        for values in fetched(table.connection, query):
            changed.update(values[place][row] for row in np.flatnonzero(self._unseen(values)))
        return lambda values: np.array([target in changed for target in values[place]], bool)

    def _unseen(self, values: Values) -> Bools:
        texts = np.array(list(map(repr, zip(*values, strict=True))), object)
        prints = pd.util.hash_array(texts, categorize=False)
        self._read.append(prints)
        unseen = np.ones(len(prints), bool)
        if len(self._seen):
            unseen = self._seen.take(np.searchsorted(self._seen, prints), mode="clip") != prints
        self._news += int(unseen.sum())
        return unseen


def _close(one: str, other: str) -> bool:
    """A parallel sum differs in its last digits from one run to the next."""
    return one == other or math.isclose(float(one), float(other), rel_tol=1e-13)
