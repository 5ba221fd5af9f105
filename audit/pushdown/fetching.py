"""Some tracks' rows from their source, in the shape of those that the store holds."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from .. import times
from ..arrays import combine, number, order_by
from ..columns import Columns
from ..errors import InputError
from ..ingest.parsing.cells import Faults, read_names
from ..ingest.readers.batches import from_values
from ..store.catalog import Catalog
from ..store.spans import Spans
from .clock import Clock
from .deduplicate import BOUNDS, Fate, Sifting
from .dialects import among, any_of
from .levels import Shares
from .naming import Naming, searchable
from .table import Table

CHANGED = (
    "has changed since the last sync, so its rows do not match the figures. Run `covaudit sync`."
)
# Of one query, so that its text stays within what an engine accepts.
_MOST_SPANS, _MOST_RANGES = 1000, 50

Spellings = Mapping[int, list[list[Any]]]  # by the spans' owner


class Fetcher:
    def __init__(
        self, table: Table, shares: Shares, clock: Clock, catalog: Catalog, source: str
    ) -> None:
        self._table, self._shares, self._clock = table, shares, clock
        self._catalog, self._source = catalog, source

    def forecasts(self, spans: Spans, spellings: Spellings) -> Columns:
        parts = (self._forecasts(lot, spellings) for lot in _lots(spans))
        return Columns.concat(parts)

    def actuals(self, spans: Spans, spellings: Spellings) -> Columns:
        return Columns.concat(self._actuals(lot, spellings) for lot in _lots(spans))

    def _sifting(self, spans: Spans, spellings: Spellings) -> Sifting:
        """Whole series, since any of their rows may give a target its actual."""
        table = self._table
        by_days: dict[tuple[int, int], list[Sequence[Any]]] = {}
        listed = (column.tolist() for column in (spans.owner, spans.first, spans.last))
        for owner, first, last in zip(*listed, strict=True):
            by_days.setdefault((first, last), []).extend(spellings.get(owner, ()))
        names = [table.name(table.keys[i]) for i in searchable(table) if i < len(table.series)]
        condition = any_of(
            " AND ".join([table.on_days(*days), *_matching(names, found)])
            for days, found in by_days.items()
        )
        return Sifting(table, self._shares, self._clock, condition)

    def _forecasts(self, spans: Spans, spellings: Spellings) -> Columns:
        table, sifting = self._table, self._sifting(spans, spellings)
        wanted = [one for track in set(spans.owner.tolist()) for one in spellings[track]]
        tests = _matching([*(sifting.keys[i] for i in searchable(table)), "band"], wanted)
        keys = [*sifting.keys, "shape", "band"]
        numbers = ("lower", "upper", "served_lower", "served_upper", "point", "scale")
        columns = [*keys, "target", "issued", *BOUNDS, "point", "scale", "case_key", "tag"]
        found, rows = table.fetch(
            f"SELECT {', '.join(columns)} FROM ({sifting.forecasts(with_actuals=False)}) r "
            f"WHERE fate = {Fate.COUNTED} AND {' AND '.join(tests)}",
            len(keys),
            dict.fromkeys(("target_time", "issued_at"), np.int64)
            | dict.fromkeys(numbers, float)
            | dict.fromkeys(("case", "correction"), object),
        )
        # What the source has gained since the last sync must not enter the shared catalog.
        catalog = self._catalog.copy()
        naming = Naming(table, self._shares, found, catalog, self._source)
        rows = rows.take(naming.is_usable(rows["key"]))
        rows |= naming.tracks(rows["key"], rows["target_time"], rows["issued_at"])
        rows = rows.take(spans.holds(rows["track"], self._days(rows)))
        tracks = self._catalog.of_tracks(rows["track"])
        first, last = tracks(lambda t: t.first_target), tracks(lambda t: t.last_target)
        rows = rows.take((rows["target_time"] >= first) & (rows["target_time"] <= last))
        if (rows["group"] >= len(self._catalog.groups)).any():
            raise InputError(CHANGED)
        for name in ("point", "scale"):
            rows[name] = np.where(np.isinf(rows[name]), np.nan, rows[name])
        tags = _texts(rows["correction"])
        tags[tags == ""] = None
        return Columns(rows, case=_texts(rows["case"]), correction=tags)

    def _actuals(self, spans: Spans, spellings: Spellings) -> Columns:
        table, sifting = self._table, self._sifting(spans, spellings)
        key = ", ".join([*sifting.series, "target", "known", "case_key"])
        found, rows = table.fetch(
            f"SELECT {key}, min(offered) FROM ({sifting.with_actuals()}) r "
            f"WHERE settled IS NOT NULL GROUP BY {key} HAVING min(offered) = max(offered)",
            len(sifting.series),
            {"target_time": np.int64, "known_at": np.int64, "case": object, "actual": float},
        )
        values = {name: [one[i] for one in found] for i, name in enumerate(table.series)}
        names = table.cells(values, len(found)).series(Faults(len(found)), {})
        ids = {series.name: series.id for series in self._catalog.of_series(spans.owner).items}
        rows["series"] = np.array([ids.get(name, 0) for name in names], np.int64)[rows["key"]]
        rows = rows.take(spans.holds(rows["series"], self._days(rows)))
        rows = rows.take(order_by([rows["known_at"]]))
        return Columns(rows, case=_texts(rows["case"]), version=np.arange(rows.size))

    def _days(self, rows: Columns) -> Any:
        return times.to_wall(rows["target_time"], self._table.zone) // times.DAY


def _matching(columns: Sequence[str], spellings: Sequence[Sequence[Any]]) -> list[str]:
    return [among(name, (one[i] for one in spellings)) for i, name in enumerate(columns)]


def _texts(values: Any) -> Any:
    return np.array(read_names(from_values(values.tolist())), object)


def _lots(spans: Spans) -> Iterator[Spans]:
    days = number(combine([spans.first, spans.last]))[0]
    lot = number(combine([days // _MOST_RANGES, np.arange(len(spans)) // _MOST_SPANS]))[0]
    return (spans.take(lot == one) for one in range(int(lot.max()) + 1))
